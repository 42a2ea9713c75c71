//! Reading counters twice, to tell what moves.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use madrigal_probes::ProbeSet;
use madrigal_probes::probes::counters;
use madrigal_snapshot::{Gap, Place, Snapshot};
use madrigal_topology::PortId;

use super::{Pass, Survey};
use crate::SweepError;
use crate::monitor::{Measurement, Throughput};
use crate::reach::Reach;

/// How often a pause looks whether the client has been stopped.
const STOP_CHECK: Duration = Duration::from_millis(10);

impl Survey {
    /// After a `pause`, reads the counters again of the ports that have errors in a snapshot that it has just taken.
    /// That is the [second sample](madrigal_health::Check::second_sample) of a check. If none has any, or the client is
    /// stopped, there is none, and no pause.
    ///
    /// # Errors
    ///
    /// Only if the local port fails.
    pub fn resample(
        &self,
        snapshot: &Snapshot,
        pause: Duration,
    ) -> Result<Option<Snapshot>, SweepError> {
        let has_errors = |place: Place| {
            let subject = place.subject();
            (subject.has_link || subject.is_enhanced)
                && snapshot.facts(place).errors().next().is_some()
        };
        if !snapshot.places().any(has_errors) || !self.wait(pause) {
            return Ok(None);
        }
        let (mut sample, reach) = (Snapshot::new(snapshot.topology().clone()), Reach::default());
        let pass = Pass {
            reach: Some(&reach),
            ..Pass::new(vec![&counters::PROBE])
        };
        self.read(&mut sample, pass, |it| {
            has_errors(it).then(ProbeSet::default)
        })?;
        Ok(Some(sample))
    }

    /// Reads the counters of some `ports` of a snapshot that it has just taken, before and after a `pause`, and gives the
    /// rates of each. The later counters go into the snapshot, or else a gap does.
    ///
    /// # Errors
    ///
    /// Only if the local port fails.
    pub fn measure(
        &self,
        snapshot: &mut Snapshot,
        ports: &[PortId],
        pause: Duration,
    ) -> Result<Vec<Throughput>, SweepError> {
        // Only in the background do readings note their times.
        let survey = self.clone().in_background();
        let wanted = |place: Place| ports.contains(&place.port()?.id()).then(ProbeSet::default);
        let (mut before, mut rates) = (HashMap::default(), HashMap::default());
        snapshot
            .add(&[], |topology, record| {
                let mut gaps = Vec::new();
                for is_last in [false, true] {
                    gaps.clear();
                    survey.sweep(
                        topology,
                        Pass::new(vec![&counters::PROBE]),
                        wanted,
                        |place, reading| {
                            record(place, &reading.facts);
                            match (place.port(), Measurement::of(reading, Duration::ZERO)) {
                                (Some(port), Ok(now)) => {
                                    let capacity =
                                        port.speed().data_rate(port.width()).map(|it| it as f64);
                                    let rate =
                                        |earlier| (port.id(), now.throughput(earlier, capacity));
                                    rates.extend(before.get(&port.id()).map(rate));
                                    before.insert(port.id(), now);
                                }
                                (_, result) => gaps.extend(
                                    result
                                        .err()
                                        .map(|cause| Gap::new(place, &counters::PROBE, cause)),
                                ),
                            }
                            ControlFlow::Continue(())
                        },
                    )?;
                    _ = is_last || self.wait(pause);
                }
                Ok(gaps)
            })
            .map_err(SweepError::Request)?;
        Ok(ports
            .iter()
            .map(|port| rates.get(port).copied().unwrap_or_default())
            .collect())
    }

    /// False if the client has been stopped meanwhile.
    fn wait(&self, pause: Duration) -> bool {
        let start = Instant::now();
        while start.elapsed() < pause && !self.client.is_stopped() {
            std::thread::sleep(STOP_CHECK);
        }
        !self.client.is_stopped()
    }
}
