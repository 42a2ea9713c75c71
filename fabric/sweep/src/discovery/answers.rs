//! What discovery makes of each answer, none of which it takes on trust.

use madrigal_gsi::RequestError;
use madrigal_topology::{BuildError, Node, NodeId, NodeSpec, Port, PortId};
use madrigal_wire::{LinkSpeed, Mad, NodeDescription, NodeInfo, PortInfo, PortState, SwitchInfo};

use super::questions::{Asked, Question};
use super::{Explorer, ProblemKind, Progress};
use crate::Stage;

type Answer<'a> = Result<&'a Mad, RequestError>;

/// More kinds of chip than a real fabric has.
const MAX_PLAIN_MODELS: usize = 64;

pub(super) fn spec(info: &NodeInfo) -> NodeSpec {
    let mut spec = NodeSpec::new(info.node_type(), info.node_guid(), info.port_count());
    spec.system_guid = info.system_image_guid();
    spec.vendor_id = info.vendor_id();
    spec.device_id = info.device_id();
    spec
}

fn is_same_node(node: Node, info: &NodeInfo) -> bool {
    node.node_type() == info.node_type()
        && node.port_count() == info.port_count()
        && node.device_id() == info.device_id()
        && node.system_guid() == info.system_image_guid()
}

impl Explorer {
    #[inline]
    pub(super) fn hear(&mut self, asked: Asked, answer: Answer) {
        let unanswered = answer.as_ref().is_err_and(RequestError::is_silence);
        if unanswered && asked.quick {
            return self.repeat(asked);
        }
        let silent = match (asked.turn, asked.question) {
            (None, _) => false,
            (Some(turn), Question::Peer(_) | Question::Fdr10(_)) => {
                self.turns.release(turn);
                false
            }
            (Some(turn), _) => self.turns.end(turn, unanswered),
        };
        match answer {
            Ok(mad) => self.learn(asked.question, mad),
            Err(error) => self.miss(asked.question, error, silent),
        }
    }

    #[inline]
    fn learn(&mut self, question: Question, mad: &Mad) {
        match question {
            Question::Peer(exit) => {
                if let Err(kind) = self.meet(exit, mad.attribute()) {
                    self.report_at(exit, kind);
                }
            }
            Question::Fdr10(port) => {
                if LinkSpeed::Qdr.refined(mad.attribute()) == LinkSpeed::Fdr10 {
                    self.fdr10.push(port);
                }
            }
            Question::Port(port) => self.hear_port(port, mad.attribute()),
            Question::Description(node) => {
                self.builder
                    .set_description(node, mad.attribute::<NodeDescription>().raw());
            }
            Question::SwitchInfo(node) => {
                self.builder
                    .set_enhanced_port0(node, mad.attribute::<SwitchInfo>().enhanced_port0());
            }
        }
    }

    /// Reports a failure, and that of a silent node only once.
    #[cold]
    fn miss(&mut self, question: Question, error: RequestError, silent: bool) {
        let (node, port) = match question {
            Question::Peer(exit) => {
                return self.report_at(exit, ProblemKind::PeerUnanswered(error));
            }
            Question::Fdr10(port) if error.is_refusal() => return self.note_plain_model(port),
            Question::Fdr10(port) | Question::Port(port) => {
                (self.port(port).node().id(), Some(self.port(port).number()))
            }
            Question::Description(node) | Question::SwitchInfo(node) => (node, None),
        };
        let progress = &mut self.progress[node.index()];
        progress.port0_done |= port == Some(0);
        if !progress.silent {
            progress.silent = silent;
            self.report(
                node,
                port.filter(|_| !silent),
                ProblemKind::Unanswered(error),
            );
        }
    }

    /// Records the cable from `exit` to the node that sent `info`.
    #[inline]
    fn meet(&mut self, exit: PortId, info: &NodeInfo) -> Result<(), ProblemKind> {
        let (guid, number) = (info.node_guid(), info.local_port());
        if !(1..=info.port_count()).contains(&number) {
            return Err(ProblemKind::ImpossibleNode(*info));
        }
        let duplicate = || ProblemKind::DuplicateGuid { guid, port: number };
        let known = self.builder.topology().node_by_guid(guid);
        let node = match known {
            Some(node) if is_same_node(node, info) => node.id(),
            Some(_) => return Err(duplicate()),
            None if self.port(exit).is_cabled() => return Err(self.false_peer(exit)),
            None => self.add_node(exit, info)?,
        };
        let entry = self
            .builder
            .topology()
            .node(node)
            .port(number)
            .ok_or_else(duplicate)?;
        let (entry, was_cabled) = (entry.id(), entry.is_cabled());
        if self.down.get(entry.index()) == Some(&true) {
            return Err(duplicate());
        }
        self.builder.connect(exit, entry).map_err(|_| duplicate())?;
        if !was_cabled {
            self.enter(entry, info);
        }
        Ok(())
    }

    /// `port` was cabled on the word of a node that only shares its node's GUID.
    fn false_peer(&self, port: PortId) -> ProblemKind {
        let port = self.port(port);
        ProblemKind::DuplicateGuid {
            guid: port.node().guid(),
            port: port.number(),
        }
    }

    fn add_node(&mut self, exit: PortId, info: &NodeInfo) -> Result<NodeId, ProblemKind> {
        let node = self
            .builder
            .add_node(spec(info))
            .map_err(|error| match error {
                BuildError::TooManyNodes | BuildError::TooManyPorts => {
                    self.stopped = true;
                    ProblemKind::TooLarge(error)
                }
                _ => ProblemKind::ImpossibleNode(*info),
            })?;
        self.paths.add(self.builder.topology().port(exit));
        Ok(node)
    }

    /// Lines up the questions for a port reached for the first time, and for its node if new.
    #[inline]
    pub(super) fn enter(&mut self, entry: PortId, info: &NodeInfo) {
        let node = self.port(entry).node();
        let (index, is_switch) = (node.id().index(), node.is_switch());
        let is_new = index == self.progress.len();
        if is_new {
            self.progress.push(Progress::default());
            self.down
                .resize(self.builder.topology().port_slots(), false);
            self.turns.wake(index);
            self.observer.report(Stage::Discovery, index + 1, None);
        }
        if is_new || !is_switch {
            self.builder.set_port_guid(entry, info.port_guid());
        }
        if !is_switch {
            self.adapter_ports.push_back(entry);
        }
    }

    #[inline]
    fn hear_port(&mut self, id: PortId, info: &PortInfo) {
        let port = self.port(id);
        let (node, number, peer) = (port.node().id(), port.number(), port.peer().map(Port::id));
        let on_switch = port.node().is_switch();
        if number == 0 || !on_switch {
            self.builder.set_lid(id, info.lid(), info.lmc());
            self.progress[node.index()].capabilities = Some(info.capabilities());
        }
        if number == 0 {
            self.progress[node.index()].port0_done = true;
            return;
        }
        if !matches!(
            info.state(),
            PortState::Init | PortState::Armed | PortState::Active
        ) {
            self.down[id.index()] = true;
            if let Some(peer) = peer {
                self.report_at(peer, self.false_peer(id));
            }
            return;
        }
        let capabilities = self.progress[node.index()].capabilities;
        let speed = capabilities.map_or(LinkSpeed::Unknown, |can| info.speed(can));
        self.builder.set_rate(id, info.link_width_active(), speed);
        if peer.is_none() && (on_switch || id == self.origin) {
            self.exits.push_back(id);
        }
    }

    fn note_plain_model(&mut self, port: PortId) {
        let node = self.port(port).node();
        let model = (node.vendor_id(), node.device_id());
        // With no device id, one chip says nothing of the next.
        if model.1 != 0
            && !self.plain_models.contains(&model)
            && self.plain_models.len() < MAX_PLAIN_MODELS
        {
            self.plain_models.push(model);
        }
    }

    pub(super) fn apply_fdr10(&mut self) {
        for near in std::mem::take(&mut self.fdr10) {
            let far = self.port(near).peer().map_or(near, Port::id);
            for end in [near, far] {
                let (width, speed) = (self.port(end).width(), self.port(end).speed());
                if speed == LinkSpeed::Qdr {
                    self.builder.set_rate(end, width, LinkSpeed::Fdr10);
                }
            }
        }
    }
}
