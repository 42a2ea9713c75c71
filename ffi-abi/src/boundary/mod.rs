//! What the four interfaces share: the edge between C and Rust.

pub mod cast;
pub mod fabric;
mod handles;
mod panic;
pub mod ports;
mod process;

#[allow(unused_imports)]
pub use {handles::Handles, panic::guard, process::spawn};
pub use {handles::new_handle, process::without_signals};

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks a mutex, also after a panic that [`guard`] stopped.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
