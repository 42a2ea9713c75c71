//! What a probe is, and what it is given to work with.

use std::any::Any;

use madrigal_gsi::{Destination, Request, RequestError, Response};
use madrigal_topology::{Node, Port};
use madrigal_wire::{LinkSpeed, Mad, Register};
use smallvec::SmallVec;

use crate::{Fact, Facts, Model, Period, Rate, Scope, TargetError, probes};

/// What came of one request.
pub type Answer<'a> = Result<&'a Response, RequestError>;

/// The way to read some facts: a series of requests, whose steps the probe numbers as it likes.
///
/// For each node or port that it `applies` to, the scheduler calls `start`. It then calls `request`
/// for each step that is due, and `absorb` with each answer, until that gives [`Next::Done`] or an
/// error. A fact that has not been set by then is one that the device does not offer. After an
/// error, all the probe's facts are unknown.
#[derive(Debug)]
pub struct Probe {
    /// Its name in snapshots.
    pub name: &'static str,
    /// What a message calls the things that it reads.
    pub noun: &'static str,
    /// Its rows of the table of facts.
    pub facts: &'static [Fact],
    /// Whether it reads nodes or ports.
    pub scope: Scope,
    /// How often its facts change.
    pub period: Period,
    /// Whether it asks by directed route, and not by LID.
    pub is_directed: bool,
    /// Whether it asks the device's firmware, by the vendor's class. All such probes together have two
    /// requests at a device at once.
    pub is_vendor: bool,
    /// Whether it waits for the other probes, because `applies` looks at their facts.
    pub is_follow_up: bool,
    /// Whether a fabric cannot be called healthy while its facts are unknown.
    pub decides_health: bool,
    /// Whether such a node or port can have its facts at all.
    pub is_offered: fn(&Subject) -> bool,
    /// Whether to ask this node or port, given what is known of it.
    pub applies: fn(&Subject, &Facts) -> bool,
    /// Chooses the first step.
    pub start: fn(&mut Visit) -> Result<Next, TargetError>,
    /// Makes the request of a step, given its destination, the port's number and the step.
    pub request: fn(Destination, u8, u32) -> Request,
    /// Turns the answer to a step into facts, and chooses the next step.
    pub absorb: fn(&mut Visit, u32, Answer) -> Result<Next, TargetError>,
    /// For the simulator: if a request is this probe's, the port that it is about, or 0 for the node.
    pub recognise: fn(&Mad) -> Option<u8>,
    /// For the simulator: fills in the response to such a request from the facts, or changes them
    /// for a Set. There is none where the simulator has a whole agent of the class.
    pub serve: Option<fn(&mut Mad, &mut Facts)>,
    /// For the simulator: if an access register is this probe's, fills it in from the facts.
    pub fill: Option<fn(&mut Register, &Facts) -> bool>,
}

/// A probe's `start`, `request` and `absorb`.
type Steps = (
    fn(&mut Visit) -> Result<Next, TargetError>,
    fn(Destination, u8, u32) -> Request,
    fn(&mut Visit, u32, Answer) -> Result<Next, TargetError>,
);

impl Probe {
    /// A probe that asks every node or port by directed route.
    pub(crate) const fn directed(
        [name, noun]: [&'static str; 2],
        facts: &'static [Fact],
        scope: Scope,
        (start, request, absorb): Steps,
    ) -> Probe {
        Probe {
            name,
            noun,
            facts,
            scope,
            period: Period::WithLink,
            is_directed: true,
            is_vendor: false,
            is_follow_up: false,
            decides_health: false,
            is_offered: |_| true,
            applies: |_, _| true,
            start,
            request,
            absorb,
            recognise: |_| None,
            serve: None,
            fill: None,
        }
    }

    /// Every probe.
    pub fn all() -> impl Iterator<Item = &'static Probe> + Clone {
        probes::ALL.iter().copied()
    }

    /// The probe that has this name.
    pub fn named(name: &str) -> Option<&'static Probe> {
        Probe::all().find(|probe| probe.name == name)
    }

    /// Whether it has anything to ask of `subject`.
    #[inline]
    pub fn is_for(&self, subject: &Subject, known: &Facts) -> bool {
        self.scope == subject.scope
            && (self.is_offered)(subject)
            && (self.applies)(subject, known)
            && !subject.skipped.contains(self)
    }
}

impl PartialEq for Probe {
    fn eq(&self, other: &Probe) -> bool {
        std::ptr::eq(self, other)
    }
}

/// Some of [all the probes](Probe::all).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, derive_more::BitOr)]
pub struct ProbeSet(u32);

impl ProbeSet {
    /// Those that are `wanted`.
    pub fn of(wanted: impl Fn(&'static Probe) -> bool) -> ProbeSet {
        const { assert!(probes::ALL.len() <= u32::BITS as usize) };
        let bits = Probe::all()
            .zip(0..)
            .map(|(it, bit)| u32::from(wanted(it)) << bit);
        ProbeSet(bits.sum())
    }

    /// Whether `probe` is one of them.
    #[inline]
    pub fn contains(self, probe: &Probe) -> bool {
        self.0 != 0
            && Probe::all()
                .zip(0..)
                .any(|(it, bit)| it == probe && self.0 >> bit & 1 == 1)
    }
}

/// What a probe does next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    /// It sends the request of this step.
    Ask(u32),
    /// Likewise, for something that the node's other ports need too. They wait for the answer, and
    /// fail if it does. Only `start` may choose this.
    AskForAll(u32),
    /// It sends two requests at once. Whichever is unanswered when it is done is abandoned.
    AskBoth(u32, u32),
    /// It waits for the other of two answers.
    Wait,
    /// It has set all the facts that the device offers.
    Done,
    /// Likewise, but it has left out a value that cannot be true, which is unknown.
    Impossible,
}

/// The node or port that is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Subject {
    /// Which of the two it is.
    pub scope: Scope,
    /// The port's number, or 0 for a node.
    pub port: u8,
    /// Whether the port has a link, or for a monitor has had one.
    pub has_link: bool,
    /// The speed of that link.
    pub speed: LinkSpeed,
    /// Its lanes, or 0.
    pub lanes: u8,
    /// Whether it is a switch, or a switch's port.
    pub is_switch: bool,
    /// Whether it is a switch's port 0 that has counters.
    pub is_enhanced: bool,
    /// Whether it should have access registers.
    pub has_registers: bool,
    /// The probes that are not wanted of it.
    pub skipped: ProbeSet,
}

impl Subject {
    /// A port of a node of this `model`, with a link of this `rate` or with none.
    #[inline]
    pub fn port(model: Model, port: u8, rate: Option<Rate>) -> Subject {
        Subject {
            scope: Scope::Port,
            port,
            has_link: rate.is_some(),
            speed: rate.map_or(LinkSpeed::Unknown, |it| it.speed),
            lanes: rate.and_then(|it| it.width.lanes()).unwrap_or(0),
            is_switch: model.is_switch,
            is_enhanced: false,
            has_registers: model.has_registers() && (1..=model.physical_ports()).contains(&port),
            skipped: ProbeSet::default(),
        }
    }

    /// Whether it is a port with an address: a switch's port 0, or an adapter's port that has a link.
    pub fn is_end_port(&self) -> bool {
        if self.is_switch {
            self.port == 0
        } else {
            self.has_link
        }
    }
}

impl From<Node<'_>> for Subject {
    #[inline]
    fn from(node: Node) -> Subject {
        let model = Model::from(node);
        Subject {
            scope: Scope::Node,
            has_registers: model.has_registers(),
            ..Subject::port(model, 0, None)
        }
    }
}

impl From<Port<'_>> for Subject {
    #[inline]
    fn from(port: Port) -> Subject {
        let rate = port.has_link().then(|| Rate::of(port));
        Subject {
            is_enhanced: port.number() == 0 && port.node().enhanced_port0(),
            ..Subject::port(port.node().into(), port.number(), rate)
        }
    }
}

/// One probe's work on one node or port.
pub struct Visit<'a> {
    /// What is read.
    pub subject: Subject,
    /// The kind of its node.
    pub model: Model,
    /// Where the facts go.
    pub facts: &'a mut Facts,
    /// What the probes have learnt of the node.
    pub memory: &'a mut Memory,
    /// What they have learnt of all nodes of some model.
    pub common: &'a mut Memory,
    /// Whether a probe that asks by LID may resort to an SMP.
    pub may_send_smps: bool,
}

/// What probes keep of one switch or adapter port, so that they ask nothing twice. It lasts from
/// sweep to sweep, until a request fails.
#[derive(Debug, Default)]
pub struct Memory(SmallVec<[Box<dyn Any + Send + Sync>; 1]>);

impl Memory {
    /// The one value of type `T`, which starts as its default.
    #[inline]
    pub fn of<T: Any + Default + Send + Sync>(&mut self) -> &mut T {
        let place = self.0.iter().position(|it| it.is::<T>());
        let place = place.unwrap_or_else(|| {
            self.0.push(Box::new(T::default()));
            self.0.len() - 1
        });
        let value = self.0[place].downcast_mut();
        value.expect("its type was just checked")
    }
}
