//! The notices that wait for one subscriber, who may be a thread or a task, and the gaps in them.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use madrigal_device::fork::Process;
use madrigal_device::{DeviceError, lock};
use madrigal_gsi::ErrorKind;
use madrigal_wire::Notice;

use super::SaError;
use super::client::Ends;

/// More than a notice from every port of the largest subnet.
const CAPACITY: usize = 65_536;

type Item = Result<Notice, SaError>;

#[derive(Debug, Default)]
pub(super) struct Inbox {
    state: Mutex<State>,
    filled: Condvar,
    /// Nothing fills it in a forked child.
    owner: Process,
}

#[derive(Debug, Default)]
struct State {
    items: VecDeque<Item>,
    failure: Option<DeviceError>,
    waker: Option<Waker>,
    /// The administrator and the local LID at the time when the subscription was last made.
    ends: Option<Ends>,
    /// Why it is not in force, if it is not.
    lapse: Option<SaError>,
}

impl State {
    fn take(&mut self) -> Option<Item> {
        let failure = || Some(Err(self.failure.clone()?.into()));
        self.items.pop_front().or_else(failure)
    }
}

impl Inbox {
    /// Adds a notice or, past the capacity, counts it at the place where it is missing.
    pub fn push(&self, notice: &Notice) {
        let mut state = lock(&self.state);
        if state.items.len() < CAPACITY {
            state.items.push_back(Ok(*notice));
        } else if let Some(Err(SaError::Missed(count))) = state.items.back_mut() {
            // A count of 0 is unknown, and stays so.
            *count += u64::from(*count != 0);
        } else {
            state.items.push_back(Err(SaError::Missed(1)));
        }
        self.wake(state);
    }

    /// Notes that the subscription is not in force. The first such note is a gap.
    pub fn lapse(&self, error: &SaError) {
        // A port that is lost ends the stream with an error of its own.
        let is_local = match error {
            SaError::Request(error) => matches!(error.kind(), ErrorKind::Port(_)),
            other => matches!(other, SaError::Port(_)),
        };
        let mut state = lock(&self.state);
        if state.lapse.replace(error.clone()).is_none() && !is_local {
            self.push_gap(state);
        }
    }

    /// Notes that it is in force between `ends`. If it may not have been all along, that is a gap.
    pub fn resume(&self, ends: Ends, was_forgotten: bool) {
        let mut state = lock(&self.state);
        let has_moved = state.ends.replace(ends).is_some_and(|old| old != ends);
        if state.lapse.take().is_some() || has_moved || was_forgotten {
            self.push_gap(state);
        }
    }

    /// Adds a gap of unknown length, which takes in any gap just before it.
    fn push_gap(&self, mut state: MutexGuard<'_, State>) {
        state.items.pop_back_if(|last| last.is_err());
        state.items.push_back(Err(SaError::Missed(0)));
        self.wake(state);
    }

    /// Whether the subscription was made between `ends`, and has not lapsed since.
    pub fn holds(&self, ends: Ends) -> bool {
        let state = lock(&self.state);
        state.lapse.is_none() && state.ends == Some(ends)
    }

    pub fn status(&self) -> Result<(), SaError> {
        self.owner.check()?;
        let state = lock(&self.state);
        let failure = state.failure.clone().map(SaError::Port);
        failure.or_else(|| state.lapse.clone()).map_or(Ok(()), Err)
    }

    /// After what waits, every call gets `error`.
    pub fn fail(&self, error: &DeviceError) {
        let mut state = lock(&self.state);
        state.failure = Some(error.clone());
        self.wake(state);
    }

    fn wake(&self, mut state: MutexGuard<'_, State>) {
        let waker = state.waker.take();
        drop(state);
        self.filled.notify_one();
        if let Some(waker) = waker {
            waker.wake();
        }
    }

    pub fn wait(&self, timeout: Duration) -> Option<Item> {
        if let Err(forked) = self.owner.check() {
            return Some(Err(forked.into()));
        }
        let is_empty = |state: &mut State| state.items.is_empty() && state.failure.is_none();
        let waited = self
            .filled
            .wait_timeout_while(lock(&self.state), timeout, is_empty);
        waited.unwrap_or_else(PoisonError::into_inner).0.take()
    }

    pub fn poll(&self, context: &mut Context<'_>) -> Poll<Item> {
        self.owner.check()?;
        let mut state = lock(&self.state);
        let item = state.take();
        state.waker = item.is_none().then(|| context.waker().clone());
        item.map_or(Poll::Pending, Poll::Ready)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn notices_past_the_capacity_are_counted_in_their_place() {
        let inbox = Inbox::default();
        (0..65_536 + 3).for_each(|_| inbox.push(&Notice::default()));
        let mut items = std::iter::from_fn(|| inbox.wait(Duration::ZERO));
        assert!(items.by_ref().take(65_536).all(|item| item.is_ok()));
        assert!(matches!(items.next(), Some(Err(SaError::Missed(3)))));
        assert!(items.next().is_none());
    }
}
