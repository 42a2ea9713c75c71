//! A circuit's layout in memory.

#![allow(unsafe_code)]

use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicU32, AtomicU64};

use derive_more::Deref;
use madrigal_device::DeviceError;
use madrigal_device::ring::{map_sealed, sealed_memory};
use memmap2::MmapRaw;
use serde::{Deserialize, Serialize};

use super::{Span, Stream};

/// The bytes of one stream's ring. One that fits a core's own cache carries under half as much,
/// since the reader must then fetch each line from the writer's core.
pub(super) const RING_BYTES: usize = 2 << 20;
const WORDS_BYTES: usize = 4096;
const BYTES: usize = WORDS_BYTES + 4 * RING_BYTES;

const _: () = assert!(size_of::<[Words; 2]>() <= WORDS_BYTES);

/// One of a circuit's ends. A queue pair that is connected to itself is both ends of the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Side {
    First,
    Second,
}

/// Who looks at a side's streams, and so when its doorbell must be rung.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Attention {
    /// Nobody: ring for anything.
    #[default]
    Asleep,
    /// The program, which polls for completions: ring for what brings it none.
    Polled,
    /// The adapter's thread: do not ring.
    Awake,
}

/// Keeps words that have different writers out of each other's cache lines.
#[derive(Deref)]
#[repr(C, align(128))]
pub struct Apart<T>(T);

/// How many bytes have passed each end of a stream.
#[repr(C)]
pub struct Positions {
    pub written: Apart<AtomicU64>,
    pub read: Apart<AtomicU64>,
    /// Where the writer last went back to the start of the ring.
    pub rewound: Apart<AtomicU64>,
}

/// What is known of one side. All zeros is a new one.
#[repr(C)]
pub struct Words {
    /// Set by the simulator while this side's packets reach the other.
    pub is_open: AtomicU32,
    /// Set by a side that has stopped on purpose.
    pub has_left: AtomicU32,
    /// An [`Attention`].
    pub attention: AtomicU32,
    /// The packets and the words that it has sent.
    pub sent: Apart<[AtomicU64; 2]>,
    pub(super) streams: [Positions; 2],
}

/// A circuit, mapped into this process.
pub struct Circuit(MmapRaw);

impl Circuit {
    /// The memory of a new one.
    pub fn allocate() -> Result<OwnedFd, DeviceError> {
        sealed_memory(BYTES).map_err(DeviceError::os("make a connection's memory"))
    }

    pub fn map(memory: &OwnedFd) -> Result<Circuit, DeviceError> {
        map_sealed(memory, BYTES).map(Circuit)
    }

    pub fn words(&self, side: Side) -> &Words {
        // SAFETY: the mapping starts at a page and cannot shrink. The words fit its first page,
        // and are atomics, which others may change behind a shared reference.
        let both = unsafe { &*self.0.as_ptr().cast::<[Words; 2]>() };
        &both[side as usize]
    }

    /// The ring of a stream that `side` writes.
    pub(super) fn ring<const W: bool>(&self, side: Side, stream: Stream) -> Span<'_, W> {
        let offset = WORDS_BYTES + (2 * side as usize + stream as usize) * RING_BYTES;
        // SAFETY: each of the four rings lies in the mapping, and no reference is made to one.
        unsafe { Span::new(self.0.as_mut_ptr().add(offset), RING_BYTES) }
    }
}
