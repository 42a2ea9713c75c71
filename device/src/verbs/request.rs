//! Requests for a send queue.

#![forbid(unsafe_code)]

use super::raw::{Action, Extra, Segment, SendWork, flag};
use super::tracker::{Held, Slot};
use super::{AddressHandle, Buffer, QueuePair, RemoteMemory, VerbsError};

/// Work for a send queue. It owns its buffer, and `id` comes back in its completion.
#[derive(Debug)]
pub struct SendRequest {
    id: u64,
    buffer: Option<Buffer>,
    action: Action<AddressHandle>,
    flags: u32,
    extra: Extra,
}

impl SendRequest {
    #[inline]
    fn new(id: u64, buffer: Option<Buffer>, action: Action<AddressHandle>) -> SendRequest {
        SendRequest {
            id,
            buffer,
            action,
            flags: flag::SIGNALED,
            extra: Extra::Nothing,
        }
    }

    /// Sends the buffer to the peer of a connected queue pair.
    #[inline]
    pub fn send(id: u64, buffer: Buffer) -> SendRequest {
        SendRequest::new(id, Some(buffer), Action::Send)
    }

    /// Sends the buffer from a datagram queue pair to queue pair `qp` of the port `to`.
    #[inline]
    pub fn datagram(id: u64, buffer: Buffer, to: &AddressHandle, qp: u32, qkey: u32) -> Self {
        SendRequest::new(id, Some(buffer), Action::Datagram(to.clone(), qp, qkey))
    }

    /// Copies the buffer into the peer's memory.
    #[inline]
    pub fn write(id: u64, buffer: Buffer, to: RemoteMemory) -> SendRequest {
        SendRequest::new(id, Some(buffer), Action::Write(to))
    }

    /// Fills the buffer, as long as it is, from the peer's memory.
    #[inline]
    pub fn read(id: u64, buffer: Buffer, from: RemoteMemory) -> SendRequest {
        SendRequest::new(id, Some(buffer), Action::Read(from))
    }

    /// Replaces the peer's word with `new` if it is `current`. The buffer, of 8 bytes, gets
    /// what it was.
    #[inline]
    pub fn compare_swap(id: u64, buffer: Buffer, at: RemoteMemory, current: u64, new: u64) -> Self {
        SendRequest::new(id, Some(buffer), Action::CompareSwap(at, current, new))
    }

    /// Adds to the peer's word. The buffer, of 8 bytes, gets what it was.
    #[inline]
    pub fn fetch_add(id: u64, buffer: Buffer, at: RemoteMemory, amount: u64) -> SendRequest {
        SendRequest::new(id, Some(buffer), Action::FetchAdd(at, amount))
    }

    /// Revokes the key of a local window of type 2.
    pub fn invalidate(id: u64, key: u32) -> SendRequest {
        SendRequest::new(id, None, Action::Invalidate(key))
    }

    /// Spares the adapter a report: its completion comes with that of the next signalled request.
    /// The request that fills the queue is signalled regardless.
    #[inline]
    #[must_use]
    pub fn unsignalled(mut self) -> SendRequest {
        self.flags &= !flag::SIGNALED;
        self
    }

    /// Wakes a receiver that waits for [`Notify::Solicited`](super::Notify::Solicited).
    #[inline]
    #[must_use]
    pub fn solicited(mut self) -> SendRequest {
        self.flags |= flag::SOLICITED;
        self
    }

    /// Waits for the reads and atomics before it.
    #[inline]
    #[must_use]
    pub fn fenced(mut self) -> SendRequest {
        self.flags |= flag::FENCE;
        self
    }

    /// Copies a short send or write into the queue, which spares the adapter a fetch.
    #[inline]
    #[must_use]
    pub fn inline(mut self) -> SendRequest {
        self.flags |= flag::INLINE;
        self
    }

    /// Gives the receiver's completion a value. With it a write uses up a receive too.
    #[inline]
    #[must_use]
    pub fn with_immediate(mut self, value: u32) -> SendRequest {
        self.extra = Extra::Immediate(value);
        self
    }

    /// Has a send revoke the key of the peer's window of type 2, in place of immediate data.
    #[must_use]
    pub fn invalidating(mut self, key: u32) -> SendRequest {
        self.extra = Extra::Revoke(key);
        self
    }

    /// Its buffer, if it has one.
    pub fn into_buffer(self) -> Option<Buffer> {
        self.buffer
    }

    /// Fills in `work`, which lists no segment yet, and gives the one that it is to list.
    #[inline]
    pub(super) fn describe(
        &self,
        on: &QueuePair,
        work: &mut SendWork,
    ) -> Result<Segment, VerbsError> {
        let segment = match &self.buffer {
            Some(buffer) => {
                on.domain().check_owns("buffer", buffer.domain())?;
                buffer.segment(buffer.len())
            }
            None => Segment::default(),
        };
        work.flags = self.flags;
        let token_of = |to: &AddressHandle| {
            on.domain().check_owns("address handle", to.domain())?;
            Ok::<_, VerbsError>(to.token())
        };
        let (bytes, pair) = (segment.length.into(), (on.transport(), on.capacity()));
        self.action
            .describe(work, self.extra, bytes, pair, token_of)?;
        Ok(segment)
    }

    #[inline]
    pub(super) fn into_slot(self) -> Slot {
        let operation = self.action.operation();
        let held = match self.action {
            Action::Datagram(handle, ..) => Held::Handle(handle),
            _ => Held::Nothing,
        };
        Slot::new(self.id, operation, self.buffer, held)
    }
}
