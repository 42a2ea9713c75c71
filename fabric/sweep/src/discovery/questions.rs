//! What discovery asks next.

use madrigal_gsi::{Batch, Destination, RequestBuilder, Response};
use madrigal_probes::Answer;
use madrigal_probes::probes::link::MELLANOX_CHIP_VENDORS;
use madrigal_topology::{Node, NodeId, Port, PortId, Topology};
use madrigal_wire::{
    Attribute, AttributeId, Class, LinkSpeed, MlnxExtPortInfo, NodeDescription, NodeInfo, PortInfo,
    SwitchInfo,
};

use super::Explorer;
use super::paths::Step;
use super::turns::Turn;
use crate::job::Job;

#[derive(Clone, Copy)]
pub(super) enum Question {
    /// The NodeInfo of what lies behind this port.
    Peer(PortId),
    Fdr10(PortId),
    Port(PortId),
    Description(NodeId),
    SwitchInfo(NodeId),
    /// Is this port, which an unanswered request went through, still up?
    Recheck(PortId),
    /// The description of an adapter, by way of this port.
    Alias(PortId),
    /// The PortInfo of an adapter's port, by way of another of its ports.
    Sibling(PortId),
}

impl Question {
    /// The node that is asked, or whose port the question leaves by.
    pub fn node(self, topology: &Topology) -> NodeId {
        use Question::*;
        match self {
            Description(node) | SwitchInfo(node) => node,
            Peer(port) | Fdr10(port) | Port(port) | Recheck(port) | Alias(port) | Sibling(port) => {
                topology.port(port).node().id()
            }
        }
    }
}

/// A question in flight.
#[derive(Clone, Copy)]
pub(super) struct Asked {
    pub question: Question,
    /// Its place in a node's window, if it takes one.
    pub turn: Option<Turn>,
    /// How often it has been sent in vain.
    pub tries: u16,
    /// That of the routes when it was first sent, or last sent alone.
    pub generation: u16,
}

/// Where the questions go: a batch, or in tests a model of a fabric.
pub(super) trait Outbox {
    /// Adds a Get, whose directed route is to be filled in.
    fn place(&mut self, asked: Asked, attribute: AttributeId) -> RequestBuilder<'_>;
}

impl Outbox for Batch<Asked> {
    #[inline(always)]
    fn place(&mut self, asked: Asked, attribute: AttributeId) -> RequestBuilder<'_> {
        self.push_get_by_id(asked, Destination::local(), Class::SUBNET, attribute)
    }
}

impl Job for Explorer {
    type Tag = Asked;

    #[inline]
    fn ask(&mut self, batch: &mut Batch<Asked>) -> bool {
        self.ask_into(batch)
    }

    #[inline]
    fn absorb(&mut self, asked: Asked, answer: Answer) {
        self.hear(asked, answer.map(Response::mad));
    }

    #[inline]
    fn is_over(&self) -> bool {
        self.stopped
    }
}

impl Explorer {
    /// Crossing cables comes first: the sooner a cable is known, the less often both of its ends
    /// probe it, and the more nodes there are to share the window.
    #[inline]
    pub(super) fn ask_into(&mut self, batch: &mut impl Outbox) -> bool {
        if let Some(asked) = self.tries.due.pop_front() {
            self.post_again(asked, batch);
        } else if self.tries.first_tries >= self.pace {
            return false;
        } else if let Some(exit) = self.next_exit() {
            let node = Some(self.port(exit).node().id());
            self.send(Question::Peer(exit), node, batch);
            if self.may_be_fdr10(self.port(exit)) {
                self.send(Question::Fdr10(exit), node, batch);
            }
        } else if let Some(question) = self.others.pop_front() {
            if !self.is_moot(question) {
                self.send(question, None, batch);
            }
        } else if let Some((question, node)) = self.next_in_turn() {
            self.send(question, Some(node), batch);
        } else {
            return false;
        }
        true
    }

    #[inline(always)]
    pub(super) fn send(
        &mut self,
        question: Question,
        node: Option<NodeId>,
        batch: &mut impl Outbox,
    ) {
        let asked = Asked {
            question,
            turn: node.map(|node| self.turns.begin(node.index())),
            tries: 0,
            generation: self.paths.generation,
        };
        self.post(asked, batch);
    }

    #[inline(always)]
    pub(super) fn route(&self, question: Question) -> Step {
        let (topology, paths) = (self.builder.topology(), &self.paths);
        match question {
            Question::Peer(exit) => paths.through(self.port(exit)),
            Question::Description(node) | Question::SwitchInfo(node) => paths.to_node(node),
            Question::Sibling(port) => paths.to_node(self.port(port).node().id()),
            Question::Port(port)
            | Question::Fdr10(port)
            | Question::Recheck(port)
            | Question::Alias(port) => paths.to_port(topology, self.port(port)),
        }
    }

    /// Each try is a request of its own, so that it takes the route that is best by then.
    #[inline(always)]
    pub(super) fn post(&mut self, asked: Asked, batch: &mut impl Outbox) {
        let route = self.route(asked.question);
        if !route.is_usable() {
            return self.parked.push(asked);
        }
        let (attribute, modifier) = match asked.question {
            Question::Peer(_) => (NodeInfo::ID, 0),
            Question::Description(_) | Question::Alias(_) => (NodeDescription::ID, 0),
            Question::SwitchInfo(_) => (SwitchInfo::ID, 0),
            Question::Fdr10(port) => (MlnxExtPortInfo::ID, self.port(port).number()),
            Question::Port(port) | Question::Recheck(port) | Question::Sibling(port) => {
                (PortInfo::ID, self.port(port).number())
            }
        };
        let mut request = batch
            .place(asked, attribute)
            .modifier(modifier.into())
            .retries(0);
        if asked.tries == 0 {
            request = request.impatient();
            self.tries.first_tries += 1;
        }
        self.paths.spell(route, request.route_mut(route.hops));
    }

    /// Whether the cable that a question is about has gone since it was lined up.
    #[inline]
    pub(super) fn is_moot(&self, question: Question) -> bool {
        match question {
            Question::Peer(exit) | Question::Fdr10(exit) => self.ports[exit.index()].is_down(),
            Question::Port(port) | Question::Alias(port) => {
                !(self.port(port).is_cabled() || self.is_exit(port))
            }
            _ => false,
        }
    }

    #[inline]
    fn next_exit(&mut self) -> Option<PortId> {
        while !self.tries.is_locked_out() {
            let id = self.exits.pop_front()?;
            let (exit, node) = (self.port(id), self.port(id).node().id());
            let is_known = exit.is_cabled() && !self.nodes[node.index()].is_revisited;
            match (is_known, self.paths.reaches_past(node)) {
                (true, _) => {}
                (false, true) => return Some(id),
                (false, false) => self.distant.push(id),
            }
        }
        None
    }

    #[inline]
    fn may_be_fdr10(&self, port: Port) -> bool {
        let model = (port.node().vendor_id(), port.node().device_id());
        port.speed() == LinkSpeed::Qdr
            && MELLANOX_CHIP_VENDORS.contains(&model.0)
            && !self.plain_models.contains(&model)
            && self.options.allows_vendor_smps()
    }

    #[inline]
    fn next_in_turn(&mut self) -> Option<(Question, NodeId)> {
        loop {
            let id = NodeId::from_index(self.turns.next()?);
            if let Some(question) = self.next_question(self.builder.topology().node(id)) {
                self.nodes[id.index()].asked += 1;
                return Some((question, id));
            }
        }
    }

    #[inline]
    fn next_question(&self, node: Node) -> Option<Question> {
        let note = &self.nodes[node.id().index()];
        let (asked, ports) = (u32::from(note.asked), u32::from(node.port_count()));
        let number = match (asked, node.is_switch()) {
            _ if note.silent => return None,
            (0, true) => 0,
            (0, false) | (1, true) => return Some(Question::Description(node.id())),
            (2, true) => return Some(Question::SwitchInfo(node.id())),
            // Switches that are found together often have the same peer on the same port, so
            // each starts at another port.
            (_, true) if note.port0_done && asked < ports + 3 => {
                1 + (asked + 7 * node.id().index() as u32) % ports
            }
            _ => return None,
        };
        node.port(number as u8)
            .map(|port| Question::Port(port.id()))
    }
}
