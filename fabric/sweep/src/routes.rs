//! Directed routes through a known topology.

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use madrigal_gsi::Destination;
use madrigal_topology::{NodeId, Port, PortId, Topology};
use madrigal_wire::DirectedRoute;

/// The port by which a route leaves each node on its way.
pub(crate) type Hops = Arc<[u8]>;

/// Visits each switch that cables join to `origin`, nearest first, with the port that leads to it. It
/// leaves by a port that `is_avoided` only where there is no other way.
pub(crate) fn search_switches<'a>(
    topology: &'a Topology,
    origin: Port<'a>,
    is_avoided: impl Fn(PortId) -> bool,
    mut visit: impl FnMut(Port<'a>, NodeId),
) {
    let mut is_seen = vec![false; topology.node_count()];
    is_seen[origin.node().id().index()] = true;
    let is_own = |port: &Port| origin.shares_address_with(port.end_port());
    let mut queue: VecDeque<Port> = origin.node().ports().filter(is_own).collect();
    let mut last_resorts = VecDeque::new();
    loop {
        let exit = match queue.pop_front() {
            Some(exit) if is_avoided(exit.id()) => {
                last_resorts.push_back(exit);
                continue;
            }
            next => next.or_else(|| last_resorts.pop_front()),
        };
        let Some(exit) = exit else { return };
        if let Some(node) = exit.peer().map(Port::node)
            && node.is_switch()
            && !std::mem::replace(&mut is_seen[node.id().index()], true)
        {
            visit(exit, node.id());
            let is_to_switch = |port: &Port| port.peer().is_some_and(|it| it.node().is_switch());
            queue.extend(node.ports().filter(is_to_switch));
        }
    }
}

/// A shortest directed route from one port to every other.
///
/// ```
/// # let fabric = madrigal_topology::fat_tree(36)?;
/// use madrigal_sweep::DirectedRoutes;
///
/// let routes = DirectedRoutes::new(&fabric, fabric.find_port("host00001 HCA-1")?.id());
/// let route = routes.to(fabric.find_port("host00002 HCA-1")?.id()).unwrap();
/// assert_eq!(route.hops(), Some(&[1, 2][..]));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct DirectedRoutes<'a> {
    topology: &'a Topology,
    origin: Port<'a>,
    /// For each switch, the port by which its route leaves the node before.
    exits: Vec<Option<PortId>>,
}

impl<'a> DirectedRoutes<'a> {
    /// The routes that start at `origin`, which is a port of `topology`.
    pub fn new(topology: &'a Topology, origin: PortId) -> DirectedRoutes<'a> {
        DirectedRoutes::avoiding(topology, origin, &[])
    }

    /// A route from `origin` to the node of `port` that does not cross that port's cable, if there is one. A local port has
    /// none, since every other route starts there.
    pub fn around(topology: &'a Topology, origin: PortId, port: PortId) -> Option<Destination> {
        let (mut at, port) = (topology.port(origin), topology.port(port));
        let cable = [port.id(), port.peer().unwrap_or(port).id()];
        let routes = DirectedRoutes::avoiding(topology, origin, &cable);
        if port.node().id() == at.node().id() {
            return routes.to(origin).filter(|_| port.id() != origin);
        }
        let entries = port
            .node()
            .ports()
            .filter(|it| it.is_cabled() && it.id() != port.id());
        let hops = routes.hops(entries.min_by_key(|it| routes.hops(*it).is_none())?)?;
        for &number in hops.iter() {
            at = at
                .node()
                .port(number)
                .filter(|it| !cable.contains(&it.id()))?
                .peer()?;
        }
        Destination::directed(&hops)
    }

    /// The routes leave by one of the `avoided` ports only where there is no other way.
    fn avoiding(topology: &'a Topology, origin: PortId, avoided: &[PortId]) -> DirectedRoutes<'a> {
        let origin = topology.port(origin).end_port();
        let mut exits = vec![None; topology.node_count()];
        let note = |exit: Port, switch: NodeId| exits[switch.index()] = Some(exit.id());
        search_switches(topology, origin, |exit| avoided.contains(&exit), note);
        DirectedRoutes {
            topology,
            origin,
            exits,
        }
    }

    /// The route to `port`, unless no cables lead there or it is too far. An adapter's ports are
    /// separate end points, so each is reached by its own cable.
    pub fn to(&self, port: PortId) -> Option<Destination> {
        Destination::directed(&self.hops(self.topology.port(port))?)
    }

    pub(crate) fn hops(&self, mut port: Port<'a>) -> Option<Hops> {
        let (mut hops, mut first) = ([0; DirectedRoute::MAX_HOPS], DirectedRoute::MAX_HOPS);
        let is_own = |port: Port| {
            port.node().id() == self.origin.node().id()
                && self.origin.shares_address_with(port.end_port())
        };
        while !is_own(port) {
            port = if port.node().is_switch() {
                self.topology.port(self.exits[port.node().id().index()]?)
            } else {
                // No adapter passes a packet on.
                let passes_on = |it: &Port| it.node().is_switch() || is_own(*it);
                port.peer().filter(passes_on)?
            };
            first = first.checked_sub(1)?;
            hops[first] = port.number();
        }
        Some(hops[first..].into())
    }
}

/// Second routes, for when the first brings no answer.
#[derive(Debug)]
pub(crate) struct Detours {
    origin: PortId,
    /// By the first route to a switch. All adapters on the switch share its detour.
    known: HashMap<Hops, Option<Hops>>,
    /// The beginnings of routes that failed where a detour worked.
    failed: HashSet<Hops>,
}

impl Detours {
    pub fn new(origin: PortId) -> Detours {
        Detours {
            origin,
            known: HashMap::default(),
            failed: HashSet::default(),
        }
    }

    /// Notes that a `detour` worked where `hops` did not, so that other routes need not find out too.
    pub fn note_failure(&mut self, hops: &[u8], detour: &[u8]) {
        let shared = hops.iter().zip(detour).take_while(|(a, b)| a == b).count();
        self.failed.extend(hops.get(..=shared).map(Hops::from));
        for length in 1..=detour.len() {
            self.failed.remove(&detour[..length]);
        }
    }

    /// Whether a route begins like one that has failed.
    #[inline]
    pub fn is_suspect(&self, hops: &[u8]) -> bool {
        let has_failed = |length| self.failed.contains(&hops[..length]);
        !self.failed.is_empty() && (1..=hops.len()).any(has_failed)
    }

    /// A route to where `hops` lead that shares as few cables with them as it can.
    pub fn instead_of(
        &mut self,
        topology: &Topology,
        hops: &[u8],
        to_switch: bool,
    ) -> Option<Hops> {
        let (to_last_switch, rest) = hops.split_at(hops.len().checked_sub((!to_switch).into())?);
        let origin = self.origin;
        let detour = self.known.entry(to_last_switch.into()).or_insert_with(|| {
            let (mut at, mut exits) = (topology.port(origin), Vec::new());
            for &number in to_last_switch {
                let exit = at.node().port(number)?;
                exits.push(exit.id());
                at = exit.peer()?;
            }
            DirectedRoutes::avoiding(topology, origin, &exits).hops(at)
        });
        let hops = [detour.as_deref()?, rest].concat();
        (hops.len() <= DirectedRoute::MAX_HOPS).then(|| hops.into())
    }
}
