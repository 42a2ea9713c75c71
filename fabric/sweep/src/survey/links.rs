//! The states of the links, and which ports those leave in service.

use foldhash::HashSet;
use madrigal_probes::probes::link::{self, needs_vendor_attribute};
use madrigal_probes::{Cause, Facts, ProbeSet};
use madrigal_snapshot::{Gap, Place, Snapshot};
use madrigal_topology::{Port, PortId};
use madrigal_wire::PortState;

use super::{Pass, Survey};
use crate::SweepError;
use crate::discovery::PortStates;
use crate::loss::Loss;
use crate::revision::Revision;

impl Survey {
    /// Discovery has seen the states of nearly all links, and only the others are asked.
    pub(super) fn read_links(
        &self,
        snapshot: &mut Snapshot,
        (states, revision): (&PortStates, Option<&Revision>),
        loss: Loss,
    ) -> Result<(), SweepError> {
        if !self.wants(&link::PROBE) {
            return Ok(());
        }
        let options = self.client.gsi().options();
        let may_ask = self.may_send_smps();
        let lacks_fdr10 = |port: Port| {
            options.allows_vendor_smps() && needs_vendor_attribute(&port.into(), port.node().into())
        };
        let earlier = |port: Port| {
            let old = revision?.unchanged(port.into(), states)?;
            revision?.earlier.facts(old).link()
        };
        // An adapter's port is reached only through its own cable.
        let is_lacking = |port: Port| match states.link(port) {
            Some(_) => may_ask && lacks_fdr10(port) && earlier(port).is_none(),
            None => port.node().is_switch() || port.has_link(),
        };
        snapshot.add(&[], |topology, record| {
            let (mut facts, mut gaps) = (Facts::default(), Vec::new());
            for port in topology.nodes().flat_map(|node| node.ports()) {
                match (states.link(port), is_lacking(port)) {
                    (Some(link), false) => {
                        facts.set_link(
                            lacks_fdr10(port)
                                .then(|| earlier(port))
                                .flatten()
                                .unwrap_or(link),
                        );
                        record(Place::Port(port), &facts);
                    }
                    (_, true) if !may_ask => {
                        gaps.push(Gap::new(port, &link::PROBE, Cause::NotAsked))
                    }
                    _ => {}
                }
            }
            Ok::<_, SweepError>(gaps)
        })?;
        let pass = Pass::directed(&link::PROBE, loss);
        self.read(snapshot, pass, |place| {
            (may_ask && place.port().is_some_and(is_lacking)).then(ProbeSet::default)
        })
    }
}

/// The end ports that general services reach: those joined to the origin by Active links.
pub(super) fn in_service(snapshot: &Snapshot) -> HashSet<PortId> {
    let is_active = |port: Port| {
        snapshot
            .facts(port)
            .state()
            .is_none_or(|it| it == PortState::Active)
    };
    let mut frontier = Vec::from_iter(
        snapshot
            .topology()
            .origin()
            .into_iter()
            .flat_map(Port::planes),
    );
    let mut reached: HashSet<_> = frontier.iter().map(|port| port.id()).collect();
    let own = frontier.first().map(|port| port.node().id());
    while let Some(port) = frontier.pop() {
        // An aggregated port answers for all its planes, but passes nothing from one to another.
        reached.extend(port.planes().map(Port::id));
        let exits = port
            .node()
            .ports()
            .filter(|it| it.node().is_switch() || Some(it.node().id()) == own);
        for exit in exits.filter(|&exit| exit.end_port().id() == port.id() && is_active(exit)) {
            let next = exit.peer().filter(|&peer| is_active(peer));
            let next = next.map(Port::end_port);
            frontier.extend(next.filter(|next| reached.insert(next.id())));
        }
    }
    reached
}
