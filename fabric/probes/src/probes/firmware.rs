//! A node's firmware version, from Mellanox's GeneralInfo or else from its VPD.

use madrigal_classes::{BaseboardClient, VpdProbe};
use madrigal_gsi::{Destination, Request, RequestError};
use madrigal_wire::{Attribute, FirmwareVersion, GeneralInfo};

use super::link::MELLANOX_CHIP_VENDORS;
use super::serial::{DIALECTS, Vpd, is_not_offered};
use crate::{
    Answer, Fact, Facts, Next, OnChange, Period, Probe, Scope, TargetError, Type, Value, Visit,
};

/// The version of the firmware.
pub const FIRMWARE: Fact = Fact {
    on_change: OnChange::Report("firmware_changed"),
    ..Fact::new("firmware", Type::Firmware)
};

/// Reads the version of the firmware.
pub static PROBE: Probe = Probe {
    name: "firmware",
    noun: "firmware version",
    facts: &[FIRMWARE],
    scope: Scope::Node,
    period: Period::Rarely,
    is_directed: false,
    is_follow_up: false,
    decides_health: true,
    applies: |_, _| true,
    start,
    request,
    absorb,
    recognise: |mad| {
        ((mad.class(), mad.attribute_id()) == (GeneralInfo::CLASS, GeneralInfo::ID)).then_some(0)
    },
    serve: None,
};

impl Facts {
    /// The version of a node's firmware, if it is known.
    pub fn firmware(&self) -> Option<FirmwareVersion> {
        match self.get(&FIRMWARE)? {
            Value::Firmware(version) => Some(version),
            _ => None,
        }
    }
}

/// The steps before it ask for the VPD, in the two dialects.
const GENERAL_INFO: u8 = 2;

/// Why GeneralInfo had no answer. That must not pass for a node that offers no version.
#[derive(Default)]
struct Unanswered(Option<RequestError>);

fn start(visit: &mut Visit) -> Next {
    *visit.memory.of() = Unanswered(None);
    // To another maker's node, the class and attribute of GeneralInfo may mean something else.
    if visit.model.vendor_id != 0 && MELLANOX_CHIP_VENDORS.contains(&visit.model.vendor_id) {
        Next::Ask(GENERAL_INFO)
    } else {
        ask_vpd(visit)
    }
}

/// A request for VPD may count as a violation of the B_Key, so it goes only with the serial number's.
fn ask_vpd(visit: &mut Visit) -> Next {
    if visit.model.is_modern() || *visit.memory.of::<Vpd>() == Vpd::Unwanted {
        return Next::Done;
    }
    *visit.memory.of() = VpdProbe::<FirmwareVersion>::new();
    Next::AskBoth(0, 1)
}

fn request(to: Destination, _: u8, step: u8) -> Request {
    match DIALECTS.get(usize::from(step)) {
        Some(&dialect) => BaseboardClient::record_request::<FirmwareVersion>(to, dialect),
        None => Request::get::<GeneralInfo>(to),
    }
}

fn absorb(visit: &mut Visit, step: u8, answer: Answer) -> Result<Next, TargetError> {
    let version = match (step, answer) {
        (GENERAL_INFO, Ok(response)) => response.attribute::<GeneralInfo>().firmware(),
        (GENERAL_INFO, Err(error)) if error.is_refusal() => return Ok(ask_vpd(visit)),
        (GENERAL_INFO, Err(error)) if *visit.memory.of::<Vpd>() == Vpd::Given => {
            *visit.memory.of() = Unanswered(Some(error));
            return Ok(ask_vpd(visit));
        }
        // A node that answers nothing must not cost a second round of timeouts.
        (GENERAL_INFO, Err(error)) => return Err(error.into()),
        (_, answer) => match visit.memory.of::<VpdProbe<_>>().absorb(answer) {
            None => return Ok(Next::Wait),
            Some(Ok((version, _))) => version,
            Some(Err(error)) if is_not_offered(&error) => {
                let unanswered = visit.memory.of::<Unanswered>().0.take();
                return unanswered.map_or(Ok(Next::Done), |error| Err(error.into()));
            }
            Some(Err(error)) => return Err(error.into()),
        },
    };
    visit.facts.set(&FIRMWARE, Value::Firmware(version));
    Ok(Next::Done)
}
