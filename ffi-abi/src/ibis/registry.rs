//! Which MAD wrappers the program holds, and which await a callback.

#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::ptr::NonNull;
use std::sync::MutexGuard;
use std::sync::atomic::Ordering;

use super::abi::{MadPool, Madw, Status};
use super::log::invalid;
use super::wrapper::Wrapper;
use crate::boundary::ProcessMutex;

/// One of a pool's `mads_out`.
pub struct Counted(NonNull<MadPool>);

// SAFETY: it touches only the pool's count, which is atomic.
unsafe impl Send for Counted {}

impl Counted {
    /// # Safety
    /// The pool outlives the result.
    pub unsafe fn new(pool: &MadPool) -> Counted {
        pool.out.fetch_add(1, Ordering::Relaxed);
        Counted(NonNull::from(pool))
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        // SAFETY: `new` requires the pool to outlive this.
        let pool = unsafe { self.0.as_ref() };
        pool.out.fetch_sub(1, Ordering::Relaxed);
    }
}

/// The wrappers that the program holds, and those that await a callback, by address.
#[derive(Default)]
pub struct Registry {
    held: BTreeMap<usize, (Wrapper, Counted)>,
    /// With the handle that each was sent by.
    sent: BTreeMap<usize, (Wrapper, usize)>,
}

pub fn registry() -> MutexGuard<'static, Registry> {
    static REGISTRY: ProcessMutex<Registry> = ProcessMutex::new(Registry {
        held: BTreeMap::new(),
        sent: BTreeMap::new(),
    });
    REGISTRY.lock()
}

impl Registry {
    pub fn add_held(&mut self, wrapper: Wrapper, counted: Counted) -> *mut Madw {
        let pointer = wrapper.pointer();
        self.held.insert(pointer.addr(), (wrapper, counted));
        pointer
    }

    pub fn take_held(&mut self, address: usize) -> Result<Wrapper, Status> {
        let taken = take(&mut self.held, address).map(|(wrapper, _)| wrapper);
        taken.ok_or_else(|| invalid("the caller does not hold this MAD"))
    }

    /// Takes all of them or, if one is not held or comes twice, none.
    pub fn take_all(&mut self, madws: &[*mut Madw]) -> Result<Vec<Wrapper>, Status> {
        let mut sorted: Vec<usize> = madws.iter().map(|madw| madw.addr()).collect();
        sorted.sort_unstable();
        sorted.dedup();
        if sorted.len() != madws.len() || !sorted.iter().all(|it| self.held.contains_key(it)) {
            let reason = "the caller does not hold each MAD of the batch once";
            return Err(invalid(reason));
        }
        madws.iter().map(|it| self.take_held(it.addr())).collect()
    }

    pub fn add_sent(&mut self, wrapper: Wrapper, handle: usize) {
        self.sent
            .insert(wrapper.pointer().addr(), (wrapper, handle));
    }

    pub fn take_sent(&mut self, address: usize) -> Option<Wrapper> {
        take(&mut self.sent, address).map(|(wrapper, _)| wrapper)
    }

    pub fn free_sent_by(&mut self, handle: usize) {
        let all = std::mem::take(&mut self.sent).into_iter();
        self.sent = all.filter(|(_, (_, sent_by))| *sent_by != handle).collect();
    }
}

/// Removes an entry, and with the last one the map's memory.
pub fn take<T>(map: &mut BTreeMap<usize, T>, key: usize) -> Option<T> {
    let value = map.remove(&key);
    if map.is_empty() {
        map.clear();
    }
    value
}
