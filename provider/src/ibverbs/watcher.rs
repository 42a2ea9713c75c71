//! The thread that reads a context's events, and notices when its device goes.
//!
//! An event must be acknowledged before its queue can be destroyed, and a removal must reach
//! every waiter, whether or not the program reads events.

#![allow(unsafe_code)]

use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::ptr::NonNull;
use std::sync::Arc;
use std::{fs, io};

use madrigal_device::poll::event;
use madrigal_device::verbs::backend::{EventSink, Result};
use madrigal_device::verbs::{Event, PortEvent, QueuePairEvent, VerbsError};
use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::eventfd::EventFd;
use nix::sys::signal::{SigSet, SigmaskHow};

use super::bindings::*;

const LOOK_EVERY_MS: u8 = 200;

/// A uverbs node's entry in sysfs.
///
/// A driver that cannot take a device from its users, such as Soft-RoCE, raises no event. It
/// deletes this entry, and then waits for every context to close.
#[derive(Clone)]
pub struct SysfsEntry {
    path: PathBuf,
    /// Tells it from a later node of the same name.
    inode: Option<u64>,
}

impl SysfsEntry {
    pub fn of(entry: &Path) -> SysfsEntry {
        SysfsEntry {
            path: entry.to_owned(),
            inode: fs::metadata(entry).ok().map(|found| found.ino()),
        }
    }

    pub fn is_gone(&self) -> bool {
        self.inode.is_some()
            && match fs::metadata(&self.path) {
                Ok(found) => Some(found.ino()) != self.inode,
                Err(error) => error.kind() == io::ErrorKind::NotFound,
            }
    }
}

pub fn make_nonblocking(descriptor: BorrowedFd<'_>) -> Result<()> {
    let set = fcntl(descriptor, FcntlArg::F_SETFL(OFlag::O_NONBLOCK));
    set.map(drop)
        .map_err(VerbsError::os("make a descriptor non-blocking"))
}

/// Dropping it ends the thread, and joins it.
pub struct Watcher {
    stop: Arc<EventFd>,
    _thread: jod_thread::JoinHandle,
}

struct Source {
    library: &'static Library,
    context: NonNull<ibv_context>,
}

// SAFETY: libibverbs lets any thread read a context's events, and that is all this does with it.
unsafe impl Send for Source {}

impl Watcher {
    /// # Safety
    /// The context stays open until the watcher is dropped.
    pub unsafe fn start(
        library: &'static Library,
        context: NonNull<ibv_context>,
        sysfs: SysfsEntry,
        events: EventSink,
    ) -> Result<Watcher> {
        let source = Source { library, context };
        make_nonblocking(source.descriptor())?;
        let stop = Arc::new(event().map_err(VerbsError::os("create an eventfd"))?);
        let stopped = stop.clone();
        // It inherits the mask, and must take none of the program's signals.
        let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_BLOCK);
        let thread = jod_thread::Builder::new()
            .name("madrigal-events".into())
            .spawn(move || source.watch(&stopped, &sysfs, &events));
        let _ = mask.and_then(|mask| mask.thread_set_mask());
        let _thread = thread.map_err(VerbsError::os("start the event thread"))?;
        Ok(Watcher { stop, _thread })
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        let _ = self.stop.write(1);
    }
}

impl Source {
    fn descriptor(&self) -> BorrowedFd<'_> {
        // SAFETY: `Watcher::start` requires the context, which owns the descriptor, to stay open.
        unsafe { BorrowedFd::borrow_raw((*self.context.as_ptr()).async_fd) }
    }

    fn watch(&self, stop: &EventFd, sysfs: &SysfsEntry, events: &EventSink) {
        while self.forward(events) && !sysfs.is_gone() {
            let mut watched =
                [stop.as_fd(), self.descriptor()].map(|fd| PollFd::new(fd, PollFlags::POLLIN));
            let _ = poll(&mut watched, LOOK_EVERY_MS);
            if watched[0].any() == Some(true) {
                return;
            }
        }
        events.report_removal();
    }

    /// Passes on the events that have come, and says whether the device is still there.
    fn forward(&self, events: &EventSink) -> bool {
        let (library, context) = (self.library, self.context.as_ptr());
        let mut raw = ibv_async_event::default();
        // SAFETY: the context is open, and an event's object lives until it is acknowledged.
        unsafe {
            while library.ibv_get_async_event(context, &mut raw) == 0 {
                if let Some(event) = translate(&raw) {
                    events.report(event);
                }
                library.ibv_ack_async_event(&mut raw);
                if raw.event_type == IBV_EVENT_DEVICE_FATAL {
                    return false;
                }
            }
        }
        matches!(Errno::last(), Errno::EAGAIN | Errno::EINTR)
    }
}

/// # Safety
/// The event has not been acknowledged.
unsafe fn translate(raw: &ibv_async_event) -> Option<Event> {
    // SAFETY: the type says which field is set, and its object is still there.
    unsafe {
        let port = |what| Event::Port(raw.element.port_num as u8, what);
        let pair = |what| Event::QueuePair((*raw.element.qp).qp_num, what);
        Some(match raw.event_type {
            IBV_EVENT_PORT_ACTIVE => port(PortEvent::Active),
            IBV_EVENT_PORT_ERR => port(PortEvent::Down),
            IBV_EVENT_LID_CHANGE => port(PortEvent::LidChanged),
            IBV_EVENT_GID_CHANGE => port(PortEvent::GidsChanged),
            IBV_EVENT_PKEY_CHANGE => port(PortEvent::PkeysChanged),
            IBV_EVENT_SM_CHANGE => port(PortEvent::ManagerChanged),
            IBV_EVENT_CLIENT_REREGISTER => port(PortEvent::Reregister),
            IBV_EVENT_QP_FATAL => pair(QueuePairEvent::Fatal),
            IBV_EVENT_QP_REQ_ERR => pair(QueuePairEvent::InvalidRequest),
            IBV_EVENT_QP_ACCESS_ERR => pair(QueuePairEvent::AccessViolation),
            IBV_EVENT_COMM_EST => pair(QueuePairEvent::Established),
            IBV_EVENT_SQ_DRAINED => pair(QueuePairEvent::Drained),
            IBV_EVENT_PATH_MIG => pair(QueuePairEvent::Migrated),
            IBV_EVENT_PATH_MIG_ERR => pair(QueuePairEvent::MigrationFailed),
            IBV_EVENT_QP_LAST_WQE_REACHED => pair(QueuePairEvent::LastReceive),
            IBV_EVENT_CQ_ERR => Event::CompletionQueueError(raw.element.cq.addr() as u64),
            IBV_EVENT_SRQ_LIMIT_REACHED => Event::SharedQueueLow(raw.element.srq.addr() as u64),
            IBV_EVENT_SRQ_ERR => Event::SharedQueueError(raw.element.srq.addr() as u64),
            _ => return None,
        })
    }
}
