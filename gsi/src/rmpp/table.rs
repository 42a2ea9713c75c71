//! The open transfers of one direction.

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::key::Key;

/// A map that finds a run of segments' transfer without hashing, and iterates repeatably.
#[derive(Debug, derive_more::Deref)]
pub(super) struct Table<T> {
    #[deref]
    entries: IndexMap<Key, T, RandomState>,
    recent: usize,
}

impl<T> Table<T> {
    pub fn new() -> Table<T> {
        Table {
            entries: IndexMap::default(),
            recent: 0,
        }
    }

    #[inline]
    fn index_of(&self, key: &Key) -> Option<usize> {
        match self.entries.get_index(self.recent) {
            Some((recent, _)) if recent == key => Some(self.recent),
            _ => self.entries.get_index_of(key),
        }
    }

    #[inline]
    pub fn get(&self, key: &Key) -> Option<&T> {
        Some(&self.entries[self.index_of(key)?])
    }

    #[inline]
    pub fn get_mut(&mut self, key: &Key) -> Option<&mut T> {
        self.recent = self.index_of(key)?;
        Some(&mut self.entries[self.recent])
    }

    pub fn insert(&mut self, key: Key, transfer: T) {
        self.recent = self.entries.insert_full(key, transfer).0;
    }

    pub fn remove(&mut self, key: &Key) -> Option<T> {
        self.entries.swap_remove(key)
    }

    /// The keys of the transfers that `chosen` accepts.
    pub fn select(&self, chosen: impl Fn(&T) -> bool) -> Vec<Key> {
        let matching = self.iter().filter(|(_, transfer)| chosen(transfer));
        matching.map(|(key, _)| *key).collect()
    }
}
