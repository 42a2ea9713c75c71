//! Reading the counters, each agent at its own pace.
//!
//! One batch lives across sweeps, so a request to a dead node waits out its timeouts in the
//! background while later sweeps come and go.
//!
//! A counter's answer does not say whose it is. So each round ends by asking the LID for its
//! NodeInfo, and the readings count only if the expected port has answered before and after them.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::{Duration, Instant};

use madrigal::wire::{NodeInfo, PerfCapabilities};
use madrigal::{
    Batch, Client, CounterReading, ErrorKind, Guid, Lid, PerfClient, Request, RequestError,
    Response,
};

use super::{Fault, Frame, Reading, Target};

/// Enough requests to keep an agent busy, and few enough for the shortest of their queues.
const SHARE: u8 = 4;

/// Where an agent is in its round.
#[derive(Clone, Copy, PartialEq)]
enum Step {
    Idle,
    /// Skipped if the round before ended well, as is the next.
    Identify,
    Capabilities,
    Read,
    Confirm,
}

/// A switch, or one port of an adapter.
struct Agent {
    lid: Lid,
    /// Its targets in the plan.
    ports: Range<usize>,
    next_port: usize,
    capabilities: Option<PerfCapabilities>,
    step: Step,
    in_flight: u8,
    is_queued: bool,
    /// Counts answers, wrapping.
    answers: u16,
    was_silent: bool,
    /// The sweep that waits for its round, or 0.
    awaited_by: u64,
}

#[derive(Clone, Copy)]
struct Tag {
    agent: u32,
    port: u32,
    answers_before: u16,
}

/// A port's counters so far, when the last of them came, and how long that took.
type Partial = (CounterReading, Instant, Duration);

type Answer<'a> = Result<&'a Response, RequestError>;

pub(super) struct Sweeper {
    batch: Batch<Tag>,
    rounds: Rounds,
    last_crowded: Instant,
}

/// The rounds of all agents.
struct Rounds {
    agents: Vec<Agent>,
    /// The agents that have something to ask.
    ready: VecDeque<u32>,
    /// For each target, what its round has brought so far.
    unconfirmed: Vec<Result<Partial, Fault>>,
    sweep: u64,
    awaited: usize,
    last_answer: Instant,
    slowest: Duration,
    has_hint: bool,
}

impl Sweeper {
    pub fn new(client: &Client, frame: &Frame) -> Sweeper {
        let targets = &frame.plan.targets;
        let address = |it: &Target| (it.end.guid, it.port_guid, it.lid, it.obstacle);
        let (mut agents, mut first) = (Vec::new(), 0);
        for group in targets.chunk_by(|a, b| address(a) == address(b)) {
            if group[0].obstacle.is_none() {
                agents.push(Agent {
                    lid: group[0].lid,
                    ports: first..first + group.len(),
                    next_port: first,
                    capabilities: None,
                    step: Step::Idle,
                    in_flight: 0,
                    is_queued: false,
                    answers: 0,
                    was_silent: frame.samples[first].fault == Some(Fault::Silent),
                    awaited_by: 0,
                });
            }
            first += group.len();
        }
        Sweeper {
            // Every dead node holds a few requests, and must not keep out those of the living.
            batch: client.batch().limit(usize::MAX),
            last_crowded: Instant::now(),
            rounds: Rounds {
                agents,
                ready: VecDeque::new(),
                unconfirmed: vec![Err(Fault::Pending); targets.len()],
                sweep: 0,
                awaited: 0,
                last_answer: Instant::now(),
                slowest: Duration::ZERO,
                has_hint: false,
            },
        }
    }

    /// Starts a round for each agent that has finished its last.
    pub fn begin(&mut self) {
        let rounds = &mut self.rounds;
        (rounds.awaited, rounds.last_answer) = (0, Instant::now());
        self.last_crowded = rounds.last_answer;
        rounds.sweep += 1;
        for index in 0..rounds.agents.len() {
            let agent = &mut rounds.agents[index];
            if agent.step == Step::Idle {
                agent.next_port = agent.ports.start;
                agent.step = match agent.capabilities {
                    Some(_) => Step::Read,
                    None => Step::Identify,
                };
                if !agent.was_silent {
                    agent.awaited_by = rounds.sweep;
                    rounds.awaited += 1;
                }
                rounds.wake(index);
            }
        }
    }

    /// Asks what there is room for, and takes in one answer if it comes within `timeout`.
    /// Fails only if the local port does.
    #[inline]
    pub fn step(&mut self, frame: &mut Frame, timeout: Duration) -> Result<bool, RequestError> {
        while !self.rounds.ready.is_empty() && self.batch.has_room() {
            self.rounds.ask(&frame.plan.targets, &mut self.batch);
        }
        if !self.rounds.ready.is_empty() {
            self.last_crowded = self.rounds.last_answer;
        }
        if !self.batch.wait_for_result(timeout) {
            return Ok(false);
        }
        match self.batch.next_result() {
            Some((_, Err(error))) if matches!(error.kind(), ErrorKind::Port(_)) => Err(error),
            Some((tag, answer)) => {
                self.rounds.absorb(tag, answer, frame);
                Ok(true)
            }
            None => Ok(false),
        }
    }

    /// Whether a round of this sweep is open, other than that of a node known to be silent.
    pub fn is_awaiting(&self) -> bool {
        self.rounds.awaited > 0
    }

    /// When agents last waited for room in the port's window, or else the sweep's start.
    pub fn last_crowded(&self) -> Instant {
        self.last_crowded
    }

    pub fn is_idle(&self) -> bool {
        self.batch.is_empty() && self.rounds.ready.is_empty()
    }

    pub fn last_answer(&self) -> Instant {
        self.rounds.last_answer
    }

    /// The longest that an answer has taken, since the last call.
    pub fn take_slowest(&mut self) -> Duration {
        std::mem::take(&mut self.rounds.slowest)
    }

    /// Whether a result has hinted at a change of the topology, since the last call.
    pub fn take_hint(&mut self) -> bool {
        std::mem::take(&mut self.rounds.has_hint)
    }
}

impl Rounds {
    #[inline]
    fn wake(&mut self, index: usize) {
        let agent = &mut self.agents[index];
        let has_question = match agent.step {
            Step::Idle => false,
            Step::Read => agent.in_flight < SHARE && agent.next_port < agent.ports.end,
            _ => agent.in_flight == 0,
        };
        if has_question && !std::mem::replace(&mut agent.is_queued, true) {
            self.ready.push_back(index as u32);
        }
    }

    #[inline]
    fn ask(&mut self, targets: &[Target], batch: &mut Batch<Tag>) {
        let Some(index) = self.ready.pop_front() else {
            return;
        };
        let agent = &mut self.agents[index as usize];
        agent.is_queued = false;
        let (lid, port) = (agent.lid, agent.next_port);
        let tag = Tag {
            agent: index,
            port: port as u32,
            answers_before: agent.answers,
        };
        let held = batch.len();
        match (agent.step, agent.capabilities) {
            (Step::Read, Some(offer)) if port < agent.ports.end => {
                agent.next_port += 1;
                let blank = (CounterReading::new(offer), self.last_answer, Duration::ZERO);
                self.unconfirmed[port] = Ok(blank);
                CounterReading::push_requests(batch, lid, targets[port].end.port, offer, || tag);
            }
            (Step::Identify | Step::Confirm, _) => batch.push(tag, &Request::get::<NodeInfo>(lid)),
            (Step::Capabilities, _) => batch.push(tag, &PerfClient::capabilities_request(lid)),
            // It was given up while it stood in line.
            (Step::Idle | Step::Read, _) => {}
        }
        agent.in_flight += (batch.len() - held) as u8;
        self.wake(index as usize);
    }

    #[inline]
    fn absorb(&mut self, tag: Tag, answer: Answer, frame: &mut Frame) {
        let index = tag.agent as usize;
        let agent = &mut self.agents[index];
        agent.in_flight -= 1;
        if !answer.as_ref().is_err_and(RequestError::is_silence) {
            agent.answers = agent.answers.wrapping_add(1);
            self.last_answer = Instant::now();
        }
        if let Ok(response) = answer {
            self.slowest = self.slowest.max(response.elapsed());
        }
        let target = &frame.plan.targets[agent.ports.start];
        let next = match agent.step {
            Step::Identify => identify(target, answer).map(|()| Step::Capabilities),
            Step::Capabilities => match PerfClient::capabilities_from(answer) {
                Ok(capabilities) => {
                    agent.capabilities = Some(capabilities);
                    Ok(Step::Read)
                }
                Err(error) => Err(fault(&error)),
            },
            Step::Read => self.absorb_counters(tag, answer),
            Step::Confirm | Step::Idle => identify(target, answer).map(|()| Step::Idle),
        };
        match next {
            Ok(Step::Idle) => self.finish(index, Ok(()), frame),
            Ok(step) => {
                self.agents[index].step = step;
                self.wake(index);
            }
            Err(fault) => self.finish(index, Err(fault), frame),
        }
    }

    #[inline]
    fn absorb_counters(&mut self, tag: Tag, answer: Answer) -> Result<Step, Fault> {
        let agent = &mut self.agents[tag.agent as usize];
        match (answer, &mut self.unconfirmed[tag.port as usize]) {
            (Ok(response), Ok((reading, at, latency))) => {
                reading.absorb(response);
                (*at, *latency) = (self.last_answer, response.elapsed());
            }
            (Ok(_), Err(_)) => {}
            (Err(error), slot) => {
                *slot = Err(fault(&error));
                // It has answered nothing since this was sent: asking on would only add timeouts.
                if agent.answers == tag.answers_before {
                    let unasked = std::mem::replace(&mut agent.next_port, agent.ports.end);
                    self.unconfirmed[unasked..agent.ports.end].fill(Err(Fault::Silent));
                }
            }
        }
        if agent.in_flight > 0 || agent.next_port < agent.ports.end {
            return Ok(Step::Read);
        }
        let mut results = self.unconfirmed[agent.ports.clone()].iter();
        match results.all(|result| matches!(result, Err(Fault::Silent))) {
            true => Err(Fault::Silent),
            false => Ok(Step::Confirm),
        }
    }

    fn finish(&mut self, index: usize, outcome: Result<(), Fault>, frame: &mut Frame) {
        let agent = &mut self.agents[index];
        for port in agent.ports.clone() {
            let result = outcome.and_then(|()| match &self.unconfirmed[port] {
                Ok((counters, at, latency)) => Ok(Reading::of(counters, *at).taking(*latency)),
                Err(fault) => Err(*fault),
            });
            if result.is_err() {
                // It may have restarted as something else, so the next round starts afresh.
                agent.capabilities = None;
            }
            self.has_hint |= frame.samples[port].update(&frame.plan.targets[port], result);
        }
        (agent.step, agent.was_silent) = (Step::Idle, outcome == Err(Fault::Silent));
        self.awaited -= usize::from(agent.awaited_by == self.sweep);
    }
}

fn identify(target: &Target, answer: Answer) -> Result<(), Fault> {
    let info = answer.map_err(|error| fault(&error))?;
    let info = info.attribute::<NodeInfo>();
    let is_same_port = [Guid(0), info.port_guid()].contains(&target.port_guid);
    match info.node_guid() == target.end.guid && is_same_port {
        true => Ok(()),
        false => Err(Fault::Moved),
    }
}

fn fault(error: &RequestError) -> Fault {
    match error.status() {
        Some(status) => Fault::Refused(status),
        None if error.is_silence() => Fault::Silent,
        None => Fault::Unusable,
    }
}
