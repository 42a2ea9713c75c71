//! Posting to a queue pair.
//!
//! Each safe post holds the tracker's lock from before the driver sees a request until the
//! tracker owns its buffer, so no poll comes between.

#![allow(unsafe_code)]

use std::slice;

use super::chain::outcome;
use super::raw::{PostResult, ReceiveWork, SendWork};
use super::tracker::{Slot, Tracker};
use super::{Buffer, QueuePair, Refused, SendRequest, VerbsError};

type Posted = (usize, Result<(), VerbsError>);

impl QueuePair {
    /// Posts one request to the send queue.
    ///
    /// # Errors
    /// The request comes back if the queue is full, or the queue pair cannot do it.
    #[inline]
    #[expect(
        clippy::result_large_err,
        reason = "a full queue must not cost an allocation"
    )]
    pub fn post_send(&self, request: SendRequest) -> Result<(), Refused<SendRequest>> {
        if let Err(error) = self.domain().check_owner() {
            return Err(Refused { request, error });
        }
        let place = &self.0.queues.send;
        let tracker = &mut place.completions.state().tracker;
        if let (0, Err(error)) = self.send_some(tracker, slice::from_ref(&request)) {
            return Err(Refused { request, error });
        }
        tracker.queues[place.index]
            .slots
            .push_back(request.into_slot());
        Ok(())
    }

    /// Posts `requests` in order, with one doorbell for every 64, and empties the vector.
    ///
    /// # Errors
    /// As [`post_send`](Self::post_send). The refused request and those behind it stay in the
    /// vector.
    #[inline]
    pub fn post_sends(&self, requests: &mut Vec<SendRequest>) -> Result<(), VerbsError> {
        self.domain().check_owner()?;
        let place = &self.0.queues.send;
        let tracker = &mut place.completions.state().tracker;
        while !requests.is_empty() {
            let (posted, result) = self.send_some(tracker, requests);
            let slots = requests.drain(..posted).map(SendRequest::into_slot);
            tracker.queues[place.index].slots.extend(slots);
            result?;
        }
        Ok(())
    }

    /// Posts a buffer for one message. `id` comes back in its completion.
    ///
    /// # Errors
    /// The buffer comes back if the queue is full or shared, or the buffer is another domain's.
    #[inline]
    pub fn post_receive(&self, id: u64, buffer: Buffer) -> Result<(), Refused<Buffer>> {
        if let Err(error) = self.domain().check_owner() {
            let request = buffer;
            return Err(Refused { request, error });
        }
        let place = &self.0.queues.receive;
        let tracker = &mut place.completions.state().tracker;
        let receive = (id, buffer);
        if let (0, Err(error)) = self.receive_some(tracker, slice::from_ref(&receive)) {
            let request = receive.1;
            return Err(Refused { request, error });
        }
        tracker.queues[place.index]
            .slots
            .push_back(Slot::receive(receive));
        Ok(())
    }

    /// Posts ids and buffers as [`post_sends`](Self::post_sends) does requests.
    ///
    /// # Errors
    /// As [`post_receive`](Self::post_receive).
    #[inline]
    pub fn post_receives(&self, receives: &mut Vec<(u64, Buffer)>) -> Result<(), VerbsError> {
        self.domain().check_owner()?;
        let place = &self.0.queues.receive;
        let tracker = &mut place.completions.state().tracker;
        while !receives.is_empty() {
            let (posted, result) = self.receive_some(tracker, receives);
            let slots = receives.drain(..posted).map(Slot::receive);
            tracker.queues[place.index].slots.extend(slots);
            result?;
        }
        Ok(())
    }

    /// Posts the first of `requests`, which the caller then moves into the tracker.
    #[inline]
    fn send_some(&self, tracker: &mut Tracker, requests: &[SendRequest]) -> Posted {
        let queue = &tracker.queues[self.0.queues.send.index];
        let tag = |ahead| queue.tag(ahead);
        match (queue.room()).and_then(|room| tracker.chain.sends(self, requests, room, tag)) {
            // SAFETY: the requests were checked against this queue pair. The tracker will own
            // their buffers and handles until their tags complete, or the adapter lets go.
            Ok(chain) => outcome(chain.len(), unsafe { self.post_send_chain(chain) }),
            Err(error) => (0, Err(self.domain().context().explain(error))),
        }
    }

    /// Posts the first of `receives`, which the caller then moves into the tracker.
    #[inline]
    fn receive_some(&self, tracker: &mut Tracker, receives: &[(u64, Buffer)]) -> Posted {
        let queue = &tracker.queues[self.0.queues.receive.index];
        let tagged = |room| {
            (0..room)
                .zip(receives)
                .map(|(n, (_, buffer))| (queue.tag(n), buffer))
        };
        let room = self.check_own_receives().and_then(|()| queue.room());
        match room.and_then(|room| tracker.chain.receives(self.domain(), tagged(room))) {
            // SAFETY: each segment is a whole buffer of this domain. The tracker will own the
            // buffers until their tags complete, or the adapter lets go.
            Ok(chain) => outcome(chain.len(), unsafe { self.post_receive_chain(chain) }),
            Err(error) => (0, Err(self.domain().context().explain(error))),
        }
    }

    /// Has `post` post one signalled request with the tag that it is given.
    pub(super) fn post_recorded<T>(
        &self,
        slot: Slot,
        post: impl FnOnce(u64) -> Result<T, VerbsError>,
    ) -> Result<T, VerbsError> {
        self.domain().check_owner()?;
        let place = &self.0.queues.send;
        let queue = &mut place.completions.state().tracker.queues[place.index];
        queue.room()?;
        post(queue.tag(0)).inspect(|_| queue.slots.push_back(slot))
    }

    /// # Safety
    /// As [`RawQueuePair::post_send`](super::raw::RawQueuePair::post_send). Each id is a tag of
    /// the tracker, unless the completion queue is a raw one.
    #[inline]
    pub(super) unsafe fn post_send_chain(&self, chain: &mut [SendWork]) -> PostResult {
        // SAFETY: this function requires valid requests, whose memory is left to the adapter.
        (self.domain().context()).post(|| unsafe { self.0.backend.post_send(chain) })
    }

    /// # Safety
    /// As [`RawQueuePair::post_receive`](super::raw::RawQueuePair::post_receive), with such ids.
    #[inline]
    pub(super) unsafe fn post_receive_chain(&self, chain: &mut [ReceiveWork]) -> PostResult {
        self.check_own_receives()?;
        // SAFETY: this function requires valid requests, whose memory is left to the adapter.
        (self.domain().context()).post(|| unsafe { self.0.backend.post_receive(chain) })
    }

    #[inline]
    fn check_own_receives(&self) -> Result<(), VerbsError> {
        match self.0.queues.shared {
            Some(_) => Err(VerbsError::invalid(
                "post to the queue pair's shared receive queue",
            )),
            None => Ok(()),
        }
    }
}
