//! The attributes that are blocks of a table.

use crate::field::Field;
use crate::{Guid, Lid};

/// Gives a table of `$count` entries its accessors.
macro_rules! entries {
    ($name:ident: $count:literal of $type:ty, $width:literal bits) => {
        impl $name {
            /// The entries in one block.
            pub const ENTRIES: usize = $count;

            /// Entry `index` of the block.
            ///
            /// # Panics
            /// If `index` is not below [`ENTRIES`](Self::ENTRIES).
            #[inline]
            pub fn get(&self, index: usize) -> $type {
                assert!(index < $count);
                Field::read(&self.0, index * $width, $width)
            }

            /// Sets entry `index` of the block.
            ///
            /// # Panics
            /// If `index` is not below [`ENTRIES`](Self::ENTRIES).
            #[inline]
            pub fn set(&mut self, index: usize, value: $type) {
                assert!(index < $count);
                Field::write(value, &mut self.0, index * $width, $width);
            }

            /// The entries in order.
            pub fn entries(&self) -> impl Iterator<Item = $type> {
                (0..$count).map(|index| self.get(index))
            }
        }
    };
}

layout! {
    /// A switch's outgoing port for each of 64 LIDs. Get and Set; the modifier is the block.
    /// IBA 14.2.5.10.
    pub struct LinearForwardingBlock[64]: SUBNET 0x0019 {}
}
entries!(LinearForwardingBlock: 64 of u8, 8 bits);

impl LinearForwardingBlock {
    /// The entry of a LID that is not forwarded.
    pub const NO_PORT: u8 = 0xff;

    /// The modifier of the block that holds `lid`, and its index there.
    #[inline]
    pub const fn locate(lid: Lid) -> (u32, usize) {
        (lid.0 as u32 / 64, lid.0 as usize % 64)
    }
}

layout! {
    /// A mask of 16 ports for each of 32 multicast LIDs. Get and Set; the modifier has the group of
    /// ports in bits 31:28 and the block, counted from LID 0xC000, in bits 8:0. IBA 14.2.5.12.
    pub struct MulticastForwardingBlock[64]: SUBNET 0x001b {}
}
entries!(MulticastForwardingBlock: 32 of u16, 16 bits);

layout! {
    /// 32 of a port's P_Keys. Get and Set; the modifier has a switch's port in bits 31:16 and the
    /// block in bits 15:0. IBA 14.2.5.7.
    pub struct PKeyBlock[64]: SUBNET 0x0016 {}
}
entries!(PKeyBlock: 32 of u16, 16 bits);

layout! {
    /// Eight of a port's GUIDs. Get and Set; the modifier is the block. IBA 14.2.5.5.
    pub struct GuidInfo[64]: SUBNET 0x0014 {}
}
entries!(GuidInfo: 8 of Guid, 64 bits);

layout! {
    /// The virtual lane of each service level. Get and Set; on a switch the modifier has the
    /// incoming port in bits 15:8 and the outgoing one in bits 7:0. IBA 14.2.5.8.
    pub struct SlToVlTable[8]: SUBNET 0x0017 {}
}
entries!(SlToVlTable: 16 of u8, 4 bits);

layout! {
    /// 32 pairs of a virtual lane and its weight. Get and Set; the modifier has the block (1 and 2
    /// low priority, 3 and 4 high) in bits 31:16 and a switch's port in bits 7:0. IBA 14.2.5.9.
    pub struct VlArbitrationBlock[64]: SUBNET 0x0018 {}
}
entries!(VlArbitrationBlock: 32 of (u8, u8), 16 bits);

crate::field::field_via!(
    (u8, u8),
    u16,
    16,
    |entry| ((entry >> 8) as u8 & 0xf, entry as u8),
    |(lane, weight)| u16::from_be_bytes([lane & 0xf, weight])
);
