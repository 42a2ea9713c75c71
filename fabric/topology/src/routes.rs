//! Balanced routes with no credit loop, worked out when they are first asked for.
//!
//! The switches are put in one order, by their distance from a leaf. A route goes towards the start of
//! that order and then away from it, never back (up*/down*), so no circle of links can wait for each
//! other. On a tree that leaves every shortest path.
//!
//! No forwarding table is stored, but only the length of the route from each switch to each other. One
//! pass in each direction gives those for a group of destinations.

use std::sync::OnceLock;

use foldhash::HashMap;
use madrigal_wire::Lid;

use crate::{Node, NodeId, Port, PortId, Topology};

const NO_SWITCH: u32 = u32::MAX;
const GROUP: usize = 32;

/// Where a LID leaves the switches.
#[derive(Clone, Copy)]
struct Exit {
    switch: u32,
    port: u8,
    /// Counts the LIDs of one switch, so that they take turns among equal paths.
    turn: u16,
    /// A host keeps its turn while its cable is out, so that no other route changes.
    is_open: bool,
}

/// The hops from one switch to a group of destinations, with [`GOES_UP`] set if the route starts upwards.
type Distances = [u16; GROUP];
const GOES_UP: u16 = 0x8000;
const NO_WAY: u16 = u16::MAX;

/// The next hop of every switch for every LID of a [`Topology`], as a subnet manager would set
/// them: the shortest paths that make no credit loop, with the LIDs spread evenly over those.
#[derive(derive_more::Debug)]
#[debug("Routes {{ .. }}")]
pub struct Routes {
    /// For each node, its place in the order of the switches.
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

/// The switches, outwards from one leaf in each part that `usable` cables join.
fn order<'a>(topology: &'a Topology, usable: &impl Fn(PortId) -> bool) -> Vec<Node<'a>> {
    let peers = |switch: Node<'a>| {
        let cables = switch.ports().filter_map(|port| Some((port, port.peer()?)));
        cables
            .filter(|(near, far)| !far.node().is_switch() || usable(near.id()) && usable(far.id()))
            .map(|(_, far)| far.node())
    };
    let mut roots = Vec::from_iter(topology.nodes().filter(|node| node.is_switch()));
    // A leaf that lacks an uplink would put that spine out of use. A spine may have a host or two.
    roots.sort_by_cached_key(|&it| {
        let trunks = peers(it).filter(|peer| peer.is_switch()).count();
        (peers(it).count() - trunks <= 2, std::cmp::Reverse(trunks))
    });
    let (mut order, mut is_placed) = (Vec::new(), vec![false; topology.node_count()]);
    let mut is_new =
        |it: &Node| it.is_switch() && !std::mem::replace(&mut is_placed[it.id().index()], true);
    let mut next = 0;
    for root in roots {
        order.extend(Some(root).filter(&mut is_new));
        while let Some(&switch) = order.get(next) {
            order.extend(peers(switch).filter(&mut is_new));
            next += 1;
        }
    }
    order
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
        let switches = order(topology, &usable);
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
                let Some(peer) = port.peer() else {
                    continue;
                };
                let is_usable = usable(port.id()) && usable(peer.id());
                match routes.switch_of[peer.node().id().index()] {
                    NO_SWITCH => {
                        routes.add_exits(topology, peer, index, port.number(), &mut turn);
                        if !is_usable {
                            routes.set_host_cable(peer, false);
                        }
                    }
                    neighbour if is_usable => {
                        routes.trunk_peer.push(neighbour);
                        routes.trunk_port.push(port.number());
                    }
                    _ => {}
                }
            }
            routes.add_exits(topology, switch.main_port(), index, 0, &mut turn);
            routes.first_trunk.push(routes.trunk_peer.len() as u32);
        }
        routes
    }

    /// Says whether the cable between a switch and this port of a host is usable. The routes are then
    /// those that [`over`](Self::over) would give.
    pub fn set_host_cable(&mut self, host: Port, is_usable: bool) {
        let Some(peer) = host.peer() else {
            return;
        };
        let place = (self.switch_of[peer.node().id().index()], peer.number());
        for lid in (host.lid().0..=u16::MAX).take(1 << host.lmc()) {
            let first = self
                .exits
                .get_mut(usize::from(lid))
                .and_then(Option::as_mut);
            let exits = first
                .into_iter()
                .chain(self.plane_exits.get_mut(&lid).into_iter().flatten());
            exits
                .filter(|exit| (exit.switch, exit.port) == place)
                .for_each(|exit| exit.is_open = is_usable);
        }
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
                    is_open: true,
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
            if !exit.is_open {
                return None;
            }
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
        let (group, lane) = (to as usize / GROUP, to as usize % GROUP);
        let distances = self.groups[group].get_or_init(|| self.measure(group));
        let own = distances[from as usize][lane];
        let trunks = self.trunks(from);
        let mut count = 0;
        let peers = &self.trunk_peer[trunks.clone()];
        for (&peer, &port) in peers.iter().zip(&self.trunk_port[trunks]) {
            ports[usize::from(count)] = port;
            let distance = through(distances[peer as usize][lane], peer < from);
            count += u8::from(own != NO_WAY && distance == own);
        }
        count
    }

    /// A packet that has come down must go on down, so a switch that can do that always does.
    fn measure(&self, group: usize) -> Box<[Distances]> {
        let switches = self.first_trunk.len() - 1;
        let mut distances = vec![[NO_WAY; GROUP]; switches].into_boxed_slice();
        for (own, lane) in distances[group * GROUP..].iter_mut().zip(0..GROUP) {
            own[lane] = 0;
        }
        let downwards = (0..switches as u32).rev().map(|switch| (switch, false));
        for (switch, is_up) in downwards.chain((0..switches as u32).map(|switch| (switch, true))) {
            let mut own = distances[switch as usize];
            let peers = self.trunk_peer[self.trunks(switch)].iter();
            for &peer in peers.filter(|&&peer| (peer < switch) == is_up) {
                for (own, theirs) in own.iter_mut().zip(distances[peer as usize]) {
                    *own = (*own).min(through(theirs, is_up));
                }
            }
            distances[switch as usize] = own;
        }
        distances
    }

    fn trunks(&self, switch: u32) -> std::ops::Range<usize> {
        self.first_trunk[switch as usize] as usize..self.first_trunk[switch as usize + 1] as usize
    }
}

/// The distance by way of a neighbour that has this `distance`, and that lies above or below.
#[inline]
fn through(distance: u16, is_up: bool) -> u16 {
    match (is_up, distance & GOES_UP) {
        (false, GOES_UP) => NO_WAY,
        (false, _) => distance + 1,
        (true, _) => (distance | GOES_UP).saturating_add(1),
    }
}

/// Which of its equally good ports `from` gives to the first LID behind `to`. If all switches
/// began with the same, LIDs that share one cable would also share every later one.
fn rotation(from: u32, to: u32) -> u32 {
    const MIX: u64 = 0x9e37_79b9_7f4a_7c15;
    let mixed = (u64::from(from) << 32 | u64::from(to)).wrapping_mul(MIX);
    ((mixed ^ mixed >> 32).wrapping_mul(MIX) >> 40) as u32
}
