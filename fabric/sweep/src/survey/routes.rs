//! The forwarding tables, and what else it takes to be sure of a fault in them.

use foldhash::HashSet;
use madrigal_health::{Ending, RouteReport, Routes, Tracer, Wanted};
use madrigal_probes::probes::forwarding::{
    self, LANES, Mapping, NO_ENTRY, PATH_SLS, PATHS, WantedBlocks, WantedMappings,
};
use madrigal_probes::{Cause, Facts, ProbeSet};
use madrigal_snapshot::{Place, Selection, Snapshot};
use madrigal_topology::{Node, Port, PortId, Topology};
use madrigal_wire::{ForwardingRecord, Lid, LinearForwardingBlock};

use super::{Pass, Survey};
use crate::discovery::Search;
use crate::loss::Loss;
use crate::scheduler::Scheduler;
use crate::{SweepError, reach};

impl Survey {
    pub(super) fn read_routes(
        &self,
        snapshot: &mut Snapshot,
        chosen: &Selection,
        loss: Loss,
    ) -> Result<(), SweepError> {
        let adapters = snapshot.topology().nodes().filter(|it| !it.is_switch());
        let has_pair = adapters
            .flat_map(Node::ports)
            .filter(|&it| it.has_link() && chosen.has_port(it))
            .nth(1)
            .is_some();
        if !self.wants(&forwarding::PROBE) || !(has_pair || chosen.is_all() || self.is_alone) {
            return Ok(());
        }
        self.read_tables(
            snapshot,
            |switch| !self.is_alone || chosen.has(switch),
            loss,
        )?;
        if self.is_alone || self.destinations.is_some() {
            return Ok(());
        }
        let routes = Routes::default()
            .filter(self.filter.clone())
            .one_lane(!self.wants(&LANES));
        let (mut report, mut asked) = (routes.run(snapshot), Wanted::default());
        // Each turn brings more paths or tables, or else wants the same again.
        while report.wanted != asked && report.wanted != Wanted::default() {
            asked = report.wanted;
            self.read_levels(snapshot, &asked.sources)?;
            self.read_mappings(snapshot, &asked, loss)?;
            report = routes.run(snapshot);
        }
        if !report.findings.is_empty() && !self.are_faults_lasting(snapshot, loss)? {
            let cause = if self.client.is_stopped() {
                Cause::Stopped
            } else {
                Cause::Changing
            };
            snapshot.withdraw(&forwarding::PROBE, &cause);
        }
        Ok(())
    }

    fn read_tables(
        &self,
        snapshot: &mut Snapshot,
        is_wanted: impl Fn(Node) -> bool,
        loss: Loss,
    ) -> Result<(), SweepError> {
        if !self.may_send_smps() {
            return self.read_records(
                snapshot,
                &forwarding::PROBE,
                ForwardingRecord::lid,
                |port, records, facts| {
                    facts.set_forwarding_table(&join(records));
                    let switch = Some(port.node()).filter(|&it| it.is_switch() && is_wanted(it));
                    Vec::from_iter(switch.map(Place::Node))
                },
            );
        }
        let prepare = |scheduler: &mut Scheduler, topology: &Topology| {
            *scheduler.common.of() = self
                .destinations
                .clone()
                .map_or_else(|| WantedBlocks::in_use(topology), WantedBlocks::of);
        };
        let pass = Pass {
            prepare: &prepare,
            ..Pass::directed(&forwarding::PROBE, loss)
        };
        self.read(snapshot, pass, |it| {
            is_wanted(it.node()).then(ProbeSet::default)
        })
    }

    /// Tables that were read while a link changed, or while the manager wrote them, fit neither the topology nor each other.
    /// So a fault counts only if a second discovery and a second reading show it too.
    fn are_faults_lasting(&self, snapshot: &Snapshot, loss: Loss) -> Result<bool, SweepError> {
        let Ok(mut found) = Search::default().run(&self.client) else {
            return Ok(false);
        };
        let states = std::mem::take(&mut found.states);
        let (mut again, quiet) = (
            Snapshot::from(found),
            Survey {
                observer: Default::default(),
                ..self.clone()
            },
        );
        quiet.read_links(&mut again, (&states, None), loss)?;
        quiet.read_tables(&mut again, |_| true, loss)?;
        let faults = |snapshot| {
            let RouteReport { faults, cycle, .. } = Routes::default().one_lane(true).run(snapshot);
            let faults = HashSet::from_iter(
                faults
                    .into_iter()
                    .map(|it| (it.guid, it.flaw, it.entries, it.lids)),
            );
            (
                faults,
                Vec::from_iter(cycle.iter().map(|it| (it.guid, it.port))),
            )
        };
        Ok(faults(snapshot) == faults(&again))
    }

    fn read_levels(&self, snapshot: &mut Snapshot, sources: &[PortId]) -> Result<(), SweepError> {
        snapshot.add(&[&PATHS], |topology, record| {
            for (port, levels) in reach::levels_from(&self.client, topology, sources) {
                let mut facts = Facts::default();
                facts.set_table(&PATH_SLS, &levels);
                record(topology.port(port).into(), &facts);
            }
            Ok(Vec::new())
        })
    }

    fn read_mappings(
        &self,
        snapshot: &mut Snapshot,
        wanted: &Wanted,
        loss: Loss,
    ) -> Result<(), SweepError> {
        if wanted.mappings.is_empty() || !self.may_send_smps() {
            return Ok(());
        }
        let known = snapshot.clone();
        let prepare = |scheduler: &mut Scheduler, topology: &Topology| {
            scheduler.adjust(topology, |_, memory, port| {
                let pairs = wanted.mappings[&port.node().id()].iter().copied().collect();
                *memory.of() =
                    WantedMappings(pairs, Mapping::all(known.facts(port.node())).collect());
            });
        };
        let pass = Pass {
            prepare: &prepare,
            ..Pass::directed(&LANES, loss)
        };
        self.read(snapshot, pass, |it| {
            wanted
                .mappings
                .contains_key(&it.node().id())
                .then(ProbeSet::default)
        })
    }

    /// The end ports that the tables cut off from the local port, so that they are not taken for silent.
    pub(super) fn cut_off(&self, snapshot: &Snapshot) -> HashSet<PortId> {
        let has_tables = snapshot.has_run(&forwarding::PROBE) && self.destinations.is_none();
        let Some(origin) = snapshot.topology().origin().filter(|_| has_tables) else {
            return HashSet::default();
        };
        let tracer = Tracer::new(snapshot);
        let fails =
            |from: Port, to: Port| matches!(tracer.trace(from, to.lid()).1, Ending::Fails(..));
        let ends = snapshot
            .places()
            .filter(|it| it.subject().is_end_port())
            .filter_map(Place::port);
        ends.filter(|&it| fails(origin, it) || fails(it, origin))
            .map(Port::id)
            .collect()
    }
}

/// The table that these blocks of one switch make.
fn join(records: &[ForwardingRecord]) -> Vec<u8> {
    let mut table = Vec::new();
    for record in records {
        let first = usize::from(record.block()) * LinearForwardingBlock::ENTRIES;
        let end = first + LinearForwardingBlock::ENTRIES;
        if first <= usize::from(Lid::MAX_UNICAST.0) {
            table.resize(table.len().max(end), NO_ENTRY);
            table[first..end].copy_from_slice(record.ports().bytes());
        }
    }
    table
}
