//! What answers at one LID, and how to make sure that it still does.

use foldhash::HashSet;
use madrigal_gsi::{Destination, Request, Response};
use madrigal_probes::{Cause, Model, TargetError};
use madrigal_topology::{Port, PortId, Topology};
use madrigal_wire::{Guid, Lid, NodeInfo, PortInfo};

use crate::DirectedRoutes;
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

/// The two questions that confirm who has a LID. No answer by LID says whose it is, and an SMP by
/// LID would go astray just as the other requests did, so they go by directed route.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Check {
    /// Does the port at the route's end have the LID?
    Lid,
    /// Is it the port that was discovered there?
    Guid,
}

impl Target {
    /// Why it cannot be asked, by directed route or else by LID.
    pub(super) fn error(&self, is_directed: bool) -> Option<TargetError> {
        match self.obstacle.clone().filter(|_| !is_directed) {
            Some(Cause::NoLid) => Some(TargetError::NoLid),
            Some(Cause::SharedLid) => Some(TargetError::SharedLid(self.lid)),
            Some(cause) => Some(TargetError::Other(cause)),
            None if self.route.is_none() => Some(TargetError::Other(Cause::NoRoute)),
            None => None,
        }
    }

    pub(super) fn request(&self, check: Check, route: Destination) -> Request {
        match check {
            Check::Lid => Request::get::<PortInfo>(route).modifier(self.port.into()),
            Check::Guid => Request::get::<NodeInfo>(route),
        }
    }

    pub(super) fn verify(&self, check: Check, response: &Response) -> Result<(), TargetError> {
        let is_same = match check {
            Check::Lid => response.attribute::<PortInfo>().lid() == self.lid,
            Check::Guid => {
                let info = response.attribute::<NodeInfo>();
                info.node_guid() == self.node_guid
                    && [Guid(0), info.port_guid()].contains(&self.port_guid)
            }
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
}

impl<'a> Targets<'a> {
    pub fn new(topology: &'a Topology, origin: PortId) -> Targets<'a> {
        let clashes = topology.lid_clashes();
        Targets {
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
            route: self.routes.hops(port),
            obstacle: match port.lid() {
                lid if !lid.is_unicast() => Some(Cause::NoLid),
                _ => shared.then_some(Cause::SharedLid),
            },
        }
    }
}
