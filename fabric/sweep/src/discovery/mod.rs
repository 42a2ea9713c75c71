//! Discovery by directed-route SMPs.
//!
//! It takes one NodeInfo for each cable, one PortInfo for each switch port and cabled adapter
//! port, a NodeDescription for each node, a SwitchInfo for each switch, and for each QDR cable
//! the attribute that tells FDR10 apart. Nothing waits for a level of the tree to finish.

mod answers;
mod paths;
mod problem;
mod questions;
#[cfg(test)]
mod tests;
mod turns;

use std::collections::VecDeque;

use madrigal_gsi::{Client, Destination, Request, RequestError};
use madrigal_snapshot::Snapshot;
use madrigal_topology::{NodeId, Port, PortId, Topology, TopologyBuilder};
use madrigal_wire::{NodeInfo, PortCapabilities};

use crate::job;
use crate::progress::Observer;

use paths::Paths;
pub use problem::{Problem, ProblemKind};

use questions::{Asked, QUICK_TRY_US};
use turns::Turns;

/// The SMPs in flight for one node, its probes included. It must leave room in the node's short
/// queue for the probes of its neighbours, who cannot know that they all ask the same node.
const WINDOW: u16 = 2;

/// A fabric as it was found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Discovery {
    /// The nodes and cables, numbered outwards from the local port, the same on every run.
    pub topology: Topology,
    /// What could not be learnt. If there is none, the topology is the whole fabric.
    pub problems: Vec<Problem>,
}

/// A snapshot of the topology alone, with a gap for each problem.
impl From<Discovery> for Snapshot {
    fn from(found: Discovery) -> Snapshot {
        let gaps = found.problems.iter();
        let gaps = Vec::from_iter(gaps.filter_map(|problem| problem.gap(&found.topology)));
        let mut snapshot = Snapshot::new(found.topology);
        snapshot.add_gaps(gaps);
        snapshot
    }
}

/// Why discovery found nothing at all.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DiscoveryError {
    /// The local port failed, or its own node did not answer.
    #[error(transparent)]
    Request(#[from] RequestError),
    /// The local node's NodeInfo cannot be true.
    #[error("the local node gives an impossible NodeInfo: {0:?}")]
    ImpossibleNode(NodeInfo),
}

/// Finds every node and cable that directed routes reach from the client's port. It needs no
/// subnet manager, and changes nothing.
///
/// SMPs have no flow control, so each gets one quick try before the client's timeout and retries
/// apply.
///
/// # Errors
///
/// If the local port fails, or its own node does not answer. Any other failure is a [`Problem`].
pub fn discover(client: &Client) -> Result<Discovery, DiscoveryError> {
    discover_observed(client, Observer::default())
}

pub(crate) fn discover_observed(
    client: &Client,
    observer: Observer,
) -> Result<Discovery, DiscoveryError> {
    let own = client.request(&Request::get::<NodeInfo>(Destination::local()))?;
    let mut explorer = Explorer::new(own.attribute())?;
    explorer.observer = observer;
    explorer.note_round_trip(own.elapsed());
    job::run(client, &mut explorer)?;
    while explorer.retry_distant() {
        job::run(client, &mut explorer)?;
    }
    Ok(explorer.finish())
}

/// What is known of a node beyond what the topology holds.
#[derive(Clone, Copy, Default)]
struct Progress {
    /// How many of the node's own questions have been asked; see `questions`.
    asked: u16,
    /// Whether a switch's port 0 has been heard of, without which its speeds cannot be read.
    port0_done: bool,
    capabilities: Option<PortCapabilities>,
    silent: bool,
}

struct Explorer {
    builder: TopologyBuilder,
    paths: Paths,
    origin: PortId,
    progress: Vec<Progress>,
    turns: Turns<WINDOW>,
    /// Questions that went unanswered at their quick try.
    repeats: VecDeque<Asked>,
    /// How long a quick try lasts.
    quick_us: u32,
    /// Ports whose link is up and whose peer is to be asked who it is.
    exits: VecDeque<PortId>,
    /// Adapter ports whose PortInfo is to be asked.
    adapter_ports: VecDeque<PortId>,
    /// Exits that the present routes do not reach past.
    distant: Vec<PortId>,
    /// Ports that run at FDR10, and so their peers too.
    fdr10: Vec<PortId>,
    /// The vendor and device ids of chips that lack the attribute for FDR10.
    plain_models: Vec<(u32, u16)>,
    /// For each port, whether its own PortInfo says that it has no link.
    down: Vec<bool>,
    problems: Vec<Problem>,
    stopped: bool,
    observer: Observer,
}

impl Explorer {
    fn new(own: &NodeInfo) -> Result<Explorer, DiscoveryError> {
        let mut builder = TopologyBuilder::new();
        let added = builder.add_node(answers::spec(own)).ok();
        let origin = added.and_then(|node| {
            let node = builder.topology().node(node);
            node.port(if node.is_switch() {
                0
            } else {
                own.local_port()
            })
        });
        let origin = origin.ok_or(DiscoveryError::ImpossibleNode(*own))?;
        let (paths, origin) = (Paths::new(origin), origin.id());
        builder.set_origin(origin);
        let mut explorer = Explorer {
            builder,
            paths,
            origin,
            progress: Vec::new(),
            turns: Turns::default(),
            repeats: VecDeque::new(),
            quick_us: QUICK_TRY_US[0],
            exits: VecDeque::new(),
            adapter_ports: VecDeque::new(),
            distant: Vec::new(),
            fdr10: Vec::new(),
            plain_models: Vec::new(),
            down: Vec::new(),
            problems: Vec::new(),
            stopped: false,
            observer: Observer::default(),
        };
        explorer.enter(origin, own);
        Ok(explorer)
    }

    #[inline]
    fn port(&self, id: PortId) -> Port<'_> {
        self.builder.topology().port(id)
    }

    #[cold]
    fn report(&mut self, node: NodeId, port: Option<u8>, kind: ProblemKind) {
        let node = self.builder.topology().node(node).guid();
        self.problems.push(Problem { node, port, kind });
    }

    #[cold]
    fn report_at(&mut self, port: PortId, kind: ProblemKind) {
        let port = self.port(port);
        self.report(port.node().id(), Some(port.number()), kind);
    }

    /// Gives the distant exits another go by the shortest routes. False if none gains by that.
    fn retry_distant(&mut self) -> bool {
        if self.distant.is_empty() || self.stopped {
            return false;
        }
        let topology = self.builder.topology();
        self.paths.shorten(topology);
        let in_reach =
            |exit: &mut PortId| self.paths.reaches_past(topology.port(*exit).node().id());
        self.exits.extend(self.distant.extract_if(.., in_reach));
        !self.exits.is_empty()
    }

    fn finish(mut self) -> Discovery {
        for exit in std::mem::take(&mut self.distant) {
            if !self.port(exit).is_cabled() {
                self.report_at(exit, ProblemKind::TooFar);
            }
        }
        self.apply_fdr10();
        // A cable that failed from one end may have been crossed from the other.
        let topology = self.builder.topology();
        self.problems.retain(|problem| {
            let port = || topology.node_by_guid(problem.node)?.port(problem.port?);
            !(matches!(problem.kind, ProblemKind::PeerUnanswered(_))
                && port().is_some_and(Port::is_cabled))
        });
        self.problems
            .sort_by_key(|problem| (problem.node, problem.port));
        Discovery {
            topology: self.builder.finish_in_cable_order(),
            problems: self.problems,
        }
    }
}
