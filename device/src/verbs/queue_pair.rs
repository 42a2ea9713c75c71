//! Queue pairs: their making, their states and their end.

#![forbid(unsafe_code)]

use std::sync::{Arc, Mutex};

use super::backend::{self, EventSink, PairParts};
use super::raw::SendLimits;
use super::{
    Capacity, CompletionQueue, ProtectionDomain, QueuePairAttributes, QueuePairState,
    SharedReceiveQueue, Transport, VerbsError,
};
use crate::fork::ProcessBound;
use crate::lock;

/// A send queue and a receive queue. Clones share it.
///
/// When it is reset or dropped, its requests end as
/// [`Flushed`](super::CompletionStatus::Flushed) on their completion queues.
///
/// ```
/// # use madrigal::verbs::{Capacity, GRH_BYTES, Transport};
/// # let port = madrigal::Simulator::start("fat-tree:4")?.port()?;
/// let domain = port.device().verbs()?.protection_domain()?;
/// let queue = domain.context().completion_queue(16)?;
/// let pair = domain.queue_pair(Transport::Datagram, Capacity::new(8, 8), &queue, &queue)?;
/// pair.activate_datagram(port.number(), 0, 0x1234)?;
/// pair.post_receive(1, domain.buffer(GRH_BYTES + 256)?)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, derive_more::Debug)]
#[debug("QueuePair({}, {:?})", self.number(), self.transport())]
pub struct QueuePair(pub(super) Arc<ProcessBound<Pair>>);

pub(super) struct Pair {
    pub backend: Box<dyn backend::Pair>,
    // Dropped after the back end, which until then may use the buffers.
    pub queues: Queues,
    pub limits: SendLimits,
    /// The context's, within one load's reach.
    pub sink: EventSink,
    capacity: Capacity,
    changing: Mutex<()>,
    domain: ProtectionDomain,
}

/// A work queue's place in the tracker of its completion queue.
pub(super) struct Place {
    pub completions: CompletionQueue,
    pub index: usize,
}

pub(super) struct Queues {
    pub send: Place,
    pub receive: Place,
    pub shared: Option<SharedReceiveQueue>,
    is_released: bool,
}

impl ProtectionDomain {
    /// A new queue pair, in state Reset. Its two completion queues may be the same.
    ///
    /// # Errors
    /// If a queue belongs elsewhere, or the device refuses the transport or the capacity.
    pub fn queue_pair(
        &self,
        transport: Transport,
        capacity: Capacity,
        send: &CompletionQueue,
        receive: &CompletionQueue,
    ) -> Result<QueuePair, VerbsError> {
        self.make_pair(transport, capacity, [send, receive], None)
    }

    /// The same, but it receives from `shared`.
    ///
    /// # Errors
    /// If a queue belongs elsewhere, or the device refuses the transport or the capacity.
    pub fn queue_pair_shared(
        &self,
        transport: Transport,
        capacity: Capacity,
        send: &CompletionQueue,
        receive: &CompletionQueue,
        shared: &SharedReceiveQueue,
    ) -> Result<QueuePair, VerbsError> {
        self.make_pair(transport, capacity, [send, receive], Some(shared))
    }

    pub(super) fn make_pair(
        &self,
        transport: Transport,
        capacity: Capacity,
        [send, receive]: [&CompletionQueue; 2],
        shared: Option<&SharedReceiveQueue>,
    ) -> Result<QueuePair, VerbsError> {
        if let Some(shared) = shared {
            self.check_owns("shared receive queue", shared.domain())?;
        }
        if !(self.context().is(send.context()) && self.context().is(receive.context())) {
            let why = "the completion queue belongs to another context";
            return Err(VerbsError::invalid(why));
        }
        let backend = self.call(|domain| {
            domain.queue_pair(PairParts {
                transport,
                capacity,
                send: send.backend(),
                receive: receive.backend(),
                shared: shared.map(SharedReceiveQueue::backend),
            })
        })?;
        let capacity = backend.capacity();
        let place = |completions: &CompletionQueue, requests| Place {
            index: completions.state().tracker.open(backend.number(), requests),
            completions: completions.clone(),
        };
        if let Some(shared) = shared {
            receive.state().tracker.attach(shared.slots());
        }
        let queues = Queues {
            send: place(send, capacity.sends),
            receive: place(receive, shared.map_or(capacity.receives, |_| 0)),
            shared: shared.cloned(),
            is_released: false,
        };
        let pair = Pair {
            limits: SendLimits::new(transport, capacity.inline_bytes, backend.longest_segment()),
            sink: self.context().sink().clone(),
            backend,
            queues,
            capacity,
            changing: Mutex::default(),
            domain: self.clone(),
        };
        Ok(QueuePair(Arc::new(ProcessBound::new(pair))))
    }
}

impl QueuePair {
    /// Its number, which peers address.
    pub fn number(&self) -> u32 {
        self.0.backend.number()
    }

    /// The service that it gives.
    #[inline]
    pub fn transport(&self) -> Transport {
        self.0.limits.transport
    }

    /// Its size, which may be more than was asked for.
    #[inline]
    pub fn capacity(&self) -> Capacity {
        self.0.capacity
    }

    /// The domain that it was made from.
    #[inline]
    pub fn domain(&self) -> &ProtectionDomain {
        &self.0.domain
    }

    /// Its attributes as they are now.
    ///
    /// # Errors
    /// If the device is gone.
    pub fn query(&self) -> Result<QueuePairAttributes, VerbsError> {
        self.call(|pair| pair.query())
    }

    /// Its state as it is now.
    ///
    /// # Errors
    /// If the device is gone.
    pub fn state(&self) -> Result<QueuePairState, VerbsError> {
        Ok(self.query()?.state.unwrap_or(QueuePairState::Error))
    }

    /// Changes its state or its attributes.
    ///
    /// # Errors
    /// If the change is not allowed, in words that name each attribute that is missing or too many.
    pub fn modify(&self, change: &QueuePairAttributes) -> Result<(), VerbsError> {
        let _alone = lock(&self.0.owned()?.changing);
        let from = self.state()?;
        change.check(self.transport(), from)?;
        let ports = [change.port, change.path.map(|path| path.port)];
        for port in ports.into_iter().flatten() {
            self.domain().context().device().port(port)?;
        }
        if change.state != Some(QueuePairState::Reset) {
            return self.call(|pair| pair.modify(change));
        }
        let queues = &self.0.queues;
        for place in [&queues.send, &queues.receive] {
            place.completions.state().tracker.queues[place.index].set_paused(true);
        }
        queues.save_entries();
        let result = self.call(|pair| pair.modify(change));
        queues.resume(result.is_ok());
        result
    }

    /// Takes a datagram queue pair from Reset to ReadyToSend.
    ///
    /// # Errors
    /// If it is of another transport or state, or the device refuses the port or the key.
    pub fn activate_datagram(
        &self,
        port: u8,
        pkey_index: u16,
        qkey: u32,
    ) -> Result<(), VerbsError> {
        use QueuePairState::{Init, ReadyToReceive, ReadyToSend};
        let to = QueuePairAttributes::to;
        self.modify(&to(Init).port(port).pkey_index(pkey_index).qkey(qkey))?;
        self.modify(&to(ReadyToReceive))?;
        self.modify(&to(ReadyToSend).send_psn(0))
    }

    pub(super) fn call<T>(
        &self,
        verb: impl FnOnce(&dyn backend::Pair) -> Result<T, VerbsError>,
    ) -> Result<T, VerbsError> {
        self.domain().context().call(|| verb(&*self.0.backend))
    }
}

impl Queues {
    /// Saves the entries that are waiting for our requests. Raw requests are in no tracker, so
    /// their entries are left alone.
    fn save_entries(&self) {
        let shares = |shared: &SharedReceiveQueue| !lock(&shared.slots().receives).is_empty();
        let has_shared = self.shared.as_ref().is_some_and(shares);
        for (place, has_more) in [(&self.send, false), (&self.receive, has_shared)] {
            let index = place.index;
            let is_idle = (place.completions.state().tracker.queues[index].slots).is_empty();
            if has_more || !is_idle {
                place.completions.save_entries();
            }
        }
    }

    /// Allows posts again, after ending the earlier ones if the adapter has let go of them.
    fn resume(&self, is_released: bool) {
        if is_released {
            self.save_entries();
        }
        for place in [&self.send, &self.receive] {
            let mut state = place.completions.state();
            if is_released {
                state.tracker.flush(place.index);
                place.completions.wake_if_ready(&state);
            }
            state.tracker.queues[place.index].set_paused(false);
        }
    }
}

impl Drop for Pair {
    fn drop(&mut self) {
        self.queues.save_entries();
        self.queues.is_released = self.backend.destroy().is_ok();
    }
}

impl Drop for Queues {
    fn drop(&mut self) {
        self.resume(self.is_released);
        for place in [&self.send, &self.receive] {
            place.completions.state().tracker.close(place.index);
        }
        if let Some(shared) = &self.shared {
            let mut state = self.receive.completions.state();
            state.tracker.detach(shared.slots());
        }
    }
}
