//! Nodes whose firmware is not that of most of their model.

use std::collections::BTreeMap;

use madrigal_probes::Model;
use madrigal_snapshot::{Place, Snapshot};
use madrigal_topology::Node;
use madrigal_wire::FirmwareVersion;

use crate::{Finding, Kind};

pub(super) fn examine(snapshot: &Snapshot) -> Vec<Finding> {
    let mut models: BTreeMap<_, BTreeMap<FirmwareVersion, Vec<Node>>> = BTreeMap::new();
    for node in snapshot.topology().nodes() {
        if let Some(version) = snapshot.facts(node).firmware() {
            let versions = models.entry(Model::from(node)).or_default();
            versions.entry(version).or_default().push(node);
        }
    }
    let mut findings = Vec::new();
    for (Model { device_id, .. }, versions) in &models {
        // Of versions that are equally common, the newest.
        let Some((usual, most)) = versions.iter().max_by_key(|(_, nodes)| nodes.len()) else {
            continue;
        };
        let (most, all) = (most.len(), versions.values().map(Vec::len).sum::<usize>());
        for (version, nodes) in versions.iter().filter(|(version, _)| *version != usual) {
            let message = format!(
                "firmware {version}, but {usual} on {most} of {all} nodes of model {device_id:#06x}"
            );
            findings.extend(nodes.iter().map(|&node| {
                Finding::new(Kind::MIXED_FIRMWARE, Place::to_find(node), &message)
                    .found(version.to_string(), usual.to_string())
            }));
        }
    }
    findings
}
