//! A callback that can be withdrawn: once it is closed it is not running, and never will.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use madrigal_device::{BiasedMutex, this_thread};

pub struct Gate<T> {
    callback: BiasedMutex<Option<T>>,
    is_closed: AtomicBool,
    /// The mark of the thread that runs the callback. Threads only look for their own, so relaxed
    /// ordering is enough.
    inside: AtomicUsize,
}

/// Clears the mark, even when the callback panics.
struct MarkGuard<'a>(&'a AtomicUsize);

impl Drop for MarkGuard<'_> {
    fn drop(&mut self) {
        self.0.store(0, Ordering::Relaxed);
    }
}

impl<T> Gate<T> {
    pub fn new(callback: T) -> Gate<T> {
        Gate {
            callback: BiasedMutex::new(Some(callback)),
            is_closed: AtomicBool::new(false),
            inside: AtomicUsize::new(0),
        }
    }

    /// Runs `call` on the callback, unless the gate is closed.
    #[inline]
    pub fn enter<R>(&self, call: impl FnOnce(&mut T) -> R) -> Option<R> {
        let mut callback = self.callback.lock();
        self.inside.store(this_thread(), Ordering::Relaxed);
        let guard = MarkGuard(&self.inside);
        let result = callback.as_mut().filter(|_| !self.is_closed()).map(call);
        if self.is_closed() {
            std::hint::cold_path();
            let withdrawn = callback.take();
            // What the callback owns may close this gate again as it is dropped.
            drop((guard, callback));
            drop(withdrawn);
        }
        result
    }

    #[inline]
    pub fn is_closed(&self) -> bool {
        self.is_closed.load(Ordering::Relaxed)
    }

    /// Whether this thread is running the callback.
    #[inline]
    pub fn is_inside(&self) -> bool {
        self.inside.load(Ordering::Relaxed) == this_thread()
    }

    /// Waits for a running callback to return, unless this is that callback, and drops it.
    pub fn close(&self) {
        self.is_closed.store(true, Ordering::Relaxed);
        if !self.is_inside() {
            let withdrawn = self.callback.lock().take();
            drop(withdrawn);
        }
    }
}
