//! A mutex that costs no atomic instruction while only one thread uses it.
//!
//! A thread that has locked it many times in a row becomes its owner, and from then on only notes
//! that it is inside. The first other thread to come ends that for good: it has the kernel run a
//! memory barrier in every thread, and waits for the owner to leave.

#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize, compiler_fence};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use nix::libc;

use crate::lock;

/// Enough that a thread which only sets an object up does not become its owner.
const STREAK_TO_OWN: u32 = 1024;
const NOBODY: usize = 0;

/// A mutex without poisoning, which is fastest for a thread that uses it alone.
#[derive(Default)]
pub struct BiasedMutex<T> {
    owner: AtomicUsize,
    /// Only the owner writes it.
    is_owner_inside: AtomicBool,
    shared: Mutex<Bias>,
    value: UnsafeCell<T>,
}

// SAFETY: a guard is the only way to the value, and `lock` lets one guard exist at a time.
unsafe impl<T: Send> Sync for BiasedMutex<T> {}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
enum Bias {
    /// The thread that locked it last, and how many times in a row.
    Undecided(usize, u32),
    Owned,
    Shared,
}

impl Default for Bias {
    fn default() -> Bias {
        Bias::Undecided(NOBODY, 0)
    }
}

/// Gives access to the value of a [`BiasedMutex`], and unlocks it when dropped.
pub struct BiasedGuard<'a, T> {
    mutex: &'a BiasedMutex<T>,
    /// The owner has none.
    shared: Option<MutexGuard<'a, Bias>>,
    /// A guard is `Sync` only if the value is.
    _value: std::marker::PhantomData<&'a mut T>,
}

impl<T> BiasedMutex<T> {
    /// An unlocked mutex with no owner.
    pub const fn new(value: T) -> BiasedMutex<T> {
        BiasedMutex {
            owner: AtomicUsize::new(NOBODY),
            is_owner_inside: AtomicBool::new(false),
            shared: Mutex::new(Bias::Undecided(NOBODY, 0)),
            value: UnsafeCell::new(value),
        }
    }

    /// Waits until no other guard exists.
    #[inline(always)]
    pub fn lock(&self) -> BiasedGuard<'_, T> {
        let thread = this_thread();
        let is_own = || self.owner.load(Relaxed) == thread;
        let shared = if is_own() && !self.is_owner_inside.load(Relaxed) {
            self.is_owner_inside.store(true, Relaxed);
            // With the barrier in `end_ownership`, either that sees the store or this sees its own.
            compiler_fence(SeqCst);
            if is_own() { None } else { self.back_out() }
        } else {
            self.lock_shared()
        };
        BiasedGuard {
            mutex: self,
            shared,
            _value: std::marker::PhantomData,
        }
    }

    #[cold]
    fn back_out(&self) -> Option<MutexGuard<'_, Bias>> {
        self.is_owner_inside.store(false, Release);
        self.lock_shared()
    }

    /// `None` if the caller has become the owner, and is inside.
    #[cold]
    fn lock_shared(&self) -> Option<MutexGuard<'_, Bias>> {
        let (mut bias, thread) = (lock(&self.shared), this_thread());
        *bias = match *bias {
            Bias::Shared => return Some(bias),
            Bias::Owned => self.end_ownership(),
            Bias::Undecided(last, _) if last != thread => Bias::Undecided(thread, 1),
            Bias::Undecided(_, streak @ ..STREAK_TO_OWN) => Bias::Undecided(thread, streak + 1),
            Bias::Undecided(..) if !has_barriers() => Bias::Shared,
            Bias::Undecided(..) => {
                self.is_owner_inside.store(true, Relaxed);
                self.owner.store(thread, Relaxed);
                *bias = Bias::Owned;
                return None;
            }
        };
        Some(bias)
    }

    fn end_ownership(&self) -> Bias {
        self.owner.store(NOBODY, SeqCst);
        prepare_barriers();
        let result = membarrier(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED);
        assert_eq!(result, 0, "the kernel no longer allows membarrier");
        let mut pause = Duration::from_micros(1);
        while self.is_owner_inside.load(Acquire) {
            std::thread::sleep(pause);
            pause = Duration::from_millis(1).min(2 * pause);
        }
        Bias::Shared
    }
}

impl<T> Deref for BiasedGuard<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: this is the only guard. It holds the inner mutex after any owner has left, or it is
        // the owner's, which every other thread waits for.
        unsafe { &*self.mutex.value.get() }
    }
}

impl<T> DerefMut for BiasedGuard<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: this is the only guard, and it is borrowed exclusively.
        unsafe { &mut *self.mutex.value.get() }
    }
}

impl<T> Drop for BiasedGuard<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        match self.shared.take() {
            None => self.mutex.is_owner_inside.store(false, Release),
            Some(shared) => unlock_shared(shared),
        }
    }
}

#[cold]
fn unlock_shared(guard: MutexGuard<'_, Bias>) {
    drop(guard);
}

/// The address of this thread's control block, which no other live thread has. It is never 0.
#[inline(always)]
pub fn this_thread() -> usize {
    let address;
    #[cfg(target_arch = "x86_64")]
    // SAFETY: by the ABI, the first word at `fs` is that address, and it never changes.
    unsafe {
        std::arch::asm!("mov {}, fs:0", out(reg) address, options(nostack, nomem, pure, preserves_flags));
    }
    #[cfg(not(target_arch = "x86_64"))]
    // SAFETY: it takes no argument, and cannot fail.
    unsafe {
        address = libc::pthread_self() as usize;
    }
    address
}

fn membarrier(command: libc::c_int) -> libc::c_long {
    // SAFETY: none of its commands reads or writes the process's memory.
    unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) }
}

fn has_barriers() -> bool {
    let offered = membarrier(libc::MEMBARRIER_CMD_QUERY).max(0);
    offered & libc::c_long::from(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED) != 0
}

/// The first call in a process that has threads takes some milliseconds. It is better made ahead
/// than while an owner waits.
pub(crate) fn prepare_barriers() {
    membarrier(libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;
    use std::thread;

    use super::*;

    fn owned<T>(value: T) -> BiasedMutex<T> {
        let mutex = BiasedMutex::new(value);
        (0..=STREAK_TO_OWN).for_each(|_| drop(mutex.lock()));
        assert_eq!(*lock(&mutex.shared), Bias::Owned);
        mutex
    }

    #[test]
    fn a_thread_that_is_interrupted_does_not_become_the_owner() {
        let mutex = BiasedMutex::new(());
        for _ in 0..3 {
            (0..STREAK_TO_OWN).for_each(|_| assert!(mutex.lock().shared.is_some()));
            thread::scope(|scope| _ = scope.spawn(|| drop(mutex.lock())));
        }
    }

    #[test]
    fn another_thread_waits_for_the_owner_to_leave() {
        let (mutex, (tell, told)) = (owned(0), mpsc::channel());
        thread::scope(|scope| {
            let mut inside = mutex.lock();
            assert!(inside.shared.is_none());
            scope.spawn(|| tell.send(*mutex.lock()));
            while mutex.owner.load(Relaxed) != NOBODY {
                thread::yield_now();
            }
            assert!(told.recv_timeout(Duration::from_millis(100)).is_err());
            *inside = 1;
        });
        assert_eq!(told.recv(), Ok(1));
        (0..=2 * STREAK_TO_OWN).for_each(|_| assert!(mutex.lock().shared.is_some()));
    }

    #[test]
    fn no_update_is_lost_while_ownership_ends() {
        for _ in 0..200 {
            let (mutex, is_done) = (owned(0_u64), AtomicBool::new(false));
            let add = || {
                let mut count = mutex.lock();
                *count = std::hint::black_box(*count) + 1;
            };
            let mut own = 0;
            thread::scope(|scope| {
                scope.spawn(|| {
                    (0..100).for_each(|_| add());
                    is_done.store(true, Relaxed);
                });
                while !is_done.load(Relaxed) {
                    add();
                    own += 1;
                }
            });
            assert_eq!(*mutex.lock(), own + 100);
        }
    }
}
