//! Completion queues, each with a channel of its own.

#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::os::fd::BorrowedFd;
use std::ptr;
use std::sync::{Arc, Mutex};

use madrigal_device::lock;
use madrigal_device::verbs::Notify;
use madrigal_device::verbs::backend::{Completions, DirectPoll, Result};
use madrigal_device::verbs::raw::WorkCompletion;
use nix::errno::Errno;

use super::adapter::{Adapter, Owned, operation};
use super::attributes::int;
use super::bindings::{ibv_comp_channel, ibv_cq, ibv_wc};
use super::watcher::make_nonblocking;

type Poll<Queue, Entry> = unsafe extern "C" fn(*mut Queue, c_int, *mut Entry) -> c_int;

pub struct Cq {
    pub queue: Arc<Owned<ibv_cq>>,
    channel: Arc<Channel>,
    poll: Poll<ibv_cq, ibv_wc>,
    /// Guards `cqe`, which a resize writes.
    size: Mutex<()>,
}

struct Channel(Owned<ibv_comp_channel>);

impl Channel {
    fn descriptor(&self) -> BorrowedFd<'_> {
        // SAFETY: the channel owns the descriptor, and the result borrows the channel.
        unsafe { BorrowedFd::borrow_raw((*self.0.get()).fd) }
    }
}

impl Drop for Channel {
    fn drop(&mut self) {
        // SAFETY: its queue is gone, so nothing else uses it. After a removal the library fails
        // to destroy a queue, and would then keep the channel's descriptor open for ever.
        unsafe { (*self.0.get()).refcnt = 0 };
    }
}

impl Cq {
    pub fn create(adapter: &Arc<Adapter>, entries: u32) -> Result<Cq> {
        let (library, context) = (adapter.library, adapter.context.as_ptr());
        let action = format!("create a completion queue of {entries} entries");
        // SAFETY: the context is open, and a channel needs nothing else.
        let channel = Arc::new(Channel(unsafe {
            let made = library.ibv_create_comp_channel(context);
            adapter.own(&action, made, library.ibv_destroy_comp_channel, &[])?
        }));
        let parents = [Arc::clone(&channel) as _];
        // SAFETY: the context is open, and the queue has its channel as a parent.
        let queue = unsafe {
            let made =
                library.ibv_create_cq(context, int(entries), ptr::null_mut(), channel.0.get(), 0);
            adapter.own(&action, made, library.ibv_destroy_cq, &parents)?
        };
        make_nonblocking(channel.descriptor())?;
        Ok(Cq {
            queue: Arc::new(queue),
            channel,
            poll: match adapter.vendor {
                super::SOFT_ROCE_VENDOR => poll_soft_roce,
                _ => operation(adapter.operations().poll_cq, "polling")?,
            },
            size: Mutex::default(),
        })
    }
}

/// Polls on Soft-RoCE, which marks an invalidated key with the kernel's bit. That means something else here.
///
/// # Safety
/// As for `ibv_poll_cq`.
unsafe extern "C" fn poll_soft_roce(queue: *mut ibv_cq, room: c_int, into: *mut ibv_wc) -> c_int {
    const IN_THE_KERNEL: u32 = 4;
    // SAFETY: a live queue has its context, whose driver fills in as many entries as it returns.
    let entries = unsafe {
        let count = (*(*queue).context)
            .ops
            .poll_cq
            .map_or(-1, |poll| poll(queue, room, into));
        let Ok(length) = count.try_into() else {
            return count;
        };
        std::slice::from_raw_parts_mut(into, length)
    };
    for entry in entries
        .iter_mut()
        .filter(|it| it.wc_flags & IN_THE_KERNEL != 0)
    {
        entry.wc_flags = entry.wc_flags & !IN_THE_KERNEL | WorkCompletion::HAS_INVALIDATED;
    }
    entries.len() as c_int
}

// SAFETY: `ibv_poll_cq` reports a request once, with its `wr_id`, after the adapter has finished
// with it. A work queue completes in order.
unsafe impl Completions for Cq {
    fn capacity(&self) -> u32 {
        let _alone = lock(&self.size);
        // SAFETY: the queue is alive, and is not being resized.
        unsafe { (*self.queue.get()).cqe as u32 }
    }

    fn poll(&self, into: &mut [WorkCompletion]) -> Result<usize> {
        let room = c_int::try_from(into.len()).unwrap_or(c_int::MAX);
        // SAFETY: the queue is alive, and a `WorkCompletion` is an `ibv_wc`.
        let count = unsafe { (self.poll)(self.queue.get(), room, into.as_mut_ptr().cast()) };
        // What a driver returns for a failure is no error number.
        usize::try_from(count).map_err(|_| self.queue.adapter.failure("poll", libc::EIO))
    }

    fn direct_poll(&self) -> Option<DirectPoll> {
        type Untyped = Poll<c_void, WorkCompletion>;
        Some(DirectPoll {
            // SAFETY: the two types differ only in what their pointers point to.
            function: unsafe { std::mem::transmute::<Poll<ibv_cq, ibv_wc>, Untyped>(self.poll) },
            queue: self.queue.get().expose_provenance(),
        })
    }

    fn arm(&self, notify: Notify) -> Result<()> {
        let adapter = &self.queue.adapter;
        let request = operation(adapter.operations().req_notify_cq, "notification")?;
        // SAFETY: `self` keeps the queue alive, and the function is its own driver's.
        let code = unsafe { request(self.queue.get(), (notify == Notify::Solicited).into()) };
        adapter.check("ask for a notification", code)
    }

    fn descriptor(&self) -> BorrowedFd<'_> {
        self.channel.descriptor()
    }

    fn acknowledge(&self) -> Result<bool> {
        let (library, adapter) = (self.queue.library(), &self.queue.adapter);
        let (mut queue, mut context, mut notified) = (ptr::null_mut(), ptr::null_mut(), false);
        // SAFETY: the channel is alive, and so is its one queue.
        unsafe {
            while library.ibv_get_cq_event(self.channel.0.get(), &mut queue, &mut context) == 0 {
                library.ibv_ack_cq_events(queue, 1);
                notified = true;
            }
        }
        match Errno::last() {
            Errno::EAGAIN | Errno::EINTR => Ok(notified),
            errno => Err(adapter.failure("read a notification", errno as c_int)),
        }
    }

    fn resize(&self, entries: u32) -> Result<()> {
        let action = format!("resize a completion queue to {entries} entries");
        let _alone = lock(&self.size);
        // SAFETY: `run` gives the live queue, and `size` keeps readers of `cqe` away.
        self.queue.run(&action, |verbs, queue| unsafe {
            verbs.ibv_resize_cq(queue, int(entries))
        })
    }

    fn id(&self) -> u64 {
        self.queue.get().addr() as u64
    }
}
