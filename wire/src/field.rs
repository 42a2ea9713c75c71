//! Reading and writing fields at bit offsets. Bit 0 is the top bit of the first byte.
//!
//! Offsets and widths are constants at every call, so each access folds to a load and a shift.

use crate::{AttributeId, Gid, Guid, Lid};

/// A type that a field of a layout can have.
pub trait Field: Sized {
    /// The width of the widest field that it can hold.
    const BITS: usize;
    /// Whether it is a run of bytes, which must be aligned and complete.
    const IS_BYTES: bool = false;

    /// Reads `width` bits at the bit `offset`.
    fn read(bytes: &[u8], offset: usize, width: usize) -> Self;
    /// Writes them, and leaves the other bits alone.
    fn write(self, bytes: &mut [u8], offset: usize, width: usize);
}

/// Whether a field of type `F` can lie at `offset` in a layout of `size` bytes.
pub const fn fits<F: Field>(size: usize, offset: usize, width: usize) -> bool {
    let shape = if F::IS_BYTES {
        offset.is_multiple_of(8) && width == F::BITS
    } else {
        width > 0 && width <= F::BITS && offset % 8 + width <= 64
    };
    shape && offset + width <= size * 8
}

/// Where a field lies: in the bytes `start..end`, `shift` bits above their low end.
struct Span {
    start: usize,
    end: usize,
    shift: usize,
    mask: u64,
}

impl Span {
    #[inline(always)]
    const fn new(offset: usize, width: usize) -> Span {
        let end = (offset + width).div_ceil(8);
        Span {
            start: offset / 8,
            end,
            shift: end * 8 - offset - width,
            mask: u64::MAX >> (64 - width),
        }
    }

    #[inline(always)]
    fn load(&self, bytes: &[u8]) -> u64 {
        match bytes[self.start..self.end] {
            [a] => a.into(),
            [a, b] => u16::from_be_bytes([a, b]).into(),
            [a, b, c, d] => u32::from_be_bytes([a, b, c, d]).into(),
            ref other => {
                let mut word = [0; 8];
                word[8 - other.len()..].copy_from_slice(other);
                u64::from_be_bytes(word)
            }
        }
    }
}

impl Field for u64 {
    const BITS: usize = 64;

    #[inline(always)]
    fn read(bytes: &[u8], offset: usize, width: usize) -> u64 {
        let span = Span::new(offset, width);
        span.load(bytes) >> span.shift & span.mask
    }

    #[inline(always)]
    fn write(self, bytes: &mut [u8], offset: usize, width: usize) {
        let span = Span::new(offset, width);
        let word = span.load(bytes) & !(span.mask << span.shift) | (self & span.mask) << span.shift;
        let length = span.end - span.start;
        bytes[span.start..span.end].copy_from_slice(&word.to_be_bytes()[8 - length..]);
    }
}

impl<const N: usize> Field for [u8; N] {
    const BITS: usize = N * 8;
    const IS_BYTES: bool = true;

    #[inline(always)]
    fn read(bytes: &[u8], offset: usize, _: usize) -> [u8; N] {
        let mut value = [0; N];
        value.copy_from_slice(&bytes[offset / 8..][..N]);
        value
    }

    #[inline(always)]
    fn write(self, bytes: &mut [u8], offset: usize, _: usize) {
        bytes[offset / 8..][..N].copy_from_slice(&self);
    }
}

/// Makes `$type` a field type by way of `$inner`, which is one already.
macro_rules! field_via {
    ($type:ty, $inner:ty, $bits:expr, $from:expr, $into:expr) => {
        impl $crate::field::Field for $type {
            const BITS: usize = $bits;
            const IS_BYTES: bool = <$inner as $crate::field::Field>::IS_BYTES;

            #[inline(always)]
            fn read(bytes: &[u8], offset: usize, width: usize) -> Self {
                let from: fn($inner) -> Self = $from;
                from($crate::field::Field::read(bytes, offset, width))
            }

            #[inline(always)]
            fn write(self, bytes: &mut [u8], offset: usize, width: usize) {
                let into: fn(Self) -> $inner = $into;
                $crate::field::Field::write(into(self), bytes, offset, width);
            }
        }
    };
}
pub(crate) use field_via;

field_via!(bool, u64, 1, |raw| raw != 0, u64::from);
field_via!(u8, u64, 8, |raw| raw as u8, u64::from);
field_via!(u16, u64, 16, |raw| raw as u16, u64::from);
field_via!(u32, u64, 32, |raw| raw as u32, u64::from);
field_via!(Lid, u16, 16, Lid, |lid| lid.0);
field_via!(Guid, u64, 64, Guid, |guid| guid.0);
field_via!(Gid, [u8; 16], 128, Gid, |gid| gid.0);
field_via!(AttributeId, u16, 16, AttributeId, |id| id.0);
