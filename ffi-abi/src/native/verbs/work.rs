//! Posting work requests.

use std::ffi::c_void;

use madrigal::verbs::RemoteMemory;
use madrigal_device::verbs::raw::{Segment, flag};
use zerocopy::{Immutable, IntoBytes};

use super::completions::mdg_operation::*;
use super::memory::{self, mdg_mr, mdg_mw};
use super::pair::mdg_qp;
use super::route::mdg_ah;
use super::shared::mdg_srq;
use crate::boundary::{In, Out, lock};
use crate::native::{Failure, Lookup, Queue, call, check_known, give, invalid, mdg_result};
use crate::verbs::{Action, Blank, Filled, Posted, Receive, Segments, Send};

/// A stretch of a region. It never grows.
#[derive(IntoBytes, Immutable)]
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
    pub segments: In<mdg_segment>,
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
    pub segments: In<mdg_segment>,
    pub segment_count: usize,
}

impl mdg_send {
    #[inline(always)]
    fn fill(&self, blank: Blank) -> Result<Filled, Failure> {
        check_known("sends", self.flags, DEVICE_FLAGS | MDG_SEND_IMMEDIATE, &[])?;
        let word = RemoteMemory::new(self.remote_address, self.remote_key);
        let action = match zerocopy::try_transmute!(self.operation) {
            Ok(MDG_OP_SEND) if self.ah.is_null() => return self.fill_as(Action::Send, blank),
            Ok(MDG_OP_WRITE) => return self.fill_as(Action::Write(word), blank),
            Ok(MDG_OP_READ) => return self.fill_as(Action::Read(word), blank),
            Ok(MDG_OP_SEND) => Action::Datagram(self.ah.addr(), self.remote_qp, self.qkey),
            Ok(MDG_OP_COMPARE_SWAP) => Action::CompareSwap(word, self.compare, self.value),
            Ok(MDG_OP_FETCH_ADD) => Action::FetchAdd(word, self.value),
            _ => return Err(not_postable(self.operation)),
        };
        self.fill_as(action, blank)
    }

    #[inline(always)]
    fn fill_as(&self, action: Action, blank: Blank) -> Result<Filled, Failure> {
        Ok(blank.fill(Send {
            id: self.id,
            segments: Segments::new(&self.segments, self.segment_count, "segments")?,
            flags: self.flags & DEVICE_FLAGS,
            immediate: (self.flags & MDG_SEND_IMMEDIATE != 0).then_some(self.immediate),
            action,
        })?)
    }
}

#[cold]
fn not_postable(operation: u32) -> Failure {
    invalid(format!("operation {operation} cannot be posted"))
}

impl mdg_receive {
    #[inline(always)]
    fn read(&self) -> Result<Receive<'_>, Failure> {
        Ok(Receive {
            id: self.id,
            segments: Segments::new(&self.segments, self.segment_count, "segments")?,
        })
    }
}

#[inline(always)]
fn post(count: Out<usize>, body: impl FnOnce() -> Result<Posted<Failure>, Failure>) -> mdg_result {
    call(|| {
        let (posted, result) = body().unwrap_or_else(|failure| (0, Err(failure)));
        count.optional().map(|count| count.write(posted));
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
pub extern "C" fn mdg_qp_post_send(
    qp: *mut mdg_qp,
    sends: In<mdg_send>,
    count: usize,
    posted: Out<usize>,
) -> mdg_result {
    post(posted, || {
        let sends = sends.array(count, "sends")?;
        Queue::with(
            qp,
            #[inline(always)]
            |pair| {
                Ok(pair.post_sends(
                    sends.iter(),
                    #[inline(always)]
                    |it, blank| it.fill(blank),
                ))
            },
        )
    })
}

/// Posts receives, as mdg_qp_post_send does sends.
///
/// Ownership: the memory of each is the device's until it has completed. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_qp_post_receive(
    qp: *mut mdg_qp,
    receives: In<mdg_receive>,
    count: usize,
    posted: Out<usize>,
) -> mdg_result {
    post(posted, || {
        let receives = receives.array(count, "receives")?.iter();
        Queue::with(qp, |pair| {
            Ok(pair.post_receives(receives.map(mdg_receive::read)))
        })
    })
}

/// The same, to a shared receive queue. Each completes on the queue of the pair that takes it.
///
/// Ownership: the memory of each is the device's until it has completed. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_srq_post_receive(
    srq: *mut mdg_srq,
    receives: In<mdg_receive>,
    count: usize,
    posted: Out<usize>,
) -> mdg_result {
    post(posted, || {
        let receives = receives.array(count, "receives")?;
        Queue::with(srq, |shared| {
            Ok(shared.post(receives.iter().map(mdg_receive::read)))
        })
    })
}

/// Posts a signalled request that opens part of a region to peers, with MDG_ACCESS_REMOTE_ flags.
/// `*remote_key` works once that has completed, until the window is bound again or freed. A
/// length of 0 unbinds it.
///
/// Ownership: nothing is kept. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_qp_bind(
    qp: *mut mdg_qp,
    id: u64,
    mw: *mut mdg_mw,
    mr: *mut mdg_mr,
    memory: *mut c_void,
    length: usize,
    access: u32,
    remote_key: Out<u32>,
) -> mdg_result {
    give(remote_key, "remote_key", || {
        let (pair, window, region) = (qp.get()?, mw.get()?, mr.get()?);
        let key = lock(&region.key);
        let key = key
            .filter(|_| pair.is_of(&region.domain))
            .ok_or_else(|| invalid("the region belongs to another protection domain"))?;
        let (place, access) = ((memory.addr(), length), memory::access(access)?);
        Ok(pair.bind(&window, (id, flag::SIGNALED), key, place, access)?)
    })
}
