//! Putting the nodes in an order that depends on the cables alone.

use crate::{NodeId, PortId, Topology};

impl Topology {
    /// Numbers the nodes breadth first from the origin, by port number. Nodes with no cables to
    /// those follow in their old order, or are dropped.
    pub(crate) fn renumber(&mut self, keeps_all: bool) {
        const DROPPED: NodeId = NodeId(u32::MAX);
        let order = self.breadth_first(keeps_all);
        let mut places = vec![(DROPPED, 0); self.node_count()];
        let mut first_port = 0;
        for (old, new) in order.iter().zip(0..) {
            places[old.index()] = (NodeId(new), first_port);
            first_port += u32::from(self.node(*old).port_count()) + 1;
        }
        let moved = |port: PortId| {
            let data = &self.ports[port.index()];
            PortId(places[data.node.index()].1 + u32::from(data.number))
        };

        let mut nodes = Vec::with_capacity(self.nodes.len());
        let mut ports = Vec::with_capacity(self.ports.len());
        for old in order {
            let (id, first_port) = places[old.index()];
            let mut node = self.nodes[old.index()].clone();
            let start = std::mem::replace(&mut node.first_port, first_port) as usize;
            let old_ports = &self.ports[start..=start + usize::from(node.spec.port_count)];
            ports.extend(old_ports.iter().cloned().map(|mut port| {
                port.node = id;
                port.peer = port.peer.get().map_or(PortId::NONE, moved);
                port
            }));
            nodes.push(node);
        }
        self.origin = self.origin.map(moved);
        for id in self.by_guid.values_mut() {
            *id = places[id.index()].0;
        }
        self.by_guid.retain(|_, id| *id != DROPPED);
        self.by_port_guid.take();
        self.by_name.take();
        let has_dropped = nodes.len() != self.nodes.len();
        (self.nodes, self.ports) = (nodes.into(), ports.into());
        if has_dropped {
            self.link_count = self.links().count();
        }
    }

    fn breadth_first(&self, takes_all: bool) -> Vec<NodeId> {
        let mut seen = vec![false; self.node_count()];
        let mut order = Vec::with_capacity(self.node_count());
        let mut add = |id: NodeId, order: &mut Vec<NodeId>| {
            if !std::mem::replace(&mut seen[id.index()], true) {
                order.push(id);
            }
        };
        let mut next = 0;
        let origin = self.origin().map(|port| port.node());
        for start in origin.into_iter().chain(self.nodes().filter(|_| takes_all)) {
            add(start.id(), &mut order);
            while let Some(&id) = order.get(next) {
                for peer in self.node(id).ports().filter_map(|port| port.peer()) {
                    add(peer.node().id(), &mut order);
                }
                next += 1;
            }
        }
        order
    }
}
