//! Which agents answer a queue pair other than 1.
//!
//! No request waits for the result. An agent is asked by the kernel path until it has answered
//! a probe, and again from the first time that it fails to answer. Every retry goes that way too.

#![forbid(unsafe_code)]

use std::time::Duration;

use foldhash::HashMap;
use madrigal_device::Address;
use madrigal_device::clock::{Nanos, nanos};
use madrigal_wire::{Class, Lid, Mad};

use super::traffic::{Mark, Peer};

/// An agent is probed beside this many-th request. One that is asked less is not worth it.
const PROBE_AT: u8 = 4;
/// The wait before the next probe, after a first silence. It doubles with each.
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const MAX_DOUBLINGS: u8 = 9;
/// Past this many agents, all are forgotten and learnt again.
const MAX_AGENTS: usize = 1 << 18;
/// Twice the most transactions in flight, whose TIDs count up from their second byte.
const TRIES: usize = 1 << 14;

/// How a request goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Path {
    Kernel,
    /// With a probe of this number beside it.
    KernelAndProbe(u32),
    Direct,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Name {
    peer: Peer,
    qp: u32,
    class: Class,
}

#[derive(Clone, Copy)]
enum Reach {
    Unknown {
        requests: u8,
        not_before: Nanos,
    },
    Probed {
        until: Nanos,
    },
    /// `due` is when something should have been heard, if anything is awaited.
    Direct {
        due: Option<Nanos>,
    },
}

struct Agent {
    name: Name,
    reach: Reach,
    silences: u8,
}

impl Agent {
    #[cold]
    fn fall_back(&mut self, now: Nanos, ignored: &str) -> Path {
        let Name { peer, class, .. } = self.name;
        let pause = FIRST_PAUSE * (1 << self.silences);
        tracing::info!(
            "{peer} did not answer {ignored} of class {class} from our own queue pair, as when a \
             node answers only QP 1: it is asked by umad, and probed again in {pause:?}"
        );
        self.silences = MAX_DOUBLINGS.min(self.silences + 1);
        self.reach = Reach::Unknown {
            requests: 0,
            not_before: now + nanos(pause),
        };
        Path::Kernel
    }
}

/// A request that went directly and has had no answer.
#[derive(Clone, Copy)]
struct Try {
    tid: u64,
    agent: Option<u32>,
}

#[derive(Default)]
pub struct Destinations {
    numbers: HashMap<Name, u32>,
    agents: Vec<Agent>,
    /// The number of the agent that was last asked at each LID, which spares most requests the map.
    latest: Vec<u32>,
    /// Empty until a request can go directly.
    tries: Vec<Option<Try>>,
}

#[inline]
fn place(tid: u64) -> usize {
    (tid >> 8) as usize % TRIES
}

impl Destinations {
    /// The way for a request that may go either, and is awaited for `timeout`.
    #[inline(always)]
    pub fn choose(&mut self, to: &Address, mad: &Mad, timeout: Nanos, now: Nanos) -> Path {
        let name = Name {
            peer: Peer::of(to),
            qp: to.qp,
            class: mad.class(),
        };
        let is_it = |&&number: &&u32| {
            self.agents
                .get(number as usize)
                .is_some_and(|it| it.name == name)
        };
        let number = match self.latest.get(usize::from(to.lid.0)).filter(is_it) {
            Some(&number) => number,
            None => self.look_up(name, to.lid),
        };
        let (agent, tid) = (&mut self.agents[number as usize], Mark::unmarked(mad.tid()));
        match &mut agent.reach {
            Reach::Direct { due } => {
                let last = &mut self.tries[place(tid)];
                let is_retry =
                    last.is_some_and(|last| (last.tid, last.agent) == (tid, Some(number)));
                if is_retry || *due.get_or_insert(now + timeout) <= now {
                    return agent.fall_back(now, "a request");
                }
                *last = Some(Try {
                    tid,
                    agent: Some(number),
                });
                Path::Direct
            }
            Reach::Probed { until } if *until <= now => agent.fall_back(now, "a Get"),
            Reach::Probed { .. } => Path::Kernel,
            Reach::Unknown {
                requests,
                not_before,
            } => {
                *requests = requests.saturating_add(1);
                if *requests < PROBE_AT || now < *not_before {
                    return Path::Kernel;
                }
                let until = now + timeout;
                agent.reach = Reach::Probed { until };
                Path::KernelAndProbe(number)
            }
        }
    }

    #[cold]
    fn look_up(&mut self, name: Name, lid: Lid) -> u32 {
        let (number, place) = (self.number(name), usize::from(lid.0));
        self.latest.resize(self.latest.len().max(place + 1), 0);
        self.latest[place] = number;
        number
    }

    fn number(&mut self, name: Name) -> u32 {
        if let Some(&number) = self.numbers.get(&name) {
            return number;
        }
        if self.agents.len() >= MAX_AGENTS {
            *self = Destinations::default();
        }
        let number = self.agents.len() as u32;
        self.numbers.insert(name, number);
        self.agents.push(Agent {
            name,
            reach: Reach::Unknown {
                requests: 0,
                not_before: 0,
            },
            silences: 0,
        });
        number
    }

    /// The way for a request that goes directly whatever its agent.
    #[inline]
    pub fn force_direct(&mut self, mad: &Mad) -> Path {
        let tid = Mark::unmarked(mad.tid());
        self.tries.resize(TRIES, None);
        self.tries[place(tid)] = Some(Try { tid, agent: None });
        Path::Direct
    }

    /// Takes the answer to a probe, whatever its status.
    pub fn probe_answered(&mut self, number: u32, source: &Address, class: Class) {
        let Some(agent) = self.agents.get_mut(number as usize) else {
            return;
        };
        let is_its_own = (agent.name.peer, agent.name.class) == (Peer::of(source), class);
        if is_its_own && matches!(agent.reach, Reach::Probed { .. }) {
            let peer = agent.name.peer;
            tracing::debug!("{peer} answers our own queue pair for class {class}");
            agent.reach = Reach::Direct { due: None };
            self.tries.resize(TRIES, None);
        }
    }

    /// Notes a response. False if it is for an earlier request than the one that now has the
    /// lower half of its TID, which is all that the dispatcher compares beside umad.
    #[inline]
    pub fn answered(&mut self, tid: u64) -> bool {
        let Some(last) = self.tries.get_mut(place(tid)) else {
            return true;
        };
        match last.take_if(|last| last.tid == tid) {
            Some(Try { agent, .. }) => {
                let agent = agent.map(|number| &mut self.agents[number as usize].reach);
                if let Some(Reach::Direct { due }) = agent {
                    *due = None;
                }
                true
            }
            None => last.is_none_or(|last| last.tid as u32 != tid as u32),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TIMEOUT: Nanos = 100_000_000;

    fn ask(table: &mut Destinations, lid: u16, sequence: u64, now_ms: u64) -> Path {
        let mut mad = Mad::ZERO;
        mad.set_class(Class::PERFORMANCE);
        mad.set_tid(sequence << 8);
        let now = now_ms * 1_000_000;
        table.choose(&Address::gsi(Lid(lid)), &mad, TIMEOUT, now)
    }

    fn probed() -> Destinations {
        let mut table = Destinations::default();
        let ways = [1, 2, 3, 4, 5].map(|sequence| ask(&mut table, 7, sequence, 0));
        let (kernel, probe) = (Path::Kernel, Path::KernelAndProbe(0));
        assert_eq!(ways, [kernel, kernel, kernel, probe, kernel]);
        table
    }

    fn direct() -> Destinations {
        let mut table = probed();
        table.probe_answered(0, &Address::gsi(Lid(7)), Class::PERFORMANCE);
        assert_eq!(ask(&mut table, 7, 6, 0), Path::Direct);
        table
    }

    #[test]
    fn only_the_agent_itself_can_answer_its_probe() {
        let mut table = probed();
        table.probe_answered(0, &Address::gsi(Lid(8)), Class::PERFORMANCE);
        table.probe_answered(0, &Address::gsi(Lid(7)), Class::BASEBOARD);
        table.probe_answered(9, &Address::gsi(Lid(7)), Class::PERFORMANCE);
        assert_eq!(ask(&mut table, 7, 6, 0), Path::Kernel);
    }

    #[test]
    fn another_agent_at_the_same_lid_is_not_taken_for_the_last() {
        let (mut table, mut mad) = (direct(), Mad::ZERO);
        mad.set_class(Class::BASEBOARD);
        assert_eq!(
            table.choose(&Address::gsi(Lid(7)), &mad, TIMEOUT, 0),
            Path::Kernel
        );
        assert_eq!(
            [7, 3].map(|lid| ask(&mut table, lid, 7, 0)),
            [Path::Direct, Path::Kernel]
        );
    }

    #[test]
    fn a_silent_agent_is_probed_ever_more_rarely() {
        let mut table = probed();
        let probes = (1..=200).filter(|&step| ask(&mut table, 7, step, step * 100) != Path::Kernel);
        assert_eq!(probes.collect::<Vec<_>>(), [11, 32, 73, 154]);
    }

    #[test]
    fn a_retry_goes_by_the_kernel_even_while_other_requests_are_answered() {
        let mut table = direct();
        assert_eq!(ask(&mut table, 7, 7, 1), Path::Direct);
        assert!(table.answered(7 << 8));
        assert_eq!(ask(&mut table, 7, 6, 99), Path::Kernel);
    }

    #[test]
    fn a_silence_is_noticed_without_a_retry() {
        let mut table = direct();
        assert_eq!(ask(&mut table, 7, 7, 99), Path::Direct);
        assert_eq!(ask(&mut table, 7, 8, 100), Path::Kernel);
    }

    #[test]
    fn an_answer_from_another_wrap_of_the_tids_is_refused() {
        let mut table = direct();
        assert!(!table.answered(1 << 32 | 6 << 8) && table.answered(6 << 8));
    }

    #[test]
    fn the_table_starts_afresh_when_it_is_full() {
        let mut table = Destinations::default();
        let name = |qp| Name {
            peer: Peer::Local(Lid(1)),
            qp,
            class: Class::PERFORMANCE,
        };
        assert!((0..262_144).all(|qp| table.number(name(qp)) == qp));
        assert_eq!(table.number(name(u32::MAX)), 0);
    }
}
