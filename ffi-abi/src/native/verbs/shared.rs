//! Shared receive queues.

#![allow(unsafe_code)]

use std::sync::Arc;

use super::completions::mdg_queue_info;
use super::memory::mdg_pd;
use crate::boundary::cast;
use crate::native::arguments::{Handle, Required, handle};
use crate::native::result::{call, mdg_result};
use crate::native::sized::{Output, size};
use crate::verbs::Shared;

/// A shared receive queue: receives for any number of queue pairs.
pub struct mdg_srq;
handle!(mdg_srq => Arc<Shared>);

/// Makes a queue for `entries` receives of up to `segments` each.
///
/// Ownership: free `*srq`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mdg_srq_new(
    pd: *mut mdg_pd,
    entries: u32,
    segments: u32,
    srq: *mut *mut mdg_srq,
) -> mdg_result {
    call(|| {
        // SAFETY: the header's rules.
        let out = unsafe { cast::output(srq) }.required("srq")?;
        Handle::publish(
            Arc::new(Shared::new(&Handle::object(pd)?, entries, segments)?),
            out,
        )
    })
}

/// Its receives stay posted until its queue pairs have been freed too.
///
/// Ownership: ends the handle. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_srq_free(srq: *mut mdg_srq) -> mdg_result {
    Handle::release(srq)
}

/// Ownership: nothing is kept. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mdg_srq_query(srq: *mut mdg_srq, info: *mut mdg_queue_info) -> mdg_result {
    call(|| {
        // SAFETY: the header's rules.
        let (out, queue) = (
            unsafe { Output::new(info, "info") }?,
            &Handle::object(srq)?.verbs,
        );
        let now = queue.query()?;
        out.fill(mdg_queue_info {
            size: size::<mdg_queue_info>(),
            entries: now.receives,
            id: queue.id(),
            segments: now.segments,
            limit: now.limit,
        })
    })
}

/// Grows it to `entries`, if that is more, and asks for one MDG_EVENT_SRQ_LOW when fewer than
/// `limit` receives are left.
///
/// Ownership: nothing is kept. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_srq_modify(srq: *mut mdg_srq, entries: u32, limit: u32) -> mdg_result {
    call(|| Ok(Handle::object(srq)?.modify(entries, limit)?))
}
