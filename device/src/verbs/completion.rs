//! The outcome of a work request.

#![forbid(unsafe_code)]

use super::raw::{Kind, WorkCompletion};
use super::slot::Slot;
use super::{AddressVector, Buffer, GRH_BYTES, VerbsError};

/// What a request was to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Operation {
    /// Send a message.
    Send,
    /// Write to the peer's memory.
    Write,
    /// Read from the peer's memory.
    Read,
    /// Compare and swap a word there.
    CompareSwap,
    /// Add to a word there.
    FetchAdd,
    /// Bind a memory window.
    BindWindow,
    /// Revoke a window's key.
    Invalidate,
    /// Receive a message.
    Receive,
    /// A receive that the peer's write with immediate data used up. Its buffer is empty.
    ReceiveWrite,
}

/// How a request ended. Any failure puts a connected queue pair into its Error state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CompletionStatus {
    /// It was done.
    Success,
    /// The message is too long for the buffer or the port.
    LocalLength,
    /// The queue pair cannot do this.
    LocalOperation,
    /// The local memory is not registered for this.
    LocalProtection,
    /// The queue pair failed, or was reset or dropped. The request may have been partly done.
    Flushed,
    /// The window could not be bound.
    WindowBind,
    /// The peer's answer made no sense.
    BadResponse,
    /// The peer's write with immediate data had no right to the memory.
    LocalAccess,
    /// The peer found the request invalid.
    RemoteInvalidRequest,
    /// The key does not allow this access to the peer's memory.
    RemoteAccess,
    /// The peer could not do it.
    RemoteOperation,
    /// The peer does not answer.
    RetriesExceeded,
    /// The peer posts no receive.
    RnrRetriesExceeded,
    /// Another value of `ibv_wc_status`.
    #[non_exhaustive]
    Other {
        /// The value.
        code: u32,
    },
}

impl CompletionStatus {
    pub(super) const FLUSHED: u32 = 5;

    #[inline]
    pub(super) fn from_code(code: u32) -> CompletionStatus {
        match code {
            0 => Self::Success,
            1 => Self::LocalLength,
            2 => Self::LocalOperation,
            4 => Self::LocalProtection,
            Self::FLUSHED => Self::Flushed,
            6 => Self::WindowBind,
            7 => Self::BadResponse,
            8 => Self::LocalAccess,
            9 => Self::RemoteInvalidRequest,
            10 => Self::RemoteAccess,
            11 => Self::RemoteOperation,
            12 => Self::RetriesExceeded,
            13 => Self::RnrRetriesExceeded,
            code => Self::Other { code },
        }
    }
}

/// The outcome of one request, with its buffer. Every request that was posted gets one.
#[derive(derive_more::Debug)]
#[debug("Completion({}, {:?}, {:?}, {} bytes)", self.id(), self.operation(), self.status(), self.bytes().len())]
pub struct Completion {
    pub(super) slot: Box<Slot>,
}

impl Completion {
    /// The entry of a receive that succeeded, if it has this flag.
    #[inline]
    fn arrival_with(&self, flag: u32) -> Option<&WorkCompletion> {
        let has_arrived =
            matches!(self.slot.kind, Kind::Receive | Kind::ReceiveWrite) && self.is_ok();
        Some(&self.slot.arrival).filter(|entry| has_arrived && entry.flags & flag != 0)
    }

    /// The id that the request was posted with.
    #[inline]
    pub fn id(&self) -> u64 {
        self.slot.id
    }

    /// How it ended.
    #[inline]
    pub fn status(&self) -> CompletionStatus {
        CompletionStatus::from_code(self.slot.status)
    }

    /// Whether it succeeded.
    #[inline]
    pub fn is_ok(&self) -> bool {
        self.slot.status == 0
    }

    /// What it was to do.
    #[inline]
    pub fn operation(&self) -> Operation {
        self.slot.kind.operation()
    }

    /// The number of its queue pair.
    #[inline]
    pub fn queue_pair(&self) -> u32 {
        self.slot.qp
    }

    /// The bytes of its buffer: what was received, read or fetched, or else what was sent.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        self.slot.extent.bytes()
    }

    /// The message that a datagram queue pair received: its bytes after the room for a GRH.
    #[inline]
    pub fn datagram(&self) -> &[u8] {
        self.bytes().get(GRH_BYTES..).unwrap_or_default()
    }

    /// The immediate data that came with a receive.
    #[inline]
    pub fn immediate(&self) -> Option<u32> {
        Some(u32::from_be(
            self.arrival_with(WorkCompletion::HAS_IMMEDIATE)?.immediate,
        ))
    }

    /// The key of the window that a received message revoked.
    pub fn invalidated_key(&self) -> Option<u32> {
        Some(
            self.arrival_with(WorkCompletion::HAS_INVALIDATED)?
                .immediate,
        )
    }

    /// For a datagram received on `port`: the way back, and the number of the queue pair
    /// that sent it.
    ///
    /// # Errors
    /// If this is not a received datagram, or `port` cannot reach its sender.
    pub fn sender(&self, port: u8) -> Result<(AddressVector, u32), VerbsError> {
        let domain = (self.slot.extent.domain()).filter(|_| self.slot.kind == Kind::Receive);
        let Some((domain, grh)) = domain.zip(self.bytes().first_chunk()) else {
            return Err(VerbsError::invalid("only a received datagram has a sender"));
        };
        let vector = domain
            .context()
            .reply_vector(port, &self.slot.arrival, grh)?;
        Ok((vector, self.slot.arrival.source_qp))
    }

    /// Its buffer, if the request had one.
    #[inline]
    pub fn into_buffer(self) -> Option<Buffer> {
        Buffer::of(self.slot)
    }
}
