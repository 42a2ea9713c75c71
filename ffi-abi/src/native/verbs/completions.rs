//! Completion queues.

use std::os::fd::{AsFd, AsRawFd};
use std::sync::Arc;

use madrigal::verbs::{CompletionStatus, Notify};
use madrigal_device::verbs::raw::{RawCompletionQueue, WorkCompletion};
use zerocopy::{FromBytes, Immutable, IntoBytes, TryFromBytes};

use super::waiting::Awaited;
use crate::boundary::{InOut, Out};
use crate::native::device::mdg_device;
use crate::native::{
    Lookup, Queue, call, check_known, create, give, handle, mdg_result, query, size,
};
use crate::verbs;

/// A completion queue: where the requests of any number of queue pairs end.
pub struct mdg_cq;
handle!(queue mdg_cq => Arc<Awaited<RawCompletionQueue>>);

/// What a request does. The last three are only in completions.
#[derive(TryFromBytes)]
#[repr(u32)]
#[expect(dead_code, reason = "C names them")]
pub enum mdg_operation {
    MDG_OP_SEND = 0,
    MDG_OP_WRITE = 1,
    MDG_OP_READ = 2,
    MDG_OP_COMPARE_SWAP = 3,
    MDG_OP_FETCH_ADD = 4,
    MDG_OP_BIND = 5,
    MDG_OP_RECEIVE = 128,
    /// A receive that the peer's write with immediate data used up.
    MDG_OP_RECEIVE_WRITE = 129,
}

/// How a request ended. Any failure puts a connected queue pair into MDG_QP_ERROR.
#[repr(u32)]
pub enum mdg_work_status {
    MDG_WORK_OK = 0,
    /// The message is too long for the memory or the port.
    MDG_WORK_LOCAL_LENGTH = 1,
    /// The queue pair cannot do this.
    MDG_WORK_LOCAL_OPERATION = 2,
    /// A segment's key does not allow this.
    MDG_WORK_LOCAL_PROTECTION = 3,
    /// The queue pair has failed. The request may have been partly done.
    MDG_WORK_FLUSHED = 4,
    /// The window could not be bound.
    MDG_WORK_BIND = 5,
    MDG_WORK_BAD_RESPONSE = 6,
    /// The peer's write with immediate data had no right to the memory.
    MDG_WORK_LOCAL_ACCESS = 7,
    MDG_WORK_REMOTE_INVALID = 8,
    /// The remote key does not allow this.
    MDG_WORK_REMOTE_ACCESS = 9,
    MDG_WORK_REMOTE_OPERATION = 10,
    /// The peer does not answer.
    MDG_WORK_RETRIES = 11,
    /// The peer posts no receive.
    MDG_WORK_RNR_RETRIES = 12,
    MDG_WORK_OTHER = 13,
}

impl From<CompletionStatus> for mdg_work_status {
    #[cold]
    fn from(status: CompletionStatus) -> Self {
        use CompletionStatus::*;
        match status {
            Success => Self::MDG_WORK_OK,
            LocalLength => Self::MDG_WORK_LOCAL_LENGTH,
            LocalOperation => Self::MDG_WORK_LOCAL_OPERATION,
            LocalProtection => Self::MDG_WORK_LOCAL_PROTECTION,
            Flushed => Self::MDG_WORK_FLUSHED,
            WindowBind => Self::MDG_WORK_BIND,
            BadResponse => Self::MDG_WORK_BAD_RESPONSE,
            LocalAccess => Self::MDG_WORK_LOCAL_ACCESS,
            RemoteInvalidRequest => Self::MDG_WORK_REMOTE_INVALID,
            RemoteAccess => Self::MDG_WORK_REMOTE_ACCESS,
            RemoteOperation => Self::MDG_WORK_REMOTE_OPERATION,
            RetriesExceeded => Self::MDG_WORK_RETRIES,
            RnrRetriesExceeded => Self::MDG_WORK_RNR_RETRIES,
            _ => Self::MDG_WORK_OTHER,
        }
    }
}

/// A datagram is received this far into its memory, after the room for a global route header.
pub const MDG_GRH_BYTES: usize = 40;
const _: () = assert!(MDG_GRH_BYTES == madrigal::verbs::GRH_BYTES);

/// The datagram came with a global route header.
pub const MDG_COMPLETION_GRH: u32 = 0x1;
/// The message came with immediate data.
pub const MDG_COMPLETION_IMMEDIATE: u32 = 0x2;
const _: () = assert!(MDG_COMPLETION_GRH == WorkCompletion::HAS_GRH);
const _: () = assert!(MDG_COMPLETION_IMMEDIATE == WorkCompletion::HAS_IMMEDIATE);

/// The end of a request. After a failure, only the first four fields mean anything. It never grows.
#[derive(Clone, Copy, FromBytes, IntoBytes)]
#[repr(C)]
pub struct mdg_completion {
    pub id: u64,
    /// An mdg_work_status.
    pub status: u32,
    pub vendor_error: u32,
    /// The number of the local queue pair.
    pub qp: u32,
    /// An mdg_operation.
    pub operation: u32,
    /// What was received or read. A datagram's counts MDG_GRH_BYTES.
    pub length: u32,
    /// MDG_COMPLETION_ flags.
    pub flags: u32,
    pub immediate: u32,
    /// From here on: where a datagram came from.
    pub source_qp: u32,
    pub source_lid: u16,
    pub pkey_index: u16,
    pub sl: u8,
    pub path_bits: u8,
    pub reserved: [u8; 2],
}

impl mdg_completion {
    #[inline]
    fn of(entry: &WorkCompletion) -> mdg_completion {
        mdg_completion {
            id: entry.id,
            status: match entry.status {
                0 => mdg_work_status::MDG_WORK_OK,
                _ => entry.status().into(),
            } as u32,
            vendor_error: entry.vendor_error,
            qp: entry.qp,
            operation: entry.opcode,
            length: entry.length,
            flags: entry.flags & (MDG_COMPLETION_GRH | MDG_COMPLETION_IMMEDIATE),
            immediate: u32::from_be(entry.immediate),
            source_qp: entry.source_qp,
            source_lid: entry.source_lid,
            pkey_index: entry.pkey_index,
            sl: entry.sl,
            path_bits: entry.path_bits,
            reserved: [0; 2],
        }
    }

    /// As much as tells the way back.
    pub(super) fn source(&self) -> WorkCompletion {
        WorkCompletion {
            flags: self.flags & MDG_COMPLETION_GRH,
            source_lid: self.source_lid,
            sl: self.sl,
            path_bits: self.path_bits,
            ..WorkCompletion::default()
        }
    }
}

/// A completion queue or a shared receive queue at one moment.
#[derive(IntoBytes, Immutable)]
#[repr(C)]
pub struct mdg_queue_info {
    pub size: u32,
    /// How many it holds, which may be more than was asked for.
    pub entries: u32,
    /// What an mdg_event calls it.
    pub id: u64,
    /// Of a shared receive queue: the most in one request, and its limit.
    pub segments: u32,
    pub limit: u32,
}

/// Makes a queue with room for `entries`. One that overflows gives MDG_ERROR_OVERRUN from then on.
///
/// Ownership: free `*cq`. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_cq_new(
    device: *mut mdg_device,
    entries: u32,
    cq: Out<*mut mdg_cq>,
) -> mdg_result {
    create(cq, "cq", || {
        let context = verbs::open(&device.get()?)?;
        Awaited::new(RawCompletionQueue::new(&context, entries)?)
    })
}

/// A wait on another thread gives MDG_ERROR_CANCELLED.
///
/// Ownership: ends the handle. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_cq_free(cq: *mut mdg_cq) -> mdg_result {
    Awaited::free(cq)
}

/// Ownership: nothing is kept. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_cq_query(cq: *mut mdg_cq, info: Out<mdg_queue_info>) -> mdg_result {
    query(info, "info", || {
        let queue = cq.get()?;
        Ok(mdg_queue_info {
            size: size::<mdg_queue_info>(),
            entries: queue.capacity(),
            id: queue.id(),
            segments: 0,
            limit: 0,
        })
    })
}

/// Gives it room for `entries`, and keeps those that it has.
///
/// Ownership: nothing is kept. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_cq_resize(cq: *mut mdg_cq, entries: u32) -> mdg_result {
    call(|| Ok(cq.get()?.resize(entries)?))
}

/// Takes up to `room` completions without blocking, and stores how many in `*count`.
///
/// Ownership: the memory of those requests, and of the unsignalled sends before them, is yours
/// again. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_cq_poll(
    cq: *mut mdg_cq,
    completions: InOut<mdg_completion>,
    room: usize,
    count: Out<usize>,
) -> mdg_result {
    give(count, "count", || {
        let out = completions.array(room, "completions")?;
        if out.is_empty() {
            return cq.get().map(|_| 0);
        }
        // The two structs have one size, so the driver fills the caller's array.
        let entries: &mut [WorkCompletion] = zerocopy::transmute_mut!(out);
        let count = Queue::with(
            cq,
            #[inline(always)]
            |queue| Ok(queue.poll(entries)?),
        )?;
        for entry in &mut entries[..count] {
            *entry = zerocopy::transmute!(mdg_completion::of(entry));
        }
        Ok(count)
    })
}

/// Only a failure, or a message that its sender marked MDG_SEND_SOLICITED, notifies.
pub const MDG_ARM_SOLICITED: u32 = 0x1;

/// Asks for one notification, at the next completion. Those that are already there give none, so
/// arm, poll, and only then wait. `flags` is MDG_ARM_SOLICITED, or 0.
///
/// Ownership: nothing is kept. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_cq_arm(cq: *mut mdg_cq, flags: u32) -> mdg_result {
    call(|| {
        check_known("flags", flags, MDG_ARM_SOLICITED, &[])?;
        let notify = match flags {
            0 => Notify::Next,
            _ => Notify::Solicited,
        };
        Ok(cq.get()?.arm(notify)?)
    })
}

/// Takes the notification that mdg_cq_arm asked for. MDG_ERROR_TIMEOUT if none comes in time.
///
/// Ownership: nothing is kept. Threads: any; it blocks.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_cq_wait(cq: *mut mdg_cq, timeout_ms: u32) -> mdg_result {
    call(|| {
        let queue = cq.get()?;
        Ok(queue.wait_notified(queue.within(timeout_ms))?)
    })
}

/// A descriptor that turns readable when mdg_cq_wait is worth calling with a timeout of 0.
///
/// Ownership: the handle's; only poll it. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_cq_descriptor(cq: *mut mdg_cq, descriptor: Out<i32>) -> mdg_result {
    give(descriptor, "descriptor", || {
        Ok(cq.get()?.as_fd().as_raw_fd())
    })
}
