//! Pictures of a fabric: its switches by level, their hosts folded in, and what is wrong marked.

mod dot;
mod html;
mod layout;
mod levels;
mod svg;
mod text;

use std::collections::BTreeMap;

use madrigal::health::{Finding, Severity};
use madrigal::snapshot::{Place, Snapshot};
use madrigal::topology::{Node, Port, Topology};

use crate::report::counted;
use layout::{Layout, Style};
use text::Names;

/// The findings that get a number in the picture, and a line under it.
const NUMBERED: usize = 20;

/// A box in the picture: a switch, or another node that no switch in it has a cable to.
struct Unit<'a> {
    node: Node<'a>,
    label: String,
    /// From 0 for a leaf.
    level: usize,
    /// Its ports that lead to a host, or to a node that did not say what it is.
    host_ports: Vec<Port<'a>>,
    /// The other units that it has cables to, and how many to each.
    neighbours: BTreeMap<usize, usize>,
}

/// What a finding marks.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Spot {
    Unit(usize),
    /// A unit, and the place of one of its host ports.
    Host(usize, usize),
    /// The cables between two units, the lower number first.
    Cables(usize, usize),
}

impl Spot {
    /// The units at its two ends, which are the same unless it marks cables.
    fn units(self) -> [usize; 2] {
        match self {
            Spot::Unit(unit) | Spot::Host(unit, _) => [unit; 2],
            Spot::Cables(a, b) => [a, b],
        }
    }
}

pub struct Picture<'a> {
    topology: &'a Topology,
    taken: Option<&'a str>,
    names: Names,
    /// By node.
    is_shown: &'a [bool],
    units: Vec<Unit<'a>>,
    /// By node.
    unit_of: Vec<Option<usize>>,
    /// The worst first.
    marks: Vec<(Spot, &'a Finding)>,
    layout: Layout,
}

impl<'a> Picture<'a> {
    /// `is_shown` is by node, and the worst of the `findings` come first.
    pub fn new(snapshot: &'a Snapshot, is_shown: &'a [bool], findings: &'a [Finding]) -> Self {
        let (topology, levels) = (snapshot.topology(), snapshot.topology().levels());
        let shown = |node: &Node| is_shown[node.id().index()];
        let is_shown_switch = |node: Node| node.is_switch() && shown(&node);
        let has_box = |node: &Node| node.is_switch() || !peers(*node).any(is_shown_switch);
        let nodes: Vec<Node> = topology.nodes().filter(shown).filter(has_box).collect();
        let mut unit_of = vec![None; topology.node_count()];
        for (index, node) in nodes.iter().enumerate() {
            unit_of[node.id().index()] = Some(index);
        }
        let names = Names::of(topology);
        let unit = |node: Node<'a>| {
            let is_folded = |port: Port| {
                let peer = port.node();
                shown(&peer) && peer.is_host() && unit_of[peer.id().index()].is_none()
            };
            let leads_to_host = |port: &Port| port.peer().map_or(port.has_link(), is_folded);
            let mut neighbours = BTreeMap::new();
            let others = peers(node).filter(|peer| peer.id() != node.id());
            for other in others.filter_map(|peer| unit_of[peer.id().index()]) {
                *neighbours.entry(other).or_default() += 1;
            }
            Unit {
                node,
                label: names.label(node),
                level: levels.of(node),
                host_ports: node.ports().filter(leads_to_host).collect(),
                neighbours,
            }
        };
        let units: Vec<Unit> = nodes.into_iter().map(unit).collect();
        let mut picture = Picture {
            layout: Layout::new(&units),
            topology,
            taken: snapshot.taken(),
            names,
            is_shown,
            units,
            unit_of,
            marks: Vec::new(),
        };
        let mark = |finding| Some((picture.spot(finding)?, finding));
        picture.marks = findings.iter().filter_map(mark).collect();
        picture
    }

    fn unit_of(&self, node: Node) -> Option<usize> {
        self.unit_of[node.id().index()]
    }

    fn is_shown(&self, node: Node) -> bool {
        self.is_shown[node.id().index()]
    }

    /// What a finding names: a node or port, and perhaps a second port.
    fn ends(&self, finding: &Finding) -> (Place<'a>, Option<Port<'a>>) {
        let place = finding.location.place(self.topology);
        let place = place.expect("the findings are those of the topology");
        (place, finding.location.peer(self.topology))
    }

    /// Where a finding is, without the GUIDs.
    fn place(&self, finding: &Finding) -> String {
        let (place, other) = self.ends(finding);
        let mut words = self.names.name(place.node());
        if let Some(port) = place.port() {
            words += &format!(" port {}", port.number());
        }
        if let Some(other) = other {
            let joint = if finding.is_of_two_owners() {
                "and"
            } else {
                "↔"
            };
            let name = self.names.name(other.node());
            words += &format!(" {joint} {name} port {}", other.number());
        }
        words
    }

    fn spot(&self, finding: &Finding) -> Option<Spot> {
        let (place, _) = self.ends(finding);
        // A host has no box, and is marked at its cable.
        let (node, port) = (
            place.node(),
            place.port().or(Place::to_find(place.node()).port()),
        );
        let ends = [port, port.and_then(Port::peer)];
        let host = ends.iter().flatten().find_map(|end| {
            let unit = self.unit_of(end.node())?;
            let mut ports = self.units[unit].host_ports.iter();
            Some(Spot::Host(unit, ports.position(|it| it.id() == end.id())?))
        });
        let units = [Some(node), ends[1].map(Port::node)].map(|node| self.unit_of(node?));
        host.or(match units {
            [Some(a), Some(b)] if a != b => Some(Spot::Cables(a.min(b), a.max(b))),
            [a, b] => a.or(b).map(Spot::Unit),
        })
    }

    /// The colour of the mark with this index. Red, orange and yellow also differ in darkness.
    fn colour(&self, mark: usize) -> &'static str {
        match self.marks[mark].1.kind.severity() {
            Severity::Critical => "#c4162a",
            Severity::Error => "#e8710a",
            _ => "#a68100",
        }
    }

    /// For each unit, the worst that is wrong with it or with one of its hosts. Within a
    /// block a line is hard to follow, so there its cables count too.
    fn unit_severities(&self) -> Vec<Option<Severity>> {
        let mut worst = vec![None; self.units.len()];
        for (spot, finding) in self.marks.iter().rev() {
            if !matches!(spot, Spot::Cables(..)) || self.layout.style == Style::Blocks {
                for unit in spot.units() {
                    worst[unit] = Some(finding.kind.severity());
                }
            }
        }
        worst
    }

    /// Each pair of units that has cables, with their number.
    fn bundles(&self) -> impl Iterator<Item = (usize, usize, usize)> {
        self.units.iter().enumerate().flat_map(|(a, unit)| {
            let later = unit.neighbours.range(a..);
            later.map(move |(&b, &cables)| (a, b, cables))
        })
    }

    fn summary(&self) -> String {
        let nodes = || self.topology.nodes().filter(|&node| self.is_shown(node));
        let links = self.topology.links();
        let links = links.filter(|(a, b)| self.is_shown(a.node()) && self.is_shown(b.node()));
        let counts = [
            (nodes().filter(|node| node.is_switch()).count(), "switch"),
            (nodes().filter(|it| it.is_host()).count(), "host adapter"),
            (links.count(), "link"),
            (self.marks.len(), "problem"),
        ];
        let counts = counts.map(|(count, noun)| counted(count, noun)).join(", ");
        match self.taken {
            Some(time) => format!("{counts}, at {time}"),
            None => counts,
        }
    }
}

impl Unit<'_> {
    fn neighbours(&self) -> impl ExactSizeIterator<Item = usize> {
        self.neighbours.keys().copied()
    }

    /// What stands under its name.
    fn caption(&self) -> String {
        match self.host_ports.len() {
            0 => format!("LID {}", self.node.lid()),
            hosts => format!("LID {} · {}", self.node.lid(), counted(hosts, "host")),
        }
    }
}

pub fn peers(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    node.ports().filter_map(Port::peer).map(Port::node)
}
