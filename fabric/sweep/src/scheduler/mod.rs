//! Running probes on many targets, each at its own pace.
//!
//! One-shot sweeps and the monitor share this scheduler, and so its guarantees:
//!
//! - A reading belongs to the node that it is shown for. It counts only if the port is known to have
//!   had its LID before the reading, and confirms by directed route that it has it afterwards. A monitor
//!   asks for that only when a reading gives cause.
//! - A request that gets no answer is sent again alone, a directed one by another route where there is
//!   one, and the more often the more is lost on the way.
//! - A target gets a few requests at a time, or one if it is slow, and what it says of itself is asked
//!   only once. The others are read while a silent one is waited for.
//!
//! It has no clock and does no waiting. Its caller passes requests and answers between it and a batch.

mod once;
mod reading;
mod retries;
mod round;
mod target;
#[cfg(test)]
mod tests;
mod trial;

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Instant;

use madrigal_classes::SaClient;
use madrigal_gsi::{Batch, Client, Destination, Gsi, Via};
use madrigal_probes::{Answer, Cause, Memory, Probe, Subject};
use madrigal_topology::{PortId, Topology};

use crate::loss::Loss;
use crate::reach::Reach;
use crate::routes::Detours;
use crate::yielding::{Quickest, REST, SLOW};
pub use reading::Reading;
pub(crate) use round::Question;
use round::{Round, Topic, Work};
pub(crate) use target::{Target, Targets};
use trial::Trial;

/// No round begins while so many directed requests await their first answer. SMPs are slower than
/// the rest, so the readings of the whole fabric would otherwise wait in memory for their checks.
const MAX_DIRECTED: usize = 32;
/// The same, for probes by directed route that nobody is waiting for. It is the pace of such a discovery.
const MAX_IN_BACKGROUND: usize = 2;
/// Nor while so many readings are open in the background, where memory matters more than time.
const MAX_READINGS_IN_BACKGROUND: usize = 16_384;

/// What is the same for all targets.
#[derive(Debug, Default)]
struct Conduct {
    /// Whether the probes ask by directed route, which no change of a LID can mislead.
    is_directed: bool,
    /// Whether the caller says which rounds are to be checked.
    checks_on_demand: bool,
    /// Whether a discovery has just found each target at its route's end, with its LID.
    is_fresh: bool,
    /// Who confirms the LIDs, if no SMP may be sent.
    administrator: Option<Destination>,
    /// Whether a silent target may only be outside the local port's partition.
    is_reach_unsure: bool,
}

impl Conduct {
    fn checks_always(&self) -> bool {
        !(self.is_directed || self.checks_on_demand)
    }
}

#[derive(Debug)]
struct State {
    target: Target,
    /// Its part of the scheduler's subjects.
    subjects: Range<u32>,
    memory: Memory,
    is_confirmed: bool,
    is_slow: bool,
    quickest: Quickest,
    /// Until when a monitor leaves it to others.
    rests_until: Option<Instant>,
    /// From when its round is asked for until the readings are taken.
    is_busy: bool,
    round: Option<Box<Round>>,
}

#[derive(Debug)]
pub(crate) struct Scheduler {
    probes: Vec<&'static Probe>,
    conduct: Conduct,
    /// What the probes have learnt of whole models.
    pub common: Memory,
    trial: Trial,
    /// Since an earlier and a later time.
    losses: Option<[Loss; 2]>,
    states: Vec<State>,
    subjects: Vec<Subject>,
    detours: Detours,
    /// How often a request is sent again, before it is sent alone.
    retries: u8,
    /// The targets whose rounds are yet to begin. They begin when nothing else is due, so few
    /// readings are in memory at once.
    waiting: VecDeque<u32>,
    due: VecDeque<Question>,
    /// The questions to targets that rest.
    resting: Vec<Question>,
    /// The directed requests that are on their first try.
    directed: usize,
    /// The targets whose rounds have ended, since the caller last looked.
    pub finished: Vec<usize>,
    #[expect(clippy::vec_box, reason = "they move to and from the states")]
    spare_rounds: Vec<Box<Round>>,
    rounds_begun: u32,
    /// The readings of the rounds that have begun and not been taken.
    open_readings: usize,
    /// Whether a single run lets targets rest, as a monitor does.
    pub yields: bool,
    /// Whether a single run gives its readings in the targets' order. They then wait in memory behind a slow one.
    pub keeps_order: bool,
}

impl Scheduler {
    /// The `probes` must all ask by LID, or all by directed route. Routes start at `origin`.
    pub fn new(probes: Vec<&'static Probe>, origin: PortId, reach: &Reach) -> Scheduler {
        assert!(probes.len() <= u64::BITS as usize, "a reading has 64 bits");
        let is_directed = probes.iter().all(|probe| probe.is_directed);
        Scheduler {
            conduct: Conduct {
                is_directed,
                is_reach_unsure: reach.is_unsure() && !is_directed,
                ..Conduct::default()
            },
            common: Memory::default(),
            trial: Trial::default(),
            losses: None,
            probes,
            states: Vec::new(),
            subjects: Vec::new(),
            detours: Detours::new(origin),
            retries: 0,
            waiting: VecDeque::new(),
            due: VecDeque::new(),
            resting: Vec::new(),
            directed: 0,
            finished: Vec::new(),
            spare_rounds: Vec::new(),
            rounds_begun: 0,
            open_readings: 0,
            yields: false,
            keeps_order: true,
        }
    }

    /// Adds a target, unless it has no subjects.
    pub fn add(
        &mut self,
        subjects: impl IntoIterator<Item = Subject>,
        target: impl FnOnce() -> Target,
    ) {
        let first = self.subjects.len() as u32;
        self.subjects.extend(subjects);
        let subjects = first..self.subjects.len() as u32;
        if !subjects.is_empty() {
            let target = target();
            if target.route.as_deref() == Some(&[]) && !self.conduct.is_directed {
                self.trial.local.get_or_insert(self.states.len() as u32);
            }
            self.states.push(State {
                target,
                is_slow: false,
                quickest: Quickest::default(),
                rests_until: None,
                subjects,
                memory: Memory::default(),
                is_confirmed: false,
                is_busy: false,
                round: None,
            });
        }
    }

    /// The places of a target's subjects, among all that were added.
    pub fn subjects(&self, target: usize) -> Range<usize> {
        let Range { start, end } = self.states[target].subjects;
        start as usize..end as usize
    }

    /// How many targets there are.
    pub fn len(&self) -> usize {
        self.states.len()
    }

    /// Asks for a round of `target`. Returns false if its last is not over.
    pub fn schedule(&mut self, target: usize) -> bool {
        let is_idle = !std::mem::replace(&mut self.states[target].is_busy, true);
        self.waiting.extend(is_idle.then_some(target as u32));
        is_idle
    }

    /// Leaves the checks to [`confirm`](Self::confirm).
    pub fn check_on_demand(&mut self) {
        self.conduct.checks_on_demand = true;
    }

    /// Takes on the client's options. Call this when the targets of a sweep have been scheduled.
    pub fn start(&mut self, client: &Client) {
        let options = client.gsi().options();
        self.retries = options.retry_count();
        self.age_losses(client.gsi());
        if options.topology_source() == Via::Sa {
            let known = SaClient::new(client).map(|sa| sa.destination()).ok();
            // With no manager, the checks fail like any request to no LID.
            self.conduct.administrator = known.or(Some(madrigal_wire::Lid(0).into()));
        }
        if let Some(local) = self.trial.wanted()
            && self.waiting.len() > 2
            && let Some(place) = self.waiting.iter().position(|&it| it == local)
        {
            self.waiting.swap(0, place);
            self.trial.begin([local, self.waiting[1]]);
        }
    }

    #[inline]
    fn may_begin(&self, target: u32) -> bool {
        let most = if self.yields && self.conduct.is_directed {
            MAX_IN_BACKGROUND
        } else {
            MAX_DIRECTED
        };
        // In order, the round that all the others wait for may be yet to begin.
        let is_full =
            self.yields && !self.keeps_order && self.open_readings >= MAX_READINGS_IN_BACKGROUND;
        self.directed < most && !is_full && (!self.trial.is_on() || self.trial.includes(target))
    }

    /// Whether [`ask`](Self::ask) has something to do.
    #[inline]
    pub fn has_work(&self) -> bool {
        !self.due.is_empty() || self.waiting.front().is_some_and(|&it| self.may_begin(it))
    }

    /// Whether any request or round waits for its turn.
    #[inline]
    pub fn is_behind(&self) -> bool {
        !(self.due.is_empty() && self.waiting.is_empty())
    }

    /// Whether questions wait for [`wake`](Self::wake).
    #[inline]
    pub fn is_resting(&self) -> bool {
        !self.resting.is_empty()
    }

    /// Takes up the questions to the targets whose rests have ended.
    pub fn wake(&mut self, now: Instant) {
        let has_rested = |question: &mut Question| {
            let until = &mut self.states[question.target as usize].rests_until;
            until.take_if(|until| *until <= now);
            until.is_none()
        };
        self.due.extend(self.resting.extract_if(.., has_rested));
    }

    /// Pushes the next request that is due, or else begins a round.
    #[inline]
    pub fn ask(&mut self, topology: &Topology, batch: &mut Batch<Question>) {
        let Some(mut question) = self.due.pop_front() else {
            return self.begin_round();
        };
        let state = &self.states[question.target as usize];
        let Some(round) = state.round.as_ref().filter(|it| it.awaits(&question)) else {
            return self.end_question(&question);
        };
        if state.rests_until.is_some() {
            return self.resting.push(question);
        }
        if question.tries == 0 {
            question.answers_before = round.answers;
        }
        let request = |to| match question.topic {
            Topic::Check(check) => state.target.request(check, to),
            Topic::Step {
                probe,
                reading,
                step,
            } => {
                let port = round.readings[usize::from(reading)].subject.port;
                (self.probes[usize::from(probe)].request)(to, port, step)
            }
        };
        if !self.is_by_route(&question) {
            let to = self
                .conduct
                .administrator
                .filter(|_| matches!(question.topic, Topic::Check(_)));
            let request = request(to.unwrap_or(state.target.lid.into()));
            return match question.tries {
                0 => batch.push(question, &request),
                _ => batch.push(question, &request.retries(0)),
            };
        }
        let own = state.target.route.as_deref();
        let own = own.expect("a round begins only if there is a route");
        // Every second try takes another route, if there is one.
        let wants_detour = match question.tries {
            0 => self.detours.is_suspect(own),
            _ => !question.is_detoured,
        };
        let is_switch = state.target.model.is_switch;
        let detour = wants_detour.then(|| self.detours.instead_of(topology, own, is_switch));
        let detour = detour.flatten();
        let route = Destination::directed(detour.as_deref().unwrap_or(own));
        let mut request = request(route.expect("no route is too long")).retries(0);
        question.is_detoured = detour.is_some();
        if question.tries == 0 {
            self.directed += 1;
            request = request.impatient();
        }
        batch.push(question, &request);
    }

    /// Takes in an answer. If it is told the time, readings note when theirs came, and targets may rest.
    #[inline]
    pub fn absorb(&mut self, gsi: &Gsi, question: Question, answer: Answer, now: Option<Instant>) {
        self.directed -= usize::from(self.is_by_route(&question) && question.tries == 0);
        let state = &mut self.states[question.target as usize];
        let is_awaited = state.round.as_ref().is_some_and(|it| it.awaits(&question));
        if let (true, Ok(response)) = (is_awaited, &answer) {
            if matches!(question.topic, Topic::Step { .. }) {
                state.is_slow = response.elapsed() >= SLOW;
                if state.quickest.has_queued(response.elapsed()) {
                    state.rests_until = now.map(|now| now + REST);
                }
            }
            if question.is_detoured {
                self.adopt_detour(&question, response.mad().route().hops());
            }
        }
        if is_awaited && !(answer.as_ref()).is_err_and(|it| self.tries_again(gsi, question, it)) {
            self.work(question.target, |work, _| {
                work.absorb(question, answer, now)
            });
        }
        self.end_question(&question);
    }

    /// Keeps to a route that has worked.
    #[cold]
    fn adopt_detour(&mut self, question: &Question, hops: Option<&[u8]>) {
        let route = &mut self.states[question.target as usize].target.route;
        if let (Some(own), Some(hops)) = (route, hops) {
            if question.tries != 0 {
                self.detours.note_failure(own, hops);
            }
            *own = hops.into();
        }
    }

    /// A question is no longer due, or in flight.
    #[inline]
    fn end_question(&mut self, question: &Question) {
        let round = self.states[question.target as usize].round.as_mut();
        if let Some(round) = round.filter(|round| round.number == question.round) {
            round.pending -= 1;
            if !round.held.is_empty() {
                self.release_held(question.target);
            }
        }
    }

    /// The readings of a round that has ended, and whether the target was checked afterwards.
    #[inline]
    pub fn readings(&self, target: usize) -> Option<(&[Reading], bool)> {
        let round = self.states[target]
            .round
            .as_ref()
            .filter(|it| it.is_done())?;
        Some((&round.readings, round.is_checked))
    }

    /// Takes up a round that has ended, to check who has the target's LID.
    pub fn confirm(&mut self, target: usize, is_thorough: bool) {
        self.work(target as u32, |work, _| work.confirm(is_thorough));
    }

    /// If the round of `target` has ended, shows its readings to `take` and forgets them.
    #[inline]
    pub fn take<T>(
        &mut self,
        target: usize,
        take: impl FnOnce(&Target, &[Reading]) -> T,
    ) -> Option<T> {
        let state = self
            .states
            .get_mut(target)
            .filter(|_| !self.trial.includes(target as u32))?;
        let round = state.round.take_if(|round| round.is_done())?;
        state.is_busy = false;
        self.open_readings -= state.subjects.len();
        let taken = take(&state.target, &round.readings);
        self.spare_rounds.push(round);
        Some(taken)
    }

    /// Gives up every round that has not been taken.
    fn cancel(&mut self) {
        self.waiting.clear();
        self.due.clear();
        (self.directed, self.open_readings) = (0, 0);
        self.finished.clear();
        self.trial.cancel();
        for state in self.states.iter_mut().filter(|state| state.is_busy) {
            state.is_busy = false;
            // It may have come from another port, since no check has followed it.
            if state.round.take().is_some() {
                state.memory = Memory::default();
            }
        }
    }

    #[inline]
    fn is_by_route(&self, question: &Question) -> bool {
        match question.topic {
            Topic::Check(_) => self.conduct.administrator.is_none(),
            Topic::Step { .. } => self.conduct.is_directed,
        }
    }

    fn begin_round(&mut self) {
        if let Some(target) = self
            .waiting
            .front()
            .copied()
            .filter(|&it| self.may_begin(it))
        {
            self.waiting.pop_front();
            self.rounds_begun = self.rounds_begun.wrapping_add(1);
            let number = self.rounds_begun;
            self.open_readings += self.subjects(target as usize).len();
            self.states[target as usize].round = Some(self.spare_rounds.pop().unwrap_or_default());
            self.work(target, |work, subjects| work.begin(number, subjects));
        }
    }

    #[inline]
    fn work(&mut self, index: u32, act: impl FnOnce(&mut Work, &[Subject])) {
        let subjects = &self.subjects[self.subjects(index as usize)];
        let state = &mut self.states[index as usize];
        let Some(round) = &mut state.round else {
            return;
        };
        let mut work = Work {
            round,
            index,
            target: &state.target,
            memory: &mut state.memory,
            common: &mut self.common,
            is_confirmed: &mut state.is_confirmed,
            probes: &self.probes,
            barred: self.trial.barred,
            conduct: &self.conduct,
            is_slow: state.is_slow,
            due: &mut self.due,
        };
        act(&mut work, subjects);
        if !round.is_done() {
            return;
        }
        let is_tried = self.trial.includes(index);
        match self.trial.note(index, || round.ignored(&self.probes)) {
            Some(tried) => tried.into_iter().for_each(|it| self.end_trial(it)),
            None => self.finished.extend((!is_tried).then_some(index as usize)),
        }
    }

    /// Hands out the round of a target that was on trial, if it has ended.
    fn end_trial(&mut self, target: u32) {
        let round = self.states[target as usize].round.as_mut();
        if let Some(round) = round.filter(|round| round.is_done()) {
            let place = |probe: &Probe| self.probes.iter().position(|&it| it == probe);
            round.excuse(&Cause::Key, |it| {
                place(it).is_some_and(|it| self.trial.barred >> it & 1 == 1)
            });
            self.finished.push(target as usize);
        }
    }
}
