//! The thread that runs callbacks, and watches the rings when no caller does.

use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use madrigal_device::DeviceError;

use super::{CALLBACKS, Engine, Locked, run_work};

/// The thread leaves the rings alone while callers use them, which saves two thread switches for
/// each exchange. It looks this often, and takes over when no caller has come since it last did.
const CHECK_INTERVAL: Duration = Duration::from_millis(1);

#[derive(Default)]
pub(super) struct CallbackThread {
    thread: Option<JoinHandle<()>>,
    sleep: Sleep,
    is_closing: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Sleep {
    #[default]
    Awake,
    Timed,
    /// Until the caller that watches the rings leaves.
    UntilWoken,
}

impl CallbackThread {
    #[inline]
    pub fn sleeps_until_woken(&self) -> bool {
        self.sleep == Sleep::UntilWoken
    }

    #[inline]
    pub fn wake(&mut self) {
        if std::mem::take(&mut self.sleep) != Sleep::Awake
            && let Some(handle) = &self.thread
        {
            handle.thread().unpark();
        }
    }
}

impl Engine {
    /// Starts the thread, unless it runs. Blocking callers and batches never need it.
    pub fn start_callback_thread(
        self: &Arc<Engine>,
        state: &mut Locked<'_>,
    ) -> Result<(), DeviceError> {
        if state.waiters.callbacks.thread.is_none() {
            self.check_owner()?;
            let engine = Arc::clone(self);
            let thread = thread::Builder::new().name("madrigal-gsi".into());
            let handle = thread.spawn(move || engine.run_callback_thread());
            state.waiters.callbacks.thread =
                Some(handle.map_err(DeviceError::os("start a thread"))?);
        }
        Ok(())
    }

    pub fn is_callback_thread(&self) -> bool {
        let state = self.lock();
        let handle = state.waiters.callbacks.thread.as_ref();
        handle.is_some_and(|handle| handle.thread().id() == thread::current().id())
    }

    /// Ends the thread, and waits for it unless this is that thread.
    pub fn stop_callback_thread(&self) {
        if self.check_owner().is_err() {
            return;
        }
        let mut state = self.lock();
        state.waiters.callbacks.is_closing = true;
        state.waiters.callbacks.wake();
        self.wake_watcher();
        let handle = state.waiters.callbacks.thread.take();
        drop(state);
        if let Some(handle) = handle.filter(|handle| handle.thread().id() != thread::current().id())
        {
            // Panics of callbacks are caught, so it has nothing to report.
            let _ = handle.join();
        }
    }

    fn run_callback_thread(self: Arc<Engine>) {
        let mut state = self.lock();
        let mut waits_seen = state.waiters.waits;
        while !state.waiters.callbacks.is_closing {
            if state.mail.has_mail(CALLBACKS) {
                self.wake_others(&mut state);
                drop(state);
                run_work(&self);
                state = self.lock();
                // A callback's own blocking calls are no reason to stay off the rings.
                waits_seen = state.waiters.waits;
                continue;
            }
            let waiters = &state.waiters;
            let has_callers = std::mem::replace(&mut waits_seen, waiters.waits) != waiters.waits;
            let is_wanted = waiters.needs_thread || state.mail.awaits_callbacks();
            state = match waiters.watcher {
                Some(_) if !has_callers => self.park(state, Sleep::UntilWoken),
                None if waiters.parked.is_empty() && (is_wanted || !has_callers) => {
                    self.take_turn(state)
                }
                _ => self.park(state, Sleep::Timed),
            };
        }
    }

    fn take_turn<'a>(&'a self, mut state: Locked<'a>) -> Locked<'a> {
        state.waiters.needs_thread = false;
        self.turn(&mut state);
        if !state.mail.has_mail(CALLBACKS) {
            state = self.watch(state, CALLBACKS, crate::transactions::Nanos::MAX);
            self.turn(&mut state);
        }
        state
    }

    fn park<'a>(&'a self, mut state: Locked<'a>, sleep: Sleep) -> Locked<'a> {
        self.wake_others(&mut state);
        state.waiters.callbacks.sleep = sleep;
        drop(state);
        match sleep {
            Sleep::Timed => thread::park_timeout(CHECK_INTERVAL),
            _ => thread::park(),
        }
        let mut state = self.lock();
        state.waiters.callbacks.sleep = Sleep::Awake;
        state
    }
}
