//! The signals that ask a long-running command to end.

use anyhow::{Context as _, Result};
use nix::sys::signal::{SigSet, Signal, raise};

/// SIGINT, SIGTERM and, unless under `nohup`, SIGHUP.
pub struct StopSignals(SigSet);

impl StopSignals {
    /// Holds them back. Call this before any thread starts, so that all inherit the mask.
    pub fn block() -> Result<StopSignals> {
        let mut signals = Signal::SIGINT | Signal::SIGTERM;
        if !is_ignored(Signal::SIGHUP) {
            signals.add(Signal::SIGHUP);
        }
        signals.thread_block().context("cannot block signals")?;
        Ok(StopSignals(signals))
    }

    pub fn wait(&self) -> Result<Signal> {
        self.0.wait().context("cannot wait for a signal")
    }

    /// Has `stop` run when one comes. A second ends the process, should it be stuck.
    pub fn on_arrival(self, stop: impl FnOnce() + Send + 'static) {
        std::thread::spawn(move || {
            if self.wait().is_ok() {
                std::thread::spawn(stop);
            }
            if let Ok(signal) = self.wait() {
                std::process::exit(128 + signal as i32);
            }
        });
    }
}

/// Ends the process as `signal` would have, so that a shell's loop ends too.
pub fn die_of(signal: Signal) -> ! {
    let _ = SigSet::from(signal)
        .thread_unblock()
        .and_then(|()| raise(signal));
    std::process::exit(128 + signal as i32)
}

/// Whether the parent, such as `nohup`, had it ignored. Waiting for a signal takes it even then.
pub fn is_ignored(signal: Signal) -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let mask = mask.and_then(|mask| u128::from_str_radix(mask.trim(), 16).ok());
    mask.is_some_and(|mask| mask >> (signal as u32 - 1) & 1 == 1)
}
