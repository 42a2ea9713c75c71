//! Asking the monitor to end, from any thread.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, Thread};
use std::time::Instant;

use anyhow::Result;

use crate::signals::StopSignals;

/// Wakes the thread that made it.
#[derive(Clone)]
pub struct Stop {
    is_asked: Arc<AtomicBool>,
    sleeper: Thread,
}

impl Stop {
    pub fn new() -> Stop {
        Stop {
            is_asked: Arc::default(),
            sleeper: thread::current(),
        }
    }

    /// One that a signal asks for. Call this before any thread starts.
    pub fn on_signal() -> Result<Stop> {
        let stop = Stop::new();
        let asker = stop.clone();
        StopSignals::block()?.on_arrival(move || asker.ask());
        Ok(stop)
    }

    pub fn ask(&self) {
        self.is_asked.store(true, Ordering::Relaxed);
        self.sleeper.unpark();
    }

    pub fn is_asked(&self) -> bool {
        self.is_asked.load(Ordering::Relaxed)
    }

    pub(super) fn sleep_until(&self, end: Instant) {
        while !self.is_asked()
            && let Some(left) = end.checked_duration_since(Instant::now())
        {
            thread::park_timeout(left);
        }
    }
}
