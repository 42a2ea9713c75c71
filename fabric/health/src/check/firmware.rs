//! Nodes whose firmware is not that of most of their model and PSID.

use std::collections::BTreeMap;

use madrigal_probes::Model;
use madrigal_probes::probes::firmware::PSID;
use madrigal_snapshot::{Place, Snapshot};
use madrigal_topology::Node;
use madrigal_wire::FirmwareVersion;

use crate::{Finding, Kind};

pub(super) fn examine(snapshot: &Snapshot) -> Vec<Finding> {
    let mut models: BTreeMap<_, BTreeMap<FirmwareVersion, Vec<Node>>> = BTreeMap::new();
    for node in snapshot
        .topology()
        .nodes()
        .filter(|&it| !Model::from(it).is_aggregation_node())
    {
        if let Some(version) = snapshot.facts(node).firmware() {
            // Other boards with the same chip get other releases, at other times.
            let psid = snapshot.facts(node).get(&PSID).map(|it| it.to_string());
            let versions = models
                .entry((node.vendor_id(), node.device_id(), psid))
                .or_default();
            versions.entry(version).or_default().push(node);
        }
    }
    let mut findings = Vec::new();
    for ((_, device_id, psid), versions) in &models {
        let board = psid
            .as_ref()
            .map_or(String::new(), |it| format!(" and PSID {it}"));
        // Of versions that are equally common, the newest.
        let Some((usual, most)) = versions.iter().max_by_key(|(_, nodes)| nodes.len()) else {
            continue;
        };
        let (most, all) = (most.len(), versions.values().map(Vec::len).sum::<usize>());
        for (version, nodes) in versions.iter().filter(|(version, _)| *version != usual) {
            let message = format!(
                "firmware {version}, but {usual} on {most} of {all} nodes of model {device_id:#06x}{board}"
            );
            findings.extend(nodes.iter().map(|&node| {
                Finding::new(Kind::MIXED_FIRMWARE, Place::to_find(node), &message)
                    .found(version.to_string(), usual.to_string())
            }));
        }
    }
    findings
}
