//! Keeping `pthread_cancel` from unwinding through Rust frames.

#![allow(unsafe_code)]

use std::ffi::c_int;

const PTHREAD_CANCEL_DISABLE: c_int = 1;

unsafe extern "C" {
    fn pthread_setcancelstate(state: c_int, previous: *mut c_int) -> c_int;
}

/// Runs `work` with cancellation put off until the thread's next cancellation point.
///
/// Every system call on a caller's thread, but for futexes and yields, must be inside this.
pub fn deferred<T>(work: impl FnOnce() -> T) -> T {
    let previous = swap_state(PTHREAD_CANCEL_DISABLE);
    scopeguard::defer! { swap_state(previous); }
    work()
}

fn swap_state(state: c_int) -> c_int {
    let mut previous = 0;
    // SAFETY: `previous` is valid for writing, and with the deferred cancellation that callers of
    // a library must have, the call is not itself a cancellation point.
    unsafe { pthread_setcancelstate(state, &mut previous) };
    previous
}
