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
use super::raw::{Kind, WorkCompletion};
use super::slot::Slot;
use super::{Buffer, Completion, CompletionStatus, VerbsError};
use crate::lock;

const PLACE_BITS: u32 = 39;
const PLACE_MASK: u64 = (1 << PLACE_BITS) - 1;
/// Marks the tag of a shared receive queue, which completes in any order and on any queue.
const SHARED: u64 = 1 << 63;
const SHARED_SLOT_BITS: u32 = 28;

/// The send or the receive queue of a queue pair.
#[derive(Default)]
pub(super) struct WorkQueue {
    pub slots: VecDeque<Box<Slot>>,
    /// Whether a window was ever bound through it.
    pub has_bound: bool,
    /// Its capacity, or 0 while its queue pair is being reset.
    limit: usize,
    /// The tag of place 0.
    base: u64,
    /// The place of the oldest slot.
    oldest: u64,
    capacity: usize,
    pub qp: u32,
}

impl WorkQueue {
    /// While it is paused, nothing may be posted.
    pub fn set_paused(&mut self, is_paused: bool) {
        self.limit = if is_paused { 0 } else { self.capacity };
    }

    /// How many more requests it takes, which is at least 1.
    #[inline(always)]
    pub fn room(&self) -> Result<usize, VerbsError> {
        match self.limit.saturating_sub(self.slots.len()) {
            0 => Err(self.lack_of_room()),
            room => Ok(room),
        }
    }

    #[cold]
    fn lack_of_room(&self) -> VerbsError {
        if self.limit == self.capacity {
            return VerbsError::QueueFull;
        }
        VerbsError::invalid("the queue pair is being reset")
    }

    /// The tags of the next requests, by how many places each is after the first.
    #[inline(always)]
    pub fn tags(&self) -> impl Fn(usize) -> u64 + use<> {
        let (base, next) = (self.base, self.oldest.wrapping_add(self.slots.len() as u64));
        move |ahead| base | next.wrapping_add(ahead as u64) & PLACE_MASK
    }

    /// Ends the `count` oldest requests, which have no entries of their own.
    #[inline(never)]
    fn end_unreported(&mut self, count: usize, status: u32, into: &mut Vec<Completion>) {
        if status != 0 || self.has_bound {
            let entry = WorkCompletion {
                status,
                qp: self.qp,
                ..WorkCompletion::default()
            };
            self.slots
                .range_mut(..count)
                .for_each(|slot| slot.end(&entry));
        }
        self.oldest = self.oldest.wrapping_add(count as u64);
        // A range tells `extend` its length for sure, which a drain does not.
        into.extend((0..count).map(|_| Completion {
            slot: self.slots.pop_front().expect("it has so many"),
        }));
    }

    #[inline(always)]
    fn settle(&mut self, entry: &WorkCompletion, into: &mut Vec<Completion>) -> bool {
        let earlier = (entry.id.wrapping_sub(self.oldest) & PLACE_MASK) as usize;
        if earlier > 0 {
            if earlier >= self.slots.len() {
                return false;
            }
            // Every receive has an entry of its own, unless an overrun lost it.
            let status = u32::from(self.slots[0].kind == Kind::Receive) * CompletionStatus::FLUSHED;
            self.end_unreported(earlier, status, into);
        }
        let Some(slot) = self.slots.pop_front() else {
            return false;
        };
        self.oldest = self.oldest.wrapping_add(1);
        end(slot, entry, into);
        true
    }
}

#[inline(always)]
fn end(mut slot: Box<Slot>, entry: &WorkCompletion, into: &mut Vec<Completion>) {
    slot.end(entry);
    into.push(Completion { slot });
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
pub(super) struct Tracker {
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
        queue.set_paused(false);
        queue.qp = qp;
        index
    }

    /// Ends all that a work queue holds, which the adapter has released without completions.
    pub fn flush(&mut self, index: usize) {
        let queue = &mut self.queues[index];
        queue.end_unreported(
            queue.slots.len(),
            CompletionStatus::FLUSHED,
            &mut self.ready,
        );
    }

    /// Moves up to `most` of the completions that are ready, and says how many.
    #[cold]
    pub fn hand_out_ready(&mut self, into: &mut Vec<Completion>, most: usize) -> usize {
        let count = most.min(self.ready.len());
        into.extend(self.ready.drain(..count));
        count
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

    /// Hands out what an entry of the completion queue ends, and says whether that is anything.
    #[inline(always)]
    pub fn settle(&mut self, entry: &WorkCompletion, into: &mut Vec<Completion>) -> bool {
        match self.queues.get_mut((entry.id >> PLACE_BITS) as usize) {
            Some(queue) => queue.settle(entry, into),
            None => self.settle_shared(entry, into),
        }
    }

    #[inline(never)]
    fn settle_shared(&self, entry: &WorkCompletion, into: &mut Vec<Completion>) -> bool {
        let receive = self.shared.iter().find_map(|it| it.0.take(entry.id));
        receive
            .map(|it| end(Buffer::into_receive(it), entry, into))
            .is_some()
    }
}
