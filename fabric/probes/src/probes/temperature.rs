//! The temperature of a node's chip, from MTMP.

use madrigal_wire::{Bits, Register};

use crate::registers::{self, Contents, Reader};
use crate::{Fact, Facts, Limit, Next, Period, Probe, Scope, Severity, Type, Value, Visit};

/// The chip's temperature.
pub const TEMPERATURE: Fact = Fact {
    unit: "°C",
    limit: Some(Limit {
        levels: Some(WARNING_LEVEL.name),
        // Where a chip tells no level of its own, that of Quantum and ConnectX holds.
        ..Limit::new(105.0, "temperature", Severity::Error)
    }),
    ..Fact::new("temperature_celsius", Type::Number).with_metric(
        "madrigal_node_temperature_celsius",
        "The temperature of the chip.",
    )
};

/// The highest that it has been.
pub const HIGHEST: Fact = Fact {
    unit: "°C",
    ..Fact::new("highest_temperature_celsius", Type::Number)
};

/// The temperature at which the chip itself warns.
pub const WARNING_LEVEL: Fact = Fact {
    unit: "°C",
    ..Fact::new("temperature_level_celsius", Type::Number)
};

/// Reads sensor 0, which is the chip's.
pub static PROBE: Probe = Probe {
    decides_health: true,
    ..registers::probe::<Mtmp>(
        ["temperature", "temperature"],
        &[TEMPERATURE, HIGHEST, WARNING_LEVEL],
        Scope::Node,
        Period::Slowly,
    )
};

/// No device that works is outside these degrees.
pub(super) const POSSIBLE: std::ops::RangeInclusive<f64> = -50.0..=200.0;

const SENSOR: Bits = Bits::new(0, 11, 0);
const HAS_HIGHEST: Bits = Bits::new(8, 31, 31);
/// Each is signed, in eighths of a degree.
const FIELDS: [(&Fact, Bits); 3] = [
    (&TEMPERATURE, Bits::half(4, 1)),
    (&HIGHEST, Bits::half(8, 1)),
    (&WARNING_LEVEL, Bits::half(0x0c, 1)),
];

struct Mtmp;

impl Reader for Mtmp {
    fn query(_: u8) -> Register {
        Register::new(Register::MTMP, 0x20)
    }

    fn absorb(visit: &mut Visit, _: u8, contents: Contents) -> Next {
        let (Ok(sensor), mut end) = (contents, Next::Done) else {
            return Next::Done;
        };
        for (fact, bits) in FIELDS {
            let degrees = f64::from(sensor.get(bits) as i16) / 8.0;
            // A sensor that measures nothing gives 0.
            if degrees == 0.0 || (*fact == HIGHEST && sensor.get(HAS_HIGHEST) == 0) {
                continue;
            } else if POSSIBLE.contains(&degrees) {
                visit.facts.set(fact, Value::Number(degrees));
            } else if *fact == TEMPERATURE {
                end = Next::Impossible;
            }
        }
        end
    }

    fn fill(register: &mut Register, facts: &Facts) -> bool {
        if register.id() != Register::MTMP || register.get(SENSOR) != 0 {
            return false;
        }
        for (fact, bits) in FIELDS {
            register.set(
                bits,
                (facts.number(fact).unwrap_or(0.0) * 8.0).round() as i16 as u32,
            );
        }
        register.set(HAS_HIGHEST, 1);
        register.put(0x18, b"asic");
        true
    }
}
