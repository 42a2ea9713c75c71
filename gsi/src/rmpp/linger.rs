//! The memory of ended transfers, bounded in time and in number.

use std::time::Duration;

use hashlink::LinkedHashMap;

use super::Limits;
use super::key::Key;

/// Entries expire when they are looked at or displaced, so they need no timer.
#[derive(Debug)]
pub(super) struct Lingering<T> {
    /// Oldest first, each with its expiry.
    entries: LinkedHashMap<Key, (T, Duration)>,
    capacity: usize,
    lifetime: Duration,
}

impl<T> Lingering<T> {
    pub fn new(limits: &Limits) -> Lingering<T> {
        Lingering {
            entries: LinkedHashMap::new(),
            capacity: limits.lingering,
            lifetime: limits.linger_time,
        }
    }

    pub fn get(&self, now: Duration, key: &Key) -> Option<&T> {
        let (value, expiry) = self.entries.get(key)?;
        (now < *expiry).then_some(value)
    }

    pub fn get_mut(&mut self, now: Duration, key: &Key) -> Option<&mut T> {
        let (value, expiry) = self.entries.get_mut(key)?;
        (now < *expiry).then_some(value)
    }

    pub fn insert(&mut self, now: Duration, key: Key, value: T) {
        let expiry = now.saturating_add(self.lifetime);
        self.entries.insert(key, (value, expiry));
        while let Some((_, &(_, expiry))) = self.entries.front()
            && (expiry <= now || self.entries.len() > self.capacity)
        {
            self.entries.pop_front();
        }
    }

    pub fn remove(&mut self, key: &Key) {
        self.entries.remove(key);
    }
}
