//! Registered memory: buffers that have one owner, and regions that peers reach at any time.

#![allow(unsafe_code)]

use std::ops::{Deref, DerefMut, Range};
use std::ptr::{self, NonNull};
use std::slice;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use memmap2::{MmapOptions, MmapRaw};
use nix::sys::mman::{MmapAdvise, madvise};

use super::raw::{Kind, Segment, Token, WindowRange};
use super::slot::Slot;
use super::{Access, ProtectionDomain, VerbsError, backend};
use crate::fork::ProcessBound;

/// The most that one work request moves.
const MAX_BUFFER_BYTES: usize = 1 << 31;

/// Somebody else's memory, registered.
pub struct Registration {
    backend: ProcessBound<Box<dyn backend::Region>>,
    domain: ProtectionDomain,
}

impl Registration {
    /// The key for a [`Segment`].
    pub fn local_key(&self) -> u32 {
        self.backend.keys().0
    }

    /// The key for a peer.
    pub fn remote_key(&self) -> u32 {
        self.backend.keys().1
    }

    /// What a [`WindowRange`] calls it.
    pub fn token(&self) -> Token {
        self.backend.token()
    }

    /// Like dropping, but it comes back if the device refuses, as when a window is bound to it.
    ///
    /// # Errors
    /// If the device refuses.
    pub fn deregister(mut self) -> Result<(), (Registration, VerbsError)> {
        let owned = self.backend.owned().map(drop).map_err(VerbsError::from);
        owned
            .and_then(|()| self.backend.deregister())
            .map_err(|error| (self, error))
    }
}

/// Pages of our own. The kernel pins them, so even a region that a failing device would not
/// give up can never reach memory that is put to another use.
struct Pages {
    registration: Registration,
    map: MmapRaw,
}

impl ProtectionDomain {
    /// A forked child must fail before it takes a lock, which a thread that it lacks may hold.
    #[inline]
    pub(super) fn check_owner(&self) -> Result<(), VerbsError> {
        self.context().sink().check()
    }

    /// # Safety
    /// As [`RawDomain::register`](super::raw::RawDomain::register).
    pub(super) unsafe fn register(
        &self,
        address: *mut u8,
        length: usize,
        access: Access,
    ) -> Result<Registration, VerbsError> {
        // SAFETY: the caller keeps the memory mapped and unborrowed for as long as the
        // registration lives, and that owns the back end's region.
        let backend = self.call(|domain| unsafe { domain.register(address, length, access) })?;
        Ok(Registration {
            backend: ProcessBound::new(backend),
            domain: self.clone(),
        })
    }

    fn pages(&self, length: usize, access: Access) -> Result<Arc<Pages>, VerbsError> {
        if length == 0 {
            return Err(VerbsError::invalid("registered memory cannot be empty"));
        }
        let map: MmapRaw = (MmapOptions::new().len(length).map_anon())
            .map_err(VerbsError::os(format!("map {length} bytes")))?
            .into();
        let start = NonNull::new(map.as_mut_ptr().cast()).expect("no mapping is at 0");
        // Before Linux 5.12, copy-on-write after a fork would leave the adapter the old pages.
        // SAFETY: the range is our own mapping. A child finds zeros there, which are valid bytes.
        unsafe { madvise(start, length, MmapAdvise::MADV_WIPEONFORK) }
            .map_err(VerbsError::os("keep registered memory from children"))?;
        let access = access | Access::LOCAL_WRITE;
        // SAFETY: `Pages` drops the registration first. A `Buffer` gives peers no access, and a
        // `MemoryRegion` lends only atomics.
        let registration = unsafe { self.register(map.as_mut_ptr(), length, access) }?;
        Ok(Arc::new(Pages { registration, map }))
    }

    /// `count` zeroed buffers of `size` bytes, up to 2 GiB, that share one registration.
    ///
    /// # Errors
    /// If the size is 0 or too large, or the memory cannot be mapped or locked.
    pub fn buffers(&self, count: usize, size: usize) -> Result<Vec<Buffer>, VerbsError> {
        if size > MAX_BUFFER_BYTES {
            return Err(VerbsError::invalid(format!(
                "a buffer holds at most {MAX_BUFFER_BYTES} bytes, not {size}"
            )));
        }
        let stride = size.next_multiple_of(if size < 64 { 8 } else { 64 });
        let length = stride.checked_mul(count).ok_or_else(|| {
            VerbsError::invalid(format!("{count} buffers of {size} bytes cannot exist"))
        })?;
        let pages = self.pages(length, Access::NONE)?;
        let (first, local_key) = (
            pages.map.as_mut_ptr().expose_provenance(),
            pages.registration.local_key(),
        );
        let buffer = |index: usize| Buffer {
            slot: Slot::new(Extent {
                segment: Segment {
                    address: (first + index * stride) as u64,
                    length: size as u32,
                    local_key,
                },
                capacity: size as u32,
                pages: Some(pages.clone()),
            }),
        };
        Ok((0..count).map(buffer).collect())
    }

    /// One buffer with a registration of its own, which takes a system call.
    ///
    /// # Errors
    /// If the size is 0 or too large, or the memory cannot be mapped or locked.
    pub fn buffer(&self, size: usize) -> Result<Buffer, VerbsError> {
        Ok(self.buffers(1, size)?.remove(0))
    }

    /// `length` zeroed bytes that peers may reach as `access` says.
    ///
    /// # Errors
    /// If the size is 0 or too large, or the memory cannot be mapped or locked.
    pub fn region(&self, length: usize, access: Access) -> Result<MemoryRegion, VerbsError> {
        Ok(MemoryRegion(self.pages(length, access)?))
    }
}

/// Some registered bytes that nothing else reaches, or none.
pub(super) struct Extent {
    /// Those that are in use.
    segment: Segment,
    capacity: u32,
    pages: Option<Arc<Pages>>,
}

impl Extent {
    /// For a request that has no buffer.
    pub fn none() -> Extent {
        Extent {
            segment: Segment {
                address: 1,
                ..Segment::default()
            },
            capacity: 0,
            pages: None,
        }
    }

    #[inline(always)]
    pub fn domain(&self) -> Option<&ProtectionDomain> {
        Some(&self.pages.as_ref()?.registration.domain)
    }

    #[inline(always)]
    pub fn segment(&self) -> &Segment {
        &self.segment
    }

    #[inline(always)]
    pub fn capacity(&self) -> usize {
        self.capacity as usize
    }

    #[inline(always)]
    pub fn set_len(&mut self, length: usize) {
        let capacity = self.capacity();
        assert!(
            length <= capacity,
            "{length} bytes in a buffer of {capacity}"
        );
        self.segment.length = length as u32;
    }

    #[inline(always)]
    fn start(&self) -> *mut u8 {
        ptr::with_exposed_provenance_mut(self.segment.address as usize)
    }

    #[inline(always)]
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the bytes are mapped and initialised, and no other extent overlaps them. While
        // the adapter has them, this lies in a tracker that never looks inside.
        unsafe { slice::from_raw_parts(self.start(), self.segment.length as usize) }
    }

    #[inline(always)]
    fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: the bytes are mapped and initialised, and this extent, which is borrowed
        // exclusively and so is not posted, is the only way to them.
        unsafe { slice::from_raw_parts_mut(self.start(), self.segment.length as usize) }
    }
}

/// Registered bytes with one owner: the program, or the adapter.
///
/// It moves into a post, and comes back in that request's [`Completion`](super::Completion).
/// No peer can reach it. It derefs to its first [`len`](slice::len) bytes, which a send, a write
/// or a read moves. A receive may fill all of its capacity, and sets the length.
///
/// ```
/// # let port = madrigal::Simulator::start("fat-tree:4")?.port()?;
/// let domain = port.device().verbs()?.protection_domain()?;
/// let mut buffer = domain.buffer(256)?;
/// buffer.set(b"ping");
/// assert_eq!((buffer.len(), buffer.capacity()), (4, 256));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(derive_more::Debug)]
#[debug("Buffer({} of {} bytes)", self.len(), self.capacity())]
pub struct Buffer {
    pub(super) slot: Box<Slot>,
}

impl Buffer {
    /// The size that it was made with.
    #[inline]
    pub fn capacity(&self) -> usize {
        self.slot.extent.capacity()
    }

    /// Makes it `length` bytes long, and changes none of them.
    ///
    /// # Panics
    /// If that is more than its capacity.
    #[inline]
    pub fn set_len(&mut self, length: usize) {
        self.slot.extent.set_len(length);
    }

    /// Makes it a copy of `bytes`.
    ///
    /// # Panics
    /// If they are more than its capacity.
    #[inline]
    pub fn set(&mut self, bytes: &[u8]) {
        self.set_len(bytes.len());
        self.copy_from_slice(bytes);
    }

    /// The buffer of a request that has ended or was refused, if it had one.
    #[inline(always)]
    pub(super) fn of(mut slot: Box<Slot>) -> Option<Buffer> {
        if slot.kind == Kind::Datagram {
            slot.release_held();
        }
        slot.extent.pages.is_some().then_some(Buffer { slot })
    }

    /// Makes it a receive.
    #[inline(always)]
    pub(super) fn into_receive((id, Buffer { mut slot }): (u64, Buffer)) -> Box<Slot> {
        slot.begin(id, Kind::Receive);
        slot
    }
}

impl Deref for Buffer {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        self.slot.extent.bytes()
    }
}

impl DerefMut for Buffer {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        self.slot.extent.bytes_mut()
    }
}

/// A place in a peer's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[repr(C)]
pub struct RemoteMemory {
    /// Its address there.
    pub address: u64,
    /// The key of its region or window.
    pub key: u32,
}

impl RemoteMemory {
    /// The place that a peer has named.
    pub const fn new(address: u64, key: u32) -> RemoteMemory {
        RemoteMemory { address, key }
    }

    /// The place `bytes` further on.
    #[must_use]
    pub const fn offset(self, bytes: u64) -> RemoteMemory {
        RemoteMemory::new(self.address.wrapping_add(bytes), self.key)
    }
}

/// Registered bytes that peers may read or change at any time. Clones share them.
///
/// So it lends no slice of bytes: copy in and out, or use its words. A copy that races with
/// a peer may mix old and new bytes.
///
/// ```no_run
/// # let port = madrigal::Simulator::start("fat-tree:4")?.port()?;
/// let domain = port.device().verbs()?.protection_domain()?;
/// let region = domain.region(4096, madrigal::verbs::Access::REMOTE_READ)?;
/// region.write(8, b"ready")?;
/// println!("a peer can read it at {:?}", region.remote().offset(8));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, derive_more::Debug)]
#[debug("MemoryRegion({} bytes)", self.size())]
pub struct MemoryRegion(Arc<Pages>);

impl MemoryRegion {
    /// Its length in bytes.
    pub fn size(&self) -> usize {
        self.0.map.len()
    }

    /// What a peer needs to reach its first byte.
    pub fn remote(&self) -> RemoteMemory {
        let address = self.0.map.as_mut_ptr().expose_provenance() as u64;
        RemoteMemory::new(address, self.0.registration.remote_key())
    }

    /// Its bytes as the words that remote atomics work on. The last may reach past its end.
    pub fn words(&self) -> &[AtomicU64] {
        // SAFETY: a mapping is whole, aligned, zeroed pages, and this is the only view of them.
        unsafe { slice::from_raw_parts(self.0.map.as_mut_ptr().cast(), self.size().div_ceil(8)) }
    }

    /// Copies out the bytes from `offset` on.
    ///
    /// # Errors
    /// If the bytes do not all lie within the region.
    pub fn read(&self, offset: usize, into: &mut [u8]) -> Result<(), VerbsError> {
        self.each_word(offset, into.len(), |word, within, part| {
            into[part].copy_from_slice(&word.load(Ordering::Acquire).to_ne_bytes()[within]);
        })
    }

    /// Copies `bytes` in at `offset`.
    ///
    /// # Errors
    /// If the bytes do not all lie within the region.
    pub fn write(&self, offset: usize, bytes: &[u8]) -> Result<(), VerbsError> {
        self.each_word(offset, bytes.len(), |word, within, part| {
            let merged = |old: u64| {
                let mut new = old.to_ne_bytes();
                new[within.clone()].copy_from_slice(&bytes[part.clone()]);
                u64::from_ne_bytes(new)
            };
            if within.len() == 8 {
                word.store(merged(0), Ordering::Release);
            } else {
                word.update(Ordering::Release, Ordering::Relaxed, merged);
            }
        })
    }

    /// Visits each word of a stretch, with the bytes of the word and of the stretch that meet.
    fn each_word(
        &self,
        offset: usize,
        length: usize,
        mut visit: impl FnMut(&AtomicU64, Range<usize>, Range<usize>),
    ) -> Result<(), VerbsError> {
        self.0.registration.backend.owned()?;
        self.check_range(&(offset..offset.saturating_add(length)))?;
        let (words, mut done) = (self.words(), 0);
        while done < length {
            let (index, first) = ((offset + done) / 8, (offset + done) % 8);
            let count = (8 - first).min(length - done);
            visit(&words[index], first..first + count, done..done + count);
            done += count;
        }
        Ok(())
    }

    fn check_range(&self, range: &Range<usize>) -> Result<(), VerbsError> {
        if range.start <= range.end && range.end <= self.size() {
            return Ok(());
        }
        Err(VerbsError::invalid(format!(
            "bytes {range:?} are not within a region of {}",
            self.size()
        )))
    }

    pub(super) fn domain(&self) -> &ProtectionDomain {
        &self.0.registration.domain
    }

    pub(super) fn window_range(
        &self,
        range: Range<usize>,
        access: Access,
    ) -> Result<WindowRange, VerbsError> {
        self.check_range(&range)?;
        Ok(WindowRange {
            region: self.0.registration.token(),
            address: self.remote().offset(range.start as u64).address,
            length: range.len() as u64,
            access,
        })
    }
}
