//! Where a LID-routed packet ends up.

use madrigal_topology::{NodeId, PortId};
use madrigal_wire::{Lid, LinearForwardingBlock};

use super::partitions::DEFAULT_PKEY;
use super::walks::Walk;
use super::{Stage, Subnet};

/// Which links carry a packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PacketKind {
    /// Subnet management: any link that is up.
    Management,
    /// All else: from an active port to one that is at least armed.
    Data,
}

impl Subnet {
    /// The port by which a packet from the end port `from` enters the node that has `lid`.
    /// For a data packet that may be any port of a switch.
    #[inline]
    pub fn forward(&mut self, from: PortId, lid: Lid, kind: PacketKind) -> Option<PortId> {
        let source = self.slot(from);
        if self.routes_are_pristine && source.in_service {
            let port = self.topology.port_by_lid(lid)?.id();
            let target = self.slot(port);
            // Only a switch's subnet-management agent tells by which port it was reached.
            if kind == PacketKind::Data || !target.is_switch {
                return target.in_service.then_some(port);
            }
        }
        let walk = Walk {
            from,
            from_lid: source.lid,
            lid,
            kind,
        };
        match self.walks.recall(walk) {
            Some(end) => end,
            None => self.walk_and_remember(walk),
        }
    }

    /// The node that has `lid`, if a data packet in the default partition surely gets there
    /// from the base LID of the end port `from`, and back.
    #[inline(always)]
    pub fn round_trip(&mut self, from: PortId, lid: Lid) -> Option<NodeId> {
        if self.routes_are_pristine && self.slot(from).in_service && !self.partitioned {
            let target = self.slot(self.topology.port_by_lid(lid)?.id());
            return target.in_service.then_some(target.node);
        }
        self.walk_round_trip(from, lid)
    }

    fn walk_round_trip(&mut self, from: PortId, lid: Lid) -> Option<NodeId> {
        let entry = self.forward(from, lid, PacketKind::Data)?;
        let to = self.end_port(entry);
        let back = self.forward(to, self.slot(from).lid, PacketKind::Data)?;
        let is_open = !self.partitioned
            || [from, to]
                .iter()
                .all(|&port| self.pkeys(port)[0] == DEFAULT_PKEY);
        (is_open && self.share_address(self.end_port(back), from)).then(|| self.node(to))
    }

    #[inline(never)]
    fn walk_and_remember(&mut self, walk: Walk) -> Option<PortId> {
        let from = self.plane_to(walk.from, walk.lid, walk.kind);
        let end = self.walk(from, walk.lid, walk.kind, |_| ());
        self.walks.remember(walk, end);
        end
    }

    /// Follows the tables as a data packet would, naming each port by which it leaves a node.
    /// Gives the port by which it enters the last.
    pub fn trace(
        &self,
        from: PortId,
        to: Lid,
        each_outgoing: impl FnMut(PortId),
    ) -> Option<PortId> {
        let from = self.plane_to(self.end_port(from), to, PacketKind::Data);
        self.walk(from, to, PacketKind::Data, each_outgoing)
    }

    pub(super) fn walk(
        &self,
        from: PortId,
        lid: Lid,
        kind: PacketKind,
        mut each: impl FnMut(PortId),
    ) -> Option<PortId> {
        if self.answers_to(from, lid) {
            return Some(from);
        }
        let mut at = from;
        // A way with more steps than this has met some switch twice, and never ends.
        for step in 0..self.switch_count + 2 {
            let slot = self.slot(at);
            let number = match step {
                _ if slot.is_switch => self.next_hop(slot.node, lid)?,
                0 => slot.number,
                _ => 0,
            };
            if number == 0 {
                return self.answers_to(self.end_port(at), lid).then_some(at);
            }
            let exit = self.sibling(at, number)?;
            at = self.live_peer(exit)?;
            let carries_data =
                self.slot(exit).stage == Stage::Active && self.slot(at).stage >= Stage::Armed;
            if kind == PacketKind::Data && !carries_data {
                return None;
            }
            each(exit);
        }
        None
    }

    fn answers_to(&self, port: PortId, lid: Lid) -> bool {
        let slot = self.slot(port);
        slot.lid.is_unicast() && lid.0.wrapping_sub(slot.lid.0) >> slot.lmc == 0
    }

    fn next_hop(&self, switch: NodeId, lid: Lid) -> Option<u8> {
        if let Some(settings) = &self.switches[switch.index()] {
            if lid > settings.info.linear_fdb_top() {
                return None;
            }
            let (block, index) = LinearForwardingBlock::locate(lid);
            if let Some(block) = settings.linear_block(block as usize) {
                return Some(block.get(index))
                    .filter(|&port| port != LinearForwardingBlock::NO_PORT);
            }
        }
        self.routes.as_ref()?.next_hop(switch, lid)
    }

    /// One block of a switch's forwarding table. The block must be one of unicast LIDs.
    pub fn linear_block(&self, switch: NodeId, block: usize) -> LinearForwardingBlock {
        let settings = self.switches[switch.index()].as_ref();
        if let Some(written) = settings.and_then(|settings| settings.linear_block(block)) {
            return *written;
        }
        let mut ports = [LinearForwardingBlock::NO_PORT; LinearForwardingBlock::ENTRIES];
        if let Some(routes) = &self.routes {
            routes.fill(switch, Lid((block * ports.len()) as u16), &mut ports);
        }
        LinearForwardingBlock::from_bytes(ports)
    }
}
