//! The exported functions. Each has the contract of its namesake in `<infiniband/umad.h>`:
//! pointers are null or valid for what the manual page says is read or written.

#![allow(unsafe_code)]

mod buffers;
mod devices;
mod layouts;
mod names;
mod ports;
mod traffic;

use std::ffi::{CStr, c_char, c_int};

use nix::errno::Errno;

use crate::cancellation;

/// Sets errno, and gives it negated.
#[cold]
fn fail(errno: Errno) -> c_int {
    errno.set();
    -(errno as c_int)
}

/// Runs a call that may talk to the simulator.
fn control(call: impl FnOnce() -> Result<c_int, Errno>) -> c_int {
    cancellation::deferred(call).unwrap_or_else(fail)
}

/// # Safety
/// `name` is null or a C string that outlives the result.
unsafe fn optional_name<'a>(name: *const c_char) -> Option<&'a CStr> {
    // SAFETY: the caller's promise.
    (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) })
}

/// # Safety
/// `place` is null or valid for writing.
unsafe fn store<T>(place: *mut T, value: impl FnOnce() -> Result<T, Errno>) -> Result<(), Errno> {
    if place.is_null() {
        return Err(Errno::EINVAL);
    }
    // SAFETY: the caller's promise.
    value().map(|value| unsafe { place.write_unaligned(value) })
}
