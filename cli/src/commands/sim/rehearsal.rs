//! Tries a step that cannot be undone, in a copy of this process.

#![allow(unsafe_code)]

use anyhow::Result;
use nix::libc;
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{ForkResult, fork};

/// Whether `step` succeeds. It does not in a process that has several threads.
pub fn succeeds(step: impl FnOnce() -> Result<()>) -> bool {
    if !std::fs::read_dir("/proc/self/task").is_ok_and(|threads| threads.count() == 1) {
        return false;
    }
    // SAFETY: this is the only thread, so the child finds no lock held and may do anything.
    match unsafe { fork() } {
        Ok(ForkResult::Parent { child }) => {
            waitpid(child, None) == Ok(WaitStatus::Exited(child, 0))
        }
        Ok(ForkResult::Child) => {
            let step = std::panic::catch_unwind(std::panic::AssertUnwindSafe(step));
            // SAFETY: it takes any status. It runs no destructor, so the parent's files stay.
            unsafe { libc::_exit((!matches!(step, Ok(Ok(())))).into()) }
        }
        Err(_) => false,
    }
}
