//! The functions of `iba/ib_gsi.h`, which documents them.
//!
//! Handles and elements are looked up, not trusted.

#![allow(unsafe_code)]

use std::ffi::{c_char, c_void};
use std::ptr::without_provenance_mut;

use madrigal::Class;

use super::abi::{Dgrm, PortSummary, ReceiveCallback, SendCallback, Status};
use super::client::Client;
use super::element::{MAX_BUFFERS, Shape};
use super::failure::{self, fail};
use super::service;
use super::store::{Pool, store};
use crate::boundary::pointers::slice_mut;
use crate::boundary::{Argument, Context, In, InOut, Out, guard};

type Handle = *mut c_void;

const OPENIB_OUI: u32 = 0x00_1405;
const INVALID: Status = Status::INVALID_PARAMETER;

/// IbAccess has one code for any bad pointer, so the code stands for the argument.
impl Argument for Status {
    type Error = Status;

    fn refusal(self) -> Status {
        self
    }
}

#[inline]
fn status(body: impl FnOnce() -> Result<(), Status>) -> Status {
    guard(Status::ERROR, || body().err().unwrap_or(Status::SUCCESS))
}

#[unsafe(no_mangle)]
extern "C" fn iba_gsi_register_class(
    class: u8,
    version: u8,
    flags: u32,
    is_sar: u8,
    context: *mut c_void,
    on_sent: Option<SendCallback>,
    on_receive: Option<ReceiveCallback>,
    out: Out<Handle>,
) -> Status {
    iba_gsi_register_vendor_class(
        class, version, OPENIB_OUI, flags, is_sar, context, on_sent, on_receive, out,
    )
}

#[unsafe(no_mangle)]
extern "C" fn iba_gsi_register_vendor_class(
    class: u8,
    version: u8,
    oui: u32,
    flags: u32,
    is_sar: u8,
    context: *mut c_void,
    on_sent: Option<SendCallback>,
    on_receive: Option<ReceiveCallback>,
    out: Out<Handle>,
) -> Status {
    status(|| {
        let (Some(out), Some(on_receive)) = (out.optional(), on_receive) else {
            let reason = "the receive callback or the handle's place is NULL";
            return Err(fail(INVALID, reason));
        };
        let client = Client {
            class: Class(class),
            version,
            oui,
            flags,
            is_sar: is_sar != 0,
            context: Context::new(context),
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

fn create_pool(
    service: Handle,
    count: u32,
    (sizes, buffers): (In<u32>, u32),
    context_size: u32,
    out: Out<Handle>,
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
        let (sizes, out) = (sizes.array(buffers, INVALID)?, out.get(INVALID)?);
        let shape = Shape::new(sizes, context_size).ok_or(Status::INSUFFICIENT_RESOURCES)?;
        let pool = Pool {
            shape,
            can_grow,
            free: Vec::new(),
            total: 0,
        };
        out.write(without_provenance_mut(store.create_pool(pool, count)?));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn iba_gsi_create_dgrm_pool(
    service: Handle,
    count: u32,
    buffers: u32,
    sizes: In<u32>,
    context_size: u32,
    out: Out<Handle>,
) -> Status {
    create_pool(service, count, (sizes, buffers), context_size, out, false)
}

#[unsafe(no_mangle)]
extern "C" fn iba_gsi_create_growable_dgrm_pool(
    service: Handle,
    count: u32,
    buffers: u32,
    sizes: In<u32>,
    context_size: u32,
    out: Out<Handle>,
) -> Status {
    create_pool(service, count, (sizes, buffers), context_size, out, true)
}

#[unsafe(no_mangle)]
extern "C" fn iba_gsi_destroy_dgrm_pool(pool: Handle) -> Status {
    status(|| store().destroy_pool(pool.addr()))
}

#[unsafe(no_mangle)]
extern "C" fn iba_gsi_dgrm_pool_get(
    pool: Handle,
    count: InOut<u32>,
    out: Out<*mut Dgrm>,
) -> Status {
    status(|| {
        let (count, out) = (count.get(INVALID)?, out.get(INVALID)?);
        let (list, length) = store().get(pool.addr(), *count)?;
        *count = length;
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
    let free = |pool: &Pool| pool.free.len() as u32;
    guard(0, || store().pools.get(&pool.addr()).map_or(0, free))
}

#[unsafe(no_mangle)]
extern "C" fn iba_gsi_dgrm_pool_total(pool: Handle) -> u32 {
    let total = |pool: &Pool| pool.total;
    guard(0, || store().pools.get(&pool.addr()).map_or(0, total))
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
extern "C" fn iba_gsi_post_send(service: Handle, list: *mut Dgrm) -> Status {
    status(|| store().post(service.addr(), list))
}

#[unsafe(no_mangle)]
extern "C" fn iba_gsi_dgrm_len(list: *mut Dgrm, class_header: u32) -> u32 {
    let length = || store().coalesce(list, class_header as usize, |_| {});
    guard(None, length).unwrap_or(0) as u32
}

#[unsafe(no_mangle)]
extern "C" fn iba_gsi_coalesce_dgrm(
    list: *mut Dgrm,
    buffer: InOut<*mut u8>,
    class_header: u32,
) -> u32 {
    let body = || {
        let (mut store, class_header) = (store(), class_header as usize);
        let buffer = buffer.get(INVALID).ok()?;
        let size = store.coalesce(list, class_header, |_| {})?;
        if buffer.is_null() {
            // SAFETY: malloc takes any size, and its failure is a null pointer, which is checked below.
            *buffer = unsafe { libc::malloc(size) }.cast();
        }
        // SAFETY: malloc gave `size` bytes, or the header has C give as many as `iba_gsi_dgrm_len`.
        if let Some(room) = unsafe { slice_mut(*buffer, size) } {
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
extern "C" fn iba_gsi_coalesce_dgrm2(
    list: *mut Dgrm,
    buffer: InOut<*mut u8>,
    class_header: u32,
    _hints: u32,
) -> u32 {
    iba_gsi_coalesce_dgrm(list, buffer, class_header)
}

#[unsafe(no_mangle)]
extern "C" fn iba_gsi_query_ports(
    service: Handle,
    out: Out<PortSummary>,
    count: InOut<u32>,
) -> Status {
    status(|| {
        let count = count.get(INVALID)?;
        let ports = service::query_ports(service.addr())?;
        let room = out.array(ports.len().min(*count as usize), INVALID)?;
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
