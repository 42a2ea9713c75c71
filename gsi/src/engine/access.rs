//! Keeps each port's partitions, keys and peers current.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::HashMap;
use madrigal_device::DeviceError;
use madrigal_wire::Lid;

use super::Engine;
use crate::access::{Access, Peer};
use crate::transactions::Nanos;

/// Requests make the dispatcher look for changes no more often than this.
const REFRESH_INTERVAL: Nanos = 1_000_000_000;

impl Engine {
    /// Reads the ports' P_Key tables and the files of keys again. The lock is not held meanwhile.
    pub fn refresh_access(&self) -> Result<(), DeviceError> {
        self.check_owner()?;
        self.refreshed_at.store(self.now(), Relaxed);
        let keys = Arc::new(self.options.keys.current());
        for (index, shared) in self.ports.iter().enumerate() {
            let mut access = Access::of(&shared.port, &self.options)?;
            let port = &mut self.lock().ports[index];
            access.keys = Arc::clone(&keys);
            access.peers = Arc::clone(&port.access.peers);
            access.sum_up();
            port.access = access;
        }
        Ok(())
    }

    /// Files of keys may change at any time. The P_Keys are in doubt only after a timeout.
    #[inline]
    pub fn refresh_access_if_due(&self) {
        if self.options.keys.are_by_port() || self.has_timed_out.load(Relaxed) {
            self.refresh_access_now_and_then();
        }
    }

    #[cold]
    fn refresh_access_now_and_then(&self) {
        if self.now() >= self.refreshed_at.load(Relaxed) + REFRESH_INTERVAL {
            self.has_timed_out.store(false, Relaxed);
            // A port that has failed tells the request so itself.
            _ = self.refresh_access();
        }
    }

    pub fn set_peers(&self, local_port: usize, peers: HashMap<Lid, Peer>) {
        if let Some(port) = self.lock().ports.get_mut(local_port) {
            port.access.peers = Arc::new(peers);
            port.access.sum_up();
        }
    }
}
