//! Posting to a queue pair.
//!
//! Each safe post holds the tracker's lock from before the driver sees a request until the
//! tracker owns its buffer, so no poll comes between.

#![allow(unsafe_code)]

use std::{ptr, slice};

use super::chain::{MAX_CHAIN, outcome};
use super::raw::{PostResult, ReceiveWork, SendWork, flag};
use super::slot::Slot;
use super::tracker::{Tracker, WorkQueue};
use super::{Buffer, QueuePair, Refused, SendRequest, VerbsError};

type Posted = (usize, Result<(), VerbsError>);

impl QueuePair {
    /// Posts one request to the send queue.
    ///
    /// # Errors
    /// The request comes back if the queue is full, or the queue pair cannot do it.
    #[inline(always)]
    pub fn post_send(&self, mut request: SendRequest) -> Result<(), Refused<SendRequest>> {
        if let Err(error) = self.0.sink.check() {
            return Err(Refused { request, error });
        }
        let place = &self.0.queues.send;
        let queue = &mut place.completions.state().tracker.queues[place.index];
        if let (0, Err(error)) = self.send_some(queue, slice::from_mut(&mut request)) {
            return Err(Refused { request, error });
        }
        queue.slots.push_back(request.slot);
        Ok(())
    }

    /// Posts `requests` in order, with one doorbell for every 64, and empties the vector.
    ///
    /// # Errors
    /// As [`post_send`](Self::post_send). The refused request and those behind it stay in the
    /// vector.
    #[inline(always)]
    pub fn post_sends(&self, requests: &mut Vec<SendRequest>) -> Result<(), VerbsError> {
        self.0.sink.check()?;
        let place = &self.0.queues.send;
        let queue = &mut place.completions.state().tracker.queues[place.index];
        while !requests.is_empty() {
            let (posted, result) = self.send_some(queue, requests);
            queue
                .slots
                .extend(requests.drain(..posted).map(|request| request.slot));
            result?;
        }
        Ok(())
    }

    /// Posts a buffer for one message. `id` comes back in its completion.
    ///
    /// # Errors
    /// The buffer comes back if the queue is full or shared, or the buffer is another domain's.
    #[inline(always)]
    pub fn post_receive(&self, id: u64, buffer: Buffer) -> Result<(), Refused<Buffer>> {
        if let Err(error) = self.0.sink.check() {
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
            .push_back(Buffer::into_receive(receive));
        Ok(())
    }

    /// Posts ids and buffers as [`post_sends`](Self::post_sends) does requests.
    ///
    /// # Errors
    /// As [`post_receive`](Self::post_receive).
    #[inline(always)]
    pub fn post_receives(&self, receives: &mut Vec<(u64, Buffer)>) -> Result<(), VerbsError> {
        self.0.sink.check()?;
        let place = &self.0.queues.receive;
        let tracker = &mut place.completions.state().tracker;
        while !receives.is_empty() {
            let (posted, result) = self.receive_some(tracker, receives);
            let slots = receives.drain(..posted).map(Buffer::into_receive);
            tracker.queues[place.index].slots.extend(slots);
            result?;
        }
        Ok(())
    }

    /// Posts the first of `requests`, which the caller then moves into the tracker.
    #[inline(always)]
    fn send_some(&self, queue: &WorkQueue, requests: &mut [SendRequest]) -> Posted {
        let refusal = |error| (0, Err(self.domain().context().explain(error)));
        let room = match queue.room() {
            Ok(room) => room,
            Err(error) => return refusal(error),
        };
        let mut count = requests.len().min(room).min(MAX_CHAIN);
        // A queue full of unsignalled requests would never drain.
        if count == room {
            requests[count - 1].slot.work.flags |= flag::SIGNALED;
        }
        let (tag, mut first) = (queue.tags(), ptr::null_mut());
        for (index, request) in requests[..count].iter_mut().enumerate().rev() {
            match request.check(self) {
                Ok(()) => first = request.link(tag(index), queue.qp, first),
                Err(error) if index == 0 => return refusal(error),
                // It is reported when it is first in its turn.
                Err(_) => (count, first) = (index, ptr::null_mut()),
            }
        }
        // SAFETY: the requests were checked against this queue pair, and linked. The tracker will own
        // their buffers and handles until their tags complete, or the adapter lets go.
        outcome(count, unsafe { self.post_send_list(first) })
    }

    /// Posts the first of `receives`, which the caller then moves into the tracker.
    #[inline(always)]
    fn receive_some(&self, tracker: &mut Tracker, receives: &[(u64, Buffer)]) -> Posted {
        let queue = &tracker.queues[self.0.queues.receive.index];
        let tag = queue.tags();
        let tagged = |room| {
            (0..room)
                .zip(receives)
                .map(|(n, (_, buffer))| (tag(n), buffer))
        };
        let room = self.check_own_receives().and_then(|()| queue.room());
        match room.and_then(|room| tracker.chain.receives(self.domain(), tagged(room))) {
            // SAFETY: each segment is a whole buffer of this domain. The tracker will own the
            // buffers until their tags complete, or the adapter lets go.
            Ok(chain) => outcome(chain.len(), unsafe { self.post_receive_chain(chain) }),
            Err(error) => (0, Err(self.domain().context().explain(error))),
        }
    }

    /// Has `post` post a window's binding, signalled, with the tag that it is given.
    pub(super) fn post_binding_of<T>(
        &self,
        slot: Box<Slot>,
        post: impl FnOnce(u64) -> Result<T, VerbsError>,
    ) -> Result<T, VerbsError> {
        self.0.sink.check()?;
        let place = &self.0.queues.send;
        let queue = &mut place.completions.state().tracker.queues[place.index];
        queue.room()?;
        queue.has_bound = true;
        post(queue.tags()(0)).inspect(|_| queue.slots.push_back(slot))
    }

    /// # Safety
    /// As the [back end](super::backend::Pair::post_send) requires. Each id is a tag of
    /// the tracker, unless the completion queue is a raw one. This is no forked child.
    #[inline(always)]
    pub(super) unsafe fn post_send_list(&self, first: *mut SendWork) -> PostResult {
        // SAFETY: this function requires valid requests, whose memory is left to the adapter.
        (self.domain().context()).posted(unsafe { self.0.backend.post_send(first) })
    }

    /// # Safety
    /// As [`RawQueuePair::post_receive`](super::raw::RawQueuePair::post_receive), with such ids, for a queue
    /// pair that has a receive queue of its own.
    #[inline(always)]
    pub(super) unsafe fn post_receive_chain(&self, chain: &mut [ReceiveWork]) -> PostResult {
        // SAFETY: this function requires valid requests, whose memory is left to the adapter.
        (self.domain().context()).posted(unsafe { self.0.backend.post_receive(chain) })
    }

    #[inline(always)]
    pub(super) fn check_own_receives(&self) -> Result<(), VerbsError> {
        match self.0.queues.shared {
            Some(_) => Err(VerbsError::invalid(
                "post to the queue pair's shared receive queue",
            )),
            None => Ok(()),
        }
    }
}
