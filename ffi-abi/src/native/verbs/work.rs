//! Posting work requests.

#![allow(unsafe_code)]

use std::ffi::c_void;
use std::mem::MaybeUninit;

use madrigal_device::verbs::raw::{MemoryTarget, Segment, flag};

use super::completions::mdg_operation::{self, *};
use super::memory::{self, mdg_mr, mdg_mw};
use super::pair::mdg_qp;
use super::route::mdg_ah;
use super::shared::mdg_srq;
use crate::boundary::{cast, lock};
use crate::native::arguments::{Handle, Required, check_known, invalid};
use crate::native::failure::Failure;
use crate::native::result::{call, mdg_result};
use crate::verbs::{Action, Posted, Receive, Segments, Send};

/// A stretch of a region. It never grows.
#[repr(C)]
pub struct mdg_segment {
    /// The memory's address, as a number.
    pub address: u64,
    pub length: u32,
    /// The region's local key.
    pub key: u32,
}
static_assertions::assert_eq_size!(mdg_segment, Segment);

/// The request waits for the reads and atomics before it.
pub const MDG_SEND_FENCE: u32 = 0x01;
/// It has a completion also if it succeeds. Signal some, or the send queue fills up.
pub const MDG_SEND_SIGNALED: u32 = 0x02;
/// It notifies a receiver that has armed with MDG_ARM_SOLICITED.
pub const MDG_SEND_SOLICITED: u32 = 0x04;
/// Its memory is copied during the call, and needs no key.
pub const MDG_SEND_INLINE: u32 = 0x08;
/// A send or a write carries `immediate`.
pub const MDG_SEND_IMMEDIATE: u32 = 0x10;

const DEVICE_FLAGS: u32 = MDG_SEND_FENCE | MDG_SEND_SIGNALED | MDG_SEND_SOLICITED | MDG_SEND_INLINE;
const _: () = assert!(MDG_SEND_SIGNALED == flag::SIGNALED && MDG_SEND_INLINE == flag::INLINE);

/// A request for a send queue. Fields that its operation does not use are ignored. It never grows.
#[repr(C)]
pub struct mdg_send {
    /// Comes back in its completion.
    pub id: u64,
    /// What is sent, or where a read or an atomic stores its result.
    pub segments: *const mdg_segment,
    pub segment_count: usize,
    /// An mdg_operation, up to MDG_OP_FETCH_ADD.
    pub operation: u32,
    /// MDG_SEND_ flags.
    pub flags: u32,
    pub immediate: u32,
    /// The peer's memory, for a write, a read or an atomic.
    pub remote_key: u32,
    pub remote_address: u64,
    /// What an atomic adds to the peer's aligned word of 8 bytes, or stores if that is `compare`.
    pub value: u64,
    pub compare: u64,
    /// Where a datagram goes. NULL on a connected queue pair.
    pub ah: *mut mdg_ah,
    pub remote_qp: u32,
    pub qkey: u32,
}

/// Memory for one message. It never grows.
#[repr(C)]
pub struct mdg_receive {
    /// Comes back in its completion.
    pub id: u64,
    pub segments: *const mdg_segment,
    pub segment_count: usize,
}

impl mdg_send {
    /// # Safety
    /// The header's rules, and those of `mdg_qp_post_send`.
    #[inline]
    unsafe fn read(&self) -> Result<Send<'_>, Failure> {
        check_known("sends", self.flags, DEVICE_FLAGS | MDG_SEND_IMMEDIATE, &[])?;
        let word = MemoryTarget {
            address: self.remote_address,
            key: self.remote_key,
        };
        let is = |operation: mdg_operation| self.operation == operation as u32;
        let action = match () {
            () if is(MDG_OP_SEND) && self.ah.is_null() => Action::Send,
            () if is(MDG_OP_SEND) => Action::Datagram {
                route: self.ah.addr(),
                qp: self.remote_qp,
                qkey: self.qkey,
            },
            () if is(MDG_OP_WRITE) => Action::Write(word),
            () if is(MDG_OP_READ) => Action::Read(word),
            () if is(MDG_OP_COMPARE_SWAP) => Action::CompareSwap {
                word,
                compare: self.compare,
                swap: self.value,
            },
            () if is(MDG_OP_FETCH_ADD) => Action::FetchAdd {
                word,
                add: self.value,
            },
            () => {
                return Err(invalid(format!(
                    "operation {} cannot be posted",
                    self.operation
                )));
            }
        };
        Ok(Send {
            id: self.id,
            // SAFETY: the caller's promise.
            segments: unsafe { Segments::new(self.segments.cast(), self.segment_count) }
                .required("segments")?,
            flags: self.flags & DEVICE_FLAGS,
            immediate: (self.flags & MDG_SEND_IMMEDIATE != 0).then_some(self.immediate),
            action,
        })
    }
}

/// # Safety
/// The header's rules, and those of `mdg_qp_post_receive`.
#[inline]
unsafe fn read_receives<'a>(
    first: *const mdg_receive,
    count: usize,
) -> Result<impl Iterator<Item = Result<Receive<'a>, Failure>>, Failure> {
    // SAFETY: the caller's promise.
    let given = unsafe { cast::inputs(first, count) }.required("receives")?;
    Ok(given.iter().map(|it| {
        // SAFETY: the caller's promise.
        let segments =
            unsafe { Segments::new(it.segments.cast(), it.segment_count) }.required("segments")?;
        Ok(Receive {
            id: it.id,
            segments,
        })
    }))
}

#[inline]
fn post(
    count: Option<&mut MaybeUninit<usize>>,
    body: impl FnOnce() -> Result<Posted<Failure>, Failure>,
) -> mdg_result {
    call(|| {
        let (posted, result) = body().unwrap_or_else(|failure| (0, Err(failure)));
        count.map(|count| count.write(posted));
        result
    })
}

/// Posts requests in order, with one doorbell for every 32, up to the first that is refused.
/// `*posted`, unless that is NULL, gets their number also on failure. A full queue gives
/// MDG_ERROR_EXHAUSTED, and one that is not ready MDG_ERROR_STATE. A bad key shows in the
/// completion.
///
/// Ownership: a request's memory and address handle are the device's until it, or a later send,
/// has completed. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mdg_qp_post_send(
    qp: *mut mdg_qp,
    sends: *const mdg_send,
    count: usize,
    posted: *mut usize,
) -> mdg_result {
    // SAFETY: the header's rules.
    let (sends, posted) = unsafe { (cast::inputs(sends, count), cast::output(posted)) };
    post(posted, || {
        // SAFETY: the header's rules, and this function's.
        let sends = sends
            .required("sends")?
            .iter()
            .map(|send| unsafe { send.read() });
        Ok(Handle::object(qp)?.post_sends(sends))
    })
}

/// Posts receives, as mdg_qp_post_send does sends.
///
/// Ownership: the memory of each is the device's until it has completed. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mdg_qp_post_receive(
    qp: *mut mdg_qp,
    receives: *const mdg_receive,
    count: usize,
    posted: *mut usize,
) -> mdg_result {
    // SAFETY: the header's rules, and this function's.
    let (receives, posted) = unsafe { (read_receives(receives, count), cast::output(posted)) };
    post(posted, || Ok(Handle::object(qp)?.post_receives(receives?)))
}

/// The same, to a shared receive queue. Each completes on the queue of the pair that takes it.
///
/// Ownership: the memory of each is the device's until it has completed. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mdg_srq_post_receive(
    srq: *mut mdg_srq,
    receives: *const mdg_receive,
    count: usize,
    posted: *mut usize,
) -> mdg_result {
    // SAFETY: the header's rules, and this function's.
    let (receives, posted) = unsafe { (read_receives(receives, count), cast::output(posted)) };
    post(posted, || Ok(Handle::object(srq)?.post(receives?)))
}

/// Posts a signalled request that opens part of a region to peers, with MDG_ACCESS_REMOTE_ flags.
/// `*remote_key` works once that has completed, until the window is bound again or freed. A
/// length of 0 unbinds it.
///
/// Ownership: nothing is kept. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mdg_qp_bind(
    qp: *mut mdg_qp,
    id: u64,
    mw: *mut mdg_mw,
    mr: *mut mdg_mr,
    memory: *mut c_void,
    length: usize,
    access: u32,
    remote_key: *mut u32,
) -> mdg_result {
    call(|| {
        // SAFETY: the header's rules.
        let out = unsafe { cast::output(remote_key) }.required("remote_key")?;
        let (pair, window, region) = (
            Handle::object(qp)?,
            Handle::object(mw)?,
            Handle::object(mr)?,
        );
        let key = lock(&region.key);
        let key = key
            .filter(|_| pair.is_of(&region.domain))
            .ok_or_else(|| invalid("the region belongs to another protection domain"))?;
        out.write(pair.bind(
            &window,
            (id, flag::SIGNALED),
            key,
            (memory.addr(), length),
            memory::access(access)?,
        )?);
        Ok(())
    })
}
