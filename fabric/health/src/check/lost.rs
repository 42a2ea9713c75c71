//! Ports that have had a link, and have none.

use foldhash::HashMap;
use madrigal_probes::Fact;
use madrigal_probes::probes::cable;
use madrigal_snapshot::{Part, Place, Snapshot};
use madrigal_topology::{Node, Port};
use madrigal_wire::{Counter, PhysicalState};

use super::Weighed;
use crate::{Finding, Kind, Location};

/// Nothing can be seen through a local port that is down.
pub(super) fn local(snapshot: &Snapshot) -> Option<Finding> {
    let origin = snapshot
        .topology()
        .origin()
        .filter(|_| !snapshot.is_plan())?;
    let is_down = !origin.node().is_switch() && !origin.planes().any(Port::has_link);
    let is_seen = !snapshot
        .gaps_of(origin.node())
        .iter()
        .any(|gap| gap.part == Part::Topology);
    let message = "the local port has no link, so nothing else can be examined";
    (is_down && is_seen).then(|| Finding::new(Kind::LINK_LOST, origin, message))
}

pub(super) fn examine(snapshot: &Snapshot, baseline: Option<&Snapshot>) -> Vec<Weighed> {
    let mut findings: Vec<Weighed> = Vec::new();
    // The two ends of a cable that is still plugged in have one serial number.
    let mut by_serial = HashMap::default();
    let ports = snapshot.topology().nodes().flat_map(Node::ports);
    for port in ports.filter(|it| it.node().is_switch() && !it.has_link()) {
        let Some((finding, weight)) = lost(snapshot, port, baseline) else {
            continue;
        };
        let serial = snapshot
            .facts(port)
            .get(&cable::SERIAL)
            .map(|it| it.to_string());
        match serial.and_then(|serial| by_serial.insert(serial, (findings.len(), port))) {
            Some((index, other)) if findings[index].0.location.peer_guid.is_none() => {
                // Where one end is disabled, that is why.
                let is_telling = finding.kind == Kind::PORT_DISABLED
                    || (findings[index].0.kind != Kind::PORT_DISABLED
                        && weight > findings[index].1);
                let (near, far) = if is_telling {
                    (port, other)
                } else {
                    (other, port)
                };
                if is_telling {
                    findings[index] = (finding, weight);
                }
                findings[index].0.location = Location::new(near.into(), Some(far));
            }
            _ => findings.push((finding, weight)),
        }
    }
    findings
}

pub(super) fn lost(
    snapshot: &Snapshot,
    port: Port,
    baseline: Option<&Snapshot>,
) -> Option<Weighed> {
    let (facts, downed) = (
        snapshot.facts(port),
        Fact::of_counter(Counter::LinkDownedCounter),
    );
    let state = facts.link()?.physical_state;
    let old = baseline.and_then(|it| Some((it, it.counterpart(Place::Port(port))?.port()?)));
    let downs = facts.number(downed).unwrap_or(0.0);
    let has_had_link = match old {
        Some((_, old)) if old.has_link() => true,
        Some((baseline, old)) => downs != 0.0 && baseline.facts(old).number(downed) != Some(downs),
        None => downs != 0.0,
    };
    let (kind, mut message) = match state {
        _ if !has_had_link => return None,
        PhysicalState::Disabled => (
            Kind::PORT_DISABLED,
            "has had a link, and is disabled".to_owned(),
        ),
        _ => (Kind::LINK_LOST, "has had a link, and has none".to_owned()),
    };
    if let Some(peer) = old.and_then(|it| it.1.peer()) {
        message += &format!(
            "; it led to \"{}\" port {}",
            peer.node().description(),
            peer.number()
        );
    }
    let errors = Vec::from_iter(
        facts
            .errors()
            .map(|(counter, count)| (counter.name(), count)),
    );
    if !errors.is_empty() {
        message += &format!(
            "; {}",
            Vec::from_iter(errors.iter().map(|(name, count)| format!("{name}={count}"))).join(" ")
        );
    }
    let found = serde_json::Map::from_iter(
        errors
            .iter()
            .map(|&(name, count)| (name.into(), count.into())),
    );
    Some((
        Finding::new(kind, port, message).found(found, ()),
        errors.iter().map(|it| it.1 as f64).sum(),
    ))
}
