//! Completion queues, and the channels that carry their events.

#![allow(unsafe_code)]

use std::collections::HashMap;
use std::ffi::{c_int, c_uint, c_void};
use std::os::fd::{AsFd, AsRawFd};
use std::sync::{Arc, Mutex};

use madrigal_device::lock;
use madrigal_device::poll::{any_of, readable};
use madrigal_device::verbs::raw::{RawCompletionQueue, WorkCompletion};
use madrigal_device::verbs::{Notify, VerbsError};
use nix::errno::Errno;
use nix::sys::epoll::{Epoll, EpollEvent, EpollTimeout};

use crate::attributes::int;
use crate::bindings::{ibv_comp_channel, ibv_cq};
use crate::call::{Result, code, create, errno, guard, number};
use crate::context::Context;
use crate::events::{Look, Subject, Unacknowledged, wait_for};
use crate::handle::{Handle, Kind, Object, Out, store};

/// The most completions that are fetched at once.
const BATCH: usize = 16;

pub struct Channel {
    /// Holds the descriptor of each queue, under its id.
    epoll: Epoll,
    queues: Mutex<HashMap<u64, Arc<RawCompletionQueue>>>,
    context: Arc<Object<Context>>,
}

impl Kind for Channel {
    type Public = ibv_comp_channel;
}

pub struct Queue {
    pub raw: Arc<RawCompletionQueue>,
    pub events: Arc<Unacknowledged>,
    channel: Option<Arc<Object<Channel>>>,
    context: Arc<Object<Context>>,
}

impl Kind for Queue {
    type Public = ibv_cq;
}

impl Channel {
    fn forget(&self, queue: &RawCompletionQueue) {
        lock(&self.queues).remove(&queue.id());
        let _ = self.epoll.delete(queue);
    }

    /// A queue that has had a notification.
    fn next_notified(&self) -> Result<Option<*mut ibv_cq>> {
        let mut ready = [EpollEvent::empty()];
        while self.epoll.wait(&mut ready, EpollTimeout::ZERO)? != 0 {
            let Some(queue) = lock(&self.queues).get(&ready[0].data()).cloned() else {
                continue;
            };
            match queue.acknowledge() {
                Ok(false) => continue,
                Ok(true) => {}
                // The program learns of it when it polls, and there is nothing more to tell.
                Err(VerbsError::Overrun) => self.forget(&queue),
                Err(why) => return Err(errno(why)),
            }
            if let Some(notified) = self.context.subjects.claim(Subject::Queue(queue.id())) {
                return Ok(Some(notified));
            }
        }
        Ok(None)
    }
}

#[unsafe(no_mangle)]
extern "C" fn ibv_create_comp_channel(context: Handle<Context>) -> Handle<Channel> {
    create(|| {
        let (context, epoll) = (context.share()?, any_of([])?);
        let public = ibv_comp_channel {
            context: context.pointer(),
            fd: epoll.0.as_raw_fd(),
            refcnt: 0,
        };
        let own = Channel {
            epoll,
            queues: Mutex::default(),
            context,
        };
        Ok(Object::new(public, own).hand_out())
    })
}

#[unsafe(no_mangle)]
extern "C" fn ibv_destroy_comp_channel(channel: Handle<Channel>) -> c_int {
    code(|| channel.destroy().map(drop))
}

fn entries(wanted: c_int) -> Result<u32> {
    (wanted > 0).then_some(wanted as u32).ok_or(Errno::EINVAL)
}

#[unsafe(no_mangle)]
extern "C" fn ibv_create_cq(
    context: Handle<Context>,
    wanted: c_int,
    cq_context: *mut c_void,
    channel: Handle<Channel>,
    vector: c_int,
) -> Handle<Queue> {
    create(|| {
        let (context, channel) = (context.share()?, channel.share().ok());
        let is_foreign = |channel: &Arc<Object<Channel>>| !Arc::ptr_eq(&channel.context, &context);
        if vector != 0 || channel.as_ref().is_some_and(is_foreign) {
            return Err(Errno::EINVAL);
        }
        let raw =
            Arc::new(RawCompletionQueue::new(&context.verbs, entries(wanted)?).map_err(errno)?);
        if let Some(channel) = &channel {
            channel.epoll.add(&raw, readable(raw.id()))?;
            lock(&channel.queues).insert(raw.id(), Arc::clone(&raw));
        }
        let public = ibv_cq {
            context: context.pointer(),
            channel: channel.as_ref().map(Object::pointer).unwrap_or_default(),
            cq_context,
            cqe: int(raw.capacity()),
            ..Default::default()
        };
        let own = Queue {
            raw,
            events: Arc::default(),
            channel,
            context,
        };
        let queue = Object::new(public, own);
        let subject = Subject::Queue(queue.raw.id());
        (queue.context.subjects).add(subject, queue.pointer::<ibv_cq>(), &queue.events);
        Ok(queue.hand_out())
    })
}

#[unsafe(no_mangle)]
extern "C" fn ibv_resize_cq(queue: Handle<Queue>, wanted: c_int) -> c_int {
    code(|| {
        let queue = queue.get()?;
        queue.raw.resize(entries(wanted)?).map_err(errno)?;
        // SAFETY: the struct is alive, and a program does not read this field while it resizes.
        unsafe { (*queue.public()).cqe = int(queue.raw.capacity()) };
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn ibv_destroy_cq(queue: Handle<Queue>) -> c_int {
    code(|| {
        let queue = queue.destroy()?;
        queue
            .context
            .subjects
            .remove(Subject::Queue(queue.raw.id()));
        queue.channel.iter().for_each(|it| it.forget(&queue.raw));
        Ok(())
    })
}

pub unsafe extern "C" fn poll(
    queue: Handle<Queue>,
    most: c_int,
    out: *mut WorkCompletion,
) -> c_int {
    number(|| {
        let (queue, most) = (queue.get()?, usize::try_from(most).ok());
        let most = most.filter(|_| !out.is_null()).ok_or(Errno::EINVAL)?;
        let (mut batch, mut total) = ([WorkCompletion::default(); BATCH], 0);
        while total < most {
            let count = match queue.raw.poll(&mut batch[..BATCH.min(most - total)]) {
                Err(why) if total == 0 => return Err(errno(why)),
                polled => polled.unwrap_or(0),
            };
            // SAFETY: the program's array holds `most` completions, whose layout is `ibv_wc`'s.
            unsafe { out.add(total).copy_from(batch.as_ptr(), count) };
            total += count;
            if count < BATCH {
                break;
            }
        }
        Ok(total as c_int)
    })
}

pub extern "C" fn arm(queue: Handle<Queue>, is_solicited_only: c_int) -> c_int {
    let notify = match is_solicited_only {
        0 => Notify::Next,
        _ => Notify::Solicited,
    };
    code(|| queue.get()?.raw.arm(notify).map_err(errno))
}

#[unsafe(no_mangle)]
extern "C-unwind" fn ibv_get_cq_event(
    channel: Handle<Channel>,
    mut queue: Out<'_, *mut ibv_cq>,
    mut cq_context: Out<'_, *mut c_void>,
) -> c_int {
    wait_for(|| {
        let channel = channel.get()?;
        queue
            .as_ref()
            .and(cq_context.as_ref())
            .ok_or(Errno::EINVAL)?;
        let Some(notified) = channel.next_notified()? else {
            return Look::nothing(channel.epoll.0.as_fd());
        };
        // SAFETY: the queue lasts until the program has acknowledged this event.
        store(cq_context.take(), unsafe { (*notified).cq_context })?;
        store(queue.take(), notified).map(|()| Look::Found)
    })
}

#[unsafe(no_mangle)]
extern "C" fn ibv_ack_cq_events(queue: Handle<Queue>, count: c_uint) {
    // The queue may be freed as soon as the count is 0, and the counter must outlast that.
    let _ = guard(|| {
        queue
            .get()
            .map(|it| Arc::clone(&it.events).acknowledge(count))
    });
}
