//! Completion queues.

#![forbid(unsafe_code)]

use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;

use super::events::Interest;
use super::polling::Polled;
use super::raw::WorkCompletion;
use super::tracker::Tracker;
use super::wait::Signal;
use super::{Completion, Context, Notify, VerbsError, Wait, backend};
use crate::fork::ProcessBound;
use crate::{BiasedGuard, BiasedMutex};

/// The most entries that are taken from the driver in one call.
const BATCH: usize = 64;

/// Where the requests of any number of queue pairs end. Clones share it.
///
/// Its descriptor turns readable when a wait that found nothing is worth trying again.
///
/// ```
/// # let port = madrigal::Simulator::start("fat-tree:4")?.port()?;
/// let queue = port.device().verbs()?.completion_queue(16)?;
/// let mut done = Vec::new();
/// assert_eq!(queue.poll(&mut done, 16)?, 0);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, derive_more::Debug)]
#[debug("CompletionQueue({} entries)", self.capacity())]
pub struct CompletionQueue(Arc<ProcessBound<Queue>>);

struct Queue {
    backend: Polled,
    signal: Arc<Signal>,
    state: BiasedMutex<State>,
    context: Context,
}

/// What a post or a poll locks, once.
pub(super) struct State {
    pub tracker: Tracker,
    entries: [WorkCompletion; BATCH],
}

impl CompletionQueue {
    pub(super) fn new(
        context: &Context,
        backend: Box<dyn backend::Completions>,
    ) -> Result<CompletionQueue, VerbsError> {
        let signal = Signal::new(Some(backend.descriptor()))?;
        (context.sink()).subscribe(&signal, Interest::Overrun(backend.id()));
        let queue = Queue {
            backend: Polled::new(backend),
            signal,
            state: BiasedMutex::new(State {
                tracker: Tracker::default(),
                entries: [WorkCompletion::default(); BATCH],
            }),
            context: context.clone(),
        };
        Ok(CompletionQueue(Arc::new(ProcessBound::new(queue))))
    }

    /// The context that it was made from.
    pub fn context(&self) -> &Context {
        &self.0.context
    }

    /// What an [`Event`](super::Event) calls it.
    pub fn id(&self) -> u64 {
        self.0.backend.id()
    }

    /// How many entries it holds.
    pub fn capacity(&self) -> u32 {
        self.0.backend.capacity()
    }

    /// Makes it hold at least `entries`, and keeps those that it has.
    ///
    /// # Errors
    /// If the device cannot resize queues, or refuses the size.
    pub fn resize(&self, entries: u32) -> Result<(), VerbsError> {
        self.context().call(|| self.0.backend.resize(entries))
    }

    /// Appends the completions of up to `most` signalled requests to `into`, without blocking,
    /// and says how many it appended. The unsignalled requests before them come too.
    ///
    /// # Errors
    /// Once no completion is left, if the queue has overflowed or the device is gone.
    #[inline(always)]
    pub fn poll(&self, into: &mut Vec<Completion>, most: usize) -> Result<usize, VerbsError> {
        self.check_owner()?;
        let (state, before) = (&mut *self.state(), into.len());
        let mut left = most;
        if !state.tracker.ready.is_empty() {
            left -= state.tracker.hand_out_ready(into, most);
        }
        match self.take(state, into, left) {
            Err(error) if into.len() == before => Err(error),
            _ => Ok(into.len() - before),
        }
    }

    #[inline(always)]
    fn take(
        &self,
        State { tracker, entries }: &mut State,
        into: &mut Vec<Completion>,
        mut left: usize,
    ) -> Result<(), VerbsError> {
        while left > 0 {
            let asked = left.min(BATCH);
            let count = self.poll_entries(&mut entries[..asked])?;
            for entry in &entries[..count] {
                // One that outlived its queue pair must not make the queue look empty.
                left -= usize::from(tracker.settle(entry, into));
            }
            if count < asked {
                break;
            }
        }
        Ok(())
    }

    /// Like [`poll`](Self::poll), but sleeps until there is a completion.
    ///
    /// # Errors
    /// If `most` is 0, the wait times out or is cancelled, or a poll fails.
    pub fn wait<'a>(
        &self,
        into: &mut Vec<Completion>,
        most: usize,
        wait: impl Into<Wait<'a>>,
    ) -> Result<usize, VerbsError> {
        if most == 0 {
            let why = "a wait for no completions would never end";
            return Err(VerbsError::invalid(why));
        }
        let wait = wait.into();
        wait.check()?;
        let mut poll = || Ok(Some(self.poll(into, most)?).filter(|count| *count > 0));
        if let Some(count) = poll()? {
            return Ok(count);
        }
        self.0.signal.wait(wait, || {
            self.context().call(|| self.0.backend.acknowledge())?;
            self.arm(Notify::Next)?;
            poll()
        })
    }

    /// Asks for one notification. Completions that are already there give none, so poll after it.
    ///
    /// # Errors
    /// If the device is gone.
    pub fn arm(&self, notify: Notify) -> Result<(), VerbsError> {
        self.context().call(|| self.0.backend.arm(notify))
    }

    /// Sleeps until the notification that [`arm`](Self::arm) asked for, or until a queue pair
    /// that was reset or dropped has left completions.
    ///
    /// # Errors
    /// If the wait times out or is cancelled, the queue has overflowed, or the device is gone.
    pub fn wait_notified<'a>(&self, wait: impl Into<Wait<'a>>) -> Result<(), VerbsError> {
        self.0.signal.wait(wait.into(), || {
            let notified = self.context().call(|| self.0.backend.acknowledge())?;
            Ok((notified || !self.state().tracker.ready.is_empty()).then_some(()))
        })
    }

    pub(super) fn acknowledge(&self) -> Result<bool, VerbsError> {
        self.0.signal.clear()?;
        self.context().call(|| self.0.backend.acknowledge())
    }

    #[inline(always)]
    pub(super) fn check_owner(&self) -> Result<(), VerbsError> {
        Ok(self.0.owned().map(drop)?)
    }

    /// Fills the start of `into` without blocking, and says how much. Once it is empty, it
    /// reports a removal or an overrun. A forked child must not get here.
    #[inline(always)]
    pub(super) fn poll_entries(&self, into: &mut [WorkCompletion]) -> Result<usize, VerbsError> {
        let count = match self.0.backend.poll_directly(into) {
            Some(count) => count,
            None => self.poll_backend(into)?,
        };
        match count {
            0 if let Some(why) = self.0.signal.failure() => Err(copy_of(why)),
            _ => Ok(count),
        }
    }

    #[cold]
    fn poll_backend(&self, into: &mut [WorkCompletion]) -> Result<usize, VerbsError> {
        (self.0.backend.poll(into)).map_err(|error| self.context().explain(error))
    }

    #[inline(always)]
    pub(super) fn state(&self) -> BiasedGuard<'_, State> {
        self.0.state.lock()
    }

    pub(super) fn backend(&self) -> &dyn backend::Completions {
        &*self.0.backend
    }

    /// Moves all the entries into the tracker, since a driver may discard those of a queue pair
    /// that is reset or destroyed.
    pub(super) fn save_entries(&self) {
        let mut state = self.state();
        let mut ready = std::mem::take(&mut state.tracker.ready);
        // A queue that cannot be polled has nothing to save.
        let _ = self.take(&mut state, &mut ready, self.capacity() as usize);
        state.tracker.ready = ready;
        self.wake_if_ready(&state);
    }

    /// Wakes the waiters if completions have come that the driver will not tell of.
    pub(super) fn wake_if_ready(&self, state: &State) {
        if !state.tracker.ready.is_empty() {
            self.0.signal.wake();
        }
    }
}

#[cold]
fn copy_of(failure: &VerbsError) -> VerbsError {
    failure.clone()
}

impl AsFd for CompletionQueue {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.signal.descriptor()
    }
}
