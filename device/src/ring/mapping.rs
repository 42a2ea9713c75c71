//! A ring's place in mapped memory. All raw access to the mapping is here.

#![allow(unsafe_code)]

use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{self, Ordering};

use madrigal_wire::Mad;
use memmap2::MmapRaw;

use super::SLOTS;
use super::descriptor::{Descriptor, Route};
use super::memory::{Memory, Word, Words};

const HALF: usize = Mad::SIZE / 2;
const TID_OFFSET: usize = 8;

/// One ring as it lies in memory. Every bit pattern is valid, and all zeros is empty.
/// The MADs are an array of their own, so that an adapter can use them as its buffers.
#[repr(C, align(4096))]
struct Region {
    mads: [Mad; SLOTS],
    descriptors: [Descriptor; SLOTS],
    routes: [Route; SLOTS],
    words: Words,
}

/// The bytes that one ring takes.
pub const RING_BYTES: usize = size_of::<Region>();

/// One ring in a mapping, which it keeps mapped.
#[derive(Clone)]
pub struct Mapped {
    region: NonNull<Region>,
    _mapping: Arc<MmapRaw>,
}

// SAFETY: the region is plain bytes and atomics that belong to no thread, and is already
// treated as memory that someone else may change at any moment.
unsafe impl Send for Mapped {}
// SAFETY: a shared reference reaches only atomics, and slots that the indices give to one end.
unsafe impl Sync for Mapped {}

impl Mapped {
    /// Ring number `index` of a writable mapping whose file, if it has one, cannot shrink.
    pub(super) fn new(mapping: &Arc<MmapRaw>, index: usize) -> Mapped {
        assert!((index + 1) * RING_BYTES <= mapping.len());
        let region = mapping.as_mut_ptr().cast::<Region>().wrapping_add(index);
        assert!(region.is_aligned());
        let region = NonNull::new(region).expect("a mapping is never at address 0");
        Mapped {
            region,
            _mapping: Arc::clone(mapping),
        }
    }

    #[inline]
    fn words(&self) -> &Words {
        // SAFETY: `new` checked the bounds and alignment, `_mapping` keeps the memory
        // mapped, and atomics may be changed by others behind a shared reference.
        unsafe { &(*self.region.as_ptr()).words }
    }

    #[inline]
    pub(super) fn slot(&self, position: u32) -> (*mut u8, *mut Descriptor, *mut Route) {
        let (region, index) = (self.region.as_ptr(), position as usize % SLOTS);
        // SAFETY: the region is mapped and the index is within its arrays. No reference
        // to the slot is made.
        unsafe {
            (
                (&raw mut (*region).mads[index]).cast(),
                &raw mut (*region).descriptors[index],
                &raw mut (*region).routes[index],
            )
        }
    }

    /// Visits the cache lines that a datagram without a global route takes.
    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    fn for_each_line(&self, position: u32, is_half: bool, visit: impl Fn(*mut u8)) {
        let (slot, descriptor, _) = self.slot(position);
        visit(descriptor.cast());
        visit(slot);
        visit(slot.wrapping_add(64));
        if !is_half {
            visit(slot.wrapping_add(128));
            visit(slot.wrapping_add(192));
        }
    }
}

/// Makes the compiler take the mapping as changed, so that it cannot replace a later use
/// of a private copy by a second read of the slot.
#[inline(always)]
fn forget_mapping_contents(slot: *const u8) {
    // SAFETY: the assembly is only a comment, and so touches no memory, register or flag.
    unsafe { std::arch::asm!("/* {0} */", in(reg) slot, options(nostack, preserves_flags)) };
}

impl Memory for Mapped {
    #[inline]
    fn slots(&self) -> u32 {
        SLOTS as u32
    }

    #[inline]
    fn load(&self, word: Word, order: Ordering) -> u32 {
        self.words().get(word).load(order)
    }

    #[inline]
    fn store(&self, word: Word, value: u32, order: Ordering) {
        self.words().get(word).store(value, order);
    }

    #[inline]
    fn swap(&self, word: Word, value: u32, order: Ordering) -> u32 {
        self.words().get(word).swap(value, order)
    }

    #[inline]
    fn fence(&self) {
        atomic::fence(Ordering::SeqCst);
    }

    #[inline]
    fn write(&self, position: u32, descriptor: Descriptor, mad: &Mad, tid: u64) {
        let (slot, descriptor_slot, _) = self.slot(position);
        let source = mad.bytes().as_ptr();
        // SAFETY: the slot is mapped, aligned and 256 bytes long, and no reference points
        // into it. The indices give it to the producer; a peer that ignores them only
        // reads torn bytes.
        unsafe {
            slot.copy_from_nonoverlapping(source, HALF);
            slot.add(TID_OFFSET).cast::<u64>().write(tid.to_be());
            if !descriptor.is_half() {
                slot.add(HALF)
                    .copy_from_nonoverlapping(source.add(HALF), HALF);
            }
            descriptor_slot.write(descriptor);
        }
    }

    #[inline]
    fn read(&self, position: u32, mad: &mut Mad) -> Descriptor {
        let (slot, descriptor_slot, _) = self.slot(position);
        let target = mad.bytes_mut().as_mut_ptr();
        // SAFETY: the slot is mapped, aligned and 256 bytes long, and `mad` is private.
        // The indices give the slot to the consumer. Another process that ignores them
        // makes the copy arbitrary bytes, which are a valid descriptor and MAD.
        unsafe {
            let descriptor = descriptor_slot.read();
            target.copy_from_nonoverlapping(slot, HALF);
            forget_mapping_contents(slot);
            if !descriptor.is_half() {
                target
                    .add(HALF)
                    .copy_from_nonoverlapping(slot.add(HALF), HALF);
                forget_mapping_contents(slot);
            }
            descriptor
        }
    }

    fn write_route(&self, position: u32, route: Route) {
        // SAFETY: the route is mapped and aligned, and no reference points into it.
        unsafe { self.slot(position).2.write_volatile(route) }
    }

    fn read_route(&self, position: u32) -> Route {
        // SAFETY: the route is mapped and aligned, and whatever bytes a peer leaves there are valid.
        unsafe { self.slot(position).2.read_volatile() }
    }

    #[cfg(target_arch = "x86_64")]
    #[inline]
    fn prefetch(&self, position: u32, is_half: bool) {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        self.for_each_line(position, is_half, |line| {
            // SAFETY: every x86-64 processor has SSE, and a prefetch cannot fault.
            unsafe { _mm_prefetch::<_MM_HINT_T0>(line.cast()) };
        });
    }

    #[cfg(target_arch = "x86_64")]
    #[inline]
    fn claim(&self, position: u32, is_half: bool) {
        self.for_each_line(position, is_half, |line| {
            // SAFETY: a prefetch changes no memory and cannot fault, and x86-64 processors
            // that lack this one skip it. The intrinsic needs a target feature.
            unsafe {
                std::arch::asm!("prefetchw [{}]", in(reg) line, options(nostack, readonly, preserves_flags));
            }
        });
    }
}
