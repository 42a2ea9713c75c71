//! A switch's fans, from MFCR, FORE and MFSM.

use madrigal_wire::{Bits, Register};

use crate::registers::{self, Contents, Reader};
use crate::{Codes, Fact, Facts, Limit, Next, Period, Probe, Scope, Severity, Type, Value, Visit};

/// The speed of each fan.
pub const RPM: Fact = Fact {
    unit: "rpm",
    ..Fact::new("fan_rpm", Type::List(&Type::Count, "fan", TACHOMETERS))
        .with_metric("madrigal_node_fan_rpm", "The speed of each fan.")
};

/// What the switch itself makes of each.
pub const STATES: Fact = Fact {
    limit: Some(Limit::new(0.0, "fan", Severity::Error)),
    ..Fact::new(
        "fans",
        Type::List(&const { Type::Code(&STATE_NAMES) }, "fan", TACHOMETERS),
    )
};

/// The states of a fan.
pub static STATE_NAMES: Codes = Codes(&[(0, "ok"), (TOO_SLOW, "too slow"), (TOO_FAST, "too fast")]);
/// The state of a fan that has stopped, or nearly.
pub const TOO_SLOW: u16 = 1;
const TOO_FAST: u16 = 2;

/// Reads which fans there are, which are out of range, and then each one's speed.
pub static PROBE: Probe = Probe {
    decides_health: true,
    is_offered: |node| node.has_registers && node.is_switch,
    ..registers::probe::<Fans>(
        ["fans", "fans"],
        &[RPM, STATES],
        Scope::Node,
        Period::Slowly,
    )
};

const TACHOMETERS: usize = 16;
/// The fastest fans that are made reach half of this.
const FASTEST: u32 = 60_000;

const PRESENT: Bits = Bits::half(4, 0);
const SLOW: Bits = Bits::half(0, 0);
const FAST: Bits = Bits::half(4, 0);
const TACHOMETER: Bits = Bits::new(0, 31, 24);
const SPEED: Bits = Bits::half(4, 1);

/// After the steps for MFCR and FORE, each tachometer has one.
const FIRST_SPEED: u8 = 2;

/// The masks have a bit for each tachometer.
#[derive(Default)]
struct Fans {
    present: u32,
    slow: u32,
    fast: u32,
    speeds: Vec<(u8, u32)>,
}

impl Reader for Fans {
    fn query(step: u8) -> Register {
        match step.checked_sub(FIRST_SPEED) {
            Some(number) => Register::new(Register::MFSM, 8).with(TACHOMETER, number.into()),
            None if step == 0 => Register::new(Register::MFCR, 8),
            None => Register::new(Register::FORE, 0x0c),
        }
    }

    fn absorb(visit: &mut Visit, step: u8, contents: Contents) -> Next {
        let fans = visit.memory.of::<Fans>();
        let field = |bits| contents.map(|it| it.get(bits));
        match step {
            0 => {
                *fans = Fans::default();
                fans.present = field(PRESENT).unwrap_or(0);
                return if fans.present == 0 {
                    Next::Done
                } else {
                    Next::Ask(1)
                };
            }
            1 => (fans.slow, fans.fast) = (field(SLOW).unwrap_or(0), field(FAST).unwrap_or(0)),
            _ => fans
                .speeds
                .extend(field(SPEED).map(|rpm| (step - FIRST_SPEED, rpm))),
        }
        if fans.present == 0 {
            return std::mem::take(fans).conclude(visit.facts);
        }
        let next = fans.present.trailing_zeros();
        fans.present &= fans.present - 1;
        Next::Ask(next + u32::from(FIRST_SPEED))
    }

    fn fill(register: &mut Register, facts: &Facts) -> bool {
        let speeds = facts.numbers(&RPM);
        // Real switches count their tachometers from 1.
        let first = usize::from(speeds.len() < TACHOMETERS);
        let mask = |state: u16| {
            let states = facts.numbers(&STATES).into_iter().zip(first..);
            states
                .map(|(it, bit)| u32::from(it == f64::from(state)) << bit)
                .sum()
        };
        match register.id() {
            Register::MFCR => register.set(PRESENT, ((1 << speeds.len()) - 1) << first),
            Register::FORE => {
                register.set(SLOW, mask(TOO_SLOW));
                register.set(FAST, mask(TOO_FAST));
            }
            Register::MFSM => {
                let index = (register.get(TACHOMETER) as usize).checked_sub(first);
                let speed = index.and_then(|index| speeds.get(index));
                register.set(SPEED, speed.map_or(0, |&rpm| rpm as u16).into());
            }
            _ => return false,
        }
        true
    }
}

impl Fans {
    fn conclude(self, facts: &mut Facts) -> Next {
        // A managed switch may leave its fans to its own operating system, and give zeros.
        if self.slow == 0 && self.speeds.iter().all(|&(_, rpm)| rpm == 0) {
            return Next::Done;
        }
        let state =
            |&(number, rpm): &(u8, u32)| match (self.slow >> number & 1, self.fast >> number & 1) {
                (slow, _) if slow == 1 || rpm == 0 => TOO_SLOW,
                (_, 1) => TOO_FAST,
                _ => 0,
            };
        facts.set(
            &STATES,
            self.speeds
                .iter()
                .map(|it| STATE_NAMES.value(state(it)))
                .collect(),
        );
        if self.speeds.iter().any(|&(_, rpm)| rpm > FASTEST) {
            return Next::Impossible;
        }
        facts.set(
            &RPM,
            self.speeds
                .iter()
                .map(|&(_, rpm)| Value::Count(rpm.into()))
                .collect(),
        );
        Next::Done
    }
}
