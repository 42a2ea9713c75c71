//! The generator of non-blocking fat trees.

use madrigal_wire::{Guid, Lid, LinkSpeed, LinkWidth, NodeType};

use crate::limits::MAX_FAT_TREE_HOSTS;
use crate::{NodeId, NodeSpec, PortId, Topology, TopologyBuilder};

// QDR-era Mellanox parts, so that tools which look at the vendor take them seriously.
const VENDOR_ID: u32 = 0x2c9;
const SWITCH_DEVICE_ID: u16 = 0xbd36;
const HOST_DEVICE_ID: u16 = 0x673c;
// Locally administered EUI-64 ranges, which cannot collide with real hardware.
const HOST_GUID_BASE: u64 = 0x0200_0001_0000_0000;
const SWITCH_GUID_BASE: u64 = 0x0200_0002_0000_0000;

/// No fat tree has this many hosts.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "a fat tree has 1 to {MAX_FAT_TREE_HOSTS} hosts, which with their switches take the 49151 \
     unicast LIDs"
)]
#[non_exhaustive]
pub struct FatTreeError;

/// A non-blocking fat tree of 4xQDR links, seen from its first host.
///
/// Hosts have the LIDs from 1 and switches those after them. With 36-port switches, up to 648
/// hosts make two levels and up to 11,664 three; larger trees use the narrowest switches with
/// which they fit in a subnet.
pub fn fat_tree(hosts: usize) -> Result<Topology, FatTreeError> {
    if !(1..=MAX_FAT_TREE_HOSTS).contains(&hosts) {
        return Err(FatTreeError);
    }
    let (half, switches) = (18..=127)
        .find_map(|half| Some((half, switch_count(hosts, half)?)))
        .ok_or(FatTreeError)?;
    let mut builder = TopologyBuilder::new();
    builder.reserve(hosts + switches, 2 * hosts + (2 * half + 1) * switches);
    let mut tree = Tree { builder, half };
    tree.grow(hosts);
    Ok(tree.builder.finish())
}

/// How many switches with `half` ports each way the tree takes, if it can be built of them.
fn switch_count(hosts: usize, half: usize) -> Option<usize> {
    let leaves = hosts.div_ceil(half);
    let pods = leaves.div_ceil(half);
    let upper = match leaves <= 2 * half {
        true => half / bundle(half, leaves)?,
        false => half * (pods + half / bundle(half, pods)?),
    };
    (hosts + leaves + upper <= usize::from(Lid::MAX_UNICAST.0)).then_some(leaves + upper)
}

/// The most parallel cables that each of `children` can have to a root, with all roots alike.
fn bundle(half: usize, children: usize) -> Option<usize> {
    (1..=half).rfind(|&n| half.is_multiple_of(n) && n * children <= 2 * half)
}

struct Tree {
    builder: TopologyBuilder,
    half: usize,
}

impl Tree {
    fn grow(&mut self, hosts: usize) {
        let half = self.half;
        let hosts: Vec<NodeId> = (1..=hosts)
            .map(|i| self.add(NodeType::Ca, &format!("host{i:05} HCA-1")))
            .collect();
        let leaves: Vec<NodeId> = (hosts.chunks(half).zip(1..))
            .map(|(rack, i)| self.add_switch(&format!("leaf{i:03}"), rack, 1, 1))
            .collect();
        if leaves.len() <= 2 * half {
            return self.add_roots("spine", &leaves);
        }
        let mut planes = vec![Vec::new(); half];
        for (pod, p) in leaves.chunks(half).zip(1..) {
            for (plane, s) in planes.iter_mut().zip(1..) {
                plane.push(self.add_switch(&format!("spine{p:02}-{s:02}"), pod, half + s, 1));
            }
        }
        for (plane, s) in planes.iter().zip(1..) {
            self.add_roots(&format!("core{s:02}-"), plane);
        }
    }

    /// Joins all uplinks of `children` with as few switches as share them evenly.
    fn add_roots(&mut self, prefix: &str, children: &[NodeId]) {
        let bundle = bundle(self.half, children.len()).expect("the radix was chosen to fit");
        for root in 0..self.half / bundle {
            let uplink = self.half + 1 + root * bundle;
            self.add_switch(
                &format!("{prefix}{:02}", root + 1),
                children,
                uplink,
                bundle,
            );
        }
    }

    /// Adds a switch with `bundle` cables to each child, on the child's ports from `uplink` on.
    fn add_switch(
        &mut self,
        name: &str,
        children: &[NodeId],
        uplink: usize,
        bundle: usize,
    ) -> NodeId {
        let switch = self.add(NodeType::Switch, name);
        for (i, &child) in children.iter().enumerate() {
            for k in 0..bundle {
                let ends = [
                    self.port(child, uplink + k),
                    self.port(switch, 1 + i * bundle + k),
                ];
                let cabled = self.builder.connect(ends[0], ends[1]);
                cabled.expect("each port is used once");
                for end in ends {
                    self.builder.set_rate(end, LinkWidth::X4, LinkSpeed::Qdr);
                }
            }
        }
        switch
    }

    fn add(&mut self, node_type: NodeType, name: &str) -> NodeId {
        let lid = self.builder.topology().node_count() as u16 + 1;
        let (base, device_id, port_count, own_port) = match node_type {
            NodeType::Switch => (SWITCH_GUID_BASE, SWITCH_DEVICE_ID, 2 * self.half as u8, 0),
            _ => (HOST_GUID_BASE, HOST_DEVICE_ID, 1, 1),
        };
        let guid = base + 0x10 * u64::from(lid);
        let spec = NodeSpec {
            vendor_id: VENDOR_ID,
            device_id,
            ..NodeSpec::new(node_type, Guid(guid), port_count)
        };
        let node = self.builder.add_node(spec).expect("GUIDs count up");
        let port = self.port(node, own_port);
        self.builder.set_description(node, name.as_bytes());
        self.builder.set_enhanced_port0(node, own_port == 0);
        self.builder
            .set_port_guid(port, Guid(guid + own_port as u64));
        self.builder.set_lid(port, Lid(lid), 0);
        node
    }

    fn port(&self, node: NodeId, number: usize) -> PortId {
        let port = self.builder.topology().node(node).port(number as u8);
        port.expect("the radix was chosen to fit").id()
    }
}
