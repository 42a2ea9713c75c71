//! What a device reports unasked, and who hears it.

#![forbid(unsafe_code)]

use std::collections::VecDeque;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};

use super::wait::Signal;
use super::{Context, VerbsError, Wait};
use crate::fork::Process;
use crate::lock;

/// Something that happened to a device. Its removal is not an event, but [`VerbsError::Removed`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// To the port of this number.
    Port(u8, PortEvent),
    /// To the queue pair of this number.
    QueuePair(u32, QueuePairEvent),
    /// The completion queue with this [`id`](super::CompletionQueue::id) overflowed.
    CompletionQueueError(u64),
    /// The shared receive queue with this [`id`](super::SharedReceiveQueue::id) fell below
    /// its limit.
    SharedQueueLow(u64),
    /// The shared receive queue with this id has failed.
    SharedQueueError(u64),
}

/// What happened to a port.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PortEvent {
    /// It became active.
    Active,
    /// It is no longer active.
    Down,
    /// Its LID changed.
    LidChanged,
    /// Its GID table changed.
    GidsChanged,
    /// Its P_Key table changed.
    PkeysChanged,
    /// It has another subnet manager.
    ManagerChanged,
    /// The subnet manager asks its clients to register again.
    Reregister,
}

/// What happened to a queue pair.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum QueuePairEvent {
    /// It failed in a way that no completion could tell.
    Fatal,
    /// The peer sent an invalid request.
    InvalidRequest,
    /// The peer tried an access that it has no right to.
    AccessViolation,
    /// Its first packet came before it was ready to send.
    Established,
    /// Its send queue has drained.
    Drained,
    /// It moved to its alternate path.
    Migrated,
    /// It could not move to its alternate path.
    MigrationFailed,
    /// It will take no more from its shared receive queue.
    LastReceive,
}

/// What a listener wants. All hear of a removal.
#[derive(Debug)]
pub(super) enum Interest {
    Removal,
    Overrun(u64),
    Everything(Weak<Mutex<VecDeque<Event>>>),
}

/// Where a back end reports. It keeps no object alive, so any thread may hold it.
#[derive(Clone, Debug, Default)]
pub struct EventSink(Arc<Listeners>);

#[derive(Debug, Default)]
struct Listeners {
    owner: Process,
    removed: AtomicBool,
    all: Mutex<Vec<(Weak<Signal>, Interest)>>,
}

impl EventSink {
    /// Passes an event on.
    pub fn report(&self, event: Event) {
        self.each(|signal, interest| match interest {
            Interest::Overrun(id) if event == Event::CompletionQueueError(*id) => {
                signal.fail(VerbsError::Overrun);
            }
            Interest::Everything(queue) => {
                if let Some(queue) = queue.upgrade() {
                    let mut queue = lock(&queue);
                    queue.retain(|unread| *unread != event);
                    queue.push_back(event);
                    signal.wake();
                }
            }
            _ => {}
        });
    }

    /// Fails every wait and every later verb with [`VerbsError::Removed`].
    pub fn report_removal(&self) {
        self.0.removed.store(true, Ordering::SeqCst);
        self.each(|signal, _| signal.fail(VerbsError::Removed));
    }

    /// Lets a verb go on.
    ///
    /// # Errors
    /// Once the removal has been reported, and in a forked child.
    #[inline]
    pub fn check(&self) -> Result<(), VerbsError> {
        if self.0.removed.load(Ordering::Acquire) || self.0.owner.is_ancestor() {
            return Err(self.obstacle());
        }
        Ok(())
    }

    #[cold]
    fn obstacle(&self) -> VerbsError {
        let forked = self.0.owner.check().err();
        forked.map_or(VerbsError::Removed, Into::into)
    }

    pub(super) fn subscribe(&self, signal: &Arc<Signal>, interest: Interest) {
        let mut all = lock(&self.0.all);
        if all.len() == all.capacity() {
            all.retain(|(signal, _)| signal.strong_count() > 0);
        }
        all.push((Arc::downgrade(signal), interest));
        if let Err(removed) = self.check() {
            signal.fail(removed);
        }
    }

    fn each(&self, visit: impl Fn(&Signal, &Interest)) {
        for (signal, interest) in lock(&self.0.all).iter() {
            if let Some(signal) = signal.upgrade() {
                visit(&signal, interest);
            }
        }
    }
}

/// A subscription to a device's events, from [`Context::events`].
///
/// Every subscription gets every event. One that happens again before it was read is
/// reported once, in its later place. The descriptor is readable while there is one to read.
///
/// ```no_run
/// # let port = madrigal::Simulator::start("fat-tree:4")?.port()?;
/// let events = port.device().verbs()?.events()?;
/// println!("{:?}", events.wait(madrigal::verbs::Wait::FOREVER)?);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Events {
    unread: Arc<Mutex<VecDeque<Event>>>,
    signal: Arc<Signal>,
    _context: Context,
}

impl Events {
    pub(super) fn new(context: &Context) -> Result<Events, VerbsError> {
        let (unread, signal) = (Arc::default(), Signal::new(None)?);
        let interest = Interest::Everything(Arc::downgrade(&unread));
        context.sink().subscribe(&signal, interest);
        Ok(Events {
            unread,
            signal,
            _context: context.clone(),
        })
    }

    /// The next event.
    ///
    /// # Errors
    /// If the wait times out or is cancelled, or the device is gone.
    pub fn wait<'a>(&self, wait: impl Into<Wait<'a>>) -> Result<Event, VerbsError> {
        self.signal.wait(wait.into(), || {
            let mut unread = lock(&self.unread);
            if unread.len() > 1 {
                self.signal.wake();
            }
            Ok(unread.pop_front())
        })
    }
}

impl AsFd for Events {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.signal.descriptor()
    }
}
