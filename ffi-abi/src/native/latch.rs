//! Ends a handle's callbacks at its release, whoever still holds the object.

#![forbid(unsafe_code)]

use std::sync::{Condvar, Mutex, PoisonError};

use nix::sys::pthread::{Pthread, pthread_self};

use crate::boundary::lock;

/// Stands before the callbacks of one dispatcher, which run one at a time.
#[derive(Default)]
pub struct Latch {
    state: Mutex<State>,
    left: Condvar,
}

#[derive(Default)]
struct State {
    is_shut: bool,
    visitor: Option<Pthread>,
}

impl Latch {
    /// Runs a C callback, which cannot unwind, unless the latch is shut.
    pub fn pass<T>(&self, callback: impl FnOnce() -> T) -> Option<T> {
        match &mut *lock(&self.state) {
            State { is_shut: true, .. } => return None,
            State { visitor, .. } => *visitor = Some(pthread_self()),
        }
        let result = callback();
        let mut state = lock(&self.state);
        state.visitor = None;
        if state.is_shut {
            self.left.notify_all();
        }
        Some(result)
    }

    /// Lets no more callbacks through, and waits for one on another thread.
    pub fn shut(&self) {
        let mut state = lock(&self.state);
        state.is_shut = true;
        let is_visited = |state: &mut State| state.visitor.is_some_and(|it| it != pthread_self());
        drop(
            self.left
                .wait_while(state, is_visited)
                .unwrap_or_else(PoisonError::into_inner),
        );
    }
}
