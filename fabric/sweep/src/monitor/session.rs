//! One opening of the local port, and the timing of its sweeps.
//!
//! One batch lives across sweeps, so a request to a dead node waits out its timeouts in the
//! background while later sweeps come and go.

use std::time::{Duration, Instant, SystemTime};

use madrigal_gsi::{Client, Gsi};
use madrigal_probes::Cause;

use super::examiner::Examiner;
use super::rediscovery::Rediscovery;
use super::sweeper::Sweeper;
use super::{Frame, MonitorBuilder, Stop};
use crate::SweepError;

/// A sweep is over when no answer has come for this long, or for twice as long as the slowest of
/// the sweep before took, up to half the interval. What comes later goes into the next frame.
const QUIET: Duration = Duration::from_millis(50);
/// How often a wait for dead nodes looks whether it should stop.
const STOP_CHECK: Duration = Duration::from_millis(100);
/// How long the first sweep waits for the first examination, unless it is patient.
const FIRST_EXAMINATION: Duration = Duration::from_secs(1);

pub(super) struct Session {
    sweeper: Sweeper,
    rediscovery: Rediscovery,
    /// It comes after the thread that sends it orders, so that it can end when it is dropped.
    examiner: Option<Examiner>,
    client: Client,
    /// There is none if a sweep waits for every answer.
    longest_quiet: Option<Duration>,
}

impl Session {
    pub fn open(
        gsi: &Gsi,
        settings: &MonitorBuilder,
        frame: &mut Frame,
    ) -> Result<Self, SweepError> {
        gsi.ports()[0].check_routed()?;
        gsi.check_discovery()?;
        let client = gsi.client()?;
        let check = settings
            .check
            .clone()
            .map(|it| it.filter(settings.discovery.filter.clone()));
        let (examiner, orders) = check
            .map(|it| Examiner::start(gsi, it))
            .transpose()?
            .unzip();
        let rediscovery = Rediscovery::start(gsi, &settings.discovery, frame, orders)?;
        let start = Instant::now();
        while examiner
            .as_ref()
            .is_some_and(|it| !it.has_tried(STOP_CHECK))
            && (settings.is_patient || start.elapsed() < FIRST_EXAMINATION)
            && !settings.stop.is_asked()
        {}
        frame.adopt(rediscovery.latest());
        Ok(Session {
            sweeper: Sweeper::new(&client, frame, frame.discovery.duration),
            rediscovery,
            examiner,
            client,
            longest_quiet: (!settings.is_patient).then_some(settings.interval / 2),
        })
    }

    /// Reads the ports, until all that usually answer have, answers stop, or the next sweep is `due`.
    pub fn sweep(
        &mut self,
        due: Instant,
        frame: &mut Frame,
        stop: &Stop,
    ) -> Result<(), SweepError> {
        // Without its own link, every node would seem silent.
        self.client.gsi().ports()[0].check_routed()?;
        self.rediscovery.check_key()?;
        self.rediscovery.note_sweep();
        let slowest = std::mem::take(&mut self.sweeper.slowest);
        let quiet = self.longest_quiet.map(|it| it.min(2 * slowest).max(QUIET));
        if frame.adopt(self.rediscovery.latest()) {
            self.sweeper = Sweeper::new(&self.client, frame, Duration::ZERO);
        }
        let (sweeper, start) = (&mut self.sweeper, (Instant::now(), SystemTime::now()));
        sweeper.begin(frame);
        while sweeper.awaited > 0 && !stop.is_asked() {
            let has_result = sweeper.step(frame, QUIET).map_err(SweepError::Request)?;
            let last = sweeper.last_answer;
            let is_quiet = |quiet| !has_result && last.elapsed() >= quiet;
            // A fabric too large for its interval gets whole sweeps, less often. A few slow agents
            // are left behind.
            let is_overdue = last >= due.max(sweeper.last_crowded + QUIET);
            if quiet.is_some_and(|it| is_quiet(it) || is_overdue) {
                break;
            }
        }
        frame.examination = self.examiner.as_ref().and_then(Examiner::latest);
        frame.sweeps += 1;
        frame.is_key_refused = frame
            .samples
            .iter()
            .any(|it| it.failure() == Some(&Cause::Key));
        (frame.swept_at, frame.time) = start;
        frame.sweep_duration = sweeper.last_answer - start.0;
        Ok(())
    }

    /// Passes on what the sweep has hinted at, and sleeps until the next is `due` unless answers may still come.
    pub fn rest_until(&mut self, due: Instant, stop: &Stop) {
        if !self.sweeper.suspects.is_empty() {
            self.rediscovery.hint(&mut self.sweeper.suspects);
        }
        if self.sweeper.is_idle() {
            stop.sleep_until(due);
        }
    }

    /// Takes in late answers until the next sweep is `due`.
    pub fn wait_until(
        &mut self,
        due: Instant,
        frame: &mut Frame,
        stop: &Stop,
    ) -> Result<(), SweepError> {
        loop {
            self.rest_until(due, stop);
            let left = due.saturating_duration_since(Instant::now());
            let step = self.sweeper.step(frame, left.min(STOP_CHECK));
            step.map_err(SweepError::Request)?;
            if left.is_zero() || stop.is_asked() {
                return Ok(());
            }
        }
    }
}
