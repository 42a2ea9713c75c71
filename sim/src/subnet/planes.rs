//! How an aggregated port chooses among its planes.

use madrigal_topology::{Port, PortId};
use madrigal_wire::Lid;

use super::{PacketKind, Subnet};

impl Subnet {
    /// Whether two end ports are one, or planes of one aggregated port.
    #[inline]
    pub fn share_address(&self, a: PortId, b: PortId) -> bool {
        let port = |id| self.topology.port(id);
        a == b || (self.has_planes && port(a).shares_address_with(port(b)))
    }

    /// The plane of `port` by which a directed route leaves, given its first port and its length.
    #[inline(always)]
    pub(super) fn plane_numbered(&self, port: PortId, number: u8, hops: u8) -> PortId {
        if !self.has_planes || hops == 0 {
            return port;
        }
        let mut planes = self.topology.port(port).planes();
        planes
            .find(|it| it.number() == number)
            .map_or(port, Port::id)
    }

    /// The first plane of `port` from which a packet gets to `lid`.
    pub(super) fn plane_to(&self, port: PortId, lid: Lid, kind: PacketKind) -> PortId {
        let leads_there = |plane: &PortId| self.walk(*plane, lid, kind, |_| ()).is_some();
        let planes = self
            .topology
            .port(port)
            .planes()
            .filter(|_| self.has_planes);
        planes.map(Port::id).find(leads_there).unwrap_or(port)
    }
}
