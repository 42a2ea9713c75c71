//! Time, locks, threads and messages that do not disturb the program which loaded the library.

#![forbid(unsafe_code)]

use std::fmt::Display;

pub use madrigal_device::lock;
use nix::errno::Errno;
use nix::sys::signal::{SigSet, SigmaskHow};
use nix::time::{ClockId, clock_gettime};

use crate::cancellation;

/// A time on the monotonic clock, or a span of it.
pub type Nanos = u64;

pub const MILLISECOND: Nanos = 1_000_000;
pub const NEVER: Nanos = Nanos::MAX;

#[inline]
pub fn now() -> Nanos {
    let time = clock_gettime(ClockId::CLOCK_MONOTONIC).expect("Linux has a monotonic clock");
    time.tv_sec() as Nanos * 1000 * MILLISECOND + time.tv_nsec() as Nanos
}

/// Starts a detached thread that takes none of the program's signals.
pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<(), Errno> {
    cancellation::deferred(|| {
        let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK)?;
        let spawned = std::thread::Builder::new().name(name.into()).spawn(work);
        mask.thread_set_mask()?;
        spawned.map(drop).map_err(|_| Errno::EAGAIN)
    })
}

/// Explains on stderr what an errno cannot.
pub fn warn(message: impl Display) {
    let line = format!("madrigal libibumad: {message}\n");
    // This takes no lock, which a fork could have left locked.
    let _ = cancellation::deferred(|| nix::unistd::write(std::io::stderr(), line.as_bytes()));
}
