//! Generators of fabrics, and what they have in common.

mod dragonfly;
mod fat_tree;
mod planes;
mod rails;

use madrigal_wire::{Guid, Lid, LinkSpeed, LinkWidth, MELLANOX_OUI, NodeType};

use crate::{NodeId, NodeSpec, PortId, TopologyBuilder};

pub(crate) use dragonfly::dragonfly;
pub use fat_tree::{FatTreeError, fat_tree};
pub(crate) use planes::xdr;
pub(crate) use rails::rails;

// Locally administered EUI-64 ranges, which cannot collide with real hardware.
const HOST_GUID_BASE: u64 = 0x0200_0001_0000_0000;
const SWITCH_GUID_BASE: u64 = 0x0200_0002_0000_0000;

/// One generation of Mellanox's parts, since tools choose their queries by the device id.
#[derive(Clone, Copy)]
struct Hardware {
    speed: LinkSpeed,
    width: LinkWidth,
    switch_device_id: u16,
    host_device_id: u16,
    /// The ports of a host, which are the planes of one port.
    planes: u8,
}

impl Hardware {
    const QDR: Hardware = Hardware {
        speed: LinkSpeed::Qdr,
        width: LinkWidth::X4,
        switch_device_id: 0xbd36,
        host_device_id: 0x673c,
        planes: 1,
    };
    const NDR: Hardware = Hardware {
        speed: LinkSpeed::Ndr,
        width: LinkWidth::X4,
        switch_device_id: 0xd2f2,
        host_device_id: 0x1021,
        planes: 1,
    };
}

/// Nodes get their LIDs and GUIDs in the order in which they are added.
struct Generator {
    builder: TopologyBuilder,
    hardware: Hardware,
    /// The ports of each switch.
    radix: usize,
    /// What follows the name of each node from now on.
    suffix: String,
}

impl Generator {
    fn new(hardware: Hardware, radix: usize, hosts: usize, switches: usize) -> Generator {
        let mut builder = TopologyBuilder::new();
        builder.reserve(hosts + switches, 2 * hosts + (radix + 1) * switches);
        Generator {
            builder,
            hardware,
            radix,
            suffix: String::new(),
        }
    }

    fn add_hosts(&mut self, count: usize) -> Vec<NodeId> {
        (1..=count)
            .map(|i| self.add(NodeType::Ca, &format!("host{i:05} HCA-1")))
            .collect()
    }

    fn add(&mut self, node_type: NodeType, name: &str) -> NodeId {
        let lid = self.builder.topology().node_count() as u16 + 1;
        let (parts, radix) = (self.hardware, self.radix as u8);
        let (base, device_id, port_count, own_port) = match node_type {
            NodeType::Switch => (SWITCH_GUID_BASE, parts.switch_device_id, radix, 0),
            _ => (HOST_GUID_BASE, parts.host_device_id, parts.planes, 1),
        };
        let guid = base + 0x10 * u64::from(lid);
        let spec = NodeSpec {
            vendor_id: MELLANOX_OUI,
            device_id,
            ..NodeSpec::new(node_type, Guid(guid), port_count)
        };
        let node = self.builder.add_node(spec).expect("GUIDs count up");
        let name = [name, &self.suffix].concat();
        self.builder.set_description(node, name.as_bytes());
        self.builder.set_enhanced_port0(node, own_port == 0);
        for number in own_port..=own_port * usize::from(parts.planes) {
            let port = self.port((node, number));
            self.builder
                .set_port_guid(port, Guid(guid + own_port as u64));
            self.builder.set_lid(port, Lid(lid), 0);
        }
        node
    }

    /// Adds a switch with `bundle` cables to each node `below`, on its ports from `uplink` on.
    fn add_switch(&mut self, name: &str, below: &[NodeId], uplink: usize, bundle: usize) -> NodeId {
        let switch = self.add(NodeType::Switch, name);
        for (i, &child) in below.iter().enumerate() {
            for k in 0..bundle {
                self.cable((child, uplink + k), (switch, 1 + i * bundle + k));
            }
        }
        switch
    }

    fn cable(&mut self, a: (NodeId, usize), b: (NodeId, usize)) {
        let ends = [self.port(a), self.port(b)];
        let cabled = self.builder.connect(ends[0], ends[1]);
        cabled.expect("each port is used once");
        for end in ends {
            self.builder
                .set_rate(end, self.hardware.width, self.hardware.speed);
        }
    }

    fn port(&self, (node, number): (NodeId, usize)) -> PortId {
        let port = self.builder.topology().node(node).port(number as u8);
        port.expect("the radix was chosen to fit").id()
    }
}
