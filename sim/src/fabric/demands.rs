//! What a node demands of general-services requests, and what a virtual function cannot send.

use madrigal_device::Datagram;
use madrigal_topology::PortId;
use madrigal_wire::{AttributeId, Class, Mad};

use super::Fabric;

/// The settings of one node. A key of 0 is none.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Demands {
    pub vendor_key: u64,
    pub performance_key: u64,
    pub is_virtual_function: bool,
}

impl Demands {
    /// Anyone may ask a class what it offers.
    pub fn admit(&self, request: &Mad) -> bool {
        let key = match request.class() {
            _ if request.attribute_id() == AttributeId::CLASS_PORT_INFO => 0,
            Class::PERFORMANCE => self.performance_key,
            Class::VENDOR_09 | Class::VENDOR_0A => self.vendor_key,
            _ => 0,
        };
        key == 0 || key == request.key()
    }
}

impl Fabric {
    /// Whether the programs at `port` run on a virtual function.
    pub fn is_virtual_function(&self, port: PortId) -> bool {
        let agents = self.agents.get(self.subnet.node(port));
        agents.is_some_and(|it| it.demands.is_virtual_function)
    }

    /// A virtual function has no QP 0, and its kernel sends nothing without a GRH.
    pub(super) fn may_send(&self, from: PortId, datagram: &Datagram) -> bool {
        let is_smp = datagram.mad.class().is_subnet_management();
        !self.is_virtual_function(from) || (!is_smp && datagram.address.grh.is_some())
    }
}
