//! What discovery asks next.

use madrigal_gsi::{Batch, Request};
use madrigal_topology::{Node, NodeId, Port, PortId};
use madrigal_wire::{LinkSpeed, MlnxExtPortInfo, NodeDescription, NodeInfo, PortInfo, SwitchInfo};

use crate::job::{Answer, Job};
use crate::turns::Turn;

use super::Explorer;

/// Who builds on Mellanox's chips: Mellanox, Voltaire and Bull; and 0, as in simulators. To
/// anyone else the vendor's attribute for FDR10 may mean something else.
const FDR10_VENDORS: [u32; 4] = [0x2c9, 0x8f1, 0x119f, 0];

#[derive(Clone, Copy)]
pub(super) enum Question {
    /// The NodeInfo of what lies behind this port.
    Peer(PortId),
    Fdr10(PortId),
    AdapterPort(PortId),
    Description(Turn),
    SwitchInfo(Turn),
    SwitchPort(Turn, PortId),
}

impl Job for Explorer {
    type Tag = Question;

    /// Crossing cables comes first: the sooner a cable is known, the less often both of its ends
    /// probe it, and the more nodes there are to share the window.
    #[inline]
    fn ask(&mut self, batch: &mut Batch<Question>) -> bool {
        self.ask_peer(batch) || self.ask_adapter_port(batch) || self.ask_node(batch)
    }

    #[inline]
    fn absorb(&mut self, question: Question, answer: Answer) {
        self.hear(question, answer);
    }

    #[inline]
    fn is_over(&self) -> bool {
        self.stopped
    }
}

impl Explorer {
    #[inline]
    fn ask_peer(&mut self, batch: &mut Batch<Question>) -> bool {
        while let Some(id) = self.exits.pop_front() {
            let exit = self.builder.topology().port(id);
            if exit.is_cabled() {
                continue;
            } else if !self.paths.reaches_past(exit.node().id()) {
                self.distant.push(id);
                continue;
            }
            batch.push(
                Question::Peer(id),
                &Request::get::<NodeInfo>(self.paths.through(exit)),
            );
            if self.may_be_fdr10(exit) {
                let request = Request::get::<MlnxExtPortInfo>(self.paths.to_port(exit));
                batch.push(Question::Fdr10(id), &request.modifier(exit.number().into()));
            }
            return true;
        }
        false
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
    fn ask_adapter_port(&mut self, batch: &mut Batch<Question>) -> bool {
        let Some(id) = self.adapter_ports.pop_front() else {
            return false;
        };
        batch.push(Question::AdapterPort(id), &self.port_info(self.port(id)));
        true
    }

    #[inline]
    fn port_info(&self, port: Port) -> Request {
        Request::get::<PortInfo>(self.paths.to_port(port)).modifier(port.number().into())
    }

    #[inline]
    fn ask_node(&mut self, batch: &mut Batch<Question>) -> bool {
        while let Some(index) = self.turns.next() {
            let node = self.builder.topology().node(NodeId::from_index(index));
            let Some(subject) = self.next_subject(node) else {
                continue;
            };
            self.progress[index].asked += 1;
            let turn = self.turns.begin(index);
            let route = || self.paths.to_node(node.id());
            let (question, request) = match subject {
                Subject::Description => (
                    Question::Description(turn),
                    Request::get::<NodeDescription>(route()),
                ),
                Subject::SwitchInfo => (
                    Question::SwitchInfo(turn),
                    Request::get::<SwitchInfo>(route()),
                ),
                Subject::Port(port) => {
                    (Question::SwitchPort(turn, port.id()), self.port_info(port))
                }
            };
            batch.push(question, &request);
            return true;
        }
        false
    }

    #[inline]
    fn next_subject<'a>(&self, node: Node<'a>) -> Option<Subject<'a>> {
        let progress = &self.progress[node.id().index()];
        match (progress.asked, node.is_switch()) {
            _ if progress.silent => None,
            (0, true) => node.port(0).map(Subject::Port),
            (0, false) | (1, true) => Some(Subject::Description),
            (2, true) => Some(Subject::SwitchInfo),
            (asked, true) if progress.port0_done => {
                node.port((asked - 2).try_into().ok()?).map(Subject::Port)
            }
            _ => None,
        }
    }
}

enum Subject<'a> {
    Description,
    SwitchInfo,
    Port(Port<'a>),
}
