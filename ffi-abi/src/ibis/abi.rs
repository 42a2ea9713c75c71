//! The types and numbers of the IBIS headers.

#![forbid(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::sync::atomic::AtomicI32;

/// `ib_api_status_t`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Status(pub u32);

impl Status {
    pub const SUCCESS: Status = Status(0);
    pub const INSUFFICIENT_RESOURCES: Status = Status(1);
    pub const INSUFFICIENT_MEMORY: Status = Status(2);
    pub const INVALID_PARAMETER: Status = Status(3);
    pub const TIMEOUT: Status = Status(6);
    pub const CANCELED: Status = Status(7);
    pub const ERROR: Status = Status(42);
    pub const REMOTE_ERROR: Status = Status(43);
}

/// `osm_bind_handle_t`.
pub type BindHandle = *mut c_void;

/// `cl_pfn_msgrcv_cb_t`.
pub type Callback = extern "C" fn(*mut c_void, *mut Madw);

/// `osm_mad_addr_t`, as the general services see it. Numbers in bytes are in network order.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct MadAddress {
    pub lid: [u8; 2],
    pub path_bits: u8,
    pub static_rate: u8,
    /// The union that follows holds 64-bit numbers.
    pub union: [u64; 0],
    pub qp: [u8; 4],
    pub qkey: [u8; 4],
    pub pkey_index: u16,
    pub service_level: u8,
    pub global_route: c_int,
    pub version_class_flow: [u8; 4],
    pub reserved: [u8; 3],
    pub hop_limit: u8,
    pub source_gid: [u8; 16],
    pub destination_gid: [u8; 16],
}

/// `osm_madw_t`.
#[derive(Default)]
#[repr(C)]
pub struct Madw {
    pub list_item: [usize; 2],
    pub bind: BindHandle,
    pub vendor_numbers: [c_int; 3],
    pub vendor_pointers: [usize; 2],
    pub address: MadAddress,
    pub context: [u64; 4],
    pub size: u32,
    pub status: Status,
    pub fail_message: u32,
    pub expects_response: c_int,
    pub timeout_ms: u32,
    pub mad: *const u8,
}

/// `osm_mad_pool_t`.
#[repr(C)]
pub struct MadPool {
    pub out: AtomicI32,
}

/// `ibis_gsi_mad_ctrl_t`. Its state is kept by its address, out of C's reach.
#[derive(Default)]
#[repr(C)]
pub struct Ctrl {
    pub log: *mut u8,
    pub pool: *mut MadPool,
    pub vendor: *mut c_void,
    pub dispatcher: *mut c_void,
    pub ibis: *mut Ibis,
    pub class_vector: usize,
    pub message_id: i32,
}

/// `ibis_opt_t`.
#[repr(C)]
pub struct IbisOptions {
    pub timeout_ms: u32,
    pub single_thread: c_int,
    pub force_log_flush: c_int,
    pub log_flags: u8,
    pub log_file: [u8; 1024],
    pub sm_key: u64,
    pub m_key: u64,
    pub vendor_key: u64,
}

/// `ibis_t`.
#[repr(C)]
pub struct Ibis {
    pub is_initialized: c_int,
    pub options: *const IbisOptions,
    pub log_level: u8,
    pub pool: MadPool,
    pub ctrl: Ctrl,
    pub dispatcher: usize,
    pub vendor: *mut c_void,
    pub port_guid: u64,
    pub tid: AtomicI32,
}

/// `ibis_port_info_t`.
#[repr(C)]
pub struct PortStatus {
    pub guid: u64,
    pub lid: u16,
    pub number: u8,
    pub state: u8,
}

/// `ibbbm_state_t` and `ibcr_state_t` after init.
pub const READY: u32 = 1;

/// `ibbbm_t`.
#[derive(Default)]
#[repr(C)]
pub struct Bbm {
    pub state: u32,
    pub sequence: AtomicI32,
    pub bind: BindHandle,
    pub key: u64,
    pub pkey_index: u16,
    pub service_level: u8,
}

/// `ibcr_t`.
#[derive(Default)]
#[repr(C)]
pub struct Cr {
    pub state: u32,
    pub bind: BindHandle,
}
