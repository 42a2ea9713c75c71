//! Rings whose other end is an adapter, which reads and writes the slots in place.
//!
//! They lie in one shared mapping. With private pages, a fork could leave the adapter the old
//! copy of a slot, and it would send an earlier MAD again.

#![allow(unsafe_code)]

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use madrigal_wire::Mad;
use memmap2::{MmapOptions, MmapRaw};

use super::channel::sealed_memory;
use super::descriptor::{Descriptor, SHORT, VOID};
use super::mapping::{Mapped, RING_BYTES};
use super::memory::{Memory, Word};
use super::{Consumer, Producer, SLOTS};
use crate::verbs::GRH_BYTES;
use crate::{Address, DeviceError};

/// The largest MTU.
const SPILL_BYTES: usize = 4096;
const GRHS_AT: usize = 2 * RING_BYTES;
const SPILL_AT: usize = GRHS_AT + SLOTS * GRH_BYTES;

/// A port's two rings, from both ends.
pub struct AdapterRings {
    /// The dispatcher's end of the send ring.
    pub send: Producer,
    /// The dispatcher's end of the receive ring.
    pub receive: Consumer,
    /// The driver's end of the send ring.
    pub outbound: SendSlots,
    /// The driver's end of the receive ring.
    pub inbound: ReceiveSlots,
    /// All that the adapter reads and writes.
    pub memory: Arc<MmapRaw>,
}

impl AdapterRings {
    /// Two empty rings.
    pub fn new() -> Result<AdapterRings, DeviceError> {
        let mapping = sealed_memory(SPILL_AT + SPILL_BYTES)
            .and_then(|memory| MmapOptions::new().map_raw(&memory));
        let memory = Arc::new(mapping.map_err(DeviceError::os("map the rings"))?);
        let [send, receive] = [0, 1].map(|index| Mapped::new(&memory, index));
        Ok(AdapterRings {
            send: Producer::new(send.clone()),
            receive: Consumer::new(receive.clone()),
            outbound: SendSlots {
                ring: send,
                head: 0,
                next: 0,
            },
            inbound: ReceiveSlots {
                ring: receive,
                memory: Arc::clone(&memory),
                next: 0,
            },
            memory,
        })
    }
}

/// A datagram in the send ring.
pub struct SendSlot<'a> {
    /// Its place in the sequence of all that were sent.
    pub position: u32,
    /// Where it goes.
    pub address: Address,
    /// How long its response is awaited, or 0.
    pub timeout_ms: u16,
    /// All of it, in place.
    pub mad: &'a mut Mad,
}

/// The driver's end of a send ring. It holds a slot from taking it until releasing it.
pub struct SendSlots {
    ring: Mapped,
    head: u32,
    next: u32,
}

impl SendSlots {
    /// The next published datagram.
    #[inline]
    pub fn take(&mut self) -> Option<SendSlot<'_>> {
        let position = self.next;
        if position == self.ring.load(Word::Tail, Acquire) {
            return None;
        }
        self.next = position.wrapping_add(1);
        let is_half = self.descriptor(position).is_half();
        let slot = self.held(position);
        if is_half {
            // What is there is left from an earlier MAD, and the adapter would send it.
            slot.mad.bytes_mut()[Mad::SIZE / 2..].fill(0);
        }
        Some(slot)
    }

    /// A datagram that was taken, and neither released nor given to the adapter.
    #[inline]
    pub fn held(&mut self, position: u32) -> SendSlot<'_> {
        assert!(position.wrapping_sub(self.head) < self.next.wrapping_sub(self.head));
        let descriptor = self.descriptor(position);
        let mut address = descriptor.address();
        if descriptor.is_global() {
            self.add_route(&mut address, position);
        }
        SendSlot {
            position,
            address,
            timeout_ms: descriptor.timeout_ms,
            // SAFETY: the slot is mapped and aligned. It is between the head and the tail, where
            // the producer does not write, and it stays there while `self` is borrowed.
            mad: unsafe { &mut *self.ring.slot(position).0.cast() },
        }
    }

    /// Apart, so that the many addresses without one do not pay for its bytes.
    #[inline(never)]
    fn add_route(&self, address: &mut Address, position: u32) {
        address.grh = Some(self.ring.read_route(position).into());
    }

    #[inline]
    fn descriptor(&self, position: u32) -> Descriptor {
        // SAFETY: it is mapped, and every bit pattern is a descriptor.
        unsafe { self.ring.slot(position).1.read() }
    }

    /// The position that will be taken next.
    #[inline]
    pub fn next(&self) -> u32 {
        self.next
    }

    /// Gives back all that were taken but the last `kept`.
    #[inline]
    pub fn release_all_but(&mut self, kept: u32) {
        if self.next.wrapping_sub(self.head) > kept {
            self.head = self.next.wrapping_sub(kept);
            self.ring.store(Word::Head, self.head, Release);
        }
    }
}

/// The driver's end of a receive ring. The adapter fills the slots in the order of their
/// positions, and the driver then accepts, rejects or skips each.
pub struct ReceiveSlots {
    ring: Mapped,
    memory: Arc<MmapRaw>,
    next: u32,
}

impl ReceiveSlots {
    /// The first position whose slot the consumer still holds.
    #[inline]
    pub fn limit(&self) -> u32 {
        let head = self.ring.load(Word::Head, Acquire);
        head.wrapping_add(SLOTS as u32)
    }

    /// Where a datagram's GRH, its MAD and any excess go, and the length of each. The excess is
    /// never read, but a datagram that did not fit would stop the queue pair.
    #[inline]
    pub fn parts(&self, position: u32) -> [(*mut u8, usize); 3] {
        let at = |offset| self.memory.as_mut_ptr().wrapping_add(offset);
        let grh = GRHS_AT + position as usize % SLOTS * GRH_BYTES;
        [
            (at(grh), GRH_BYTES),
            (self.ring.slot(position).0, Mad::SIZE),
            (at(SPILL_AT), SPILL_BYTES),
        ]
    }

    /// The position that is decided next.
    #[inline]
    pub fn next(&self) -> u32 {
        self.next
    }

    /// What is in that slot.
    ///
    /// # Safety
    /// The adapter has completed the slot's receive.
    #[inline]
    pub unsafe fn arrived(&self) -> (&[u8; GRH_BYTES], &Mad) {
        let [(grh, _), (mad, _), _] = self.parts(self.next);
        // SAFETY: both are mapped and aligned, and nobody writes them until the slot has been
        // decided, which takes `self` mutably.
        unsafe { (&*grh.cast(), &*mad.cast()) }
    }

    /// Passes the slot on as a datagram from `source`.
    #[inline]
    pub fn accept(&mut self, source: &Address) {
        if let Some(grh) = source.grh {
            self.ring.write_route(self.next, grh.into());
        }
        self.decide(Descriptor::new(source, false, 0));
    }

    /// Has the consumer count the slot as malformed.
    pub fn reject(&mut self) {
        self.decide(Descriptor::empty(SHORT));
    }

    /// Has the consumer pass over the slot.
    pub fn skip(&mut self) {
        self.decide(Descriptor::empty(VOID));
    }

    #[inline]
    fn decide(&mut self, descriptor: Descriptor) {
        assert!(self.next != self.limit());
        // SAFETY: it is mapped, and past the tail, where the consumer does not read.
        unsafe { self.ring.slot(self.next).1.write(descriptor) };
        self.next = self.next.wrapping_add(1);
    }

    /// Shows the consumer what was decided.
    #[inline]
    pub fn publish(&mut self) {
        self.ring.store(Word::Tail, self.next, Release);
    }

    /// Whether the consumer has yet to release something.
    #[inline]
    pub fn is_unread(&self) -> bool {
        self.ring.load(Word::Head, Relaxed) != self.next
    }
}

#[cfg(test)]
mod tests {
    use madrigal_wire::Lid;

    use super::*;
    use crate::Datagram;

    #[test]
    fn a_slot_is_held_until_released_and_shows_nothing_of_its_last_mad() {
        let mut rings = AdapterRings::new().unwrap();
        let full = Datagram::new(Address::gsi(Lid(1)), Mad::from_bytes([0xee; Mad::SIZE]));
        assert!((0..SLOTS).all(|_| rings.send.push(&full)) && !rings.send.publish());
        while rings.outbound.take().is_some() {}
        assert_eq!(rings.send.room(), 0);
        rings.outbound.release_all_but(SLOTS as u32 - 1);
        assert_eq!(rings.send.room(), 1);
        assert!(rings.send.push(&Datagram::default()) && !rings.send.publish());
        assert_eq!(*rings.outbound.take().unwrap().mad, Mad::ZERO);
    }

    #[test]
    fn two_rings_take_turns_and_only_rejected_slots_count_as_malformed() {
        let mut rings = AdapterRings::new().unwrap();
        let (mut kernel, beside) = crate::ring::local().unwrap();
        let mut both = rings.receive.taking_turns_with(beside);
        rings.inbound.skip();
        rings.inbound.reject();
        for lid in [1, 2] {
            rings.inbound.accept(&Address::gsi(Lid(lid)));
            assert!(kernel.push(&Datagram::new(Address::gsi(Lid(lid + 10)), Mad::ZERO)));
        }
        rings.inbound.publish();
        assert!(!kernel.publish());
        let (mut datagram, mut lids) = (Datagram::default(), Vec::new());
        while both.refresh().unwrap() != 0 && both.pop(&mut datagram) {
            lids.push(datagram.address.lid.0);
            both.release();
        }
        assert_eq!((lids, both.malformed()), (vec![11, 1, 12, 2], 1));
    }
}
