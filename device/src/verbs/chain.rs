//! Room to describe a chain of requests, so that a post allocates nothing.

#![forbid(unsafe_code)]

use std::slice;

use super::raw::{PostResult, ReceiveWork, Segment, SendWork, flag};
use super::{Buffer, ProtectionDomain, QueuePair, SendRequest, VerbsError};

/// The most requests that go to the driver in one call.
pub const MAX_CHAIN: usize = 64;

/// Its requests point at its segments, so it must not move between a description and the post.
pub struct Chain {
    segments: [Segment; MAX_CHAIN],
    sends: [SendWork; MAX_CHAIN],
    receives: [ReceiveWork; MAX_CHAIN],
}

impl Default for Chain {
    fn default() -> Chain {
        Chain {
            segments: [Segment::default(); MAX_CHAIN],
            sends: [SendWork::new(0, 0, &[]); MAX_CHAIN],
            receives: [ReceiveWork::new(0, &[]); MAX_CHAIN],
        }
    }
}

/// How many of the requests before it were described, unless the first is the bad one. A later
/// one is reported when it is first in its turn.
#[inline]
fn stop_at(index: usize, error: VerbsError) -> Result<usize, VerbsError> {
    if index == 0 { Err(error) } else { Ok(index) }
}

impl Chain {
    /// Describes the first of `requests`, for a queue with `room` for more.
    #[inline]
    pub fn sends(
        &mut self,
        on: &QueuePair,
        requests: &[SendRequest],
        room: usize,
        tag: impl Fn(usize) -> u64,
    ) -> Result<&mut [SendWork], VerbsError> {
        let mut count = requests.len().min(room).min(MAX_CHAIN);
        for (index, request) in requests[..count].iter().enumerate() {
            let (work, segment) = (&mut self.sends[index], &mut self.segments[index]);
            *segment = match request.describe(on, work) {
                Ok(segment) => segment,
                Err(error) => {
                    count = stop_at(index, error)?;
                    break;
                }
            };
            (work.id, work.segments) = (tag(index), &raw const *segment);
            // To some adapters a segment of no bytes means 2 GiB.
            work.segment_count = (segment.length != 0).into();
        }
        // A queue full of unsignalled requests would never drain.
        if count == room {
            self.sends[count - 1].flags |= flag::SIGNALED;
        }
        Ok(&mut self.sends[..count])
    }

    /// Describes the first of `receives`.
    #[inline]
    pub fn receives<'a>(
        &mut self,
        domain: &ProtectionDomain,
        receives: impl Iterator<Item = (u64, &'a Buffer)>,
    ) -> Result<&mut [ReceiveWork], VerbsError> {
        let mut count = 0;
        for (tag, buffer) in receives.take(MAX_CHAIN) {
            if let Err(error) = domain.check_owns("buffer", buffer.domain()) {
                stop_at(count, error)?;
                break;
            }
            self.segments[count] = buffer.segment(buffer.capacity());
            self.receives[count] = ReceiveWork::new(tag, slice::from_ref(&self.segments[count]));
            count += 1;
        }
        Ok(&mut self.receives[..count])
    }
}

/// How many of a chain of `length` were posted, and why not all.
#[inline]
pub fn outcome(length: usize, result: PostResult) -> (usize, Result<(), VerbsError>) {
    match result {
        Ok(()) => (length, Ok(())),
        Err(refused) => (refused.posted.min(length), Err(refused.error)),
    }
}
