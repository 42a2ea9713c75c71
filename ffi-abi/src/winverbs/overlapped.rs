//! A request that completes later, into the caller's memory.

#![allow(unsafe_code)]

use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::status::Status;
use crate::boundary::{In, Out};

/// The two fields of an `OVERLAPPED` that are ours. We write them while C may be looking.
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

    pub fn address(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }
}

/// How a request ended. Only a device's `Notify` has flags to give.
pub type Outcome = Result<u32, Status>;

/// Where a request puts its outcome.
pub struct Promise {
    overlapped: NonNull<Overlapped>,
    /// Stands in for an `OVERLAPPED` that the caller did not give.
    own: Option<Arc<Overlapped>>,
    flags: Option<NonNull<u32>>,
    position: u32,
}

// SAFETY: both pointers lead to memory that the header lends to whichever thread ends the request.
unsafe impl Send for Promise {}

impl Promise {
    /// From a method's argument at `position`.
    pub fn new(given: &In<Overlapped>, position: u32) -> Result<Promise, Status> {
        let own = given.is_null().then(Arc::<Overlapped>::default);
        let overlapped = own.as_deref().map_or_else(|| given.get(position), Ok)?;
        Ok(Promise {
            overlapped: overlapped.into(),
            own,
            flags: None,
            position,
        })
    }

    pub fn with_flags(mut self, flags: Out<u32>, position: u32) -> Result<Promise, Status> {
        self.flags = Some(NonNull::from(flags.get(position)?).cast());
        Ok(self)
    }

    /// What the caller waits on inside the method, if it gave no `OVERLAPPED`.
    pub fn own(&self) -> Option<Arc<Overlapped>> {
        self.own.clone()
    }

    /// The error for an `OVERLAPPED` that is in use.
    pub fn refusal(&self) -> Status {
        Status::parameter(self.position)
    }

    pub fn overlapped(&self) -> &Overlapped {
        // SAFETY: it is `own`, or the header has the caller keep it until the request completes.
        unsafe { self.overlapped.as_ref() }
    }

    pub fn begin(&self) {
        self.set(Status::PENDING, 0);
    }

    pub fn complete(self, outcome: Outcome) {
        match (outcome, self.flags) {
            (Ok(events), Some(flags)) => {
                // SAFETY: the header lends the flags to the request until its status is set, below.
                unsafe { flags.write(events) };
                self.set(Status::SUCCESS, size_of::<u32>());
            }
            _ => self.set(outcome.err().unwrap_or(Status::SUCCESS), 0),
        }
    }

    /// The status comes last, since the caller may free everything on seeing it.
    fn set(&self, status: Status, bytes: usize) {
        let ours = self.overlapped();
        ours.bytes.store(bytes, Ordering::Relaxed);
        ours.status.store(status.0 as usize, Ordering::Release);
    }
}
