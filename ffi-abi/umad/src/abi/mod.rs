//! The exported functions. Each has the contract of its namesake in `<infiniband/umad.h>`:
//! pointers are null or valid for what the manual page says is read or written.

#![allow(unsafe_code)]

mod buffers;
mod devices;
mod layouts;
mod names;
mod ports;
#[cfg(test)]
mod tests;
mod traffic;

use std::ffi::{CStr, c_char, c_int};
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};

use nix::errno::Errno;

use crate::cancellation;
use crate::fabric::Node;

/// Sets errno, and gives it negated.
#[cold]
fn fail(errno: Errno) -> c_int {
    errno.set();
    -(errno as c_int)
}

/// Turns a panic, which would abort the program, into `EIO`.
#[inline]
fn guard<T>(call: impl FnOnce() -> Result<T, Errno>) -> Result<T, Errno> {
    catch_unwind(AssertUnwindSafe(call)).unwrap_or(Err(Errno::EIO))
}

/// Runs a call that may talk to the simulator.
fn control(call: impl FnOnce() -> Result<c_int, Errno>) -> c_int {
    cancellation::deferred(|| guard(call)).unwrap_or_else(fail)
}

/// A device's name as C passes it: null for any device, or else a string that lasts for the call.
/// No Rust code makes one.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct DeviceName(*const c_char);

impl DeviceName {
    fn attach(self) -> Result<Node, Errno> {
        // SAFETY: the pointer came from C, where it is null or a string, and the call is running.
        let name = (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) });
        Node::attach(name.map(CStr::to_string_lossy).as_deref())
    }
}

/// Where C wants a result: null, or room for one that need not be initialised.
type Out<'a, T> = Option<&'a mut MaybeUninit<T>>;

/// Like [`control`], for a call that stores a value and then returns `success`.
fn store<T>(place: Out<T>, success: c_int, value: impl FnOnce() -> Result<T, Errno>) -> c_int {
    control(|| {
        place.ok_or(Errno::EINVAL)?.write(value()?);
        Ok(success)
    })
}
