//! The memory of one element: its header, buffer headers, context and data, in one block.
//!
//! C reads and writes an element while it holds it, and promises to leave it alone during a
//! call that it gives it to. The store touches one only then, or while C does not hold it.

#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::ptr::{self, NonNull};

use madrigal::Mad;

use super::abi::{Buffer, Dgrm, FRAME_SIZE, GRH_SIZE, MAD_BLOCK};
use crate::boundary::pointers::slice;

/// The most buffers in an element. It also ends a list of buffers that leads in a circle.
pub const MAX_BUFFERS: usize = 1 << 16;

/// As malloc aligns.
const ALIGNMENT: usize = 16;

/// Where the parts of a pool's elements lie.
pub struct Shape {
    sizes: Vec<u32>,
    context_at: Option<usize>,
    data_at: usize,
    layout: Layout,
}

impl Shape {
    /// `None` without buffers, or if the sizes overflow.
    pub fn new(sizes: &[u32], context_size: u32) -> Option<Shape> {
        let (last, others) = sizes.split_last()?;
        let headers = Layout::array::<Buffer>(sizes.len()).ok()?.size() + size_of::<Dgrm>();
        let context_at = headers.checked_next_multiple_of(ALIGNMENT)?;
        let data_at = context_at.checked_add(context_size as usize)?;
        let data_at = data_at.checked_next_multiple_of(ALIGNMENT)?;
        let last_at = others
            .iter()
            .try_fold(data_at, |at, size| at.checked_add(*size as usize))?;
        let end = last_at.checked_add(MAD_BLOCK.max(*last as usize))?;
        Some(Shape {
            sizes: sizes.to_vec(),
            context_at: (context_size != 0).then_some(context_at),
            data_at,
            layout: Layout::from_size_align(end, ALIGNMENT).ok()?,
        })
    }

    /// That of a received datagram.
    pub fn received() -> Shape {
        Shape::new(&RECEIVED_SIZES, 0).expect("these sizes are small")
    }

    pub fn bytes(&self) -> usize {
        self.layout.size()
    }
}

const RECEIVED_SIZES: [u32; 2] = [GRH_SIZE as u32, Mad::SIZE as u32];

pub struct Element {
    block: NonNull<Dgrm>,
    layout: Layout,
    data_at: usize,
}

// SAFETY: it owns its block, which is plain memory.
unsafe impl Send for Element {}

impl Element {
    /// A zeroed element. `None` without memory.
    pub fn new(shape: &Shape) -> Option<Element> {
        // SAFETY: the layout is not empty, since every shape has a header.
        let block = NonNull::new(unsafe { alloc::alloc_zeroed(shape.layout) })?;
        let mut element = Element {
            block: block.cast(),
            layout: shape.layout,
            data_at: shape.data_at,
        };
        // SAFETY: the block was sized for these buffers.
        unsafe { element.link_buffers(&shape.sizes) };
        if let Some(at) = shape.context_at {
            element.header().context = element.at(at).cast();
        }
        Some(element)
    }

    /// Undoes whatever a client did to the headers of an element of [`Shape::received`].
    #[inline]
    pub fn reset_received(&mut self) {
        assert!(size_of::<Dgrm>() + size_of::<[Buffer; 2]>() <= self.data_at);
        // SAFETY: the block has room for the header and, as just checked, two buffer headers.
        unsafe {
            self.block.write_bytes(0, 1);
            self.link_buffers(&RECEIVED_SIZES);
        }
    }

    /// # Safety
    /// There is room for a buffer header for each size.
    #[inline]
    unsafe fn link_buffers(&mut self, sizes: &[u32]) {
        let first: *mut Buffer = self.at(size_of::<Dgrm>()).cast();
        let mut data = self.at(self.data_at);
        for (index, &byte_count) in sizes.iter().enumerate() {
            let next = match index + 1 {
                next if next < sizes.len() => first.wrapping_add(next),
                _ => ptr::null_mut(),
            };
            // SAFETY: the block has room for a buffer header for each size, and
            // the header's size keeps it aligned.
            unsafe { first.add(index).write(Buffer::new(next, data, byte_count)) };
            data = data.wrapping_add(byte_count as usize);
        }
        self.header().buffers = first;
    }

    #[inline]
    fn at(&self, offset: usize) -> *mut u8 {
        self.pointer().cast::<u8>().wrapping_add(offset)
    }

    /// What C knows it by.
    #[inline]
    pub fn pointer(&self) -> *mut Dgrm {
        self.block.as_ptr()
    }

    /// The header, to read.
    #[inline]
    pub fn fields(&self) -> &Dgrm {
        // SAFETY: the block starts with one, of which any bits are valid, and C leaves it alone.
        unsafe { self.block.as_ref() }
    }

    #[inline]
    pub fn header(&mut self) -> &mut Dgrm {
        // SAFETY: the block starts with one, of which any bits are valid, and C leaves it alone.
        unsafe { self.block.as_mut() }
    }

    /// The start of its data, which in a received datagram is the GRH and the MAD.
    #[inline]
    pub fn frame(&mut self) -> &mut [u8; FRAME_SIZE] {
        // SAFETY: every shape has a `MAD_BLOCK` of data, and C leaves it alone.
        unsafe { &mut *self.at(self.data_at).cast() }
    }

    /// The bytes of its buffer, if it has just one and that is sound.
    #[inline(always)]
    pub fn only_buffer(&self) -> Option<&[u8]> {
        // SAFETY: the header's `buffers` is the first link of this element's list.
        let (bytes, next) = unsafe { self.buffer(self.fields().buffers) }?;
        next.is_null().then_some(bytes)
    }

    /// Shows `each` the bytes of every buffer on its list, which C may have changed. `None` if
    /// the list has no end, or a buffer has no data or runs out of the element's block.
    pub fn read_buffers(&self, mut each: impl FnMut(&[u8])) -> Option<()> {
        let mut link = self.fields().buffers;
        for _ in 0..=MAX_BUFFERS {
            if link.is_null() {
                return Some(());
            }
            // SAFETY: `link` is the first link of this element's list, or the `next` of one.
            let (bytes, next) = unsafe { self.buffer(link) }?;
            each(bytes);
            link = next;
        }
        None
    }

    /// A buffer's bytes, and the link to the next.
    ///
    /// # Safety
    /// `link` is one of this element's list.
    #[inline(always)]
    unsafe fn buffer(&self, link: *const Buffer) -> Option<(&[u8], *mut Buffer)> {
        // SAFETY: `ib_gsi.h` requires the list of a posted element to be of live buffers.
        let buffer = unsafe { slice(link, 1) }?[0];
        let length = buffer.byte_count as usize;
        let offset = buffer.data.addr().wrapping_sub(self.pointer().addr());
        if offset < self.layout.size() && length > self.layout.size() - offset {
            return None;
        }
        // SAFETY: the bytes lie in the block, or else are memory of C's that it has posted.
        Some((unsafe { slice(buffer.data, length) }?, buffer.next))
    }
}

impl Drop for Element {
    fn drop(&mut self) {
        // SAFETY: it was allocated with this layout, and C does not hold it.
        unsafe { alloc::dealloc(self.at(0), self.layout) };
    }
}
