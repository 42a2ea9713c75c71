//! A node's serial number, from the register MSGI or from the vital product data (VPD) of its baseboard agent.

use madrigal_classes::{BaseboardClient, ClassError, ClassErrorKind, VpdProbe};
use madrigal_gsi::{Request, RequestError};
use madrigal_wire::{Class, Dialect, GeneralInfo, Register, SerialNumber};

use crate::registers::{self, Contents, Reader};
use crate::{
    Answer, Fact, Facts, Next, OnChange, Period, Probe, Scope, TargetError, Type, Value, Visit,
};

/// The serial number.
pub const SERIAL: Fact = Fact {
    on_change: OnChange::Replaced,
    ..Fact::new("serial", Type::Text(SerialNumber::SIZE))
};

/// The part number, which only MSGI has.
pub const PART_NUMBER: Fact = Fact::new("part_number", Type::Text(20));

/// Asks for VPD in both dialects at once, since a node ignores the one that it does not speak.
pub static PROBE: Probe = Probe {
    name: "serial",
    noun: "serial number",
    facts: &[SERIAL, PART_NUMBER],
    scope: Scope::Node,
    period: Period::Rarely,
    is_directed: false,
    is_vendor: true,
    is_follow_up: false,
    decides_health: false,
    is_offered: |_| true,
    applies: |_, _| true,
    start,
    request: |to, _, step| match DIALECTS.get(step as usize) {
        Some(&dialect) => BaseboardClient::record_request::<SerialNumber>(to, dialect),
        None if registers::has_step(step) => registers::request::<Msgi>(to, 0, step),
        None => Request::get::<GeneralInfo>(to),
    },
    absorb,
    recognise: |mad| (mad.class() == Class::BASEBOARD).then_some(0),
    serve: None,
    fill: Some(Msgi::fill),
};

/// The most bytes of a serial number in MSGI.
pub const REGISTER_BYTES: usize = 24;

struct Msgi;

impl Reader for Msgi {
    fn query(_: u8) -> Register {
        Register::new(Register::MSGI, 0x80)
    }

    fn absorb(visit: &mut Visit, _: u8, contents: Contents) -> Next {
        if let Ok(register) = contents {
            visit
                .facts
                .set_text(&SERIAL, register.text(0..REGISTER_BYTES));
            visit
                .facts
                .set_text(&PART_NUMBER, register.text(0x20..0x34));
        }
        match visit.facts.get(&SERIAL) {
            Some(_) => Next::Done,
            None => ask_vpd(visit),
        }
    }

    fn fill(register: &mut Register, facts: &Facts) -> bool {
        if register.id() == Register::MSGI {
            facts.put_text(&SERIAL, register, 0);
            facts.put_text(&PART_NUMBER, register, 0x20);
        }
        register.id() == Register::MSGI
    }
}

impl Facts {
    /// A node's serial number, if it is known.
    pub fn serial(&self) -> Option<SerialNumber> {
        let Value::Text(text) = self.get(&SERIAL)? else {
            return None;
        };
        let mut serial = SerialNumber::default();
        let start = serial.bytes_mut().get_mut(..text.len())?;
        start.copy_from_slice(&text);
        Some(serial)
    }
}

/// The dialects, by the steps that ask in them.
pub(super) const DIALECTS: [Dialect; 2] = [Dialect::GetSet, Dialect::Send];

/// A modern device should have no VPD, and may ignore the question. So another follows, which it does
/// answer, and that ends the wait.
const FOLLOWER: u32 = 2;

/// How far the sweep has got with the node's VPD.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Vpd {
    /// The sweep does not read serial numbers, and so asks for no VPD at all.
    #[default]
    Unwanted,
    Asked,
    Given,
}

fn start(visit: &mut Visit) -> Result<Next, TargetError> {
    match visit.subject.has_registers {
        true => registers::start::<Msgi>(visit),
        false => Ok(ask_vpd(visit)),
    }
}

fn ask_vpd(visit: &mut Visit) -> Next {
    *visit.memory.of() = Vpd::Asked;
    *visit.memory.of() = VpdProbe::<SerialNumber>::new();
    Next::AskBoth(0, if visit.model.is_modern() { FOLLOWER } else { 1 })
}

fn absorb(visit: &mut Visit, step: u32, answer: Answer) -> Result<Next, TargetError> {
    if registers::has_step(step) {
        return registers::absorb::<Msgi>(visit, step, answer);
    }
    if visit.model.is_modern() {
        match answer {
            Err(error) if error.is_refusal() => {}
            Err(_) if step != FOLLOWER => return Ok(Next::Wait),
            Err(error) => return Err(error.into()),
            Ok(_) if step == FOLLOWER => {}
            answer => {
                let serial: SerialNumber = BaseboardClient::record_from(answer)?;
                visit.facts.set(&SERIAL, Value::text(serial.bytes()));
            }
        }
        return Ok(Next::Done);
    }
    match visit.memory.of::<VpdProbe<SerialNumber>>().absorb(answer) {
        None => return Ok(Next::Wait),
        Some(Ok((serial, _))) => {
            *visit.memory.of() = Vpd::Given;
            visit.facts.set(&SERIAL, Value::text(serial.bytes()));
        }
        Some(Err(error)) if is_not_offered(&error) => {}
        Some(Err(error)) => return Err(error.into()),
    }
    Ok(Next::Done)
}

/// Most recent hardware has no baseboard agent, and says so. That is an answer.
pub(super) fn is_not_offered(error: &ClassError) -> bool {
    let status = error.request().and_then(RequestError::status);
    matches!(error.kind(), ClassErrorKind::Refused(_))
        || status.is_some_and(|status| status.is_unsupported())
}
