//! Address handles, kept for the next datagram that goes the same way.

#![forbid(unsafe_code)]

use foldhash::HashMap;
use madrigal_device::Address;
use madrigal_device::verbs::AddressVector;
use madrigal_device::verbs::raw::{RawAddressHandle, RawDomain, Token};

/// One for every unicast LID, and some more.
const MAX_HANDLES: u32 = 1 << 16;

pub struct Handles {
    domain: RawDomain,
    port: u8,
    limit: usize,
    kept: HashMap<AddressVector, RawAddressHandle>,
    /// The last of those that was used for each LID with no GRH, and its service level and path bits.
    latest: Vec<Option<([u8; 2], Token)>>,
    /// Forgotten, but perhaps named by sends before this position.
    retired: Option<(u32, HashMap<AddressVector, RawAddressHandle>)>,
}

impl Handles {
    /// `device_limit` is for all the device's users, and the kernel needs its share.
    pub fn new(domain: RawDomain, port: u8, device_limit: u32) -> Handles {
        Handles {
            domain,
            port,
            latest: Vec::new(),
            limit: (device_limit / 8).clamp(1, MAX_HANDLES) as usize,
            kept: HashMap::default(),
            retired: None,
        }
    }

    /// The handle for the send at `position`, if one can be had.
    #[inline(always)]
    pub fn token(&mut self, to: &Address, position: u32) -> Option<Token> {
        match self.latest.get(usize::from(to.lid.0)) {
            Some(&Some((way, token))) if way == [to.sl, to.path_bits] && to.grh.is_none() => {
                Some(token)
            }
            _ => self.look_up(AddressVector::new(self.port, to), position),
        }
    }

    #[inline(never)]
    fn look_up(&mut self, vector: AddressVector, position: u32) -> Option<Token> {
        let token = match self.kept.get(&vector) {
            Some(handle) => handle.token(),
            None => self.make(&vector, position)?,
        };
        if vector.grh.is_none() {
            let place = usize::from(vector.lid.0);
            self.latest.resize(self.latest.len().max(place + 1), None);
            self.latest[place] = Some(([vector.sl, vector.path_bits], token));
        }
        Some(token)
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
            self.latest.clear();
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

#[cfg(test)]
mod tests {
    use madrigal_sim::Simulator;
    use madrigal_wire::Lid;

    use super::*;

    #[test]
    fn a_full_cache_starts_afresh_but_frees_nothing_that_a_send_may_name() {
        let port = Simulator::start("fat-tree:4").unwrap().port().unwrap();
        let domain = RawDomain::new(&port.device().verbs().unwrap()).unwrap();
        let mut handles = Handles::new(domain, 1, 2 * 8);
        let token =
            |handles: &mut Handles, lid, position| handles.token(&Address::gsi(Lid(lid)), position);
        let first = [1, 2, 1].map(|lid| token(&mut handles, lid, 0).unwrap());
        assert!(first[0] == first[2] && first[0] != first[1]);
        assert!(token(&mut handles, 3, 10).is_some());
        assert_ne!(token(&mut handles, 1, 11), Some(first[0]));
        handles.free_unused(Some(9));
        assert_eq!(token(&mut handles, 4, 12), None);
        handles.free_unused(Some(10));
        assert!(token(&mut handles, 4, 13).is_some());
    }

    #[test]
    fn the_cache_holds_65536_handles_however_many_the_device_has() {
        let port = Simulator::start("fat-tree:4").unwrap().port().unwrap();
        let domain = RawDomain::new(&port.device().verbs().unwrap()).unwrap();
        let mut handles = Handles::new(domain, 1, u32::MAX);
        for index in 0..=65_536_u32 {
            assert_eq!(handles.kept.len(), index as usize);
            let mut address = Address::gsi(Lid(1 + (index / 16) as u16));
            address.sl = (index % 16) as u8;
            handles.token(&address, 0).unwrap();
        }
        assert_eq!(handles.kept.len(), 1);
    }
}
