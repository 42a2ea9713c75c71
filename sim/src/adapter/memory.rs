//! Registered memory, and every access to it.

#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::ptr;

use madrigal_device::verbs::raw::Segment;
use madrigal_device::verbs::{Access, GRH_BYTES};

use super::Id;
use super::packet::MTU;

/// Why a work request failed: the numbers of `ibv_wc_status`.
#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Length = 1,
    Protection = 4,
    Flushed = 5,
}

pub struct Extent {
    pub domain: Id,
    pub start: u64,
    pub length: u64,
    pub access: Access,
}

/// The regions by their keys.
#[derive(Default)]
pub struct Regions(BTreeMap<u32, Extent>);

impl Regions {
    /// # Safety
    /// Until it is removed the extent stays mapped, and may be used as its access says.
    pub unsafe fn add(&mut self, key: u32, extent: Extent) {
        self.0.insert(key, extent);
    }

    pub fn remove(&mut self, key: u32) {
        self.0.remove(&key);
    }

    fn check(&self, domain: Id, segments: &[Segment], access: Access) -> Result<(), Fault> {
        let is_allowed = |segment: &Segment| {
            let extent = self.0.get(&segment.local_key)?;
            let offset = segment.address.checked_sub(extent.start)?;
            let fits = offset.checked_add(segment.length.into())? <= extent.length;
            (fits && extent.domain == domain && extent.access.contains(access)).then_some(())
        };
        let mut used = segments.iter().filter(|segment| segment.length != 0);
        used.try_for_each(is_allowed).ok_or(Fault::Protection)
    }

    /// The bytes of a send.
    pub fn gather(&self, domain: Id, segments: &[Segment]) -> Result<Vec<u8>, Fault> {
        self.check(domain, segments, Access::NONE)?;
        // SAFETY: each segment lies in a region, which is mapped.
        unsafe { gather_inline(segments) }
    }

    /// Stores a datagram behind the room for its GRH, which is left alone if it has none.
    pub fn scatter(
        &self,
        domain: Id,
        segments: &[Segment],
        grh: Option<[u8; GRH_BYTES]>,
        bytes: &[u8],
    ) -> Result<(), Fault> {
        self.check(domain, segments, Access::LOCAL_WRITE)?;
        if total_length(segments) < (GRH_BYTES + bytes.len()) as u64 {
            return Err(Fault::Length);
        }
        let grh = grh.as_ref().map_or(&[][..], |grh| grh);
        for (mut skip, mut rest) in [(0, grh), (GRH_BYTES, bytes)] {
            for segment in segments {
                let offset = skip.min(segment.length as usize);
                let count = rest.len().min(segment.length as usize - offset);
                let target = ptr::with_exposed_provenance_mut::<u8>(segment.address as usize);
                // SAFETY: the bytes lie in the segment, and that in a writable region. The
                // receive that named it gave it to the adapter.
                unsafe { target.add(offset).copy_from(rest.as_ptr(), count) };
                (skip, rest) = (skip - offset, &rest[count..]);
            }
        }
        Ok(())
    }
}

pub fn total_length(segments: &[Segment]) -> u64 {
    let lengths = segments.iter().map(|segment| u64::from(segment.length));
    lengths.sum()
}

/// The bytes of a send, with no regard for keys.
///
/// # Safety
/// Each segment can be read.
pub unsafe fn gather_inline(segments: &[Segment]) -> Result<Vec<u8>, Fault> {
    if total_length(segments) > MTU as u64 {
        return Err(Fault::Length);
    }
    let mut bytes = Vec::new();
    for segment in segments.iter().filter(|segment| segment.length != 0) {
        let source = ptr::with_exposed_provenance::<u8>(segment.address as usize);
        // SAFETY: the segment can be read, and is not empty, so its address is not null.
        bytes.extend(unsafe { std::slice::from_raw_parts(source, segment.length as usize) });
    }
    Ok(bytes)
}
