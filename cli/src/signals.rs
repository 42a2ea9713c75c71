//! The signals that ask a command to end.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context as _, Result};
use nix::sys::signal::Signal::{self, SIGHUP, SIGINT, SIGTERM};
use nix::sys::signal::{SigSet, raise};
use parking_lot::Mutex;

static HAS_ARRIVED: AtomicBool = AtomicBool::new(false);
/// The signal that the process is about to die of.
static FATAL: OnceLock<Signal> = OnceLock::new();
/// Held during work that the process must not die in.
static DEFERRED: Mutex<()> = Mutex::new(());

/// SIGINT, SIGTERM and SIGHUP, blocked so that one thread can wait for them.
pub struct StopSignals(SigSet);

impl StopSignals {
    /// Leaves SIGHUP alone under `nohup`. Call this before any thread starts, so that all inherit
    /// the mask.
    pub fn block() -> Result<StopSignals> {
        StopSignals::block_if(|signal| signal != SIGHUP || !is_ignored(signal))
    }

    /// Like [`block`](Self::block), but leaves alone each that the parent had ignored.
    pub fn block_unignored() -> Result<StopSignals> {
        StopSignals::block_if(|signal| !is_ignored(signal))
    }

    fn block_if(is_wanted: impl Fn(Signal) -> bool) -> Result<StopSignals> {
        let all = [SIGINT, SIGTERM, SIGHUP].into_iter();
        let signals = SigSet::from_iter(all.filter(|&signal| is_wanted(signal)));
        signals.thread_block().context("cannot block signals")?;
        Ok(StopSignals(signals))
    }

    pub fn wait(&self) -> Result<Signal> {
        let signal = self.0.wait().context("cannot wait for a signal")?;
        HAS_ARRIVED.store(true, Ordering::Relaxed);
        Ok(signal)
    }

    /// Has `stop` run when one comes. A second ends the process, should it be stuck.
    pub fn on_arrival(self, stop: impl FnOnce() + Send + 'static) {
        std::thread::spawn(move || {
            if self.wait().is_ok() {
                std::thread::spawn(stop);
            }
            if let Ok(signal) = self.wait() {
                die_of(signal);
            }
        });
    }
}

/// Whether one of the [`StopSignals`] has come.
pub fn has_arrived() -> bool {
    HAS_ARRIVED.load(Ordering::Relaxed)
}

/// Makes [`die_of`] wait until `work` is done.
pub fn defer_death<T>(work: impl FnOnce() -> T) -> T {
    let guard = DEFERRED.lock();
    let result = work();
    drop(guard);
    FATAL.get().map_or(result, |&signal| die_of(signal))
}

/// Ends the process as `signal` would have, so that a shell's loop ends too.
pub fn die_of(signal: Signal) -> ! {
    let signal = *FATAL.get_or_init(|| signal);
    let _guard = DEFERRED.lock();
    let unblocked = SigSet::from(signal).thread_unblock();
    let _ = unblocked.and_then(|()| raise(signal));
    std::process::exit(128 + signal as i32)
}

/// Whether the parent, such as `nohup`, had it ignored. Waiting for a signal takes it even then.
pub fn is_ignored(signal: Signal) -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let mask = mask.and_then(|mask| u128::from_str_radix(mask.trim(), 16).ok());
    mask.is_some_and(|mask| mask >> (signal as u32 - 1) & 1 == 1)
}
