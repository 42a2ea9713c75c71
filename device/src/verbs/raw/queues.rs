//! Raw completion queues, queue pairs and shared receive queues.

#![allow(unsafe_code)]

use std::os::fd::{AsFd, BorrowedFd};

use madrigal_wire::{Gid, Lid};

use super::{
    PostResult, RawWindow, ReceiveWork, SendLimits, SendWork, WindowRange, WorkCompletion,
};
use crate::verbs::backend::Result;
use crate::verbs::{
    Capacity, CompletionQueue, Context, Notify, QueuePair, QueuePairAttributes, QueuePairState,
    SharedCapacity, SharedReceiveQueue, Transport, Wait,
};

/// Gives a raw handle the methods of its safe counterpart that touch no request.
macro_rules! delegate {
    ($safe:ident: $(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {$(
        #[doc = concat!("As [`", stringify!($safe), "::", stringify!($name), "`].")]
        #[inline]
        pub fn $name(&self, $($argument: $type),*) -> $result {
            self.0.$name($($argument),*)
        }
    )*};
}

/// Where raw requests end. Its descriptor turns readable at a notification.
#[derive(Debug)]
pub struct RawCompletionQueue(pub(super) CompletionQueue);

impl RawCompletionQueue {
    /// A new queue of at least `entries`.
    ///
    /// # Errors
    /// As [`Context::completion_queue`].
    pub fn new(context: &Context, entries: u32) -> Result<RawCompletionQueue> {
        context.completion_queue(entries).map(RawCompletionQueue)
    }

    delegate! { CompletionQueue:
        fn id() -> u64;
        fn capacity() -> u32;
        fn resize(entries: u32) -> Result<()>;
        fn arm(notify: Notify) -> Result<()>;
        fn wait_notified(wait: Wait<'_>) -> Result<()>;
    }

    /// Fills the start of `into` without blocking, and says how much.
    ///
    /// # Errors
    /// Once the queue is empty, if it has overflowed or the device is gone.
    #[inline(always)]
    pub fn poll(&self, into: &mut [WorkCompletion]) -> Result<usize> {
        self.0.check_owner()?;
        self.0.poll_entries(into)
    }

    /// Makes the descriptor unreadable again, and says whether a notification had come.
    ///
    /// # Errors
    /// If the queue has overflowed or the device is gone.
    pub fn acknowledge(&self) -> Result<bool> {
        self.0.acknowledge()
    }
}

impl AsFd for RawCompletionQueue {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// A queue pair for raw requests. When it is reset or dropped, they end without completions.
///
/// # Errors
/// A post fails if the queue is full, the driver refuses a request, or the device is gone.
#[derive(Debug)]
pub struct RawQueuePair(pub(super) QueuePair);

impl RawQueuePair {
    delegate! { QueuePair:
        fn number() -> u32;
        fn transport() -> Transport;
        fn capacity() -> Capacity;
        fn query() -> Result<QueuePairAttributes>;
        fn state() -> Result<QueuePairState>;
        fn modify(change: &QueuePairAttributes) -> Result<()>;
        fn activate_datagram(port: u8, pkey_index: u16, qkey: u32) -> Result<()>;
    }

    /// What its sends must keep to.
    #[inline]
    pub fn limits(&self) -> &SendLimits {
        &self.0.0.limits
    }

    /// Attaches it to a multicast group, or detaches it.
    ///
    /// # Errors
    /// If the device has no multicast, or refuses the group.
    pub fn set_multicast(&self, group: Gid, lid: Lid, attached: bool) -> Result<()> {
        self.0.call(|pair| pair.set_multicast(group, lid, attached))
    }

    /// Posts a chain to the send queue.
    ///
    /// # Safety
    /// Each request lists readable segments, and has the target that its opcode and this
    /// transport call for, with tokens of this domain. Its memory and what its tokens name live,
    /// and are left to the adapter, until it or a later send completes, or the queue pair is
    /// reset or dropped.
    #[inline(always)]
    pub unsafe fn post_send(&self, chain: &mut [SendWork]) -> PostResult {
        self.0.0.sink.check()?;
        let mut first = std::ptr::null_mut();
        for work in chain.iter_mut().rev() {
            work.next = first;
            first = work;
        }
        if first.is_null() {
            return Ok(());
        }
        // SAFETY: the list was just linked. This method requires valid requests whose memory is left to the
        // adapter. Their ids may be any, since a raw queue pair completes only on raw completion queues.
        unsafe { self.0.post_send_list(first) }
    }

    /// Posts a chain to the receive queue.
    ///
    /// # Safety
    /// Each request lists readable segments. Their memory lives, and is left to the adapter,
    /// until the request completes, or the queue is reset or dropped.
    #[inline]
    pub unsafe fn post_receive(&self, chain: &mut [ReceiveWork]) -> PostResult {
        self.0.0.sink.check()?;
        self.0.check_own_receives()?;
        // SAFETY: this method requires the memory to be left to the adapter. The ids may be any,
        // since the receives complete only on raw completion queues.
        unsafe { self.0.post_receive_chain(chain) }
    }

    /// Posts the binding of a window, with bits of [`flag`](super::flag), and gives its new key.
    ///
    /// # Safety
    /// The range's token is that of a live registration in this domain.
    pub unsafe fn bind_window(
        &self,
        window: &RawWindow,
        id: u64,
        flags: u32,
        range: WindowRange,
    ) -> Result<u32> {
        // SAFETY: this method requires the token of a live registration. The id may be any, since
        // the binding completes on a raw completion queue.
        unsafe { self.0.post_binding(&window.0, id, flags, range) }
    }
}

/// Raw receives for any number of raw queue pairs.
#[derive(Debug)]
pub struct RawSharedQueue(pub(super) SharedReceiveQueue);

impl RawSharedQueue {
    delegate! { SharedReceiveQueue:
        fn id() -> u64;
        fn query() -> Result<SharedCapacity>;
        fn resize(receives: u32) -> Result<()>;
        fn set_limit(limit: u32) -> Result<()>;
    }

    /// Posts a chain. It fails as a post to a [`RawQueuePair`] does.
    ///
    /// # Safety
    /// As [`RawQueuePair::post_receive`].
    #[inline]
    pub unsafe fn post_receive(&self, chain: &mut [ReceiveWork]) -> PostResult {
        // SAFETY: this method requires the memory to be left to the adapter. The ids may be any,
        // since the receives complete only on raw completion queues.
        unsafe { self.0.post_chain(chain) }
    }
}
