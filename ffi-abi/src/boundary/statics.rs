//! The library's global state, which a forked child does not share with its parent.

#![allow(unsafe_code)]

use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{Mutex, MutexGuard};

use madrigal_device::fork::Process;

use super::lock;

/// A static value that is the default again in a forked child.
///
/// So the child finds none of its parent's handles, drops none of its objects, and never waits
/// for a lock that one of its parent's threads held at the fork.
pub struct PerProcess<T> {
    first: T,
    latest: AtomicPtr<Descendant<T>>,
}

struct Descendant<T> {
    process: Process,
    value: T,
    /// Keeps what was inherited where a leak checker finds it.
    _earlier: *mut Descendant<T>,
}

/// A mutex in a [`PerProcess`].
pub struct ProcessMutex<T>(PerProcess<Mutex<T>>);

impl<T: Default> ProcessMutex<T> {
    pub const fn new(value: T) -> ProcessMutex<T> {
        ProcessMutex(PerProcess::new(Mutex::new(value)))
    }

    #[inline]
    pub fn lock(&self) -> MutexGuard<'_, T> {
        lock(self.mutex())
    }

    #[inline]
    pub fn mutex(&self) -> &Mutex<T> {
        self.0.get()
    }
}

impl<T: Default> PerProcess<T> {
    pub const fn new(first: T) -> PerProcess<T> {
        PerProcess {
            first,
            latest: AtomicPtr::new(std::ptr::null_mut()),
        }
    }

    #[inline(always)]
    pub fn get(&self) -> &T {
        match Process::current() {
            Process::FIRST => &self.first,
            process => self.of_descendant(process),
        }
    }

    #[cold]
    fn of_descendant(&self, process: Process) -> &T {
        loop {
            let latest = self.latest.load(Ordering::Acquire);
            // SAFETY: it is null, or a box that was published below and is never freed.
            if let Some(own) = unsafe { latest.as_ref() }.filter(|it| it.process == process) {
                return &own.value;
            }
            let fresh = Box::into_raw(Box::new(Descendant {
                process,
                value: T::default(),
                _earlier: latest,
            }));
            if self
                .latest
                .compare_exchange(latest, fresh, Ordering::Release, Ordering::Relaxed)
                .is_err()
            {
                // SAFETY: another thread published its box first, so no other has seen this one.
                drop(unsafe { Box::from_raw(fresh) });
            }
        }
    }
}
