//! What discovery asks next.

use std::time::Duration;

use madrigal_gsi::{Batch, Destination, RequestBuilder, Response};
use madrigal_probes::Answer;
use madrigal_probes::probes::link::FDR10_VENDORS;
use madrigal_topology::{Node, NodeId, Port, PortId};
use madrigal_wire::{
    Attribute, AttributeId, Class, LinkSpeed, MlnxExtPortInfo, NodeDescription, NodeInfo, PortInfo,
    SwitchInfo,
};

use crate::job::Job;

use super::turns::Turn;

use super::Explorer;

/// The bounds of a quick try, which otherwise lasts four times the slowest answer so far.
pub(super) const QUICK_TRY_US: [u32; 2] = [10_000, 100_000];

#[derive(Clone, Copy)]
pub(super) enum Question {
    /// The NodeInfo of what lies behind this port.
    Peer(PortId),
    Fdr10(PortId),
    Port(PortId),
    Description(NodeId),
    SwitchInfo(NodeId),
}

/// A question in flight.
#[derive(Clone, Copy)]
pub(super) struct Asked {
    pub question: Question,
    /// Its place in a node's window, if it takes one.
    pub turn: Option<Turn>,
    pub quick: bool,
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
        if let Ok(response) = answer {
            self.note_round_trip(response.elapsed());
        }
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
        if let Some(asked) = self.repeats.pop_front() {
            self.post(asked, batch);
        } else if let Some(exit) = self.next_exit() {
            let node = Some(self.port(exit).node().id());
            self.send(Question::Peer(exit), node, batch);
            if self.may_be_fdr10(self.port(exit)) {
                self.send(Question::Fdr10(exit), node, batch);
            }
        } else if let Some(port) = self.adapter_ports.pop_front() {
            self.send(Question::Port(port), None, batch);
        } else if let Some((question, node)) = self.next_in_turn() {
            self.send(question, Some(node), batch);
        } else {
            return false;
        }
        true
    }

    #[inline(always)]
    fn send(&mut self, question: Question, node: Option<NodeId>, batch: &mut impl Outbox) {
        let turn = node.map(|node| self.turns.begin(node.index()));
        let asked = Asked {
            question,
            turn,
            quick: true,
        };
        self.post(asked, batch);
    }

    /// Queues a question again, with the client's own timeout and retries. A dead peer must not hold up the
    /// switch in front of it, so a probe now stops counting against that.
    #[cold]
    pub(super) fn repeat(&mut self, mut asked: Asked) {
        let is_aside = matches!(asked.question, Question::Peer(_) | Question::Fdr10(_));
        if let Some(turn) = asked.turn.take_if(|_| is_aside) {
            self.turns.release(turn);
        }
        asked.quick = false;
        self.repeats.push_back(asked);
    }

    #[inline(always)]
    fn post(&self, asked: Asked, batch: &mut impl Outbox) {
        let of_port = |id, attribute| {
            let port = self.port(id);
            (attribute, port.number(), self.paths.to_port(port))
        };
        let (attribute, modifier, route) = match asked.question {
            Question::Peer(exit) => (NodeInfo::ID, 0, self.paths.through(self.port(exit))),
            Question::Description(node) => (NodeDescription::ID, 0, self.paths.to_node(node)),
            Question::SwitchInfo(node) => (SwitchInfo::ID, 0, self.paths.to_node(node)),
            Question::Port(port) => of_port(port, PortInfo::ID),
            Question::Fdr10(port) => of_port(port, MlnxExtPortInfo::ID),
        };
        let mut request = batch.place(asked, attribute).modifier(modifier.into());
        if asked.quick {
            let timeout = Duration::from_micros(self.quick_us.into());
            request = request.timeout(timeout).retries(0);
        }
        self.paths.spell(route, request.route_mut(route.hops));
    }

    /// Lengthens the quick try to suit an answer that took `elapsed`.
    #[inline]
    pub(super) fn note_round_trip(&mut self, elapsed: Duration) {
        let wanted = (elapsed.as_nanos() as u64 / 250).min(QUICK_TRY_US[1].into()) as u32;
        self.quick_us = self.quick_us.max(wanted);
    }

    #[inline]
    fn next_exit(&mut self) -> Option<PortId> {
        loop {
            let id = self.exits.pop_front()?;
            let exit = self.port(id);
            match (exit.is_cabled(), self.paths.reaches_past(exit.node().id())) {
                (true, _) => {}
                (false, true) => return Some(id),
                (false, false) => self.distant.push(id),
            }
        }
    }

    #[inline]
    fn may_be_fdr10(&self, port: Port) -> bool {
        let node = port.node();
        port.speed() == LinkSpeed::Qdr
            && FDR10_VENDORS.contains(&node.vendor_id())
            && !self
                .plain_models
                .contains(&(node.vendor_id(), node.device_id()))
    }

    #[inline]
    fn next_in_turn(&mut self) -> Option<(Question, NodeId)> {
        loop {
            let id = NodeId::from_index(self.turns.next()?);
            if let Some(question) = self.next_question(self.builder.topology().node(id)) {
                self.progress[id.index()].asked += 1;
                return Some((question, id));
            }
        }
    }

    #[inline]
    fn next_question(&self, node: Node) -> Option<Question> {
        let progress = &self.progress[node.id().index()];
        let (asked, ports) = (u32::from(progress.asked), u32::from(node.port_count()));
        let number = match (asked, node.is_switch()) {
            _ if progress.silent => return None,
            (0, true) => 0,
            (0, false) | (1, true) => return Some(Question::Description(node.id())),
            (2, true) => return Some(Question::SwitchInfo(node.id())),
            // Switches that are found together often have the same peer on the same port, so
            // each starts at another port.
            (_, true) if progress.port0_done && asked < ports + 3 => {
                1 + (asked + 7 * node.id().index() as u32) % ports
            }
            _ => return None,
        };
        node.port(number as u8)
            .map(|port| Question::Port(port.id()))
    }
}
