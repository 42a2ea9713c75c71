//! The writing end of a ring.

#![forbid(unsafe_code)]

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use madrigal_wire::Mad;

use super::Mapped;
use super::descriptor::{Descriptor, SHORT, is_half};
use super::memory::{Memory, Word};
use crate::{Address, Datagram};

/// How far ahead slots are taken back from the consumer's cache. Stores retire in order, so
/// without this the producer waits for one slot's lines at a time.
const CLAIM_DISTANCE: u32 = 16;

/// Fills slots, and makes them visible a batch at a time.
pub struct Producer<M = Mapped> {
    memory: M,
    next: u32,
    published: u32,
    /// The first position not known to be free.
    limit: u32,
    /// The processor that the ring says it runs on.
    cpu: u32,
}

impl<M: Memory> Producer<M> {
    pub(super) fn new(memory: M) -> Self {
        Producer {
            limit: memory.slots(),
            memory,
            next: 0,
            published: 0,
            cpu: 0,
        }
    }

    /// Whether a push would succeed.
    #[inline]
    pub fn has_room(&mut self) -> bool {
        self.next != self.limit || self.room() != 0
    }

    /// How many of `wanted` pushes would succeed.
    #[inline]
    pub fn room_for(&mut self, wanted: usize) -> usize {
        if self.limit.wrapping_sub(self.next) as usize >= wanted + CLAIM_DISTANCE as usize {
            return wanted;
        }
        self.room().min(wanted)
    }

    /// How many slots are free now. A consumer that claims the impossible frees none.
    pub fn room(&mut self) -> usize {
        let head = self.memory.load(Word::Head, Acquire);
        if self.published.wrapping_sub(head) <= self.memory.slots() {
            let used = self.next.wrapping_sub(head);
            let free = self.memory.slots().saturating_sub(used);
            self.limit = self.next.wrapping_add(free);
        }
        self.limit.wrapping_sub(self.next) as usize
    }

    /// Hints that `count` pushes are near. Their slots were claimed long ago, but the consumer's
    /// processor reads on past the tail, and so has the first of them again.
    #[inline]
    pub fn expect_pushes(&self, count: usize, are_half: bool) {
        let free = self.limit.wrapping_sub(self.next);
        for ahead in 0..(count as u32).min(free).min(CLAIM_DISTANCE) {
            self.memory.claim(self.next.wrapping_add(ahead), are_half);
        }
    }

    /// Adds a datagram that awaits no response. False if the ring is full.
    #[inline]
    #[must_use]
    pub fn push(&mut self, datagram: &Datagram) -> bool {
        self.push_parts(&datagram.address, &datagram.mad, 0)
    }

    /// Adds a MAD whose response is awaited for `timeout_ms`: the kernel delivers a
    /// response only while it knows that someone waits. False if the ring is full.
    #[inline]
    #[must_use]
    pub fn push_parts(&mut self, address: &Address, mad: &Mad, timeout_ms: u16) -> bool {
        self.push_with_tid(address, mad, is_half(mad), mad.tid(), timeout_ms)
    }

    /// Like [`Producer::push_parts`], with another TID, for a caller that knows whether the MAD
    /// [`is_half`]. A MAD that was changed just before it is copied would stall the processor
    /// until all earlier stores are done.
    #[inline(always)]
    #[must_use]
    pub fn push_with_tid(
        &mut self,
        address: &Address,
        mad: &Mad,
        is_half: bool,
        tid: u64,
        timeout_ms: u16,
    ) -> bool {
        if !self.has_room() {
            return false;
        }
        if let Some(grh) = address.grh {
            self.memory.write_route(self.next, grh.into());
        }
        self.fill(Descriptor::new(address, is_half, timeout_ms), mad, tid);
        true
    }

    /// Notes the arrival of a MAD that was too short, for the consumer to count and drop.
    #[must_use]
    pub fn push_short(&mut self) -> bool {
        let has_room = self.has_room();
        if has_room {
            self.fill(Descriptor::empty(SHORT), &Mad::ZERO, 0);
        }
        has_room
    }

    #[inline(always)]
    fn fill(&mut self, descriptor: Descriptor, mad: &Mad, tid: u64) {
        if self.limit.wrapping_sub(self.next) > CLAIM_DISTANCE {
            // Datagrams come in runs of a kind, so that one will likely be as long as this.
            let ahead = self.next.wrapping_add(CLAIM_DISTANCE);
            self.memory.claim(ahead, descriptor.is_half());
        }
        self.memory.write(self.next, descriptor, mad, tid);
        self.next = self.next.wrapping_add(1);
    }

    /// How many datagrams were pushed since the last [`Producer::publish`].
    #[inline]
    pub fn unpublished(&self) -> usize {
        self.next.wrapping_sub(self.published) as usize
    }

    /// Shows the consumer what was pushed. True if it sleeps: ring its doorbell.
    #[inline]
    #[must_use]
    pub fn publish(&mut self) -> bool {
        if self.next == self.published {
            return false;
        }
        self.published = self.next;
        self.memory.store(Word::Tail, self.next, Release);
        // After the tail, and only if it has changed: each store takes the line from a spinning consumer.
        let cpu = self.memory.cpu();
        if std::mem::replace(&mut self.cpu, cpu) != cpu {
            self.memory.store(Word::ProducerCpu, cpu, Relaxed);
        }
        // Pairs with the fence in `Watch::arm`: either the consumer sees this tail, or
        // this end sees that it sleeps.
        self.memory.fence();
        self.memory.load(Word::Sleeping, Relaxed) != 0
            && self.memory.swap(Word::Sleeping, 0, Relaxed) != 0
    }
}
