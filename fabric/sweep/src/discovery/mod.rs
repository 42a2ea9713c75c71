//! Discovery by directed-route SMPs, or from the subnet administrator's records.
//!
//! It takes one NodeInfo for each cable, one PortInfo for each switch port and cabled adapter
//! port, a NodeDescription for each node, a SwitchInfo for each switch, and for each QDR cable
//! the attribute that tells FDR10 apart. Nothing waits for a level of the tree to finish. What is
//! unanswered or does not fit is asked again once nothing else is in flight.

mod answers;
mod changes;
mod explorer;
mod pace;
mod paths;
mod problem;
mod questions;
mod records;
mod siblings;
mod silence;
#[cfg(test)]
mod tests;
mod turns;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use madrigal_classes::SaError;
use madrigal_device::DeviceError;
use madrigal_gsi::{Client, Destination, Request, RequestError, Via};
use madrigal_probes::probes::link::Link;
use madrigal_snapshot::{Conditions, Snapshot};
use madrigal_topology::{Port, Topology};
use madrigal_wire::{Guid, Lid, NodeInfo, PortCapabilities, PortInfo};

use crate::job;
use crate::loss::Loss;
use crate::progress::Observer;
use explorer::Explorer;
use pace::Paced;
pub use problem::{Problem, ProblemKind};

/// A fabric as it was found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Discovery {
    /// The nodes and cables, numbered outwards from the local port, the same on every run.
    pub topology: Topology,
    /// What could not be learnt. If there is none, the topology is the whole fabric.
    pub problems: Vec<Problem>,
    /// Whose view it is, and whether requests were lost or links changed meanwhile.
    pub conditions: Conditions,
    pub(crate) states: Arc<PortStates>,
    pub(crate) loss: Loss,
}

/// What the PortInfos said besides the topology, so that nothing need ask for them again.
#[derive(Clone, Debug, Default)]
pub(crate) struct PortStates {
    /// By port, a place in `link_kinds`. Most ports have the same as a neighbour.
    links: Vec<u32>,
    link_kinds: Vec<Option<Link>>,
    /// By port, for the end ports.
    managers: Vec<Option<SeenManager>>,
    /// By node.
    capabilities: Vec<Option<PortCapabilities>>,
}

/// What an end port says of subnet managers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SeenManager {
    pub master: Lid,
    /// Whether one runs on the port itself.
    pub is_here: bool,
}

impl From<&PortInfo> for SeenManager {
    fn from(info: &PortInfo) -> SeenManager {
        SeenManager {
            master: info.sm_lid(),
            is_here: info.capabilities().contains(PortCapabilities::IS_SM),
        }
    }
}

impl PortStates {
    fn new(topology: &Topology) -> PortStates {
        PortStates {
            links: vec![0; topology.port_slots()],
            link_kinds: vec![None],
            managers: vec![None; topology.port_slots()],
            capabilities: vec![None; topology.node_count()],
        }
    }

    pub fn manager(&self, port: Port) -> Option<SeenManager> {
        *self.managers.get(port.id().index())?
    }

    pub fn link(&self, port: Port) -> Option<Link> {
        self.link_kinds[*self.links.get(port.id().index())? as usize]
    }

    fn set_link(&mut self, port: Port, link: Option<Link>) {
        let mut recent = (0..self.link_kinds.len()).rev().take(8).chain([0]);
        let known = recent.find(|&it| self.link_kinds[it] == link);
        self.links[port.id().index()] = known.unwrap_or(self.link_kinds.len()) as u32;
        self.link_kinds.extend(known.is_none().then_some(link));
    }

    /// By port.
    fn links(&self) -> impl Iterator<Item = Option<Link>> {
        self.links.iter().map(|&it| self.link_kinds[it as usize])
    }
}

/// A snapshot of the topology alone, with a gap for each problem.
impl From<Discovery> for Snapshot {
    fn from(found: Discovery) -> Snapshot {
        let gaps = found.problems.iter();
        let gaps = Vec::from_iter(gaps.filter_map(|problem| problem.gap(&found.topology)));
        let mut snapshot = Snapshot::new(found.topology);
        snapshot.add_gaps(gaps);
        snapshot.set_conditions(found.conditions);
        snapshot
    }
}

/// Why discovery found nothing at all.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DiscoveryError {
    /// The local port failed, or its own node refused.
    #[error(transparent)]
    Request(#[from] RequestError),
    /// The local node ignores SMPs, as it does when an M_Key guards it. No other node was asked.
    #[error(
        "the local node gives no answer to SMPs, most likely because {}",
        if *is_given { "the M_Key is wrong" } else { "an M_Key guards it and none was given" }
    )]
    #[non_exhaustive]
    Key {
        /// Whether the dispatcher has an M_Key.
        is_given: bool,
    },
    /// The local node's NodeInfo cannot be true.
    #[error("the local node gives an impossible NodeInfo: {0:?}")]
    ImpossibleNode(NodeInfo),
    /// The local port is gone, or has left the dispatcher's partition.
    #[error(transparent)]
    Port(#[from] DeviceError),
    /// The subnet administrator did not give its records.
    #[error(transparent)]
    Administrator(#[from] SaError),
    /// The subnet administrator's records cannot be made into a topology.
    #[error("the subnet administrator's records {0}")]
    Records(&'static str),
}

/// Finds every node and cable that directed routes reach from the client's port. It needs no
/// subnet manager, and changes nothing. It goes round a link that fails meanwhile, and calls a node
/// silent only after asking it alone, by another route where there is one.
///
/// If the dispatcher was opened [via the subnet administrator](Via::Sa), it sends no SMP, and gives
/// the subnet manager's view.
///
/// # Errors
///
/// If the local port fails, or its own node or the administrator does not answer. Any other failure
/// is a [`Problem`].
pub fn discover(client: &Client) -> Result<Discovery, DiscoveryError> {
    Search::default().run(client)
}

/// How to discover.
#[derive(Default)]
pub(crate) struct Search<'a> {
    pub observer: Observer,
    /// If it is to leave most of the SMP window and of each node's queue to others, how to wait.
    pub pause: Option<&'a dyn Fn(Duration)>,
    /// An earlier result, and its only places that are to be asked again.
    pub revisit: Option<(&'a Discovery, &'a Suspects)>,
}

/// Nodes, and single ports of nodes, that may have changed.
pub(crate) type Suspects = BTreeSet<(Guid, Option<u8>)>;

impl Search<'_> {
    pub fn run(self, client: &Client) -> Result<Discovery, DiscoveryError> {
        let (gsi, options) = (client.gsi(), client.gsi().options());
        gsi.refresh()?;
        if options.topology_source() == Via::Sa {
            return records::discover(client);
        }
        let mut loss = Loss::from_now(gsi);
        let own = ask_local_node(client)?;
        let mut explorer = match self.revisit {
            Some((earlier, suspects)) => Explorer::resume(earlier, suspects),
            None => Explorer::new(&own, &gsi.ports()[0].planes()?)?,
        };
        explorer.configure(&options, self.observer);
        loop {
            match self.pause {
                Some(pause) => job::run(client, &mut Paced::new(&mut explorer, pause))?,
                None => job::run(client, &mut explorer)?,
            }
            (loss.repeated, loss.aside) = (explorer.tries.repeated, explorer.tries.rechecks);
            explorer.tries.loss = loss.share(gsi);
            if !explorer.settle() {
                return Ok(explorer.finish(loss));
            }
        }
    }
}

/// A wrong key counts as a violation wherever it goes, so it is tried on the local node first.
pub(crate) fn ask_local_node(client: &Client) -> Result<NodeInfo, DiscoveryError> {
    match client.request(&Request::get::<NodeInfo>(Destination::local())) {
        Err(error) if error.is_silence() => Err(DiscoveryError::Key {
            is_given: client.gsi().options().given_keys().has_m_key(),
        }),
        answer => Ok(*answer?.attribute()),
    }
}
