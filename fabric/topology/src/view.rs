//! Borrowed views of a topology's nodes and ports.

use std::borrow::Cow;
use std::fmt;

use madrigal_wire::{Guid, Lid, LinkSpeed, LinkWidth, NodeType, printable};

use crate::graph::{NodeData, PortData};
use crate::{NodeId, PortId, Topology};

/// A switch, adapter or router. Prints as its GUID and description, safe for a terminal.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    topology: &'a Topology,
    data: &'a NodeData,
    id: NodeId,
}

impl<'a> Node<'a> {
    #[inline]
    pub(crate) fn new(topology: &'a Topology, id: NodeId) -> Self {
        let data = &topology.nodes[id.index()];
        Node { topology, data, id }
    }

    /// The node's place in its topology.
    #[inline]
    pub fn id(self) -> NodeId {
        self.id
    }

    /// What kind of node this is.
    #[inline]
    pub fn node_type(self) -> NodeType {
        self.data.spec.node_type
    }

    /// Whether this node is a switch.
    #[inline]
    pub fn is_switch(self) -> bool {
        self.node_type() == NodeType::Switch
    }

    /// The node GUID.
    #[inline]
    pub fn guid(self) -> Guid {
        self.data.spec.guid
    }

    /// The system image GUID, which the chips of one chassis share.
    #[inline]
    pub fn system_guid(self) -> Guid {
        self.data.spec.system_guid
    }

    /// The maker's OUI, or 0.
    #[inline]
    pub fn vendor_id(self) -> u32 {
        self.data.spec.vendor_id
    }

    /// The maker's number for the chip, or 0.
    #[inline]
    pub fn device_id(self) -> u16 {
        self.data.spec.device_id
    }

    /// The description as the node gave it: at most 64 bytes, none of them zero.
    #[inline]
    pub fn description_bytes(self) -> &'a [u8] {
        let start = self.data.description_start as usize;
        &self.topology.descriptions[start..][..usize::from(self.data.description_len)]
    }

    /// The description, or the node's name in a [map](crate::NameMap::apply), made safe for a
    /// terminal by [`printable`].
    pub fn description(self) -> Cow<'a, str> {
        printable(self.shown_bytes())
    }

    #[inline]
    pub(crate) fn shown_bytes(self) -> &'a [u8] {
        let name = self.topology.names.bytes(self.guid());
        name.unwrap_or_else(|| self.description_bytes())
    }

    /// The number of external ports, cabled or not.
    #[inline]
    pub fn port_count(self) -> u8 {
        self.data.spec.port_count
    }

    /// Whether this is a switch whose port 0 is of the enhanced kind.
    #[inline]
    pub fn enhanced_port0(self) -> bool {
        self.data.enhanced_port0
    }

    /// The port `number`, if the node has it. Only a switch has a port 0.
    #[inline]
    pub fn port(self, number: u8) -> Option<Port<'a>> {
        let exists = number <= self.port_count() && (number != 0 || self.is_switch());
        exists.then(|| self.slot(number))
    }

    /// The external ports, from 1 up.
    #[inline]
    pub fn ports(self) -> impl ExactSizeIterator<Item = Port<'a>> + Clone {
        (0..self.port_count()).map(move |index| self.slot(index + 1))
    }

    /// The ports that have a cable.
    #[inline]
    pub fn cabled_ports(self) -> impl Iterator<Item = Port<'a>> + Clone {
        self.ports().filter(|port| port.is_cabled())
    }

    /// The port that stands for the node: a switch's port 0; otherwise the first port with a
    /// usable LID, else the first with a cable, else port 1.
    pub fn main_port(self) -> Port<'a> {
        if self.is_switch() {
            return self.slot(0);
        }
        let addressed = self.ports().find(|port| port.lid().is_unicast());
        addressed
            .or_else(|| self.cabled_ports().next())
            .unwrap_or_else(|| self.slot(1))
    }

    /// The LID of the [main port](Self::main_port).
    pub fn lid(self) -> Lid {
        self.main_port().lid()
    }

    #[inline]
    fn slot(self, number: u8) -> Port<'a> {
        self.topology
            .port(PortId(self.data.first_port + u32::from(number)))
    }
}

impl fmt::Display for Node<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} \"{}\"", self.guid(), self.description())
    }
}

impl fmt::Debug for Node<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// One port of a node. Prints as its node and number.
#[derive(Clone, Copy)]
pub struct Port<'a> {
    topology: &'a Topology,
    data: &'a PortData,
    id: PortId,
}

impl<'a> Port<'a> {
    #[inline]
    pub(crate) fn new(topology: &'a Topology, id: PortId) -> Self {
        let data = &topology.ports[id.index()];
        Port { topology, data, id }
    }

    /// The port's place in its topology.
    #[inline]
    pub fn id(self) -> PortId {
        self.id
    }

    /// The node that has this port.
    #[inline]
    pub fn node(self) -> Node<'a> {
        self.topology.node(self.data.node)
    }

    /// The port's number on its node.
    #[inline]
    pub fn number(self) -> u8 {
        self.data.number
    }

    /// Whether a cable leads from here to a known port.
    #[inline]
    pub fn is_cabled(self) -> bool {
        self.data.peer != PortId::NONE
    }

    /// Whether the port has a link, even if discovery could not learn what is at its other end.
    #[inline]
    pub fn has_link(self) -> bool {
        self.is_cabled() || self.width() != LinkWidth::Unknown(0)
    }

    /// The port at the cable's other end.
    #[inline]
    pub fn peer(self) -> Option<Port<'a>> {
        self.data.peer.get().map(|id| self.topology.port(id))
    }

    /// The port GUID, or 0 if it is not known. A switch's ports share that of port 0.
    #[inline]
    pub fn guid(self) -> Guid {
        self.end_port().data.guid
    }

    /// The base LID, which need not be usable: see [`Lid::is_unicast`]. A switch's ports share
    /// that of port 0.
    #[inline]
    pub fn lid(self) -> Lid {
        self.end_port().data.lid
    }

    /// The LID mask control: the port answers to 2 to this power LIDs.
    #[inline]
    pub fn lmc(self) -> u8 {
        self.end_port().data.lmc
    }

    /// The link's width as this end reports it.
    #[inline]
    pub fn width(self) -> LinkWidth {
        self.data.width
    }

    /// The link's speed as this end reports it.
    #[inline]
    pub fn speed(self) -> LinkSpeed {
        self.data.speed
    }

    /// The port that holds this one's GUID and LID: port 0 on a switch, otherwise itself.
    #[inline]
    pub fn end_port(self) -> Port<'a> {
        let node = self.node();
        if node.is_switch() { node.slot(0) } else { self }
    }
}

impl fmt::Display for Port<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} port {}", self.node(), self.number())
    }
}

impl fmt::Debug for Port<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
