//! A port's bit error rates (BER) since its counters were cleared, from group 0x16 of PPCNT.

use madrigal_topology::{Node, Port};
use madrigal_wire::{Bits, LinkSpeed, Register};

use crate::registers::{self, Contents, Reader};
use crate::{
    Fact, Facts, Limit, Next, OnChange, Period, Probe, Scope, Severity, Type, Value, Visit,
};

/// The most that the specification allows a link to pass on.
const LIMIT: Limit = Limit::new(1e-12, "bit_errors", Severity::Error);

/// Before forward error correction, where errors are normal.
pub const RAW: Fact =
    rate("raw_ber").with_metric("madrigal_port_raw_ber", "The bit error rate before FEC.");

/// After forward error correction.
pub const EFFECTIVE: Fact = Fact {
    limit: Some(Limit {
        is_excused: is_retransmitted,
        ..LIMIT
    }),
    ..rate("effective_ber").with_metric(
        "madrigal_port_effective_ber",
        "The bit error rate after FEC.",
    )
};

/// After retransmission too, which is what traffic feels.
pub const SYMBOL: Fact = Fact {
    limit: Some(LIMIT),
    ..rate("symbol_ber").with_metric(
        "madrigal_port_symbol_ber",
        "The bit error rate after FEC and retransmission.",
    )
};

/// Reads the rates as the firmware has worked them out, and clears nothing.
pub static PROBE: Probe = Probe {
    decides_health: true,
    ..registers::probe::<Errors>(
        ["bit_errors", "bit error rates"],
        &[RAW, EFFECTIVE, SYMBOL],
        Scope::Port,
        Period::Slowly,
    )
};

const fn rate(name: &'static str) -> Fact {
    Fact {
        on_change: OnChange::Tenfold("ber_worsened"),
        ..Fact::new(name, Type::Number)
    }
}

/// Above EDR, what FEC leaves is sent again, and only the symbol BER reaches the traffic.
fn is_retransmitted(_: Node, port: Option<Port>, facts: &Facts) -> bool {
    let is_edr = port.is_some_and(|it| it.has_link() && it.speed() <= LinkSpeed::Edr);
    !is_edr && facts.get(&SYMBOL).is_some()
}

const GROUP: u32 = 0x16;
/// Each rate's word, and the count of errors that it comes from.
const FIELDS: [(&Fact, usize, usize); 3] = [
    (&RAW, 0x68, 0x20),
    (&EFFECTIVE, 0x6c, 0x84),
    (&SYMBOL, 0x70, 0x18),
];
/// The magnitude of a rate with no errors.
const NO_ERRORS: u32 = 255;

/// A rate is its coefficient times ten to the minus its magnitude.
fn parts(offset: usize) -> [Bits; 2] {
    [Bits::new(offset, 3, 0), Bits::new(offset, 15, 8)]
}

/// What a simulated port has received: an hour at 200 Gb/s.
const BITS: u64 = 720_000_000_000_000;

/// For the simulator: how many errors a port with this rate has counted.
pub fn simulated_errors(rate: f64) -> u64 {
    (rate * BITS as f64) as u64
}

struct Errors;

impl Reader for Errors {
    fn query(_: u8) -> Register {
        registers::group(GROUP, 0x74)
    }

    fn absorb(visit: &mut Visit, _: u8, contents: Contents) -> Next {
        let (Ok(group), mut end) = (contents, Next::Done) else {
            return Next::Done;
        };
        for (fact, offset, _) in FIELDS {
            let rate = match parts(offset).map(|bits| group.get(bits)) {
                // The chip does not measure it.
                [0, 0] => continue,
                [_, NO_ERRORS] => 0.0,
                // By way of text, 3e-8 is the number that prints so.
                [coefficient, magnitude] => {
                    format!("{coefficient}e-{magnitude}").parse().unwrap_or(0.0)
                }
            };
            if rate < 1.0 {
                visit.facts.set(fact, Value::Number(rate));
            } else {
                end = Next::Impossible;
            }
        }
        end
    }

    fn fill(register: &mut Register, facts: &Facts) -> bool {
        if !registers::is_group(register, GROUP) {
            return false;
        }
        register.put(0x08, &3_600_000_u64.to_be_bytes());
        register.put(0x10, &BITS.to_be_bytes());
        for (fact, offset, count) in FIELDS {
            let Some(rate) = facts.number(fact) else {
                continue;
            };
            for (bits, part) in parts(offset).into_iter().zip(nearest(rate)) {
                register.set(bits, part);
            }
            register.put(count, &simulated_errors(rate).to_be_bytes());
        }
        true
    }
}

/// The coefficient and the magnitude that come nearest to `rate`.
fn nearest(rate: f64) -> [u32; 2] {
    if rate < 1e-200 {
        return [15, NO_ERRORS];
    }
    let magnitude = (15.5 / rate).log10().floor().max(0.0);
    match (rate * 10_f64.powf(magnitude)).round().min(15.0) as u32 {
        10 if magnitude > 0.0 => [1, magnitude as u32 - 1],
        coefficient => [coefficient, magnitude as u32],
    }
}

#[test]
fn a_rate_keeps_all_that_the_register_can_hold() {
    let rates = [0.0, 1e-12, 3e-8, 1.5e-7, 9.6e-5, 1e9];
    assert_eq!(
        rates.map(nearest),
        [[15, 255], [1, 12], [3, 8], [15, 8], [1, 4], [15, 0]]
    );
}
