//! The structures and ioctl numbers of `rdma/ib_user_mad.h`.

#![forbid(unsafe_code)]

use std::ffi::c_ulong;

use madrigal_device::driver::Listen;
pub use madrigal_device::umad::Header;
use zerocopy::{FromBytes, FromZeros};

/// The version of the interface.
pub const VERSION: u32 = 5;

const IOCTL_TYPE: u8 = 0x1b;

pub const REGISTER_AGENT: u32 =
    nix::request_code_readwrite!(IOCTL_TYPE, 1, size_of::<OldRegistration>()) as u32;
pub const UNREGISTER_AGENT: u32 = nix::request_code_write!(IOCTL_TYPE, 2, size_of::<u32>()) as u32;
pub const REGISTER_AGENT2: u32 =
    nix::request_code_readwrite!(IOCTL_TYPE, 4, size_of::<Registration>()) as u32;

/// Which registration call a descriptor took first, which decides the size of its headers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Abi {
    /// [`REGISTER_AGENT2`], and whole headers.
    Current,
    /// [`REGISTER_AGENT`], and headers that end before the P_Key index.
    Old,
}

impl Abi {
    pub fn header_size(self) -> usize {
        match self {
            Abi::Current => size_of::<Header>(),
            Abi::Old => std::mem::offset_of!(Header, peer.pkey_index),
        }
    }
}

const MASK_WORDS: usize = (u128::BITS / c_ulong::BITS) as usize;

/// `ib_user_mad_reg_req2`.
#[derive(Clone, Copy, Debug, FromBytes)]
#[repr(C, align(8))]
pub struct Registration {
    pub id: u32,
    pub qpn: u32,
    pub mgmt_class: u8,
    pub mgmt_class_version: u8,
    pub res: u16,
    pub flags: u32,
    pub method_mask: [u64; 2],
    pub oui: u32,
    pub rmpp_version: u8,
    pub reserved: [u8; 3],
}

impl Registration {
    /// An agent of no class, which sends anything on `qp` and receives only responses.
    pub fn classless(qp: u8) -> Registration {
        Registration {
            qpn: qp.into(),
            ..Registration::new_zeroed()
        }
    }
}

impl From<Listen> for Registration {
    fn from(listen: Listen) -> Registration {
        Registration {
            mgmt_class: listen.class.0,
            mgmt_class_version: listen.version,
            method_mask: [listen.methods as u64, (listen.methods >> 64) as u64],
            oui: listen.oui,
            ..Registration::classless(u8::from(!listen.class.is_subnet_management()))
        }
    }
}

/// `ib_user_mad_reg_req`.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
pub struct OldRegistration {
    pub id: u32,
    pub method_mask: [c_ulong; MASK_WORDS],
    pub qpn: u8,
    pub mgmt_class: u8,
    pub mgmt_class_version: u8,
    pub oui: [u8; 3],
    pub rmpp_version: u8,
}

impl From<Registration> for OldRegistration {
    fn from(new: Registration) -> OldRegistration {
        let methods = u128::from(new.method_mask[0]) | u128::from(new.method_mask[1]) << 64;
        let [_, oui @ ..] = new.oui.to_be_bytes();
        OldRegistration {
            id: 0,
            method_mask: std::array::from_fn(|word| {
                (methods >> (word as u32 * c_ulong::BITS)) as _
            }),
            qpn: new.qpn as u8,
            mgmt_class: new.mgmt_class,
            mgmt_class_version: new.mgmt_class_version,
            oui,
            rmpp_version: new.rmpp_version,
        }
    }
}
