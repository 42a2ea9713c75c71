//! Clearing a port's error counters. It is no probe of the table, since it writes.

use madrigal_classes::PerfClient;
use madrigal_gsi::{Destination, Request};
use madrigal_wire::{
    Counter, CounterSet, Method, PerfCapabilities, PortCounters, PortCountersExtended,
};

use crate::probes::{counters, error_details};
use crate::{Answer, Next, Probe, TargetError, Visit};

/// Clears every error counter at both widths, and then the causes of the errors. Traffic is left alone.
pub static RESET_ERRORS: Probe = Probe {
    start: |visit| Ok(start(visit)),
    request,
    absorb,
    ..counters::PROBE
};

/// The low byte of a step. The rest has a bit for each counter to clear.
const CAPABILITIES: u8 = 0;
const NARROW: u8 = 1;
const WIDE: u8 = 2;
const RECEIVE_DETAILS: u8 = 3;
const DISCARD_DETAILS: u8 = 4;

fn ask(kind: u8, offered: CounterSet) -> Next {
    let bits = (offered & CounterSet::ERRORS)
        .iter()
        .map(|it| 0x100 << it.index());
    Next::Ask(u32::from(kind) + bits.sum::<u32>())
}

fn start(visit: &mut Visit) -> Next {
    match *visit.memory.of::<Option<PerfCapabilities>>() {
        Some(capabilities) => ask(NARROW, capabilities.narrow_counters()),
        None => Next::AskForAll(CAPABILITIES.into()),
    }
}

fn request(to: Destination, port: u8, step: u32) -> Request {
    let selected = Counter::ALL
        .iter()
        .copied()
        .filter(|it| step & (0x100 << it.index()) != 0);
    let mut request = match step as u8 {
        CAPABILITIES => return PerfClient::capabilities_request(to),
        NARROW => {
            let mut request = PerfClient::port_request::<PortCounters>(to, port);
            request
                .mad_mut()
                .attribute_mut::<PortCounters>()
                .select(selected.collect());
            request
        }
        WIDE => {
            let mut request = PerfClient::port_request::<PortCountersExtended>(to, port);
            request
                .mad_mut()
                .attribute_mut::<PortCountersExtended>()
                .select(selected.collect());
            request
        }
        RECEIVE_DETAILS => error_details::select_all(&error_details::RECEIVE, to, port),
        _ => error_details::select_all(&error_details::DISCARD, to, port),
    };
    request.mad_mut().set_method(Method::SET);
    request
}

fn absorb(visit: &mut Visit, step: u32, answer: Answer) -> Result<Next, TargetError> {
    let kind = step as u8;
    if kind == CAPABILITIES {
        *visit.memory.of() = Some(PerfClient::capabilities_from(answer)?);
        return Ok(start(visit));
    }
    // The details are optional.
    if !(kind >= RECEIVE_DETAILS && answer.as_ref().is_err_and(|it| it.is_refusal())) {
        answer?;
    }
    let capabilities = visit
        .memory
        .of::<Option<PerfCapabilities>>()
        .unwrap_or_default();
    let wide = capabilities.extended_counters() & CounterSet::ERRORS;
    Ok(match kind {
        NARROW if !wide.is_empty() => ask(WIDE, wide),
        NARROW | WIDE => Next::Ask(RECEIVE_DETAILS.into()),
        RECEIVE_DETAILS => Next::Ask(DISCARD_DETAILS.into()),
        _ => Next::Done,
    })
}
