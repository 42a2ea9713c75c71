//! Making sure that what is reached by several cables is one node, and finding its other planes.

use madrigal_probes::Cause;
use madrigal_topology::{Node, Port, PortId};
use madrigal_wire::{NodeDescription, PortInfo};

use super::explorer::is_up;
use super::questions::Question;
use super::{Explorer, ProblemKind};

impl Explorer {
    /// Two adapters with one GUID, cabled at different ports, look like one with two cables. But they
    /// differ in their descriptions, or in which ports they call up.
    pub(super) fn compare_second_ports(&mut self) -> bool {
        for id in std::mem::take(&mut self.second_ports) {
            self.others.push_back(Question::Alias(id));
            // No source says what a plane tells of another, and a port may guard its own with its key.
            let is_plain = !self.options.given_keys().are_by_port();
            if is_plain && self.port(id).is_cabled() && self.port(id).planes().count() == 1 {
                self.others.push_back(Question::Sibling(id));
            }
        }
        !self.others.is_empty()
    }

    pub(super) fn hear_alias(&mut self, port: PortId, description: &NodeDescription) {
        let node = self.port(port).node();
        let text = description.raw().split(|&byte| byte == 0).next();
        if self.nodes[node.id().index()].is_described && text != Some(node.description_bytes()) {
            self.doubt_second_port(port);
        }
    }

    pub(super) fn hear_sibling(&mut self, port: PortId, info: &PortInfo) {
        match (self.port(port).is_cabled(), is_up(self.link(port, info))) {
            (true, true) => {}
            (true, false) => self.doubt_second_port(port),
            (false, false) => self.note(port).link = Some(self.link(port, info)),
            (false, true) => {
                self.hear_port(port, info);
                self.report_at(port, ProblemKind::PeerUnexamined(Cause::NoRoute));
            }
        }
    }

    /// Asks about the planes that no cable has led to, and crosses some cables from their other ends.
    ///
    /// A switch with another's GUID can claim any port of it. The true peer of that port then makes the
    /// same claim, unless it is an adapter. So a cable beside an adapter's is crossed from that end too.
    pub(super) fn confirm_the_rest(&mut self) -> bool {
        let topology = self.builder.topology();
        let known = topology.node_count() + self.changes.links;
        if std::mem::replace(&mut self.confirmed, known) == known {
            return false;
        }
        let is_to_adapter = |port: Port| port.peer().is_some_and(|it| !it.node().is_switch());
        let is_beside_adapter = |port: &Port| {
            let beside = [port.number().checked_sub(1), port.number().checked_add(1)];
            beside
                .into_iter()
                .filter_map(|it| port.node().port(it?))
                .any(is_to_adapter)
        };
        let cabled = topology
            .nodes()
            .filter(|it| it.is_switch())
            .flat_map(Node::cabled_ports);
        let uncrossed = cabled.filter(|it| !self.ports[it.id().index()].is_crossed);
        let uncrossed = uncrossed.filter(is_beside_adapter).map(Port::id);
        self.others.extend(uncrossed.map(Question::Peer));
        for (plane, sibling) in topology.unidentified_planes() {
            self.builder.set_port_guid(plane, self.port(sibling).guid());
            self.others.push_back(Question::Sibling(plane));
        }
        !self.others.is_empty()
    }
}
