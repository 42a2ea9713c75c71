//! What the adapter owns: the buffers of the requests that will complete on one queue.
//!
//! The adapter never sees a user's id. It gets a tag, which names a work queue and a place in
//! that queue's order. A queue completes in order, so one entry also ends the unsignalled
//! requests before it. Places keep counting up when a work queue is emptied or reused, so an
//! entry that outlives its queue pair matches nothing.

#![forbid(unsafe_code)]

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use slab::Slab;

use super::chain::Chain;
use super::raw::WorkCompletion;
use super::window::Core;
use super::{
    AddressHandle, Buffer, Completion, CompletionStatus, MemoryRegion, Operation, VerbsError,
};
use crate::lock;

const PLACE_BITS: u32 = 39;
const PLACE_MASK: u64 = (1 << PLACE_BITS) - 1;
/// Marks the tag of a shared receive queue, which completes in any order and on any queue.
const SHARED: u64 = 1 << 63;
const SHARED_SLOT_BITS: u32 = 28;

/// A posted request.
#[derive(derive_more::Constructor)]
pub struct Slot {
    pub id: u64,
    pub operation: Operation,
    pub buffer: Option<Buffer>,
    pub held: Held,
}

impl Slot {
    #[inline]
    pub fn receive((id, buffer): (u64, Buffer)) -> Slot {
        Slot::new(id, Operation::Receive, Some(buffer), Held::Nothing)
    }
}

/// What else must outlive a request.
pub enum Held {
    Nothing,
    Handle(AddressHandle),
    Binding(Arc<Core>, MemoryRegion),
}

impl Held {
    #[inline]
    pub fn release(self, succeeded: bool) {
        match self {
            Held::Binding(window, region) if succeeded => *lock(&window.region) = Some(region),
            Held::Handle(handle) => drop(handle),
            _ => {}
        }
    }
}

/// The send or the receive queue of a queue pair.
#[derive(Default)]
pub struct WorkQueue {
    pub slots: VecDeque<Slot>,
    /// While its queue pair is being reset, nothing may be posted.
    pub is_paused: bool,
    /// The tag of place 0.
    base: u64,
    /// The place of the oldest slot.
    oldest: u64,
    capacity: usize,
    qp: u32,
}

impl WorkQueue {
    /// How many more requests it takes.
    #[inline]
    pub fn room(&self) -> Result<usize, VerbsError> {
        match self.capacity - self.slots.len() {
            _ if self.is_paused => Err(VerbsError::invalid("the queue pair is being reset")),
            0 => Err(VerbsError::QueueFull),
            room => Ok(room),
        }
    }

    /// The tag of the request that is `ahead` places after the next.
    #[inline]
    pub fn tag(&self, ahead: usize) -> u64 {
        self.base | self.oldest.wrapping_add((self.slots.len() + ahead) as u64) & PLACE_MASK
    }

    #[inline]
    fn end_oldest(&mut self, entry: &WorkCompletion, into: &mut Vec<Completion>) {
        if let Some(slot) = self.slots.pop_front() {
            self.oldest = self.oldest.wrapping_add(1);
            into.push(Completion::new(slot, entry));
        }
    }

    #[inline]
    fn settle(&mut self, entry: &WorkCompletion, into: &mut Vec<Completion>) {
        let earlier = (entry.id.wrapping_sub(self.oldest) & PLACE_MASK) as usize;
        if earlier >= self.slots.len() {
            return;
        }
        if earlier > 0 {
            // Every receive has an entry of its own, unless an overrun lost it.
            let is_lost = self.slots[0].operation == Operation::Receive;
            let implied = self.synthetic(u32::from(is_lost) * CompletionStatus::FLUSHED);
            (0..earlier).for_each(|_| self.end_oldest(&implied, into));
        }
        self.end_oldest(entry, into);
    }

    #[inline]
    fn synthetic(&self, status: u32) -> WorkCompletion {
        WorkCompletion {
            status,
            qp: self.qp,
            ..WorkCompletion::default()
        }
    }
}

/// The receives of a shared queue.
pub struct SharedSlots {
    /// Never used again in this process.
    serial: u64,
    pub receives: Mutex<Slab<(u64, Buffer)>>,
}

impl SharedSlots {
    pub fn new(serial: u64, capacity: usize) -> Arc<SharedSlots> {
        let receives = Mutex::new(Slab::with_capacity(capacity));
        Arc::new(SharedSlots { serial, receives })
    }

    /// The tag of `slot`, if the serial number and the slot fit into one.
    pub fn tag(&self, slot: usize) -> Option<u64> {
        let fits = slot >> SHARED_SLOT_BITS == 0 && self.serial < SHARED >> SHARED_SLOT_BITS;
        fits.then_some(SHARED | self.serial << SHARED_SLOT_BITS | slot as u64)
    }

    fn take(&self, tag: u64) -> Option<(u64, Buffer)> {
        let slot = (tag & ((1 << SHARED_SLOT_BITS) - 1)) as usize;
        (self.tag(slot) == Some(tag)).then(|| lock(&self.receives).try_remove(slot))?
    }
}

/// The work queues of one completion queue.
#[derive(Default)]
pub struct Tracker {
    pub queues: Vec<WorkQueue>,
    /// Requests that have ended, and that the next polls hand out first.
    pub ready: Vec<Completion>,
    pub chain: Chain,
    vacant: Vec<usize>,
    /// The shared queues that complete here, and through how many queue pairs.
    shared: Vec<(Arc<SharedSlots>, usize)>,
}

impl Tracker {
    /// Adds a work queue, and gives its index.
    pub fn open(&mut self, qp: u32, capacity: u32) -> usize {
        let index = self.vacant.pop().unwrap_or_else(|| {
            self.queues.push(WorkQueue::default());
            self.queues.len() - 1
        });
        let queue = &mut self.queues[index];
        queue.slots = VecDeque::with_capacity(capacity as usize);
        queue.base = (index as u64) << PLACE_BITS;
        queue.capacity = capacity as usize;
        queue.qp = qp;
        index
    }

    /// Ends all that a work queue holds, which the adapter has released without completions.
    pub fn flush(&mut self, index: usize) {
        let queue = &mut self.queues[index];
        let flushed = queue.synthetic(CompletionStatus::FLUSHED);
        while !queue.slots.is_empty() {
            queue.end_oldest(&flushed, &mut self.ready);
        }
    }

    /// Frees a work queue's index. What is still in it may be in use, and so is leaked.
    pub fn close(&mut self, index: usize) {
        let queue = &mut self.queues[index];
        queue.oldest = queue.oldest.wrapping_add(queue.slots.len() as u64);
        let slots = std::mem::take(&mut queue.slots);
        slots.into_iter().for_each(std::mem::forget);
        self.vacant.push(index);
    }

    pub fn attach(&mut self, slots: &Arc<SharedSlots>) {
        let mut all = self.shared.iter_mut();
        match all.find(|(known, _)| Arc::ptr_eq(known, slots)) {
            Some((_, users)) => *users += 1,
            None => self.shared.push((slots.clone(), 1)),
        }
    }

    pub fn detach(&mut self, slots: &Arc<SharedSlots>) {
        self.shared.retain_mut(|(known, users)| {
            *users -= usize::from(Arc::ptr_eq(known, slots));
            *users > 0
        });
    }

    /// Hands out what an entry of the completion queue ends.
    #[inline]
    pub fn settle(&mut self, entry: &WorkCompletion, into: &mut Vec<Completion>) {
        if let Some(queue) = self.queues.get_mut((entry.id >> PLACE_BITS) as usize) {
            queue.settle(entry, into);
        } else if let Some(receive) = self.shared.iter().find_map(|it| it.0.take(entry.id)) {
            into.push(Completion::new(Slot::receive(receive), entry));
        }
    }
}
