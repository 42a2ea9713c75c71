//! Writing a fabric as Slurm's `topology.conf`.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use foldhash::{HashMap, HashSet};

use crate::{Levels, Node, NodeId, Port, Topology, natural_order};

/// One line of the file. It stands for all the switches that serve the same hosts.
struct Line<'a> {
    name: String,
    hosts: Vec<&'a str>,
    /// Earlier lines.
    children: BTreeSet<usize>,
}

struct Tree<'a> {
    lines: Vec<Line<'a>>,
    names: HashSet<String>,
    /// The line that a switch is a part of.
    line_of: HashMap<NodeId, usize>,
}

impl Topology {
    /// Writes Slurm's `topology.conf` for the hosts that have a `wanted` adapter, and gives the
    /// wanted adapters that are left out, since they have no name that Slurm would take.
    ///
    /// Leaves that serve the same hosts, as on rails, are one switch there. So are spines above the
    /// same leaves.
    ///
    /// # Errors
    /// Those of `out`.
    pub fn write_slurm(
        &self,
        wanted: impl Fn(Node) -> bool,
        mut out: impl Write,
    ) -> io::Result<Vec<Node<'_>>> {
        let (mut hosts, mut left_out) = (BTreeMap::<_, BTreeSet<_>>::new(), Vec::new());
        for adapter in self.nodes().filter(|&it| it.is_host() && wanted(it)) {
            let name = adapter.short_name().map(|name| name.host());
            match name.filter(|name| !name.is_empty() && name.chars().all(is_plain)) {
                Some(name) => hosts.entry(name).or_default().extend(switches_at(adapter)),
                None => left_out.push(adapter),
            }
        }
        let mut tree = Tree::of_leaves(self, &hosts);
        tree.add_levels(self, &self.levels());
        tree.add_root();
        writeln!(
            out,
            "# Written by madrigal, for TopologyPlugin=topology/tree"
        )?;
        for line in &tree.lines {
            let children = line.children.iter().map(|&it| tree.lines[it].name.as_str());
            let (key, names) = if line.hosts.is_empty() {
                ("Switches", children.collect())
            } else {
                ("Nodes", line.hosts.clone())
            };
            writeln!(out, "SwitchName={} {key}={}", line.name, host_list(names))?;
        }
        Ok(left_out)
    }
}

fn is_plain(character: char) -> bool {
    character.is_ascii_alphanumeric() || "-_.".contains(character)
}

fn switches_at(node: Node<'_>) -> impl Iterator<Item = NodeId> {
    let peers = node.ports().filter_map(Port::peer).map(Port::node);
    peers.filter(|peer| peer.is_switch()).map(Node::id)
}

impl<'a> Tree<'a> {
    fn of_leaves(topology: &Topology, hosts: &BTreeMap<&'a str, BTreeSet<NodeId>>) -> Self {
        let mut sizes = vec![0; topology.node_count()];
        for leaf in hosts.values().flatten() {
            sizes[leaf.index()] += 1;
        }
        // Each host goes to its fullest leaf, so that those of one unit of rails all choose alike.
        let fullest = |leaves: &BTreeSet<NodeId>| {
            (leaves.iter().copied()).max_by_key(|leaf| sizes[leaf.index()])
        };
        let mut shared: BTreeMap<_, usize> = BTreeMap::new();
        for leaves in hosts.values() {
            for &leaf in leaves {
                *shared.entry((leaf, fullest(leaves))).or_default() += 1;
            }
        }
        // A leaf is one with the leaf that most of its hosts have chosen.
        shared.retain(|(leaf, _), count| 2 * *count > sizes[leaf.index()]);
        let heads: HashMap<_, _> = shared.into_keys().collect();
        let head = |leaf: NodeId| heads.get(&leaf).copied().flatten().unwrap_or(leaf);
        let mut units: BTreeMap<NodeId, (Vec<NodeId>, Vec<&str>)> = BTreeMap::new();
        for (&host, leaves) in hosts {
            if let Some(leaf) = fullest(leaves) {
                units.entry(head(leaf)).or_default().1.push(host);
            }
        }
        for leaf in topology.nodes().map(Node::id) {
            if let Some((members, _)) = units.get_mut(&head(leaf)) {
                members.push(leaf);
            }
        }
        let mut tree = Tree {
            lines: Vec::new(),
            names: HashSet::default(),
            line_of: HashMap::default(),
        };
        let mut units = Vec::from_iter(units.into_values());
        units.sort_by_cached_key(|(_, hosts)| natural_order(hosts[0]));
        for (members, hosts) in units {
            tree.add(
                first_name(topology, &members),
                &members,
                hosts,
                BTreeSet::new(),
            );
        }
        tree
    }

    fn add(
        &mut self,
        stem: String,
        members: &[NodeId],
        hosts: Vec<&'a str>,
        children: BTreeSet<usize>,
    ) {
        let (mut name, index) = (stem, self.lines.len());
        while !self.names.insert(name.clone()) {
            name += &format!("-{index}");
        }
        self.line_of.extend(members.iter().map(|&id| (id, index)));
        self.lines.push(Line {
            name,
            hosts,
            children,
        });
    }

    fn add_levels(&mut self, topology: &Topology, levels: &Levels) {
        let mut by_level: BTreeMap<usize, Vec<Node>> = BTreeMap::new();
        for node in topology.nodes().filter(|&it| levels.of(it) > 0) {
            by_level.entry(levels.of(node)).or_default().push(node);
        }
        for (level, switches) in by_level.into_iter().filter(|_| levels.is_tree()) {
            let mut groups: BTreeMap<BTreeSet<usize>, Vec<NodeId>> = BTreeMap::new();
            for switch in switches {
                let below = switches_at(switch).filter(|&it| levels.of(topology.node(it)) < level);
                // Hosts on a spine have a line of their own, which then stands below it.
                let below = below.chain([switch.id()]);
                let children = below.filter_map(|id| self.line_of.get(&id).copied());
                groups
                    .entry(children.collect())
                    .or_default()
                    .push(switch.id());
            }
            for (children, members) in absorb_subsets(groups) {
                match children.first() {
                    Some(&only) if children.len() == 1 => {
                        self.line_of.extend(members.iter().map(|&id| (id, only)))
                    }
                    _ => self.add(first_name(topology, &members), &members, vec![], children),
                }
            }
        }
    }

    /// Slurm starts a job only on hosts that have a switch in common.
    fn add_root(&mut self) {
        let mut tops = BTreeSet::from_iter(0..self.lines.len());
        for child in self.lines.iter().flat_map(|line| &line.children) {
            tops.remove(child);
        }
        if tops.len() > 1 {
            self.add("fabric".into(), &[], Vec::new(), tops);
        }
    }
}

/// A spine that lacks a cable is one with a spine that has them all.
fn absorb_subsets(
    groups: BTreeMap<BTreeSet<usize>, Vec<NodeId>>,
) -> Vec<(BTreeSet<usize>, Vec<NodeId>)> {
    let mut groups = Vec::from_iter(groups);
    groups.sort_by_key(|(children, _)| usize::MAX - children.len());
    let mut kept: Vec<(BTreeSet<usize>, Vec<NodeId>)> = Vec::new();
    let mut parents: HashMap<usize, Vec<usize>> = HashMap::default();
    for (children, members) in groups {
        let Some(first) = children.first() else {
            continue;
        };
        let mut candidates = parents.get(first).into_iter().flatten().copied();
        if let Some(whole) = candidates.find(|&it| kept[it].0.is_superset(&children)) {
            kept[whole].1.extend(members);
            continue;
        }
        for &child in &children {
            parents.entry(child).or_default().push(kept.len());
        }
        kept.push((children, members));
    }
    kept.sort();
    kept
}

/// The first name of these switches, in the characters that Slurm takes.
fn first_name(topology: &Topology, switches: &[NodeId]) -> String {
    let name = |id: &NodeId| {
        let node = topology.node(*id);
        let given = node.short_name().map(|name| name.system);
        match given.filter(|name| !name.is_empty()) {
            Some(name) => name.replace(|it| !is_plain(it), "_"),
            None => format!("switch-{:016x}", node.guid().0),
        }
    };
    let names = switches.iter().map(name);
    let first = names.min_by(|a, b| natural_order(a).cmp(&natural_order(b)));
    first.unwrap_or_else(|| "switch".into())
}

/// The names as Slurm abbreviates them: `gpu[01-16,20]`.
fn host_list(names: Vec<&str>) -> String {
    const MOST_DIGITS: usize = 9;
    let mut numbered: BTreeMap<(&str, usize), BTreeSet<u32>> = BTreeMap::new();
    for name in names {
        let stem = name.trim_end_matches(|it: char| it.is_ascii_digit());
        let (stem, digits) = name.split_at(stem.len().max(name.len().saturating_sub(MOST_DIGITS)));
        (numbered.entry((stem, digits.len())).or_default()).extend(digits.parse::<u32>());
    }
    let item = |((stem, width), numbers): ((&str, usize), BTreeSet<u32>)| {
        let numbers = Vec::from_iter(numbers);
        let range = |run: &[u32]| match run {
            [first, .., last] => format!("{first:0width$}-{last:0width$}"),
            _ => format!("{:0width$}", run[0]),
        };
        let ranges = Vec::from_iter(numbers.chunk_by(|a, b| a + 1 == *b).map(range)).join(",");
        match numbers.len() {
            0 | 1 => format!("{stem}{ranges}"),
            _ => format!("{stem}[{ranges}]"),
        }
    };
    Vec::from_iter(numbered.into_iter().map(item)).join(",")
}
