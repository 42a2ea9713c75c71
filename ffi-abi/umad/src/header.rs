//! The header in front of every MAD in a caller's buffer, which may have any alignment.

#![forbid(unsafe_code)]

use std::fmt;

use madrigal_device::{Address, Grh};
use madrigal_wire::{Gid, Lid};
use zerocopy::byteorder::{big_endian, native_endian};
use zerocopy::{FromBytes, FromZeros, Unaligned};

/// `ib_mad_addr_t`.
#[derive(Clone, Copy, FromBytes, Unaligned)]
#[repr(C)]
pub struct MadAddress {
    pub qpn: big_endian::U32,
    pub qkey: big_endian::U32,
    pub lid: big_endian::U16,
    pub sl: u8,
    pub path_bits: u8,
    pub grh_present: u8,
    pub gid_index: u8,
    pub hop_limit: u8,
    pub traffic_class: u8,
    pub gid: [u8; 16],
    pub flow_label: big_endian::U32,
    pub pkey_index: native_endian::U16,
    reserved: [u8; 6],
}

/// `ib_user_mad_t`.
#[derive(Clone, Copy, FromBytes, Unaligned)]
#[repr(C)]
pub struct Header {
    pub agent_id: native_endian::U32,
    pub status: native_endian::U32,
    pub timeout_ms: native_endian::U32,
    pub retries: native_endian::U32,
    pub length: native_endian::U32,
    pub address: MadAddress,
}

impl Header {
    pub const SIZE: usize = 64;

    /// The header of something that arrived for `agent`.
    #[inline]
    pub fn received(agent: u8, from: &Address) -> Header {
        let mut header = Header::new_zeroed();
        header.agent_id.set(agent.into());
        let address = &mut header.address;
        address.qpn.set(from.qp);
        address.lid.set(from.lid.0);
        address.sl = from.sl;
        address.path_bits = from.path_bits;
        address.pkey_index.set(from.pkey_index);
        if let Some(grh) = from.grh {
            address.grh_present = 1;
            address.gid_index = grh.gid_index;
            address.hop_limit = grh.hop_limit;
            address.traffic_class = grh.traffic_class;
            address.gid = grh.gid.0;
            address.flow_label.set(grh.flow_label);
        }
        header
    }
}

const _: () = assert!(size_of::<Header>() == Header::SIZE);

impl MadAddress {
    /// Where a send goes. As in the kernel, the Q_Key is always QP 1's own.
    #[inline]
    pub fn destination(&self) -> Address {
        let lid = Lid(self.lid.get());
        let mut address = if self.qpn == 0 {
            Address::smi(lid)
        } else {
            Address::gsi(lid)
        };
        address.qp = self.qpn.get();
        address.sl = self.sl;
        address.path_bits = self.path_bits;
        address.pkey_index = self.pkey_index.get();
        address.grh = (self.grh_present != 0).then(|| {
            let mut grh = Grh::new(Gid(self.gid));
            grh.gid_index = self.gid_index;
            grh.hop_limit = self.hop_limit;
            grh.traffic_class = self.traffic_class;
            grh.flow_label = self.flow_label.get();
            grh
        });
        address
    }
}

impl fmt::Display for MadAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let MadAddress {
            lid,
            qpn,
            qkey,
            sl,
            pkey_index,
            ..
        } = self;
        write!(
            f,
            "lid {lid} qpn {qpn} qkey {qkey:#x} sl {sl} pkey_index {pkey_index}"
        )?;
        if self.grh_present != 0 {
            let MadAddress {
                gid_index,
                hop_limit,
                traffic_class,
                flow_label,
                ..
            } = self;
            write!(
                f,
                " gid {} gid_index {gid_index} hop_limit {hop_limit}",
                Gid(self.gid)
            )?;
            write!(
                f,
                " traffic_class {traffic_class} flow_label {flow_label:#x}"
            )?;
        }
        Ok(())
    }
}

impl fmt::Display for Header {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Header {
            agent_id,
            status,
            timeout_ms,
            address,
            ..
        } = self;
        write!(
            f,
            "agent {agent_id} status {status} timeout {timeout_ms} ms, {address}"
        )
    }
}
