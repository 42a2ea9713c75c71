//! Running probes on many targets, each at its own pace.
//!
//! One-shot sweeps and the monitor share this scheduler, and so its guarantees:
//!
//! - A reading belongs to the node that it is shown for. It counts only if the port is known to have
//!   had its LID before the reading, and confirms by directed route that it has it afterwards.
//! - A directed request that gets no answer is sent again by another route, where there is one.
//! - A target gets a few requests at a time, and what it says of itself is asked only once.
//! - A silent target costs one request's timeouts, and the others are read meanwhile.
//!
//! It has no clock and does no waiting. Its caller passes requests and answers between it and a batch.

mod once;
mod reading;
mod round;
mod target;

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Instant;

use madrigal_gsi::{Batch, Destination};
use madrigal_probes::{Answer, Memory, Probe, Subject};
use madrigal_topology::{PortId, Topology};

use crate::routes::{Detours, Hops};
pub use reading::Reading;
pub(crate) use round::Question;
use round::{Round, Topic, Work};
pub(crate) use target::{Target, Targets};

/// No round begins while so many directed requests await their first answer. SMPs are slower than
/// the rest, so the readings of the whole fabric would otherwise wait in memory for their checks.
const MAX_DIRECTED: usize = 64;

#[derive(Debug)]
struct State {
    target: Target,
    /// Its part of the scheduler's subjects.
    subjects: Range<u32>,
    memory: Memory,
    is_confirmed: bool,
    /// From when its round is asked for until the readings are taken.
    is_busy: bool,
    round: Option<Box<Round>>,
}

#[derive(Debug)]
pub(crate) struct Scheduler {
    probes: Vec<&'static Probe>,
    is_directed: bool,
    states: Vec<State>,
    subjects: Vec<Subject>,
    detours: Detours,
    /// How often a directed request is sent again.
    retries: u8,
    /// The targets whose rounds are yet to begin. They begin when nothing else is due, so few
    /// readings are in memory at once.
    waiting: VecDeque<u32>,
    due: VecDeque<Question>,
    /// The directed requests that are on their first try.
    directed: usize,
    /// The targets whose rounds have ended, since the caller last looked.
    pub finished: Vec<usize>,
    #[expect(clippy::vec_box, reason = "they move to and from the states")]
    spare_rounds: Vec<Box<Round>>,
    rounds_begun: u32,
}

impl Scheduler {
    /// The `probes` must all ask by LID, or all by directed route. Routes start at `origin`.
    pub fn new(probes: Vec<&'static Probe>, origin: PortId) -> Scheduler {
        assert!(probes.len() <= u64::BITS as usize, "a reading has 64 bits");
        Scheduler {
            is_directed: probes.iter().all(|probe| probe.is_directed),
            probes,
            states: Vec::new(),
            subjects: Vec::new(),
            detours: Detours::new(origin),
            retries: 0,
            waiting: VecDeque::new(),
            due: VecDeque::new(),
            directed: 0,
            finished: Vec::new(),
            spare_rounds: Vec::new(),
            rounds_begun: 0,
        }
    }

    /// Adds a target, unless it has no subjects. If its LID `is_confirmed`, by a discovery just now,
    /// its first round need not begin with a check.
    pub fn add(
        &mut self,
        subjects: impl IntoIterator<Item = Subject>,
        is_confirmed: bool,
        target: impl FnOnce() -> Target,
    ) {
        let first = self.subjects.len() as u32;
        self.subjects.extend(subjects);
        let subjects = first..self.subjects.len() as u32;
        if !subjects.is_empty() {
            self.states.push(State {
                target: target(),
                subjects,
                memory: Memory::default(),
                is_confirmed,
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

    /// Sets how often a directed request is sent again, which should be as often as any other.
    pub fn set_retries(&mut self, retries: u8) {
        self.retries = retries;
    }

    /// Whether [`ask`](Self::ask) has something to do.
    #[inline]
    pub fn has_work(&self) -> bool {
        !self.due.is_empty() || (!self.waiting.is_empty() && self.directed < MAX_DIRECTED)
    }

    /// Whether any request or round waits for its turn.
    #[inline]
    pub fn is_behind(&self) -> bool {
        !(self.due.is_empty() && self.waiting.is_empty())
    }

    /// Pushes the next request that is due, or else begins a round.
    #[inline]
    pub fn ask(&mut self, topology: &Topology, batch: &mut Batch<Question>) {
        let Some(mut question) = self.due.pop_front() else {
            return self.begin_round();
        };
        let state = &self.states[question.target as usize];
        let Some(round) = state.round.as_ref().filter(|it| it.awaits(&question)) else {
            return;
        };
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
            return batch.push(question, &request(state.target.lid.into()));
        }
        let detour = detour(&mut self.detours, topology, &state.target, &question);
        let hops = detour.as_deref().or(state.target.route.as_deref());
        let route = hops.and_then(Destination::directed);
        let route = route.expect("a round begins only if there is a route");
        self.directed += usize::from(question.tries == 0);
        batch.push(question, &request(route).retries(0));
    }

    /// Takes in an answer. Readings note when theirs came, if they are told the time.
    #[inline]
    pub fn absorb(
        &mut self,
        topology: &Topology,
        mut question: Question,
        answer: Answer,
        now: Option<Instant>,
    ) {
        let is_by_route = self.is_by_route(&question);
        self.directed -= usize::from(is_by_route && question.tries == 0);
        let state = &mut self.states[question.target as usize];
        if !state.round.as_ref().is_some_and(|it| it.awaits(&question)) {
            return;
        }
        if is_by_route {
            let is_final = |it: &madrigal_gsi::RequestError| it.is_refusal() || it.is_cancelled();
            if answer.as_ref().is_err_and(|it| !is_final(it)) && question.tries < self.retries {
                question.tries += 1;
                return self.due.push_back(question);
            }
            let detour = detour(&mut self.detours, topology, &state.target, &question);
            if let Some(detour) = detour.filter(|_| answer.is_ok()) {
                state.target.route = Some(detour);
            }
        }
        self.work(question.target, |work, _| {
            work.absorb(question, answer, now)
        });
    }

    /// If the round of `target` has ended, shows its readings to `take` and forgets them.
    #[inline]
    pub fn take<T>(
        &mut self,
        target: usize,
        take: impl FnOnce(&Target, &[Reading]) -> T,
    ) -> Option<T> {
        let state = self.states.get_mut(target)?;
        let round = state.round.take_if(|round| round.is_done())?;
        state.is_busy = false;
        let taken = take(&state.target, &round.readings);
        self.spare_rounds.push(round);
        Some(taken)
    }

    /// Gives up every round that has not been taken.
    fn cancel(&mut self) {
        self.waiting.clear();
        self.due.clear();
        self.directed = 0;
        self.finished.clear();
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
        self.is_directed || matches!(question.topic, Topic::Check(_))
    }

    fn begin_round(&mut self) {
        if let Some(target) = self.waiting.pop_front_if(|_| self.directed < MAX_DIRECTED) {
            self.rounds_begun = self.rounds_begun.wrapping_add(1);
            let number = self.rounds_begun;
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
            is_confirmed: &mut state.is_confirmed,
            probes: &self.probes,
            is_directed: self.is_directed,
            due: &mut self.due,
        };
        act(&mut work, subjects);
        if round.is_done() {
            self.finished.push(index as usize);
        }
    }
}

/// Every second try of a directed request takes another route, if there is one.
#[inline]
fn detour(
    detours: &mut Detours,
    topology: &Topology,
    target: &Target,
    question: &Question,
) -> Option<Hops> {
    let route = target.route.as_ref().filter(|_| question.tries % 2 == 1)?;
    detours.instead_of(topology, route, target.model.is_switch)
}
