//! The functions of `iba/ib_gsi.h`, which documents them.
//!
//! # Safety
//! Handles and elements are looked up, not trusted. Any other pointer is null, or leads to
//! what the header says.

#![allow(unsafe_code)]

use std::ffi::{c_char, c_void};
use std::ptr::without_provenance_mut;

use madrigal::Class;

use super::abi::{Dgrm, PortSummary, ReceiveCallback, SendCallback, Status};
use super::element::{MAX_BUFFERS, Shape};
use super::failure::{self, fail};
use super::service::{self, Client};
use super::store::store;
use crate::boundary::cast::{Context, in_out, inputs, output, outputs};
use crate::boundary::guard;

type Handle = *mut c_void;

const OPENIB_OUI: u32 = 0x00_1405;
const INVALID: Status = Status::INVALID_PARAMETER;

#[inline]
fn status(body: impl FnOnce() -> Result<(), Status>) -> Status {
    guard(Status::ERROR, || body().err().unwrap_or(Status::SUCCESS))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn iba_gsi_register_class(
    class: u8,
    version: u8,
    flags: u32,
    is_sar: u8,
    context: *mut c_void,
    on_sent: Option<SendCallback>,
    on_receive: Option<ReceiveCallback>,
    out: *mut Handle,
) -> Status {
    // SAFETY: the caller's promise is the same.
    unsafe {
        iba_gsi_register_vendor_class(
            class, version, OPENIB_OUI, flags, is_sar, context, on_sent, on_receive, out,
        )
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn iba_gsi_register_vendor_class(
    class: u8,
    version: u8,
    oui: u32,
    flags: u32,
    is_sar: u8,
    context: *mut c_void,
    on_sent: Option<SendCallback>,
    on_receive: Option<ReceiveCallback>,
    out: *mut Handle,
) -> Status {
    status(|| {
        // SAFETY: the module's promise.
        let (Some(out), Some(on_receive)) = (unsafe { output(out) }, on_receive) else {
            return Err(fail(
                INVALID,
                "the receive callback or the handle's place is NULL",
            ));
        };
        let (class, is_sar, context) = (Class(class), is_sar != 0, Context::new(context));
        let client = Client {
            class,
            version,
            oui,
            flags,
            is_sar,
            context,
            on_sent,
            on_receive,
        };
        service::register(client, |handle| {
            _ = out.write(without_provenance_mut(handle))
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn iba_gsi_deregister_class(service: Handle) -> Status {
    status(|| service::deregister(service.addr()))
}

/// # Safety
/// The module's promise.
unsafe fn create_pool(
    service: Handle,
    count: u32,
    (sizes, buffers): (*const u32, u32),
    context_size: u32,
    out: *mut Handle,
    can_grow: bool,
) -> Status {
    status(|| {
        let mut store = store();
        let buffers = buffers as usize;
        if !store.services.contains_key(&service.addr()) || buffers == 0 {
            return Err(INVALID);
        }
        if buffers > MAX_BUFFERS {
            return Err(Status::INSUFFICIENT_RESOURCES);
        }
        // SAFETY: the module's promise.
        let (sizes, out) = unsafe { inputs(sizes, buffers).zip(output(out)) }.ok_or(INVALID)?;
        let shape = Shape::new(sizes, context_size).ok_or(Status::INSUFFICIENT_RESOURCES)?;
        out.write(without_provenance_mut(
            store.create_pool(shape, count, can_grow)?,
        ));
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn iba_gsi_create_dgrm_pool(
    service: Handle,
    count: u32,
    buffers: u32,
    sizes: *const u32,
    context_size: u32,
    out: *mut Handle,
) -> Status {
    // SAFETY: the module's promise.
    unsafe { create_pool(service, count, (sizes, buffers), context_size, out, false) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn iba_gsi_create_growable_dgrm_pool(
    service: Handle,
    count: u32,
    buffers: u32,
    sizes: *const u32,
    context_size: u32,
    out: *mut Handle,
) -> Status {
    // SAFETY: the module's promise.
    unsafe { create_pool(service, count, (sizes, buffers), context_size, out, true) }
}

#[unsafe(no_mangle)]
extern "C" fn iba_gsi_destroy_dgrm_pool(pool: Handle) -> Status {
    status(|| store().destroy_pool(pool.addr()))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn iba_gsi_dgrm_pool_get(
    pool: Handle,
    count: *mut u32,
    out: *mut *mut Dgrm,
) -> Status {
    status(|| {
        // SAFETY: the module's promise.
        let (count, out) = unsafe { in_out(count).zip(output(out)) }.ok_or(INVALID)?;
        let list;
        (list, *count) = store().get(pool.addr(), *count)?;
        out.write(list);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn iba_gsi_dgrm_pool_put(list: *mut Dgrm) -> Status {
    status(|| store().put(list))
}

#[unsafe(no_mangle)]
extern "C" fn iba_gsi_dgrm_pool_count(pool: Handle) -> u32 {
    guard(0, || {
        store()
            .pools
            .get(&pool.addr())
            .map_or(0, |pool| pool.free.len() as u32)
    })
}

#[unsafe(no_mangle)]
extern "C" fn iba_gsi_dgrm_pool_total(pool: Handle) -> u32 {
    guard(0, || {
        store().pools.get(&pool.addr()).map_or(0, |pool| pool.total)
    })
}

#[unsafe(no_mangle)]
extern "C" fn iba_gsi_dgrm_pool_grow(pool: Handle, count: u32) -> Status {
    status(|| store().grow_pool(pool.addr(), count))
}

#[unsafe(no_mangle)]
extern "C" fn iba_gsi_dgrm_pool_grow_as_needed(pool: Handle, low_water: u32, most: u32, step: u32) {
    guard((), || {
        store().grow_pool_as_needed(pool.addr(), low_water, most, step)
    });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn iba_gsi_post_send(service: Handle, list: *mut Dgrm) -> Status {
    status(|| store().post(service.addr(), list))
}

#[unsafe(no_mangle)]
extern "C" fn iba_gsi_dgrm_len(list: *mut Dgrm, class_header: u32) -> u32 {
    guard(None, || {
        store().coalesce(list, class_header as usize, |_| {})
    })
    .unwrap_or(0) as u32
}

#[unsafe(no_mangle)]
unsafe extern "C" fn iba_gsi_coalesce_dgrm(
    list: *mut Dgrm,
    buffer: *mut *mut u8,
    class_header: u32,
) -> u32 {
    let body = || {
        let (mut store, class_header) = (store(), class_header as usize);
        // SAFETY: the module's promise.
        let buffer = unsafe { in_out(buffer) }?;
        let size = store.coalesce(list, class_header, |_| {})?;
        if buffer.is_null() {
            // SAFETY: malloc takes any size.
            *buffer = unsafe { libc::malloc(size) }.cast();
        }
        // SAFETY: it was just allocated, or C promises room for what `iba_gsi_dgrm_len` gives.
        if let Some(room) = unsafe { outputs(*buffer, size) } {
            let mut at = 0;
            store.coalesce(list, class_header, |bytes| {
                room[at..at + bytes.len()].write_copy_of_slice(bytes);
                at += bytes.len();
            });
        }
        Some(size as u32)
    };
    guard(None, body).unwrap_or(0)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn iba_gsi_coalesce_dgrm2(
    list: *mut Dgrm,
    buffer: *mut *mut u8,
    class_header: u32,
    _hints: u32,
) -> u32 {
    // SAFETY: the caller's promise is the same.
    unsafe { iba_gsi_coalesce_dgrm(list, buffer, class_header) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn iba_gsi_query_ports(
    service: Handle,
    out: *mut PortSummary,
    count: *mut u32,
) -> Status {
    status(|| {
        // SAFETY: the module's promise.
        let count = unsafe { in_out(count) }.ok_or(INVALID)?;
        let ports = service::query_ports(service.addr())?;
        // SAFETY: the module's promise.
        let room = unsafe { outputs(out, ports.len().min(*count as usize)) }.ok_or(INVALID)?;
        let fits = ports.len() == room.len();
        *count = ports.len() as u32;
        for (place, port) in room.iter_mut().zip(ports) {
            place.write(port);
        }
        fits.then_some(()).ok_or(Status::OVERRUN)
    })
}

#[unsafe(no_mangle)]
extern "C" fn iba_gsi_last_error() -> *const c_char {
    failure::message()
}
