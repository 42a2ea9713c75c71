//! A list that only grows, in which a forked child sees nothing of its parent's.
//!
//! It has no lock, which one of the parent's threads could have held at the fork.

#![forbid(unsafe_code)]

use std::sync::OnceLock;

use madrigal_device::fork::Process;

pub struct ProcessList<T>(OnceLock<Box<Entry<T>>>);

struct Entry<T> {
    owner: Process,
    value: T,
    rest: ProcessList<T>,
}

impl<T> ProcessList<T> {
    pub const fn new() -> ProcessList<T> {
        ProcessList(OnceLock::new())
    }

    /// What this process has added.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        let entries = std::iter::successors(self.0.get(), |entry| entry.rest.0.get());
        let own = entries.filter(|entry| !entry.owner.is_ancestor());
        own.map(|entry| &entry.value)
    }

    pub fn push(&self, value: T) -> &T {
        let mut new = Some(Box::new(Entry {
            owner: Process::current(),
            value,
            rest: ProcessList::new(),
        }));
        let mut list = self;
        loop {
            let entry = list.0.get_or_init(|| new.take().expect("it is added once"));
            if new.is_none() {
                return &entry.value;
            }
            list = &entry.rest;
        }
    }
}
