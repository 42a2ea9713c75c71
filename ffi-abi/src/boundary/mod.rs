//! What the four interfaces share: the edge between C and Rust.

pub mod cast;
pub mod fabric;
mod handles;
mod panic;
pub mod ports;
mod process;

pub use handles::{Handles, new_handle};
pub use panic::guard;
pub use process::{keep_last_thread_reachable, spawn, without_signals};

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks a mutex, also after a panic that [`guard`] stopped.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
