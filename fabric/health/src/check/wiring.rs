//! Cables that break the pattern of the rest. No plan says what is right, so each rule needs a clear
//! majority, and a fabric that has none draws no finding.

mod servers;
mod tree;

use std::collections::BTreeMap;

use madrigal_topology::{Node, Port, Topology};

use crate::Finding;

/// The fewest servers or leaves that make a pattern.
const FEWEST_ALIKE: usize = 3;

pub(super) fn examine(topology: &Topology) -> Vec<Finding> {
    let mut findings = servers::examine(topology);
    findings.extend(tree::examine(topology));
    for finding in &mut findings {
        let node = topology.node_by_guid(finding.location.guid);
        if let Some(location) = node.and_then(|node| topology.location(node)) {
            finding.message += &format!(" ({location})");
        }
    }
    findings
}

/// What more than half of the `values` are, if they are enough, and how many.
fn majority<T: Ord>(values: impl Iterator<Item = T>) -> Option<(T, usize)> {
    let mut counts = BTreeMap::new();
    values.for_each(|value| *counts.entry(value).or_insert(0) += 1);
    let all: usize = counts.values().sum();
    (counts.into_iter()).find(|&(_, count)| count >= FEWEST_ALIKE && 2 * count > all)
}

/// Whether `port` has a link behind which discovery could not look.
fn hides_peer(port: &Port) -> bool {
    port.has_link() && !port.is_cabled()
}

fn name(node: Node) -> String {
    (node.short_name()).map_or_else(|| node.guid().to_string(), |name| name.to_string())
}
