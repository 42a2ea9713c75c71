//! The caller's memory, on its way to the adapter. The types here carry the caller's promise,
//! so that the code which checks a request needs no `unsafe`.

#![allow(unsafe_code)]

use std::ffi::c_void;

use madrigal::verbs::{
    Access, MemoryWindow, ProtectionDomain, QueuePair, SharedReceiveQueue, VerbsError,
};
use madrigal_device::verbs::raw::{
    PostError, ReceiveWork, Registration, Segment, SendWork, WindowRange,
};

use crate::boundary::cast;

/// Memory that may be registered.
pub struct Memory {
    start: *mut u8,
    length: usize,
}

impl Memory {
    /// `None` if it is null, empty or impossible.
    ///
    /// # Safety
    /// It is C's, and stays mapped while it is registered.
    pub unsafe fn new(start: *mut c_void, length: usize) -> Option<Memory> {
        let is_possible =
            !start.is_null() && length != 0 && start.addr().checked_add(length).is_some();
        is_possible.then_some(Memory {
            start: start.cast(),
            length,
        })
    }

    pub(super) fn range(&self) -> std::ops::Range<usize> {
        self.start.addr()..self.start.addr() + self.length
    }

    pub(super) fn register(
        self,
        domain: &ProtectionDomain,
        access: Access,
    ) -> Result<Registration, VerbsError> {
        // SAFETY: the promise made to `new`; Rust has no reference to C's memory.
        unsafe { domain.register_raw(self.start, self.length, access) }
    }
}

/// The segments of a work request.
#[derive(Clone, Copy)]
pub struct Segments<'a>(&'a [Segment]);

impl<'a> Segments<'a> {
    /// `None` as for [`cast::inputs`].
    ///
    /// # Safety
    /// As for [`cast::inputs`]. What they name is C's, which leaves it to the adapter, with the
    /// request's address handle, until the request has completed.
    #[inline]
    pub unsafe fn new(first: *const Segment, count: usize) -> Option<Segments<'a>> {
        // SAFETY: the caller's promise.
        unsafe { cast::inputs(first, count) }.map(Segments)
    }

    #[inline]
    pub(super) fn list(self) -> &'a [Segment] {
        self.0
    }
}

/// Each function takes only what [`work`](super::work) has built from [`Segments`] that still
/// live, and has checked against the queue.
pub(super) mod post {
    use super::*;

    #[inline]
    pub fn sends(pair: &QueuePair, chain: &mut [SendWork]) -> Result<(), PostError> {
        // SAFETY: as the module says. C's completion queues are only ever used raw.
        unsafe { pair.post_send_raw(chain) }
    }

    #[inline]
    pub fn receives(pair: &QueuePair, chain: &mut [ReceiveWork]) -> Result<(), PostError> {
        // SAFETY: as above.
        unsafe { pair.post_receive_raw(chain) }
    }

    #[inline]
    pub fn shared(queue: &SharedReceiveQueue, chain: &mut [ReceiveWork]) -> Result<(), PostError> {
        // SAFETY: as above.
        unsafe { queue.post_receive_raw(chain) }
    }

    /// `range` names a registration that the caller has locked, or none.
    pub fn binding(
        pair: &QueuePair,
        window: &MemoryWindow,
        id: u64,
        flags: u32,
        range: WindowRange,
    ) -> Result<u32, VerbsError> {
        // SAFETY: as above.
        unsafe { pair.bind_window_raw(window, id, flags, range) }
    }
}
