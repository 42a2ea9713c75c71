//! Real time, or a simulator's.

use std::sync::Arc;
use std::time::{Duration, Instant};

use madrigal_device::driver::VirtualClock;

use crate::transactions::Nanos;

pub enum Clock {
    Real(Instant),
    Virtual(Arc<dyn VirtualClock>),
}

impl Clock {
    pub fn new(virtual_clock: Option<Arc<dyn VirtualClock>>) -> Clock {
        virtual_clock.map_or_else(|| Clock::Real(Instant::now()), Clock::Virtual)
    }

    #[inline]
    pub fn now(&self) -> Nanos {
        nanos(match self {
            Clock::Real(origin) => origin.elapsed(),
            Clock::Virtual(clock) => clock.now(),
        })
    }
}

#[inline]
pub fn nanos(time: Duration) -> Nanos {
    time.as_secs()
        .saturating_mul(1_000_000_000)
        .saturating_add(time.subsec_nanos().into())
}
