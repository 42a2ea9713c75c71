//! One round of one target: its probes, between two checks of who answers at its LID.

use std::collections::VecDeque;
use std::time::Instant;

use madrigal_gsi::RequestError;
use madrigal_probes::probes::{counters, serial};
use madrigal_probes::{Answer, Cause, Facts, Memory, Next, Probe, Subject, TargetError, Visit};
use madrigal_wire::{Attribute, GeneralInfo};

use super::target::{Check, Target};
use super::{Conduct, Reading};

/// The ports that one probe reads at once on one target: enough to keep its agent busy, and few
/// enough for the shortest queue.
const WINDOW: u8 = 4;
/// SMPs have no flow control, so a node gets fewer of them.
const SMP_WINDOW: u8 = 2;
/// The requests of all vendor probes together. A device's firmware answers those, one at a time.
const VENDOR_WINDOW: u8 = 2;

/// A request that is due, or in flight.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Question {
    pub(super) target: u32,
    /// An answer to an earlier round is of no use.
    pub(super) round: u32,
    pub(super) topic: Topic,
    /// How many answers the round had had when it was first sent.
    pub(super) answers_before: u32,
    /// How often it has been sent in vain.
    pub(super) tries: u16,
    /// Whether its last try went by another route than the target's.
    pub(super) is_detoured: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Topic {
    Check(Check),
    /// A step of one of the scheduler's probes, for one of the round's readings.
    Step {
        probe: u8,
        reading: u16,
        step: u32,
    },
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Phase {
    #[default]
    CheckingBefore,
    Probing,
    FollowingUp,
    CheckingAfter,
    Done,
}

/// The readings that a probe is working on. The vendor probes share one.
#[derive(Clone, Copy, Debug, Default)]
struct Window {
    open: u8,
    /// Whether the others wait for the one that is open.
    is_blocked: bool,
}

/// How far one probe has got through the readings.
#[derive(Clone, Copy, Debug, Default)]
struct Cursor {
    next: u16,
    window: Window,
}

#[derive(Debug, Default)]
pub(super) struct Round {
    pub number: u32,
    pub readings: Vec<Reading>,
    /// The answers to its probes so far.
    pub answers: u32,
    phase: Phase,
    cursors: Vec<Cursor>,
    vendor_window: Window,
    /// The checks, and the probes of single readings, that have begun and not ended.
    open: usize,
    /// Its questions that are due or in flight.
    pub pending: u32,
    /// Those that have had no answer, and wait to be sent alone.
    pub held: VecDeque<Question>,
    /// Whether the target has dropped a request, and so gets one at a time.
    pub is_gentle: bool,
    /// How a question failed that was sent alone, if nothing else was answered meanwhile.
    pub silence: Option<RequestError>,
    /// Why the target is not to blame for its silence.
    pub excuse: Option<Cause>,
    /// Whether the target was checked after its probes.
    pub is_checked: bool,
}

/// A round, with all that it works on.
pub(super) struct Work<'a> {
    pub round: &'a mut Round,
    pub index: u32,
    pub target: &'a Target,
    pub memory: &'a mut Memory,
    pub common: &'a mut Memory,
    /// Whether the target had its LID when it was last checked.
    pub is_confirmed: &'a mut bool,
    pub probes: &'a [&'static Probe],
    /// Those of them that are not to be sent, as bits.
    pub barred: u64,
    pub conduct: &'a Conduct,
    /// Whether the target takes so long to answer that a second request would only queue there.
    pub is_slow: bool,
    pub due: &'a mut VecDeque<Question>,
}

impl Round {
    pub fn is_done(&self) -> bool {
        self.phase == Phase::Done
    }

    /// The probes that got no answer, as bits.
    pub fn ignored(&self, probes: &[&'static Probe]) -> u64 {
        let is_silent = |error: &TargetError| error.cause() == Cause::Silent;
        let mut failures = self.readings.iter().flat_map(|it| &it.failures);
        // Without GeneralInfo no register is asked for, also of those that this node lacks.
        let lacks_key = failures.any(|(_, error)| {
            matches!(error, TargetError::Request(it) if it.is_silence() && it.attribute() == GeneralInfo::ID)
        });
        let is_ignored = |probe: &Probe| {
            (lacks_key && probe.is_vendor && *probe != serial::PROBE)
                || self
                    .readings
                    .iter()
                    .any(|it| it.error(probe).is_some_and(is_silent))
        };
        let bits = probes.iter().enumerate();
        bits.map(|(index, probe)| u64::from(is_ignored(probe)) << index)
            .sum()
    }

    /// Gives another cause for the silence of the probes that `is_meant`.
    pub fn excuse(&mut self, cause: &Cause, is_meant: impl Fn(&Probe) -> bool) {
        for (probe, error) in self.readings.iter_mut().flat_map(|it| &mut it.failures) {
            if is_meant(probe) && error.cause() == Cause::Silent {
                *error = TargetError::Other(cause.clone());
            }
        }
    }

    /// Whether the answer to `question` is still wanted.
    #[inline]
    pub fn awaits(&self, question: &Question) -> bool {
        let is_open = match question.topic {
            Topic::Check(_) => true,
            Topic::Step { probe, reading, .. } => {
                let reading = self.readings.get(usize::from(reading));
                reading.is_some_and(|reading| reading.busy >> probe & 1 == 1)
            }
        };
        is_open && question.round == self.number && !self.is_done()
    }
}

impl Work<'_> {
    pub fn begin(&mut self, number: u32, subjects: &[Subject]) {
        let round = &mut *self.round;
        round.readings.clear();
        round.readings.shrink_to(subjects.len());
        round.readings.reserve_exact(subjects.len());
        round
            .readings
            .extend(subjects.iter().map(|&it| Reading::new(it)));
        round.cursors.clear();
        round.cursors.resize(self.probes.len(), Cursor::default());
        round.vendor_window = Window::default();
        round.number = number;
        round.answers = 0;
        (round.open, round.pending) = (0, 0);
        round.held.clear();
        (round.is_gentle, round.is_checked) = (false, false);
        (round.silence, round.excuse) = (None, None);
        round.phase = Phase::CheckingBefore;
        if let Some(error) = self.target.error(
            self.conduct.is_directed,
            self.conduct.administrator.is_none(),
        ) {
            return self.abandon(&error);
        }
        if self.conduct.checks_always()
            && !(std::mem::take(self.is_confirmed) || self.conduct.is_fresh)
        {
            self.check(false);
        }
        self.advance();
    }

    /// Checks the target after all, though its round had ended.
    pub fn confirm(&mut self, is_thorough: bool) {
        self.check(is_thorough);
        self.round.phase = Phase::CheckingAfter;
    }

    #[inline]
    pub fn absorb(&mut self, question: Question, answer: Answer, now: Option<Instant>) {
        match question.topic {
            Topic::Check(check) => {
                if let Err(error) = self.target.verify(check, answer) {
                    self.round.is_checked = true;
                    return self.abandon(&error);
                }
                self.round.open -= 1;
            }
            Topic::Step {
                probe,
                reading,
                step,
            } => {
                let is_unanswered = |it: &RequestError| it.is_silence() || it.is_cancelled();
                self.round.answers += u32::from(!answer.as_ref().is_err_and(is_unanswered));
                // It has answered nothing since this was sent, so asking on would only add timeouts.
                let is_silent = self.round.answers == question.answers_before;
                let (index, probe) = (probe, self.probes[usize::from(probe)]);
                if let (Some(now), Ok(response), true) = (now, &answer, *probe == counters::PROBE) {
                    let timing = &mut self.round.readings[usize::from(reading)].timing;
                    *timing = Some((now, response.elapsed()));
                }
                let was_for_all = std::mem::take(&mut self.window(index).is_blocked);
                match (probe.absorb)(&mut self.visit(reading), step, answer) {
                    Ok(next) => self.follow(index, reading, next),
                    Err(error) => self.fail(index, reading, &error, is_silent || was_for_all),
                }
                self.fill(index);
            }
        }
        self.advance();
    }

    /// Goes on to the next phase that has something to ask, once this one has ended.
    #[inline]
    fn advance(&mut self) {
        while self.round.open == 0 && !self.round.is_done() {
            self.round.phase = match self.round.phase {
                Phase::CheckingBefore => {
                    self.start_probes(false);
                    Phase::Probing
                }
                Phase::Probing => {
                    self.start_probes(true);
                    Phase::FollowingUp
                }
                // Silence, too, may only mean that the port has another LID now.
                Phase::FollowingUp if self.conduct.checks_always() && self.has_asked() => {
                    self.check(self.round.answers != 0 && !self.conduct.is_fresh);
                    Phase::CheckingAfter
                }
                last => {
                    self.round.is_checked = last == Phase::CheckingAfter;
                    *self.is_confirmed = self.round.is_checked;
                    if self.conduct.is_reach_unsure && self.round.answers == 0 {
                        self.round.excuse = Some(Cause::Partition);
                    }
                    self.finish();
                    Phase::Done
                }
            };
        }
    }

    fn has_asked(&self) -> bool {
        self.round.answers != 0 || self.round.is_gentle
    }

    fn start_probes(&mut self, follow_ups: bool) {
        for (index, probe) in self.probes.iter().enumerate() {
            match (probe.is_follow_up == follow_ups, self.barred >> index & 1) {
                (false, _) => {}
                (true, 0) => self.fill(index as u8),
                (true, _) => fail_all(
                    &mut self.round.readings,
                    probe,
                    &TargetError::Other(Cause::Key),
                ),
            }
        }
    }

    #[inline]
    fn window(&mut self, index: u8) -> &mut Window {
        match self.probes[usize::from(index)].is_vendor {
            true => &mut self.round.vendor_window,
            false => &mut self.round.cursors[usize::from(index)].window,
        }
    }

    /// Fills the window of a probe, which may be that of all vendor probes.
    #[inline]
    fn fill(&mut self, index: u8) {
        let probe = self.probes[usize::from(index)];
        let most = match self.conduct.is_directed {
            _ if self.is_slow || self.round.is_gentle => 1,
            _ if probe.is_vendor => VENDOR_WINDOW,
            true => SMP_WINDOW,
            false => WINDOW,
        };
        if !probe.is_vendor {
            return self.start_readings(index, most);
        }
        for (index, other) in self.probes.iter().enumerate() {
            if other.is_vendor
                && other.is_follow_up == probe.is_follow_up
                && self.barred >> index & 1 == 0
            {
                self.start_readings(index as u8, most);
            }
        }
    }

    /// Starts a probe on further readings, until its window has the `most` that it may.
    #[inline]
    fn start_readings(&mut self, index: u8, most: u8) {
        let probe = self.probes[usize::from(index)];
        while let Window {
            open,
            is_blocked: false,
        } = *self.window(index)
            && open < most
            && let cursor = &mut self.round.cursors[usize::from(index)]
            && let Some(reading) = self.round.readings.get_mut(usize::from(cursor.next))
        {
            let at = cursor.next;
            cursor.next += 1;
            if probe.is_for(&reading.subject, &reading.facts) {
                reading.busy |= 1 << index;
                self.window(index).open += 1;
                self.round.open += 1;
                match (probe.start)(&mut self.visit(at)) {
                    Ok(next) => self.follow(index, at, next),
                    Err(error) => self.fail(index, at, &error, true),
                }
            }
        }
    }

    #[inline]
    fn follow(&mut self, probe: u8, reading: u16, next: Next) {
        let topic = |step| Topic::Step {
            probe,
            reading,
            step,
        };
        match next {
            Next::Ask(step) => self.ask(topic(step)),
            Next::AskForAll(step) => {
                self.window(probe).is_blocked = true;
                self.ask(topic(step));
            }
            Next::AskBoth(first, second) => {
                self.ask(topic(first));
                self.ask(topic(second));
            }
            Next::Wait => {}
            Next::Impossible => {
                let cause = Cause::Failed("the device gives an impossible value".into());
                let failure = (self.probes[usize::from(probe)], TargetError::Other(cause));
                self.round.readings[usize::from(reading)]
                    .failures
                    .push(failure);
                self.follow(probe, reading, Next::Done);
            }
            Next::Done => {
                self.round.readings[usize::from(reading)].busy &= !(1 << probe);
                self.window(probe).open -= 1;
                self.round.open -= 1;
            }
        }
    }

    #[cold]
    fn fail(&mut self, index: u8, reading: u16, error: &TargetError, with_the_rest: bool) {
        self.follow(index, reading, Next::Done);
        let (probe, readings) = (self.probes[usize::from(index)], &mut self.round.readings);
        readings[usize::from(reading)].fail(probe, error.clone());
        if with_the_rest {
            let next = &mut self.round.cursors[usize::from(index)].next;
            let first = std::mem::replace(next, readings.len() as u16);
            fail_all(&mut readings[first.into()..], probe, error);
        }
    }

    /// Ends the round with nothing, since whatever it has read may be another port's.
    #[cold]
    fn abandon(&mut self, error: &TargetError) {
        for reading in &mut self.round.readings {
            reading.facts = Facts::default();
            reading.failures.clear();
        }
        for probe in self.probes {
            fail_all(&mut self.round.readings, probe, error);
        }
        self.round.phase = Phase::Done;
        self.finish();
    }

    fn finish(&mut self) {
        // It may have restarted as something else, so the next round asks afresh what it offers.
        if self.round.readings.iter().any(|it| !it.failures.is_empty()) {
            *self.memory = Memory::default();
        }
        if let Some(cause) = self.round.excuse.take() {
            self.round.excuse(&cause, |_| true);
        }
    }

    /// Asks who has the target's LID. Only a thorough check sees another node in its place.
    fn check(&mut self, is_thorough: bool) {
        let checks: &[_] = match self.conduct.administrator {
            Some(_) => &[Check::Record],
            None if is_thorough => &[Check::Lid, Check::Guid],
            None => &[Check::Lid],
        };
        self.round.silence = None;
        for &check in checks {
            self.round.open += 1;
            self.ask(Topic::Check(check));
        }
    }

    #[inline]
    fn ask(&mut self, topic: Topic) {
        self.round.pending += 1;
        self.due.push_back(Question {
            target: self.index,
            round: self.round.number,
            topic,
            answers_before: 0,
            tries: 0,
            is_detoured: false,
        });
    }

    #[inline]
    fn visit(&mut self, reading: u16) -> Visit<'_> {
        let reading = &mut self.round.readings[usize::from(reading)];
        Visit {
            subject: reading.subject,
            model: self.target.model,
            facts: &mut reading.facts,
            memory: self.memory,
            common: self.common,
            may_send_smps: self.conduct.administrator.is_none(),
        }
    }
}

fn fail_all(readings: &mut [Reading], probe: &'static Probe, error: &TargetError) {
    for reading in readings {
        if probe.is_for(&reading.subject, &reading.facts) {
            reading.fail(probe, error.clone());
        }
    }
}
