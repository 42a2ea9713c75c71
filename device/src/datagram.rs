//! A MAD together with the address of the other end.

#![forbid(unsafe_code)]

use madrigal_wire::{Gid, Lid, Mad};

/// The global route header of a datagram.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Grh {
    /// The remote port.
    pub gid: Gid,
    /// The flow label, 20 bits.
    pub flow_label: u32,
    /// Which of the local port's GIDs is used.
    pub gid_index: u8,
    /// How many routers the datagram may cross.
    pub hop_limit: u8,
    /// The traffic class.
    pub traffic_class: u8,
}

impl Grh {
    /// A route to `gid` from the local port's first GID.
    pub fn new(gid: Gid) -> Grh {
        Grh {
            gid,
            hop_limit: u8::MAX,
            ..Grh::default()
        }
    }
}

/// The other end of a datagram. A received address is also the one to reply to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Address {
    /// The remote port.
    pub lid: Lid,
    /// The remote queue pair: 0 for subnet management, usually 1 otherwise.
    pub qp: u32,
    /// The remote queue pair's key.
    pub qkey: u32,
    /// The partition, as an index into the local port's P_Key table.
    pub pkey_index: u16,
    /// The service level.
    pub sl: u8,
    /// The low bits of the local LID, when the port has an LMC.
    pub path_bits: u8,
    /// The global route, if there is one.
    pub grh: Option<Grh>,
}

impl Address {
    /// The well-known Q_Key of QP 1.
    pub const GSI_QKEY: u32 = 0x8001_0000;

    /// QP 1 of `lid`, where the general services live.
    #[inline]
    pub fn gsi(lid: Lid) -> Address {
        Address {
            lid,
            qp: 1,
            qkey: Address::GSI_QKEY,
            ..Address::default()
        }
    }

    /// QP 0 of `lid`, where subnet management lives.
    #[inline]
    pub fn smi(lid: Lid) -> Address {
        Address {
            lid,
            ..Address::default()
        }
    }
}

/// A MAD and the address that it goes to or came from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[repr(C, align(64))]
pub struct Datagram {
    /// The MAD.
    pub mad: Mad,
    /// The other end.
    pub address: Address,
}

impl Datagram {
    /// Pairs a MAD with an address.
    #[inline]
    pub fn new(address: Address, mad: Mad) -> Datagram {
        Datagram { mad, address }
    }
}
