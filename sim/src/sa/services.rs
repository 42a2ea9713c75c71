//! The service records that clients have registered.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use madrigal_wire::{Gid, Mad, Query, SaStatus, ServiceRecord};

use super::answer::{Found, Outcome};

const MAX_SERVICES: usize = 1 << 18;

/// A service's id, port and partition.
type Key = (u64, Gid, u16);

struct Registration {
    record: ServiceRecord,
    since: Duration,
}

impl Registration {
    fn lapses_at(&self) -> Option<Duration> {
        let lease = self.record.lease();
        (lease != ServiceRecord::FOR_EVER).then(|| self.since + Duration::from_secs(lease.into()))
    }

    /// The record with what is left of its lease, unless it has lapsed.
    fn at(&self, now: Duration) -> Option<ServiceRecord> {
        let mut record = self.record;
        match self.lapses_at() {
            None => {}
            Some(end) if end <= now => return None,
            Some(_) => {
                let passed = now.saturating_sub(self.since).as_secs();
                record.set_lease(record.lease() - passed as u32);
            }
        }
        Some(record)
    }
}

/// A record is found by its key, but never shows it.
fn without_key(mut record: ServiceRecord) -> ServiceRecord {
    record.set_key([0; 16]);
    record
}

#[derive(Default)]
pub(super) struct Services {
    registered: BTreeMap<Key, Registration>,
    /// Those that have a lease, by its end.
    leases: BTreeSet<(Duration, Key)>,
}

fn key_of(record: &ServiceRecord) -> Key {
    (record.service_id(), record.gid(), record.p_key())
}

/// The record that a Set or a Delete names, with the defaults of the fields that it leaves out.
fn named(mad: &Mad) -> Outcome<(Key, ServiceRecord)> {
    let query = Query::<ServiceRecord>::parse(mad);
    if !query
        .mask()
        .contains(ServiceRecord::SERVICE_ID | ServiceRecord::GID)
    {
        return Err(SaStatus::InsufficientComponents.into());
    }
    let mut record = *query.record();
    if !query.mask().contains(ServiceRecord::P_KEY) {
        record.set_p_key(0xffff);
    }
    if !query.mask().contains(ServiceRecord::LEASE) {
        record.set_lease(ServiceRecord::FOR_EVER);
    }
    Ok((key_of(&record), record))
}

impl Services {
    /// Registers or renews the record in `mad`. With a lease of 0 it lapses at once.
    pub fn set(&mut self, now: Duration, mad: &mut Mad) -> Outcome {
        let (key, record) = named(mad)?;
        self.remove(key);
        while let Some(&(_, lapsed)) = self.leases.first().filter(|(end, _)| *end <= now) {
            self.remove(lapsed);
        }
        if self.registered.len() >= MAX_SERVICES {
            return Err(SaStatus::NoResources.into());
        }
        let service = Registration { record, since: now };
        self.leases
            .extend(service.lapses_at().map(|end| (end, key)));
        self.registered.insert(key, service);
        *mad.attribute_mut() = without_key(record);
        Ok(())
    }

    /// Removes the record that `mad` names, and leaves it there.
    pub fn delete(&mut self, now: Duration, mad: &mut Mad) -> Outcome {
        // OpenSM looks only at the record, and osmtest sends a whole one with a mask for its name.
        let key = named(mad).map_or_else(|_| key_of(mad.attribute()), |(key, _)| key);
        let removed = self.remove(key);
        *mad.attribute_mut() = removed
            .and_then(|service| service.at(now).map(without_key))
            .ok_or(SaStatus::NoRecords)?;
        Ok(())
    }

    fn remove(&mut self, key: Key) -> Option<Registration> {
        let service = self.registered.remove(&key)?;
        if let Some(end) = service.lapses_at() {
            self.leases.remove(&(end, key));
        }
        Some(service)
    }

    pub fn list(&self, now: Duration, found: &mut Found<ServiceRecord>) -> Outcome {
        let query = found.query;
        let live = self.registered.values().filter_map(|it| it.at(now));
        live.filter(|record| query.matches(record))
            .try_for_each(|record| found.keep(&without_key(record)))
    }
}

#[test]
fn a_set_frees_what_has_lapsed_and_nothing_that_was_renewed() {
    let mut services = Services::default();
    // The second, the id and the lease.
    for (second, id, lease) in [(0, 1, 5), (0, 2, 5), (0, 3, 7), (4, 2, 5), (6, 4, u32::MAX)] {
        let query = ServiceRecord::query().service_id(id).gid(Gid::default());
        let mut mad = query.lease(lease).to_mad(madrigal_wire::Method::SET);
        services.set(Duration::from_secs(second), &mut mad).unwrap();
    }
    assert!(services.registered.keys().map(|key| key.0).eq([2, 3, 4]));
    assert_eq!(services.leases.len(), 2);
}
