//! What discovery makes of each answer, none of which it takes on trust.

use madrigal_gsi::RequestError;
use madrigal_probes::Cause;
use madrigal_probes::probes::link::Link;
use madrigal_topology::{BuildError, Node, NodeId, NodeSpec, Port, PortId};
use madrigal_wire::{
    LinkSpeed, Mad, MlnxExtPortInfo, NodeDescription, NodeInfo, PortInfo, SwitchInfo,
};

use super::explorer::{NodeNote, PortNote, is_up};
use super::questions::{Asked, Question};
use super::{Explorer, ProblemKind};
use crate::Stage;

/// From this level on, an M_Key guards Gets too.
const FULL_PROTECTION: u8 = 2;

/// More kinds of chip than a real fabric has.
const MAX_PLAIN_MODELS: usize = 64;

pub(super) fn spec(info: &NodeInfo) -> NodeSpec {
    let mut spec = NodeSpec::new(info.node_type(), info.node_guid(), info.port_count());
    spec.system_guid = info.system_image_guid();
    spec.vendor_id = info.vendor_id();
    spec.device_id = info.device_id();
    spec
}

pub(super) fn is_same_node(node: Node, info: &NodeInfo) -> bool {
    node.node_type() == info.node_type()
        && node.port_count() == info.port_count()
        && (node.vendor_id(), node.device_id()) == (info.vendor_id(), info.device_id())
        && node.system_guid() == info.system_image_guid()
        && (!node.is_switch() || node.main_port().guid() == info.port_guid())
}

impl Explorer {
    #[inline]
    pub(super) fn hear(&mut self, asked: Asked, answer: Result<&Mad, RequestError>) {
        self.tries.first_tries -= usize::from(asked.tries == 0);
        if let Question::Recheck(port) = asked.question {
            self.note(port).is_rechecked = false;
        }
        match answer {
            Ok(mad) => {
                self.tries.note_answer(asked, self.paths.generation);
                self.end_turn(asked, false);
                self.learn(asked.question, mad);
            }
            Err(error) if error.is_silence() => self.hear_nothing(asked, error),
            Err(error) => self.miss(asked, Err(error)),
        }
    }

    /// Tells whether the node has answered nothing since the question was first sent.
    #[inline]
    pub(super) fn end_turn(&mut self, asked: Asked, is_unanswered: bool) -> bool {
        match (asked.turn, asked.question) {
            (None, _) => false,
            (Some(turn), Question::Peer(_) | Question::Fdr10(_)) => {
                self.turns.release(turn);
                false
            }
            (Some(turn), _) => self.turns.end(turn, is_unanswered),
        }
    }

    #[inline]
    fn learn(&mut self, question: Question, mad: &Mad) {
        match question {
            _ if self.is_moot(question) => {}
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
            Question::Recheck(port) => {
                if is_up(self.link(port, mad.attribute())) == self.note(port).is_down() {
                    self.hear_port(port, mad.attribute());
                }
            }
            Question::Description(node) => {
                self.nodes[node.index()].is_described = true;
                self.builder
                    .set_description(node, mad.attribute::<NodeDescription>().raw());
            }
            Question::SwitchInfo(node) => {
                self.builder
                    .set_enhanced_port0(node, mad.attribute::<SwitchInfo>().enhanced_port0());
            }
            Question::Alias(port) => self.hear_alias(port, mad.attribute()),
            Question::Sibling(port) => self.hear_sibling(port, mad.attribute()),
        }
    }

    /// Reports a failure, and that of a silent node only once. With a cause in place of an error, the
    /// node is not to blame.
    #[cold]
    pub(super) fn miss(&mut self, asked: Asked, why: Result<Cause, RequestError>) {
        let is_unanswered = why.as_ref().err().is_none_or(RequestError::is_silence);
        let is_refusal = why.as_ref().is_err_and(RequestError::is_refusal);
        let silent = self.end_turn(asked, is_unanswered);
        let port = match asked.question {
            Question::Peer(exit) => {
                // An earlier discovery's word for the cable no longer holds.
                if self.is_resumed && is_unanswered {
                    self.unplug(exit);
                }
                let kind =
                    why.map_or_else(ProblemKind::PeerUnanswered, ProblemKind::PeerUnexamined);
                return self.report_at(exit, kind);
            }
            Question::Fdr10(port) if is_refusal => return self.note_plain_model(port),
            // These only confirm what is known.
            Question::Recheck(_) | Question::Alias(_) => return,
            Question::Sibling(port) if self.port(port).is_cabled() => return,
            Question::Fdr10(port) | Question::Port(port) | Question::Sibling(port) => {
                Some(self.port(port).number())
            }
            Question::Description(_) | Question::SwitchInfo(_) => None,
        };
        let node = asked.question.node(self.builder.topology());
        let note = &mut self.nodes[node.index()];
        note.port0_done |= port == Some(0);
        if !note.silent {
            note.silent = silent;
            let kind = why.map_or_else(ProblemKind::Unanswered, ProblemKind::Unexamined);
            self.report(node, port.filter(|_| !silent), kind);
        }
    }

    /// Records the cable from `exit` to the node that sent `info`.
    #[inline]
    fn meet(&mut self, exit: PortId, info: &NodeInfo) -> Result<(), ProblemKind> {
        let (guid, number) = (info.node_guid(), info.local_port());
        if !(1..=info.port_count()).contains(&number) {
            return Err(ProblemKind::ImpossibleNode(*info));
        }
        let known = self.builder.topology().node_by_guid(guid);
        let is_known = known.is_some();
        let claimed = known.filter(|&node| is_same_node(node, info));
        let claimed = claimed.and_then(|node| node.port(number)).map(Port::id);
        let was_crossed = std::mem::replace(&mut self.note(exit).is_crossed, true);
        match self.port(exit).peer().map(Port::id) {
            Some(peer) if Some(peer) == claimed => return Ok(()),
            Some(_) if was_crossed => self.lose_link(exit),
            Some(_) => self.detach(exit),
            None => {}
        }
        if !self.paths.reaches_past(self.port(exit).node().id()) {
            self.distant.push(exit);
            return Ok(());
        }
        let entry = if is_known {
            claimed
        } else {
            let node = self.add_node(exit, info)?;
            self.builder
                .topology()
                .node(node)
                .port(number)
                .map(Port::id)
        };
        let is_down = |entry: &PortId| self.ports.get(entry.index()).is_some_and(PortNote::is_down);
        match entry.filter(|entry| !is_down(entry)) {
            Some(entry) if self.builder.connect(exit, entry).is_ok() => self.enter(entry, info),
            _ => self.doubt(exit, guid, number),
        }
        Ok(())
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
        let (node, is_switch) = (node.id(), node.is_switch());
        let is_new = node.index() == self.nodes.len();
        if is_new {
            self.nodes.push(NodeNote::default());
            let slots = self.builder.topology().port_slots();
            self.ports.resize(slots, PortNote::default());
            self.turns.wake(node.index());
            self.observer
                .report(Stage::Discovery, node.index() + 1, None);
        } else if !self.paths.reaches(node) {
            self.reroute();
        }
        if is_new || !is_switch {
            self.builder.set_port_guid(entry, info.port_guid());
        }
        if !is_switch {
            self.tries.has_met_adapter |= node.index() != 0;
            self.others.push_back(Question::Port(entry));
            self.second_ports.extend((!is_new).then_some(entry));
        }
    }

    #[inline]
    pub(super) fn link(&self, port: PortId, info: &PortInfo) -> Link {
        let capabilities = self.nodes[self.port(port).node().id().index()].capabilities;
        Link::new(
            info,
            capabilities.unwrap_or_default(),
            &MlnxExtPortInfo::default(),
        )
    }

    #[inline]
    pub(super) fn hear_port(&mut self, id: PortId, info: &PortInfo) {
        let port = self.port(id);
        let (node, number, on_switch) = (port.node().id(), port.number(), port.node().is_switch());
        let (peer, rate) = (port.peer().map(Port::id), (port.width(), port.speed()));
        if number == 0 || !on_switch {
            self.builder.set_lid(id, info.lid(), info.lmc());
            self.nodes[node.index()].capabilities = Some(info.capabilities());
            self.note(id).manager = Some(info.into());
            self.tries.is_guarded |= info.m_key_protect_bits() >= FULL_PROTECTION;
        }
        if number == 0 {
            self.nodes[node.index()].port0_done = true;
            return;
        }
        let link = self.link(id, info);
        let was_up = self.note(id).link.replace(link).map(is_up);
        match (was_up, is_up(link)) {
            (Some(true), false) => return self.lose_link(id),
            (_, false) => return self.detach(id),
            (Some(false), true) => self.note_change(id),
            (_, true) => {}
        }
        let note = self.nodes[node.index()];
        let speed = (note.capabilities).map_or(LinkSpeed::Unknown, |can| info.speed(can));
        self.builder.set_rate(id, info.link_width_active(), speed);
        if was_up == Some(true) && rate != (info.link_width_active(), speed) {
            self.others
                .extend(peer.filter(|_| note.is_revisited).map(Question::Port));
        }
        let is_news = peer.is_none() && was_up != Some(true);
        if (is_news || note.is_revisited && self.note(id).conflicts == 0) && self.is_exit(id) {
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
