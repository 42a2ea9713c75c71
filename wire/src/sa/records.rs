//! The records that describe the subnet's nodes, cables and tables. Get and GetTable only.

use super::query::record;
use crate::field::field_via;
use crate::{
    Gid, Guid, GuidInfo, InformInfo, Lid, LinearForwardingBlock, MulticastForwardingBlock,
    NodeDescription, NodeInfo, NodeType, PKeyBlock, PortInfo, SlToVlTable, SmInfo, SwitchInfo,
    VlArbitrationBlock,
};

/// Lets these attributes be fields of a record.
macro_rules! nested {
    ($($name:ident),*) => {$(
        field_via!($name, [u8; $name::SIZE], $name::SIZE * 8, $name::from_bytes, |a| *a.bytes());
    )*};
}
nested!(NodeInfo, NodeDescription, PortInfo, SwitchInfo, SmInfo);
nested!(InformInfo, LinearForwardingBlock, PKeyBlock, GuidInfo);
nested!(MulticastForwardingBlock, SlToVlTable, VlArbitrationBlock);

record! {
    /// An end port and its node: one for each switch, and one for each port of an adapter.
    /// IBA 15.2.5.2.
    pub struct NodeRecord[108]: 0x0011 {
        /// The port's base LID.
        lid: Lid = 0, 16, mask 1 << 0;
        /// The node, as seen through that port.
        node_info: NodeInfo = 32, 320;
        /// What the node is.
        node_type: NodeType = 48, 8, mask 1 << 4;
        /// The GUID of the node's system.
        system_image_guid: Guid = 64, 64, mask 1 << 6;
        /// The node's GUID.
        node_guid: Guid = 128, 64, mask 1 << 7;
        /// The port's GUID.
        port_guid: Guid = 192, 64, mask 1 << 8;
        /// The node's name for itself.
        description: NodeDescription = 352, 512, mask 1 << 14;
    }
    components [16, 16, 8, 8, 8, 8, 64, 64, 64, 16, 16, 32, 8, 24, 512]
}

record! {
    /// A port of a switch or an adapter. IBA 15.2.5.3.
    pub struct PortInfoRecord[68]: 0x0012 {
        /// The port's base LID, or its switch's.
        lid: Lid = 0, 16, mask 1 << 0;
        /// The port's number.
        port: u8 = 16, 8, mask 1 << 1;
        /// Bit 7: the requester knows the extended speeds.
        options: u8 = 24, 8, mask 1 << 2;
        /// The port's state.
        port_info: PortInfo = 32, 512;
        /// The port's capabilities. With bit 31 of the modifier, a query asks for at least these.
        capability_mask: u32 = 192, 32, mask 1 << 7;
    }
    components [
        16, 8, 8, 64, 64, 16, 16, 32, 16, 16, 8, 8, 8, 8, 4, 4, 4, 4, 2, 3, 3, 4, 4, 4, 4, 4, 4, 8,
        8, 8, 4, 4, 3, 5, 4, 1, 1, 1, 1, 16, 16, 16, 8, 1, 2, 5, 3, 5, 4, 4, 16, 8, 24, 16, 4, 4,
        3, 5,
    ]
}

impl PortInfoRecord {
    /// The option by which a requester says that it knows the extended speeds.
    pub const OPTION_EXTENDED_SPEEDS: u8 = 0x80;
    /// The modifier bit that asks for ports with at least the capabilities given.
    pub const MODIFIER_ANY_MORE_CAPABILITIES: u32 = 1 << 31;
}

record! {
    /// One direction of a cable. IBA 15.2.5.13.
    pub struct LinkRecord[6]: 0x0020 {
        /// The base LID of the near end, or of its switch.
        from_lid: Lid = 0, 16, mask 1 << 0;
        /// The port at the near end.
        from_port: u8 = 16, 8, mask 1 << 1;
        /// The port at the far end.
        to_port: u8 = 24, 8, mask 1 << 2;
        /// The base LID of the far end, or of its switch.
        to_lid: Lid = 32, 16, mask 1 << 3;
    }
    components [16, 8, 8, 16]
}

record! {
    /// A switch. IBA 15.2.5.5.
    pub struct SwitchInfoRecord[24]: 0x0014 {
        /// Its LID.
        lid: Lid = 0, 16, mask 1 << 0;
        /// Its capacities and settings.
        switch_info: SwitchInfo = 32, 160;
    }
    components [16, 16, 16, 16, 16, 16, 8, 8, 8, 5, 1, 2, 16, 16, 1, 1, 1, 1, 1]
}

record! {
    /// A subnet manager. IBA 15.2.5.10.
    pub struct SmInfoRecord[28]: 0x0018 {
        /// The LID of its port.
        lid: Lid = 0, 16, mask 1 << 0;
        /// Its identity and state.
        sm_info: SmInfo = 32, 192;
    }
    components [16, 16, 64, 64, 32, 4, 4]
}

record! {
    /// A block of a switch's linear forwarding table. IBA 15.2.5.6.
    pub struct ForwardingRecord[72]: 0x0015 {
        /// The switch's LID.
        lid: Lid = 0, 16, mask 1 << 0;
        /// The number of the block.
        block: u16 = 16, 16, mask 1 << 1;
        /// The outgoing ports.
        ports: LinearForwardingBlock = 64, 512;
    }
    components [16, 16, 32, 512]
}

record! {
    /// A block of a port's P_Key table. IBA 15.2.5.11.
    pub struct PKeyRecord[72]: 0x0033 {
        /// The port's base LID, or its switch's.
        lid: Lid = 0, 16, mask 1 << 0;
        /// The number of the block.
        block: u16 = 16, 16, mask 1 << 1;
        /// The port's number.
        port: u8 = 32, 8, mask 1 << 2;
        /// The keys.
        p_keys: PKeyBlock = 64, 512;
    }
    components [16, 16, 8, 24, 512]
}

record! {
    /// A block of a port's GUID table. IBA 15.2.5.18.
    pub struct GuidInfoRecord[72]: 0x0030 {
        /// The port's base LID.
        lid: Lid = 0, 16, mask 1 << 0;
        /// The number of the block.
        block: u8 = 16, 8, mask 1 << 1;
        /// The GUIDs.
        guids: GuidInfo = 64, 512;
    }
    components [16, 8, 8, 32, 64, 64, 64, 64, 64, 64, 64, 64]
}

record! {
    /// A subscription to notices. IBA 15.2.5.12.
    pub struct InformInfoRecord[60]: 0x00f3 {
        /// The port that subscribed.
        subscriber_gid: Gid = 0, 128, mask 1 << 0;
        /// Tells that port's subscriptions apart.
        number: u16 = 128, 16, mask 1 << 1;
        /// What it subscribed to.
        inform_info: InformInfo = 192, 288;
    }
    components [128, 16, 48, 128, 16, 16, 16, 8, 8, 16, 16, 24, 3, 5, 8, 24]
}
