//! The memory of ended transfers, bounded in time and in number.

use std::collections::VecDeque;
use std::time::Duration;

use foldhash::HashMap;

use super::Limits;
use super::key::Key;

/// Entries expire when they are looked at or displaced, so they need no timer.
#[derive(Debug)]
pub(super) struct Lingering<T> {
    entries: HashMap<Key, Entry<T>>,
    /// Oldest first. A key that was removed or replaced stays here with its old serial number.
    order: VecDeque<(Key, u64)>,
    serial: u64,
    capacity: usize,
    lifetime: Duration,
}

#[derive(Debug)]
struct Entry<T> {
    value: T,
    expiry: Duration,
    serial: u64,
}

impl<T> Lingering<T> {
    pub fn new(limits: &Limits) -> Lingering<T> {
        Lingering {
            entries: HashMap::default(),
            order: VecDeque::new(),
            serial: 0,
            capacity: limits.lingering,
            lifetime: limits.linger_time,
        }
    }

    pub fn get(&self, now: Duration, key: &Key) -> Option<&T> {
        let entry = self.entries.get(key)?;
        (now < entry.expiry).then_some(&entry.value)
    }

    pub fn get_mut(&mut self, now: Duration, key: &Key) -> Option<&mut T> {
        let entry = self.entries.get_mut(key)?;
        (now < entry.expiry).then_some(&mut entry.value)
    }

    pub fn insert(&mut self, now: Duration, key: Key, value: T) {
        self.serial += 1;
        let entry = Entry {
            value,
            expiry: now.saturating_add(self.lifetime),
            serial: self.serial,
        };
        self.entries.insert(key, entry);
        self.order.push_back((key, self.serial));
        self.evict(now);
    }

    pub fn remove(&mut self, key: &Key) {
        self.entries.remove(key);
    }

    fn evict(&mut self, now: Duration) {
        while let Some(&(key, serial)) = self.order.front() {
            if let Some(entry) = self.entries.get(&key).filter(|e| e.serial == serial) {
                if now < entry.expiry && self.order.len() <= self.capacity {
                    return;
                }
                self.entries.remove(&key);
            }
            self.order.pop_front();
        }
    }
}
