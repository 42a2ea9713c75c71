//! Links that are stuck before Active.

use madrigal_probes::probes::link::Link;
use madrigal_snapshot::Snapshot;
use madrigal_topology::{Node, Port};
use madrigal_wire::{PhysicalState, PortState};

use super::Weighed;
use crate::{Finding, Kind};

pub(super) fn examine(snapshot: &Snapshot) -> Vec<Weighed> {
    let topology = snapshot.topology();
    let ports = || topology.nodes().flat_map(Node::ports);
    let stuck = ports().filter_map(|port| Some((not_active(snapshot, port)?, 0.0)));
    let mut findings = Vec::from_iter(stuck);
    if !findings.is_empty() && !ports().any(|port| is_active(snapshot, port)) {
        findings.truncate(1);
        findings[0].0.message += ", and no port is Active; is a subnet manager running?";
    }
    findings
}

pub(super) fn is_active(snapshot: &Snapshot, port: Port) -> bool {
    snapshot.facts(port).state() == Some(PortState::Active)
}

/// Of a cable's two ends, only the one that is further behind has a finding.
fn not_active(snapshot: &Snapshot, port: Port) -> Option<Finding> {
    let link = snapshot.facts(port).link()?;
    let progress = |port: Port| Some((u8::from(snapshot.facts(port).link()?.state), port.id()));
    let far = port.peer().and_then(progress);
    if far.is_some() && far < progress(port) {
        return None;
    }
    let state = stuck_in(link, port.has_link())?;
    let finding = Finding::new(Kind::NOT_ACTIVE, port, format!("stuck in {state}"));
    Some(finding.found(state, PortState::Active.to_string()))
}

fn stuck_in(link: Link, was_up: bool) -> Option<String> {
    use PhysicalState::{Disabled, Polling, Sleep};
    match (link.state, link.physical_state) {
        (PortState::Active, _) => None,
        // It has no cable, or was turned off on purpose.
        (PortState::Down, Polling | Sleep | Disabled) if !was_up => None,
        (PortState::Down, physical) => Some(physical.to_string()),
        (state, _) => Some(state.to_string()),
    }
}
