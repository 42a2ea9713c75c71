//! The exit and the signals of the program that has loaded the library.

#![allow(unsafe_code)]

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, Thread};

use nix::sys::signal::{SigSet, SigmaskHow};

/// Runs `function` when the program exits, unless `is_set` says that it has been asked for.
/// A `Once` would block for ever in a child that was forked while it ran.
pub fn at_exit(is_set: &AtomicBool, function: extern "C" fn()) {
    if !is_set.swap(true, Ordering::Relaxed) {
        // SAFETY: the function takes no arguments, and the library is never unloaded.
        unsafe { libc::atexit(function) };
    }
}

/// Rust gives a thread that waits a handle, and frees it when the thread ends. The thread that
/// calls `exit` never does, so this keeps its handle where a leak checker finds it.
pub fn keep_last_thread_reachable() {
    extern "C" fn keep() {
        static LAST: OnceLock<Thread> = OnceLock::new();
        super::guard((), || _ = LAST.set(thread::current()));
    }
    static IS_SET: AtomicBool = AtomicBool::new(false);
    at_exit(&IS_SET, keep);
}

/// Runs `start` so that the threads that it starts take none of the program's signals.
pub fn without_signals<T>(start: impl FnOnce() -> T) -> T {
    // Setting the mask fails only for an unknown `how`.
    let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK);
    let _restore = mask.map(|mask| scopeguard::guard(mask, |mask| _ = mask.thread_set_mask()));
    start()
}

#[cfg(test)]
mod tests {
    use nix::sys::signal::Signal::SIGUSR1;

    use super::*;

    #[test]
    fn the_callers_signals_come_back_after_a_panic_too() {
        let is_blocked = || SigSet::thread_get_mask().unwrap().contains(SIGUSR1);
        assert!(without_signals(is_blocked) && !is_blocked());
        crate::boundary::guard((), || without_signals(|| panic!("a bug")));
        assert!(!is_blocked());
    }
}
