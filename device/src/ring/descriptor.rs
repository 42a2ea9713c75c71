//! What travels beside each slot: the address, in a hot part and a cold one.

#![forbid(unsafe_code)]

use madrigal_wire::{Gid, Lid, Mad};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::{Address, Grh};

/// The second half of the MAD is zero and was not stored. Most MADs are like that, and
/// moving cache lines between cores is most of what a ring costs.
const HALF: u8 = 1;
/// The slot's [`Route`] is meaningful.
const GLOBAL: u8 = 2;
/// The slot holds nothing: an adapter filled it with something that was for the driver.
pub const VOID: u8 = 8;
/// The MAD arrived with fewer than 256 bytes.
pub const SHORT: u8 = 4;

/// Whether the second half of `mad` is zero.
#[inline(always)]
pub fn is_half(mad: &Mad) -> bool {
    let (words, _) = mad.bytes()[Mad::SIZE / 2..].as_chunks::<8>();
    let any = |any, word: &[u8; 8]| any | u64::from_ne_bytes(*word);
    words.iter().fold(0, any) == 0
}

/// The part of an address that every datagram has. Four share a cache line.
#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Descriptor {
    qp_and_flags: u32,
    qkey: u32,
    lid: u16,
    pkey_index: u16,
    pub timeout_ms: u16,
    sl: u8,
    path_bits: u8,
}

impl Descriptor {
    #[inline]
    pub fn new(address: &Address, is_half: bool, timeout_ms: u16) -> Descriptor {
        let flags = (u8::from(is_half) * HALF) | (u8::from(address.grh.is_some()) * GLOBAL);
        Descriptor {
            qp_and_flags: address.qp << 8 | u32::from(flags),
            qkey: address.qkey,
            lid: address.lid.0,
            pkey_index: address.pkey_index,
            timeout_ms,
            sl: address.sl,
            path_bits: address.path_bits,
        }
    }

    /// For a slot that holds no datagram, as `flag`, which is [`SHORT`] or [`VOID`], says.
    pub fn empty(flag: u8) -> Descriptor {
        Descriptor {
            qp_and_flags: (flag | HALF).into(),
            ..Descriptor::default()
        }
    }

    pub fn is_void(&self) -> bool {
        self.qp_and_flags == (VOID | HALF).into()
    }

    #[inline]
    fn has(&self, flag: u8) -> bool {
        self.qp_and_flags as u8 & flag != 0
    }

    #[inline]
    pub fn is_half(&self) -> bool {
        self.has(HALF)
    }

    #[inline]
    pub fn is_global(&self) -> bool {
        self.has(GLOBAL)
    }

    /// Whether the MAD is whole and the flags are ones that a producer can set.
    #[inline]
    pub fn is_well_formed(&self) -> bool {
        !self.has(!(HALF | GLOBAL))
    }

    #[inline]
    pub fn address(&self) -> Address {
        Address {
            lid: Lid(self.lid),
            qp: self.qp_and_flags >> 8,
            qkey: self.qkey,
            pkey_index: self.pkey_index,
            sl: self.sl,
            path_bits: self.path_bits,
            grh: None,
        }
    }
}

/// The global route of the few datagrams that have one.
#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Route {
    gid: [u8; 16],
    flow_label: u32,
    gid_index: u8,
    hop_limit: u8,
    traffic_class: u8,
    reserved: u8,
}

impl From<Grh> for Route {
    fn from(grh: Grh) -> Route {
        Route {
            gid: grh.gid.0,
            flow_label: grh.flow_label,
            gid_index: grh.gid_index,
            hop_limit: grh.hop_limit,
            traffic_class: grh.traffic_class,
            reserved: 0,
        }
    }
}

impl From<Route> for Grh {
    fn from(route: Route) -> Grh {
        Grh {
            gid: Gid(route.gid),
            flow_label: route.flow_label,
            gid_index: route.gid_index,
            hop_limit: route.hop_limit,
            traffic_class: route.traffic_class,
        }
    }
}
