//! Taking entries from a back end's completion queue.

#![allow(unsafe_code)]

use std::ptr;

use super::backend::{Completions, DirectPoll};
use super::raw::WorkCompletion;

/// A back end's completion queue.
#[derive(derive_more::Deref)]
pub(super) struct Polled {
    #[deref(forward)]
    backend: Box<dyn Completions>,
    direct: Option<DirectPoll>,
}

impl Polled {
    pub fn new(backend: Box<dyn Completions>) -> Polled {
        let direct = backend.direct_poll();
        Polled { backend, direct }
    }

    /// How much of `into` the driver has filled, unless it must be asked through the back end.
    #[inline(always)]
    pub fn poll_directly(&self, into: &mut [WorkCompletion]) -> Option<usize> {
        let DirectPoll { function, queue } = self.direct?;
        let (queue, room) = (
            ptr::with_exposed_provenance_mut(queue),
            into.len().try_into().ok()?,
        );
        // SAFETY: `backend` gave the function and its queue, and still lives. `into` has this room.
        unsafe { function(queue, room, into.as_mut_ptr()) }
            .try_into()
            .ok()
    }
}
