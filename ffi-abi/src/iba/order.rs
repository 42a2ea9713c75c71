//! The fields that IbAccess shows in host order, and the RMPP header that it shows at all.

#![forbid(unsafe_code)]

use madrigal::Mad;

/// The RMPP header's bytes and words.
pub mod rmpp {
    pub const TYPE: usize = 25;
    pub const FLAGS: usize = 26;
    pub const SEGMENT: usize = 28;
    pub const LENGTH: usize = 32;
    pub const END: usize = 36;

    pub const DATA: u8 = 1;
    pub const ACTIVE: u8 = 1;
    pub const FIRST: u8 = 2;
    pub const LAST: u8 = 4;

    /// What a segment holds: the class header, then data.
    pub const PAYLOAD: usize = 220;
}

/// A field in the other of the two orders.
#[inline]
pub fn swapped<const N: usize>(mut field: [u8; N]) -> [u8; N] {
    if cfg!(target_endian = "little") {
        field.reverse();
    }
    field
}

#[inline]
fn field<const N: usize>(mad: &[u8], at: usize) -> [u8; N] {
    std::array::from_fn(|index| mad[at + index])
}

#[inline]
fn swap<const N: usize>(mad: &mut [u8; Mad::SIZE], at: usize) {
    let swapped = swapped(field::<N>(mad, at));
    mad[at..at + N].copy_from_slice(&swapped);
}

/// Swaps the status, TID, attribute and modifier, and perhaps the two words of RMPP.
#[inline]
pub fn swap_headers(mad: &mut [u8; Mad::SIZE], has_rmpp: bool) {
    swap::<2>(mad, 4);
    swap::<8>(mad, 8);
    swap::<2>(mad, 16);
    swap::<4>(mad, 20);
    if has_rmpp {
        swap::<4>(mad, rmpp::SEGMENT);
        swap::<4>(mad, rmpp::LENGTH);
    }
}

/// A word that is in host order.
pub fn word(mad: &[u8], at: usize) -> usize {
    u32::from_ne_bytes(field(mad, at)) as usize
}

pub fn set_word(mad: &mut Mad, at: usize, value: usize) {
    mad.bytes_mut()[at..at + 4].copy_from_slice(&(value as u32).to_ne_bytes());
}
