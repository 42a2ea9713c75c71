//! The records of the tables for virtual lanes and for multicast. Get and GetTable only.

use super::query::record;
use crate::{Lid, MulticastForwardingBlock, SlToVlTable, VlArbitrationBlock};

record! {
    /// The virtual lanes of packets that leave by a port. IBA 15.2.5.4.
    pub struct SlToVlRecord[16]: 0x0013 {
        /// The port's base LID, or its switch's.
        lid: Lid = 0, 16, mask 1 << 0;
        /// The port by which they came into a switch, or 0 for an adapter.
        in_port: u8 = 16, 8, mask 1 << 1;
        /// The port by which they leave it, or 0 for an adapter.
        out_port: u8 = 24, 8, mask 1 << 2;
        /// The lane of each service level.
        lanes: SlToVlTable = 64, 64;
    }
    components [16, 8, 8, 32, 64]
}

record! {
    /// A block of a port's arbitration table. IBA 15.2.5.9.
    pub struct VlArbitrationRecord[72]: 0x0036 {
        /// The port's base LID, or its switch's.
        lid: Lid = 0, 16, mask 1 << 0;
        /// The port's number.
        port: u8 = 16, 8, mask 1 << 1;
        /// 1 and 2 are of low priority, 3 and 4 of high.
        block: u8 = 24, 8, mask 1 << 2;
        /// The lanes and their weights.
        weights: VlArbitrationBlock = 64, 512;
    }
    components [16, 8, 8, 32, 512]
}

record! {
    /// A block of a switch's multicast forwarding table. IBA 15.2.5.8.
    pub struct MulticastForwardingRecord[72]: 0x0017 {
        /// The switch's LID.
        lid: Lid = 0, 16, mask 1 << 0;
        /// The group of 16 ports.
        position: u8 = 16, 4, mask 1 << 1;
        /// The number of the block, counted from LID 0xC000.
        block: u16 = 23, 9, mask 1 << 3;
        /// The outgoing ports.
        ports: MulticastForwardingBlock = 64, 512;
    }
    components [16, 4, 3, 9, 32, 512]
}
