//! The attributes that describe a whole node.

use std::borrow::Cow;

use derive_more::Display;

use crate::text::{printable, until_nul};
use crate::{Guid, Lid};

wire_enum! {
    /// What a node is.
    pub enum NodeType {
        /// A channel adapter.
        Ca = 1, "CA";
        /// A switch.
        Switch = 2, "Switch";
        /// A router.
        Router = 3, "Router";
    } else "node type {}"
}

layout! {
    /// A node's identity, and the port by which it was asked. Get only. IBA 14.2.5.3.
    pub struct NodeInfo[40]: SUBNET 0x0011 {
        /// The MAD base version that it supports.
        base_version: u8 = 0, 8;
        /// The subnet management class version that it supports.
        class_version: u8 = 8, 8;
        /// What it is.
        node_type: NodeType = 16, 8;
        /// Its physical ports, not counting a switch's port 0.
        port_count: u8 = 24, 8;
        /// The GUID shared by all nodes of its system.
        system_image_guid: Guid = 32, 64;
        /// Its GUID.
        node_guid: Guid = 96, 64;
        /// The GUID of the port that answered; port 0's on a switch.
        port_guid: Guid = 160, 64;
        /// The entries in that port's P_Key table.
        partition_cap: u16 = 224, 16;
        /// The vendor's number for the device.
        device_id: u16 = 240, 16;
        /// The vendor's revision of the device.
        revision: u32 = 256, 32;
        /// The port by which the request came in.
        local_port: u8 = 288, 8;
        /// The vendor's OUI.
        vendor_id: u32 = 296, 24;
    }
}

layout! {
    /// A node's name for itself: any bytes, usually UTF-8. Prints as [`text`](Self::text).
    /// IBA 14.2.5.2.
    #[derive(Display)]
    #[display("{}", self.text())]
    pub struct NodeDescription[64]: SUBNET 0x0010 {}
}

impl NodeDescription {
    /// The description `text`, or `None` if it is longer than 64 bytes.
    #[inline]
    pub fn new(text: impl AsRef<[u8]>) -> Option<NodeDescription> {
        let (text, mut bytes) = (text.as_ref(), [0; Self::SIZE]);
        bytes.get_mut(..text.len())?.copy_from_slice(text);
        Some(NodeDescription(bytes))
    }

    /// The bytes before the first NUL, as the node sent them.
    #[inline]
    pub fn raw(&self) -> &[u8] {
        until_nul(&self.0)
    }

    /// The description, made safe for a terminal by [`printable`].
    pub fn text(&self) -> Cow<'_, str> {
        printable(&self.0)
    }
}

layout! {
    /// A switch's capacities and settings. Get and Set. IBA 14.2.5.4.
    pub struct SwitchInfo[20]: SUBNET 0x0012 {
        /// The entries in the linear forwarding table.
        linear_fdb_cap: u16 = 0, 16;
        /// The entries in the random forwarding table.
        random_fdb_cap: u16 = 16, 16;
        /// The entries in the multicast forwarding table.
        multicast_fdb_cap: u16 = 32, 16;
        /// The highest LID that is forwarded.
        linear_fdb_top: Lid = 48, 16;
        /// Where LIDs missing from the random table go.
        default_port: u8 = 64, 8;
        /// Where unknown multicast LIDs go.
        default_multicast_primary_port: u8 = 72, 8;
        /// Where unknown multicast LIDs go if they came from the primary port.
        default_multicast_not_primary_port: u8 = 80, 8;
        /// How long a packet may stay in the switch: 4.096 µs × 2^n.
        life_time: u8 = 88, 5;
        /// Whether a port has gone up or down. Setting it clears it.
        port_state_change: bool = 93, 1;
        /// Whether one Set can program the SL-to-VL tables of many ports.
        optimized_sl_to_vl_mapping: u8 = 94, 2;
        /// The LID ranges per port of the random table.
        lids_per_port: u16 = 96, 16;
        /// The entries in an external port's P_Key table.
        partition_enforcement_cap: u16 = 112, 16;
        /// Whether it can check the P_Keys of packets received.
        inbound_enforcement_cap: bool = 128, 1;
        /// Whether it can check the P_Keys of packets sent.
        outbound_enforcement_cap: bool = 129, 1;
        /// Whether it can drop raw packets received.
        filter_raw_inbound_cap: bool = 130, 1;
        /// Whether it can drop raw packets sent.
        filter_raw_outbound_cap: bool = 131, 1;
        /// Whether port 0 is a full end port.
        enhanced_port0: bool = 132, 1;
        /// The highest multicast LID that is forwarded.
        multicast_fdb_top: Lid = 144, 16;
    }
}

layout! {
    /// A subnet manager's identity and state. Get and Set. IBA 14.2.5.13.
    pub struct SmInfo[24]: SUBNET 0x0020 {
        /// The GUID of its port.
        guid: Guid = 0, 64;
        /// The key that subnet managers share.
        sm_key: u64 = 64, 64;
        /// A count that grows while it works.
        activity_count: u32 = 128, 32;
        /// Its claim to be master; the highest wins.
        priority: u8 = 160, 4;
        /// 0 not active, 1 discovering, 2 standby, 3 master.
        state: u8 = 164, 4;
    }
}
