//! Reading the work requests that a program posts.

#![allow(unsafe_code)]

use std::ptr;

use madrigal_device::verbs::backend::Result;
use madrigal_device::verbs::raw::{
    AtomicTarget, DatagramTarget, PostError, PostResult, ReceiveWork, Segment, SendWork,
    WindowBinding, flag, opcode,
};
use madrigal_device::verbs::{Capacity, VerbsError, WindowKind};
use smallvec::SmallVec;

use super::Id;
use super::memory::Regions;
use super::work::Fault;
use crate::circuit::{Source, Target};

pub type Segments = SmallVec<[Segment; 2]>;

pub struct Receive {
    pub id: u64,
    pub segments: Segments,
}

/// A request for a send queue, with all that it pointed to.
pub struct Send {
    pub id: u64,
    pub opcode: u32,
    pub flags: u32,
    pub immediate: u32,
    pub segments: Segments,
    /// The message, if it was posted inline.
    pub inline: Option<Vec<u8>>,
    /// The peer's memory. The operands count only for atomics.
    pub remote: AtomicTarget,
    /// It counts only on a datagram queue pair.
    pub destination: DatagramTarget,
    /// It counts only for a binding.
    pub binding: (WindowBinding, WindowKind),
}

impl Receive {
    /// # Safety
    /// The request points to as many segments as it says.
    pub unsafe fn read(work: &ReceiveWork, most_segments: u32) -> Result<Receive> {
        // SAFETY: this function requires the segments to be there.
        let segments = unsafe { segments(work.segments, work.segment_count, most_segments) }?;
        let id = work.id;
        Ok(Receive { id, segments })
    }
}

impl Send {
    /// # Safety
    /// The request points to as many segments as it says. If it is inline they can be read.
    pub unsafe fn read(work: &SendWork, capacity: &Capacity) -> Result<Send> {
        // SAFETY: this function requires the segments to be there.
        let segments =
            unsafe { segments(work.segments, work.segment_count, capacity.send_segments) }?;
        let carries_bytes = work.opcode <= opcode::SEND_WITH_IMMEDIATE
            || work.opcode == opcode::SEND_WITH_INVALIDATE;
        let mut inline = None;
        if carries_bytes && work.flags & flag::INLINE != 0 {
            if total_length(&segments) > capacity.inline_bytes.into() {
                return Err(VerbsError::invalid("the message is too long to be inline"));
            }
            let bytes = inline.insert(Vec::new());
            for segment in segments.iter().filter(|segment| segment.length != 0) {
                let source = ptr::with_exposed_provenance::<u8>(segment.address as usize);
                // SAFETY: the segment can be read, and is not empty, so its address is not null.
                bytes
                    .extend(unsafe { std::slice::from_raw_parts(source, segment.length as usize) });
            }
        }
        // SAFETY: every field of the union is made of integers, of which any value is valid.
        let (mut remote, destination, memory) =
            unsafe { (work.target.atomic, work.target.datagram, work.target.memory) };
        if !matches!(work.opcode, opcode::COMPARE_SWAP | opcode::FETCH_ADD) {
            remote.key = memory.key;
        }
        Ok(Send {
            id: work.id,
            opcode: work.opcode,
            flags: work.flags,
            immediate: work.immediate,
            segments,
            inline,
            remote,
            destination,
            binding: (work.binding, WindowKind::Type2),
        })
    }

    pub fn has(&self, flag: u32) -> bool {
        self.flags & flag != 0
    }

    pub fn length(&self) -> u64 {
        total_length(&self.segments)
    }

    /// Fills `into` from the message, starting at `offset`.
    pub fn gather(
        &self,
        regions: &Regions,
        domain: Id,
        offset: usize,
        into: Target<'_>,
    ) -> Result<(), Fault> {
        match &self.inline {
            Some(bytes) => _ = into.fill(Source::from(&bytes[..]).part(offset, usize::MAX)),
            None => regions.gather(domain, &self.segments, offset, into)?,
        }
        Ok(())
    }
}

pub fn total_length(segments: &[Segment]) -> u64 {
    let lengths = segments.iter().map(|segment| u64::from(segment.length));
    lengths.sum()
}

pub fn post_each<W>(
    chain: impl IntoIterator<Item = W>,
    mut post: impl FnMut(W) -> Result<()>,
) -> PostResult {
    let mut chain = chain.into_iter().enumerate();
    chain.try_for_each(|(posted, work)| post(work).map_err(|error| PostError { posted, error }))
}

/// # Safety
/// `first` points to `count` segments.
unsafe fn segments(first: *const Segment, count: u32, most: u32) -> Result<Segments> {
    match count {
        0 => Ok(Segments::new()),
        _ if count > most => Err(VerbsError::invalid(format!(
            "the request has {count} segments, and its queue takes {most}"
        ))),
        // SAFETY: `first` points to `count` segments, and so is not null when there are any.
        _ => Ok(unsafe { std::slice::from_raw_parts(first, count as usize) }.into()),
    }
}
