//! Work requests and completions. They have the layouts of libibverbs, so that a post or a poll
//! translates nothing, and a field or constant with no comment means what it does there.

#![allow(unsafe_code)]
#![allow(
    missing_docs,
    reason = "ibv_post_send(3) and ibv_poll_cq(3) describe each"
)]

use std::ptr;

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::verbs::{Access, CompletionStatus, RemoteMemory, VerbsError};

/// A back end's name for an address handle, region or window.
pub type Token = usize;

/// A stretch of registered memory: `ibv_sge`.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Segment {
    pub address: u64,
    pub length: u32,
    pub local_key: u32,
}

/// The values of [`SendWork::opcode`].
pub mod opcode {
    pub const WRITE: u32 = 0;
    pub const WRITE_WITH_IMMEDIATE: u32 = 1;
    pub const SEND: u32 = 2;
    pub const SEND_WITH_IMMEDIATE: u32 = 3;
    pub const READ: u32 = 4;
    pub const COMPARE_SWAP: u32 = 5;
    pub const FETCH_ADD: u32 = 6;
    pub const INVALIDATE: u32 = 7;
    pub const BIND_WINDOW: u32 = 8;
    pub const SEND_WITH_INVALIDATE: u32 = 9;
}

/// The bits of [`SendWork::flags`].
pub mod flag {
    pub const FENCE: u32 = 1;
    pub const SIGNALED: u32 = 2;
    pub const SOLICITED: u32 = 4;
    pub const INLINE: u32 = 8;
}

/// The remote word of an atomic operation.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct AtomicTarget {
    pub address: u64,
    pub compare_or_add: u64,
    pub swap: u64,
    pub key: u32,
}

/// Where a datagram goes.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct DatagramTarget {
    pub handle: Token,
    pub qp: u32,
    pub qkey: u32,
}

/// The other end of a work request. The transport and the opcode say which field counts.
#[derive(Clone, Copy)]
#[repr(C)]
pub union Target {
    pub memory: RemoteMemory,
    pub atomic: AtomicTarget,
    pub datagram: DatagramTarget,
}

/// What a window is bound to: `ibv_mw_bind_info`. A length of 0 unbinds a type 1 window.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct WindowRange {
    pub region: Token,
    pub address: u64,
    pub length: u64,
    pub access: Access,
}

/// The binding of a type 2 window.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct WindowBinding {
    pub window: Token,
    pub key: u32,
    pub range: WindowRange,
}

/// A request for a send queue: `ibv_send_wr`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SendWork {
    pub id: u64,
    /// Set when it is posted.
    pub next: *mut SendWork,
    pub segments: *const Segment,
    pub segment_count: u32,
    pub opcode: u32,
    pub flags: u32,
    /// Immediate data in network order, or the key to invalidate in host order.
    pub immediate: u32,
    pub target: Target,
    pub shared_queue: u32,
    pub binding: WindowBinding,
}

impl SendWork {
    /// All zeros.
    // SAFETY: every field is an integer or a raw pointer, of which zero is a value.
    pub const BLANK: SendWork = unsafe { std::mem::zeroed() };

    /// The requests of the list that starts at `first`.
    ///
    /// # Safety
    /// The list ends in null, and nothing changes it during `'a`.
    pub unsafe fn list<'a>(first: *const SendWork) -> impl Iterator<Item = &'a SendWork> {
        // SAFETY: each link is null, or leads to a request of the list.
        let follow = |link: *const SendWork| unsafe { link.as_ref() };
        std::iter::successors(follow(first), move |work| follow(work.next))
    }

    /// The queue pair that it goes to, if it was encoded as a datagram.
    pub(super) fn remote_qp(&self) -> u32 {
        // SAFETY: every field of a target starts with at least 12 bytes of integers.
        unsafe { self.target.datagram.qp }
    }

    /// The place in the peer's memory, if it was encoded with one.
    pub(super) fn remote_address(&self) -> u64 {
        // SAFETY: every field of a target starts with at least 12 bytes of integers.
        unsafe { self.target.memory.address }
    }

    /// A request with no flags and no target yet. `segments` must stay put until it is posted.
    #[inline]
    pub fn new(id: u64, opcode: u32, segments: &[Segment]) -> SendWork {
        SendWork {
            id,
            opcode,
            segments: segments.as_ptr(),
            segment_count: count(segments),
            ..SendWork::BLANK
        }
    }
}

/// A request for a receive queue: `ibv_recv_wr`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct ReceiveWork {
    pub id: u64,
    /// Set by the back end.
    pub next: *mut ReceiveWork,
    pub segments: *const Segment,
    pub segment_count: u32,
}

impl ReceiveWork {
    /// `segments` must stay put until the request is posted.
    #[inline]
    pub fn new(id: u64, segments: &[Segment]) -> ReceiveWork {
        ReceiveWork {
            id,
            next: ptr::null_mut(),
            segments: segments.as_ptr(),
            segment_count: count(segments),
        }
    }
}

/// A list too long for a C `int` stays too long for any queue.
#[inline]
fn count(segments: &[Segment]) -> u32 {
    segments.len().min(i32::MAX as usize) as u32
}

// SAFETY: it is numbers and pointers, which only an `unsafe` post follows.
unsafe impl Send for SendWork {}
// SAFETY: a shared reference gives only copies of those.
unsafe impl Sync for SendWork {}
// SAFETY: it is numbers and pointers, which only an `unsafe` post follows.
unsafe impl Send for ReceiveWork {}

/// An entry of a completion queue: `ibv_wc`. After a failure only `id`, `status`,
/// `vendor_error` and `qp` mean anything.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct WorkCompletion {
    pub id: u64,
    /// 0, or the number of a [`CompletionStatus`].
    pub status: u32,
    pub opcode: u32,
    pub vendor_error: u32,
    /// For a datagram this counts the 40 bytes that are kept for its GRH.
    pub length: u32,
    /// Immediate data in network order, or the invalidated key in host order.
    pub immediate: u32,
    pub qp: u32,
    pub source_qp: u32,
    pub flags: u32,
    pub pkey_index: u16,
    pub source_lid: u16,
    pub sl: u8,
    pub path_bits: u8,
    pub padding: [u8; 2],
}

impl WorkCompletion {
    // The values of `opcode`.
    pub const SEND: u32 = 0;
    pub const WRITE: u32 = 1;
    pub const READ: u32 = 2;
    pub const COMPARE_SWAP: u32 = 3;
    pub const FETCH_ADD: u32 = 4;
    pub const BIND_WINDOW: u32 = 5;
    pub const INVALIDATE: u32 = 6;
    pub const RECEIVE: u32 = 128;
    pub const RECEIVE_WRITE: u32 = 129;

    // The bits of `flags`.
    pub const HAS_GRH: u32 = 1;
    pub const HAS_IMMEDIATE: u32 = 2;
    pub const HAS_INVALIDATED: u32 = 8;

    #[inline]
    pub fn status(&self) -> CompletionStatus {
        CompletionStatus::from_code(self.status)
    }
}

/// How the post of a chain ended.
pub type PostResult = Result<(), PostError>;

/// A chain of which only the first `posted` requests were taken.
#[derive(Debug)]
pub struct PostError {
    pub posted: usize,
    pub error: VerbsError,
}

impl From<VerbsError> for PostError {
    fn from(error: VerbsError) -> PostError {
        PostError { posted: 0, error }
    }
}
