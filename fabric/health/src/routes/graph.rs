//! The switches, hosts and tables of a snapshot, in arrays that are quick to walk.

use madrigal_probes::Model;
use madrigal_probes::probes::forwarding::{NO_ENTRY, TABLE};
use madrigal_snapshot::{Part, Selection, Snapshot};
use madrigal_topology::{Node, Port, PortId, Topology};
use madrigal_wire::{Lid, PortState};

/// What lies behind a port of a switch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Behind {
    Switch(u32),
    /// An end port, with its first and last LID.
    End(u16, u16),
    /// It has no link, or none that carries data.
    Nothing,
    Unknown,
}

/// What a switch does with the packets for one LID.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Step {
    /// They leave by this port, for this switch.
    On(PortId, u32),
    /// They leave by this port, for their destination.
    Arrives(PortId),
    Fails(Flaw),
    Unknown,
}

/// What is wrong with an entry of a forwarding table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
#[serde(rename_all = "snake_case", tag = "flaw", content = "port")]
#[non_exhaustive]
pub enum Flaw {
    /// There is no entry.
    NoEntry,
    /// It names a port that has no Active link.
    NoLink(u8),
    /// It names a port that leads to another host, or the switch itself.
    OtherEnd(u8),
    /// It names a port from which the packets come back.
    Loop(u8),
}

pub(super) struct Switch<'a> {
    pub node: Node<'a>,
    /// The index of its port 0.
    pub first_port: usize,
    port_count: u8,
    pub table: Option<&'a [u8]>,
    /// Switches that cables join have the same.
    pub part: u32,
    /// The chosen hosts' ports on it, and those of them that are no aggregation nodes.
    pub sources: u32,
    pub hosts: u32,
}

/// A host's port, or an aggregation node's.
#[derive(Clone, Copy)]
pub(super) struct End<'a> {
    pub port: Port<'a>,
    pub switch: u32,
    pub is_host: bool,
}

pub(super) struct Graph<'a> {
    pub topology: &'a Topology,
    pub switches: Vec<Switch<'a>>,
    /// By node.
    switch_of: Vec<u32>,
    /// By port.
    behind: Vec<Behind>,
    /// In the order of their LIDs, so the planes of one port stand together.
    pub ends: Vec<End<'a>>,
}

impl<'a> Graph<'a> {
    /// The ends are the `chosen` ports that are Active and have LIDs of their own.
    pub fn new(snapshot: &'a Snapshot, chosen: &Selection) -> Graph<'a> {
        let topology = snapshot.topology();
        let mut graph = Graph {
            topology,
            switches: Vec::new(),
            switch_of: vec![u32::MAX; topology.node_count()],
            behind: vec![Behind::Nothing; topology.port_slots()],
            ends: Vec::new(),
        };
        for node in topology.nodes().filter(|node| node.is_switch()) {
            graph.switch_of[node.id().index()] = graph.switches.len() as u32;
            graph.switches.push(Switch {
                node,
                first_port: node.main_port().id().index(),
                port_count: node.port_count(),
                table: snapshot.facts(node).table(&TABLE),
                part: u32::MAX,
                sources: 0,
                hosts: 0,
            });
        }
        let mut is_shared = vec![false; topology.port_slots()];
        for port in topology
            .lid_clashes()
            .flat_map(|(a, b)| a.planes().chain(b.planes()))
        {
            is_shared[port.id().index()] = true;
        }
        for index in 0..graph.switches.len() {
            let node = graph.switches[index].node;
            for port in node.port(0).into_iter().chain(node.ports()) {
                let behind = graph.look_behind(snapshot, port);
                graph.behind[port.id().index()] = behind;
                let is_source = |it: &Port| {
                    chosen.has_port(*it) && it.lid().is_unicast() && !is_shared[it.id().index()]
                };
                if let (Behind::End(..), Some(port)) = (behind, port.peer().filter(is_source)) {
                    let is_host = !Model::from(port.node()).is_aggregation_node();
                    graph.switches[index].sources += 1;
                    graph.switches[index].hosts += u32::from(is_host);
                    graph.ends.push(End {
                        port,
                        switch: index as u32,
                        is_host,
                    });
                }
            }
        }
        graph.ends.sort_by_key(|end| end.port.lid());
        graph.find_parts();
        graph
    }

    fn look_behind(&self, snapshot: &Snapshot, port: Port) -> Behind {
        let is_active = |port| {
            snapshot
                .facts(port)
                .state()
                .is_none_or(|it| it == PortState::Active)
        };
        let is_unseen = |it: Port| {
            snapshot
                .gaps_of(it.node())
                .iter()
                .any(|gap| gap.part == Part::Topology)
        };
        let end = |port: Port| {
            Behind::End(
                port.lid().0,
                port.lid().0.saturating_add((1 << port.lmc()) - 1),
            )
        };
        match port.peer() {
            _ if port.number() == 0 => end(port),
            Some(peer) if !(is_active(port) && is_active(peer)) => Behind::Nothing,
            Some(peer) if peer.node().is_switch() => {
                Behind::Switch(self.switch_of[peer.node().id().index()])
            }
            Some(peer) => end(peer),
            None if port.has_link() || is_unseen(port) => Behind::Unknown,
            None => Behind::Nothing,
        }
    }

    fn find_parts(&mut self) {
        for first in 0..self.switches.len() as u32 {
            let mut waiting = vec![first];
            while let Some(switch) = waiting.pop() {
                let Switch { node, part, .. } = &mut self.switches[switch as usize];
                if *part == u32::MAX {
                    *part = first;
                    let peers = node
                        .ports()
                        .filter_map(Port::peer)
                        .map(|it| self.switch_of[it.node().id().index()]);
                    waiting.extend(peers.filter(|&it| it != u32::MAX));
                }
            }
        }
    }

    pub fn switch_of(&self, node: Node) -> Option<u32> {
        Some(self.switch_of[node.id().index()]).filter(|&it| it != u32::MAX)
    }

    /// What lies behind each port of a switch, from port 0.
    pub fn behind(&self, switch: u32) -> &[Behind] {
        let switch = &self.switches[switch as usize];
        &self.behind[switch.first_port..=switch.first_port + usize::from(switch.port_count)]
    }

    /// The entry of a switch's table.
    #[inline]
    pub fn entry(&self, switch: u32, lid: Lid) -> Option<u8> {
        let table = self.switches[switch as usize].table?;
        Some(*table.get(usize::from(lid.0)).unwrap_or(&NO_ENTRY))
    }

    #[inline]
    pub fn step(&self, switch: u32, lid: Lid) -> Step {
        let Some(number) = self.entry(switch, lid) else {
            return Step::Unknown;
        };
        let exit =
            PortId::from_index(self.switches[switch as usize].first_port + usize::from(number));
        match self.behind(switch).get(usize::from(number)) {
            Some(&Behind::Switch(next)) => Step::On(exit, next),
            Some(&Behind::End(first, last)) if (first..=last).contains(&lid.0) => {
                Step::Arrives(exit)
            }
            // Its LID is not known, so it may be this one.
            Some(Behind::End(0, _) | Behind::Unknown) => Step::Unknown,
            Some(Behind::End(..)) => Step::Fails(Flaw::OtherEnd(number)),
            None if number == NO_ENTRY => Step::Fails(Flaw::NoEntry),
            None | Some(Behind::Nothing) => Step::Fails(Flaw::NoLink(number)),
        }
    }

    /// The steps from a switch on. They end before they would meet a switch again.
    pub fn walk(&self, first: u32, lid: Lid) -> Vec<(u32, Step)> {
        let (mut steps, mut at) = (Vec::new(), Some(first));
        while let Some(switch) = at {
            let step = self.step(switch, lid);
            steps.push((switch, step));
            at = match step {
                Step::On(_, next) if steps.iter().all(|it| it.0 != next) => Some(next),
                _ => None,
            };
        }
        steps
    }

    /// The hops from each switch to the nearest of `starts`.
    pub fn distances(&self, starts: impl IntoIterator<Item = u32>) -> Vec<u32> {
        let mut distances = vec![u32::MAX; self.switches.len()];
        let mut queue = std::collections::VecDeque::from_iter(starts.into_iter().map(|it| (it, 0)));
        queue.iter().for_each(|&(it, _)| distances[it as usize] = 0);
        while let Some((switch, distance)) = queue.pop_front() {
            for behind in self.behind(switch) {
                if let Behind::Switch(next) = *behind
                    && distances[next as usize] == u32::MAX
                {
                    distances[next as usize] = distance + 1;
                    queue.push_back((next, distance + 1));
                }
            }
        }
        distances
    }
}
