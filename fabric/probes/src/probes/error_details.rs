//! Why a port's packets were bad or were dropped, from PortRcvErrorDetails and
//! PortXmitDiscardDetails. Both are optional, and laid out as `perfquery -E` and `-D` read them.

use madrigal_classes::PerfClient;
use madrigal_gsi::{Destination, Request};
use madrigal_wire::Counter::{self, PortRcvErrors, PortRcvSwitchRelayErrors, PortXmitDiscards};
use madrigal_wire::{Attribute, Mad, Method, layout};

use crate::{
    Answer, Fact, Facts, Metric, Next, OnChange, Period, Probe, Scope, Subject, TargetError, Type,
    Value, Visit,
};

layout! {
    /// The port and the counters to clear. Each counter follows in 16 bits.
    struct PortRcvErrorDetails[4]: PERFORMANCE 0x0015 {
        port_select: u8 = 8, 8;
        counter_select: u16 = 16, 16;
    }
}

layout! {
    /// It begins in the same way.
    struct PortXmitDiscardDetails[4]: PERFORMANCE 0x0016 {}
}

/// One of the two attributes, with its counters in their order on the wire.
trait Details: Attribute + Default + Send + Sync + 'static {
    const FACTS: &'static [Fact];
}

impl Details for PortRcvErrorDetails {
    const FACTS: &'static [Fact] = &[
        detail("PortLocalPhysicalErrors", &[PortRcvErrors]),
        detail("PortMalformedPktErrors", &[PortRcvErrors]),
        detail("PortBufferOverrunErrors", &[PortRcvErrors]),
        detail("PortDLIDMappingErrors", &[PortRcvSwitchRelayErrors]),
        detail("PortVLMappingErrors", &[PortRcvSwitchRelayErrors]),
        detail("PortLoopingErrors", &[PortRcvSwitchRelayErrors]),
    ];
}

impl Details for PortXmitDiscardDetails {
    const FACTS: &'static [Fact] = &[
        detail("PortInactiveDiscards", &[PortXmitDiscards]),
        detail("PortNeighborMTUDiscards", &[PortXmitDiscards]),
        detail("PortSwLifetimeLimitDiscards", &[PortXmitDiscards]),
        detail("PortSwHOQLifetimeLimitDiscards", &[PortXmitDiscards]),
    ];
}

/// Reads the causes of a port's receive errors.
pub static RECEIVE: Probe =
    probe::<PortRcvErrorDetails>("receive_errors", "receive errors' causes");

/// Reads the causes of a port's discards.
pub static DISCARD: Probe = probe::<PortXmitDiscardDetails>("discards", "discards' causes");

const fn detail(name: &'static str, total: &'static [Counter]) -> Fact {
    let help = "A cause of receive errors or discards, on a port that has any.";
    Fact {
        maximum: Some(u16::MAX as u64),
        part_of: total,
        metric: Some(Metric {
            is_shared: true,
            ..Metric::new("madrigal_port_error_details_total", help)
        }),
        on_change: OnChange::ErrorsGrown,
        ..Fact::new(name, Type::Count)
    }
}

const fn probe<A: Details>(name: &'static str, noun: &'static str) -> Probe {
    Probe {
        name,
        noun,
        facts: A::FACTS,
        scope: Scope::Port,
        period: Period::Always,
        is_directed: false,
        is_vendor: false,
        is_follow_up: true,
        // The totals have the limits.
        decides_health: false,
        is_offered: |_| true,
        applies: has_errors::<A>,
        start: |visit| Ok(start::<A>(visit)),
        request: request::<A>,
        absorb: absorb::<A>,
        recognise: recognise::<A>,
        serve: Some(serve::<A>),
        fill: None,
    }
}

fn has_errors<A: Details>(_: &Subject, known: &Facts) -> bool {
    let mut totals = A::FACTS.iter().flat_map(|fact| fact.part_of);
    known
        .counters()
        .is_some_and(|counters| totals.any(|&total| counters.get(total) > Some(0)))
}

/// Is kept once an agent has refused the attribute, so that its other ports are not asked.
#[derive(Default)]
struct Refused<A>(Option<A>);

fn start<A: Details>(visit: &mut Visit) -> Next {
    match visit.memory.of::<Refused<A>>().0 {
        Some(_) => Next::Done,
        None => Next::Ask(0),
    }
}

fn request<A: Details>(to: Destination, port: u8, _: u32) -> Request {
    PerfClient::port_request::<A>(to, port)
}

/// The request of one of the two probes, with all its counters selected.
pub(crate) fn select_all(probe: &Probe, to: Destination, port: u8) -> Request {
    let mut request = (probe.request)(to, port, 0);
    let selection: &mut PortRcvErrorDetails = request.mad_mut().data_as_mut();
    selection.set_counter_select((1 << probe.facts.len()) - 1);
    request
}

fn absorb<A: Details>(visit: &mut Visit, _: u32, answer: Answer) -> Result<Next, TargetError> {
    if answer.as_ref().is_err_and(|error| error.is_refusal()) {
        *visit.memory.of() = Refused(Some(A::default()));
        return Ok(Next::Done);
    }
    let (counts, _) = answer?.mad().data()[size_of::<A>()..].as_chunks();
    for (fact, &count) in A::FACTS.iter().zip(counts) {
        let count = u16::from_be_bytes(count);
        visit.facts.set(fact, Value::Count(count.into()));
    }
    Ok(Next::Done)
}

fn recognise<A: Details>(mad: &Mad) -> Option<u8> {
    let is_ours = (mad.class(), mad.attribute_id()) == (A::CLASS, A::ID);
    is_ours.then(|| mad.data_as::<PortRcvErrorDetails>().port_select())
}

fn serve<A: Details>(mad: &mut Mad, facts: &mut Facts) {
    let selected = mad.data_as::<PortRcvErrorDetails>().counter_select();
    let is_set = mad.method() == Method::SET;
    let (counts, _) = mad.data_mut()[size_of::<A>()..].as_chunks_mut();
    for (bit, (fact, bytes)) in A::FACTS.iter().zip(counts).enumerate() {
        if is_set && selected >> bit & 1 == 1 {
            facts.set(fact, Value::Count(0));
        }
        let count = facts.get(fact).and_then(|value| value.as_count());
        *bytes = (count.unwrap_or(0) as u16).to_be_bytes();
    }
}
