//! Real time, or a simulator's.

#![forbid(unsafe_code)]

use std::sync::Arc;
use std::time::Duration;

use nix::time::ClockId;

use crate::driver::VirtualClock;

/// Nanoseconds since any origin.
pub type Nanos = u64;

/// What a port's timers go by.
pub enum Clock {
    /// The time since this reading of the monotonic clock.
    Real(Nanos),
    /// A simulator's, which passes only while someone waits for it.
    Virtual(Arc<dyn VirtualClock>),
}

impl Clock {
    /// Real time from now on, unless there is a virtual clock.
    pub fn new(virtual_clock: Option<Arc<dyn VirtualClock>>) -> Clock {
        virtual_clock.map_or_else(|| Clock::Real(monotonic()), Clock::Virtual)
    }

    /// The time now.
    #[inline]
    pub fn now(&self) -> Nanos {
        match self {
            Clock::Real(origin) => monotonic().saturating_sub(*origin),
            Clock::Virtual(clock) => nanos(clock.now()),
        }
    }
}

/// This is cheaper than an `Instant`, which matters since each request reads the clock several times.
#[inline]
fn monotonic() -> Nanos {
    let now = ClockId::CLOCK_MONOTONIC
        .now()
        .expect("Linux has this clock");
    now.tv_sec() as Nanos * 1_000_000_000 + now.tv_nsec() as Nanos
}

/// One that is too long becomes the longest.
#[inline]
pub fn nanos(time: Duration) -> Nanos {
    time.as_secs()
        .saturating_mul(1_000_000_000)
        .saturating_add(time.subsec_nanos().into())
}
