//! A switch's power supplies, from MSPS. Its layout is not documented: this is what ibswinfo infers.

use madrigal_topology::{Node, Port, name_and_chip};
use madrigal_wire::{Bits, Register};

use crate::registers::{self, Contents, Reader};
use crate::{Codes, Fact, Facts, Limit, Next, Period, Probe, Scope, Severity, Type, Visit};

/// The state of each supply.
pub const SUPPLIES: Fact = Fact {
    limit: Some(Limit {
        is_excused: is_board_of_director,
        ..Limit::new(UNKNOWN as f64, "power_supply", Severity::Warning)
    }),
    ..Fact::new(
        "power_supplies",
        Type::List(&const { Type::Code(&STATES) }, "supply", OFFSETS.len()),
    )
    .with_metric(
        "madrigal_node_power_supply",
        "1, with the state of each power supply.",
    )
};

/// The states of a supply.
pub static STATES: Codes = Codes(&[(OK, "ok"), (UNKNOWN, "unknown"), (FAILED, "failed")]);
const OK: u16 = 0;
const UNKNOWN: u16 = 1;
const FAILED: u16 = 2;

/// Reads both supplies at once.
pub static PROBE: Probe = Probe {
    decides_health: true,
    is_offered: |node| node.has_registers && node.is_switch,
    ..registers::probe::<Msps>(
        ["power_supplies", "power supplies"],
        &[SUPPLIES],
        Scope::Node,
        Period::Slowly,
    )
};

/// A director's boards draw on the chassis, and show both supplies as failed.
fn is_board_of_director(node: Node, _: Option<Port>, _: &Facts) -> bool {
    let description = madrigal_wire::printable(node.description_bytes());
    name_and_chip(&description).1.is_some()
}

const OFFSETS: [usize; 2] = [0, 0x50];
const PRESENT: u32 = 5;

/// Whether the supply at `offset` is there, and whether its output is good.
fn fields(offset: usize) -> [Bits; 2] {
    [Bits::new(offset, 31, 28), Bits::new(offset, 7, 4)]
}

struct Msps;

impl Reader for Msps {
    fn query(_: u8) -> Register {
        Register::new(Register::MSPS, 0xa0)
    }

    fn absorb(visit: &mut Visit, _: u8, contents: Contents) -> Next {
        if let Ok(register) = contents {
            let state = |offset| match fields(offset).map(|bits| register.get(bits)) {
                [PRESENT, 1] => OK,
                [PRESENT, 0] => FAILED,
                _ => UNKNOWN,
            };
            let states = OFFSETS.into_iter().map(|it| STATES.value(state(it)));
            visit.facts.set(&SUPPLIES, states.collect());
        }
        Next::Done
    }

    fn fill(register: &mut Register, facts: &Facts) -> bool {
        if register.id() != Register::MSPS {
            return false;
        }
        for (state, offset) in facts.numbers(&SUPPLIES).into_iter().zip(OFFSETS) {
            let ([presence, output], state) = (fields(offset), state as u16);
            register.set(
                presence,
                if [OK, FAILED].contains(&state) {
                    PRESENT
                } else {
                    0
                },
            );
            register.set(output, (state == OK).into());
            // Its fan is good.
            register.set(Bits::new(offset + 4, 3, 0), 2);
        }
        true
    }
}
