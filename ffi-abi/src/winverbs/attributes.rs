//! `WV_DEVICE_ATTRIBUTES` and `WV_PORT_ATTRIBUTES`.

#![forbid(unsafe_code)]

use std::time::Duration;

use madrigal::wire::{LinkSpeed, PortInfo};
use madrigal::{Destination, Device, DeviceError, Gsi, LinkLayer, Port, Request};

const PORT_ACTIVE_EVENT: u32 = 0x400;
const SYSTEM_IMAGE_GUID: u32 = 0x800;
const DEVICE_INFINIBAND: u32 = 1;

/// The local agent answers at once, or for want of the M_Key never.
const AGENT_TIMEOUT: Duration = Duration::from_millis(250);

#[derive(Default)]
#[repr(C)]
pub struct DeviceAttributes {
    firmware: u64,
    node_guid: u64,
    system_image_guid: u64,
    vendor_id: u32,
    vendor_part_id: u32,
    hardware_version: u32,
    capabilities: u32,
    atomics: u32,
    page_sizes: u32,
    /// From MaxMrSize to MaxSrqSge.
    object_limits: [usize; 22],
    max_pkeys: usize,
    device_type: u32,
    local_ack_delay: u8,
    port_count: u8,
}

impl DeviceAttributes {
    pub fn of(device: &Device) -> Result<DeviceAttributes, DeviceError> {
        let info = device.query()?;
        let pkeys = device.ports().next().map(|port| port.pkeys()).transpose()?;
        Ok(DeviceAttributes {
            firmware: firmware_number(&info.firmware).unwrap_or(0),
            node_guid: info.node_guid.0.to_be(),
            system_image_guid: info.system_image_guid.0.to_be(),
            vendor_id: info.vendor_id,
            vendor_part_id: info.device_id.into(),
            hardware_version: info.hardware_revision,
            capabilities: PORT_ACTIVE_EVENT | SYSTEM_IMAGE_GUID,
            max_pkeys: pkeys.map_or(0, |pkeys| pkeys.len()),
            device_type: DEVICE_INFINIBAND,
            port_count: info.port_count,
            ..DeviceAttributes::default()
        })
    }
}

/// Packs "20.39.1002" into 16 bits a number.
fn firmware_number(text: &str) -> Option<u64> {
    let numbers = text
        .split('.')
        .map(|number| number.parse::<u16>().ok().map(u64::from));
    match numbers.collect::<Option<Vec<_>>>()?[..] {
        [major, minor, sub_minor] => Some(major << 32 | minor << 16 | sub_minor),
        _ => None,
    }
}

#[repr(C)]
pub struct PortAttributes {
    capabilities: u32,
    state: u32,
    max_mtu: u32,
    active_mtu: u32,
    gid_table_length: u32,
    max_message_size: u32,
    bad_pkeys: u32,
    qkey_violations: u32,
    pkey_table_length: u16,
    lid: u16,
    sm_lid: u16,
    lmc: u8,
    max_vls: u8,
    sm_sl: u8,
    subnet_timeout: u8,
    init_type_reply: u8,
    active_width: u8,
    active_speed: u8,
    physical_state: u8,
}

impl PortAttributes {
    pub fn of(port: &Port) -> Result<PortAttributes, DeviceError> {
        let now = port.query()?;
        let has_agent = now.link_layer == LinkLayer::InfiniBand;
        let info = has_agent
            .then(|| ask_agent(port))
            .flatten()
            .unwrap_or_default();
        Ok(PortAttributes {
            capabilities: now.capability_mask,
            state: u8::from(now.state).into(),
            max_mtu: mtu_bytes(info.mtu_cap()),
            active_mtu: mtu_bytes(info.neighbor_mtu()),
            gid_table_length: port.gids()?.len() as u32,
            max_message_size: 0,
            bad_pkeys: info.p_key_violations().into(),
            qkey_violations: info.q_key_violations().into(),
            pkey_table_length: port.pkeys()?.len().try_into().unwrap_or(u16::MAX),
            lid: now.lid.0.to_be(),
            sm_lid: now.sm_lid.0.to_be(),
            lmc: now.lmc,
            max_vls: info.vl_cap(),
            sm_sl: now.sm_sl,
            subnet_timeout: info.subnet_timeout(),
            init_type_reply: info.init_type_reply(),
            active_width: now.width.map_or(0, u8::from),
            active_speed: now.speed.map_or(0, speed_bit),
            physical_state: now.physical_state.into(),
        })
    }
}

fn ask_agent(port: &Port) -> Option<PortInfo> {
    let request = Request::get::<PortInfo>(Destination::directed(&[])?)
        .modifier(port.number().into())
        .timeout(AGENT_TIMEOUT);
    Some(
        *Gsi::open(port)
            .ok()?
            .client()
            .ok()?
            .request(&request)
            .ok()?
            .attribute(),
    )
}

fn mtu_bytes(code: u8) -> u32 {
    if matches!(code, 1..=5) {
        128 << code
    } else {
        0
    }
}

/// As verbs count.
fn speed_bit(speed: LinkSpeed) -> u8 {
    use LinkSpeed::*;
    let speeds = [Sdr, Ddr, Qdr, Fdr10, Fdr, Edr, Hdr, Ndr];
    speeds
        .iter()
        .rposition(|slower| *slower <= speed)
        .map_or(0, |bit| 1 << bit)
}
