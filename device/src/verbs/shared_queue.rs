//! Shared receive queues.

#![allow(unsafe_code)]

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use super::chain::{Chain, MAX_CHAIN, outcome};
use super::raw::{PostResult, ReceiveWork};
use super::tracker::SharedSlots;
use super::{Buffer, ProtectionDomain, Refused, SharedCapacity, VerbsError, backend};
use crate::fork::ProcessBound;
use crate::lock;

/// Receives for any number of queue pairs. Clones share it.
///
/// A receive completes on the completion queue of the queue pair that takes it. The buffers
/// that are still posted when it is dropped are freed.
///
/// ```no_run
/// # let port = madrigal::Simulator::start("fat-tree:4")?.port()?;
/// let domain = port.device().verbs()?.protection_domain()?;
/// let shared = domain.shared_receive_queue(64)?;
/// shared.post_receives(&mut (0..).zip(domain.buffers(64, 256)?).collect())?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, derive_more::Debug)]
#[debug("SharedReceiveQueue({})", self.id())]
pub struct SharedReceiveQueue(Arc<ProcessBound<Shared>>);

struct Shared {
    backend: Box<dyn backend::SharedQueue>,
    slots: Arc<SharedSlots>,
    scratch: Mutex<(Chain, Vec<(u64, Buffer)>)>,
    domain: ProtectionDomain,
}

impl ProtectionDomain {
    /// A new shared receive queue. It raises no event until its
    /// [limit is set](SharedReceiveQueue::set_limit).
    ///
    /// # Errors
    /// If the device has no shared receive queues, or refuses the size.
    pub fn shared_receive_queue(&self, receives: u32) -> Result<SharedReceiveQueue, VerbsError> {
        self.make_shared_queue(SharedCapacity::new(receives))
    }

    pub(super) fn make_shared_queue(
        &self,
        capacity: SharedCapacity,
    ) -> Result<SharedReceiveQueue, VerbsError> {
        static SERIAL: AtomicU64 = AtomicU64::new(0);
        let backend = self.call(|domain| domain.shared_queue(capacity))?;
        let serial = SERIAL.fetch_add(1, Ordering::Relaxed);
        let shared = Shared {
            backend,
            slots: SharedSlots::new(serial, capacity.receives as usize + MAX_CHAIN),
            scratch: Mutex::new((Chain::default(), Vec::with_capacity(1))),
            domain: self.clone(),
        };
        Ok(SharedReceiveQueue(Arc::new(ProcessBound::new(shared))))
    }
}

impl SharedReceiveQueue {
    /// The domain that it was made from.
    pub fn domain(&self) -> &ProtectionDomain {
        &self.0.domain
    }

    /// What an [`Event`](super::Event) calls it.
    pub fn id(&self) -> u64 {
        self.0.backend.id()
    }

    /// Its size and its limit as they are now.
    ///
    /// # Errors
    /// If the device is gone.
    pub fn query(&self) -> Result<SharedCapacity, VerbsError> {
        self.domain().context().call(|| self.0.backend.query())
    }

    /// Makes it hold at least `receives`, if the device can.
    ///
    /// # Errors
    /// If the device refuses, or is gone.
    pub fn resize(&self, receives: u32) -> Result<(), VerbsError> {
        (self.domain().context()).call(|| self.0.backend.modify(Some(receives), None))
    }

    /// Asks for one [`SharedQueueLow`](super::Event::SharedQueueLow), when fewer than `limit`
    /// receives are left.
    ///
    /// # Errors
    /// If the device refuses, or is gone.
    pub fn set_limit(&self, limit: u32) -> Result<(), VerbsError> {
        (self.domain().context()).call(|| self.0.backend.modify(None, Some(limit)))
    }

    /// Posts a buffer for one message. `id` comes back in its completion.
    ///
    /// # Errors
    /// If the queue is full, or a buffer is another domain's. What was not posted comes back.
    pub fn post_receive(&self, id: u64, buffer: Buffer) -> Result<(), Refused<Buffer>> {
        if let Err(error) = self.domain().check_owner() {
            let request = buffer;
            return Err(Refused { request, error });
        }
        let (chain, one) = &mut *lock(&self.0.scratch);
        one.push((id, buffer));
        match (self.post_some(chain, one), one.pop()) {
            (Err(error), Some((_, request))) => Err(Refused { request, error }),
            _ => Ok(()),
        }
    }

    /// Posts ids and buffers as [`QueuePair::post_sends`](super::QueuePair::post_sends) does
    /// requests.
    ///
    /// # Errors
    /// If the queue is full, or a buffer is another domain's. What was not posted comes back.
    pub fn post_receives(&self, receives: &mut Vec<(u64, Buffer)>) -> Result<(), VerbsError> {
        self.domain().check_owner()?;
        let (chain, _) = &mut *lock(&self.0.scratch);
        while !receives.is_empty() {
            self.post_some(chain, receives)?;
        }
        Ok(())
    }

    fn post_some(
        &self,
        chain: &mut Chain,
        receives: &mut Vec<(u64, Buffer)>,
    ) -> Result<(), VerbsError> {
        let mut owned = lock(&self.0.slots.receives);
        // A slot's number is known only once it is filled, so the refused are taken out again.
        let mut slots = [0; MAX_CHAIN];
        let count = receives.len().min(MAX_CHAIN);
        for (slot, receive) in slots.iter_mut().zip(receives.drain(..count)) {
            *slot = owned.insert(receive);
        }
        let slots = &slots[..count];
        let tagged = |slot: &usize| Some((self.0.slots.tag(*slot)?, &owned[*slot].1));
        let (posted, result) = match chain.receives(self.domain(), slots.iter().map_while(tagged)) {
            Ok([]) => (0, Err(VerbsError::QueueFull)),
            // SAFETY: the slots own the buffers until their tags complete, or this queue is gone.
            Ok(chain) => outcome(chain.len(), unsafe { self.post_chain(chain) }),
            Err(error) => (0, Err(error)),
        };
        receives.splice(..0, slots[posted..].iter().map(|slot| owned.remove(*slot)));
        result
    }

    /// # Safety
    /// As [`QueuePair::post_receive_chain`](super::QueuePair::post_receive_chain).
    pub(super) unsafe fn post_chain(&self, chain: &mut [ReceiveWork]) -> PostResult {
        self.domain().check_owner()?;
        // SAFETY: this function requires valid requests, whose memory is left to the adapter.
        (self.domain().context()).posted(unsafe { self.0.backend.post_receive(chain) })
    }

    pub(super) fn backend(&self) -> &dyn backend::SharedQueue {
        &*self.0.backend
    }

    pub(super) fn slots(&self) -> &Arc<SharedSlots> {
        &self.0.slots
    }
}
