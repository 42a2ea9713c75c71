//! The 22 standard counters of a port, from PortCounters and PortCountersExtended.

use madrigal_classes::{CounterReading, PerfClient};
use madrigal_gsi::{Destination, Request};
use madrigal_wire::{
    Attribute, Counter, CounterSet, Mad, PerfCapabilities, PortCounters, PortCountersExtended,
};

use crate::{
    Answer, Fact, Limit, Metric, Next, OnChange, Period, Probe, Scope, TargetError, Type, Visit,
};

/// The data counters count words.
pub const BYTES_PER_WORD: u64 = 4;

/// Reads the counters of a port, and resets none. Of an adapter, only the ports that have a link can be asked.
pub static PROBE: Probe = Probe {
    name: "counters",
    noun: "counters",
    facts: &FACTS,
    scope: Scope::Port,
    period: Period::Always,
    is_directed: false,
    is_vendor: false,
    is_follow_up: false,
    decides_health: true,
    is_offered: |port| port.port != 0 || port.is_enhanced,
    applies: |port, _| port.has_link || port.is_switch,
    start: |visit| Ok(start(visit)),
    request,
    absorb,
    recognise,
    serve: None,
    fill: None,
};

static FACTS: [Fact; Counter::COUNT] = {
    let mut facts = [Fact::new("", Type::Count); Counter::COUNT];
    let mut index = 0;
    while index < Counter::COUNT {
        facts[index] = fact(Counter::ALL[index]);
        index += 1;
    }
    facts
};

const fn fact(counter: Counter) -> Fact {
    let mut fact = Fact::new(counter.name(), Type::Count);
    fact.counter = Some(counter);
    let (name, help) = match counter {
        Counter::PortXmitData => (
            "madrigal_port_transmit_bytes_total",
            "Data sent, headers included.",
        ),
        Counter::PortRcvData => (
            "madrigal_port_receive_bytes_total",
            "Data received, headers included.",
        ),
        Counter::PortXmitPkts => ("madrigal_port_transmit_packets_total", "Packets sent."),
        Counter::PortRcvPkts => ("madrigal_port_receive_packets_total", "Packets received."),
        Counter::PortXmitWait => (
            "madrigal_port_transmit_wait_ticks_total",
            "Ticks in which the port had data but could not send.",
        ),
        _ if CounterSet::ERRORS.contains(counter) => (
            "madrigal_port_errors_total",
            "An error counter, once it has been above 0.",
        ),
        _ => return fact,
    };
    let mut metric = Metric::new(name, help);
    if matches!(counter, Counter::PortXmitData | Counter::PortRcvData) {
        fact.unit = "words of 4 bytes";
        metric.scale = BYTES_PER_WORD;
    }
    if CounterSet::ERRORS.contains(counter) {
        fact.limit = Some(Limit::errors(most_errors(counter)));
        fact.on_change = OnChange::ErrorsGrown;
        metric.is_shared = true;
    }
    fact.metric = Some(metric);
    fact
}

const fn most_errors(counter: Counter) -> f64 {
    match counter {
        // A few of these come with every reboot or pulled cable. More point to the link itself.
        Counter::LinkDownedCounter => 9.0,
        Counter::SymbolErrorCounter
        | Counter::LinkErrorRecoveryCounter
        | Counter::PortRcvErrors
        | Counter::LocalLinkIntegrityErrors
        | Counter::ExcessiveBufferOverrunErrors => 10.0,
        // The others also count the effects of what happens elsewhere.
        _ => 100.0,
    }
}

const CAPABILITIES: u32 = 0;
const NARROW: u32 = 1;
const WIDE: u32 = 2;

fn start(visit: &mut Visit) -> Next {
    match *visit.memory.of::<Option<PerfCapabilities>>() {
        Some(capabilities) => {
            *visit.facts.counters_mut() = CounterReading::new(capabilities);
            next(visit.facts.counters_mut())
        }
        None => Next::AskForAll(CAPABILITIES),
    }
}

#[inline]
fn next(reading: &CounterReading) -> Next {
    if reading.is_complete() {
        Next::Done
    } else if (reading.missing() & reading.wide()) == reading.missing() {
        Next::Ask(WIDE)
    } else {
        Next::Ask(NARROW)
    }
}

fn request(to: Destination, port: u8, step: u32) -> Request {
    match step {
        CAPABILITIES => PerfClient::capabilities_request(to),
        NARROW => PerfClient::port_request::<PortCounters>(to, port),
        _ => PerfClient::port_request::<PortCountersExtended>(to, port),
    }
}

fn absorb(visit: &mut Visit, step: u32, answer: Answer) -> Result<Next, TargetError> {
    if step == CAPABILITIES {
        *visit.memory.of() = Some(PerfClient::capabilities_from(answer)?);
        return Ok(start(visit));
    }
    let reading = visit.facts.counters_mut();
    // Some agents have nothing to say of a port with no link.
    if !visit.subject.has_link && answer.as_ref().is_err_and(|it| it.is_refusal()) {
        *reading = CounterReading::default();
        return Ok(Next::Done);
    }
    reading.absorb(answer?);
    Ok(next(reading))
}

fn recognise(mad: &Mad) -> Option<u8> {
    let is_counters = [PortCounters::ID, PortCountersExtended::ID].contains(&mad.attribute_id());
    (mad.class() == PortCounters::CLASS && is_counters)
        .then(|| mad.attribute::<PortCounters>().port_select())
}
