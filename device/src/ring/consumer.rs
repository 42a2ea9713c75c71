//! The reading end of a ring.

#![forbid(unsafe_code)]

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use madrigal_wire::Mad;

use super::Mapped;
use super::memory::{Memory, Word};
use crate::{Datagram, DeviceError};

/// How many slots are on their way from the producer's cache while one is handled.
const PREFETCH_DISTANCE: u32 = 8;

/// Empties slots a batch at a time: [`refresh`](Consumer::refresh), then
/// [`pop`](Consumer::pop) as often as wanted, then [`release`](Consumer::release).
pub struct Consumer<M = Mapped> {
    memory: M,
    next: u32,
    tail: u32,
    timeout_ms: u16,
    /// Whether the last datagram took half a slot, as the next then likely does.
    was_half: bool,
    malformed: u64,
    /// A second ring, which changes places with this one whenever it has something.
    other: Option<Box<Consumer<M>>>,
}

impl<M: Memory> Consumer<M> {
    pub(super) fn new(memory: M) -> Self {
        Consumer {
            memory,
            next: 0,
            tail: 0,
            timeout_ms: 0,
            was_half: true,
            malformed: 0,
            other: None,
        }
    }

    /// Reads `other` too, a batch from each in turn. What was popped must be released before the
    /// next refresh, and a [`Watch`] sees only one of the two.
    #[must_use]
    pub fn taking_turns_with(mut self, other: Consumer<M>) -> Self {
        self.other = Some(Box::new(other));
        self
    }

    #[inline(never)]
    fn take_turns(&mut self) -> Result<(), DeviceError> {
        if let Some(mut other) = self.other.take() {
            if other.refresh()? != 0 {
                std::mem::swap(self, &mut other);
                self.malformed = std::mem::take(&mut other.malformed);
            }
            self.other = Some(other);
        }
        Ok(())
    }

    /// Looks for new datagrams, and says how many wait.
    ///
    /// Fails if the producer's index is impossible, after which the ring is useless.
    #[inline]
    pub fn refresh(&mut self) -> Result<usize, DeviceError> {
        if self.other.is_some() {
            self.take_turns()?;
        }
        let tail = self.memory.load(Word::Tail, Acquire);
        let waiting = tail.wrapping_sub(self.next);
        if waiting > self.memory.slots() {
            return Err(DeviceError::CorruptRing);
        }
        for ahead in self.tail.wrapping_sub(self.next)..waiting.min(PREFETCH_DISTANCE) {
            self.memory
                .prefetch(self.next.wrapping_add(ahead), self.was_half);
        }
        self.tail = tail;
        Ok(waiting as usize)
    }

    /// Copies out the next datagram that the last refresh saw. False if there is none,
    /// which may leave anything in `datagram`. Short MADs are counted and skipped.
    #[inline]
    #[must_use]
    pub fn pop(&mut self, datagram: &mut Datagram) -> bool {
        self.pop_over(datagram, &mut false)
    }

    /// Like [`Consumer::pop`], with a note that the second half of the datagram's MAD is zero,
    /// which it keeps up and which spares it clearing that half.
    #[inline(always)]
    #[must_use]
    pub fn pop_over(&mut self, datagram: &mut Datagram, is_half: &mut bool) -> bool {
        while self.next != self.tail {
            let position = self.next;
            self.next = position.wrapping_add(1);
            if self.tail.wrapping_sub(position) > PREFETCH_DISTANCE {
                let ahead = position.wrapping_add(PREFETCH_DISTANCE);
                self.memory.prefetch(ahead, self.was_half);
            }
            let descriptor = self.memory.read(position, &mut datagram.mad);
            if descriptor.is_half() && !*is_half {
                datagram.mad.bytes_mut()[Mad::SIZE / 2..].fill(0);
            }
            (*is_half, self.was_half) = (descriptor.is_half(), descriptor.is_half());
            if !descriptor.is_well_formed() {
                self.malformed += u64::from(!descriptor.is_void());
                continue;
            }
            datagram.address = descriptor.address();
            if descriptor.is_global() {
                datagram.address.grh = Some(self.memory.read_route(position).into());
            }
            self.timeout_ms = descriptor.timeout_ms;
            return true;
        }
        false
    }

    /// How long the sender of the datagram last popped waits for a response, or 0.
    #[inline]
    pub fn timeout_ms(&self) -> u16 {
        self.timeout_ms
    }

    /// Gives the popped slots back to the producer.
    #[inline]
    pub fn release(&mut self) {
        self.memory.store(Word::Head, self.next, Release);
    }

    /// How many short or malformed slots were skipped.
    pub fn malformed(&self) -> u64 {
        self.malformed
    }

    /// A handle for waiting on this ring without holding the consumer.
    pub fn watch(&self) -> Watch<M> {
        Watch(self.memory.clone())
    }
}

/// Tells when a ring holds unreleased datagrams, and asks for its doorbell.
#[derive(Clone)]
pub struct Watch<M = Mapped>(M);

impl<M: Memory> Watch<M> {
    /// Whether a datagram is published and not yet released.
    #[inline]
    pub fn is_ready(&self) -> bool {
        self.0.load(Word::Tail, Relaxed) != self.0.load(Word::Head, Relaxed)
    }

    /// Whether the producer last ran on this processor, where spinning only delays it.
    #[inline]
    pub fn shares_cpu(&self) -> bool {
        self.0.load(Word::ProducerCpu, Relaxed) == self.0.cpu()
    }

    /// Asks for one ring of the doorbell at the next publication. True if it is now safe
    /// to sleep; false if a datagram is already there.
    #[must_use]
    pub fn arm(&self) -> bool {
        self.0.swap(Word::Sleeping, 1, Relaxed);
        self.0.fence();
        !self.is_ready()
    }

    /// Withdraws the request for the doorbell.
    pub fn disarm(&self) {
        self.0.swap(Word::Sleeping, 0, Relaxed);
    }
}
