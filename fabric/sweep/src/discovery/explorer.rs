//! The state of a discovery by SMPs, from its beginning to its result.

use std::collections::VecDeque;

use madrigal_gsi::Options;
use madrigal_probes::Cause;
use madrigal_probes::probes::link::Link;
use madrigal_snapshot::Conditions;
use madrigal_topology::{Node, NodeId, Port, PortId, TopologyBuilder};
use madrigal_wire::{NodeInfo, PortCapabilities, PortState};

use super::changes::Changes;
use super::paths::Paths;
use super::questions::{Asked, Question};
use super::silence::Tries;
use super::turns::Turns;
use super::{
    Discovery, DiscoveryError, PortStates, Problem, ProblemKind, SeenManager, Suspects, answers,
};
use crate::loss::Loss;
use crate::progress::Observer;

/// The SMPs in flight for one node, its probes included. It must leave room in the node's short
/// queue for the probes of its neighbours, who cannot know that they all ask the same node.
const WINDOW: u16 = 2;

/// What is known of a node beyond what the topology holds.
#[derive(Clone, Copy, Default)]
pub(super) struct NodeNote {
    /// How many of the node's own questions have been asked; see `questions`.
    pub asked: u16,
    /// Whether a switch's port 0 has been heard of, without which its speeds cannot be read.
    pub port0_done: bool,
    pub capabilities: Option<PortCapabilities>,
    pub is_described: bool,
    pub silent: bool,
    /// Whether its cables are from an earlier discovery, and are to be crossed again.
    pub is_revisited: bool,
}

/// What is known of a port beyond what the topology holds.
#[derive(Clone, Copy, Default)]
pub(super) struct PortNote {
    /// What its own PortInfo last said.
    pub link: Option<Link>,
    pub manager: Option<SeenManager>,
    /// Whether its cable has been crossed from this end.
    pub is_crossed: bool,
    /// Whether a question about its state is in flight, on account of a route through it.
    pub is_rechecked: bool,
    pub has_changed: bool,
    /// How often its peer has said something that does not fit.
    pub conflicts: u8,
}

pub(super) fn is_up(link: Link) -> bool {
    matches!(
        link.state,
        PortState::Init | PortState::Armed | PortState::Active
    )
}

impl PortNote {
    #[inline]
    pub fn is_down(&self) -> bool {
        self.link.is_some_and(|link| !is_up(link))
    }
}

pub(super) struct Explorer {
    pub builder: TopologyBuilder,
    pub paths: Paths,
    pub nodes: Vec<NodeNote>,
    pub ports: Vec<PortNote>,
    pub turns: Turns<WINDOW>,
    /// Ports whose link is up and whose peer is to be asked who it is.
    pub exits: VecDeque<PortId>,
    /// Questions that take no turn, such as those about adapters' ports.
    pub others: VecDeque<Question>,
    /// Exits that the present routes do not reach past.
    pub distant: Vec<PortId>,
    /// Questions to nodes that no route leads to any more.
    pub parked: Vec<Asked>,
    /// The ports by which an adapter was reached that was known already.
    pub second_ports: Vec<PortId>,
    /// The nodes and changes so far, when the topology was last searched for what is left to confirm.
    pub confirmed: usize,
    pub tries: Tries,
    pub changes: Changes,
    /// Ports that run at FDR10, and so their peers too.
    pub fdr10: Vec<PortId>,
    /// The vendor and device ids of chips that lack the attribute for FDR10.
    pub plain_models: Vec<(u32, u16)>,
    pub options: Options,
    /// The most first tries in flight.
    pub pace: usize,
    pub problems: Vec<Problem>,
    /// Whether it began with the cables of an earlier discovery.
    pub is_resumed: bool,
    pub stopped: bool,
    pub observer: Observer,
}

impl Explorer {
    fn of(builder: TopologyBuilder, origin: PortId) -> Explorer {
        Explorer {
            paths: Paths::new(builder.topology(), origin),
            builder,
            nodes: Vec::new(),
            ports: Vec::new(),
            turns: Turns::default(),
            exits: VecDeque::new(),
            others: VecDeque::new(),
            distant: Vec::new(),
            parked: Vec::new(),
            second_ports: Vec::new(),
            confirmed: 0,
            tries: Tries::default(),
            changes: Changes::default(),
            fdr10: Vec::new(),
            plain_models: Vec::new(),
            options: Options::default(),
            pace: usize::MAX,
            problems: Vec::new(),
            is_resumed: false,
            stopped: false,
            observer: Observer::default(),
        }
    }

    /// Begins at the local node, whose port may have several `planes`.
    pub fn new(own: &NodeInfo, planes: &[u8]) -> Result<Explorer, DiscoveryError> {
        let mut builder = TopologyBuilder::new();
        let added = builder.add_node(answers::spec(own)).ok();
        let node = added.map(|node| builder.topology().node(node));
        let origin = node.and_then(|it| it.port(own.local_port() * u8::from(!it.is_switch())));
        let origin = origin.ok_or(DiscoveryError::ImpossibleNode(*own))?;
        let planes = planes
            .iter()
            .filter_map(|&number| origin.node().port(number));
        let (origin, planes) = (origin.id(), Vec::from_iter(planes.map(Port::id)));
        builder.set_origin(origin);
        let mut explorer = Explorer::of(builder, origin);
        explorer.enter(origin, own);
        for plane in planes.into_iter().filter(|&plane| plane != origin) {
            explorer.builder.set_port_guid(plane, own.port_guid());
            explorer.others.push_back(Question::Port(plane));
        }
        Ok(explorer)
    }

    /// Takes an earlier result on trust, but for the `suspects` and what is new behind them.
    pub fn resume(earlier: &Discovery, suspects: &Suspects) -> Explorer {
        let topology = &earlier.topology;
        let origin = topology.origin().expect("a discovery has the local node");
        let mut explorer = Explorer::of(TopologyBuilder::resume(topology.clone()), origin.id());
        let known = |&capabilities| NodeNote {
            asked: u16::MAX,
            port0_done: true,
            capabilities,
            is_described: true,
            ..NodeNote::default()
        };
        explorer
            .nodes
            .extend(earlier.states.capabilities.iter().map(known));
        explorer
            .ports
            .extend(earlier.states.links().zip(&earlier.states.managers).map(
                |(link, &manager)| PortNote {
                    link,
                    manager,
                    is_crossed: link.is_some_and(is_up),
                    ..PortNote::default()
                },
            ));
        explorer.turns.wake(topology.node_count() - 1);
        (explorer.is_resumed, explorer.tries.has_met_adapter) = (true, true);
        let trusted = earlier
            .problems
            .iter()
            .filter(|it| !suspects.contains(&(it.node, None)));
        explorer.problems.extend(trusted.cloned());
        for &(guid, number) in suspects {
            match (topology.node_by_guid(guid), number) {
                (Some(node), None) => explorer.revisit(node),
                (Some(node), Some(number)) if !suspects.contains(&(guid, None)) => {
                    node.port(number)
                        .into_iter()
                        .for_each(|it| explorer.ask_about_cable(it.id()));
                }
                _ => {}
            }
        }
        explorer
    }

    fn revisit(&mut self, node: Node) {
        self.nodes[node.id().index()] = NodeNote {
            is_revisited: true,
            ..NodeNote::default()
        };
        self.turns.wake(node.id().index());
        for port in node.ports().filter(|it| it.has_link() && !node.is_switch()) {
            self.ask_about_cable(port.id());
        }
    }

    pub fn configure(&mut self, options: &Options, observer: Observer) {
        self.tries.is_guarded = options.given_keys().has_m_key();
        (self.options, self.observer) = (options.clone(), observer);
    }

    #[inline]
    pub fn port(&self, id: PortId) -> Port<'_> {
        self.builder.topology().port(id)
    }

    #[inline]
    pub fn note(&mut self, port: PortId) -> &mut PortNote {
        &mut self.ports[port.index()]
    }

    /// Whether a directed route can leave by `port`.
    #[inline]
    pub fn is_exit(&self, port: PortId) -> bool {
        let port = self.port(port);
        port.node().is_switch() || self.paths.is_local(self.builder.topology(), port)
    }

    #[cold]
    pub fn report(&mut self, node: NodeId, port: Option<u8>, kind: ProblemKind) {
        let node = self.builder.topology().node(node).guid();
        self.problems.push(Problem { node, port, kind });
    }

    #[cold]
    pub fn report_at(&mut self, port: PortId, kind: ProblemKind) {
        let port = self.port(port);
        self.report(port.node().id(), Some(port.number()), kind);
    }

    /// With nothing in flight, lines up the next thing that had to wait for that. False if none is left.
    pub fn settle(&mut self) -> bool {
        !self.stopped
            && (self.retry_distant()
                || self.ask_alone()
                || self.resolve_doubts()
                || self.compare_second_ports()
                || self.confirm_the_rest())
    }

    /// Gives the distant exits another go by the shortest routes. False if none gains by that.
    fn retry_distant(&mut self) -> bool {
        if self.distant.is_empty() {
            return false;
        }
        let (topology, before) = (self.builder.topology(), self.exits.len());
        self.paths.rebuild(topology, |_| false);
        let in_reach =
            |exit: &mut PortId| self.paths.reaches_past(topology.port(*exit).node().id());
        self.exits.extend(self.distant.extract_if(.., in_reach));
        self.exits.len() > before
    }

    fn report_leftovers(&mut self) {
        for exit in std::mem::take(&mut self.distant) {
            let kind = match self.paths.reaches(self.port(exit).node().id()) {
                true => ProblemKind::TooFar,
                false => ProblemKind::PeerUnexamined(Cause::Moved),
            };
            self.report_at(exit, kind);
        }
        for asked in std::mem::take(&mut self.parked) {
            let node = asked.question.node(self.builder.topology());
            self.report(node, None, ProblemKind::Unexamined(Cause::Moved));
        }
        self.blame_the_key();
    }

    pub fn finish(mut self, loss: Loss) -> Discovery {
        self.report_leftovers();
        self.apply_fdr10();
        let found = self.builder.topology();
        // A cable that failed from one end may have been crossed from the other, or pulled.
        let is_settled = |port: Port| port.is_cabled() || self.ports[port.id().index()].is_down();
        let mut problems = self.problems;
        problems.retain(|problem| {
            let port = || found.node_by_guid(problem.node)?.port(problem.port?);
            !(problem.hides_peer() && port().is_some_and(is_settled))
        });
        let first_ports = Vec::from_iter(found.nodes().map(|it| (it.guid(), first_port(it))));

        let topology = self.builder.finish_connected();
        let mut states = PortStates::new(&topology);
        for ((guid, first), note) in first_ports.into_iter().zip(&self.nodes) {
            if let (Some(node), Some(_)) = (topology.node_by_guid(guid), note.capabilities) {
                states.capabilities[node.id().index()] = note.capabilities;
                for (port, note) in all_ports(node).zip(&self.ports[first..]) {
                    states.set_link(port, note.link);
                    states.managers[port.id().index()] = note.manager;
                }
            }
        }
        problems.retain(|problem| topology.node_by_guid(problem.node).is_some());
        problems.sort_by_key(|it| (it.node, it.port, it.hides_peer()));
        problems.dedup_by_key(|it| (it.node, it.port, it.hides_peer()));
        let mut conditions = Conditions::default();
        (conditions.loss, conditions.changed_links) = (self.tries.loss, self.changes.links);
        Discovery {
            topology,
            problems,
            conditions,
            states: states.into(),
            loss,
        }
    }
}

fn all_ports(node: Node<'_>) -> impl Iterator<Item = Port<'_>> {
    node.port(0).into_iter().chain(node.ports())
}

fn first_port(node: Node) -> usize {
    all_ports(node).next().map_or(0, |port| port.id().index())
}
