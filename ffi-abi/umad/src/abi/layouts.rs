//! The structures that describe devices to C, and the memory that hangs from them.

use std::ffi::{c_char, c_int, c_uint};
use std::ptr;

use madrigal_device::sysfs;
use madrigal_wire::Gid;
use nix::errno::Errno;

use crate::fabric::{Node, explain};
use crate::system::warn;

pub type Name = [u8; 20];

/// The most ports of a `umad_ca_t`, with port 0.
const MAX_PORTS: usize = 10;

/// As much of `text` as fits in a C string of `N` bytes.
pub fn c_text<const N: usize>(text: &str) -> [u8; N] {
    let (mut bytes, length) = ([0; N], text.floor_char_boundary(N - 1));
    bytes[..length].copy_from_slice(&text.as_bytes()[..length]);
    bytes
}

/// A copy of `values` that C may `free`.
pub fn to_c_heap<T: Copy>(values: &[T]) -> *mut T {
    // SAFETY: `malloc` aligns for any of these types, and the copy fits what was asked for.
    unsafe {
        let copy = libc::malloc(size_of_val(values).max(1)).cast::<T>();
        if copy.is_null() {
            std::alloc::handle_alloc_error(std::alloc::Layout::for_value(values));
        }
        copy.copy_from_nonoverlapping(values.as_ptr(), values.len());
        copy
    }
}

/// `umad_port_t`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct PortReport {
    ca_name: Name,
    number: c_int,
    base_lid: c_uint,
    lmc: c_uint,
    sm_lid: c_uint,
    sm_sl: c_uint,
    state: c_uint,
    physical_state: c_uint,
    gigabits: c_uint,
    capability_mask_be: u32,
    gid_prefix_be: u64,
    guid_be: u64,
    pkey_count: c_uint,
    pkeys: *mut u16,
    link_layer: Name,
}

impl PortReport {
    pub fn read(node: &Node, number: u8) -> Result<PortReport, Errno> {
        let port = node.device.query_port(number).map_err(explain)?;
        let gids = node.device.gids(number).map_err(explain)?;
        let pkeys = node.device.pkeys(number).map_err(explain)?;
        let (.., megabits) = sysfs::rate(&port);
        let prefix = gids.first().map_or(Gid::DEFAULT_PREFIX, |gid| gid.prefix());
        Ok(PortReport {
            ca_name: c_text(&node.info.name),
            number: number.into(),
            base_lid: port.lid.0.into(),
            lmc: port.lmc.into(),
            sm_lid: port.sm_lid.0.into(),
            sm_sl: port.sm_sl.into(),
            state: u8::from(port.state).into(),
            physical_state: u8::from(port.physical_state).into(),
            gigabits: megabits / 1000,
            capability_mask_be: port.capability_mask.to_be(),
            gid_prefix_be: prefix.to_be(),
            guid_be: port.guid.0.to_be(),
            pkey_count: pkeys.len() as c_uint,
            pkeys: to_c_heap(&pkeys),
            link_layer: c_text("InfiniBand"),
        })
    }

    /// # Safety
    /// The report came from [`PortReport::read`], and no copy of it was released.
    pub unsafe fn release(&mut self) {
        // SAFETY: the table is from `malloc`, or null after an earlier release.
        unsafe { libc::free(self.pkeys.cast()) };
        (self.pkeys, self.pkey_count) = (ptr::null_mut(), 0);
    }
}

/// `umad_ca_t`.
#[repr(C)]
pub struct DeviceReport {
    name: Name,
    node_type: c_uint,
    last_port: c_int,
    firmware: [u8; 20],
    model: [u8; 40],
    hardware: [u8; 20],
    node_guid_be: u64,
    system_guid_be: u64,
    ports: [*mut PortReport; MAX_PORTS],
}

impl DeviceReport {
    pub fn read(node: &Node) -> Result<DeviceReport, Errno> {
        let info = &node.info;
        let last_port = *info.port_numbers().end();
        if usize::from(last_port) >= MAX_PORTS {
            let why = format!("umad_ca_t has no room for the {last_port} ports of this node");
            warn(why);
            return Err(Errno::EIO);
        }
        let mut report = DeviceReport {
            name: c_text(&info.name),
            node_type: u8::from(info.node_type).into(),
            last_port: last_port.into(),
            firmware: c_text(&info.firmware),
            model: c_text(&format!("MT{}", info.device_id)),
            hardware: c_text(&format!("{:x}", info.hardware_revision)),
            node_guid_be: info.node_guid.0.to_be(),
            system_guid_be: info.system_image_guid.0.to_be(),
            ports: [ptr::null_mut(); MAX_PORTS],
        };
        for number in info.port_numbers() {
            // SAFETY: the report holds only what this loop has put there.
            let port =
                PortReport::read(node, number).inspect_err(|_| unsafe { report.release() })?;
            report.ports[usize::from(number)] = to_c_heap(&[port]);
        }
        Ok(report)
    }

    /// # Safety
    /// The report came from [`DeviceReport::read`], and no copy of it was released.
    pub unsafe fn release(&mut self) {
        let ports = std::mem::take(&mut self.ports);
        for port in ports.into_iter().filter(|port| !port.is_null()) {
            // SAFETY: each is a report of its own on the C heap.
            unsafe {
                (*port).release();
                libc::free(port.cast());
            }
        }
    }
}

/// `struct umad_device_node`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ListedDevice {
    pub next: *mut ListedDevice,
    pub name: *const c_char,
}

/// `struct umad_ca_pair`. A simulated node is its own pair.
#[repr(C)]
pub struct DevicePair {
    smi_name: Name,
    smi_port: u32,
    gsi_name: Name,
    gsi_port: u32,
}

impl DevicePair {
    pub fn new(node: &Node, port: c_int) -> Result<DevicePair, Errno> {
        let (name, port) = (c_text(&node.info.name), node.port(port)?.into());
        Ok(DevicePair {
            smi_name: name,
            smi_port: port,
            gsi_name: name,
            gsi_port: port,
        })
    }
}
