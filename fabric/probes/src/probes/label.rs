//! What a switch's front panel calls a port, from PLLP.

use madrigal_classes::RegisterRefusal;
use madrigal_wire::{Bits, Register};

use crate::registers::{self, Contents, Reader};
use crate::{Fact, Facts, Next, Period, Probe, Scope, Type, Value, Visit};

/// The cage, and if they apply the port in the cage and the half of a split port, as in `12/2`.
pub const LABEL: Fact = Fact::new("label", Type::Text(16));

/// A switch that lacks the register has the labels that mlxlink gives its chip.
pub static PROBE: Probe = Probe {
    is_offered: |port| port.has_registers && port.is_switch,
    ..registers::probe::<Pllp>(["label", "label"], &[LABEL], Scope::Port, Period::WithLink)
};

const PARTS: [Bits; 3] = [Bits::new(0, 9, 0), Bits::new(4, 11, 8), Bits::new(4, 3, 0)];

struct Pllp;

impl Reader for Pllp {
    fn query(_: u8) -> Register {
        Register::new(Register::PLLP, 0x18)
    }

    fn absorb(visit: &mut Visit, _: u8, contents: Contents) -> Next {
        let label = match contents.map(|it| PARTS.map(|bits| it.get(bits))) {
            Ok(parts) if parts[0] != 0 => {
                let parts = parts.iter().filter(|&&part| part != 0).map(u32::to_string);
                Some(Vec::from_iter(parts).join("/"))
            }
            Err(RegisterRefusal::Register) => visit.model.usual_label(visit.subject.port),
            _ => None,
        };
        if let Some(label) = label {
            visit.facts.set_text(&LABEL, label.as_bytes());
        }
        Next::Done
    }

    fn fill(register: &mut Register, facts: &Facts) -> bool {
        if register.id() != Register::PLLP {
            return false;
        }
        let label = facts.get(&LABEL).as_ref().map(Value::to_string);
        for (part, bits) in label.unwrap_or_default().split('/').zip(PARTS) {
            register.set(bits, part.parse().unwrap_or(0));
        }
        true
    }
}
