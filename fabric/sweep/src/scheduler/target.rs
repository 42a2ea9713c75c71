//! What answers at one LID, and how to make sure that it still does.

use foldhash::HashSet;
use madrigal_classes::SaError;
use madrigal_gsi::{Destination, Request};
use madrigal_probes::{Answer, Cause, Model, TargetError};
use madrigal_topology::{Port, PortId, Topology};
use madrigal_wire::{Guid, Lid, Method, NodeInfo, NodeRecord, PortInfo, SaStatus};

use crate::DirectedRoutes;
use crate::reach::Reach;
use crate::routes::Hops;

/// A switch, or one port of an adapter.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Target {
    pub node_guid: Guid,
    /// It is 0 if it is not known.
    pub port_guid: Guid,
    /// The port that has the LID, which on a switch is port 0.
    pub port: u8,
    pub model: Model,
    pub lid: Lid,
    pub route: Option<Hops>,
    /// Why it cannot be asked by its LID.
    pub obstacle: Option<Cause>,
}

/// The questions that confirm who has a LID. No answer by LID says whose it is, and an SMP by LID
/// would go astray just as the other requests did, so they go by directed route, or to the administrator.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Check {
    /// Does the port at the route's end have the LID?
    Lid,
    /// Is it the port that was discovered there?
    Guid,
    /// Does the subnet administrator have this port at the LID?
    Record,
}

impl Target {
    /// Why it cannot be asked, by directed route or else by LID.
    pub(super) fn error(&self, is_directed: bool, needs_route: bool) -> Option<TargetError> {
        match self.obstacle.clone().filter(|_| !is_directed) {
            Some(Cause::NoLid) => Some(TargetError::NoLid),
            Some(Cause::SharedLid) => Some(TargetError::SharedLid(self.lid)),
            Some(cause) => Some(TargetError::Other(cause)),
            None if needs_route && self.route.is_none() => Some(TargetError::Other(Cause::NoRoute)),
            None => None,
        }
    }

    pub(super) fn request(&self, check: Check, to: Destination) -> Request {
        match check {
            Check::Lid => Request::get::<PortInfo>(to).modifier(self.port.into()),
            Check::Guid => Request::get::<NodeInfo>(to),
            Check::Record => {
                let query = NodeRecord::query().lid(self.lid).node_guid(self.node_guid);
                let query = if self.port_guid == Guid(0) {
                    query
                } else {
                    query.port_guid(self.port_guid)
                };
                Request::new(to, query.to_mad(Method::GET))
            }
        }
    }

    pub(super) fn verify(&self, check: Check, answer: Answer) -> Result<(), TargetError> {
        let is_self = |info: &NodeInfo| {
            info.node_guid() == self.node_guid
                && [Guid(0), info.port_guid()].contains(&self.port_guid)
        };
        let is_same = match (check, answer) {
            (Check::Lid, answer) => answer?.attribute::<PortInfo>().lid() == self.lid,
            (Check::Guid, answer) => is_self(answer?.attribute()),
            (Check::Record, Ok(response)) => {
                is_self(&response.attribute::<NodeRecord>().node_info())
            }
            (Check::Record, Err(error)) if error.is_cancelled() => return Err(error.into()),
            (Check::Record, Err(error)) => match SaError::from(error).status() {
                // An aggregated port has a record for each plane.
                Some(SaStatus::TooManyRecords) => true,
                Some(SaStatus::NoRecords) => false,
                _ => {
                    let cause = "the subnet administrator does not confirm who has its LID";
                    return Err(TargetError::Other(Cause::Failed(cause.into())));
                }
            },
        };
        is_same
            .then_some(())
            .ok_or(TargetError::Other(Cause::Moved))
    }
}

/// Makes the targets of one topology.
pub(crate) struct Targets<'a> {
    routes: DirectedRoutes<'a>,
    shared_lids: HashSet<PortId>,
    reach: &'a Reach,
}

impl<'a> Targets<'a> {
    pub fn new(topology: &'a Topology, origin: PortId, reach: &'a Reach) -> Targets<'a> {
        let clashes = topology.lid_clashes();
        Targets {
            reach,
            routes: DirectedRoutes::new(topology, origin),
            shared_lids: clashes.flat_map(|(a, b)| [a.id(), b.id()]).collect(),
        }
    }

    /// The target that answers for `port`.
    pub fn of(&self, port: Port<'a>) -> Target {
        let port = port.end_port();
        let shared = self.shared_lids.contains(&port.id());
        Target {
            node_guid: port.node().guid(),
            port_guid: port.guid(),
            port: port.number(),
            model: port.node().into(),
            lid: port.lid(),
            route: (self.routes.hops(port))
                .or_else(|| port.planes().find_map(|it| self.routes.hops(it))),
            obstacle: match port.lid() {
                lid if !lid.is_unicast() => Some(Cause::NoLid),
                _ if shared => Some(Cause::SharedLid),
                lid => self.reach.excludes(lid).then_some(Cause::Partition),
            },
        }
    }
}
