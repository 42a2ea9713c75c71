//! Local devices and their ports.

use std::ffi::c_char;

use madrigal::{Device, DeviceInfo, Gid, LinkLayer, Port};
use zerocopy::{FromZeros, Immutable, IntoBytes};

use super::link::speed_number;
use super::{Handle, Lookup, c_array, create, give, handle, mdg_result, query, size};
use crate::boundary::Out;

/// An open local device.
pub struct mdg_device;
handle!(mdg_device => Device);

/// A port of an open local device.
pub struct mdg_port;
handle!(mdg_port => Port);

/// A GID, in network order. It never grows.
#[derive(Clone, Copy, FromZeros, IntoBytes, Immutable)]
#[repr(C)]
pub struct mdg_gid {
    pub bytes: [u8; 16],
}

impl From<Gid> for mdg_gid {
    fn from(gid: Gid) -> Self {
        mdg_gid { bytes: gid.0 }
    }
}

/// The attributes of a local device.
#[derive(IntoBytes, Immutable)]
#[repr(C)]
pub struct mdg_device_info {
    pub size: u32,
    /// The vendor's OUI.
    pub vendor_id: u32,
    pub node_guid: u64,
    pub system_image_guid: u64,
    pub hardware_revision: u32,
    pub device_id: u16,
    /// An MDG_NODE_ number.
    pub node_type: u8,
    /// Ports count from 1, but a switch carries MADs only on port 0.
    pub port_count: u8,
    /// Such as "mlx5_0".
    pub name: [c_char; 72],
    /// What reaches it, such as "umad" or "sim".
    pub driver: [c_char; 16],
    pub firmware: [c_char; 72],
    pub description: [c_char; 264],
}

impl From<&DeviceInfo> for mdg_device_info {
    fn from(info: &DeviceInfo) -> Self {
        mdg_device_info {
            size: size::<Self>(),
            vendor_id: info.vendor_id,
            node_guid: info.node_guid.0,
            system_image_guid: info.system_image_guid.0,
            hardware_revision: info.hardware_revision,
            device_id: info.device_id,
            node_type: info.node_type.into(),
            port_count: info.port_count,
            name: c_array(&info.name),
            driver: c_array(info.driver),
            firmware: c_array(&info.firmware),
            description: c_array(&info.description),
        }
    }
}

/// The port speaks RoCE: it has no LID and no subnet management.
pub const MDG_PORT_ETHERNET: u32 = 0x1;

/// The attributes of a local port at one moment.
#[derive(IntoBytes, Immutable)]
#[repr(C)]
pub struct mdg_port_info {
    pub size: u32,
    /// MDG_PORT_ETHERNET, or 0.
    pub flags: u32,
    pub guid: u64,
    /// That of its device.
    pub node_guid: u64,
    /// PortInfo's CapabilityMask.
    pub capability_mask: u32,
    /// Its base LID, or 0.
    pub lid: u16,
    pub sm_lid: u16,
    pub number: u8,
    /// From MDG_PORT_DOWN to MDG_PORT_ACTIVE.
    pub state: u8,
    /// PortInfo's PortPhysicalState.
    pub physical_state: u8,
    pub lmc: u8,
    pub sm_sl: u8,
    /// The link's width, or 0 if that is unknown.
    pub lanes: u8,
    /// An mdg_speed.
    pub speed: u8,
    pub reserved: u8,
}

/// Adds a reference.
///
/// Ownership: release it once more. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_device_retain(device: *mut mdg_device) -> mdg_result {
    Handle::retain(device)
}

/// Drops a reference. The device's ports stay usable.
///
/// Ownership: the last ends the handle. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_device_release(device: *mut mdg_device) -> mdg_result {
    Handle::release(device)
}

/// The device's attributes as they are now.
///
/// Ownership: nothing is kept. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_device_query(
    device: *mut mdg_device,
    info: Out<mdg_device_info>,
) -> mdg_result {
    query(info, "info", || Ok((&device.get()?.query()?).into()))
}

/// Opens one of the device's ports, whatever its state.
///
/// Ownership: release `*port`, which keeps the device alive. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_device_open_port(
    device: *mut mdg_device,
    number: u8,
    port: Out<*mut mdg_port>,
) -> mdg_result {
    create(port, "port", || Ok(device.get()?.port(number)?))
}

/// Adds a reference.
///
/// Ownership: release it once more. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_port_retain(port: *mut mdg_port) -> mdg_result {
    Handle::retain(port)
}

/// Drops a reference. A dispatcher on the port stays usable.
///
/// Ownership: the last ends the handle. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_port_release(port: *mut mdg_port) -> mdg_result {
    Handle::release(port)
}

/// The port's attributes as they are now.
///
/// Ownership: nothing is kept. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_port_query(port: *mut mdg_port, info: Out<mdg_port_info>) -> mdg_result {
    query(info, "info", || {
        let port = port.get()?;
        let now = port.query()?;
        Ok(mdg_port_info {
            size: size::<mdg_port_info>(),
            flags: u32::from(now.link_layer == LinkLayer::Ethernet) * MDG_PORT_ETHERNET,
            guid: now.guid.0,
            node_guid: port.device().guid().0,
            capability_mask: now.capability_mask,
            lid: now.lid.0,
            sm_lid: now.sm_lid.0,
            number: port.number(),
            state: now.state.into(),
            physical_state: now.physical_state.into(),
            lmc: now.lmc,
            sm_sl: now.sm_sl,
            lanes: now.width.and_then(|width| width.lanes()).unwrap_or(0),
            speed: now.speed.map_or(0, speed_number),
            reserved: 0,
        })
    })
}

/// An entry of the port's GID table. Past its end, MDG_ERROR_NOT_FOUND.
///
/// Ownership: nothing is kept. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_port_gid(port: *mut mdg_port, index: usize, gid: Out<mdg_gid>) -> mdg_result {
    give(gid, "gid", || Ok(port.get()?.gid(index)?.into()))
}

/// An entry of the port's P_Key table. Past its end, MDG_ERROR_NOT_FOUND.
///
/// Ownership: nothing is kept. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_port_pkey(port: *mut mdg_port, index: u16, pkey: Out<u16>) -> mdg_result {
    give(pkey, "pkey", || Ok(port.get()?.pkey(index)?))
}
