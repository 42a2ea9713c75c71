//! The attributes of a device and its ports.

#![allow(unsafe_code)]

use std::ffi::{c_int, c_uint};
use std::mem::offset_of;
use std::ptr;

use madrigal_device::Port;
use madrigal_device::verbs::Atomicity;
use madrigal_wire::{Gid, LinkSpeed};
use nix::errno::Errno;

use crate::attributes::int;
use crate::bindings::*;
use crate::call::{Result, code, errno, guard, number};
use crate::context::Context;
use crate::devices::c_text;
use crate::handle::{Handle, Out, store};

const LINK_LAYER_INFINIBAND: u8 = 1;

fn port(context: &Handle<Context>, number: impl TryInto<u8>) -> Result<Port> {
    let number = number.try_into().map_err(|_| Errno::EINVAL)?;
    context.get()?.verbs.device().port(number).map_err(errno)
}

fn entry<T: Copy>(table: &[T], index: impl TryInto<usize>) -> Result<T> {
    let found = index.try_into().ok().and_then(|index| table.get(index));
    found.copied().ok_or(Errno::EINVAL)
}

fn gid(port: &Port, index: impl TryInto<usize>) -> Result<Gid> {
    entry(&port.gids().map_err(errno)?, index)
}

#[unsafe(no_mangle)]
pub extern "C" fn ibv_query_device(
    context: Handle<Context>,
    out: Out<'_, ibv_device_attr>,
) -> c_int {
    code(|| {
        let verbs = &context.get()?.verbs;
        let (info, limits) = (
            verbs.device().query().map_err(errno)?,
            verbs.limits().map_err(errno)?,
        );
        let attributes = ibv_device_attr {
            fw_ver: c_text(&info.firmware),
            node_guid: info.node_guid.0.to_be(),
            sys_image_guid: info.system_image_guid.0.to_be(),
            vendor_id: info.vendor_id,
            vendor_part_id: info.device_id.into(),
            hw_ver: info.hardware_revision,
            phys_port_cnt: info.port_count,
            device_cap_flags: limits.capability_flags,
            atomic_cap: match limits.atomicity {
                Atomicity::Device => IBV_ATOMIC_HCA,
                Atomicity::Global => IBV_ATOMIC_GLOB,
                _ => IBV_ATOMIC_NONE,
            },
            page_size_cap: limits.page_sizes,
            max_mr_size: limits.max_region_bytes,
            max_mr: int(limits.max_regions),
            max_mw: int(limits.max_windows),
            max_pd: int(limits.max_domains),
            max_ah: int(limits.max_address_handles),
            max_qp: int(limits.max_queue_pairs),
            max_qp_wr: int(limits.max_requests),
            max_sge: int(limits.max_segments),
            max_sge_rd: int(limits.max_segments),
            max_cq: int(limits.max_completion_queues),
            max_cqe: int(limits.max_completions),
            max_srq: int(limits.max_shared_queues),
            max_srq_wr: int(limits.max_shared_requests),
            max_srq_sge: int(limits.max_shared_segments),
            max_qp_rd_atom: int(limits.max_responder_resources),
            max_res_rd_atom: int(limits.max_total_responder_resources),
            max_qp_init_rd_atom: int(limits.max_initiator_depth),
            max_pkeys: limits.max_pkeys,
            local_ca_ack_delay: limits.ack_delay,
            ..Default::default()
        };
        store(out, attributes)
    })
}

fn mtu_code(bytes: u32) -> ibv_mtu {
    (bytes / 128).trailing_zeros()
}

/// The field has eight bits, so Linux shows a faster link as NDR.
fn speed_code(speed: LinkSpeed) -> u8 {
    match speed {
        LinkSpeed::Ddr => 2,
        LinkSpeed::Qdr => 4,
        LinkSpeed::Fdr10 => 8,
        LinkSpeed::Fdr => 16,
        LinkSpeed::Edr => 32,
        LinkSpeed::Hdr => 64,
        LinkSpeed::Ndr | LinkSpeed::Xdr => 128,
        _ => 1,
    }
}

/// An older program's struct ends after `flags`. A newer one has zeroed the rest.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ibv_query_port(
    context: Handle<Context>,
    number: u8,
    out: *mut u8,
) -> c_int {
    code(|| {
        let now = port(&context, number)?.query().map_err(errno)?;
        let limits = context.get()?.verbs.port_limits(number).map_err(errno)?;
        let attributes = ibv_port_attr {
            state: u8::from(now.state).into(),
            phys_state: now.physical_state.into(),
            lid: now.lid.0,
            lmc: now.lmc,
            sm_lid: now.sm_lid.0,
            sm_sl: now.sm_sl,
            port_cap_flags: now.capability_mask,
            // A port that is down shows 4x SDR.
            active_width: now.width.map_or(2, u8::from),
            active_speed: now.speed.map_or(1, speed_code),
            link_layer: LINK_LAYER_INFINIBAND,
            flags: now.needs_grh.into(),
            max_mtu: mtu_code(limits.max_mtu),
            active_mtu: mtu_code(limits.active_mtu),
            max_msg_sz: limits.max_message_bytes,
            gid_tbl_len: int(limits.gid_table_length),
            pkey_tbl_len: limits.pkey_table_length,
            bad_pkey_cntr: limits.pkey_violations,
            qkey_viol_cntr: limits.qkey_violations,
            max_vl_num: limits.vl_capability,
            subnet_timeout: limits.subnet_timeout,
            init_type_reply: limits.init_type_reply,
            port_cap_flags2: 0,
        };
        let out = ptr::NonNull::new(out).ok_or(Errno::EINVAL)?;
        let length = offset_of!(ibv_port_attr, port_cap_flags2);
        // SAFETY: every version of the struct has these bytes.
        unsafe {
            out.as_ptr()
                .copy_from((&raw const attributes).cast(), length)
        };
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn ibv_query_gid(
    context: Handle<Context>,
    at: u8,
    index: c_int,
    out: Out<'_, [u8; 16]>,
) -> c_int {
    number(|| store(out, gid(&port(&context, at)?, index)?.0).map(|()| 0))
}

/// Every GID has type 0, which is InfiniBand's.
#[unsafe(no_mangle)]
extern "C" fn ibv_query_gid_type(
    context: Handle<Context>,
    at: u8,
    index: c_uint,
    out: Out<'_, c_uint>,
) -> c_int {
    number(|| {
        gid(&port(&context, at)?, index)
            .and_then(|_| store(out, 0))
            .map(|()| 0)
    })
}

/// The entry of a GID, unless its place in the table is empty.
fn gid_entry(port: &Port, index: u32, gid: Gid) -> Option<ibv_gid_entry> {
    (gid.0[8..] != [0; 8]).then(|| ibv_gid_entry {
        gid: ibv_gid { raw: gid.0 },
        gid_index: index,
        port_num: port.number().into(),
        ..Default::default()
    })
}

fn check_entry_form(flags: u32, size: usize) -> Result<()> {
    let is_known = flags == 0 && size >= size_of::<ibv_gid_entry>();
    is_known.then_some(()).ok_or(Errno::EINVAL)
}

#[unsafe(no_mangle)]
extern "C" fn _ibv_query_gid_ex(
    context: Handle<Context>,
    at: u32,
    index: u32,
    out: Out<'_, ibv_gid_entry>,
    flags: u32,
    size: usize,
) -> c_int {
    code(|| {
        check_entry_form(flags, size)?;
        let port = port(&context, at)?;
        store(
            out,
            gid_entry(&port, index, gid(&port, index)?).ok_or(Errno::ENODATA)?,
        )
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn _ibv_query_gid_table(
    context: Handle<Context>,
    out: *mut ibv_gid_entry,
    most: usize,
    flags: u32,
    size: usize,
) -> isize {
    let count = guard(|| {
        check_entry_form(flags, size)?;
        let mut entries = Vec::new();
        for port in context.get()?.verbs.device().ports() {
            let gids = (0..).zip(port.gids().map_err(errno)?);
            entries.extend(gids.filter_map(|(index, gid)| gid_entry(&port, index, gid)));
        }
        if out.is_null() || entries.len() > most {
            return Err(Errno::EINVAL);
        }
        for (index, entry) in entries.iter().enumerate() {
            // SAFETY: the array has `most` entries of `size` bytes, which is at least ours.
            unsafe { out.byte_add(index * size).write_unaligned(*entry) };
        }
        Ok(entries.len() as isize)
    });
    count.unwrap_or_else(|errno| -(errno as isize))
}

#[unsafe(no_mangle)]
extern "C" fn ibv_query_pkey(
    context: Handle<Context>,
    at: u8,
    index: c_int,
    out: Out<'_, u16>,
) -> c_int {
    number(|| {
        let pkeys = port(&context, at)?.pkeys().map_err(errno)?;
        store(out, entry(&pkeys, index)?.to_be()).map(|()| 0)
    })
}

#[unsafe(no_mangle)]
extern "C" fn ibv_get_pkey_index(context: Handle<Context>, at: u8, pkey: u16) -> c_int {
    number(|| {
        let pkeys = port(&context, at)?.pkeys().map_err(errno)?;
        let index = pkeys.iter().position(|own| own.to_be() == pkey);
        index.map(|index| index as c_int).ok_or(Errno::ENOENT)
    })
}
