//! Ports that lack an address, or have another's.

use madrigal_snapshot::{Part, Place, Snapshot};
use madrigal_topology::{Node, Port};
use madrigal_wire::Guid;

use super::links::is_active;
use crate::{Finding, Kind};

pub(super) fn examine(snapshot: &Snapshot) -> Vec<Finding> {
    let topology = snapshot.topology();
    let mut findings = Vec::new();
    // A file that gives most ports their LIDs was written by a tool, and not by hand.
    let (with_lid, without): (Vec<_>, Vec<_>) = topology
        .nodes()
        .flat_map(end_ports)
        .partition(|it| it.lid().is_unicast());
    let is_captured = snapshot.is_plan() && with_lid.len() > without.len();
    for (later, first) in topology.lid_clashes() {
        let lid = later.lid().max(first.lid());
        let message = format!("two ports have LID {lid}");
        findings.push(Finding::of_two(Kind::DUPLICATE_LID, first, later, message).found(lid.0, ()));
    }
    for port in topology.nodes().flat_map(end_ports) {
        let first = topology.port_by_guid(port.guid());
        if let Some(first) =
            first.filter(|&it| !port.shares_address_with(it) && port.guid() != Guid(0))
        {
            let message = format!("two ports have the port GUID {}", port.guid());
            let finding = Finding::of_two(Kind::DUPLICATE_GUID, first, port, message);
            findings.push(finding.found(port.guid(), ()));
        }
        if !port.lid().is_unicast() && (is_captured || should_have_lid(snapshot, port)) {
            let place = if port.is_cabled() {
                Place::Port(port)
            } else {
                Place::Node(port.node())
            };
            let finding = Finding::new(
                Kind::NO_LID,
                place,
                if is_captured {
                    "has a link, but no usable LID"
                } else {
                    "Active, but with no usable LID"
                },
            );
            findings.push(finding.found(port.lid().0, ()));
        }
    }
    findings
}

fn end_ports(node: Node<'_>) -> impl Iterator<Item = Port<'_>> {
    let is_own = move |port: &Port| !node.is_switch() && port.has_link();
    node.port(0).into_iter().chain(node.ports().filter(is_own))
}

/// A port that is not Active has a finding for that, and one that did not answer has no known LID.
fn should_have_lid(snapshot: &Snapshot, end_port: Port) -> bool {
    let shares_lid = |port: &Port| port.end_port().id() == end_port.id();
    let mut ports = end_port.node().ports().filter(shares_lid);
    let mut gaps = snapshot.gaps_of(end_port.node()).iter();
    ports.any(|port| is_active(snapshot, port)) && !gaps.any(|gap| gap.part == Part::Topology)
}
