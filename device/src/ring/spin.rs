//! The short wait before sleeping.

#![forbid(unsafe_code)]

use std::time::{Duration, Instant};

/// About two microseconds: longer than a round trip between two busy cores.
const SPINS_PER_YIELD: u32 = 128;

/// A few times what sleeping and being woken would cost.
const MAX_SPIN: Duration = Duration::from_micros(50);

/// Names the current processor. Never 0, which a ring holds before its first use.
#[inline]
pub(super) fn cpu_mark() -> u32 {
    nix::sched::sched_getcpu().map_or(u32::MAX, |cpu| cpu as u32 + 1)
}

/// Waits briefly for `is_ready`. False means that it is time to sleep.
///
/// While `shares_cpu` says that the awaited producer runs on this processor, it yields
/// instead of spinning.
#[inline]
pub fn spin_until(is_ready: impl FnMut() -> bool, shares_cpu: impl Fn() -> bool) -> bool {
    spin_for(MAX_SPIN, is_ready, shares_cpu)
}

/// Like [`spin_until`], for a caller who knows how long is worth its while.
#[inline]
pub fn spin_for(
    longest: Duration,
    mut is_ready: impl FnMut() -> bool,
    shares_cpu: impl Fn() -> bool,
) -> bool {
    let mut started = None;
    loop {
        if !shares_cpu() {
            for _ in 0..SPINS_PER_YIELD {
                if is_ready() {
                    return true;
                }
                std::hint::spin_loop();
            }
        }
        if !is_ready() {
            std::thread::yield_now();
        }
        if is_ready() {
            return true;
        }
        if started.get_or_insert_with(Instant::now).elapsed() > longest {
            return false;
        }
    }
}
