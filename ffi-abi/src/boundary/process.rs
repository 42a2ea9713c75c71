//! Being a guest in someone else's process.

#![allow(unsafe_code)]

use std::io;
use std::thread::{Builder, JoinHandle};

use nix::sys::signal::{SigSet, SigmaskHow};

/// Whether the program runs set-uid, set-gid or with file capabilities, and so cannot trust
/// its environment.
pub fn is_privileged() -> bool {
    // SAFETY: getauxval takes any number, and only reads the auxiliary vector.
    unsafe { libc::getauxval(libc::AT_SECURE) != 0 }
}

/// Runs `function` when the program exits.
pub fn at_exit(function: extern "C" fn()) {
    // SAFETY: the function is safe to call, and the library is never unloaded.
    unsafe { libc::atexit(function) };
}

/// Starts a thread that takes none of the program's signals.
pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK)?;
    let spawned = Builder::new().name(name.into()).spawn(work);
    mask.thread_set_mask()?;
    spawned
}
