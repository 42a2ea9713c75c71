//! The service records that clients have registered.

use std::collections::BTreeMap;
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
    /// The record with what is left of its lease and without its secret, unless it has lapsed.
    fn shown(&self, now: Duration) -> Option<ServiceRecord> {
        let mut record = self.record;
        record.set_key([0; 16]);
        if record.lease() != ServiceRecord::FOR_EVER {
            let passed = u32::try_from(now.saturating_sub(self.since).as_secs()).ok()?;
            record.set_lease(
                record
                    .lease()
                    .checked_sub(passed)
                    .filter(|&left| left > 0)?,
            );
        }
        Some(record)
    }
}

#[derive(Default)]
pub(super) struct Services {
    registered: BTreeMap<Key, Registration>,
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
    Ok(((record.service_id(), record.gid(), record.p_key()), record))
}

impl Services {
    /// Registers or renews the record in `mad`. With a lease of 0 it lapses at once.
    pub fn set(&mut self, now: Duration, mad: &mut Mad) -> Outcome {
        let (key, mut record) = named(mad)?;
        if self.registered.len() >= MAX_SERVICES && !self.registered.contains_key(&key) {
            self.registered
                .retain(|_, service| service.shown(now).is_some());
            if self.registered.len() >= MAX_SERVICES {
                return Err(SaStatus::NoResources.into());
            }
        }
        self.registered
            .insert(key, Registration { record, since: now });
        record.set_key([0; 16]);
        *mad.attribute_mut() = record;
        Ok(())
    }

    /// Removes the record that `mad` names, and leaves it there.
    pub fn delete(&mut self, now: Duration, mad: &mut Mad) -> Outcome {
        let removed = self.registered.remove(&named(mad)?.0);
        *mad.attribute_mut() = removed
            .and_then(|service| service.shown(now))
            .ok_or(SaStatus::NoRecords)?;
        Ok(())
    }

    pub fn list(&self, now: Duration, found: &mut Found<ServiceRecord>) -> Outcome {
        let mut live = self
            .registered
            .values()
            .filter_map(|service| service.shown(now));
        live.try_for_each(|record| found.offer(&record))
    }
}
