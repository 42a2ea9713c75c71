//! Cables between the wrong levels of a tree, and leaves with too few uplinks.

use std::collections::{BTreeMap, BTreeSet};

use madrigal_topology::{Levels, Node, NodeId, Port, Topology};

use super::{hides_peer, majority, name};
use crate::{Finding, Kind};

/// How many of the spines that a leaf lacks cables to are named.
const NAMED_SPINES: usize = 4;

struct Leaf<'a> {
    node: Node<'a>,
    hosts: usize,
    /// How many cables it has to each spine.
    spines: BTreeMap<NodeId, usize>,
    uplinks: usize,
}

pub(super) fn examine(topology: &Topology) -> Vec<Finding> {
    let levels = topology.levels();
    if !levels.is_tree() {
        return Vec::new();
    }
    let mut findings = wrong_levels(topology, &levels);
    for pod in pods(topology, &levels) {
        findings.extend(few_uplinks(topology, &pod));
    }
    findings
}

fn wrong_levels(topology: &Topology, levels: &Levels) -> Vec<Finding> {
    let mut odd: BTreeMap<_, Vec<[Port; 2]>> = BTreeMap::new();
    for mut ends in topology.links().map(<[Port; 2]>::from) {
        ends.sort_by_key(|end| levels.of(end.node()));
        let [lower, upper] = ends.map(|end| levels.of(end.node()));
        if ends.iter().all(|end| end.node().is_switch()) && upper != lower + 1 {
            odd.entry((lower, upper)).or_default().push(ends);
        }
    }
    let mut sizes: BTreeMap<usize, usize> = BTreeMap::new();
    for switch in topology.nodes().filter(|it| it.is_switch()) {
        *sizes.entry(levels.of(switch)).or_default() += 1;
    }
    let noun = |level| match level {
        0 => "a leaf".into(),
        1 => "a spine".into(),
        2 => "a core switch".into(),
        _ => format!("a switch of level {}", level + 1),
    };
    let mut findings = Vec::new();
    for ((lower, upper), cables) in odd {
        let switches = BTreeSet::from_iter(cables.iter().flatten().map(|end| end.node().id()));
        let on_lower = switches
            .iter()
            .filter(|&&it| levels.of(topology.node(it)) == lower);
        // Cables that half of a level has are its design, as between the spines of a Dragonfly+.
        if cables.len() > 1 && 2 * on_lower.count() >= sizes[&lower].max(5) {
            continue;
        }
        let message = format!(
            "joins {} to {}, where other cables join one level to the next",
            noun(lower),
            noun(upper)
        );
        let finding = |[port, _]: [Port; 2]| {
            Finding::new(Kind::MISWIRED, port, &*message).found(upper + 1, lower + 2)
        };
        findings.extend(cables.into_iter().map(finding));
    }
    findings
}

/// The leaves, in groups that are joined by their spines.
fn pods<'a>(topology: &'a Topology, levels: &Levels) -> Vec<Vec<Leaf<'a>>> {
    let peers = |node: Node<'a>| node.ports().filter_map(Port::peer).map(Port::node);
    let is_at = |node: Node, level| node.is_switch() && levels.of(node) == level;
    let leaf = |node: Node<'a>| {
        let mut spines = BTreeMap::new();
        for spine in peers(node).filter(|&it| is_at(it, 1)) {
            *spines.entry(spine.id()).or_default() += 1;
        }
        Leaf {
            node,
            hosts: peers(node).filter(|it| it.is_host()).count(),
            // An uplink that leads to the wrong level has a finding of its own.
            uplinks: peers(node).filter(|it| it.is_switch()).count(),
            spines,
        }
    };
    let mut is_new = vec![true; topology.node_count()];
    let mut visit = |node: &Node| std::mem::take(&mut is_new[node.id().index()]);
    let mut pods = Vec::new();
    for first in topology.nodes().filter(|&it| is_at(it, 0)) {
        let (mut waiting, mut pod) = (Vec::from_iter(Some(first).filter(&mut visit)), Vec::new());
        while let Some(node) = waiting.pop() {
            let level = levels.of(node);
            pod.extend((level == 0).then(|| leaf(node)));
            waiting.extend(
                peers(node)
                    .filter(|&it| is_at(it, 1 - level))
                    .filter(&mut visit),
            );
        }
        pod.sort_by_key(|leaf| leaf.node.id());
        pods.push(pod);
    }
    pods
}

fn few_uplinks(topology: &Topology, pod: &[Leaf]) -> Vec<Finding> {
    let Some((usual, count)) = majority(pod.iter().map(|leaf| leaf.uplinks)) else {
        return Vec::new();
    };
    let mut full = Vec::from_iter(pod.iter().filter(|leaf| leaf.uplinks == usual));
    full.sort_by_key(|leaf| leaf.hosts);
    let model = full[full.len() / 2];
    let spines = majority(full.iter().map(|leaf| &leaf.spines)).map(|(spines, _)| spines);
    let is_by_design = |leaf: &Leaf| {
        let is_small = 2 * leaf.uplinks <= usual && 2 * leaf.hosts <= model.hosts;
        let shares = BTreeSet::from_iter(model.spines.keys().map(|it| leaf.spines.get(it)));
        let is_even = model.spines.len() > 1 && shares.len() == 1 && 4 * leaf.uplinks <= 3 * usual;
        // A switch of another model is not its like.
        is_small || is_even || leaf.node.device_id() != model.node.device_id()
    };
    let is_short = |leaf: &&Leaf| {
        let unseen = leaf.node.ports().filter(hides_peer).count();
        leaf.uplinks + unseen < usual && !is_by_design(leaf)
    };
    let finding = |leaf: &Leaf| {
        let mut message = format!(
            "has {} uplinks, where {count} leaves like it have {usual}",
            leaf.uplinks
        );
        let lacking = spines.into_iter().flatten().filter_map(|(spine, &usual)| {
            let lacks = usual.saturating_sub(leaf.spines.get(spine).copied().unwrap_or(0));
            (lacks > 0).then(|| format!("{lacks} to {}", name(topology.node(*spine))))
        });
        let mut lacking = Vec::from_iter(lacking);
        if lacking.len() > NAMED_SPINES {
            lacking.splice(NAMED_SPINES.., ["more".into()]);
        }
        if !lacking.is_empty() {
            message += &format!("; it lacks {}", lacking.join(", "));
        }
        Finding::new(Kind::MISWIRED, leaf.node, message).found(leaf.uplinks, usual)
    };
    pod.iter().filter(is_short).map(finding).collect()
}
