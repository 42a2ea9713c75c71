//! What Sets have written to ports and switches. One that has had no Set has none of this.

use std::collections::BTreeMap;
use std::time::Duration;

use madrigal_topology::{NodeId, PortId};
use madrigal_wire::{
    Guid, LinearForwardingBlock, MlnxExtPortInfo, MulticastForwardingBlock, PhysicalState,
    PortCapabilities, PortInfo, SlToVlTable, SwitchInfo, VlArbitrationBlock,
};

use super::Subnet;
use super::attributes::GUID_CAP;

#[derive(Clone, Default)]
pub(super) struct PortSettings {
    /// But for its addresses, states and capabilities, which are filled in when it is read.
    pub info: PortInfo,
    /// The bits of the CapabilityMask that clients hold.
    pub claimed: u32,
    /// When the M_Key loses its protection, unless its owner shows up.
    pub lease_ends: Option<Duration>,
    /// Capabilities beyond those that the rates in use call for.
    pub announced: PortCapabilities,
    /// Its physical state while it has no link, if that is not Polling.
    pub idle_state: Option<PhysicalState>,
    /// Mellanox's ExtendedPortInfo, but for the speed in use.
    pub vendor: Option<MlnxExtPortInfo>,
    pub pkeys: Vec<u16>,
    pub guids: Option<Box<[Guid; GUID_CAP]>>,
    /// By the port that packets came in on.
    pub sl_to_vl: Vec<SlToVlTable>,
    /// Low priority, then high.
    pub arbitration: Vec<VlArbitrationBlock>,
}

#[derive(Clone, Default)]
pub(super) struct SwitchSettings {
    pub info: SwitchInfo,
    pub linear: Vec<Option<Box<LinearForwardingBlock>>>,
    /// By attribute modifier.
    pub multicast: BTreeMap<u32, MulticastForwardingBlock>,
}

impl SwitchSettings {
    pub fn linear_block(&self, block: usize) -> Option<&LinearForwardingBlock> {
        self.linear.get(block)?.as_deref()
    }
}

/// Entry `index` of a table that grows as it is written, with `unwritten` in the gaps.
pub(super) fn grown<T: Clone>(table: &mut Vec<T>, index: usize, unwritten: T) -> &mut T {
    if table.len() <= index {
        table.resize(index + 1, unwritten);
    }
    &mut table[index]
}

impl Subnet {
    #[inline]
    pub(super) fn settings(&self, port: PortId) -> Option<&PortSettings> {
        self.ports.get(port.index())?.as_deref()
    }

    pub(super) fn settings_mut(&mut self, port: PortId) -> &mut PortSettings {
        if self.ports.is_empty() {
            self.ports = vec![None; self.slots.len()];
        }
        let settings = self.ports[port.index()].take().unwrap_or_else(|| {
            Box::new(PortSettings {
                info: self.first_port_info(port),
                ..Default::default()
            })
        });
        self.ports[port.index()].insert(settings)
    }

    pub(super) fn switch_mut(&mut self, switch: NodeId) -> &mut SwitchSettings {
        let settings = self.switches[switch.index()].take().unwrap_or_else(|| {
            Box::new(SwitchSettings {
                info: self.switch_info(switch),
                ..Default::default()
            })
        });
        self.switches[switch.index()].insert(settings)
    }
}
