//! A protection domain, with its regions, windows and address handles.

#![forbid(unsafe_code)]

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use madrigal::Device;
use madrigal::verbs::{Access, AddressVector};
use madrigal_device::verbs::raw::{
    RawAddressHandle, RawDomain, RawWindow, Registration, WindowRange,
};

use super::{Fault, Memory};
use crate::boundary::{Handles, lock};

/// The address handles of both interfaces, by the number that a work request names one with.
pub static ROUTES: Handles<Arc<Route>> = Handles::new();

/// Whatever is made from it holds it, so regions that are left registered go last.
pub struct Domain {
    /// By local key.
    regions: Mutex<BTreeMap<u32, Region>>,
    pub verbs: RawDomain,
}

#[derive(derive_more::Constructor)]
struct Region {
    registration: Registration,
    range: Range<usize>,
    access: Access,
}

pub struct Route {
    pub(super) handle: RawAddressHandle,
    pub(super) domain: Arc<Domain>,
}

pub struct Window {
    pub(super) verbs: RawWindow,
    _domain: Arc<Domain>,
}

fn no_region() -> Fault {
    Fault::Handle("the domain has no such region")
}

impl Domain {
    pub fn new(device: &Device) -> Result<Arc<Domain>, Fault> {
        Ok(Arc::new(Domain {
            regions: Mutex::default(),
            verbs: RawDomain::new(&super::open(device)?)?,
        }))
    }

    /// Gives the local key and the remote one.
    pub fn register(&self, memory: Memory, mut access: Access) -> Result<(u32, u32), Fault> {
        if changes_memory(access) {
            access = access | Access::LOCAL_WRITE;
        }
        let range = memory.range();
        let registration = memory.register(&self.verbs, access)?;
        let keys = (registration.local_key(), registration.remote_key());
        lock(&self.regions).insert(keys.0, Region::new(registration, range, access));
        Ok(keys)
    }

    /// If the device refuses, the region stays.
    pub fn deregister(&self, local_key: u32) -> Result<(), Fault> {
        let mut regions = lock(&self.regions);
        let mut region = regions.remove(&local_key).ok_or_else(no_region)?;
        let Err((registration, error)) = region.registration.deregister() else {
            return Ok(());
        };
        region.registration = registration;
        regions.insert(local_key, region);
        let message = format!("{error}; is a window still bound to the region?");
        Err(Fault::State(message))
    }

    pub fn route(self: &Arc<Self>, vector: &AddressVector) -> Result<Arc<Route>, Fault> {
        let (handle, domain) = (self.verbs.address_handle(vector)?, Arc::clone(self));
        Ok(Arc::new(Route { handle, domain }))
    }

    pub fn window(self: &Arc<Self>) -> Result<Window, Fault> {
        let (verbs, _domain) = (self.verbs.window()?, Arc::clone(self));
        Ok(Window { verbs, _domain })
    }

    /// Has `bind` bind a window to part of a region, which cannot go meanwhile.
    pub(super) fn with_range<T>(
        &self,
        local_key: u32,
        (address, length): (usize, usize),
        access: Access,
        bind: impl FnOnce(WindowRange) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let regions = lock(&self.regions);
        let region = regions.get(&local_key).ok_or_else(no_region)?;
        let start = region.range.start;
        let address = if length == 0 { start } else { address };
        let end = address.checked_add(length);
        if address < start || end.is_none_or(|end| end > region.range.end) {
            return Err(Fault::invalid("the window does not lie within the region"));
        }
        if !region.access.contains(Access::BIND_WINDOW) {
            return Err(Fault::invalid("the region was not registered for windows"));
        }
        if changes_memory(access) && !region.access.contains(Access::LOCAL_WRITE) {
            return Err(Fault::invalid("the region was not registered for writing"));
        }
        bind(WindowRange {
            region: region.registration.token(),
            address: address as u64,
            length: length as u64,
            access: remote_part(access),
        })
    }
}

fn changes_memory(access: Access) -> bool {
    access.contains(Access::REMOTE_WRITE) || access.contains(Access::REMOTE_ATOMIC)
}

/// What a peer may do, which is all that a window or a queue pair is told.
pub(super) fn remote_part(access: Access) -> Access {
    let remote = Access::REMOTE_READ | Access::REMOTE_WRITE | Access::REMOTE_ATOMIC;
    Access::from_bits(access.bits() & remote.bits())
}
