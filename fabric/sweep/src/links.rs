//! Reading the state of each port, and the rates that it could run at.

use std::collections::VecDeque;

use madrigal_gsi::{Batch, Client, Destination, Request, RequestError};
use madrigal_snapshot::{Link, Rates};
use madrigal_topology::{NodeId, Port, PortId, Topology};
use madrigal_wire::{LinkSpeed, MELLANOX_OUI, MlnxExtPortInfo, PortCapabilities, PortInfo};

use crate::job::{self, Answer, Job};
use crate::turns::{Turn, Turns};

/// SMPs have no flow control, so a node gets few at a time.
const SHARE: u16 = 2;

/// Who builds on Mellanox's chips: Mellanox, Voltaire and Bull; and 0, as in simulators. To
/// anyone else the vendor's attribute for FDR10 may mean something else.
pub(crate) const FDR10_VENDORS: [u32; 4] = [MELLANOX_OUI, 0x8f1, 0x119f, 0];

/// A port, and what it said of its link.
pub type LinkRow = (PortId, Result<Link, RequestError>);

/// Reads every port of the switches, and each linked port of the other nodes.
///
/// The client must be at the topology's origin. It asks by directed route, so it needs no subnet
/// manager. A silent node costs one request's timeouts.
pub fn links(client: &Client, topology: &Topology) -> Result<Vec<LinkRow>, RequestError> {
    let mut job = Links {
        topology,
        entries: entries(topology),
        nodes: vec![Progress::default(); topology.node_count()],
        turns: Turns::default(),
        rows: Vec::new(),
    };
    for node in topology.nodes() {
        let progress = &mut job.nodes[node.id().index()];
        let is_asked = |port: &Port| node.is_switch() || port.has_link();
        let ports = node
            .port(0)
            .into_iter()
            .chain(node.ports().filter(is_asked));
        progress
            .questions
            .extend(ports.map(|port| Question::Port(port.id())));
        job.turns.wake(node.id().index());
    }
    job::run(client, &mut job)?;
    job.rows.sort_by_key(|row| row.0);
    Ok(job.rows)
}

/// For each switch, the port by which a shortest route from the origin leaves the node before.
fn entries(topology: &Topology) -> Vec<Option<Port<'_>>> {
    let mut entries = vec![None; topology.node_count()];
    let Some(origin) = topology.origin() else {
        return entries;
    };
    let mut exits: VecDeque<Port> = match origin.node().is_switch() {
        true => origin.node().ports().collect(),
        false => [origin].into(),
    };
    while let Some(exit) = exits.pop_front() {
        if let Some(node) = exit.peer().map(Port::node)
            && node.is_switch()
            && node.id() != origin.node().id()
            && entries[node.id().index()].is_none()
        {
            entries[node.id().index()] = Some(exit);
            exits.extend(node.ports());
        }
    }
    entries
}

#[derive(Clone, Copy)]
enum Question {
    Port(PortId),
    Fdr10(PortId, PortInfo, PortCapabilities),
}

#[derive(Clone, Default)]
struct Progress {
    questions: VecDeque<Question>,
    /// A switch's other ports wait for port 0, which says which of their fields are valid.
    awaits_port0: bool,
    capabilities: PortCapabilities,
}

struct Links<'a> {
    topology: &'a Topology,
    entries: Vec<Option<Port<'a>>>,
    nodes: Vec<Progress>,
    turns: Turns<SHARE>,
    rows: Vec<LinkRow>,
}

impl Question {
    fn port(self) -> PortId {
        match self {
            Question::Port(port) | Question::Fdr10(port, ..) => port,
        }
    }
}

impl Job for Links<'_> {
    type Tag = (Turn, Question);

    fn ask(&mut self, batch: &mut Batch<Self::Tag>) -> bool {
        while let Some(index) = self.turns.next() {
            let node = &mut self.nodes[index];
            let Some(question) = node.questions.pop_front_if(|_| !node.awaits_port0) else {
                continue;
            };
            let port = self.topology.port(question.port());
            node.awaits_port0 = port.number() == 0;
            let Some(route) = self.route(port) else {
                self.turns.wake(index);
                continue;
            };
            let request = match question {
                Question::Port(_) => Request::get::<PortInfo>(route),
                Question::Fdr10(..) => Request::get::<MlnxExtPortInfo>(route),
            };
            let tag = (self.turns.begin(index), question);
            batch.push(tag, &request.modifier(port.number().into()));
            return true;
        }
        false
    }

    fn absorb(&mut self, (turn, question): Self::Tag, answer: Answer) {
        let timed_out = answer.as_ref().is_err_and(RequestError::is_silence);
        let is_silent = self.turns.end(turn, timed_out);
        match (question, answer) {
            (Question::Port(port), Ok(response)) => self.hear(port, *response.attribute()),
            (Question::Fdr10(port, info, can), Ok(response)) => {
                self.finish(port, &info, can, response.attribute())
            }
            // Chips from before FDR10 refuse the attribute.
            (Question::Fdr10(port, info, can), Err(error)) if error.is_refusal() => {
                self.finish(port, &info, can, &MlnxExtPortInfo::default())
            }
            (_, Err(error)) => {
                let node = NodeId::from_index(turn.target());
                self.fail(node, question.port(), error, is_silent);
            }
        }
    }

    fn is_over(&self) -> bool {
        false
    }
}

impl Links<'_> {
    /// An adapter's ports are separate end points, so each is asked by its own cable.
    fn route(&self, port: Port) -> Option<Destination> {
        let before = |port: Port| match port.node().is_switch() {
            true => self.entries[port.node().id().index()].map(Port::id),
            false if self.topology.origin().map(Port::id) == Some(port.id()) => None,
            false => port.peer().map(Port::id),
        };
        let mut hops = Vec::new();
        let mut at = port;
        while let Some(exit) = before(at).filter(|_| hops.len() <= usize::from(u8::MAX)) {
            at = self.topology.port(exit);
            hops.push(at.number());
        }
        hops.reverse();
        let starts_here = self.topology.origin()?.id() == at.end_port().id();
        Destination::directed(&hops).filter(|_| starts_here)
    }

    fn hear(&mut self, id: PortId, info: PortInfo) {
        let port = self.topology.port(id);
        let node = &mut self.nodes[port.node().id().index()];
        if port.end_port().id() == id {
            (node.capabilities, node.awaits_port0) = (info.capabilities(), false);
        }
        let can = node.capabilities;
        let knows_fdr10 = FDR10_VENDORS.contains(&port.node().vendor_id());
        if port.has_link() && port.speed() <= LinkSpeed::Fdr10 && knows_fdr10 {
            node.questions.push_front(Question::Fdr10(id, info, can));
        } else if port.number() != 0 {
            self.finish(id, &info, can, &MlnxExtPortInfo::default());
        }
    }

    fn finish(
        &mut self,
        port: PortId,
        info: &PortInfo,
        can: PortCapabilities,
        vendor: &MlnxExtPortInfo,
    ) {
        let link = Link {
            state: info.state(),
            physical_state: info.physical_state(),
            supported: Rates::supported(info, can, vendor),
            enabled: Rates::enabled(info, can, vendor),
        };
        self.rows.push((port, Ok(link)));
    }

    fn fail(&mut self, node: NodeId, port: PortId, error: RequestError, is_silent: bool) {
        let node = &mut self.nodes[node.index()];
        let mut failed = vec![port];
        let is_switch = self.topology.port(port).node().is_switch();
        if is_switch && (is_silent || node.awaits_port0) {
            failed.extend(node.questions.drain(..).map(Question::port));
        }
        failed.retain(|&port| self.topology.port(port).number() != 0);
        self.rows
            .extend(failed.into_iter().map(|port| (port, Err(error.clone()))));
    }
}
