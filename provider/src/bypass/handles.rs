//! Address handles, kept for the next datagram that goes the same way.

#![forbid(unsafe_code)]

use foldhash::HashMap;
use madrigal_device::verbs::raw::Token;
use madrigal_device::verbs::{AddressHandle, AddressVector, ProtectionDomain};

/// One for every unicast LID, and some more.
const MAX_HANDLES: u32 = 1 << 16;

pub struct Handles {
    domain: ProtectionDomain,
    limit: usize,
    kept: HashMap<AddressVector, AddressHandle>,
    /// Forgotten, but perhaps named by sends before this position.
    retired: Option<(u32, HashMap<AddressVector, AddressHandle>)>,
}

impl Handles {
    /// `device_limit` is for all the device's users, and the kernel needs its share.
    pub fn new(domain: ProtectionDomain, device_limit: u32) -> Handles {
        Handles {
            domain,
            limit: (device_limit / 8).clamp(1, MAX_HANDLES) as usize,
            kept: HashMap::default(),
            retired: None,
        }
    }

    /// The handle for the send at `position`, if one can be had.
    #[inline]
    pub fn token(&mut self, vector: &AddressVector, position: u32) -> Option<Token> {
        match self.kept.get(vector) {
            Some(handle) => Some(handle.token()),
            None => self.make(vector, position),
        }
    }

    #[cold]
    fn make(&mut self, vector: &AddressVector, position: u32) -> Option<Token> {
        if self.kept.len() >= self.limit && !self.retire(position) {
            return None;
        }
        let handle = self.domain.address_handle(vector);
        let handle = handle.inspect_err(|error| tracing::debug!("no way to {vector:?}: {error}"));
        Some(self.kept.entry(*vector).or_insert(handle.ok()?).token())
    }

    /// Makes new handles from `position` on. False if the last ones are still in use.
    pub fn retire(&mut self, position: u32) -> bool {
        let may = self.retired.is_none();
        if may {
            self.retired = Some((position, std::mem::take(&mut self.kept)));
        }
        may
    }

    /// Frees what only completed sends have named. `oldest` is the first that has not completed.
    #[inline]
    pub fn free_unused(&mut self, oldest: Option<u32>) {
        self.retired.take_if(|(position, _)| {
            oldest.is_none_or(|oldest| oldest.wrapping_sub(*position).cast_signed() >= 0)
        });
    }
}
