//! A request that completes later, into the caller's memory.

#![allow(unsafe_code)]

use std::ptr::NonNull;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::status::Status;
use crate::boundary::cast;

/// The two fields of an `OVERLAPPED` that are ours.
#[derive(Default)]
#[repr(C)]
pub struct Overlapped {
    status: AtomicUsize,
    bytes: AtomicUsize,
}

impl Overlapped {
    pub fn status(&self) -> Status {
        Status(self.status.load(Ordering::Acquire) as u32)
    }

    pub fn bytes(&self) -> u32 {
        self.bytes.load(Ordering::Relaxed) as u32
    }
}

/// Where a `Notify` puts its outcome.
pub struct Promise {
    overlapped: NonNull<Overlapped>,
    flags: NonNull<u32>,
}

// SAFETY: the caller of `new` lends both to whichever thread completes the request.
unsafe impl Send for Promise {}

impl Promise {
    /// # Safety
    /// Both stay valid until the promise is kept or dropped, and nothing else uses `flags`.
    pub unsafe fn new(overlapped: *const Overlapped, flags: *mut u32) -> Result<Promise, Status> {
        // SAFETY: the caller's promise.
        let (overlapped, flags) = unsafe { (cast::input(overlapped), cast::output(flags)) };
        Ok(Promise {
            overlapped: overlapped.ok_or(Status::parameter(2))?.into(),
            flags: NonNull::from(flags.ok_or(Status::parameter(3))?).cast(),
        })
    }

    pub fn overlapped(&self) -> &Overlapped {
        // SAFETY: the promise made to `new`.
        unsafe { self.overlapped.as_ref() }
    }

    pub fn begin(&self) {
        self.set(Status::PENDING, 0);
    }

    pub fn keep(self, outcome: Result<u32, Status>) {
        match outcome {
            Ok(events) => {
                // SAFETY: the promise made to `new`.
                unsafe { self.flags.write(events) };
                self.set(Status::SUCCESS, size_of::<u32>());
            }
            Err(status) => self.set(status, 0),
        }
    }

    /// The status comes last, since the caller may free everything on seeing it.
    fn set(&self, status: Status, bytes: usize) {
        self.overlapped().bytes.store(bytes, Ordering::Relaxed);
        self.overlapped()
            .status
            .store(status.0 as usize, Ordering::Release);
    }
}
