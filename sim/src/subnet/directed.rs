//! Where a directed-route SMP ends up.

use madrigal_topology::PortId;
use madrigal_wire::{DirectedRoute, Lid};

use super::{PacketKind, Stage, Subnet};

impl Subnet {
    /// Carries a directed-route SMP from the end port `from`, either way: by LID to `lid` if
    /// the route begins so, along its hops, and by LID again if it ends so.
    ///
    /// Gives the port by which it enters its last node, and the source LID seen there. The hop
    /// count must be possible.
    #[inline]
    pub fn forward_directed(
        &mut self,
        from: PortId,
        lid: Lid,
        route: &mut DirectedRoute,
    ) -> Option<(PortId, Lid)> {
        let (near, far) = if route.returning() {
            (route.dr_dlid(), route.dr_slid())
        } else {
            (route.dr_slid(), route.dr_dlid())
        };
        let mut at = from;
        if near != Lid::PERMISSIVE && lid != Lid::PERMISSIVE {
            at = self.forward(from, lid, PacketKind::Management)?;
        }
        if route.returning() {
            at = self.follow_back(at == from, at, route)?;
            route.set_hop_pointer(0);
        } else {
            at = self.follow_outward(at == from, at, route)?;
            route.set_hop_pointer(route.hop_count() + 1);
        }
        if far == Lid::PERMISSIVE {
            return Some((at, Lid::PERMISSIVE));
        }
        let relay = self.end_port(at);
        if relay != from && !self.slot(relay).is_switch {
            // An adapter passes nothing on, but it may be the one meant.
            return (self.lid(relay) == far).then_some((at, far));
        }
        Some((
            self.forward(relay, far, PacketKind::Management)?,
            self.lid(relay),
        ))
    }

    /// Follows the initial path from `at`, and fills in the return path.
    #[inline(always)]
    pub fn follow_outward(
        &self,
        at_sender: bool,
        at: PortId,
        route: &mut DirectedRoute,
    ) -> Option<PortId> {
        let at = self.plane_numbered(at, route.initial_path()[1], route.hop_count());
        let mut walker = self.walker(at_sender, at);
        for hop in 1..usize::from(route.hop_count()) + 1 {
            route.return_path_mut()[hop] = self.hop(&mut walker, route.initial_path()[hop])?;
        }
        Some(walker.at())
    }

    fn follow_back(&self, at_sender: bool, at: PortId, route: &DirectedRoute) -> Option<PortId> {
        let mut walker = self.walker(at_sender, at);
        for hop in (1..=usize::from(route.hop_count())).rev() {
            self.hop(&mut walker, route.return_path()[hop])?;
        }
        Some(walker.at())
    }

    /// An adapter sends only its own packets, and only by the port that they were given to.
    #[inline(always)]
    fn walker(&self, at_sender: bool, at: PortId) -> Walker {
        let slot = self.slot(at);
        let exits = if slot.is_switch {
            (1, slot.port_count)
        } else {
            (slot.number, at_sender.into())
        };
        Walker {
            port_0: at.index() - usize::from(slot.number),
            number: slot.number,
            exits,
        }
    }

    /// Leaves by port `number`, and gives the number of the port at the other end.
    #[inline(always)]
    fn hop(&self, walker: &mut Walker, number: u8) -> Option<u8> {
        let (first, count) = walker.exits;
        if number.wrapping_sub(first) >= count {
            return None;
        }
        let exit = &self.slots[walker.port_0 + usize::from(number)];
        *walker = Walker {
            port_0: exit.peer.index() - usize::from(exit.peer_number),
            number: exit.peer_number,
            exits: (1, exit.peer_exits),
        };
        (exit.stage != Stage::Down).then_some(exit.peer_number)
    }
}

/// Where a packet is between two hops.
struct Walker {
    /// The first slot of its node.
    port_0: usize,
    /// The port that it came in by.
    number: u8,
    /// The first of the ports by which it may leave, and how many they are.
    exits: (u8, u8),
}

impl Walker {
    #[inline]
    fn at(&self) -> PortId {
        PortId::from_index(self.port_0 + usize::from(self.number))
    }
}
