//! What a port's physical layer has sent again (PLR), from group 0x22 of PPCNT.

use madrigal_wire::Register;

use super::fec;
use crate::registers::{self, Contents, Reader};
use crate::{Fact, Facts, Next, Period, Probe, Scope, Type, Value, Visit};

/// The codewords that were sent again.
pub const RETRANSMISSIONS: Fact = Fact::new("retransmissions", Type::Count).with_metric(
    "madrigal_port_retransmissions_total",
    "Codewords that the physical layer sent again.",
);

/// Reads it on a link whose FEC mode may retransmit.
pub static PROBE: Probe = Probe {
    is_follow_up: true,
    applies: |port, known| port.has_link && !fec::lacks_plr(known),
    ..registers::probe::<Plr>(
        ["retransmissions", "retransmissions"],
        &[RETRANSMISSIONS],
        Scope::Port,
        Period::Slowly,
    )
};

const GROUP: u32 = 0x22;
const SENT_AGAIN: usize = 0x28;

struct Plr;

impl Reader for Plr {
    fn query(_: u8) -> Register {
        registers::group(GROUP, SENT_AGAIN + 8)
    }

    fn absorb(visit: &mut Visit, _: u8, contents: Contents) -> Next {
        if let Ok(group) = contents {
            visit
                .facts
                .set(&RETRANSMISSIONS, Value::Count(group.count(SENT_AGAIN)));
        }
        Next::Done
    }

    fn fill(register: &mut Register, facts: &Facts) -> bool {
        let is_own = registers::is_group(register, GROUP);
        if let (true, Some(Value::Count(count))) = (is_own, facts.get(&RETRANSMISSIONS)) {
            register.put(SENT_AGAIN, &count.to_be_bytes());
        }
        is_own
    }
}
