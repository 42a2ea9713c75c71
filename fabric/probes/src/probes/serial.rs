//! A node's serial number, from the vital product data (VPD) of its baseboard agent.

use madrigal_classes::{BaseboardClient, ClassError, ClassErrorKind, VpdProbe};
use madrigal_gsi::RequestError;
use madrigal_wire::{Class, Dialect, SerialNumber};

use crate::{
    Answer, Fact, Facts, Next, OnChange, Period, Probe, Scope, TargetError, Type, Value, Visit,
};

/// The serial number.
pub const SERIAL: Fact = Fact {
    on_change: OnChange::Replaced,
    ..Fact::new("serial", Type::Text(SerialNumber::SIZE))
};

/// Asks in both dialects at once, since a node ignores the one that it does not speak.
pub static PROBE: Probe = Probe {
    name: "serial",
    noun: "serial number",
    facts: &[SERIAL],
    scope: Scope::Node,
    period: Period::Rarely,
    is_directed: false,
    is_follow_up: false,
    decides_health: false,
    applies: |_, _| true,
    start: |visit| {
        *visit.memory.of() = VpdProbe::<SerialNumber>::new();
        Next::AskBoth(0, 1)
    },
    request: |to, _, step| {
        BaseboardClient::record_request::<SerialNumber>(to, DIALECTS[usize::from(step)])
    },
    absorb,
    recognise: |mad| (mad.class() == Class::BASEBOARD).then_some(0),
    serve: None,
};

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

/// Whether the node has given its serial number, and so has VPD worth asking for.
#[derive(Default)]
pub(super) struct HasVpd(pub bool);

fn absorb(visit: &mut Visit, _: u8, answer: Answer) -> Result<Next, TargetError> {
    match visit.memory.of::<VpdProbe<SerialNumber>>().absorb(answer) {
        None => return Ok(Next::Wait),
        Some(Ok((serial, _))) => {
            *visit.memory.of() = HasVpd(true);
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
