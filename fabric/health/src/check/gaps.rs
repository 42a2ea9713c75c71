//! Nodes that did not answer, or not in a way that can be believed.

use std::collections::{BTreeMap, BTreeSet};

use madrigal_probes::Cause;
use madrigal_probes::probes::firmware;
use madrigal_snapshot::{Gap, Part, Place, Snapshot};
use madrigal_topology::Topology;

use super::Weighed;
use super::managers::is_of_manager;
use crate::{Finding, Kind};

/// One finding for each unknown peer, and one for each node and cause. A missing or shared LID,
/// a port that is not Active and loss have findings of their own. A sweep that was cut short, or that a
/// partition or a key kept out, shows no fault.
pub(super) fn examine(topology: &Topology, gaps: &[&Gap]) -> Vec<Weighed> {
    use Cause::*;
    let mut findings = Vec::new();
    let mut by_node: BTreeMap<_, Vec<&Gap>> = BTreeMap::new();
    for gap in gaps {
        match (&gap.part, &gap.cause) {
            (
                _,
                Stopped | NotAsked | NoLid | SharedLid | Inactive | Lost | Partition | Key
                | Changing,
            ) => {}
            // The routes between hosts have findings of their own.
            (_, NoPath) if !topology.node(gap.node).is_switch() => {}
            // A plane that the local port lacks hides the same plane of every other port.
            (Part::Peer, NoRoute) => {}
            // An unknown node may hide many more, so it comes before those that are known.
            (Part::Peer, _) => findings.push((unknown_peer(topology, gap), 1.0)),
            (_, cause) => by_node.entry((gap.node, cause)).or_default().push(gap),
        }
    }
    for gaps in by_node.values() {
        findings.push((unanswered(topology, gaps), 0.0));
    }
    findings
}

/// What could not be examined, in one sentence. A cause that keeps out many nodes comes first.
pub(super) fn summary(snapshot: &Snapshot, gaps: &[&Gap]) -> Option<String> {
    let is_barred = |gap: &&&Gap| matches!(gap.cause, Cause::Partition | Cause::Key);
    let Some(first) = gaps.iter().find(is_barred) else {
        return gaps.first().map(|gap| snapshot.describe(gap));
    };
    let alike = gaps.iter().filter(|gap| gap.cause == first.cause);
    let others = BTreeSet::from_iter(alike.map(|gap| gap.node)).len() - 1;
    Some(format!(
        "{} (and so at {others} more nodes)",
        snapshot.describe(first)
    ))
}

pub(super) fn loss(snapshot: &Snapshot) -> Option<Weighed> {
    let (share, origin) = (snapshot.conditions().loss, snapshot.topology().origin()?);
    let percent = (share * 1000.0).round() / 10.0;
    let message =
        format!("loss on the way: {percent}% of the requests from here had to be repeated");
    let finding = Finding::new(Kind::LOSS, Place::Node(origin.node()), message);
    (share > 0.0).then(|| (finding.found(share, 0), 0.0))
}

fn unknown_peer(topology: &Topology, gap: &Gap) -> Finding {
    let place = Place::of_gap(topology, gap);
    match &gap.cause {
        Cause::Silent => {
            let message = "the link is up, but the node behind it does not answer";
            Finding::new(Kind::SILENT, place, message)
        }
        &Cause::DuplicateGuid(guid, _) => {
            let owner = topology.node_by_guid(guid).map(Place::to_find);
            let owner = owner.map_or(guid.to_string(), |owner| owner.to_string());
            let message = format!("the node behind this port has the GUID of another, {owner}");
            Finding::new(Kind::DUPLICATE_GUID, place, message).found(guid, ())
        }
        cause => Finding::new(Kind::UNEXAMINED, place, cause.to_string()),
    }
}

/// The `gaps` have one node and one cause.
fn unanswered(topology: &Topology, gaps: &[&Gap]) -> Finding {
    // Some healthy nodes drop the requests of a class that they lack, and a manager is only a program.
    let is_vendors =
        |gap: &&Gap| gap.part.probe().is_some_and(|it| it.is_vendor) || is_of_manager(gap);
    let is_silent = gaps[0].cause == Cause::Silent && !gaps.iter().all(is_vendors);
    let is_told =
        |gap: &&&Gap| !is_silent || !is_vendors(gap) || gap.part.probe() == Some(&firmware::PROBE);
    let parts = BTreeSet::from_iter(gaps.iter().filter(is_told).map(|gap| &gap.part));
    let parts = Vec::from_iter(parts.into_iter().map(Part::to_string)).join(", ");
    let mut at_ports = gaps.iter().filter(|gap| gap.port.is_some());
    let place = match at_ports.next() {
        Some(first) if at_ports.all(|gap| gap.port == first.port) => Place::of_gap(topology, first),
        _ => Place::to_find(topology.node(gaps[0].node)),
    };
    let cause = &gaps[0].cause;
    if is_silent {
        return Finding::new(Kind::SILENT, place, format!("no answer for its {parts}"));
    }
    let message = format!("cannot read its {parts}: {cause}");
    Finding::new(Kind::UNEXAMINED, place, message)
}
