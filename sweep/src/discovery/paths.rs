//! The directed route to each switch found.

use std::collections::VecDeque;

use madrigal_gsi::Destination;
use madrigal_topology::{NodeId, Port, PortId, Topology};
use madrigal_wire::DirectedRoute;

/// The last step of a route: the port by which it leaves the node before.
#[derive(Clone, Copy)]
struct Step {
    from: NodeId,
    port: u8,
    hops: u8,
}

#[inline]
pub(super) fn directed(ports: &[u8]) -> Destination {
    Destination::directed(ports).expect("routes stop at the longest there is")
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
        self.steps.push(self.step(exit));
    }

    fn step(&self, exit: Port) -> Step {
        let from = exit.node().id();
        Step {
            from,
            port: exit.number(),
            hops: self.steps[from.index()].hops + 1,
        }
    }

    /// Whether a route has room for a hop beyond `node`.
    pub fn reaches_past(&self, node: NodeId) -> bool {
        usize::from(self.steps[node.index()].hops) < DirectedRoute::MAX_HOPS
    }

    #[inline]
    pub fn to_node(&self, node: NodeId) -> Destination {
        self.ending_in(self.steps[node.index()])
    }

    /// The route out of `exit`, whose node must be one that routes reach past.
    #[inline]
    pub fn through(&self, exit: Port) -> Destination {
        self.ending_in(self.step(exit))
    }

    /// An adapter's ports are separate end points, so each is asked by its own cable.
    #[inline]
    pub fn to_port(&self, port: Port) -> Destination {
        match port.peer() {
            Some(exit) if !port.node().is_switch() && port.id() != self.origin => {
                self.through(exit)
            }
            _ => self.to_node(port.node().id()),
        }
    }

    #[inline]
    fn ending_in(&self, mut step: Step) -> Destination {
        let mut ports = [0; DirectedRoute::MAX_HOPS];
        let ports = &mut ports[..usize::from(step.hops)];
        for port in ports.iter_mut().rev() {
            *port = step.port;
            step = self.steps[step.from.index()];
        }
        directed(ports)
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
                    self.steps[peer.id().index()] = self.step(exit);
                    queue.push_back(peer);
                }
            }
        }
    }
}
