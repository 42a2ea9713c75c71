//! Bytes that someone else may change at any moment, and so are only ever copied.

#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::sync::atomic::{AtomicU64, Ordering, fence};

/// A stretch of a circuit or of registered memory.
#[derive(Clone, Copy)]
pub struct Span<'a, const IS_WRITABLE: bool> {
    start: *mut u8,
    length: usize,
    owner: PhantomData<&'a ()>,
}

pub type Source<'a> = Span<'a, false>;
pub type Target<'a> = Span<'a, true>;

impl<const IS_WRITABLE: bool> Span<'_, IS_WRITABLE> {
    /// # Safety
    /// For the span's lifetime the bytes are mapped, and if it is writable they may be written
    /// and no Rust reference to them exists.
    pub unsafe fn new(start: *mut u8, length: usize) -> Self {
        Span {
            start,
            length,
            owner: PhantomData,
        }
    }

    pub fn len(&self) -> usize {
        self.length
    }

    /// As much of these bytes as it has.
    pub fn part(self, offset: usize, length: usize) -> Self {
        let offset = offset.min(self.length);
        Span {
            start: self.start.wrapping_add(offset),
            length: length.min(self.length - offset),
            ..self
        }
    }
}

impl<'a> From<&'a [u8]> for Source<'a> {
    fn from(bytes: &'a [u8]) -> Source<'a> {
        // SAFETY: the borrow keeps the bytes mapped, and a source is never written.
        unsafe { Span::new(bytes.as_ptr().cast_mut(), bytes.len()) }
    }
}

impl<'a> From<&'a mut [u8]> for Target<'a> {
    fn from(bytes: &'a mut [u8]) -> Target<'a> {
        // SAFETY: the borrow is exclusive, and lasts as long as the span.
        unsafe { Span::new(bytes.as_mut_ptr(), bytes.len()) }
    }
}

impl<'a> Target<'a> {
    /// Copies as much as both hold, and says how much. The last byte lands last, since programs
    /// watch that one to learn that a write has arrived.
    pub fn fill(self, source: Source<'_>) -> usize {
        let count = self.length.min(source.length);
        if let Some(last) = count.checked_sub(1) {
            // SAFETY: both spans are mapped for `count` bytes, and this one is writable. A
            // writer that races with the copy only makes the bytes arbitrary.
            unsafe {
                self.start.copy_from(source.start, last);
                fence(Ordering::Release);
                (self.start.add(last)).write_volatile(source.start.add(last).read_volatile());
            }
        }
        count
    }

    /// Itself, if it is one aligned word.
    pub fn word(self) -> Option<&'a AtomicU64> {
        let word = self.start.cast::<AtomicU64>();
        // SAFETY: the eight bytes are mapped, writable and aligned, and any value is valid.
        (self.length == 8 && word.is_aligned()).then(|| unsafe { &*word })
    }
}
