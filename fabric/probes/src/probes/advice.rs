//! What a device itself thinks is wrong with a port, from page 1 of PDDR.

use std::ops::Range;

use madrigal_wire::{Bits, Register};

use super::{bit_errors, last_down};
use crate::registers::{self, Contents, Reader};
use crate::{Fact, Facts, Next, Period, Probe, Scope, Subject, Type, Value, Visit};

/// The device's own words. A port with no fault has none.
pub const ADVICE: Fact = Fact::new("advice", Type::Text(TEXT.end - TEXT.start));

/// Asks only where there may be something to say.
pub static PROBE: Probe = Probe {
    is_follow_up: true,
    applies: is_troubled,
    ..registers::probe::<Advice>(
        ["advice", "advice"],
        &[ADVICE],
        Scope::Port,
        Period::WithLink,
    )
};

fn is_troubled(port: &Subject, known: &Facts) -> bool {
    let has = |fact| known.number(fact) > Some(0.0);
    (port.is_switch && !port.has_link)
        || has(&last_down::REASON)
        || has(&bit_errors::EFFECTIVE)
        || has(&bit_errors::SYMBOL)
}

const PAGE: u32 = 1;
const CODE: Bits = Bits::half(0x0c, 1);
/// As much of it as a TLV carries.
const TEXT: Range<usize> = 0x14..0xcc;
const UNKNOWN: u32 = 1023;

/// For a device that gives a code and no text.
fn words(code: u32) -> Option<&'static str> {
    Some(match code {
        1 => "closed by command",
        2..=4 => "negotiation failed",
        5..=8 => "link training failed",
        9..=13 => "the two ends disagree",
        14 => "remote fault",
        15 => "poor signal",
        16 => "wrong cable for the protocol",
        57 => "no signal",
        1024 => "cable unplugged",
        1026 => "the module's bus is stuck",
        1027 => "bad EEPROM in the module",
        1029 => "unsupported cable",
        1030 => "module too hot",
        1031 => "module shorted",
        1032 => "power budget exceeded",
        _ => return None,
    })
}

struct Advice;

impl Reader for Advice {
    fn query(_: u8) -> Register {
        registers::page(PAGE, TEXT.end)
    }

    fn absorb(visit: &mut Visit, _: u8, contents: Contents) -> Next {
        match contents.map(|page| (page.get(CODE), page.text(TEXT))) {
            Err(_) | Ok((0, _)) => {}
            Ok((code, b"")) => {
                let words = words(code).map_or_else(|| format!("unknown ({code})"), String::from);
                visit.facts.set_text(&ADVICE, words.as_bytes());
            }
            Ok((_, text)) => visit.facts.set_text(&ADVICE, text),
        }
        Next::Done
    }

    fn fill(register: &mut Register, facts: &Facts) -> bool {
        let is_own = registers::is_page(register, PAGE);
        if let (true, Some(Value::Text(text))) = (is_own, facts.get(&ADVICE)) {
            let code = (1..=1032).find(|&code| words(code).map(str::as_bytes) == Some(&text));
            register.set(CODE, code.unwrap_or(UNKNOWN));
            register.put(TEXT.start, &text);
        }
        is_own
    }
}
