//! The directed route to each node found.

use madrigal_topology::{NodeId, Port, PortId, Topology};
use madrigal_wire::DirectedRoute;

use crate::routes::search_switches;

/// The last step of a route: the port by which it leaves the node before.
#[derive(Clone, Copy)]
pub(super) struct Step {
    from: NodeId,
    port: u8,
    pub hops: u8,
}

impl Step {
    /// Whether a directed route can be this long. That to a node out of reach cannot.
    #[inline]
    pub fn is_usable(self) -> bool {
        usize::from(self.hops) <= DirectedRoute::MAX_HOPS
    }
}

/// A tree of routes, rooted at the local node.
pub(super) struct Paths {
    origin: PortId,
    steps: Vec<Step>,
    /// Counts the times that the routes were replaced.
    pub generation: u16,
}

impl Paths {
    /// The local node must be the topology's first.
    pub fn new(topology: &Topology, origin: PortId) -> Self {
        let mut paths = Paths {
            origin,
            steps: Vec::new(),
            generation: 0,
        };
        paths.rebuild(topology, |_| false);
        paths
    }

    /// Notes that the newest node lies behind `exit`.
    pub fn add(&mut self, exit: Port) {
        self.steps.push(self.through(exit));
    }

    pub fn reaches(&self, node: NodeId) -> bool {
        self.to_node(node).is_usable()
    }

    /// Whether a route has room for a hop beyond `node`.
    #[inline]
    pub fn reaches_past(&self, node: NodeId) -> bool {
        usize::from(self.to_node(node).hops) < DirectedRoute::MAX_HOPS
    }

    /// Whether `port` is the local port, or one of its planes.
    #[inline]
    pub fn is_local(&self, topology: &Topology, port: Port) -> bool {
        port.node().id().index() == 0 && topology.port(self.origin).shares_address_with(port)
    }

    #[inline]
    pub fn to_node(&self, node: NodeId) -> Step {
        self.steps[node.index()]
    }

    /// The route out of `exit`.
    #[inline]
    pub fn through(&self, exit: Port) -> Step {
        let from = exit.node().id();
        Step {
            from,
            port: exit.number(),
            hops: self.steps[from.index()].hops.saturating_add(1),
        }
    }

    /// An adapter's ports are separate end points, so each is asked by its own cable.
    #[inline]
    pub fn to_port(&self, topology: &Topology, port: Port) -> Step {
        match port.peer() {
            Some(exit) if !port.node().is_switch() && !self.is_local(topology, port) => {
                self.through(exit)
            }
            _ => self.to_node(port.node().id()),
        }
    }

    /// Writes the ports of the route that ends in `step`.
    #[inline]
    pub fn spell(&self, mut step: Step, ports: &mut [u8]) {
        for port in ports.iter_mut().rev() {
            *port = step.port;
            step = self.steps[step.from.index()];
        }
    }

    /// The ports by which the route that ends in `last` leaves its nodes, from the last back.
    pub fn exits(&self, topology: &Topology, last: Step) -> Vec<PortId> {
        let steps = std::iter::successors(Some(last), |step| Some(self.to_node(step.from)));
        let steps = steps.take(if last.is_usable() {
            last.hops.into()
        } else {
            0
        });
        let exits = steps.filter_map(|step| topology.node(step.from).port(step.port));
        exits.map(Port::id).collect()
    }

    /// Replaces the routes, which at first are those that answered first, by the shortest known. They
    /// leave by a port that `is_avoided` only where there is no other way.
    pub fn rebuild(&mut self, topology: &Topology, is_avoided: impl Fn(PortId) -> bool) {
        self.generation = self.generation.wrapping_add(1);
        let origin = topology.port(self.origin);
        let root = |hops| Step {
            from: origin.node().id(),
            port: 0,
            hops,
        };
        self.steps.clear();
        self.steps.resize(topology.node_count(), root(u8::MAX));
        self.steps[0] = root(0);
        search_switches(topology, origin, is_avoided, |exit, switch| {
            self.steps[switch.index()] = self.through(exit);
        });
        for adapter in topology.nodes().skip(1).filter(|node| !node.is_switch()) {
            let exits = adapter.ports().filter_map(Port::peer);
            let exits = exits.filter(|&it| it.node().is_switch() || self.is_local(topology, it));
            if let Some(step) = exits.map(|it| self.through(it)).min_by_key(|it| it.hops) {
                self.steps[adapter.id().index()] = step;
            }
        }
    }
}
