//! Shared receive queues.

use std::sync::Arc;

use super::completions::mdg_queue_info;
use super::memory::mdg_pd;
use crate::boundary::Out;
use crate::native::{Handle, Lookup, call, create, handle, mdg_result, query, size};
use crate::verbs::Shared;

/// A shared receive queue: receives for any number of queue pairs.
pub struct mdg_srq;
handle!(queue mdg_srq => Arc<Shared>);

/// Makes a queue for `entries` receives of up to `segments` each.
///
/// Ownership: free `*srq`. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_srq_new(
    pd: *mut mdg_pd,
    entries: u32,
    segments: u32,
    srq: Out<*mut mdg_srq>,
) -> mdg_result {
    create(srq, "srq", || {
        Ok(Arc::new(Shared::new(&pd.get()?, entries, segments)?))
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
pub extern "C" fn mdg_srq_query(srq: *mut mdg_srq, info: Out<mdg_queue_info>) -> mdg_result {
    query(info, "info", || {
        let queue = &srq.get()?.verbs;
        let now = queue.query()?;
        Ok(mdg_queue_info {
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
    call(|| Ok(srq.get()?.modify(entries, limit)?))
}
