//! `WV_DEVICE_ATTRIBUTES` and `WV_PORT_ATTRIBUTES`.

#![forbid(unsafe_code)]

use std::time::Duration;

use madrigal::verbs::{Atomicity, DeviceLimits, PortLimits};
use madrigal::wire::{LinkSpeed, PortInfo};
use madrigal::{Destination, Device, DeviceError, LinkLayer, Options, Port, Request};

use crate::boundary::ports::open_gsi;

const PORT_ACTIVE_EVENT: u32 = 0x400;
const SYSTEM_IMAGE_GUID: u32 = 0x800;
/// Batches are counted here, for any device.
const BATCH_NOTIFY_CQ: u32 = 0x4000;
/// The flags that have the same bits in libibverbs, less that for alternate paths.
const SAME_AS_IN_VERBS: u32 = 0x3fe7;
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
    max_region_bytes: usize,
    /// From MaxQp to MaxSrqSge.
    object_limits: [usize; 21],
    max_pkeys: usize,
    device_type: u32,
    local_ack_delay: u8,
    port_count: u8,
}

impl DeviceAttributes {
    pub fn of(device: &Device) -> Result<DeviceAttributes, DeviceError> {
        let info = device.query()?;
        let pkeys = device.ports().next().map(|port| port.pkeys()).transpose()?;
        let limits = crate::verbs::open(device).and_then(|verbs| verbs.limits());
        Ok(DeviceAttributes {
            firmware: firmware_number(&info.firmware).unwrap_or(0),
            node_guid: info.node_guid.0.to_be(),
            system_image_guid: info.system_image_guid.0.to_be(),
            vendor_id: info.vendor_id,
            vendor_part_id: info.device_id.into(),
            hardware_version: info.hardware_revision,
            max_pkeys: pkeys.map_or(0, |pkeys| pkeys.len()),
            device_type: DEVICE_INFINIBAND,
            port_count: info.port_count,
            ..DeviceAttributes::of_limits(&limits.unwrap_or_default())
        })
    }

    /// Without verbs, all of them are 0.
    fn of_limits(it: &DeviceLimits) -> DeviceAttributes {
        let (inline_send, fast_regions) = (0, 0);
        let counts = [
            it.max_queue_pairs,
            it.max_requests,
            it.max_segments,
            it.max_completion_queues,
            it.max_completions,
            it.max_regions,
            it.max_domains,
            it.max_responder_resources,
            it.max_total_responder_resources,
            it.max_initiator_depth,
            inline_send,
            it.max_windows,
            it.max_multicast_groups,
            it.max_group_members,
            it.max_total_group_members,
            it.max_address_handles,
            fast_regions,
            fast_regions,
            it.max_shared_queues,
            it.max_shared_requests,
            it.max_shared_segments,
        ];
        let batches = u32::from(it.max_completions != 0) * BATCH_NOTIFY_CQ;
        DeviceAttributes {
            capabilities: PORT_ACTIVE_EVENT
                | SYSTEM_IMAGE_GUID
                | batches
                | it.capability_flags & SAME_AS_IN_VERBS,
            atomics: match it.atomicity {
                Atomicity::Device => 1,
                Atomicity::Global => 2,
                _ => 0,
            },
            page_sizes: it.page_sizes as u32,
            max_region_bytes: it.max_region_bytes.try_into().unwrap_or(usize::MAX),
            object_limits: counts.map(|count| count as usize),
            local_ack_delay: it.ack_delay,
            ..DeviceAttributes::default()
        }
    }
}

/// Packs "20.39.1002" into 16 bits a number.
fn firmware_number(text: &str) -> Option<u64> {
    let parse = |number: &str| number.parse::<u16>().ok().map(u64::from);
    match text.split('.').map(parse).collect::<Option<Vec<_>>>()?[..] {
        [major, minor, sub_minor] => Some(major << 32 | minor << 16 | sub_minor),
        _ => None,
    }
}

/// Values of `WV_PORT_TRANSPORT`.
const TRANSPORT_IB: u8 = 0;
const TRANSPORT_ROCE: u8 = 2;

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
    transport: u8,
    extended_speed: u8,
    link_encoding: u8,
}

impl PortAttributes {
    pub fn of(port: &Port) -> Result<PortAttributes, DeviceError> {
        let now = port.query()?;
        let has_agent = now.link_layer == LinkLayer::InfiniBand;
        let limits = crate::verbs::open(port.device()).and_then(|it| it.port_limits(port.number()));
        let mut limits = limits.unwrap_or_default();
        if let Some(info) = has_agent.then(|| ask_agent(port)).flatten() {
            take_from_agent(&mut limits, &info);
        }
        Ok(PortAttributes {
            capabilities: now.capability_mask,
            state: u8::from(now.state).into(),
            max_mtu: limits.max_mtu,
            active_mtu: limits.active_mtu,
            gid_table_length: match limits.gid_table_length {
                0 => port.gids()?.len() as u32,
                known => known,
            },
            max_message_size: limits.max_message_bytes,
            bad_pkeys: limits.pkey_violations,
            qkey_violations: limits.qkey_violations,
            pkey_table_length: port.pkeys()?.len().try_into().unwrap_or(u16::MAX),
            lid: now.lid.0.to_be(),
            sm_lid: now.sm_lid.0.to_be(),
            lmc: now.lmc,
            max_vls: limits.vl_capability,
            sm_sl: now.sm_sl,
            subnet_timeout: limits.subnet_timeout,
            init_type_reply: limits.init_type_reply,
            active_width: now.width.map_or(0, u8::from),
            active_speed: now.speed.map_or(0, speed_bit),
            physical_state: now.physical_state.into(),
            transport: if has_agent {
                TRANSPORT_IB
            } else {
                TRANSPORT_ROCE
            },
            // PortInfo's extended speeds start at FDR, which is the fifth bit of verbs' speeds.
            extended_speed: now.speed.map_or(0, speed_bit) >> 4,
            link_encoding: (now.speed == Some(LinkSpeed::Fdr10)).into(),
        })
    }
}

/// The agent knows these also where there are no verbs.
fn take_from_agent(limits: &mut PortLimits, info: &PortInfo) {
    limits.max_mtu = mtu_bytes(info.mtu_cap());
    limits.active_mtu = mtu_bytes(info.neighbor_mtu());
    limits.pkey_violations = info.p_key_violations().into();
    limits.qkey_violations = info.q_key_violations().into();
    limits.vl_capability = info.vl_cap();
    limits.subnet_timeout = info.subnet_timeout();
    limits.init_type_reply = info.init_type_reply();
}

fn ask_agent(port: &Port) -> Option<PortInfo> {
    let request = Request::get::<PortInfo>(Destination::directed(&[])?)
        .modifier(port.number().into())
        .timeout(AGENT_TIMEOUT);
    let gsi = open_gsi(std::slice::from_ref(port), Options::default()).ok()?;
    Some(*gsi.client().ok()?.request(&request).ok()?.attribute())
}

fn mtu_bytes(code: u8) -> u32 {
    match code {
        1..=5 => 128 << code,
        _ => 0,
    }
}

/// As in `ibv_port_attr`'s `active_speed`.
fn speed_bit(speed: LinkSpeed) -> u8 {
    use LinkSpeed::*;
    let speeds = [Sdr, Ddr, Qdr, Fdr10, Fdr, Edr, Hdr, Ndr];
    let bit = speeds.iter().rposition(|slower| *slower <= speed);
    bit.map_or(0, |bit| 1 << bit)
}
