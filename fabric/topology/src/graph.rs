//! The graph's storage and its lookups.

use crate::name_index::NameIndex;
use crate::shared::Shared;
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use madrigal_wire::{Guid, Lid, LinkSpeed, LinkWidth};

use crate::read::Planned;
use crate::{NameMap, Node, NodeSpec, Port};

macro_rules! dense_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub(crate) u32);

        impl $name {
            /// The position in an array that has one entry for each.
            #[inline]
            pub const fn index(self) -> usize {
                self.0 as usize
            }

            /// The reverse of [`index`](Self::index).
            #[inline]
            pub const fn from_index(index: usize) -> Self {
                Self(index as u32)
            }
        }
    };
}

dense_id! {
    /// A node of one [`Topology`], numbered from 0 to [`Topology::node_count`].
    NodeId
}
dense_id! {
    /// A port of one [`Topology`], numbered from 0 to [`Topology::port_slots`]. A node's ports
    /// are consecutive.
    PortId
}

impl PortId {
    pub(crate) const NONE: PortId = PortId(u32::MAX);

    #[inline]
    pub(crate) fn get(self) -> Option<PortId> {
        (self != PortId::NONE).then_some(self)
    }
}

#[derive(Clone)]
pub(crate) struct NodeData {
    pub spec: NodeSpec,
    pub first_port: u32,
    pub description_start: u32,
    pub description_len: u8,
    pub enhanced_port0: bool,
}

#[derive(Clone, PartialEq)]
pub(crate) struct PortData {
    pub guid: Guid,
    pub node: NodeId,
    pub peer: PortId,
    pub lid: Lid,
    pub lmc: u8,
    pub number: u8,
    pub width: LinkWidth,
    pub speed: LinkSpeed,
}

/// The nodes of a fabric and the cables between them.
///
/// ```
/// let fabric = madrigal_topology::fat_tree(4)?;
/// for (near, far) in fabric.links() {
///     println!("{near} is cabled to {far}");
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Default, derive_more::Debug)]
#[debug("Topology {{ nodes: {}, links: {link_count}, .. }}", nodes.len())]
pub struct Topology {
    pub(crate) nodes: Shared<Vec<NodeData>>,
    pub(crate) ports: Shared<Vec<PortData>>,
    pub(crate) descriptions: Shared<Vec<u8>>,
    pub(crate) names: NameMap,
    pub(crate) planned: Option<Arc<Planned>>,
    pub(crate) origin: Option<PortId>,
    pub(crate) link_count: usize,
    pub(crate) by_guid: Shared<HashMap<Guid, NodeId>>,
    pub(crate) by_port_guid: OnceLock<HashMap<Guid, PortId>>,
    pub(crate) by_name: OnceLock<NameIndex>,
    pub(crate) by_lid: Vec<PortId>,
}

impl Topology {
    /// The number of nodes.
    #[inline]
    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    /// Uses the memory of `other` for the parts that are equal, as most are in two discoveries of one fabric.
    /// Neither sees a later change of the other.
    pub fn share_memory(&mut self, other: &Topology) {
        self.ports.share_if_equal(&other.ports);
        self.by_guid.share_if_equal(&other.by_guid);
        // Descriptions are stored in the order of their arrival, so the bytes of equal nodes differ.
        let [own, others] = [&*self, other].map(|it| {
            let nodes = it.nodes.iter().zip(it.nodes());
            nodes.map(|(data, node)| (data.spec, data.enhanced_port0, node.description_bytes()))
        });
        if own.eq(others) {
            (self.nodes, self.descriptions) = (other.nodes.clone(), other.descriptions.clone());
        }
    }

    /// The number of cables.
    pub fn link_count(&self) -> usize {
        self.link_count
    }

    /// The length of an array indexed by [`PortId`]. Every node has a slot for port 0, though
    /// only a switch uses it.
    #[inline]
    pub fn port_slots(&self) -> usize {
        self.ports.len()
    }

    /// The node `id`. Panics if the id is from another topology and out of range.
    #[inline]
    pub fn node(&self, id: NodeId) -> Node<'_> {
        Node::new(self, id)
    }

    /// The port `id`. Panics if the id is from another topology and out of range.
    #[inline]
    pub fn port(&self, id: PortId) -> Port<'_> {
        Port::new(self, id)
    }

    /// Every node, in the order of their ids.
    pub fn nodes(&self) -> impl ExactSizeIterator<Item = Node<'_>> + Clone {
        (0..self.nodes.len() as u32).map(|index| self.node(NodeId(index)))
    }

    /// Both ends of every cable, each cable once.
    pub fn links(&self) -> impl Iterator<Item = (Port<'_>, Port<'_>)> {
        (0..self.ports.len() as u32).filter_map(|index| {
            let near = self.port(PortId(index));
            let far = near.peer()?;
            (near.id() <= far.id()).then_some((near, far))
        })
    }

    /// The port that the fabric was seen from; if that is not known, the first cabled port of
    /// the first adapter. `None` only if there are no nodes.
    pub fn origin(&self) -> Option<Port<'_>> {
        self.origin.map(|id| self.port(id))
    }

    /// The node whose node GUID is `guid`.
    #[inline]
    pub fn node_by_guid(&self, guid: Guid) -> Option<Node<'_>> {
        self.by_guid.get(&guid).map(|&id| self.node(id))
    }

    /// The port whose port GUID is `guid`; on a switch, port 0.
    pub fn port_by_guid(&self, guid: Guid) -> Option<Port<'_>> {
        let index = self.by_port_guid.get_or_init(|| {
            let mut index = HashMap::default();
            for port in self.end_ports().filter(|port| port.guid() != Guid(0)) {
                index.entry(port.guid()).or_insert(port.id());
            }
            index
        });
        index.get(&guid).map(|&id| self.port(id))
    }

    /// The port that answers to `lid`; on a switch, port 0. If several do, the first.
    #[inline]
    pub fn port_by_lid(&self, lid: Lid) -> Option<Port<'_>> {
        let id = self.by_lid.get(usize::from(lid.0))?.get()?;
        Some(self.port(id))
    }

    /// The highest LID that a port answers to, or 0.
    pub fn max_lid(&self) -> Lid {
        Lid(self.by_lid.len().saturating_sub(1) as u16)
    }

    /// The nodes whose description is exactly `description`.
    pub fn nodes_described(&self, description: &[u8]) -> impl Iterator<Item = Node<'_>> {
        self.perhaps_called(description)
            .filter(move |node| node.description_bytes() == description)
    }

    /// For each node, by [`NodeId::index`], whether a packet sent from `start` can get there.
    /// Only switches pass packets on.
    pub fn reachable_from(&self, start: PortId) -> Vec<bool> {
        let start = self.port(start);
        let mut reached = vec![false; self.nodes.len()];
        reached[start.node().id().index()] = true;
        let mut switches = Vec::new();
        let mut cross = |exit: Port, switches: &mut Vec<NodeId>| {
            if let Some(node) = exit.peer().map(Port::node)
                && !std::mem::replace(&mut reached[node.id().index()], true)
                && node.is_switch()
            {
                switches.push(node.id());
            }
        };
        if start.node().is_switch() {
            switches.push(start.node().id())
        } else {
            start.planes().for_each(|plane| cross(plane, &mut switches))
        }
        while let Some(switch) = switches.pop() {
            for exit in self.node(switch).ports() {
                cross(exit, &mut switches);
            }
        }
        reached
    }

    /// The ports that have a GUID and a LID of their own.
    pub(crate) fn end_ports(&self) -> impl Iterator<Item = Port<'_>> {
        self.nodes().flat_map(|node| {
            let numbers = if node.is_switch() {
                0..=0
            } else {
                1..=node.port_count()
            };
            numbers.filter_map(move |number| node.port(number))
        })
    }
}

#[test]
fn sharing_memory_changes_nothing_that_a_topology_says() {
    let first = crate::fat_tree(4).unwrap();
    let described = |text: &[u8]| {
        let mut builder = crate::TopologyBuilder::resume(crate::fat_tree(4).unwrap());
        builder.set_description(NodeId(0), text);
        let mut second = builder.finish();
        second.share_memory(&first);
        assert_eq!(second.node(NodeId(0)).description_bytes(), text);
        assert_eq!(second.ports.as_ptr(), first.ports.as_ptr());
        second.nodes.as_ptr() == first.nodes.as_ptr()
    };
    assert!(described(first.node(NodeId(0)).description_bytes()));
    assert!(!described(b"renamed"));
}
