//! Regions and windows by their keys. Every access to registered memory is checked here.

#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::ptr;

use madrigal_device::verbs::raw::{Segment, WindowRange};
use madrigal_device::verbs::{Access, WindowKind};

use super::Id;
use super::work::{Fault, Place};
use crate::circuit::{Source, Span, Target};

/// The low bits of a key, which a window's binding changes. The rest names the region or window.
const TAG: u32 = 0xff;

#[derive(Clone, Copy)]
pub struct Extent {
    pub domain: Id,
    pub start: u64,
    pub length: u64,
    pub access: Access,
}

impl Extent {
    fn allows(&self, domain: Id, address: u64, length: u64, access: Access) -> bool {
        let end = address.checked_sub(self.start);
        let end = end.and_then(|offset| offset.checked_add(length));
        end.is_some_and(|end| end <= self.length)
            && self.domain == domain
            && self.access.contains(access)
    }
}

struct Window {
    domain: Id,
    kind: WindowKind,
    /// The key that the last binding to be posted gives it.
    promised: u32,
    binding: Option<Binding>,
}

struct Binding {
    key: u32,
    region: u32,
    extent: Extent,
    /// The queue pair that bound it.
    qp: u32,
}

/// Regions by their keys, and windows by their keys less the tag. No key is 0.
#[derive(Default)]
pub struct Regions {
    regions: BTreeMap<u32, Extent>,
    windows: BTreeMap<u32, Window>,
    last_key: u32,
}

impl Regions {
    /// With the windows, there can be this many.
    pub const MOST: u32 = 1 << 20;

    /// Keys are given out in turn, so that a stale one does not open other memory.
    fn new_key(&mut self) -> Option<u32> {
        if self.regions.len() + self.windows.len() >= Regions::MOST as usize {
            return None;
        }
        loop {
            self.last_key = self.last_key.wrapping_add(TAG + 1);
            let key = self.last_key;
            if key != 0 && !self.regions.contains_key(&key) && !self.windows.contains_key(&key) {
                return Some(key);
            }
        }
    }

    /// # Safety
    /// Until it is removed the extent stays mapped. If it allows local writes it is writable,
    /// and no Rust reference to it exists while a request or a peer may write it.
    pub unsafe fn add(&mut self, extent: Extent) -> Option<u32> {
        let key = self.new_key()?;
        self.regions.insert(key, extent);
        Some(key)
    }

    /// Removes a region or a window.
    pub fn remove(&mut self, key: u32) {
        self.regions.remove(&key);
        self.windows.remove(&key);
    }

    pub fn add_window(&mut self, domain: Id, kind: WindowKind) -> Option<u32> {
        let promised = self.new_key()?;
        let window = Window {
            domain,
            kind,
            promised,
            binding: None,
        };
        self.windows.insert(promised, window);
        Some(promised)
    }

    pub fn has_windows_on(&self, region: u32) -> bool {
        let mut bindings = self.windows.values().flat_map(|it| &it.binding);
        bindings.any(|binding| binding.region == region)
    }

    /// The key for the next binding of a type 1 window.
    pub fn promise_key(&mut self, window: u32) -> Option<u32> {
        let promised = &mut self.windows.get_mut(&window)?.promised;
        *promised = window | promised.wrapping_add(1) & TAG;
        Some(*promised)
    }

    /// Gives a window of this kind the tag of `key`, and opens `range` by it.
    pub fn bind(
        &mut self,
        by: &Place,
        (window, kind): (u32, WindowKind),
        key: u32,
        range: &WindowRange,
    ) -> Result<(), Fault> {
        let (key, region) = (window | key & TAG, range.region as u32);
        let window = self.windows.get_mut(&window);
        let window = window.filter(|it| it.domain == by.domain && it.kind == kind);
        let window = window.ok_or(Fault::WindowBind)?;
        if kind == WindowKind::Type2 && (window.binding.is_some() || range.length == 0) {
            return Err(Fault::WindowBind);
        }
        if range.length == 0 {
            window.binding = None;
            return Ok(());
        }
        let needed = Access::BIND_WINDOW | local_rights_for(range.access);
        let holds_it = |it: &&Extent| it.allows(by.domain, range.address, range.length, needed);
        (self.regions.get(&region).filter(holds_it)).ok_or(Fault::WindowBind)?;
        let extent = Extent {
            domain: by.domain,
            start: range.address,
            length: range.length,
            access: range.access,
        };
        window.binding = Some(Binding {
            key,
            region,
            extent,
            qp: by.number,
        });
        Ok(())
    }

    /// Revokes the key of a type 2 window. False if `by` has bound none with that key.
    pub fn invalidate(&mut self, by: &Place, key: u32) -> bool {
        let window = self.windows.get_mut(&(key & !TAG));
        let window = window.filter(|it| it.kind == WindowKind::Type2);
        let is_named = |it: &mut Binding| it.key == key && it.qp == by.number;
        window.is_some_and(|it| it.binding.take_if(is_named).is_some())
    }

    /// The bytes that a peer of `at` names, if its key gives it `access` to them.
    pub fn reach<const IS_WRITTEN: bool>(
        &self,
        at: &Place,
        (key, address, length): (u32, u64, u32),
        access: Access,
    ) -> Option<Span<'_, IS_WRITTEN>> {
        let (region, opening) = match self.windows.get(&(key & !TAG)) {
            Some(window) => {
                let is_open = |it: &&Binding| {
                    it.key == key && (window.kind == WindowKind::Type1 || it.qp == at.number)
                };
                let binding = window.binding.as_ref().filter(is_open)?;
                (binding.region, &binding.extent)
            }
            None => (key, self.regions.get(&key)?),
        };
        let segment = Segment {
            address,
            length,
            local_key: region,
        };
        let is_allowed = opening.allows(at.domain, address, length.into(), access);
        self.span(at.domain, &segment).filter(|_| is_allowed)
    }

    fn span<const IS_WRITTEN: bool>(
        &self,
        domain: Id,
        it: &Segment,
    ) -> Option<Span<'_, IS_WRITTEN>> {
        let access = match IS_WRITTEN {
            true => Access::LOCAL_WRITE,
            false => Access::NONE,
        };
        let extent = self.regions.get(&it.local_key)?;
        let start = ptr::with_exposed_provenance_mut(it.address as usize);
        let is_allowed = extent.allows(domain, it.address, it.length.into(), access);
        // SAFETY: the bytes lie in a region, which `add` requires to be mapped, and writable if
        // it allows that. The span borrows this table, so the region cannot be removed meanwhile.
        is_allowed.then(|| unsafe { Span::new(start, it.length as usize) })
    }

    /// Visits what lies `skip` bytes or more into `segments`, once all their keys are checked.
    fn each_span<const IS_WRITTEN: bool>(
        &self,
        domain: Id,
        segments: &[Segment],
        mut skip: usize,
        mut visit: impl FnMut(Span<'_, IS_WRITTEN>),
    ) -> Result<(), Fault> {
        let used = segments.iter().filter(|segment| segment.length != 0);
        let spans = used.map(|segment| self.span::<IS_WRITTEN>(domain, segment));
        if spans.clone().any(|span| span.is_none()) {
            return Err(Fault::Protection);
        }
        for span in spans.flatten() {
            visit(span.part(skip, usize::MAX));
            skip = skip.saturating_sub(span.len());
        }
        Ok(())
    }

    /// Fills `into` from a message, starting at `offset`.
    pub fn gather(
        &self,
        domain: Id,
        segments: &[Segment],
        offset: usize,
        mut into: Target<'_>,
    ) -> Result<(), Fault> {
        self.each_span(domain, segments, offset, |source: Source| {
            into = into.part(into.fill(source), usize::MAX);
        })
    }

    /// Stores `bytes` in a message, starting at `offset`.
    pub fn scatter(
        &self,
        domain: Id,
        segments: &[Segment],
        offset: usize,
        mut bytes: Source<'_>,
    ) -> Result<(), Fault> {
        self.each_span(domain, segments, offset, |target: Target| {
            bytes = bytes.part(target.fill(bytes), usize::MAX);
        })
    }
}

/// What a region must allow locally before peers can be given `remote`.
pub fn local_rights_for(remote: Access) -> Access {
    match remote.contains(Access::REMOTE_WRITE) || remote.contains(Access::REMOTE_ATOMIC) {
        true => Access::LOCAL_WRITE,
        false => Access::NONE,
    }
}
