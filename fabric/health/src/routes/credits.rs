//! Credit loops: circles of links in which each may wait for room on the next.
//!
//! With all traffic on one virtual lane, the tables alone show them. Where they show none, there is none
//! on any lanes. Otherwise the lanes decide, as far as the paths' service levels and the switches'
//! SL-to-VL tables are known.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use madrigal_probes::probes::forwarding::{Mapping, PATH_SLS};
use madrigal_snapshot::Snapshot;
use madrigal_topology::{NodeId, Port, PortId};
use madrigal_wire::{Lid, SlToVlTable};
use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;

use super::graph::{End, Graph, Step};
use super::tally::Turns;

/// Up to so many hosts, the administrator is asked for the paths of all, if a few prove no loop.
const MAX_SOURCES: usize = 1024;

/// A virtual lane of the link that leaves by a port.
type Lane = (PortId, u8);

pub(super) enum Verdict {
    None,
    /// The ports by which its links leave, in order.
    Loop(Vec<Lane>),
    Undecided(Vec<Lane>, Wanted),
}

/// What would help to decide whether a credit loop is one.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Wanted {
    /// The end ports of whose paths the service levels should be read.
    pub sources: Vec<PortId>,
    /// By switch, the pairs of ports whose SL-to-VL tables should be.
    pub mappings: BTreeMap<NodeId, BTreeSet<[u8; 2]>>,
}

/// A shortest circle through one of the links that are in any, and all those links.
fn circle(waits: &DiGraphMap<Lane, ()>) -> Option<(Vec<Lane>, BTreeSet<Lane>)> {
    let tangles = kosaraju_scc(waits).into_iter().filter(|it| it.len() > 1);
    let tangled = BTreeSet::from_iter(tangles.flatten());
    let first = *tangled.first()?;
    let (mut before, mut queue) = (
        HashMap::default(),
        std::collections::VecDeque::from([first]),
    );
    while !before.contains_key(&first) {
        let lane = queue.pop_front()?;
        for next in waits.neighbors(lane) {
            before.entry(next).or_insert_with(|| {
                queue.push_back(next);
                lane
            });
        }
    }
    let earlier = |lane: &Lane| Some(before[lane]).filter(|_| *lane != first);
    let mut circle = Vec::from_iter(std::iter::successors(Some(before[&first]), earlier));
    circle.reverse();
    Some((circle, tangled))
}

/// The ports that a link may wait for, if packets take these `turns` at its far end.
fn later_ports<'a>(
    graph: &'a Graph,
    port: usize,
    turns: &'a Turns,
) -> impl Iterator<Item = PortId> + 'a {
    let next = (*turns != [0; 4])
        .then(|| graph.topology.port(PortId::from_index(port)).peer())
        .flatten();
    let is_taken = |it: &Port| turns[usize::from(it.number() / 64)] >> (it.number() % 64) & 1 == 1;
    next.into_iter()
        .flat_map(|it| it.node().ports())
        .filter(is_taken)
        .map(Port::id)
}

/// The waits that remain when links that nothing waits for are taken away, again and again. On a sound
/// fabric, whose millions of waits would be slow to search, none does.
fn remaining_waits(graph: &Graph, turns: &[Turns]) -> DiGraphMap<Lane, ()> {
    let later = |port: usize| later_ports(graph, port, &turns[port]);
    let mut waiters = vec![0_u16; turns.len()];
    (0..turns.len())
        .flat_map(later)
        .for_each(|it| waiters[it.index()] += 1);
    let mut free = Vec::from_iter((0..turns.len()).filter(|&it| waiters[it] == 0));
    while let Some(port) = free.pop() {
        for next in later(port).map(PortId::index) {
            waiters[next] -= 1;
            free.extend((waiters[next] == 0).then_some(next));
        }
    }
    let left = (0..turns.len()).filter(|&it| waiters[it] != 0);
    left.flat_map(|port| later(port).map(move |next| ((PortId::from_index(port), 0), (next, 0))))
        .collect()
}

/// With `is_one_lane`, all paths are taken to share a lane.
pub(super) fn examine(
    snapshot: &Snapshot,
    graph: &Graph,
    turns: &[Turns],
    is_one_lane: bool,
) -> Verdict {
    let Some((suspect, tangled)) = circle(&remaining_waits(graph, turns)) else {
        return Verdict::None;
    };
    if is_one_lane {
        return Verdict::Loop(suspect);
    }
    let hosts = Vec::from_iter(graph.ends.iter().filter(|end| end.is_host));
    let mut lanes = Lanes::new(snapshot, graph, tangled);
    let mut unknown = Vec::new();
    for &source in &hosts {
        match snapshot.facts(source.port).table(&PATH_SLS) {
            Some(levels) => lanes.add_paths(source, Some(levels), &hosts),
            None => unknown.push(source.port.id()),
        }
    }
    let witnesses = (unknown.len() == hosts.len()).then(|| witnesses(graph, &suspect, &hosts));
    for source in hosts
        .iter()
        .filter(|end| witnesses.iter().flatten().any(|&it| it == end.port.id()))
    {
        lanes.add_paths(source, None, &hosts);
    }
    if let Some((proven, _)) = circle(&lanes.waits) {
        return Verdict::Loop(proven);
    }
    if unknown.is_empty() && lanes.wanted.mappings.is_empty() {
        return Verdict::None;
    }
    if let Some(witnesses) = witnesses {
        lanes.wanted.sources = witnesses;
    } else if lanes.wanted.mappings.is_empty() && hosts.len() <= MAX_SOURCES {
        lanes.wanted.sources = unknown;
    }
    Verdict::Undecided(suspect, lanes.wanted)
}

/// For each turn of `circle`, a host with a path that takes it.
fn witnesses(graph: &Graph, circle: &[Lane], hosts: &[&End]) -> Vec<PortId> {
    let leaves = BTreeMap::from_iter(hosts.iter().map(|end| (end.switch, end.port.id())));
    let witness = |(&(first, _), &(second, _)): (&Lane, &Lane)| {
        let takes = |exit: PortId, lid| {
            let switch = graph.switch_of(graph.topology.port(exit).node());
            switch
                .is_some_and(|it| matches!(graph.step(it, lid), Step::On(port, _) if port == exit))
        };
        let mut lids = hosts
            .iter()
            .flat_map(|end| lids(end.port))
            .filter(|&lid| takes(first, lid) && takes(second, lid));
        lids.find_map(|lid| {
            let crosses = |leaf| {
                graph
                    .walk(leaf, lid)
                    .iter()
                    .any(|it| matches!(it.1, Step::On(port, _) if port == first))
            };
            leaves.iter().find(|it| crosses(*it.0)).map(|it| *it.1)
        })
    };
    let turns = circle.iter().zip(circle.iter().cycle().skip(1));
    BTreeSet::from_iter(turns.filter_map(witness))
        .into_iter()
        .collect()
}

fn lids(port: Port) -> impl Iterator<Item = Lid> + use<> {
    (port.lid().0..=Lid::MAX_UNICAST.0)
        .take(1 << port.lmc())
        .map(Lid)
}

/// The waits between lanes, of the links that may be in a loop.
struct Lanes<'a> {
    graph: &'a Graph<'a>,
    tangled: BTreeSet<Lane>,
    /// By the ports that packets come in and go out by.
    mappings: HashMap<(u8, PortId), SlToVlTable>,
    waits: DiGraphMap<Lane, ()>,
    wanted: Wanted,
}

impl<'a> Lanes<'a> {
    fn new(snapshot: &Snapshot, graph: &'a Graph<'a>, tangled: BTreeSet<Lane>) -> Lanes<'a> {
        let mut mappings = HashMap::default();
        for node in graph.switches.iter().map(|it| it.node) {
            let known = Mapping::all(snapshot.facts(node));
            mappings
                .extend(known.filter_map(|it| {
                    Some(((it.ports[0], node.port(it.ports[1])?.id()), it.lanes))
                }));
        }
        Lanes {
            graph,
            tangled,
            mappings,
            waits: DiGraphMap::new(),
            wanted: Wanted::default(),
        }
    }

    /// Adds the paths from `source`, whose service `levels` are by LID. One that has none is no path. If they are not known,
    /// only the links count on which all levels share a lane.
    fn add_paths(&mut self, source: &End, levels: Option<&[u8]>, hosts: &[&End]) {
        for lid in hosts.iter().flat_map(|end| lids(end.port)) {
            let level = match levels.map(|it| it.get(usize::from(lid.0))) {
                Some(Some(&level @ 0..16)) => Some(level),
                Some(_) => continue,
                None => None,
            };
            let steps = self.graph.walk(source.switch, lid);
            if !matches!(steps.last(), Some((_, Step::Arrives(_)))) {
                continue;
            }
            let (mut from, mut last) = (source.port, None);
            for (_, step) in steps {
                let Step::On(exit, _) = step else { break };
                let exit = self.graph.topology.port(exit);
                let lane = self.lane(from.peer().map_or(0, Port::number), exit, level);
                if let Some((earlier, later)) = last.zip(lane) {
                    self.waits.add_edge(earlier, later, ());
                }
                (from, last) = (exit, lane);
            }
        }
    }

    fn lane(&mut self, input: u8, exit: Port, level: Option<u8>) -> Option<Lane> {
        self.tangled.get(&(exit.id(), 0))?;
        let Some(lanes) = self.mappings.get(&(input, exit.id())) else {
            self.wanted
                .mappings
                .entry(exit.node().id())
                .or_default()
                .insert([input, exit.number()]);
            return None;
        };
        let lane = lanes.get(level.unwrap_or(0).into());
        let is_known = level.is_some() || (1..16).all(|it| lanes.get(it) == lane);
        // Lane 15 drops the packet.
        (is_known && lane != 15).then_some((exit.id(), lane))
    }
}
