//! A link's forward error correction, from page 0 of PDDR.

use madrigal_wire::{Bits, Register};

use crate::registers::{self, Contents, Reader};
use crate::{Codes, Fact, Facts, Next, Period, Probe, Scope, Type, Visit};

/// The code in use, and whether the physical layer also retransmits (PLR).
pub const FEC: Fact = Fact::new("fec", Type::Code(&MODES));

/// The modes, by their numbers in the register.
pub static MODES: Codes = Codes(&[
    (0, "none"),
    (1, "Fire code"),
    (2, "RS(528,514)"),
    (3, "RS(271,257)"),
    (4, "fourfold interleaved RS(544,514)"),
    (5, "RS(546,516) with PLR"),
    (6, "interleaved RS(544,514)"),
    (7, "RS(544,514)"),
    (8, "interleaved RS(546,516) with PLR"),
    (9, "RS(272,258)"),
    (10, "interleaved RS(272,258)"),
    (11, "interleaved RS(544,514) with PLR"),
    (12, "RS(544,514) with PLR"),
    (13, "RS(271,257) with PLR"),
    (14, "RS(272,258) with PLR"),
    (15, "interleaved RS(272,258) with PLR"),
    (16, "RS(288,258) with PLR (16)"),
    (17, "RS(288,258) with PLR (17)"),
    (18, "RS(288,258) with PLR (18)"),
]);

/// Reads the mode of a port that has a link.
pub static PROBE: Probe = Probe {
    applies: |port, _| port.has_link,
    ..registers::probe::<State>(["fec", "FEC mode"], &[FEC], Scope::Port, Period::WithLink)
};

const PAGE: u32 = 0;
const MODE: Bits = Bits::half(0x24, 0);

/// Whether the facts name a mode in which nothing is retransmitted.
pub(super) fn lacks_plr(facts: &Facts) -> bool {
    matches!(
        facts.number(&FEC).map(|it| it as u16),
        Some(0..=4 | 6 | 7 | 9 | 10)
    )
}

struct State;

impl Reader for State {
    fn query(_: u8) -> Register {
        registers::page(PAGE, 0x28)
    }

    fn absorb(visit: &mut Visit, _: u8, contents: Contents) -> Next {
        if let Ok(page) = contents {
            visit.facts.set(&FEC, MODES.value(page.get(MODE) as u16));
        }
        Next::Done
    }

    fn fill(register: &mut Register, facts: &Facts) -> bool {
        let is_own = registers::is_page(register, PAGE);
        if is_own {
            register.set(MODE, facts.number(&FEC).unwrap_or(0.0) as u32);
        }
        is_own
    }
}
