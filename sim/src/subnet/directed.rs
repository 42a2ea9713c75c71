//! Where a directed-route SMP ends up.

use madrigal_topology::PortId;
use madrigal_wire::{DirectedRoute, Lid};

use super::{Lane, Subnet};

impl Subnet {
    /// Carries a directed-route SMP from the end port `from`, either way: by LID to `lid` if
    /// the route begins so, along its hops, and by LID again if it ends so.
    ///
    /// Gives the port by which it enters its last node, and the source LID seen there. The hop
    /// count must be possible.
    #[inline]
    pub fn steer(
        &mut self,
        from: PortId,
        lid: Lid,
        route: &mut DirectedRoute,
    ) -> Option<(PortId, Lid)> {
        let (near, far) = match route.returning() {
            false => (route.dr_slid(), route.dr_dlid()),
            true => (route.dr_dlid(), route.dr_slid()),
        };
        let mut at = from;
        if near != Lid::PERMISSIVE && lid != Lid::PERMISSIVE {
            at = self.forward(from, lid, Lane::Management)?;
        }
        at = self.follow_hops(from, at, route)?;
        if far == Lid::PERMISSIVE {
            return Some((at, Lid::PERMISSIVE));
        }
        let relay = self.end_port(at);
        if relay != from && !self.slot(relay).is_switch {
            // An adapter passes nothing on, but it may be the one meant.
            return (self.lid(relay) == far).then_some((at, far));
        }
        Some((self.forward(relay, far, Lane::Management)?, self.lid(relay)))
    }

    #[inline]
    fn follow_hops(
        &self,
        sender: PortId,
        mut at: PortId,
        route: &mut DirectedRoute,
    ) -> Option<PortId> {
        let count = route.hop_count();
        let hops = 1..usize::from(count) + 1;
        let mut at_sender = at == sender;
        if route.returning() {
            for hop in hops.rev() {
                at = self.hop(at, route.return_path()[hop], at_sender)?;
                at_sender = false;
            }
            route.set_hop_pointer(0);
        } else {
            for hop in hops {
                at = self.hop(at, route.initial_path()[hop], at_sender)?;
                route.return_path_mut()[hop] = self.slot(at).number;
                at_sender = false;
            }
            route.set_hop_pointer(count + 1);
        }
        Some(at)
    }

    /// An adapter sends only its own packets, and only by the port that they were given to.
    #[inline]
    fn hop(&self, at: PortId, number: u8, at_sender: bool) -> Option<PortId> {
        let slot = self.slot(at);
        if !(slot.is_switch || at_sender && number == slot.number) {
            return None;
        }
        self.live_peer(self.sibling(at, number)?)
    }
}
