//! Putting a topology together, node by node.

use std::collections::hash_map::Entry;

use madrigal_wire::{Guid, Lid, LinkSpeed, LinkWidth, NodeType};

use crate::graph::{NodeData, PortData};
use crate::limits::{MAX_NODES, MAX_PORTS};
use crate::{Node, NodeId, Port, PortId, Topology};

/// The most bytes that a NodeDescription holds.
pub(crate) const DESCRIPTION_BYTES: usize = 64;
/// The highest LID mask control.
pub(crate) const MAX_LMC: u8 = 7;

/// What must be known of a node to add it to a topology.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct NodeSpec {
    /// Switch, adapter or router.
    pub node_type: NodeType,
    /// The node GUID, unique in the topology.
    pub guid: Guid,
    /// The number of external ports, at least 1.
    pub port_count: u8,
    /// The system image GUID.
    pub system_guid: Guid,
    /// The maker's OUI.
    pub vendor_id: u32,
    /// The maker's number for the chip.
    pub device_id: u16,
}

impl NodeSpec {
    /// A node that is a system of its own, from no maker in particular.
    pub const fn new(node_type: NodeType, guid: Guid, port_count: u8) -> NodeSpec {
        NodeSpec {
            node_type,
            guid,
            port_count,
            system_guid: guid,
            vendor_id: 0,
            device_id: 0,
        }
    }
}

/// Why a node or a cable cannot be added.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum BuildError {
    /// Another node has this GUID.
    #[error("another node already has the GUID {0}")]
    DuplicateGuid(Guid),
    /// The node is no switch, adapter or router.
    #[error("the node is not a switch, an adapter or a router")]
    UnknownNodeType,
    /// The node has no ports.
    #[error("a node needs at least one port")]
    NoPorts,
    /// The limit on nodes is reached.
    #[error("more than {MAX_NODES} nodes")]
    TooManyNodes,
    /// The limit on ports is reached.
    #[error("more than {MAX_PORTS} ports")]
    TooManyPorts,
    /// Port 0 is inside its switch.
    #[error("port 0 takes no cable")]
    CableOnPort0,
    /// This port already has a cable to somewhere else.
    #[error("the port already has another cable")]
    AlreadyCabled(PortId),
}

/// Builds a [`Topology`]. Its methods panic on an id that is from another builder and out of
/// range.
///
/// ```
/// use madrigal_topology::{NodeSpec, TopologyBuilder};
/// use madrigal_wire::{Guid, NodeType};
///
/// let mut builder = TopologyBuilder::new();
/// let switch = builder.add_node(NodeSpec::new(NodeType::Switch, Guid(0x10), 36))?;
/// builder.set_description(switch, b"leaf");
/// assert_eq!(builder.finish().find("leaf")?.port_count(), 36);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct TopologyBuilder {
    topology: Topology,
}

impl TopologyBuilder {
    /// A builder with no nodes.
    pub fn new() -> Self {
        Self::default()
    }

    /// A builder that adds to `topology`, whose ids stay valid.
    pub fn resume(topology: Topology) -> Self {
        TopologyBuilder { topology }
    }

    /// Makes room for more nodes and ports, to save copying as they are added.
    pub fn reserve(&mut self, nodes: usize, ports: usize) {
        let nodes = nodes.min(MAX_NODES);
        self.topology.nodes.reserve(nodes);
        self.topology.by_guid.reserve(nodes);
        self.topology.ports.reserve(ports.min(MAX_PORTS));
    }

    /// What has been built so far, for reading. Lookups by LID and the default origin come with
    /// [`finish`](Self::finish).
    #[inline]
    pub fn topology(&self) -> &Topology {
        &self.topology
    }

    /// Adds a node with no description, LID or cable. A switch's port GUID starts as its node
    /// GUID, any other as 0.
    ///
    /// # Errors
    /// If the GUID is taken, the node has no ports or no known type, or the topology is full.
    pub fn add_node(&mut self, spec: NodeSpec) -> Result<NodeId, BuildError> {
        self.check(&spec)?;
        let topology = &mut self.topology;
        let node = NodeId::from_index(topology.nodes.len());
        match topology.by_guid.entry(spec.guid) {
            Entry::Occupied(_) => return Err(BuildError::DuplicateGuid(spec.guid)),
            Entry::Vacant(entry) => entry.insert(node),
        };
        topology.by_port_guid.take();
        topology.by_name.take();
        topology.nodes.push(NodeData {
            spec,
            first_port: topology.ports.len() as u32,
            description_start: 0,
            description_len: 0,
            enhanced_port0: false,
        });
        let guid = match spec.node_type {
            NodeType::Switch => spec.guid,
            _ => Guid(0),
        };
        let numbers = 0..usize::from(spec.port_count) + 1;
        topology.ports.extend(numbers.map(|number| PortData {
            guid,
            node,
            peer: PortId::NONE,
            lid: Lid(0),
            lmc: 0,
            number: number as u8,
            width: LinkWidth::Unknown(0),
            speed: LinkSpeed::Unknown,
        }));
        Ok(node)
    }

    fn check(&self, spec: &NodeSpec) -> Result<(), BuildError> {
        if ![NodeType::Ca, NodeType::Switch, NodeType::Router].contains(&spec.node_type) {
            Err(BuildError::UnknownNodeType)
        } else if spec.port_count == 0 {
            Err(BuildError::NoPorts)
        } else if self.topology.nodes.len() == MAX_NODES {
            Err(BuildError::TooManyNodes)
        } else if self.topology.ports.len() + usize::from(spec.port_count) >= MAX_PORTS {
            Err(BuildError::TooManyPorts)
        } else {
            Ok(())
        }
    }

    /// Describes a node. As in a NodeDescription, the text ends at a zero or after 64 bytes.
    pub fn set_description(&mut self, node: NodeId, text: &[u8]) {
        let text = &text[..text.len().min(DESCRIPTION_BYTES)];
        let text = &text[..memchr::memchr(0, text).unwrap_or(text.len())];
        let data = &mut self.topology.nodes[node.index()];
        data.description_start = self.topology.descriptions.len() as u32;
        data.description_len = text.len() as u8;
        self.topology.descriptions.extend_from_slice(text);
        self.topology.by_name.take();
    }

    /// Says whether a switch's port 0 is of the enhanced kind.
    pub fn set_enhanced_port0(&mut self, switch: NodeId, enhanced: bool) {
        self.topology.nodes[switch.index()].enhanced_port0 = enhanced;
    }

    /// Sets the GUID of a port, or of the switch that has it.
    #[inline]
    pub fn set_port_guid(&mut self, port: PortId, guid: Guid) {
        self.topology.by_port_guid.take();
        self.end_port(port).guid = guid;
    }

    /// Sets the base LID and LMC of a port, or of the switch that has it. Panics if `lmc` is
    /// above 7.
    #[inline]
    pub fn set_lid(&mut self, port: PortId, lid: Lid, lmc: u8) {
        assert!(lmc <= MAX_LMC, "an LMC has three bits");
        let data = self.end_port(port);
        (data.lid, data.lmc) = (lid, lmc);
    }

    /// Sets the width and speed that this end of a link reports.
    #[inline]
    pub fn set_rate(&mut self, port: PortId, width: LinkWidth, speed: LinkSpeed) {
        let data = &mut self.topology.ports[port.index()];
        (data.width, data.speed) = (width, speed);
    }

    /// Cables two ports together. Saying so twice is harmless. A port cabled to itself has a
    /// loopback plug.
    ///
    /// # Errors
    /// If either port is a port 0, or has another cable.
    #[inline]
    pub fn connect(&mut self, a: PortId, b: PortId) -> Result<(), BuildError> {
        let ports = &mut self.topology.ports;
        if ports[a.index()].peer == b {
            return Ok(());
        }
        for end in [a, b] {
            if ports[end.index()].number == 0 {
                return Err(BuildError::CableOnPort0);
            }
            if ports[end.index()].peer != PortId::NONE {
                return Err(BuildError::AlreadyCabled(end));
            }
        }
        ports[a.index()].peer = b;
        ports[b.index()].peer = a;
        self.topology.link_count += 1;
        Ok(())
    }

    /// Takes the cable out of `port`, if it has one, and gives the port at its other end.
    pub fn disconnect(&mut self, port: PortId) -> Option<PortId> {
        let ports = &mut self.topology.ports;
        let peer = ports[port.index()].peer.get()?;
        ports[port.index()].peer = PortId::NONE;
        ports[peer.index()].peer = PortId::NONE;
        self.topology.link_count -= 1;
        Some(peer)
    }

    /// Names the port that the fabric was seen from.
    pub fn set_origin(&mut self, port: PortId) {
        self.topology.origin = Some(self.topology.port(port).end_port().id());
    }

    /// The finished topology.
    pub fn finish(self) -> Topology {
        let mut topology = self.topology;
        if topology.origin.is_none() {
            topology.origin = default_origin(&topology).map(Port::id);
        }
        topology.index_lids();
        topology
    }

    /// Like [`finish`](Self::finish), but numbers the nodes afresh, outwards from the origin, so
    /// that the result does not depend on the order in which they were added.
    pub fn finish_in_cable_order(mut self) -> Topology {
        self.topology.renumber(true);
        self.finish()
    }

    /// Like [`finish_in_cable_order`](Self::finish_in_cable_order), without the nodes that no cables
    /// join to the origin.
    pub fn finish_connected(mut self) -> Topology {
        self.topology.renumber(false);
        self.finish()
    }

    #[inline]
    fn end_port(&mut self, port: PortId) -> &mut PortData {
        let id = self.topology.port(port).end_port().id();
        &mut self.topology.ports[id.index()]
    }
}

fn default_origin(topology: &Topology) -> Option<Port<'_>> {
    let adapters = || topology.nodes().filter(|n| n.node_type() == NodeType::Ca);
    let cabled = adapters().find_map(|adapter| adapter.cabled_ports().next());
    let first_node = || adapters().chain(topology.nodes()).next();
    cabled.or_else(|| first_node().map(Node::main_port))
}
