//! The thread that runs callbacks, and watches the rings when no caller does.

use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use madrigal_device::DeviceError;

use super::{CALLBACKS, Engine, Locked};
use crate::dispatch;

/// After callers stop coming, the thread takes the rings over within two of these.
/// Staying off them meanwhile spares a busy caller two thread switches for each exchange.
const NAP: Duration = Duration::from_millis(1);

#[derive(Default)]
pub(super) struct Standby {
    thread: Option<JoinHandle<()>>,
    rest: Rest,
    is_closing: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Rest {
    #[default]
    Awake,
    Napping,
    /// Until the caller who watches leaves.
    ForGood,
}

impl Standby {
    #[inline]
    pub fn sleeps_for_good(&self) -> bool {
        self.rest == Rest::ForGood
    }

    #[inline]
    pub fn wake(&mut self) {
        if std::mem::take(&mut self.rest) != Rest::Awake
            && let Some(handle) = &self.thread
        {
            handle.thread().unpark();
        }
    }
}

impl Engine {
    /// Starts the thread, unless it runs. Blocking callers and batches never need it.
    pub fn start_standby(self: &Arc<Engine>, state: &mut Locked<'_>) -> Result<(), DeviceError> {
        if state.waiters.standby.thread.is_none() {
            let engine = Arc::clone(self);
            let thread = thread::Builder::new().name("madrigal-gsi".into());
            let handle = thread.spawn(move || engine.stand_by());
            state.waiters.standby.thread = Some(handle.map_err(DeviceError::os("start a thread"))?);
        }
        Ok(())
    }

    pub fn is_standby_thread(&self) -> bool {
        let state = self.lock();
        let handle = state.waiters.standby.thread.as_ref();
        handle.is_some_and(|handle| handle.thread().id() == thread::current().id())
    }

    /// Ends the thread, and waits for it unless this is that thread.
    pub fn stop_standby(&self) {
        let mut state = self.lock();
        state.waiters.standby.is_closing = true;
        state.waiters.standby.wake();
        self.nudge();
        let handle = state.waiters.standby.thread.take();
        drop(state);
        if let Some(handle) = handle.filter(|handle| handle.thread().id() != thread::current().id())
        {
            // Panics of callbacks are caught, so it has nothing to report.
            let _ = handle.join();
        }
    }

    fn stand_by(self: Arc<Engine>) {
        let mut state = self.lock();
        let mut visits_seen = state.waiters.visits;
        while !state.waiters.standby.is_closing {
            if state.mail.has_mail(CALLBACKS) {
                self.wake_others(&mut state);
                drop(state);
                dispatch::run_work(&self);
                state = self.lock();
                // A callback's own blocking calls are no reason to stay off the rings.
                visits_seen = state.waiters.visits;
                continue;
            }
            let waiters = &state.waiters;
            let has_visitors =
                std::mem::replace(&mut visits_seen, waiters.visits) != waiters.visits;
            let is_wanted = waiters.is_standby_wanted || state.mail.awaits_callbacks();
            state = match waiters.watcher {
                Some(_) if !has_visitors => self.rest(state, Rest::ForGood),
                None if waiters.followers.is_empty() && (is_wanted || !has_visitors) => {
                    self.take_turn(state)
                }
                _ => self.rest(state, Rest::Napping),
            };
        }
    }

    fn take_turn<'a>(&'a self, mut state: Locked<'a>) -> Locked<'a> {
        state.waiters.is_standby_wanted = false;
        self.turn(&mut state);
        if !state.mail.has_mail(CALLBACKS) {
            state = self.watch(state, CALLBACKS, crate::transactions::Nanos::MAX);
            self.turn(&mut state);
        }
        state
    }

    fn rest<'a>(&'a self, mut state: Locked<'a>, rest: Rest) -> Locked<'a> {
        self.wake_others(&mut state);
        state.waiters.standby.rest = rest;
        drop(state);
        match rest {
            Rest::Napping => thread::park_timeout(NAP),
            _ => thread::park(),
        }
        let mut state = self.lock();
        state.waiters.standby.rest = Rest::Awake;
        state
    }
}
