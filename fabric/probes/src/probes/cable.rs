//! The cable or module in a port, from page 3 of PDDR.

use std::ops::Range;

use madrigal_wire::{Bits, Register};

use super::optics;
use crate::registers::{self, Contents, Reader};
use crate::{Codes, Fact, Facts, Next, OnChange, Period, Probe, Scope, Type, Value, Visit};

/// Copper, an active cable or an optical module.
pub const TYPE: Fact = Fact::new("cable_type", Type::Code(&TYPES));
/// Its maker.
pub const VENDOR: Fact = Fact::new("cable_vendor", Type::Text(16));
/// Its part number.
pub const PART_NUMBER: Fact = Fact::new("cable_part_number", Type::Text(16));
/// Its serial number.
pub const SERIAL: Fact = Fact {
    on_change: OnChange::Report("cable_replaced"),
    ..Fact::new("cable_serial", Type::Text(16))
};
/// Its length. A module with a separate fibre knows none.
pub const LENGTH: Fact = Fact {
    unit: "m",
    ..Fact::new("cable_length_metres", Type::Number)
};

/// The types, by their numbers in the register.
pub static TYPES: Codes = Codes(&[
    (ACTIVE, "active cable"),
    (2, "optical module"),
    (PASSIVE, "passive copper"),
]);
/// The type of a cable with optics or amplifiers in its ends.
pub const ACTIVE: u16 = 1;
/// The type of a cable that measures nothing.
pub const PASSIVE: u16 = 3;
const EMPTY: u16 = 4;

/// One answer brings what the cable is and what it measures.
pub static PROBE: Probe = Probe {
    decides_health: true,
    ..registers::probe::<Module>(["cable", "cable"], &FACTS, Scope::Port, Period::Slowly)
};

static FACTS: [Fact; 11] = [
    TYPE,
    VENDOR,
    PART_NUMBER,
    SERIAL,
    LENGTH,
    optics::TEMPERATURE,
    optics::RECEIVED,
    optics::SENT,
    optics::TEMPERATURE_LEVELS,
    optics::RECEIVED_LEVELS,
    optics::SENT_LEVELS,
];

const PAGE: u32 = 3;
const TECHNOLOGY: Bits = Bits::new(8, 31, 24);
const KIND: Bits = Bits::new(0x0c, 31, 28);
const METRES: Bits = Bits::new(0x0c, 23, 16);
const FORM: Bits = Bits::new(0x0c, 15, 8);
const TEXTS: [(&Fact, Range<usize>); 3] = [
    (&VENDOR, 0x1c..0x2c),
    (&PART_NUMBER, 0x2c..0x3c),
    (&SERIAL, 0x44..0x54),
];

/// The forms that follow CMIS, which gives a length as six bits times one of these tenths of a metre.
const CMIS_FORMS: [u32; 5] = [7, 5, 6, 8, 10];
const CMIS_STEPS: [u32; 4] = [1, 10, 100, 1000];

/// The second step asks for whole dBm, to learn whether the first was given microwatts.
const PLAIN: u8 = 1;

/// The first answers of the ports that wait for their second.
#[derive(Default)]
struct Module(Vec<(u8, Register)>);

impl Reader for Module {
    fn query(step: u8) -> Register {
        registers::page(PAGE, 0xa8).with(optics::IN_MICROWATTS, (step != PLAIN).into())
    }

    fn absorb(visit: &mut Visit, step: u8, contents: Contents) -> Next {
        let (port, waiting) = (visit.subject.port, &mut visit.memory.of::<Module>().0);
        let first = waiting.extract_if(.., |it| it.0 == port).last();
        let page = match contents {
            Ok(page) if page.get(KIND) != u32::from(EMPTY) => page,
            _ => return Next::Done,
        };
        // The cable may have been replaced in between.
        let first = first
            .map(|it| it.1)
            .filter(|it| it.text(TEXTS[2].1.clone()) == page.text(TEXTS[2].1.clone()));
        let is_passive = page.get(KIND) == u32::from(PASSIVE);
        let measured = match step {
            _ if is_passive => Some(Next::Done),
            PLAIN => Some(optics::absorb_both(visit, first.as_ref(), page)),
            _ => optics::absorb(visit, page),
        };
        let Some(end) = measured else {
            visit.memory.of::<Module>().0.push((port, page.clone()));
            return Next::Ask(PLAIN.into());
        };
        identify(page, visit.facts);
        end
    }

    fn fill(register: &mut Register, facts: &Facts) -> bool {
        if !registers::is_page(register, PAGE) {
            return false;
        }
        let is_empty = FACTS.iter().all(|fact| facts.get(fact).is_none());
        let kind = facts
            .number(&TYPE)
            .map_or(u16::from(is_empty) * EMPTY, |it| it as u16);
        register.set(KIND, kind.into());
        for (fact, field) in TEXTS {
            facts.put_text(fact, register, field.start);
        }
        let tenths = (facts.number(&LENGTH).unwrap_or(0.0) * 10.0).round() as u32;
        let is_cmis = !tenths.is_multiple_of(10) || tenths > 2550;
        if is_cmis {
            let scale = CMIS_STEPS
                .iter()
                .position(|step| tenths / step < 64)
                .unwrap_or(3);
            register.set(FORM, CMIS_FORMS[0]);
            register.set(
                METRES,
                (scale as u32) << 6 | (tenths / CMIS_STEPS[scale]).min(63),
            );
        } else {
            register.set(METRES, tenths / 10);
        }
        // Copper with no equalizer, or else a laser of 850 nm. SFF-8636 has it in the high bits.
        let technology = if kind == PASSIVE { 10 } else { 0 };
        register.set(
            TECHNOLOGY,
            if is_cmis { technology } else { technology << 4 },
        );
        optics::fill(register, facts);
        true
    }
}

fn identify(page: &Register, facts: &mut Facts) {
    if let kind @ 1.. = page.get(KIND) {
        facts.set(&TYPE, TYPES.value(kind as u16));
    }
    for (fact, field) in TEXTS {
        facts.set_text(fact, page.text(field));
    }
    let tenths = match page.get(METRES) {
        length if CMIS_FORMS.contains(&page.get(FORM)) => {
            (length & 63) * CMIS_STEPS[length as usize >> 6]
        }
        metres => metres * 10,
    };
    if tenths != 0 {
        facts.set(&LENGTH, Value::Number(f64::from(tenths) / 10.0));
    }
}
