//! Requests for a send queue.

#![forbid(unsafe_code)]

use super::memory::Extent;
use super::raw::{Action, Extra, SendWork, flag};
use super::slot::{Held, Slot};
use super::{AddressHandle, Buffer, QueuePair, RemoteMemory, VerbsError};

/// Work for a send queue. It owns its buffer, and `id` comes back in its completion.
#[derive(derive_more::Debug)]
#[debug("SendRequest({}, {:?}, {} bytes)", slot.id, slot.kind, slot.extent.bytes().len())]
pub struct SendRequest {
    pub(super) slot: Box<Slot>,
}

impl SendRequest {
    #[inline(always)]
    fn new(id: u64, mut slot: Box<Slot>, action: Action) -> SendRequest {
        let kind = action.encode(&mut slot.work);
        slot.begin(id, kind);
        (slot.work.flags, slot.extra) = (flag::SIGNALED, Extra::Nothing);
        SendRequest { slot }
    }

    /// Sends the buffer to the peer of a connected queue pair.
    #[inline]
    pub fn send(id: u64, buffer: Buffer) -> SendRequest {
        SendRequest::new(id, buffer.slot, Action::Send)
    }

    /// Sends the buffer from a datagram queue pair to queue pair `qp` of the port `to`.
    #[inline]
    pub fn datagram(id: u64, buffer: Buffer, to: &AddressHandle, qp: u32, qkey: u32) -> Self {
        let mut request = SendRequest::new(id, buffer.slot, Action::Datagram(to.token(), qp, qkey));
        request.slot.held = Some(Held::Handle(to.clone()));
        request
    }

    /// Copies the buffer into the peer's memory.
    #[inline]
    pub fn write(id: u64, buffer: Buffer, to: RemoteMemory) -> SendRequest {
        SendRequest::new(id, buffer.slot, Action::Write(to))
    }

    /// Fills the buffer, as long as it is, from the peer's memory.
    #[inline]
    pub fn read(id: u64, buffer: Buffer, from: RemoteMemory) -> SendRequest {
        SendRequest::new(id, buffer.slot, Action::Read(from))
    }

    /// Replaces the peer's word with `new` if it is `current`. The buffer, of 8 bytes, gets
    /// what it was.
    #[inline]
    pub fn compare_swap(id: u64, buffer: Buffer, at: RemoteMemory, current: u64, new: u64) -> Self {
        SendRequest::new(id, buffer.slot, Action::CompareSwap(at, current, new))
    }

    /// Adds to the peer's word. The buffer, of 8 bytes, gets what it was.
    #[inline]
    pub fn fetch_add(id: u64, buffer: Buffer, at: RemoteMemory, amount: u64) -> SendRequest {
        SendRequest::new(id, buffer.slot, Action::FetchAdd(at, amount))
    }

    /// Revokes the key of a local window of type 2.
    pub fn invalidate(id: u64, key: u32) -> SendRequest {
        SendRequest::new(id, Slot::new(Extent::none()), Action::Invalidate(key))
    }

    /// Spares the adapter a report: its completion comes with that of the next signalled request.
    /// The request that fills the queue is signalled regardless.
    #[inline]
    #[must_use]
    pub fn unsignalled(mut self) -> SendRequest {
        self.slot.work.flags &= !flag::SIGNALED;
        self
    }

    /// Wakes a receiver that waits for [`Notify::Solicited`](super::Notify::Solicited).
    #[inline]
    #[must_use]
    pub fn solicited(mut self) -> SendRequest {
        self.slot.work.flags |= flag::SOLICITED;
        self
    }

    /// Waits for the reads and atomics before it.
    #[inline]
    #[must_use]
    pub fn fenced(mut self) -> SendRequest {
        self.slot.work.flags |= flag::FENCE;
        self
    }

    /// Copies a short send or write into the queue, which spares the adapter a fetch.
    #[inline]
    #[must_use]
    pub fn inline(mut self) -> SendRequest {
        self.slot.work.flags |= flag::INLINE;
        self
    }

    /// Gives the receiver's completion a value. With it a write uses up a receive too.
    #[inline]
    #[must_use]
    pub fn with_immediate(mut self, value: u32) -> SendRequest {
        self.slot.extra = Extra::Immediate(value);
        self
    }

    /// Has a send revoke the key of the peer's window of type 2, in place of immediate data.
    #[must_use]
    pub fn invalidating(mut self, key: u32) -> SendRequest {
        self.slot.extra = Extra::Revoke(key);
        self
    }

    /// Its buffer, if it has one.
    pub fn into_buffer(self) -> Option<Buffer> {
        Buffer::of(self.slot)
    }

    /// Checks it against the queue pair that is to post it.
    #[inline(always)]
    pub(super) fn check(&mut self, on: &QueuePair) -> Result<(), VerbsError> {
        let Slot {
            extent,
            kind,
            extra,
            work,
            ..
        } = &*self.slot;
        let is_plain = (on.0.limits).is_plain(*kind, work.flags, extra, extent.segment().length);
        if is_plain && extent.domain().is_some_and(|domain| domain.is(on.domain())) {
            return Ok(());
        }
        complete(&mut self.slot, on)
    }

    /// Gives it a tag and a successor, for a post that follows before it moves again.
    #[inline(always)]
    pub(super) fn link(&mut self, tag: u64, qp: u32, next: *mut SendWork) -> *mut SendWork {
        let (work, segment) = (&mut self.slot.work, self.slot.extent.segment());
        (work.id, work.next, work.segments) = (tag, next, segment);
        // To some adapters a segment of no bytes means 2 GiB.
        work.segment_count = (segment.length != 0).into();
        self.slot.qp = qp;
        work
    }
}

#[inline(never)]
fn complete(slot: &mut Slot, on: &QueuePair) -> Result<(), VerbsError> {
    let (limits, length) = (&on.0.limits, slot.extent.segment().length);
    if let Some(domain) = slot.extent.domain() {
        on.domain().check_owns("buffer", domain)?;
    }
    limits.check_segment(length)?;
    limits.complete(&mut slot.work, slot.kind, slot.extra, length.into())?;
    match &slot.held {
        Some(Held::Handle(to)) => on.domain().check_owns("address handle", to.domain()),
        _ => Ok(()),
    }
}
