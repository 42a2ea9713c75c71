//! The numbers by which C knows node types and link speeds.

#![allow(dead_code, reason = "only C names the constants")]
#![forbid(unsafe_code)]

use madrigal::wire::LinkSpeed;

/// A channel adapter.
pub const MDG_NODE_CA: u8 = 1;
/// A switch.
pub const MDG_NODE_SWITCH: u8 = 2;
/// A router.
pub const MDG_NODE_ROUTER: u8 = 3;

/// The port's link is down.
pub const MDG_PORT_DOWN: u8 = 1;
/// The link is up, and carries only subnet management.
pub const MDG_PORT_INIT: u8 = 2;
/// The subnet manager has set the port up.
pub const MDG_PORT_ARMED: u8 = 3;
/// The port carries everything.
pub const MDG_PORT_ACTIVE: u8 = 4;

/// The speed of a link's lanes.
#[derive(Clone, Copy)]
#[repr(u8)]
pub enum mdg_speed {
    MDG_SPEED_UNKNOWN = 0,
    MDG_SPEED_SDR = 1,
    MDG_SPEED_DDR = 2,
    MDG_SPEED_QDR = 3,
    MDG_SPEED_FDR10 = 4,
    MDG_SPEED_FDR = 5,
    MDG_SPEED_EDR = 6,
    MDG_SPEED_HDR = 7,
    MDG_SPEED_NDR = 8,
    MDG_SPEED_XDR = 9,
}

pub(super) fn speed_number(speed: LinkSpeed) -> u8 {
    use mdg_speed::*;
    (match speed {
        LinkSpeed::Sdr => MDG_SPEED_SDR,
        LinkSpeed::Ddr => MDG_SPEED_DDR,
        LinkSpeed::Qdr => MDG_SPEED_QDR,
        LinkSpeed::Fdr10 => MDG_SPEED_FDR10,
        LinkSpeed::Fdr => MDG_SPEED_FDR,
        LinkSpeed::Edr => MDG_SPEED_EDR,
        LinkSpeed::Hdr => MDG_SPEED_HDR,
        LinkSpeed::Ndr => MDG_SPEED_NDR,
        LinkSpeed::Xdr => MDG_SPEED_XDR,
        _ => MDG_SPEED_UNKNOWN,
    }) as u8
}

#[cfg(test)]
mod tests {
    use madrigal::wire::{NodeType, PortState};

    use super::*;

    #[test]
    fn the_constants_are_those_of_the_wire() {
        let types = [NodeType::Ca, NodeType::Switch, NodeType::Router];
        assert_eq!(
            types.map(u8::from),
            [MDG_NODE_CA, MDG_NODE_SWITCH, MDG_NODE_ROUTER]
        );
        let states = [
            PortState::Down,
            PortState::Init,
            PortState::Armed,
            PortState::Active,
        ];
        let numbers = [
            MDG_PORT_DOWN,
            MDG_PORT_INIT,
            MDG_PORT_ARMED,
            MDG_PORT_ACTIVE,
        ];
        assert_eq!(states.map(u8::from), numbers);
    }
}
