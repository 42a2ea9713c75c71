//! One run of the scheduler, within a survey.

use std::ops::ControlFlow;

use madrigal_gsi::RequestError;
use madrigal_probes::probes::link;
use madrigal_probes::{Probe, ProbeSet};
use madrigal_snapshot::{Gap, Place, Snapshot};
use madrigal_topology::Topology;

use super::Survey;
use crate::loss::Loss;
use crate::reach::Reach;
use crate::scheduler::{Reading, Scheduler};
use crate::{Stage, SweepError};

type Preparation<'a> = &'a dyn Fn(&mut Scheduler, &Topology);

pub(super) struct Pass<'a> {
    pub probes: Vec<&'static Probe>,
    pub loss: Option<Loss>,
    /// Which ports the partition reaches, if that is known or does not matter.
    pub reach: Option<&'a Reach>,
    pub prepare: Preparation<'a>,
}

impl Pass<'_> {
    pub fn new(probes: Vec<&'static Probe>) -> Self {
        Pass {
            probes,
            loss: None,
            reach: None,
            prepare: &|_, _| (),
        }
    }

    pub fn directed(probe: &'static Probe, loss: Loss) -> Self {
        Pass {
            loss: Some(loss),
            ..Pass::new(vec![probe])
        }
    }
}

impl Survey {
    /// Records the readings in `snapshot`. `wanted` gives the probes to skip at a place, or nothing to leave it out.
    pub(super) fn read(
        &self,
        snapshot: &mut Snapshot,
        pass: Pass,
        wanted: impl FnMut(Place) -> Option<ProbeSet>,
    ) -> Result<(), SweepError> {
        let prepare = |scheduler: &mut Scheduler, topology: &Topology| {
            scheduler.keeps_order = false;
            (pass.prepare)(scheduler, topology);
        };
        let pass = Pass {
            prepare: &prepare,
            ..pass
        };
        let added = snapshot.add(&pass.probes.clone(), |topology, record| {
            let mut gaps = Vec::new();
            self.sweep(topology, pass, wanted, |place, reading| {
                record(place, &reading.facts);
                let failures = reading.failures.iter();
                gaps.extend(failures.map(|(probe, error)| Gap::new(place, *probe, error.cause())));
                ControlFlow::Continue(())
            })?;
            Ok(gaps)
        });
        added.map_err(SweepError::Request)
    }

    pub(super) fn sweep(
        &self,
        topology: &Topology,
        pass: Pass,
        wanted: impl FnMut(Place) -> Option<ProbeSet>,
        mut each: impl FnMut(Place, &Reading) -> ControlFlow<()>,
    ) -> Result<(), RequestError> {
        let Some(origin) = topology.origin().map(|it| it.id()) else {
            return Ok(());
        };
        let is_routed = pass.probes.iter().any(|it| !it.is_directed);
        let stage = match pass.probes[..] {
            [only] if *only == link::PROBE => Some(Stage::Links),
            [_] if !is_routed => None,
            _ => Some(Stage::Facts),
        };
        let report = |done, total| {
            stage
                .into_iter()
                .for_each(|it| self.observer.report(it, done, total))
        };
        let reach = match pass.reach {
            None if is_routed => Reach::learn(&self.client, topology, origin),
            known => known.cloned().unwrap_or_default(),
        };
        let mut scheduler =
            Scheduler::of_places(topology, (origin, &reach), true, pass.probes, wanted);
        pass.loss
            .into_iter()
            .for_each(|loss| scheduler.set_loss(loss));
        (pass.prepare)(&mut scheduler, topology);
        scheduler.yields = self.is_in_background;
        let (total, mut reported) = (Some(scheduler.len()), 0);
        report(0, total);
        scheduler.run_once(&self.client, topology, |place, reading, done| {
            if std::mem::replace(&mut reported, done) != done {
                report(done, total);
            }
            each(place, reading)
        })
    }
}
