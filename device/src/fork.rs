//! Keeps a forked child away from what belongs to its parent.
//!
//! A child shares its parent's rings, sockets and kernel objects, but has none of its threads.
//! Using or closing any of them there would harm the parent.

#![allow(unsafe_code)]

use std::mem::ManuallyDrop;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use crate::DeviceError;

/// It is 0 until forks are counted, and higher in a child than in any of its ancestors.
static GENERATION: AtomicU32 = AtomicU32::new(0);

/// Tells a process from its ancestors by one load from memory, where `getpid` is a system call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Process(u32);

impl Process {
    /// The process in which [`Process::current`] was first called.
    pub const FIRST: Process = Process(1);

    /// This process.
    #[inline]
    pub fn current() -> Process {
        match GENERATION.load(Acquire) {
            0 => count_forks(),
            generation => Process(generation),
        }
    }

    /// Whether the caller is a forked descendant of it.
    #[inline]
    pub fn is_ancestor(self) -> bool {
        GENERATION.load(Relaxed) != self.0
    }

    /// Lets only that process itself go on.
    ///
    /// # Errors
    /// [`DeviceError::Forked`] in a forked descendant.
    #[inline]
    pub fn check(self) -> Result<(), DeviceError> {
        if self.is_ancestor() {
            return Err(DeviceError::Forked);
        }
        Ok(())
    }
}

impl Default for Process {
    fn default() -> Process {
        Process::current()
    }
}

/// It takes no lock, which a fork could leave locked. If two threads race here, each fork is
/// counted twice, which does no harm.
#[cold]
fn count_forks() -> Process {
    extern "C" fn in_child() {
        GENERATION.fetch_add(1, Relaxed);
    }
    // SAFETY: the handler only changes an atomic, which is allowed between a fork and an exec.
    let failure = unsafe { nix::libc::pthread_atfork(None, None, Some(in_child)) };
    assert_eq!(failure, 0, "no memory for a fork handler");
    let _ = GENERATION.compare_exchange(0, Process::FIRST.0, AcqRel, Acquire);
    Process(GENERATION.load(Acquire))
}

/// A value that only the process which made it drops. A forked child leaks it.
#[derive(Debug, derive_more::Deref, derive_more::DerefMut)]
pub struct ProcessBound<T> {
    #[deref(forward)]
    #[deref_mut(forward)]
    value: ManuallyDrop<T>,
    owner: Process,
}

impl<T> ProcessBound<T> {
    /// Binds `value` to this process.
    pub fn new(value: T) -> ProcessBound<T> {
        ProcessBound {
            value: ManuallyDrop::new(value),
            owner: Process::current(),
        }
    }

    /// The value, for a use that reaches beyond this process's memory.
    ///
    /// # Errors
    /// [`DeviceError::Forked`] in a forked child.
    #[inline]
    pub fn owned(&self) -> Result<&T, DeviceError> {
        self.owner.check().map(|()| &*self.value)
    }
}

impl<T> Drop for ProcessBound<T> {
    fn drop(&mut self) {
        if !self.owner.is_ancestor() {
            // SAFETY: only this drops the value, and it runs once, after the value's last use.
            unsafe { ManuallyDrop::drop(&mut self.value) };
        }
    }
}
