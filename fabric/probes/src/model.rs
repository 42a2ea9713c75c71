//! What kind of device a node is, and what follows from that.

use madrigal_topology::Node;

const SWITCH_IB: u16 = 0xcb20;
const SWITCH_IB_2: u16 = 0xcf08;
const QUANTUM: u16 = 0xd2f0;
const QUANTUM_2: u16 = 0xd2f2;
const AGGREGATION_NODE: u16 = 0xcf09;

/// What kind of device a node is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Model {
    /// The maker's OUI.
    pub vendor_id: u32,
    /// The maker's number for the chip.
    pub device_id: u16,
    /// Whether it is a switch.
    pub is_switch: bool,
    /// How many ports it has.
    pub port_count: u8,
}

impl From<Node<'_>> for Model {
    #[inline]
    fn from(node: Node) -> Model {
        Model {
            vendor_id: node.vendor_id(),
            device_id: node.device_id(),
            is_switch: node.is_switch(),
            port_count: node.port_count(),
        }
    }
}

impl Model {
    /// Whether it is a ConnectX-4, a Switch-IB or later, and so should have no baseboard agent.
    #[inline]
    pub fn is_modern(self) -> bool {
        madrigal_wire::is_modern_device(self.vendor_id, self.device_id)
    }

    /// Whether it is the reduction engine inside a switch, which shows as an adapter.
    pub fn is_aggregation_node(self) -> bool {
        self.is_modern() && self.device_id == AGGREGATION_NODE
    }

    /// Whether it should have access registers.
    #[inline]
    pub fn has_registers(self) -> bool {
        self.is_modern() && !self.is_aggregation_node()
    }

    /// Whether it is one of the chips that run at EDR at most, and so measure no symbol BER.
    pub fn is_of_edr(self) -> bool {
        matches!(self.device_id, SWITCH_IB | SWITCH_IB_2 | 0x1013..=0x101a)
    }

    /// The ports that lead out of the chip. A switch's odd last port leads to its aggregation node.
    #[inline]
    pub fn physical_ports(self) -> u8 {
        let has_inner_port = self.is_switch && self.port_count > 36;
        self.port_count & !u8::from(has_inner_port)
    }

    /// The highest of a switch's own numbers for its ports, as mlxlink searches them.
    pub fn last_local_port(self) -> u8 {
        match self.device_id {
            SWITCH_IB | SWITCH_IB_2 => 36,
            QUANTUM => 82,
            QUANTUM_2 => 130,
            _ => 148,
        }
    }

    /// Whether a switch has two port numbers for each port of its cages, so that those can be split.
    pub fn is_split(self) -> bool {
        let whole = match self.device_id {
            QUANTUM => 40,
            QUANTUM_2 => 64,
            _ => u8::MAX,
        };
        self.physical_ports() > whole
    }

    /// The label by which mlxlink names a switch's `port`, on the chips for which it asks no register.
    pub fn usual_label(self, port: u8) -> Option<String> {
        let index = port.checked_sub(1)?;
        let (cage, half) = (index / 2 + 1, index % 2 + 1);
        Some(match (self.device_id, self.is_split()) {
            (SWITCH_IB | SWITCH_IB_2 | QUANTUM, false) => port.to_string(),
            (QUANTUM, true) | (QUANTUM_2, false) => format!("{cage}/{half}"),
            (QUANTUM_2, true) => format!("{}/{}/{half}", index / 4 + 1, index / 2 % 2 + 1),
            _ => return None,
        })
    }
}
