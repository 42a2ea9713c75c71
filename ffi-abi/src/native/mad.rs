//! MADs and addresses.

use madrigal::{Address, AttributeId, Class, Destination, Gid, Grh, Lid, Mad, Method, Status};
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes, KnownLayout};

use super::device::mdg_gid;
use super::{Failure, call, check_known, give, invalid, mdg_result};
use crate::boundary::{In, InOut, Out};

/// A MAD as it is on the wire: 256 bytes in network order. It never grows.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct mdg_mad {
    pub base_version: u8,
    pub mgmt_class: u8,
    pub class_version: u8,
    pub method: u8,
    pub status: [u8; 2],
    pub class_specific: [u8; 2],
    pub tid: [u8; 8],
    pub attribute: [u8; 2],
    pub reserved: [u8; 2],
    pub modifier: [u8; 4],
    /// The class's header, then its data.
    pub body: [u8; 232],
}

impl mdg_mad {
    #[inline]
    pub(super) fn of(mad: &Mad) -> &mdg_mad {
        zerocopy::transmute_ref!(mad)
    }

    #[inline]
    pub(super) fn of_mut(mad: &mut Mad) -> &mut mdg_mad {
        zerocopy::transmute_mut!(mad)
    }

    #[inline]
    pub(super) fn as_mad(&self) -> &Mad {
        zerocopy::transmute_ref!(self)
    }

    fn as_mad_mut(&mut self) -> &mut Mad {
        zerocopy::transmute_mut!(self)
    }
}

/// The datagram has a global route header: the address's fields from flow_label on count.
pub const MDG_ADDRESS_GLOBAL: u8 = 0x1;

/// The other end of a datagram. `{.lid = 7}` is complete, and a received address is also the
/// one to reply to. It never grows.
#[derive(Clone, Copy, FromZeros)]
#[repr(C)]
pub struct mdg_address {
    pub lid: u16,
    /// The local port: an index into those of the dispatcher.
    pub local_port: u16,
    /// 0 is the class's usual queue pair.
    pub qp: u32,
    /// On the usual queue pair, 0 is the well-known key.
    pub qkey: u32,
    /// The partition: an index into the local port's P_Key table.
    pub pkey_index: u16,
    pub sl: u8,
    /// The low bits of the local LID, where the port has an LMC.
    pub path_bits: u8,
    /// MDG_ADDRESS_GLOBAL, or 0.
    pub flags: u8,
    pub reserved: [u8; 7],
    pub flow_label: u32,
    /// Which of the local port's GIDs is used.
    pub gid_index: u8,
    pub hop_limit: u8,
    pub traffic_class: u8,
    pub reserved2: u8,
    /// The remote port.
    pub gid: mdg_gid,
}

impl mdg_address {
    /// Fills in one that is zero.
    #[inline(always)]
    pub(super) fn set(&mut self, address: &Address, local_port: u16) {
        self.lid = address.lid.0;
        self.local_port = local_port;
        self.qp = address.qp;
        self.qkey = address.qkey;
        self.pkey_index = address.pkey_index;
        self.sl = address.sl;
        self.path_bits = address.path_bits;
        if let Some(grh) = &address.grh {
            self.set_grh(grh);
        }
    }

    #[inline(never)]
    fn set_grh(&mut self, grh: &Grh) {
        self.flags = MDG_ADDRESS_GLOBAL;
        self.gid = grh.gid.into();
        self.flow_label = grh.flow_label;
        self.gid_index = grh.gid_index;
        self.hop_limit = grh.hop_limit;
        self.traffic_class = grh.traffic_class;
    }

    /// Whether it is well-formed and has no global route, so that [`Self::by_lid`] is all of it.
    #[inline(always)]
    pub(super) fn is_by_lid(&self) -> bool {
        self.flags == 0 && self.reserved == [0; 7] && self.reserved2 == 0
    }

    #[inline(always)]
    pub(super) fn by_lid(&self) -> Address {
        let mut address = Address::gsi(Lid(self.lid));
        if self.qp > address.qp || self.qkey != 0 {
            address.qp = self.qp.max(address.qp);
            address.qkey = self.qkey;
        }
        address.pkey_index = self.pkey_index;
        address.sl = self.sl;
        address.path_bits = self.path_bits;
        address
    }

    pub(super) fn destination(&self) -> Result<Destination, Failure> {
        let known = MDG_ADDRESS_GLOBAL.into();
        check_known("to", self.flags.into(), known, &self.reserved)?;
        check_known("to", 0, 0, &[self.reserved2])?;
        let mut address = self.by_lid();
        if self.flags & MDG_ADDRESS_GLOBAL != 0 {
            if self.flow_label >> 20 != 0 {
                return Err(invalid("a flow label has 20 bits"));
            }
            let grh = address.grh.insert(Grh::new(Gid(self.gid.bytes)));
            grh.flow_label = self.flow_label;
            grh.gid_index = self.gid_index;
            grh.hop_limit = self.hop_limit;
            grh.traffic_class = self.traffic_class;
        }
        Ok(Destination::from(address).via(self.local_port))
    }
}

/// Where the argument `to` leads.
pub(super) fn destination(to: &In<mdg_address>) -> Result<Destination, Failure> {
    to.get("to")?.destination()
}

/// Zeroes a MAD and fills in its common header, with the class's current version.
///
/// Ownership: nothing is kept. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_mad_init(
    mad: Out<mdg_mad>,
    mgmt_class: u8,
    method: u8,
    attribute: u16,
    modifier: u32,
) -> mdg_result {
    give(mad, "mad", || {
        let mut new = Mad::new(Class(mgmt_class), Method(method), AttributeId(attribute));
        new.set_modifier(modifier);
        Ok(*mdg_mad::of(&new))
    })
}

/// Turns a request into its response, with this status.
///
/// Ownership: nothing is kept. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_mad_make_response(mad: InOut<mdg_mad>, status: u16) -> mdg_result {
    call(|| {
        mad.get("mad")?.as_mad_mut().make_response(Status(status));
        Ok(())
    })
}

/// Where the data lies in a MAD, which depends on its class. `length` may be NULL.
///
/// Ownership: `*data` points into `mad`. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_mad_data(
    mad: InOut<mdg_mad>,
    data: Out<*mut u8>,
    length: Out<usize>,
) -> mdg_result {
    call(|| {
        let area = mad.get("mad")?.as_mad_mut().data_mut();
        data.set(area.as_mut_ptr(), "data")?;
        length.optional().map(|length| length.write(area.len()));
        Ok(())
    })
}
