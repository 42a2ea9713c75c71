//! `ib_user_mad_hdr` of `rdma/ib_user_mad.h`, which precedes each MAD that crosses the kernel's
//! umad interface or libibumad.

#![forbid(unsafe_code)]

use madrigal_wire::{Gid, Lid};
use zerocopy::big_endian::{U16, U32};
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

use crate::{Address, Grh};

/// The header, with the kernel's names. It is packed, since a C caller's may have any alignment.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable)]
#[repr(C, packed)]
#[expect(missing_docs)]
pub struct Header {
    pub id: u32,
    pub status: u32,
    pub timeout_ms: u32,
    pub retries: u32,
    pub length: u32,
    pub peer: Peer,
}

/// The header's address of the other end, which libibumad calls `ib_mad_addr_t`.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable)]
#[repr(C, packed)]
#[expect(missing_docs)]
pub struct Peer {
    pub qpn: U32,
    pub qkey: U32,
    pub lid: U16,
    pub sl: u8,
    pub path_bits: u8,
    pub grh_present: u8,
    pub gid_index: u8,
    pub hop_limit: u8,
    pub traffic_class: u8,
    pub gid: [u8; 16],
    pub flow_label: U32,
    pub pkey_index: u16,
    pub reserved: [u8; 6],
}

impl Header {
    /// Its length in bytes.
    pub const SIZE: usize = size_of::<Header>();

    /// For a MAD that agent `id` sends once, and whose response is awaited for `timeout_ms`.
    #[inline]
    pub fn new(id: u32, address: &Address, timeout_ms: u16) -> Header {
        let grh = address.grh.unwrap_or_default();
        let peer = Peer {
            qpn: address.qp.into(),
            qkey: address.qkey.into(),
            lid: address.lid.0.into(),
            sl: address.sl,
            path_bits: address.path_bits,
            grh_present: address.grh.is_some().into(),
            gid_index: grh.gid_index,
            hop_limit: grh.hop_limit,
            traffic_class: grh.traffic_class,
            gid: grh.gid.0,
            flow_label: grh.flow_label.into(),
            pkey_index: address.pkey_index,
            reserved: [0; 6],
        };
        Header {
            id,
            timeout_ms: timeout_ms.into(),
            peer,
            ..Header::new_zeroed()
        }
    }

    /// Reads a whole header, or an old one that ends before the P_Key index.
    #[inline]
    pub fn parse(bytes: &[u8]) -> Header {
        let mut header = Header::new_zeroed();
        let length = bytes.len().min(Header::SIZE);
        header.as_mut_bytes()[..length].copy_from_slice(&bytes[..length]);
        header
    }

    /// The other end. The kernel neither reports its Q_Key nor sends with any but QP 1's.
    #[inline]
    pub fn address(&self) -> Address {
        let peer = &self.peer;
        let lid = Lid(peer.lid.get());
        let base = if peer.qpn == 0 {
            Address::smi(lid)
        } else {
            Address::gsi(lid)
        };
        Address {
            qp: peer.qpn.get(),
            pkey_index: peer.pkey_index,
            sl: peer.sl,
            path_bits: peer.path_bits,
            grh: (peer.grh_present != 0).then(|| Grh {
                gid: Gid(peer.gid),
                flow_label: peer.flow_label.get(),
                gid_index: peer.gid_index,
                hop_limit: peer.hop_limit,
                traffic_class: peer.traffic_class,
            }),
            ..base
        }
    }
}
