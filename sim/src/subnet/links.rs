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
        self.forget_walks();
    }

    /// The host's end of the cable at `port`, if no other port depends on that cable.
    fn leaf_host(&self, port: PortId) -> Option<PortId> {
        let ends = [port, self.slot(port).peer];
        let host = match ends.map(|end| self.slot(end).is_switch) {
            [false, true] => ends[0],
            [true, false] => ends[1],
            _ => return None,
        };
        (!self.is_manager_at(host)).then_some(host)
    }

    /// Does what the changes since the last call demand, and hands them over.
    pub fn settle(&mut self) -> Vec<Change> {
        let links = self.changes.iter().filter_map(|change| match *change {
            Change::LinkDown(port) | Change::LinkUp(port) => Some(self.leaf_host(port)),
            _ => None,
        });
        match links.collect::<Option<Vec<PortId>>>() {
            Some(hosts) if hosts.is_empty() => {}
            Some(hosts) if !(self.needs_routing && self.self_managed) => self.settle_hosts(hosts),
            _ => {
                self.needs_routing = true;
                self.reroute();
                self.find_ports_in_service();
            }
        }
        std::mem::take(&mut self.changes)
    }

    /// Does what routing the whole subnet again would, when only the cables of `hosts` have changed.
    fn settle_hosts(&mut self, mut hosts: Vec<PortId>) {
        hosts.sort_unstable();
        for host in hosts {
            let peer = self.live_peer(host);
            if let Some(routes) = self.routes.as_mut().filter(|_| self.self_managed) {
                routes.set_host_cable(self.topology.port(host), peer.is_some());
            }
            let is_reached = peer.is_some_and(|peer| self.in_service(peer));
            if std::mem::replace(&mut self.slots[host.index()].in_service, is_reached) != is_reached
            {
                self.changes.push(Change::Service(host, is_reached));
            }
        }
        self.walks.forget();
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
            self.needs_routing = false;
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

#[cfg(test)]
mod tests {
    use super::*;

    /// Every switch's table, and whether each port is in service.
    fn state(subnet: &Subnet) -> (Vec<Vec<u8>>, Vec<bool>) {
        let switches = subnet.topology.nodes().filter(|node| node.is_switch());
        let blocks =
            switches.flat_map(|it| (0..4).map(move |block| subnet.linear_block(it.id(), block)));
        let in_service = subnet.slots.iter().map(|slot| slot.in_service);
        let blocks = blocks.map(|it| (0..64).map(|index| it.get(index)).collect());
        (blocks.collect(), in_service.collect())
    }

    #[test]
    fn a_manager_that_a_snapshot_has_on_a_switchs_last_port_is_at_its_port_0() {
        let mut topology = madrigal_topology::fat_tree(4).unwrap();
        topology.assign_lids().unwrap();
        let switch = topology
            .nodes()
            .filter(|node| node.is_switch())
            .last()
            .unwrap();
        let [first, last] = [0, switch.port_count()].map(|it| switch.port(it).unwrap().id());
        let mut subnet = Subnet::configured(topology);
        subnet.place_manager(Some(last));
        assert_eq!(subnet.manager(), Some(first));
    }

    #[test]
    fn a_hosts_cable_changes_what_routing_all_again_would() {
        for source in ["fat-tree:60", "dragonfly:40", "xdr:8"] {
            let mut topology = madrigal_topology::load(source).unwrap().topology;
            topology.assign_lids().unwrap();
            let cabled = topology.nodes().flat_map(|node| node.cabled_ports());
            let ports = Vec::from_iter(cabled.map(Port::id));
            let [mut quick, mut whole] = [(); 2].map(|()| Subnet::configured(topology.clone()));
            let mut random = fastrand::Rng::with_seed(1);
            for _ in 0..200 {
                let (port, is_out) = (ports[random.usize(..ports.len())], random.u8(..3) == 0);
                quick.set_unplugged(port, is_out);
                whole.set_unplugged(port, is_out);
                whole.needs_routing = true;
                assert_eq!(quick.settle(), whole.settle());
                assert_eq!(state(&quick), state(&whole), "{source}");
            }
        }
    }
}
