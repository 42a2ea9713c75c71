//! A node or a port.

use std::fmt;

use madrigal_probes::Subject;
use madrigal_topology::{Node, Port, Topology};

use crate::{Gap, Selection};

/// What a fact, a gap or a finding is about. A port prints with the other end of its cable.
#[derive(Clone, Copy, Debug, derive_more::From)]
pub enum Place<'a> {
    /// A whole node.
    Node(Node<'a>),
    /// One port.
    Port(Port<'a>),
}

impl<'a> Place<'a> {
    /// Every node of `topology`, each followed by its ports.
    pub fn all(topology: &'a Topology) -> impl Iterator<Item = Place<'a>> {
        topology.nodes().flat_map(|node| {
            let ports = node.port(0).into_iter().chain(node.ports());
            std::iter::once(node.into()).chain(ports.map(Place::Port))
        })
    }

    /// Where `gap` is. It must be of a snapshot with this `topology`.
    pub fn of_gap(topology: &'a Topology, gap: &Gap) -> Place<'a> {
        let node = topology.node(gap.node);
        let port = gap.port.and_then(|number| node.port(number));
        port.map_or(Place::Node(node), Place::Port)
    }

    /// Where to look for `node`. An adapter is found by its cable, so that is its port.
    pub fn to_find(node: Node<'a>) -> Place<'a> {
        let port = Some(node.main_port()).filter(|port| port.is_cabled());
        port.map_or(Place::Node(node), Place::Port)
    }

    /// The node, or the port's node.
    pub fn node(self) -> Node<'a> {
        match self {
            Place::Node(node) => node,
            Place::Port(port) => port.node(),
        }
    }

    /// The port, if it is one.
    pub fn port(self) -> Option<Port<'a>> {
        match self {
            Place::Node(_) => None,
            Place::Port(port) => Some(port),
        }
    }

    /// What probes are told of it.
    #[inline]
    pub fn subject(self) -> Subject {
        self.port()
            .map_or_else(|| self.node().into(), Subject::from)
    }

    /// The other end of the port's cable.
    pub fn peer(self) -> Option<Port<'a>> {
        self.port()?.peer()
    }

    /// Whether it is `chosen`, or the other end of its cable is.
    pub fn touches(self, chosen: &Selection) -> bool {
        match self {
            Place::Node(node) => chosen.has(node),
            Place::Port(port) => {
                chosen.has_port(port) || port.peer().is_some_and(|it| chosen.has_port(it))
            }
        }
    }
}

impl fmt::Display for Place<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self, self.peer()) {
            (Place::Node(node), _) => node.fmt(f),
            (Place::Port(port), None) => port.fmt(f),
            (Place::Port(port), Some(peer)) => write!(f, "{port} <-> {peer}"),
        }
    }
}
