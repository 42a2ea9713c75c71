//! Why a port's link last went down, from page 6 of PDDR.

use madrigal_wire::{Bits, Register};

use crate::registers::{self, Contents, Reader};
use crate::{Codes, Fact, Facts, Next, Period, Probe, Scope, Type, Visit};

/// The reason as this end saw it. A link that has never gone down has none.
pub const REASON: Fact = Fact::new("last_down_reason", Type::Code(&REASONS));

/// Which end the device holds to have been the cause.
pub const SIDE: Fact = Fact::new("last_down_side", Type::Code(&SIDES));

static SIDES: Codes = Codes(&[(1, "this end"), (2, "the peer")]);

/// The reasons, by their numbers in the register.
pub static REASONS: Codes = Codes(&[
    (1, "unknown"),
    (2, "high bit error rate"),
    (3, "block lock lost"),
    (4, "alignment lost"),
    (5, "FEC sync lost"),
    (6, "PLL lock lost"),
    (7, "FIFO overflow"),
    (8, "false skip"),
    (9, "too many minor errors"),
    (10, "retransmission timeout"),
    (11, "heartbeat lost"),
    (12, "credit watchdog"),
    (13, "link integrity threshold"),
    (14, "buffer overrun"),
    (15, "out-of-band command"),
    (16, "out-of-band command at a high bit error rate"),
    (17, "in-band command"),
    (18, "in-band command at a high bit error rate"),
    (20, "remote fault"),
    (21, "the peer began to retrain"),
    (22, "management command"),
    (23, "cable unplugged"),
    (24, "cable could not be read"),
    (25, "cable too hot"),
    (26, "overcurrent"),
    (27, "power budget"),
    (28, "fast recovery for raw BER"),
    (29, "fast recovery for effective BER"),
    (30, "fast recovery for symbol BER"),
    (31, "fast recovery for credits"),
    (32, "the peer went to sleep"),
    (33, "the peer was disabled"),
    (34, "the peer was disabled and locked"),
    (35, "the peer was too hot"),
    (36, "the peer was forced down"),
    (37, "the peer was reset"),
]);

/// Reads every port, with a link or without.
pub static PROBE: Probe = registers::probe::<LastDown>(
    ["last_down", "last down reason"],
    &[REASON, SIDE],
    Scope::Port,
    Period::WithLink,
);

const PAGE: u32 = 6;
const FIELDS: [(&Fact, Bits, &Codes); 2] = [
    (&REASON, Bits::new(0x0c, 7, 0), &REASONS),
    (&SIDE, Bits::new(8, 3, 0), &SIDES),
];

struct LastDown;

impl Reader for LastDown {
    fn query(_: u8) -> Register {
        registers::page(PAGE, 0x14)
    }

    fn absorb(visit: &mut Visit, _: u8, contents: Contents) -> Next {
        for (fact, bits, codes) in FIELDS {
            if let Ok(code @ 1..) = contents.map(|page| page.get(bits)) {
                visit.facts.set(fact, codes.value(code as u16));
            }
        }
        Next::Done
    }

    fn fill(register: &mut Register, facts: &Facts) -> bool {
        let is_own = registers::is_page(register, PAGE);
        for (fact, bits, _) in FIELDS.into_iter().filter(|_| is_own) {
            register.set(bits, facts.number(fact).unwrap_or(0.0) as u32);
        }
        is_own
    }
}
