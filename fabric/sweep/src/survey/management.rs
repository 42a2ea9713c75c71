//! The subnet managers and the partitions, from the ports or from the subnet administrator.

use madrigal_classes::SaClient;
use madrigal_probes::probes::manager::{self, MASTER_LID};
use madrigal_probes::probes::partitions::{self, PARTITIONS};
use madrigal_probes::{Facts, Probe, ProbeSet, Value};
use madrigal_snapshot::{Place, Selection, Snapshot};
use madrigal_topology::Port;
use madrigal_wire::{Lid, PKeyRecord, Record, SmInfoRecord};

use super::{Pass, Survey};
use crate::SweepError;
use crate::discovery::PortStates;
use crate::loss::Loss;
use crate::revision::Revision;

impl Survey {
    /// Discovery has seen which ports have a manager, and only those are asked.
    pub(super) fn read_managers(
        &self,
        snapshot: &mut Snapshot,
        states: &PortStates,
        loss: Loss,
    ) -> Result<(), SweepError> {
        if !self.wants(&manager::PROBE) {
            return Ok(());
        }
        let seen =
            |place: Place| states.manager(place.port().filter(|_| place.subject().is_end_port())?);
        let is_asked =
            |place: Place| self.may_send_smps() && seen(place).is_some_and(|it| it.is_here);
        snapshot.add(&[], |topology, record| {
            let mut facts = Facts::default();
            for (place, seen) in Place::all(topology)
                .filter(|&it| !is_asked(it))
                .filter_map(|it| Some((it, seen(it)?)))
            {
                facts.set(&MASTER_LID, Value::Count(seen.master.0.into()));
                record(place, &facts);
            }
            Ok::<_, SweepError>(Vec::new())
        })?;
        if self.may_send_smps() {
            return self.read(snapshot, Pass::directed(&manager::PROBE, loss), |it| {
                is_asked(it).then(ProbeSet::default)
            });
        }
        self.read_records(
            snapshot,
            &manager::PROBE,
            SmInfoRecord::lid,
            |port, records, facts| {
                facts.set_manager(&records[0].sm_info());
                // The planes of a port have one manager between them.
                vec![port.into()]
            },
        )
    }

    pub(super) fn read_partitions(
        &self,
        snapshot: &mut Snapshot,
        chosen: &Selection,
        (states, revision): (&PortStates, Option<&Revision>),
        loss: Loss,
    ) -> Result<(), SweepError> {
        if !self.wants(&partitions::PROBE) {
            return Ok(());
        }
        if !self.may_send_smps() {
            return self.read_records(
                snapshot,
                &partitions::PROBE,
                PKeyRecord::lid,
                |port, records, facts| {
                    let own = records
                        .iter()
                        .filter(|it| !port.node().is_switch() || it.port() == 0);
                    own.for_each(|it| _ = facts.add_partitions(&it.p_keys()));
                    port.planes().map(Place::Port).collect()
                },
            );
        }
        let earlier = |place: Place| {
            let revision = revision.filter(|it| !it.is_due && place.port().is_some())?;
            revision
                .earlier
                .facts(revision.unchanged(place, states)?)
                .get(&PARTITIONS)
        };
        snapshot.add(&[], |topology, record| {
            let mut facts = Facts::default();
            for (place, keys) in Place::all(topology).filter_map(|it| Some((it, earlier(it)?))) {
                facts.set(&PARTITIONS, keys);
                record(place, &facts);
            }
            Ok::<_, SweepError>(Vec::new())
        })?;
        let is_wanted = |place: Place| chosen.has(place.node()) && earlier(place).is_none();
        self.read(snapshot, Pass::directed(&partitions::PROBE, loss), |it| {
            is_wanted(it).then(ProbeSet::default)
        })
    }

    /// Takes the facts of `probe` from a table of the administrator's. `absorb` is given each end port with its records,
    /// and says whose facts it has set. If the table is withheld, the probe has not run.
    pub(super) fn read_records<R: Record>(
        &self,
        snapshot: &mut Snapshot,
        probe: &'static Probe,
        lid: fn(&R) -> Lid,
        absorb: impl for<'a> Fn(Port<'a>, &[R], &mut Facts) -> Vec<Place<'a>>,
    ) -> Result<(), SweepError> {
        let table = SaClient::new(&self.client)
            .and_then(|sa| sa.table(&madrigal_wire::Query::<R>::default()));
        let mut records = table.unwrap_or_default();
        if records.is_empty() {
            return Ok(());
        }
        records.sort_by_key(lid);
        snapshot.add(&[probe], |topology, record| {
            for records in records.chunk_by(|a, b| lid(a) == lid(b)) {
                let mut facts = Facts::default();
                if let Some(port) = topology.port_by_lid(lid(&records[0])) {
                    for place in absorb(port, records, &mut facts) {
                        record(place, &facts);
                    }
                }
            }
            Ok(Vec::new())
        })
    }
}
