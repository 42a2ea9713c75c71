//! Asking a monitor to end, from any thread.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Instant;

use madrigal_device::lock;

/// Ends the monitors that are [given it](super::MonitorBuilder::stopped_by). Clones are the same.
#[derive(Clone, Debug, Default)]
pub struct Stop(Arc<(AtomicBool, Mutex<()>, Condvar)>);

impl Stop {
    /// Asks them to end, which they do within 100 ms.
    pub fn ask(&self) {
        let (is_asked, sleepers, wake) = &*self.0;
        let _held = lock(sleepers);
        is_asked.store(true, Ordering::Relaxed);
        wake.notify_all();
    }

    /// Whether that has been asked.
    pub fn is_asked(&self) -> bool {
        self.0.0.load(Ordering::Relaxed)
    }

    pub(super) fn sleep_until(&self, end: Instant) {
        let (_, sleepers, wake) = &*self.0;
        let left = end.saturating_duration_since(Instant::now());
        drop(wake.wait_timeout_while(lock(sleepers), left, |()| !self.is_asked()));
    }
}
