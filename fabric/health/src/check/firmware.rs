//! Nodes whose firmware is not that which the site expects, or else that of most of their model and PSID.

use std::collections::BTreeMap;
use std::str::FromStr;

use madrigal_probes::probes::firmware::PSID;
use madrigal_probes::{Model, Type, Value};
use madrigal_snapshot::{Place, Snapshot};
use madrigal_topology::Node;
use madrigal_wire::FirmwareVersion;

use crate::{Finding, Kind};

/// The firmware that a site has installed. It parses from `VERSION`, `PSID=VERSION` or `0xDEVICE=VERSION`. A version alone is
/// for each model of which some node has its first number, which tells the chip.
#[derive(Clone, Debug, derive_more::Display)]
#[display("{}{version}", board.as_ref().map_or(String::new(), |it| format!("{it}=")))]
pub struct ExpectedFirmware {
    board: Option<String>,
    version: FirmwareVersion,
}

impl FromStr for ExpectedFirmware {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<ExpectedFirmware, &'static str> {
        let (board, version) = text
            .split_once('=')
            .map_or((None, text), |(board, version)| {
                (Some(board.trim()), version)
            });
        match Type::Firmware.parse(version.trim()) {
            Some(Value::Firmware(version)) => Ok(ExpectedFirmware {
                board: board.map(|it| madrigal_wire::printable(it.as_bytes()).into()),
                version,
            }),
            _ => Err("give a version such as 20.31.1014, alone or after `PSID=` or `0xDEVICE=`"),
        }
    }
}

pub(super) fn for_no_node(expected: &ExpectedFirmware) -> String {
    format!("the expected firmware {expected}, which is for none of the nodes")
}

/// The findings, and any of the `expected` versions that is for no node.
pub(super) fn examine<'a>(
    snapshot: &Snapshot,
    expected: &'a [ExpectedFirmware],
    goes_by_most: bool,
) -> (Vec<Finding>, Option<&'a ExpectedFirmware>) {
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
    let mut is_used = vec![false; expected.len()];
    for ((_, device_id, psid), versions) in &models {
        let is_meant = |it: &ExpectedFirmware| match &it.board {
            Some(board) => [psid.clone(), Some(format!("{device_id:#06x}"))]
                .iter()
                .flatten()
                .any(|name| name.eq_ignore_ascii_case(board)),
            None => models
                .iter()
                .filter(|model| model.0.1 == *device_id)
                .flat_map(|model| model.1.keys())
                .any(|own| own.major == it.version.major),
        };
        let meant = Vec::from_iter(
            expected
                .iter()
                .zip(&mut is_used)
                .filter(|it| is_meant(it.0))
                .map(|(it, is_used)| {
                    *is_used = true;
                    it.version
                }),
        );
        let board = psid
            .as_ref()
            .map_or(String::new(), |it| format!(" and PSID {it}"));
        // Of versions that are equally common, the newest.
        let Some((usual, most)) = versions.iter().max_by_key(|(_, nodes)| nodes.len()) else {
            continue;
        };
        let (most, all) = (most.len(), versions.values().map(Vec::len).sum::<usize>());
        let (usual, reason) = match meant.first() {
            Some(first) => (first, "is expected".into()),
            None if !goes_by_most => continue,
            None => (
                usual,
                format!("on {most} of {all} nodes of model {device_id:#06x}{board}"),
            ),
        };
        for (version, nodes) in versions
            .iter()
            .filter(|it| it.0 != usual && !meant.contains(it.0))
        {
            let message = format!("firmware {version}, but {usual} {reason}");
            findings.extend(nodes.iter().map(|&node| {
                Finding::new(Kind::MIXED_FIRMWARE, Place::to_find(node), &message)
                    .found(version.to_string(), usual.to_string())
            }));
        }
    }
    (
        findings,
        expected.iter().zip(is_used).find(|it| !it.1).map(|it| it.0),
    )
}
