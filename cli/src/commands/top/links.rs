//! A frame's ports, paired into cables.

use std::cmp::Reverse;
use std::time::Duration;

use clap::ValueEnum;
use derive_more::Display;
use madrigal::health::{Finding, Kind};
use madrigal::snapshot::{Cause, Facts};
use madrigal::wire::NodeType;
use madrigal::{Counter, Guid};

use madrigal::monitor::{
    End, Frame, LinkState, Measurement, Sample, Throughput, WatchedPort, WatchedPorts,
};

/// For how long a link counts as failing after an error.
const RECENT: Duration = Duration::from_secs(60);

/// The key of a cable's near end.
pub type Key = (Guid, u8);

/// How a link is doing, from worst to best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display)]
#[display(rename_all = "lowercase")]
pub enum Health {
    Down,
    Silent,
    Errors,
    /// `check` finds something else at it.
    Faulty,
    /// Neither end can be reached, or one may not be asked.
    Unknown,
    /// A counter has stopped at its maximum, so it hides what happens.
    Maxed,
    #[display("ok")]
    Good,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Display, ValueEnum)]
#[display(rename_all = "lowercase")]
pub enum Order {
    /// Failing links, worst first, and then the busiest
    #[default]
    Trouble,
    /// The share of the link's capacity that is used
    Load,
    /// New errors, and then old ones
    Errors,
    /// Time spent waiting to send, which shows congestion
    Wait,
    /// The first end's name and port
    Name,
}

impl Order {
    pub fn next(self) -> Order {
        let all = Order::value_variants();
        all[(self as usize + 1) % all.len()]
    }

    pub fn sort(self, frame: &Frame, pairs: &mut [Pair]) {
        // The bits of numbers that are not negative are in the order of the numbers.
        let most =
            |figure: Option<f32>| Reverse(figure.map_or(0, |it| it.to_bits().saturating_add(1)));
        let cable = |pair: &Pair| pair.cable(frame);
        match self {
            Order::Trouble => pairs.sort_by_cached_key(|it| {
                let (cable, health) = (cable(it), cable(it).health());
                let errors = (health == Health::Errors).then(|| cable.new_errors());
                (health, Reverse(errors.unwrap_or(0)), most(cable.load()))
            }),
            Order::Load => pairs.sort_by_cached_key(|it| most(cable(it).load())),
            Order::Errors => {
                pairs.sort_by_cached_key(|it| Reverse((cable(it).new_errors(), cable(it).errors())))
            }
            Order::Wait => pairs.sort_by_cached_key(|it| most(cable(it).wait())),
            Order::Name => pairs.sort_by_key(|it| (&cable(it).port.end.name, cable(it).key())),
        }
    }
}

/// The places of a cable's ends in one list of ports.
#[derive(Clone, Copy)]
pub struct Pair {
    near: u32,
    far: Option<u32>,
}

impl Pair {
    /// Each cable, once.
    pub fn all(ports: &WatchedPorts) -> impl Iterator<Item = Pair> {
        let rank = |place: u32| {
            let end = &ports[place as usize].end;
            (end.node_type != NodeType::Switch, end.key())
        };
        let pairs = (0..ports.len()).map(|near| Pair::at(ports, near));
        pairs.filter(move |it| it.far.is_none_or(|far| rank(it.near) <= rank(far)))
    }

    fn at(ports: &WatchedPorts, near: usize) -> Pair {
        let peer = |place: usize| ports[place].peer.as_ref().map(End::key);
        let far = peer(near).and_then(|key| ports.position(key));
        let far = far.filter(|&far| peer(far) == Some(ports[near].end.key()));
        Pair {
            near: near as u32,
            far: far.map(|far| far as u32),
        }
    }

    /// The `frame` must have the list of ports that it is from.
    pub fn cable(self, frame: &Frame) -> Cable<'_> {
        let at = |place: u32| (&frame.ports[place as usize], &frame.samples[place as usize]);
        let (port, near) = at(self.near);
        Cable {
            frame,
            port,
            near,
            far: self.far.map(at),
        }
    }
}

/// A cable as seen from its near end, which is the switch if only one end is.
#[derive(Clone, Copy)]
pub struct Cable<'a> {
    frame: &'a Frame,
    pub port: &'a WatchedPort,
    pub near: &'a Sample,
    /// `None` if the other end is not watched.
    pub far: Option<(&'a WatchedPort, &'a Sample)>,
}

impl<'a> Cable<'a> {
    pub fn find(frame: &'a Frame, key: Key) -> Option<Cable<'a>> {
        Some(Pair::at(&frame.ports, frame.ports.position(key)?).cable(frame))
    }

    pub fn key(self) -> Key {
        self.port.end.key()
    }

    fn samples(self) -> impl Iterator<Item = &'a Sample> {
        [self.near].into_iter().chain(self.far.map(|(_, it)| it))
    }

    fn rate(
        self,
        near: fn(&Throughput) -> Option<f32>,
        far: fn(&Throughput) -> Option<f32>,
    ) -> Option<f32> {
        near(&self.near.throughput()).or_else(|| far(&self.far?.1.throughput()))
    }

    /// Bytes a second from the near end, by whichever end knows.
    pub fn outward(self) -> Option<f32> {
        self.rate(|it| it.transmit_bytes, |it| it.receive_bytes)
    }

    pub fn inward(self) -> Option<f32> {
        self.rate(|it| it.receive_bytes, |it| it.transmit_bytes)
    }

    /// Of the busier direction, from 0 to 1.
    pub fn load(self) -> Option<f32> {
        let rates = [self.outward(), self.inward()].into_iter().flatten();
        Some(rates.reduce(f32::max)? / self.port.capacity()? as f32)
    }

    pub fn wait(self) -> Option<f32> {
        let waits = self.samples().filter_map(|it| it.throughput().wait_ticks);
        waits.reduce(f32::max)
    }

    pub fn new_errors(self) -> u64 {
        let counts = self.samples().map(|it| it.new_errors());
        counts.fold(0, u64::saturating_add)
    }

    /// All that the counters hold, however old.
    pub fn errors(self) -> u64 {
        let troubled = self.samples().filter(|it| !it.nonzero_errors().is_empty());
        let counts = troubled.flat_map(|it| &it.last).flat_map(|it| it.errors());
        counts.fold(0, |sum, (_, count)| sum.saturating_add(count))
    }

    /// What `check` finds at either end, the worst first. What each sweep sees for itself is left out.
    pub fn findings(self) -> impl Iterator<Item = &'a Finding> {
        let all = self
            .frame
            .examination
            .iter()
            .flat_map(move |it| it.findings_at(self.key()));
        all.filter(|it| ![Kind::SILENT, Kind::UNEXAMINED].contains(&it.kind))
    }

    /// The slow facts of one of its ends.
    pub fn slow_facts(self, end: &End) -> Option<&'a Facts> {
        let examined = self.frame.examination.as_ref()?;
        Some(examined.snapshot.facts(examined.place(end.key())?))
    }

    /// Its health in a word, which for a finding is the kind.
    pub fn state(self) -> String {
        match (self.health(), self.findings().next()) {
            (Health::Faulty, Some(finding)) => finding.kind.to_string(),
            (health, _) => health.to_string(),
        }
    }

    pub fn health(self) -> Health {
        let any = |holds: &dyn Fn(&Sample) -> bool| self.samples().any(holds);
        let is_barred = |it: &Sample| matches!(it.failure(), Some(Cause::Partition | Cause::Key));
        let is_failing =
            any(&|it| !(matches!(it.failure(), None | Some(Cause::Pending)) || is_barred(it)));
        // A narrow PortXmitWait fills within minutes on a sound link.
        let is_maxed = |it: &Measurement| {
            !it.saturated
                .without(Counter::PortXmitWait.into())
                .is_empty()
        };
        let is_recent = |at| self.frame.swept_at - at < RECENT;
        match self.port.link {
            _ if self.frame.lost.is_some() => Health::Unknown,
            Some(LinkState::Down) => Health::Down,
            None if !any(&|it| it.failure().is_none()) => Health::Unknown,
            _ if is_failing || self.port.peer.is_none() => Health::Silent,
            _ if any(&|it| it.last_error().is_some_and(is_recent)) => Health::Errors,
            _ if self.findings().next().is_some() => Health::Faulty,
            _ if any(&|it| it.current().is_some_and(is_maxed)) => Health::Maxed,
            _ if any(&is_barred) => Health::Unknown,
            _ => Health::Good,
        }
    }

    /// Whether each of the lower-case `words` is its state, or in a name or GUID at either end.
    pub fn matches(self, words: &str) -> bool {
        words.split_whitespace().all(|word| {
            let has_word = |end: &End| {
                end.name.to_lowercase().contains(word)
                    || (word.starts_with("0x") && end.guid.to_string().starts_with(word))
            };
            let mut ends = [&self.port.end].into_iter().chain(&self.port.peer);
            [self.state(), self.health().to_string()].contains(&word.into()) || ends.any(has_word)
        })
    }
}
