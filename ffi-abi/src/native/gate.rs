//! Ends a handle's callbacks at its release, whoever still holds the object.

#![forbid(unsafe_code)]

use std::sync::{Condvar, Mutex};

use nix::sys::pthread::{Pthread, pthread_self};

use crate::boundary::lock;

/// Stands before the callbacks of one dispatcher, which run one at a time.
#[derive(Default)]
pub struct Gate {
    state: Mutex<State>,
    left: Condvar,
}

#[derive(Default)]
struct State {
    is_closed: bool,
    running_on: Option<Pthread>,
}

impl Gate {
    /// Runs a C callback, which cannot unwind, unless the gate is closed.
    pub fn pass<T>(&self, callback: impl FnOnce() -> T) -> Option<T> {
        let mut state = lock(&self.state);
        if state.is_closed {
            return None;
        }
        state.running_on = Some(pthread_self());
        drop(state);
        let result = callback();
        let mut state = lock(&self.state);
        state.running_on = None;
        if state.is_closed {
            self.left.notify_all();
        }
        Some(result)
    }

    /// Lets no more callbacks through, and waits for one on another thread.
    pub fn close(&self) {
        let mut state = lock(&self.state);
        state.is_closed = true;
        let is_running =
            |state: &mut State| state.running_on.is_some_and(|it| it != pthread_self());
        drop(self.left.wait_while(state, is_running));
    }
}
