//! Pictures of a fabric: its switches by level, their hosts folded in, and what is wrong marked.

mod dot;
mod html;
mod layout;
mod levels;
mod svg;
mod text;

use std::collections::BTreeMap;

use madrigal::topology::{Node, Port, Topology};

use crate::health::{Finding, Severity};
use crate::report::counted;
use layout::{Layout, Style};

/// The findings that get a number in the picture, and a line under it.
const NUMBERED: usize = 20;

/// A box in the picture: a switch, or another node that no switch in it has a cable to.
struct Unit<'a> {
    node: Node<'a>,
    label: String,
    /// Its ports that lead to a host, or to a node that did not say what it is.
    host_ports: Vec<Port<'a>>,
    /// The other units that it has cables to, and how many to each.
    neighbours: BTreeMap<usize, usize>,
}

/// What a finding marks.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Spot {
    Unit(usize),
    /// A unit, and the place of one of its host ports.
    Host(usize, usize),
    /// The cables between two units, the lower number first.
    Cables(usize, usize),
}

pub struct Picture<'a> {
    topology: &'a Topology,
    /// By node.
    is_shown: &'a [bool],
    units: Vec<Unit<'a>>,
    /// By node.
    unit_of: Vec<Option<usize>>,
    /// The worst first.
    marks: Vec<(Spot, &'a Finding<'a>)>,
    layout: Layout,
}

/// The reduction engine inside a SHARP switch shows as an adapter, but is no host.
fn is_host(node: Node) -> bool {
    const AGGREGATION_NODE: u16 = 0xcf09;
    !node.is_switch()
        && node.device_id() != AGGREGATION_NODE
        && !node.description_bytes().ends_with(b"Aggregation Node")
}

impl<'a> Picture<'a> {
    /// `is_shown` is by node, and the worst of the `findings` come first.
    pub fn new(topology: &'a Topology, is_shown: &'a [bool], findings: &'a [Finding<'a>]) -> Self {
        let shown = |node: &Node| is_shown[node.id().index()];
        let folds =
            |node: Node| !node.is_switch() && peers(node).any(|it| it.is_switch() && shown(&it));
        let nodes: Vec<Node> = topology
            .nodes()
            .filter(|node| shown(node) && !folds(*node))
            .collect();
        let mut unit_of = vec![None; topology.node_count()];
        for (index, node) in nodes.iter().enumerate() {
            unit_of[node.id().index()] = Some(index);
        }
        let unit = |node: Node<'a>| {
            let is_folded =
                |it: Node| shown(&it) && is_host(it) && unit_of[it.id().index()].is_none();
            let leads_to_host = |port: &Port| {
                port.peer()
                    .map_or(port.has_link(), |it| is_folded(it.node()))
            };
            let mut neighbours = BTreeMap::new();
            for peer in peers(node).filter(|peer| peer.id() != node.id()) {
                if let Some(other) = unit_of[peer.id().index()] {
                    *neighbours.entry(other).or_default() += 1;
                }
            }
            let host_ports = node.ports().filter(leads_to_host).collect();
            Unit {
                node,
                label: text::label(node),
                host_ports,
                neighbours,
            }
        };
        let units: Vec<Unit> = nodes.into_iter().map(unit).collect();
        let layout = Layout::new(&units);
        let mut picture = Picture {
            topology,
            is_shown,
            units,
            unit_of,
            marks: Vec::new(),
            layout,
        };
        let marks = findings
            .iter()
            .filter_map(|finding| Some((picture.spot(finding)?, finding)));
        picture.marks = marks.collect();
        picture
    }

    fn unit_of(&self, node: Node) -> Option<usize> {
        self.unit_of[node.id().index()]
    }

    fn is_shown(&self, node: Node) -> bool {
        self.is_shown[node.id().index()]
    }

    fn spot(&self, finding: &Finding) -> Option<Spot> {
        let (node, port) = (finding.place.node(), finding.place.port());
        let ends = [port, port.and_then(Port::peer)];
        let host = ends.iter().flatten().find_map(|end| {
            let unit = self.unit_of(end.node())?;
            let place = self.units[unit]
                .host_ports
                .iter()
                .position(|it| it.id() == end.id())?;
            Some(Spot::Host(unit, place))
        });
        host.or(
            match [Some(node), ends[1].map(Port::node)].map(|node| self.unit_of(node?)) {
                [Some(a), Some(b)] if a != b => Some(Spot::Cables(a.min(b), a.max(b))),
                [a, b] => a.or(b).map(Spot::Unit),
            },
        )
    }

    /// Each marked spot, with the number of its worst finding.
    fn worst_marks(&self) -> BTreeMap<Spot, usize> {
        let numbered = self.marks.iter().enumerate().rev();
        let mut worst = BTreeMap::new();
        worst.extend(numbered.map(|(index, (spot, _))| (*spot, index)));
        worst
    }

    /// For each unit, the worst that is wrong with it or with one of its hosts. Within a
    /// block a line is hard to follow, so there its cables count too.
    fn unit_severities(&self) -> Vec<Option<Severity>> {
        let mut worst = vec![None; self.units.len()];
        for (spot, finding) in self.marks.iter().rev() {
            let units = match *spot {
                Spot::Unit(unit) | Spot::Host(unit, _) => [unit; 2],
                Spot::Cables(a, b) if self.layout.style == Style::Blocks => [a, b],
                Spot::Cables(..) => continue,
            };
            units
                .iter()
                .for_each(|&unit| worst[unit] = Some(finding.kind.severity()));
        }
        worst
    }

    /// Each pair of units that has cables, with their number.
    fn bundles(&self) -> impl Iterator<Item = (usize, usize, usize)> {
        self.units.iter().enumerate().flat_map(|(a, unit)| {
            unit.neighbours
                .range(a..)
                .map(move |(&b, &cables)| (a, b, cables))
        })
    }

    fn summary(&self) -> String {
        let nodes = || self.topology.nodes().filter(|&node| self.is_shown(node));
        let links = self.topology.links();
        let links = links.filter(|(a, b)| self.is_shown(a.node()) && self.is_shown(b.node()));
        format!(
            "{}, {}, {}, {}",
            counted(nodes().filter(|node| node.is_switch()).count(), "switch"),
            counted(
                nodes().filter(|&node| is_host(node)).count(),
                "host adapter"
            ),
            counted(links.count(), "link"),
            counted(self.marks.len(), "problem"),
        )
    }
}

impl Unit<'_> {
    /// What stands under its name.
    fn caption(&self) -> String {
        match self.host_ports.len() {
            0 => format!("LID {}", self.node.lid()),
            hosts => format!("LID {} · {}", self.node.lid(), counted(hosts, "host")),
        }
    }
}

fn peers(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    node.ports().filter_map(Port::peer).map(Port::node)
}

/// Red and orange, which also differ in how dark they are.
fn colour(severity: Severity) -> &'static str {
    match severity {
        Severity::Critical => "#c4162a",
        Severity::Error => "#e8710a",
        Severity::Warning => "#a68100",
    }
}
