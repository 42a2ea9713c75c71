//! Asynchronous events, and the waiting for and acknowledging of every kind of event.

#![allow(unsafe_code)]

use std::collections::HashMap;
use std::ffi::c_int;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use madrigal_device::lock;
use madrigal_device::verbs::{Event, PortEvent, QueuePairEvent, VerbsError};
use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};

use crate::bindings::*;
use crate::call::{Result, errno, guard};
use crate::completions::Queue;
use crate::context::Context;
use crate::handle::{Handle, Out, store};
use crate::pairs::Pair;
use crate::shared::Shared;

unsafe extern "C-unwind" {
    /// A thread that is cancelled in it unwinds through its callers.
    fn poll(descriptors: &mut libc::pollfd, count: libc::nfds_t, timeout: c_int) -> c_int;
}

/// How many of an object's events have been read and not acknowledged.
#[derive(Default)]
pub struct Unacknowledged(Mutex<u32>, Condvar);

impl Unacknowledged {
    pub fn acknowledge(&self, events: u32) {
        let mut count = lock(&self.0);
        *count = count.saturating_sub(events);
        self.1.notify_all();
    }
}

/// What an event can be about.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Subject {
    Pair(u32),
    Queue(u64),
    Shared(u64),
}

/// The objects of a context, with their addresses.
#[derive(Default)]
pub struct Subjects(Mutex<HashMap<Subject, (usize, Arc<Unacknowledged>)>>);

impl Subjects {
    pub fn add<C>(&self, subject: Subject, pointer: *mut C, events: &Arc<Unacknowledged>) {
        lock(&self.0).insert(subject, (pointer.expose_provenance(), Arc::clone(events)));
    }

    /// The object, which now lasts until one more event is acknowledged.
    pub fn claim<C>(&self, subject: Subject) -> Option<*mut C> {
        let all = lock(&self.0);
        let (address, events) = all.get(&subject)?;
        *lock(&events.0) += 1;
        Some(std::ptr::with_exposed_provenance_mut(*address))
    }

    /// Waits until nobody has one of its events, as a destroying verb must.
    pub fn remove(&self, subject: Subject) {
        let removed = lock(&self.0).remove(&subject);
        if let Some((_, events)) = removed {
            drop(events.1.wait_while(lock(&events.0), |count| *count != 0));
        }
    }
}

/// What a look for an event has come to.
#[derive(Clone, Copy)]
pub enum Look {
    Found,
    /// Look again when this descriptor is readable.
    Sleep(c_int),
}

impl Look {
    /// There is no event now. The program chooses whether to wait by the descriptor's flags.
    pub fn nothing(descriptor: BorrowedFd<'_>) -> Result<Look> {
        match OFlag::from_bits_retain(fcntl(descriptor, FcntlArg::F_GETFL)?) {
            flags if flags.contains(OFlag::O_NONBLOCK) => Err(Errno::EAGAIN),
            _ => Ok(Look::Sleep(descriptor.as_raw_fd())),
        }
    }
}

/// Looks until something is found. A thread can be cancelled while it sleeps here, so neither
/// this function nor its callers hold anything that must be dropped.
pub fn wait_for(mut look: impl FnMut() -> Result<Look>) -> c_int {
    loop {
        let fd = match guard(&mut look) {
            Ok(Look::Found) => return 0,
            Ok(Look::Sleep(descriptor)) => descriptor,
            Err(_) => return -1,
        };
        let mut readable = libc::pollfd {
            fd,
            events: libc::POLLIN,
            revents: 0,
        };
        // SAFETY: there is one entry, and no frame above has a destructor to be skipped.
        if unsafe { poll(&mut readable, 1, -1) } < 0 && !is_restarted() {
            return -1;
        }
    }
}

/// The real library waits in `read`, which a signal ends only if its handler lacks `SA_RESTART`.
/// Nothing tells which signal has come, so any such handler counts.
fn is_restarted() -> bool {
    let interrupts = |signal| {
        // SAFETY: all zeros is a `sigaction`, and with no new action the call only fills it.
        let action = unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &mut action);
            action
        };
        action.sa_sigaction > libc::SIG_IGN && action.sa_flags & libc::SA_RESTART == 0
    };
    let cause = Errno::last();
    let is_restarted = cause == Errno::EINTR && !(1..=libc::SIGRTMAX()).any(interrupts);
    cause.set();
    is_restarted
}

/// The event as C knows it, unless its object has been destroyed since.
fn translate(event: Event, subjects: &Subjects) -> Option<ibv_async_event> {
    let mut raw = ibv_async_event::default();
    raw.event_type = match event {
        Event::Port(number, what) => {
            raw.element.port_num = number.into();
            match what {
                PortEvent::Active => IBV_EVENT_PORT_ACTIVE,
                PortEvent::Down => IBV_EVENT_PORT_ERR,
                PortEvent::LidChanged => IBV_EVENT_LID_CHANGE,
                PortEvent::GidsChanged => IBV_EVENT_GID_CHANGE,
                PortEvent::PkeysChanged => IBV_EVENT_PKEY_CHANGE,
                PortEvent::ManagerChanged => IBV_EVENT_SM_CHANGE,
                _ => IBV_EVENT_CLIENT_REREGISTER,
            }
        }
        Event::QueuePair(number, what) => {
            raw.element.qp = subjects.claim(Subject::Pair(number))?;
            match what {
                QueuePairEvent::InvalidRequest => IBV_EVENT_QP_REQ_ERR,
                QueuePairEvent::AccessViolation => IBV_EVENT_QP_ACCESS_ERR,
                QueuePairEvent::Established => IBV_EVENT_COMM_EST,
                QueuePairEvent::Drained => IBV_EVENT_SQ_DRAINED,
                QueuePairEvent::LastReceive => IBV_EVENT_QP_LAST_WQE_REACHED,
                _ => IBV_EVENT_QP_FATAL,
            }
        }
        Event::CompletionQueueError(id) => {
            raw.element.cq = subjects.claim(Subject::Queue(id))?;
            IBV_EVENT_CQ_ERR
        }
        Event::SharedQueueLow(id) => {
            raw.element.srq = subjects.claim(Subject::Shared(id))?;
            IBV_EVENT_SRQ_LIMIT_REACHED
        }
        _ => return None,
    };
    Some(raw)
}

#[unsafe(no_mangle)]
extern "C-unwind" fn ibv_get_async_event(
    context: Handle<Context>,
    mut out: Out<'_, ibv_async_event>,
) -> c_int {
    wait_for(|| {
        let context = context.get()?;
        out.as_ref().ok_or(Errno::EINVAL)?;
        let event = loop {
            match context.events.wait(Duration::ZERO) {
                Ok(event) => match translate(event, &context.subjects) {
                    Some(event) => break event,
                    None => continue,
                },
                Err(VerbsError::TimedOut) => return Look::nothing(context.events.as_fd()),
                Err(VerbsError::Removed) if context.is_first_to_hear_of_removal() => {
                    break ibv_async_event {
                        event_type: IBV_EVENT_DEVICE_FATAL,
                        ..Default::default()
                    };
                }
                Err(why) => return Err(errno(why)),
            }
        };
        store(out.take(), event).map(|()| Look::Found)
    })
}

#[unsafe(no_mangle)]
extern "C" fn ibv_ack_async_event(event: Option<&ibv_async_event>) {
    let _ = guard(|| {
        let event = event.ok_or(Errno::EINVAL)?;
        // SAFETY: the event is one that was read, whose type says which object it names.
        let events = unsafe {
            match event.event_type {
                IBV_EVENT_CQ_ERR => {
                    Arc::clone(&Handle::<Queue>::from_field(event.element.cq).get()?.events)
                }
                IBV_EVENT_QP_FATAL..=IBV_EVENT_SQ_DRAINED | IBV_EVENT_QP_LAST_WQE_REACHED => {
                    Arc::clone(&Handle::<Pair>::from_field(event.element.qp).get()?.events)
                }
                IBV_EVENT_SRQ_LIMIT_REACHED => Arc::clone(
                    &Handle::<Shared>::from_field(event.element.srq)
                        .get()?
                        .events,
                ),
                _ => return Ok(()),
            }
        };
        // The object may be freed as soon as the count is 0, and the counter must outlast that.
        events.acknowledge(1);
        Ok(())
    });
}
