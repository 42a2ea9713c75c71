//! The types and numbers of `iba/ib_gsi.h`.

#![forbid(unsafe_code)]

use std::ffi::c_void;

use madrigal::Mad;

/// `FSTATUS`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Status(u32);

impl Status {
    pub const SUCCESS: Status = Status(0x00);
    pub const ERROR: Status = Status(0x01);
    pub const INVALID_STATE: Status = Status(0x02);
    pub const INVALID_PARAMETER: Status = Status(0x05);
    pub const INSUFFICIENT_RESOURCES: Status = Status(0x06);
    pub const COMPLETED: Status = Status(0x08);
    pub const PENDING: Status = Status(0x0a);
    pub const TIMEOUT: Status = Status(0x0b);
    pub const CANCELED: Status = Status(0x0c);
    pub const REJECT: Status = Status(0x0d);
    pub const OVERRUN: Status = Status(0x0e);
    pub const NOT_FOUND: Status = Status(0x10);
    pub const UNAVAILABLE: Status = Status(0x11);
    pub const BUSY: Status = Status(0x12);
}

pub const RESPONDER: u32 = 1;
pub const TRAP_PROCESSOR: u32 = 2;
pub const REPORT_PROCESSOR: u32 = 4;

/// `sizeof(MAD)`, which programs copy and clear whole.
pub const MAD_BLOCK: usize = 2048;
pub const GRH_SIZE: usize = 40;
/// A received packet: the GRH, then the MAD.
pub const FRAME_SIZE: usize = GRH_SIZE + Mad::SIZE;

pub type SendCallback = extern "C" fn(*mut c_void, *mut Dgrm);
pub type ReceiveCallback = extern "C" fn(*mut c_void, *mut Dgrm) -> Status;

/// `IBT_BUFFER`.
#[derive(Clone, Copy, derive_more::Constructor)]
#[repr(C)]
pub struct Buffer {
    pub next: *mut Buffer,
    pub data: *mut u8,
    pub byte_count: u32,
}

/// `IBT_DGRM_ELEMENT`, with the fields of its `IBT_ELEMENT` first.
#[repr(C)]
pub struct Dgrm {
    pub next: *mut Dgrm,
    pub buffers: *mut Buffer,
    pub context: *mut c_void,
    pub received_bytes: u32,
    pub status: Status,
    pub remote_qp: u32,
    pub remote_qkey: u32,
    pub port_guid: u64,
    pub remote_lid: u16,
    pub service_level: u8,
    pub path_bits: u8,
    pub static_rate: u8,
    pub pkey_index: u16,
    pub global_route: u8,
    pub total_received_bytes: u32,
    pub flags: u8,
    pub route: GlobalRoute,
}

impl Dgrm {
    pub const ALLOCATED: u8 = bit_field(0);
    pub const ON_SEND_QUEUE: u8 = bit_field(2);
}

const fn bit_field(index: u8) -> u8 {
    if cfg!(target_endian = "little") {
        1 << index
    } else {
        0x80 >> index
    }
}

/// `IB_GLOBAL_ROUTE_INFO`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct GlobalRoute {
    pub gid: [u8; 16],
    pub flow_label: u32,
    pub gid_index: u8,
    pub hop_limit: u8,
    pub traffic_class: u8,
}

/// `GSI_PORT`.
#[repr(C)]
pub struct PortSummary {
    pub guid: u64,
    pub lid: u16,
    pub sm_lid: u16,
    pub sm_sl: u8,
    pub lmc: u8,
    pub number: u8,
    pub state: u8,
}

#[cfg(target_pointer_width = "64")]
static_assertions::const_assert_eq!(size_of::<Dgrm>(), 96);
