//! One opening of the local port, and the timing of its sweeps.
//!
//! One batch lives across sweeps, so a request to a dead node waits out its timeouts in the
//! background while later sweeps come and go.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use madrigal_gsi::{Batch, Client, Gsi, RequestError};
use madrigal_probes::Cause;

use super::rediscovery::Rediscovery;
use super::{Frame, MonitorBuilder, Stop};
use crate::SweepError;
use crate::job::is_local;
use crate::scheduler::{Question, Scheduler};

/// A sweep is over when no answer has come for this long, or for twice as long as the slowest of
/// the sweep before took, up to half the interval. What comes later goes into the next frame.
const QUIET: Duration = Duration::from_millis(50);
/// How often a wait for dead nodes looks whether it should stop.
const STOP_CHECK: Duration = Duration::from_millis(100);

pub(super) struct Session {
    sweeper: Sweeper,
    rediscovery: Rediscovery,
    client: Client,
    /// There is none if a sweep waits for every answer.
    longest_quiet: Option<Duration>,
}

/// The scheduler of one list of ports, with its requests in flight.
pub(super) struct Sweeper {
    scheduler: Scheduler,
    batch: Batch<Question>,
    /// For each target, whether this sweep waits for its round.
    is_awaited: Vec<bool>,
    awaited: usize,
    last_answer: Instant,
    /// When requests last waited for room in the port's window, or else the sweep's start.
    last_crowded: Instant,
    /// The longest that an answer has taken in this sweep.
    slowest: Duration,
    /// Whether a reading has hinted at a change of the topology.
    pub has_hint: bool,
}

impl Session {
    pub fn open(
        gsi: &Gsi,
        settings: &MonitorBuilder,
        frame: &mut Frame,
    ) -> Result<Self, SweepError> {
        gsi.ports()[0].check_routed()?;
        let client = gsi.client()?;
        let rediscovery = Rediscovery::start(gsi, &settings.discovery, frame)?;
        frame.adopt(rediscovery.latest());
        Ok(Session {
            sweeper: Sweeper::new(&client, frame, frame.discovery.duration),
            rediscovery,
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
        frame.sweeps += 1;
        (frame.swept_at, frame.time) = start;
        frame.sweep_duration = sweeper.last_answer - start.0;
        Ok(())
    }

    /// Takes in late answers until the next sweep is `due`.
    pub fn wait_until(
        &mut self,
        due: Instant,
        frame: &mut Frame,
        stop: &Stop,
    ) -> Result<(), SweepError> {
        loop {
            if std::mem::take(&mut self.sweeper.has_hint) {
                self.rediscovery.hint();
            }
            if self.sweeper.batch.is_empty() && !self.sweeper.scheduler.has_work() {
                stop.sleep_until(due);
            }
            let left = due.saturating_duration_since(Instant::now());
            let step = self.sweeper.step(frame, left.min(STOP_CHECK));
            step.map_err(SweepError::Request)?;
            if left.is_zero() || stop.is_asked() {
                return Ok(());
            }
        }
    }
}

impl Sweeper {
    pub fn new(client: &Client, frame: &Frame, slowest: Duration) -> Sweeper {
        let mut scheduler = frame.ports.scheduler();
        scheduler.set_retries(client.gsi().options().retry_count());
        Sweeper {
            is_awaited: vec![false; scheduler.len()],
            scheduler,
            // Every dead node holds a few requests, and must not keep out those of the living.
            batch: client.batch().limit(usize::MAX),
            awaited: 0,
            last_answer: Instant::now(),
            last_crowded: Instant::now(),
            slowest,
            has_hint: false,
        }
    }

    /// Starts a round for each target that has finished its last. One that was silent is not waited for.
    pub fn begin(&mut self, frame: &Frame) {
        self.last_answer = Instant::now();
        self.last_crowded = self.last_answer;
        self.awaited = 0;
        for target in 0..self.scheduler.len() {
            let mut samples = frame.samples[self.scheduler.subjects(target)].iter();
            let was_silent = samples.all(|it| it.failure == Some(Cause::Silent));
            self.is_awaited[target] = self.scheduler.schedule(target) && !was_silent;
            self.awaited += usize::from(self.is_awaited[target]);
        }
    }

    /// Asks what there is room for, and takes in one answer if it comes within `timeout`.
    /// Fails only if the local port does.
    #[inline]
    pub fn step(&mut self, frame: &mut Frame, timeout: Duration) -> Result<bool, RequestError> {
        let topology = &frame.ports.topology;
        while self.scheduler.has_work() && self.batch.has_room() {
            self.scheduler.ask(topology, &mut self.batch);
        }
        if self.scheduler.is_behind() {
            self.last_crowded = self.last_answer;
        }
        let has_result = !self.scheduler.finished.is_empty() || self.batch.wait_for_result(timeout);
        if has_result
            && self.scheduler.finished.is_empty()
            && let Some((question, answer)) = self.batch.next_result()
        {
            match answer {
                Ok(response) => self.slowest = self.slowest.max(response.elapsed()),
                Err(error) if is_local(&error) => return Err(error),
                Err(_) => {}
            }
            if !answer.as_ref().is_err_and(RequestError::is_silence) {
                self.last_answer = Instant::now();
            }
            self.scheduler
                .absorb(topology, question, answer, Some(self.last_answer));
        }
        while let Some(target) = self.scheduler.finished.pop() {
            self.record(target, frame);
        }
        Ok(has_result)
    }

    fn record(&mut self, target: usize, frame: &mut Frame) {
        let places = self.scheduler.subjects(target);
        let (ports, samples) = (Arc::as_ref(&frame.ports), &mut frame.samples);
        self.scheduler.take(target, |_, readings| {
            for (place, reading) in places.zip(readings) {
                self.has_hint |= samples[place].update(&ports[place], reading.into());
            }
        });
        self.awaited -= usize::from(std::mem::take(&mut self.is_awaited[target]));
    }
}
