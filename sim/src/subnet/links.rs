//! Links going down and coming up, and what follows from that.

use madrigal_topology::{NodeId, Port, PortId, Routes};

use super::{Change, Stage, Subnet};

impl Subnet {
    /// The other end of the link at `port`, if that is up.
    #[inline]
    pub fn live_peer(&self, port: PortId) -> Option<PortId> {
        let slot = self.slot(port);
        (slot.stage != Stage::Down && slot.peer_number != 0).then_some(slot.peer)
    }

    /// The bytes a second that the link at `port` carries each way: none unless it is active.
    pub fn data_rate(&self, port: PortId) -> u64 {
        let rate = |end| {
            let slot = self.slot(end);
            slot.speed
                .data_rate(slot.width)
                .filter(|_| slot.stage == Stage::Active)
        };
        let both = self
            .live_peer(port)
            .and_then(|peer| rate(port).min(rate(peer)));
        both.unwrap_or(0)
    }

    /// Pulls the cable at `port`, or puts it back.
    pub fn set_unplugged(&mut self, port: PortId, unplugged: bool) {
        for end in [port, self.slot(port).peer] {
            self.slots[end.index()].unplugged = unplugged;
        }
        self.train(port);
    }

    /// Takes a node out of the fabric, or puts it back.
    pub fn set_removed(&mut self, node: NodeId, removed: bool) {
        let node = self.topology.node(node);
        let ports: Vec<_> = node
            .port(0)
            .into_iter()
            .chain(node.ports())
            .map(|p| p.id())
            .collect();
        for &port in &ports {
            self.slots[port.index()].removed = removed;
        }
        for port in ports {
            self.train(port);
        }
    }

    /// Puts back every cable and every node.
    pub fn put_all_back(&mut self) {
        for slot in &mut self.slots {
            slot.unplugged = false;
            slot.removed = false;
        }
        (0..self.slots.len()).for_each(|port| self.train(PortId::from_index(port)));
    }

    /// Whether the node that has `port` is out of the fabric.
    pub fn is_removed(&self, port: PortId) -> bool {
        self.slot(port).removed
    }

    /// Takes the link at `port` down, after which it comes up again if it can.
    pub(super) fn retrain(&mut self, port: PortId) {
        self.set_link(port, Stage::Down);
        self.train(port);
    }

    /// Brings the link at `port` up if both ends are usable, and otherwise down.
    pub(super) fn train(&mut self, port: PortId) {
        let is_usable = |end| {
            let slot = self.slot(end);
            !(slot.disabled || slot.unplugged || slot.removed)
        };
        let stage = if !is_usable(port) || !is_usable(self.slot(port).peer) {
            Stage::Down
        } else if self.self_managed {
            Stage::Active
        } else {
            Stage::Init
        };
        self.set_link(port, stage);
    }

    fn set_link(&mut self, port: PortId, stage: Stage) {
        let slot = *self.slot(port);
        if slot.peer_number == 0 || (slot.stage == Stage::Down) == (stage == Stage::Down) {
            return;
        }
        // A loopback plug has one end.
        for end in std::iter::once(port).chain((slot.peer != port).then_some(slot.peer)) {
            self.slots[end.index()].stage = stage;
            if self.slot(end).is_switch {
                self.switch_mut(self.node(end))
                    .info
                    .set_port_state_change(true);
            }
            self.changes.push(match stage {
                Stage::Down => Change::LinkDown(end),
                _ => Change::LinkUp(end),
            });
        }
        self.invalidate_routes();
    }

    /// Does what the changes since the last call demand, and hands them over.
    pub fn settle(&mut self) -> Vec<Change> {
        let is_link = |change: &Change| matches!(change, Change::LinkDown(_) | Change::LinkUp(_));
        if self.changes.iter().any(is_link) {
            self.reroute();
            self.find_ports_in_service();
        }
        std::mem::take(&mut self.changes)
    }

    /// Has the built-in subnet manager, if it is in charge, route over the Active links.
    pub fn reroute(&mut self) {
        if self.self_managed && !self.routes_are_pristine {
            let is_active = |port| self.slot(port).stage == Stage::Active;
            // Subnet management still reaches a host whose own link is stuck.
            let joins_switches =
                |ends: [PortId; 2]| ends.iter().all(|&end| self.slot(end).is_switch);
            let is_usable = |port| {
                let ends = self.live_peer(port).map(|peer| [port, peer]);
                ends.is_some_and(|ends| !joins_switches(ends) || ends.into_iter().all(is_active))
            };
            self.routes = Some(Routes::over(&self.topology, is_usable));
            self.clear_tables();
            self.walks.forget();
        }
    }

    /// Finds out which end ports the manager reaches.
    pub(super) fn find_ports_in_service(&mut self) {
        let mut reached = vec![false; self.slots.len()];
        let planes = self.manager.map(|port| self.topology.port(port).planes());
        let mut frontier = Vec::from_iter(planes.into_iter().flatten().map(Port::id));
        for port in &frontier {
            reached[port.index()] = true;
        }
        while let Some(port) = frontier.pop() {
            let slot = self.slot(port);
            let last = port.index() + usize::from(slot.port_count) * usize::from(slot.is_switch);
            for exit in (port.index()..=last).map(PortId::from_index) {
                let Some(peer) = self.live_peer(exit) else {
                    continue;
                };
                let end = self.end_port(peer);
                if !std::mem::replace(&mut reached[end.index()], true) && end != peer {
                    frontier.push(end);
                }
            }
        }
        for (port, (slot, reached)) in self.slots.iter_mut().zip(reached).enumerate() {
            if std::mem::replace(&mut slot.in_service, reached) != reached {
                self.changes
                    .push(Change::Service(PortId::from_index(port), reached));
            }
        }
    }
}
