//! Nodes that did not answer, or not in a way that can be believed.

use std::collections::BTreeMap;

use madrigal::topology::Topology;
use madrigal_snapshot::{Cause, Gap, Part, Snapshot};

use super::{Finding, Kind};
use crate::report::Place;

/// Whether health is in doubt for lack of this. No rule looks at a serial number.
pub fn matters(gap: &Gap) -> bool {
    gap.part != Part::Serial
}

/// One finding for each unknown peer, and one for each node and cause. A missing or shared LID
/// and a port that is not Active have findings of their own, and a sweep cut short is no fault.
pub fn examine(snapshot: &Snapshot) -> Vec<Finding<'_>> {
    let topology = snapshot.topology();
    let mut findings = Vec::new();
    let mut by_node: BTreeMap<_, Vec<&Gap>> = BTreeMap::new();
    for gap in snapshot.gaps.iter().filter(|gap| matters(gap)) {
        match (gap.part, &gap.cause) {
            (_, Cause::Stopped | Cause::NoLid | Cause::SharedLid | Cause::Inactive) => {}
            (Part::Peer, _) => findings.push(unknown_peer(topology, gap)),
            (_, cause) => by_node.entry((gap.node, cause)).or_default().push(gap),
        }
    }
    findings.extend(by_node.values().map(|gaps| unanswered(topology, gaps)));
    findings
}

fn unknown_peer<'a>(topology: &'a Topology, gap: &Gap) -> Finding<'a> {
    let place = Place::of_gap(topology, gap);
    match &gap.cause {
        Cause::Silent => {
            let message = "the link is up, but the node behind it does not answer";
            Finding::new(Kind::Silent, place, message).weighing(1.0)
        }
        &Cause::DuplicateGuid(guid, _) => {
            let owner = topology.node_by_guid(guid).map(Place::of_node);
            let owner = owner.map_or(guid.to_string(), |owner| owner.to_string());
            let message = format!("the node behind this port has the GUID of another, {owner}");
            Finding::new(Kind::DuplicateGuid, place, message).found(guid.to_string(), ())
        }
        cause => Finding::new(Kind::Unexamined, place, cause.to_string()),
    }
}

/// The `gaps` have one node and one cause.
fn unanswered<'a>(topology: &'a Topology, gaps: &[&Gap]) -> Finding<'a> {
    let mut parts: Vec<Part> = gaps.iter().map(|gap| gap.part).collect();
    parts.sort();
    parts.dedup();
    let parts: Vec<String> = parts.iter().map(Part::to_string).collect();
    let parts = parts.join(", ");
    let mut at_ports = gaps.iter().filter(|gap| gap.port.is_some());
    let place = match at_ports.next() {
        Some(first) if at_ports.all(|gap| gap.port == first.port) => Place::of_gap(topology, first),
        _ => Place::of_node(topology.node(gaps[0].node)),
    };
    // Some healthy nodes drop the requests of a class that they lack.
    let lacks_only_firmware = gaps.iter().all(|gap| gap.part == Part::Firmware);
    match &gaps[0].cause {
        Cause::Silent if !lacks_only_firmware => {
            Finding::new(Kind::Silent, place, format!("no answer for its {parts}"))
        }
        cause => Finding::new(
            Kind::Unexamined,
            place,
            format!("cannot read its {parts}: {cause}"),
        ),
    }
}
