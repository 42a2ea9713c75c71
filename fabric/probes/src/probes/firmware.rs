//! A node's firmware and uptime, from Mellanox's GeneralInfo. Without that, the version is in its VPD.

use madrigal_classes::{BaseboardClient, VpdProbe};
use madrigal_gsi::{Destination, Request, RequestError};
use madrigal_wire::{Attribute, FirmwareVersion, GeneralInfo, Register};

use super::link::MELLANOX_CHIP_VENDORS;
use super::serial::{DIALECTS, Vpd, is_not_offered};
use crate::registers::Device;
use crate::{
    Answer, Fact, Facts, Next, OnChange, Period, Probe, Scope, TargetError, Type, Value, Visit,
};

/// The version of the firmware.
pub const FIRMWARE: Fact = Fact {
    on_change: OnChange::Report("firmware_changed"),
    ..Fact::new("firmware", Type::Firmware)
};

/// The parameter-set id, which names the board and the firmware that is built for it.
pub const PSID: Fact = Fact::new("psid", Type::Text(16));

/// The time since the device started.
pub const UPTIME: Fact = Fact {
    unit: "s",
    on_change: OnChange::Restarted,
    maximum: Some(u32::MAX as u64),
    ..Fact::new("uptime_seconds", Type::Count).with_metric(
        "madrigal_node_uptime_seconds",
        "The time since the device started, when it was last read.",
    )
};

/// Reads all three in one request.
pub static PROBE: Probe = Probe {
    name: "firmware",
    noun: "firmware version",
    facts: &[FIRMWARE, PSID, UPTIME],
    scope: Scope::Node,
    period: Period::Slowly,
    is_directed: false,
    is_vendor: true,
    is_follow_up: false,
    decides_health: true,
    is_offered: |_| true,
    applies: |_, _| true,
    start,
    request,
    absorb,
    recognise: |mad| {
        ((mad.class(), mad.attribute_id()) == (GeneralInfo::CLASS, GeneralInfo::ID)).then_some(0)
    },
    serve: None,
    fill: Some(fill_mgir),
};

/// For the simulator: puts into `info` what the vendor agent does not know.
pub fn fill(info: &mut GeneralInfo, facts: &Facts) {
    let mut psid = Register::new(Register::MGIR, 16);
    facts.put_text(&PSID, &mut psid, 0);
    info.set_psid(psid.bytes().try_into().unwrap_or_default());
    info.set_uptime(facts.number(&UPTIME).unwrap_or(0.0) as u32);
}

/// MGIR begins with the same bytes as GeneralInfo.
fn fill_mgir(register: &mut Register, facts: &Facts) -> bool {
    if let (Register::MGIR, Some(version)) = (register.id(), facts.firmware()) {
        let mut info = GeneralInfo::default();
        fill(&mut info, facts);
        info.set_extended_major(version.major);
        info.set_extended_minor(version.minor);
        info.set_extended_sub_minor(version.sub_minor);
        register.put(0, info.bytes());
    }
    register.id() == Register::MGIR
}

fn take(info: &GeneralInfo, facts: &mut Facts) -> Next {
    facts.set(&FIRMWARE, Value::Firmware(info.firmware()));
    facts.set_text(&PSID, info.psid().trim_ascii());
    if info.uptime() != 0 {
        facts.set(&UPTIME, Value::Count(info.uptime().into()));
    }
    Next::Done
}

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
const GENERAL_INFO: u32 = 2;

/// Why GeneralInfo had no answer. That must not pass for a node that offers no version.
#[derive(Default)]
struct Unanswered(Option<RequestError>);

fn start(visit: &mut Visit) -> Result<Next, TargetError> {
    // The probes of its registers need the same answer.
    if visit.subject.has_registers {
        return Ok(match Device::of(visit).transpose()? {
            Some(device) => device.info.map_or(Next::Done, |it| take(&it, visit.facts)),
            None => Next::AskForAll(GENERAL_INFO),
        });
    }
    *visit.memory.of() = Unanswered(None);
    // To another maker's node, the class and attribute of GeneralInfo may mean something else.
    let vendor = visit.model.vendor_id;
    Ok(
        match vendor != 0 && MELLANOX_CHIP_VENDORS.contains(&vendor) {
            true => Next::Ask(GENERAL_INFO),
            false => ask_vpd(visit),
        },
    )
}

/// A request for VPD may count as a violation of the B_Key, so it goes only with the serial number's.
fn ask_vpd(visit: &mut Visit) -> Next {
    if visit.model.is_modern() || *visit.memory.of::<Vpd>() == Vpd::Unwanted {
        return Next::Done;
    }
    *visit.memory.of() = VpdProbe::<FirmwareVersion>::new();
    Next::AskBoth(0, 1)
}

fn request(to: Destination, _: u8, step: u32) -> Request {
    match DIALECTS.get(step as usize) {
        Some(&dialect) => BaseboardClient::record_request::<FirmwareVersion>(to, dialect),
        None => Request::get::<GeneralInfo>(to),
    }
}

fn absorb(visit: &mut Visit, step: u32, answer: Answer) -> Result<Next, TargetError> {
    if visit.subject.has_registers {
        Device::absorb(visit, answer);
        return start(visit);
    }
    let version = match (step, answer) {
        (GENERAL_INFO, Ok(response)) => return Ok(take(response.attribute(), visit.facts)),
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
