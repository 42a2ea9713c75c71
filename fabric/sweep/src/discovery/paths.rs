//! The directed route to each switch found.

use std::collections::VecDeque;

use madrigal_topology::{NodeId, Port, PortId, Topology};
use madrigal_wire::DirectedRoute;

/// The last step of a route: the port by which it leaves the node before.
#[derive(Clone, Copy)]
pub(super) struct Step {
    from: NodeId,
    port: u8,
    pub hops: u8,
}

/// A tree of routes, rooted at the local node.
pub(super) struct Paths {
    origin: PortId,
    steps: Vec<Step>,
}

impl Paths {
    /// The local node must be the topology's first.
    pub fn new(origin: Port) -> Self {
        let root = Step {
            from: origin.node().id(),
            port: 0,
            hops: 0,
        };
        Paths {
            origin: origin.id(),
            steps: vec![root],
        }
    }

    /// Notes that the newest node lies behind `exit`.
    pub fn add(&mut self, exit: Port) {
        self.steps.push(self.through(exit));
    }

    /// Whether a route has room for a hop beyond `node`.
    pub fn reaches_past(&self, node: NodeId) -> bool {
        usize::from(self.steps[node.index()].hops) < DirectedRoute::MAX_HOPS
    }

    #[inline]
    pub fn to_node(&self, node: NodeId) -> Step {
        self.steps[node.index()]
    }

    /// The route out of `exit`, whose node must be one that routes reach past.
    #[inline]
    pub fn through(&self, exit: Port) -> Step {
        let from = exit.node().id();
        Step {
            from,
            port: exit.number(),
            hops: self.steps[from.index()].hops + 1,
        }
    }

    /// An adapter's ports are separate end points, so each is asked by its own cable.
    #[inline]
    pub fn to_port(&self, port: Port) -> Step {
        match port.peer() {
            Some(exit) if !port.node().is_switch() && port.id() != self.origin => {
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

    /// Replaces the routes, which are those that answered first, by the shortest known.
    pub fn shorten(&mut self, topology: &Topology) {
        let mut seen = vec![false; self.steps.len()];
        let origin = topology.port(self.origin).node();
        seen[origin.id().index()] = true;
        let mut queue = VecDeque::from([origin]);
        while let Some(node) = queue.pop_front() {
            let passes = |exit: &Port| node.is_switch() || exit.id() == self.origin;
            let exits: Vec<Port> = node.cabled_ports().filter(passes).collect();
            for exit in exits {
                if let Some(peer) = exit.peer().map(Port::node)
                    && !std::mem::replace(&mut seen[peer.id().index()], true)
                {
                    self.steps[peer.id().index()] = self.through(exit);
                    queue.push_back(peer);
                }
            }
        }
    }
}
