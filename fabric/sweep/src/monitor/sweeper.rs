//! The scheduler of one list of ports, with its requests in flight, and what becomes of its readings.

use std::time::{Duration, Instant};

use madrigal_gsi::{Batch, Client, RequestError};
use madrigal_probes::Cause;

use super::throughput::Doubt;
use super::{Frame, Measurement};
use crate::discovery::Suspects;
use crate::job::is_local;
use crate::scheduler::{Question, Scheduler};
use crate::yielding::SLOW;

/// The quickest round trip is that of the last one or two runs of so many answers.
const ANSWERS_PER_RUN: u32 = 1024;
/// Fewer answers may all have been held up.
const FEWEST_ANSWERS: u32 = 16;

pub(super) struct Sweeper {
    client: Client,
    scheduler: Scheduler,
    batch: Batch<Question>,
    /// For each target, whether this sweep waits for its round.
    is_awaited: Vec<bool>,
    pub awaited: usize,
    pub last_answer: Instant,
    /// When requests last waited for room in the port's window, or else the sweep's start.
    pub last_crowded: Instant,
    /// The longest that an answer has taken in this sweep.
    pub slowest: Duration,
    floor: Floor,
    /// Where readings have hinted at a change of the topology.
    pub suspects: Suspects,
    /// The targets whose readings were taken in this sweep with no check of their LIDs.
    unchecked: Vec<usize>,
    /// Whether a LID has turned out to be another port's, in the sweep before and in this one.
    has_met_stranger: [bool; 2],
    results: Vec<Result<Measurement, Cause>>,
}

/// The time that even the quickest answer takes.
struct Floor {
    runs: [Duration; 2],
    answers: u32,
}

impl Floor {
    #[inline]
    fn note(&mut self, elapsed: Duration) {
        self.runs[1] = self.runs[1].min(elapsed);
        self.answers += 1;
        if self.answers == FEWEST_ANSWERS + ANSWERS_PER_RUN {
            (self.runs, self.answers) = ([self.runs[1], Duration::MAX], FEWEST_ANSWERS);
        }
    }

    fn get(&self) -> Duration {
        match self.answers {
            ..FEWEST_ANSWERS => Duration::ZERO,
            _ => self.runs[0].min(self.runs[1]),
        }
    }
}

impl Sweeper {
    pub fn new(client: &Client, frame: &Frame, slowest: Duration) -> Sweeper {
        let scheduler = frame.ports.scheduler();
        Sweeper {
            client: client.clone(),
            is_awaited: vec![false; scheduler.len()],
            scheduler,
            // Every dead node holds a few requests, and must not keep out those of the living.
            batch: client.batch().limit(usize::MAX),
            awaited: 0,
            last_answer: Instant::now(),
            last_crowded: Instant::now(),
            slowest,
            floor: Floor {
                runs: [Duration::MAX; 2],
                answers: 0,
            },
            suspects: Suspects::new(),
            unchecked: Vec::new(),
            has_met_stranger: [false; 2],
            results: Vec::new(),
        }
    }

    pub fn is_idle(&self) -> bool {
        self.batch.is_empty() && !self.scheduler.has_work() && !self.scheduler.is_resting()
    }

    /// Starts a round for each target that has finished its last. One that was silent is not waited for.
    pub fn begin(&mut self, frame: &Frame) {
        self.last_answer = Instant::now();
        self.last_crowded = self.last_answer;
        self.awaited = 0;
        self.unchecked.clear();
        self.has_met_stranger = [self.has_met_stranger[1], false];
        for target in 0..self.scheduler.len() {
            let mut samples = frame.samples[self.scheduler.subjects(target)].iter();
            let was_silent = samples.all(|it| it.failure() == Some(&Cause::Silent));
            self.is_awaited[target] = self.scheduler.schedule(target) && !was_silent;
            self.awaited += usize::from(self.is_awaited[target]);
        }
        self.scheduler.start(&self.client);
    }

    /// Asks what there is room for, and takes in one answer if it comes within `timeout`.
    /// Fails only if the local port does.
    #[inline]
    pub fn step(&mut self, frame: &mut Frame, timeout: Duration) -> Result<bool, RequestError> {
        if self.scheduler.is_resting() {
            // An empty batch would not wait.
            if self.batch.is_empty() && !self.scheduler.has_work() {
                std::thread::sleep(timeout.min(SLOW));
            }
            self.scheduler.wake(Instant::now());
        }
        while self.scheduler.has_work() && self.batch.has_room() {
            self.scheduler.ask(&frame.ports.topology, &mut self.batch);
        }
        let is_crowded = self.scheduler.is_behind();
        let has_result = !self.scheduler.finished.is_empty() || self.batch.wait_for_result(timeout);
        if has_result
            && self.scheduler.finished.is_empty()
            && let Some((question, answer)) = self.batch.next_result()
        {
            match answer {
                Ok(response) => {
                    self.slowest = self.slowest.max(response.elapsed());
                    self.floor.note(response.elapsed());
                }
                Err(error) if is_local(&error) => return Err(error),
                Err(_) => {}
            }
            if !answer.as_ref().is_err_and(RequestError::is_silence) {
                self.last_answer = Instant::now();
            }
            let now = Some(self.last_answer);
            self.scheduler
                .absorb(self.client.gsi(), question, answer, now);
        }
        // Only now, so that a long wait for this answer does not pass for a time without crowding.
        if is_crowded {
            self.last_crowded = self.last_answer;
        }
        while let Some(target) = self.scheduler.finished.pop() {
            self.record(target, frame);
        }
        Ok(has_result)
    }

    /// Puts a target's readings into the frame, unless they give cause to check first whose they are.
    fn record(&mut self, target: usize, frame: &mut Frame) {
        let Some((readings, is_checked)) = self.scheduler.readings(target) else {
            return;
        };
        let (places, least) = (self.scheduler.subjects(target), self.floor.get());
        self.results.clear();
        self.results
            .extend(readings.iter().map(|it| Measurement::of(it, least)));
        if !is_checked {
            let is_wary = self.has_met_stranger.contains(&true);
            let doubts = places.clone().zip(&self.results).map(|(place, result)| {
                let doubt = frame.samples[place].doubt(&frame.ports[place], result);
                doubt.max(if is_wary && result.is_ok() {
                    Doubt::Slight
                } else {
                    Doubt::None
                })
            });
            match doubts.fold(Doubt::None, Doubt::max) {
                Doubt::None => self.unchecked.push(target),
                doubt => return self.scheduler.confirm(target, doubt == Doubt::Strong),
            }
        } else if matches!(self.results[0], Err(Cause::Moved)) && readings[0].timing.is_some() {
            self.retract(frame);
        }
        self.scheduler.take(target, |_, _| ());
        for (place, result) in places.zip(self.results.drain(..)) {
            let (port, sample) = (&frame.ports[place], &mut frame.samples[place]);
            let had_failed = sample.failure().is_some();
            if sample.update(port, result) {
                let has_flapped = !had_failed && sample.failure().is_none();
                self.suspects
                    .insert((port.end.guid, has_flapped.then_some(port.end.port)));
                self.suspects
                    .extend(port.peer.iter().map(|it| (it.guid, Some(it.port))));
            }
        }
        self.awaited -= usize::from(std::mem::take(&mut self.is_awaited[target]));
    }

    /// Another port has answered at some LID. The reading at that port's old LID is then wrong too, however
    /// likely it looks, so none stands without a check.
    #[cold]
    fn retract(&mut self, frame: &mut Frame) {
        self.has_met_stranger[1] = true;
        for target in self.unchecked.drain(..) {
            for place in self.scheduler.subjects(target) {
                if frame.samples[place].failure().is_none() {
                    frame.samples[place].update(&frame.ports[place], Err(Cause::Pending));
                }
            }
        }
    }
}
