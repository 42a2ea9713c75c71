//! What every call does at the boundary: no unwinding, and errors in the form that C expects.

#![allow(unsafe_code)]

use std::ffi::c_int;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};

use madrigal_device::DeviceError;
use madrigal_device::verbs::VerbsError;
use nix::errno::Errno;
use nix::sys::signal::{SigSet, SigmaskHow};

pub type Result<T> = std::result::Result<T, Errno>;

const PTHREAD_CANCEL_DISABLE: c_int = 1;

unsafe extern "C" {
    fn pthread_setcancelstate(state: c_int, before: &mut c_int) -> c_int;
}

/// Runs a call, and sets errno if it fails. A panic is `EIO`, and a cancellation has to wait.
#[inline]
pub fn guard<T>(call: impl FnOnce() -> Result<T>) -> Result<T> {
    let mut state = 0;
    // SAFETY: the state is valid, and this only changes a flag of the calling thread.
    unsafe { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &mut state) };
    let result = catch_unwind(AssertUnwindSafe(call)).unwrap_or(Err(Errno::EIO));
    // SAFETY: the state is the one that the thread had.
    unsafe { pthread_setcancelstate(state, &mut 0) };
    result.inspect_err(|errno| errno.set())
}

/// For a function that returns 0 or an errno.
#[inline]
pub fn code(call: impl FnOnce() -> Result<()>) -> c_int {
    guard(call).map_or_else(|errno| errno as c_int, |()| 0)
}

/// For one that returns -1 when it fails.
#[inline]
pub fn number(call: impl FnOnce() -> Result<c_int>) -> c_int {
    guard(call).unwrap_or(-1)
}

/// For one that returns null when it fails. The threads that it starts take none of the
/// program's signals.
pub fn create<T: Default>(call: impl FnOnce() -> Result<T>) -> T {
    let made = guard(|| {
        let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        scopeguard::defer!(_ = mask.thread_set_mask());
        call()
    });
    made.unwrap_or_default()
}

/// Prints what an errno cannot say.
pub fn warn(what: impl std::fmt::Display) {
    let _ = writeln!(std::io::stderr(), "madrigal's libibverbs: {what}");
}

pub fn errno(error: impl Into<VerbsError>) -> Errno {
    match error.into() {
        VerbsError::Invalid(_) | VerbsError::MissingAttributes { .. } => Errno::EINVAL,
        VerbsError::Unsupported(_) => Errno::EOPNOTSUPP,
        VerbsError::QueueFull => Errno::ENOMEM,
        VerbsError::TimedOut => Errno::EAGAIN,
        VerbsError::Overrun => Errno::EOVERFLOW,
        VerbsError::Device(DeviceError::Unusable(_)) => Errno::ENOMEM,
        VerbsError::Device(DeviceError::UnknownPort { .. } | DeviceError::UnknownIndex { .. }) => {
            Errno::EINVAL
        }
        VerbsError::Device(DeviceError::Os { cause, .. }) | VerbsError::Os { cause, .. } => {
            cause.raw_os_error().map_or(Errno::EIO, Errno::from_raw)
        }
        _ => Errno::EIO,
    }
}
