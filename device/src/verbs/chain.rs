//! Room to describe a chain of receives, so that a post allocates nothing.

#![forbid(unsafe_code)]

use std::slice;

use super::raw::{PostResult, ReceiveWork, Segment};
use super::{Buffer, ProtectionDomain, VerbsError};

/// The most requests that go to the driver in one call.
pub const MAX_CHAIN: usize = 64;

/// Its requests point at its segments, so it must not move between a description and the post.
pub struct Chain {
    segments: [Segment; MAX_CHAIN],
    receives: [ReceiveWork; MAX_CHAIN],
}

impl Default for Chain {
    fn default() -> Chain {
        Chain {
            segments: [Segment::default(); MAX_CHAIN],
            receives: [ReceiveWork::new(0, &[]); MAX_CHAIN],
        }
    }
}

impl Chain {
    /// Describes the first of `receives`.
    #[inline]
    pub fn receives<'a>(
        &mut self,
        domain: &ProtectionDomain,
        receives: impl Iterator<Item = (u64, &'a Buffer)>,
    ) -> Result<&mut [ReceiveWork], VerbsError> {
        let mut count = 0;
        for (tag, buffer) in receives.take(MAX_CHAIN) {
            let extent = &buffer.slot.extent;
            match extent
                .domain()
                .map_or(Ok(()), |its| domain.check_owns("buffer", its))
            {
                Ok(()) => {}
                Err(error) if count == 0 => return Err(error),
                // It is reported when it is first in its turn.
                Err(_) => break,
            }
            self.segments[count] = Segment {
                length: extent.capacity() as u32,
                ..*extent.segment()
            };
            self.receives[count] = ReceiveWork::new(tag, slice::from_ref(&self.segments[count]));
            count += 1;
        }
        Ok(&mut self.receives[..count])
    }
}

/// How many of a chain of `length` were posted, and why not all.
#[inline(always)]
pub fn outcome(length: usize, result: PostResult) -> (usize, Result<(), VerbsError>) {
    match result {
        Ok(()) => (length, Ok(())),
        Err(refused) => (refused.posted.min(length), Err(refused.error)),
    }
}
