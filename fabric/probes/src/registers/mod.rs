//! What the probes of access registers share: the choice of a transport, and the way to name a port.
//!
//! A port is first named by its InfiniBand number. No open tool does that, so a device that refuses it
//! is asked again by its local port.

mod device;
mod port_map;

use madrigal_classes::{RegisterClient, RegisterRefusal, RegisterTransport};
use madrigal_gsi::{Destination, Request};
use madrigal_wire::{GeneralInfo, Register};

use crate::{Answer, Cause, Fact, Facts, Next, Period, Probe, Scope, TargetError, Visit};
use device::Common;
pub(crate) use device::Device;
pub use port_map::INFINIBAND_PORT;
use port_map::{PortMap, Search};

/// A register, or why the device does not offer it.
pub(crate) type Contents<'a> = Result<&'a Register, RegisterRefusal>;

/// The part of a probe that knows its registers. It numbers its steps from 0.
pub(crate) trait Reader {
    /// The query of a step, without the port. It is at most one block long.
    fn query(step: u8) -> Register;

    /// Turns the answer to a step into facts. It goes on with [`Next::Ask`], or ends.
    fn absorb(visit: &mut Visit, step: u8, contents: Contents) -> Next;

    /// For the simulator: if `register` is one of its own, fills it in from the facts.
    fn fill(register: &mut Register, facts: &Facts) -> bool;
}

/// The probe of every node or port that has access registers.
pub(crate) const fn probe<R: Reader>(
    [name, noun]: [&'static str; 2],
    facts: &'static [Fact],
    scope: Scope,
    period: Period,
) -> Probe {
    Probe {
        name,
        noun,
        facts,
        scope,
        period,
        is_directed: false,
        is_vendor: true,
        is_follow_up: false,
        decides_health: false,
        is_offered: |subject| subject.has_registers,
        // An adapter is asked through the link of the port in question.
        applies: |subject, _| subject.scope == Scope::Node || subject.has_link || subject.is_switch,
        start: start::<R>,
        request: request::<R>,
        absorb: absorb::<R>,
        recognise: |_| None,
        serve: None,
        fill: Some(R::fill),
    }
}

/// A request on the way to the register of one of a reader's steps.
#[derive(Clone, Copy, Default)]
struct Step {
    own: u8,
    /// There is none for GeneralInfo.
    transport: Option<RegisterTransport>,
    /// Whether it asks PLIB about the local port.
    is_search: bool,
    /// Whether the device has refused the InfiniBand port.
    is_fallback: bool,
    /// It is 0 where the InfiniBand port is named.
    local_port: u8,
    busy_answers: u8,
}

/// Is set in all these steps, so that a probe can have others of its own.
const MARK: u32 = 1 << 31;

/// Whether [`request`] and [`absorb`] take this step.
pub(crate) fn has_step(step: u32) -> bool {
    step & MARK != 0
}

impl From<Step> for u32 {
    fn from(step: Step) -> u32 {
        let transport = step.transport.map_or(3, |it| it as u8);
        let flags = transport | u8::from(step.is_search) << 2 | u8::from(step.is_fallback) << 3;
        MARK | u32::from_le_bytes([step.own, step.local_port, step.busy_answers, flags])
    }
}

impl From<u32> for Step {
    fn from(packed: u32) -> Step {
        let [own, local_port, busy_answers, flags] = packed.to_le_bytes();
        Step {
            own,
            transport: RegisterTransport::ALL.get(usize::from(flags & 3)).copied(),
            is_search: flags & 4 != 0,
            is_fallback: flags & 8 != 0,
            local_port,
            busy_answers,
        }
    }
}

impl Step {
    fn query<R: Reader>(self, port: u8) -> Register {
        let query = if self.is_search {
            PortMap::query()
        } else {
            R::query(self.own)
        };
        match self.local_port {
            0 if takes_either_port(&query) => {
                (query.with(Register::PORT, port.into())).with(Register::IS_INFINIBAND_PORT, 1)
            }
            0 => query,
            local => query.with(Register::PORT, local.into()),
        }
    }
}

fn takes_either_port(query: &Register) -> bool {
    [Register::PDDR, Register::PPCNT].contains(&query.id())
}

pub(crate) fn start<R: Reader>(visit: &mut Visit) -> Result<Next, TargetError> {
    ask::<R>(visit, 0, false)
}

pub(crate) fn request<R: Reader>(to: Destination, port: u8, step: u32) -> Request {
    let step = Step::from(step);
    match step.transport {
        Some(transport) => transport.request(to, &step.query::<R>(port), 0),
        None => Request::get::<GeneralInfo>(to),
    }
}

/// Chooses the next request that the reader's step `own` needs.
fn ask<R: Reader>(visit: &mut Visit, own: u8, is_fallback: bool) -> Result<Next, TargetError> {
    let mut step = Step {
        own,
        is_fallback,
        ..Step::default()
    };
    let Some(device) = Device::of(visit).transpose()? else {
        return Ok(Next::AskForAll(step.into()));
    };
    let (query, port) = (R::query(own), visit.subject.port);
    let common = visit.common.of::<Common>();
    let has_refused =
        is_fallback || common.takes_infiniband_ports.get(&device.kind) == Some(&false);
    if let Err(refusal) = common.refusals.transport(device.kind, &query) {
        return conclude::<R>(visit, own, Err(refusal));
    }
    let is_for_label = query.id() == Register::PLLP;
    if is_for_label || (has_refused && takes_either_port(&query)) {
        let last = visit.model.last_local_port();
        let search = match visit.model.is_switch {
            true => device.map(visit, is_for_label).search(port, last),
            false => Search::Found(port),
        };
        (step.local_port, step.is_search) = match search {
            Search::Found(local) => (local, false),
            Search::Ask(local) => (local, true),
            Search::Absent => return conclude::<R>(visit, own, Err(RegisterRefusal::Index)),
        };
    }
    let refusals = &visit.common.of::<Common>().refusals;
    match refusals.transport(device.kind, &step.query::<R>(port)) {
        Ok(RegisterTransport::SmpTlv) if !visit.may_send_smps => {
            conclude::<R>(visit, own, Err(RegisterRefusal::Transport))
        }
        Ok(transport) => {
            step.transport = Some(transport);
            Ok(Next::Ask(step.into()))
        }
        Err(refusal) => conclude::<R>(visit, own, Err(refusal)),
    }
}

fn conclude<R: Reader>(
    visit: &mut Visit,
    own: u8,
    contents: Contents,
) -> Result<Next, TargetError> {
    match R::absorb(visit, own, contents) {
        Next::Ask(next) => ask::<R>(visit, next as u8, false),
        end => Ok(end),
    }
}

pub(crate) fn absorb<R: Reader>(
    visit: &mut Visit,
    step: u32,
    answer: Answer,
) -> Result<Next, TargetError> {
    let mut step = Step::from(step);
    let (Some(transport), Some(Ok(device))) = (step.transport, Device::of(visit)) else {
        Device::absorb(visit, answer);
        return ask::<R>(visit, step.own, false);
    };
    let query = step.query::<R>(visit.subject.port);
    let contents = transport.contents(&query, answer)?;
    let contents = contents.map(|bytes| Register::from_bytes(query.id(), bytes.into()));
    let common = visit.common.of::<Common>();
    match contents {
        Err(refusal @ RegisterRefusal::Busy) => {
            step.busy_answers += 1;
            let has_given_up = TargetError::Other(Cause::Failed(refusal.to_string().into()));
            let again = (step.busy_answers < RegisterClient::BUSY_TRIES).then_some(step.into());
            return again.map(Next::Ask).ok_or(has_given_up);
        }
        Err(refusal)
            if common
                .refusals
                .note(device.kind, (transport, query.id()), refusal) => {}
        _ if step.is_search => {
            let is_for_label = R::query(step.own).id() == Register::PLLP;
            device
                .map(visit, is_for_label)
                .note(step.local_port, contents.as_ref().ok());
        }
        _ => {
            let is_by_infiniband_port = takes_either_port(&query) && step.local_port == 0;
            let habits = &mut common.takes_infiniband_ports;
            // Firmware that does not know the choice reads a local port, and may say so.
            let is_taken = contents
                .as_ref()
                .is_ok_and(|it| it.get(Register::IS_INFINIBAND_PORT) == 1);
            if is_by_infiniband_port
                && !is_taken
                && (contents.is_ok() || habits.get(&device.kind) != Some(&true))
            {
                return ask::<R>(visit, step.own, true);
            }
            if contents.is_ok() && (is_by_infiniband_port || step.is_fallback) {
                habits.entry(device.kind).or_insert(is_by_infiniband_port);
            }
            return conclude::<R>(visit, step.own, contents.as_ref().map_err(|it| *it));
        }
    }
    ask::<R>(visit, step.own, step.is_fallback)
}

/// The query of the first `length` bytes of a page of PDDR.
pub(crate) fn page(number: u32, length: usize) -> Register {
    Register::new(Register::PDDR, length).with(Register::PAGE, number)
}

pub(crate) fn is_page(register: &Register, number: u32) -> bool {
    register.id() == Register::PDDR && register.get(Register::PAGE) == number
}

/// The query of the first `length` bytes of a group of PPCNT.
pub(crate) fn group(number: u32, length: usize) -> Register {
    Register::new(Register::PPCNT, length).with(Register::GROUP, number)
}

pub(crate) fn is_group(register: &Register, number: u32) -> bool {
    register.id() == Register::PPCNT && register.get(Register::GROUP) == number
}
