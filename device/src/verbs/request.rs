//! Requests for a send queue.

#![forbid(unsafe_code)]

use super::ledger::{Held, Slot};
use super::raw::{AtomicTarget, DatagramTarget, MemoryTarget, Segment, SendWork, flag, opcode};
use super::states::check_width;
use super::{AddressHandle, Buffer, Operation, QueuePair, RemoteMemory, Transport, VerbsError};

/// Work for a send queue. It owns its buffer, and `id` comes back in its completion.
#[derive(Debug)]
pub struct SendRequest {
    id: u64,
    buffer: Option<Buffer>,
    action: Action,
    flags: u32,
    extra: Extra,
}

#[derive(Debug)]
enum Action {
    Send,
    Datagram(AddressHandle, u32, u32),
    Write(RemoteMemory),
    Read(RemoteMemory),
    CompareSwap(RemoteMemory, u64, u64),
    FetchAdd(RemoteMemory, u64),
    Invalidate(u32),
}

#[derive(Clone, Copy, Debug)]
enum Extra {
    Nothing,
    Immediate(u32),
    Revoke(u32),
}

impl SendRequest {
    #[inline]
    fn new(id: u64, buffer: Option<Buffer>, action: Action) -> SendRequest {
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
    ///
    /// A driver reads the target by the queue pair's transport, and trusts what it finds.
    #[inline]
    pub(super) fn describe(
        &self,
        on: &QueuePair,
        work: &mut SendWork,
    ) -> Result<Segment, VerbsError> {
        use {Action::*, Extra::*, Transport as T};

        let segment = match &self.buffer {
            Some(buffer) => {
                on.domain().check_owns("buffer", buffer.domain())?;
                buffer.segment(buffer.len())
            }
            None => Segment::default(),
        };
        work.flags = self.flags;
        (work.opcode, work.immediate) = match (&self.action, self.extra) {
            (Send | Datagram(..), Nothing) => (opcode::SEND, 0),
            (Send | Datagram(..), Immediate(value)) => (opcode::SEND_WITH_IMMEDIATE, value.to_be()),
            (Send, Revoke(key)) => (opcode::SEND_WITH_INVALIDATE, key),
            (Write(_), Nothing) => (opcode::WRITE, 0),
            (Write(_), Immediate(value)) => (opcode::WRITE_WITH_IMMEDIATE, value.to_be()),
            (Read(_), Nothing) => (opcode::READ, 0),
            (CompareSwap(..), Nothing) => (opcode::COMPARE_SWAP, 0),
            (FetchAdd(..), Nothing) => (opcode::FETCH_ADD, 0),
            (Invalidate(key), Nothing) => (opcode::INVALIDATE, *key),
            (_, Immediate(_)) => return Err(self.misfit("carries no immediate data")),
            (_, Revoke(_)) => return Err(self.misfit("cannot revoke the peer's key")),
        };
        match (&self.action, on.transport()) {
            (&Datagram(ref to, qp, qkey), T::Datagram) => {
                on.domain().check_owns("address handle", to.domain())?;
                check_width("the queue pair's number", qp, 24)?;
                let handle = to.token();
                work.target.datagram = DatagramTarget { handle, qp, qkey };
            }
            (Datagram(..), _) => {
                return Err(self.misfit("to an address needs a datagram queue pair"));
            }
            (_, T::Datagram) => return Err(self.misfit("to the peer needs a connected queue pair")),
            (Send | Invalidate(_), _) => {}
            (&Write(RemoteMemory { address, key }), _)
            | (&Read(RemoteMemory { address, key }), T::ReliableConnected) => {
                work.target.memory = MemoryTarget { address, key };
            }
            (&CompareSwap(at, current, new), T::ReliableConnected) => {
                work.target.atomic = self.atomic(at, current, new, &segment)?;
            }
            (&FetchAdd(at, amount), T::ReliableConnected) => {
                work.target.atomic = self.atomic(at, amount, 0, &segment)?;
            }
            (_, T::UnreliableConnected) => return Err(self.misfit("needs a reliable queue pair")),
        }
        if self.flags & flag::INLINE != 0 {
            self.check_inline(segment.length, on.capacity().inline_bytes)?;
        }
        Ok(segment)
    }

    fn atomic(
        &self,
        at: RemoteMemory,
        compare_or_add: u64,
        swap: u64,
        result: &Segment,
    ) -> Result<AtomicTarget, VerbsError> {
        if result.length != 8 || !at.address.is_multiple_of(8) {
            return Err(self.misfit("needs a buffer of 8 bytes, and an address that 8 divides"));
        }
        Ok(AtomicTarget {
            address: at.address,
            compare_or_add,
            swap,
            key: at.key,
        })
    }

    #[inline]
    fn check_inline(&self, length: u32, most: u32) -> Result<(), VerbsError> {
        match self.operation() {
            Operation::Send | Operation::Write if length <= most => Ok(()),
            Operation::Send | Operation::Write => Err(self.misfit(&format!(
                "of {length} bytes cannot be inline on a queue pair whose inline_bytes is {most}"
            ))),
            _ => Err(self.misfit("cannot be inline")),
        }
    }

    #[cold]
    fn misfit(&self, why: &str) -> VerbsError {
        VerbsError::Invalid(format!("a {:?} request {why}", self.operation()))
    }

    #[inline]
    fn operation(&self) -> Operation {
        match self.action {
            Action::Send | Action::Datagram(..) => Operation::Send,
            Action::Write(_) => Operation::Write,
            Action::Read(_) => Operation::Read,
            Action::CompareSwap(..) => Operation::CompareSwap,
            Action::FetchAdd(..) => Operation::FetchAdd,
            Action::Invalidate(_) => Operation::Invalidate,
        }
    }

    #[inline]
    pub(super) fn into_slot(self) -> Slot {
        let operation = self.operation();
        let held = match self.action {
            Action::Datagram(handle, ..) => Held::Handle(handle),
            _ => Held::Nothing,
        };
        Slot::new(self.id, operation, self.buffer, held)
    }
}
