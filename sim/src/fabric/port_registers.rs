//! What `mstlink` reads of a device besides the facts: states, rates and lanes.

use madrigal_probes::Model;
use madrigal_topology::Node;
use madrigal_wire::{Bits, LinkSpeed, LinkWidth, PhysicalState, Register};

use super::Fabric;

/// In the order of their bits.
const SPEEDS: [LinkSpeed; 9] = {
    use LinkSpeed::*;
    [Sdr, Ddr, Qdr, Fdr10, Fdr, Edr, Hdr, Ndr, Xdr]
};
/// Registers that it reads, and for which zeros do.
const BLANK: [u16; 2] = [0x5064, 0x506e];
/// The group of PPCNT that has PortCounters.
const STANDARD_COUNTERS: u32 = 0x20;

/// Fills in those fields of a register of port `number`, or of the node. False if it has none.
pub(super) fn fill(fabric: &Fabric, node: Node, number: u8, register: &mut Register) -> bool {
    let model = Model::from(node);
    let Some(port) = node.port(number).filter(|_| number != 0) else {
        if register.id() == Register::MGIR {
            register.set(Bits::half(0, 1), node.device_id().into());
            register.set(Bits::new(4, 27, 16), model.physical_ports().into());
        }
        return false;
    };
    let info = fabric.subnet.port_info(port.id());
    let is_up = info.physical_state() == PhysicalState::LinkUp;
    let is_enabled = info.physical_state() != PhysicalState::Disabled;
    let (width, speed) = fabric.subnet.width_and_speed(port.id());
    let widths = [LinkWidth::X1, LinkWidth::X2, LinkWidth::X4];
    let width_bit = 1 << widths.iter().position(|&it| it == width).unwrap_or(2);
    let speed_bit = 1 << SPEEDS.iter().position(|&it| it == speed).unwrap_or(0);
    let active = if is_up {
        width_bit << 16 | speed_bit
    } else {
        0
    };
    let supported = (2 * width_bit - 1) << 16 | (2 * speed_bit - 1);
    let state = |is_good: bool| if is_good { 1 } else { 2 };
    let word = |offset| Bits::new(offset, 31, 0);
    let fields = match (
        register.id(),
        register.get(Register::PAGE),
        register.get(Register::GROUP),
    ) {
        (Register::PAOS, ..) => vec![
            (Bits::new(0, 11, 8), state(is_enabled)),
            (Bits::new(0, 3, 0), state(is_up)),
        ],
        (Register::PMAOS, ..) => vec![
            (Bits::new(0, 11, 8), 1),
            (Bits::new(0, 3, 0), state(port.is_cabled())),
        ],
        (Register::PTYS, ..) => vec![
            (word(0x10), supported),
            (word(0x1c), supported),
            (word(0x28), active),
        ],
        (Register::PMLP, ..) => {
            let lanes = (0..4).map(|lane| {
                (
                    word(4 + 4 * lane as usize),
                    lane << 16 | u32::from(number - 1),
                )
            });
            lanes.chain([(Bits::new(0, 7, 0), 4)]).collect()
        }
        (Register::SLTP, ..) => vec![(Bits::new(0, 27, 24), process(model))],
        (Register::PDDR, 0, _) => vec![
            (Bits::new(8, 23, 20), 1),
            (
                Bits::new(0x0c, 31, 24),
                if is_up { 3 } else { 2 * u32::from(is_enabled) },
            ),
            (Bits::new(0x0c, 15, 8), if is_up { 7 } else { 8 }),
            (word(0x10), supported),
            (word(0x14), supported),
            (word(0x18), supported),
            (word(0x1c), active),
        ],
        (Register::PPCNT, _, STANDARD_COUNTERS) => {
            let downs = fabric.agents.link_downs(port);
            vec![(Bits::new(8, 7, 0), downs.min(255) as u32)]
        }
        (Register::PDDR | Register::PPCNT | Register::PLIB, ..) => Vec::new(),
        (id, ..) => return BLANK.contains(&id),
    };
    fields
        .into_iter()
        .for_each(|(bits, value)| register.set(bits, value));
    true
}

/// The code of the process that the chip is made in, by which `mstlink` chooses what to show.
fn process(model: Model) -> u32 {
    match model.device_id {
        _ if model.is_of_edr() => 1,
        0xd2f0 | 0x101b..=0x1020 => 3,
        _ => 4,
    }
}
