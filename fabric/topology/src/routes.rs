//! Balanced shortest paths, worked out when they are first asked for.
//!
//! No forwarding table is stored. A switch's way to a LID is one of the cables to a neighbour
//! that is nearer to the LID's switch, and neighbours differ in distance by at most 1, so the
//! distance modulo 3 tells which they are. That is two bits for each pair of switches, filled by
//! one breadth-first search for 64 destinations at a time.

use std::sync::OnceLock;

use foldhash::HashMap;
use madrigal_wire::Lid;

use crate::{Node, NodeId, Port, PortId, Topology};

const NO_SWITCH: u32 = u32::MAX;
const GROUP: usize = u64::BITS as usize;

/// Where a LID leaves the switches.
#[derive(Clone, Copy)]
struct Exit {
    switch: u32,
    port: u8,
    /// Counts the LIDs of one switch, so that they take turns among equal paths.
    turn: u16,
}

/// One switch's distances to a group of destinations: bit `i` of the two words is 1 + the
/// distance to destination `i` modulo 3, or 0 if there is no way.
type Distances = [u64; 2];

/// The next hop of every switch for every LID of a [`Topology`], as a subnet manager would set
/// them: shortest paths, with the LIDs spread evenly over paths of equal length.
#[derive(derive_more::Debug)]
#[debug("Routes {{ .. }}")]
pub struct Routes {
    /// For each node, its index among the switches.
    switch_of: Vec<u32>,
    /// For each switch, where its cables to other switches start in the next two arrays.
    first_trunk: Vec<u32>,
    trunk_peer: Vec<u32>,
    trunk_port: Vec<u8>,
    exits: Vec<Option<Exit>>,
    /// The further exits of the LIDs of aggregated ports, one for each plane.
    plane_exits: HashMap<u16, Vec<Exit>>,
    groups: Vec<OnceLock<Box<[Distances]>>>,
}

impl Routes {
    /// What a forwarding table holds for a LID that it cannot reach.
    pub const NO_ROUTE: u8 = 0xff;

    /// Routes over every cable.
    pub fn new(topology: &Topology) -> Routes {
        Routes::over(topology, |_| true)
    }

    /// Routes over the cables whose two ends are `usable`.
    pub fn over(topology: &Topology, usable: impl Fn(PortId) -> bool) -> Routes {
        let switches: Vec<Node> = topology.nodes().filter(|node| node.is_switch()).collect();
        let mut routes = Routes {
            switch_of: vec![NO_SWITCH; topology.node_count()],
            first_trunk: vec![0],
            trunk_peer: Vec::new(),
            trunk_port: Vec::new(),
            exits: vec![None; usize::from(topology.max_lid().0) + 1],
            plane_exits: HashMap::default(),
            groups: vec![OnceLock::new(); switches.len().div_ceil(GROUP)],
        };
        for (switch, index) in switches.iter().zip(0..) {
            routes.switch_of[switch.id().index()] = index;
        }
        for (switch, index) in switches.iter().zip(0..) {
            let mut turn = 0;
            for port in switch.ports() {
                let Some(peer) = port.peer().filter(|p| usable(port.id()) && usable(p.id())) else {
                    continue;
                };
                match routes.switch_of[peer.node().id().index()] {
                    NO_SWITCH => routes.add_exits(topology, peer, index, port.number(), &mut turn),
                    neighbour => {
                        routes.trunk_peer.push(neighbour);
                        routes.trunk_port.push(port.number());
                    }
                }
            }
            routes.add_exits(topology, switch.main_port(), index, 0, &mut turn);
            routes.first_trunk.push(routes.trunk_peer.len() as u32);
        }
        routes
    }

    fn add_exits(&mut self, fabric: &Topology, owner: Port, switch: u32, port: u8, next: &mut u16) {
        let lids = (owner.lid().0..=u16::MAX).take(1 << owner.lmc());
        for lid in lids {
            let holder = fabric.port_by_lid(Lid(lid));
            if holder.is_some_and(|holder| owner.shares_address_with(holder)) {
                let exit = Exit {
                    switch,
                    port,
                    turn: *next,
                };
                match &mut self.exits[usize::from(lid)] {
                    Some(_) => self.plane_exits.entry(lid).or_default().push(exit),
                    first => *first = Some(exit),
                }
                *next += 1;
            }
        }
    }

    /// The port by which `switch` sends packets for `lid`, which is 0 for its own. `None` if
    /// there is no way, or the node is not a switch.
    #[inline]
    pub fn next_hop(&self, switch: NodeId, lid: Lid) -> Option<u8> {
        let mut port = [Self::NO_ROUTE];
        self.fill(switch, lid, &mut port);
        (port[0] != Self::NO_ROUTE).then_some(port[0])
    }

    /// Fills `table` with the next hops of `switch` for the LIDs from `first` on, as in a
    /// LinearForwardingTable, with [`NO_ROUTE`](Self::NO_ROUTE) where there is none.
    pub fn fill(&self, switch: NodeId, first: Lid, table: &mut [u8]) {
        table.fill(Self::NO_ROUTE);
        let from = self.switch_of[switch.index()];
        if from == NO_SWITCH {
            return;
        }
        let exits = self.exits.get(usize::from(first.0)..).unwrap_or_default();
        let (mut ports, mut count, mut ports_lead_to) = ([0; 256], 0, NO_SWITCH);
        let mut port_to = |exit: &Exit| {
            if exit.switch == from {
                return Some(exit.port);
            }
            if exit.switch != ports_lead_to {
                count = self.shortest_ports(from, exit.switch, &mut ports);
                ports_lead_to = exit.switch;
            }
            let turn = rotation(from, exit.switch) + u32::from(exit.turn);
            Some(ports[turn.checked_rem(count.into())? as usize])
        };
        for ((entry, exit), lid) in table.iter_mut().zip(exits).zip(first.0..=u16::MAX) {
            let Some(exit) = exit else { continue };
            let port = port_to(exit).or_else(|| {
                let others = self.plane_exits.get(&lid)?;
                others.iter().find_map(&mut port_to)
            });
            *entry = port.unwrap_or(Self::NO_ROUTE);
        }
    }

    /// Puts in `ports` the ports of `from` that lead nearer to `to`, and returns their number.
    fn shortest_ports(&self, from: u32, to: u32, ports: &mut [u8; 256]) -> u8 {
        let (group, bit) = (to as usize / GROUP, to as usize % GROUP);
        let distances = self.groups[group].get_or_init(|| self.search(group));
        let code = |switch: u32| {
            let [low, high] = distances[switch as usize];
            (low >> bit & 1) | (high >> bit & 1) << 1
        };
        let nearer = match code(from) {
            0 => return 0,
            1 => 3,
            own => own - 1,
        };
        let trunks = self.trunks(from);
        let mut count = 0;
        let peers = &self.trunk_peer[trunks.clone()];
        for (&peer, &port) in peers.iter().zip(&self.trunk_port[trunks]) {
            ports[usize::from(count)] = port;
            count += u8::from(code(peer) == nearer);
        }
        count
    }

    /// Searches outwards from a group's destinations, with one bit of a word for each.
    fn search(&self, group: usize) -> Box<[Distances]> {
        let switches = self.first_trunk.len() - 1;
        let mut distances = vec![[0; 2]; switches].into_boxed_slice();
        let mut arrived = vec![0u64; switches];
        let mut touched = Vec::new();
        let mut frontier: Vec<(u32, u64)> = (group * GROUP..switches)
            .zip(0..GROUP)
            .map(|(switch, bit)| (switch as u32, 1 << bit))
            .collect();
        let mut code = 1u8;
        while !frontier.is_empty() {
            for &(switch, bits) in &frontier {
                let [low, high] = &mut distances[switch as usize];
                *low |= bits * u64::from(code & 1);
                *high |= bits * u64::from(code >> 1);
                for &peer in &self.trunk_peer[self.trunks(switch)] {
                    if arrived[peer as usize] == 0 {
                        touched.push(peer);
                    }
                    arrived[peer as usize] |= bits;
                }
            }
            frontier.clear();
            frontier.extend(touched.drain(..).filter_map(|switch| {
                let [low, high] = distances[switch as usize];
                let new = std::mem::take(&mut arrived[switch as usize]) & !(low | high);
                (new != 0).then_some((switch, new))
            }));
            code = code % 3 + 1;
        }
        distances
    }

    fn trunks(&self, switch: u32) -> std::ops::Range<usize> {
        self.first_trunk[switch as usize] as usize..self.first_trunk[switch as usize + 1] as usize
    }
}

/// Which of its equally good ports `from` gives to the first LID behind `to`. If all switches
/// began with the same, LIDs that share one cable would also share every later one.
fn rotation(from: u32, to: u32) -> u32 {
    const MIX: u64 = 0x9e37_79b9_7f4a_7c15;
    let mixed = (u64::from(from) << 32 | u64::from(to)).wrapping_mul(MIX);
    ((mixed ^ mixed >> 32).wrapping_mul(MIX) >> 40) as u32
}
