//! What queries of devices and ports return.

#![forbid(unsafe_code)]

use madrigal_wire::{Guid, Lid, LinkSpeed, LinkWidth, NodeType, PhysicalState, PortState};

/// The attributes of a local device.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// Its name, such as `mlx5_0`.
    pub name: String,
    /// The driver that reaches it: `umad` or `sim`.
    pub driver: &'static str,
    /// What kind of node it is.
    pub node_type: NodeType,
    /// Its node GUID.
    pub node_guid: Guid,
    /// The GUID that the devices of one system share.
    pub system_image_guid: Guid,
    /// Its node description, with control characters escaped.
    pub description: String,
    /// The vendor's OUI.
    pub vendor_id: u32,
    /// The vendor's number for the part.
    pub device_id: u16,
    /// The revision of the part.
    pub hardware_revision: u32,
    /// The firmware version, as the device gives it.
    pub firmware: String,
    /// How many physical ports it has.
    pub port_count: u8,
}

impl DeviceInfo {
    /// For drivers: a one-port adapter, whose other fields are then filled in.
    pub fn new(name: String, driver: &'static str, node_guid: Guid) -> DeviceInfo {
        DeviceInfo {
            name,
            driver,
            node_type: NodeType::Ca,
            node_guid,
            system_image_guid: node_guid,
            description: String::new(),
            vendor_id: 0,
            device_id: 0,
            hardware_revision: 0,
            firmware: String::new(),
            port_count: 1,
        }
    }

    /// The ports that carry MADs: port 0 of a switch, or all ports of anything else.
    pub fn port_numbers(&self) -> std::ops::RangeInclusive<u8> {
        if self.node_type == NodeType::Switch {
            0..=0
        } else {
            1..=self.port_count
        }
    }
}

/// What a port's cable speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LinkLayer {
    /// InfiniBand.
    InfiniBand,
    /// RoCE: no LIDs and no subnet management, and every datagram needs a GRH.
    Ethernet,
}

/// The attributes of a local port at one moment.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PortAttributes {
    /// Its GUID.
    pub guid: Guid,
    /// What its cable speaks.
    pub link_layer: LinkLayer,
    /// Its logical state.
    pub state: PortState,
    /// Its physical state.
    pub physical_state: PhysicalState,
    /// Its base LID, or 0 if it has none.
    pub lid: Lid,
    /// It answers to 2^`lmc` LIDs.
    pub lmc: u8,
    /// Where the subnet manager and administrator are.
    pub sm_lid: Lid,
    /// The service level on which to reach them.
    pub sm_sl: u8,
    /// PortInfo's CapabilityMask.
    pub capability_mask: u32,
    /// The link's width, if it is known.
    pub width: Option<LinkWidth>,
    /// The link's speed, if it is known.
    pub speed: Option<LinkSpeed>,
    /// Whether it can send SMPs. A virtual function cannot, nor can a RoCE port.
    pub has_qp0: bool,
    /// Whether it is an InfiniBand port that sends no datagram without a GRH.
    pub needs_grh: bool,
}

impl PortAttributes {
    /// For drivers: an InfiniBand port that is down, whose other fields are then filled in.
    pub fn new(guid: Guid) -> PortAttributes {
        PortAttributes {
            guid,
            link_layer: LinkLayer::InfiniBand,
            state: PortState::Down,
            physical_state: PhysicalState::Polling,
            lid: Lid(0),
            lmc: 0,
            sm_lid: Lid(0),
            sm_sl: 0,
            capability_mask: 0,
            width: None,
            speed: None,
            has_qp0: true,
            needs_grh: false,
        }
    }
}
