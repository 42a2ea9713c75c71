//! A datagram's way from one port to another.

use madrigal_device::{Address, Datagram, Grh};
use madrigal_topology::PortId;
use madrigal_wire::{Class, Lid};

use super::pairs::FIRST_PAIR;
use super::{Fabric, QueuePair};
use crate::subnet::PacketKind;

impl Fabric {
    /// Takes a datagram from an end port to its destination, and makes its address that of its
    /// sender. `None` if it does not get there, or not now.
    #[inline]
    pub(super) fn transit(
        &mut self,
        from: QueuePair,
        datagram: &mut Datagram,
    ) -> Option<QueuePair> {
        let reached = match datagram.mad.class() {
            _ if from.qp >= FIRST_PAIR => self.route_data(from, &mut datagram.address),
            Class::SUBNET_DIRECTED => self.route_directed(from.port, datagram),
            Class::SUBNET => self.route_management(from.port, &mut datagram.address),
            _ => self.route_data(from, &mut datagram.address),
        };
        let Some(at) = reached else {
            self.statistics.unroutable += 1;
            return None;
        };
        (!self.faults.disturbs || self.disturb(at, datagram)).then_some(at)
    }

    #[inline]
    fn route_directed(&mut self, from: PortId, datagram: &mut Datagram) -> Option<QueuePair> {
        let (port, source) =
            self.subnet
                .forward_directed(from, datagram.address.lid, datagram.mad.route_mut())?;
        datagram.address = Address::smi(source);
        Some(QueuePair { port, qp: 0 })
    }

    fn route_management(&mut self, from: PortId, address: &mut Address) -> Option<QueuePair> {
        let port = self
            .subnet
            .forward(from, address.lid, PacketKind::Management)?;
        self.swap_lids(from, port, address);
        address.qp = 0;
        address.qkey = 0;
        address.pkey_index = 0;
        address.grh = None;
        Some(QueuePair { port, qp: 0 })
    }

    #[inline]
    fn route_data(&mut self, from: QueuePair, address: &mut Address) -> Option<QueuePair> {
        let entry = self
            .subnet
            .forward(from.port, address.lid, PacketKind::Data)?;
        let to = QueuePair {
            port: self.subnet.end_port(entry),
            qp: address.qp,
        };
        address.pkey_index = self.subnet.admit(from.port, address.pkey_index, to.port)?;
        if let Some(grh) = &mut address.grh {
            self.swap_gids(from.port, to.port, grh)?;
        }
        self.swap_lids(from.port, to.port, address);
        address.qp = from.qp;
        if from.qp < FIRST_PAIR {
            address.qkey = Address::GSI_QKEY;
        }
        Some(to)
    }

    #[inline]
    fn swap_lids(&self, from: PortId, to: PortId, address: &mut Address) {
        let source_bits = u16::from(address.path_bits) & ((1 << self.subnet.lmc(from)) - 1);
        address.path_bits = address.lid.0.wrapping_sub(self.subnet.lid(to).0) as u8;
        address.lid = Lid(self.subnet.lid(from).0.saturating_add(source_bits));
    }

    #[cold]
    fn swap_gids(&self, from: PortId, to: PortId, grh: &mut Grh) -> Option<()> {
        let source = *self.subnet.gids(from).get(usize::from(grh.gid_index))?;
        grh.gid_index = self.subnet.find_gid(to, grh.gid)?;
        grh.gid = source;
        Some(())
    }
}
