//! What discovery could not learn or would not believe.

use std::fmt;

use madrigal_gsi::RequestError;
use madrigal_probes::Cause;
use madrigal_snapshot::{Gap, Part, Place, Selection};
use madrigal_topology::{BuildError, Topology};
use madrigal_wire::{DirectedRoute, Guid, NodeInfo};

/// Something that keeps a discovered topology from being the whole fabric.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Problem {
    /// The node at which it was met, which is in the topology.
    pub node: Guid,
    /// The port at which it was met, unless it concerns the whole node.
    pub port: Option<u8>,
    /// What it is.
    pub kind: ProblemKind,
}

/// The kinds of [`Problem`].
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ProblemKind {
    /// The node did not give an attribute of its own or of the port.
    #[error("{0}")]
    Unanswered(RequestError),
    /// The port has a link, but nothing behind it gave its NodeInfo.
    #[error("the link is up, but its peer cannot be identified: {0}")]
    PeerUnanswered(RequestError),
    /// The node or the port could not be examined, for a cause that is no fault of its own.
    #[error("not examined: {0}")]
    Unexamined(Cause),
    /// Likewise for what is behind the port, whose link is up.
    #[error("its peer is not examined: {0}")]
    PeerUnexamined(Cause),
    /// Each time that it is asked, the peer claims the GUID of a node that says something else.
    #[error(
        "its peer claims to be port {port} of {guid}, which does not fit the node first seen \
         with that GUID: two nodes share it"
    )]
    #[non_exhaustive]
    DuplicateGuid {
        /// The node GUID that the peer gave.
        guid: Guid,
        /// The port by which the peer says it was reached.
        port: u8,
    },
    /// The peer's NodeInfo cannot be true.
    #[error(
        "its peer {} gives an impossible NodeInfo: {}, {} ports, reached by port {}",
        .0.node_guid(), .0.node_type(), .0.port_count(), .0.local_port()
    )]
    ImpossibleNode(NodeInfo),
    /// The peer is further away than a directed route reaches.
    #[error("its peer is more than {} hops away", DirectedRoute::MAX_HOPS)]
    TooFar,
    /// The fabric is past a limit, and discovery stopped here.
    #[error("discovery stopped here: the fabric has {0}")]
    TooLarge(BuildError),
}

impl Problem {
    /// It in words, with the name that its node has in `topology`.
    pub fn describe(&self, topology: &Topology) -> String {
        match (topology.node_by_guid(self.node), self.port) {
            (Some(node), Some(port)) => format!("{node} port {port}: {}", self.kind),
            (Some(node), None) => format!("{node}: {}", self.kind),
            (None, _) => self.to_string(),
        }
    }

    /// Whether it stands for a node behind the port that is missing from the topology.
    pub fn hides_peer(&self) -> bool {
        !matches!(
            self.kind,
            ProblemKind::Unanswered(_) | ProblemKind::Unexamined(_)
        )
    }

    /// Whether discovery was [stopped](madrigal_gsi::Client::stop) here, so that the fabric is
    /// not to blame.
    pub fn is_cancelled(&self) -> bool {
        use ProblemKind::{PeerUnanswered, Unanswered};
        matches!(&self.kind, Unanswered(error) | PeerUnanswered(error) if error.is_cancelled())
    }

    /// Why the place was not examined, if that is no fault of the fabric's.
    pub fn excuse(&self) -> Option<&Cause> {
        match &self.kind {
            ProblemKind::Unexamined(cause) | ProblemKind::PeerUnexamined(cause) => Some(cause),
            _ => None,
        }
    }

    /// Whether it is at a `chosen` node of `topology`, or hides a node that might have been chosen.
    pub fn concerns(&self, topology: &Topology, chosen: &Selection) -> bool {
        let may_hide = self.hides_peer() || self.is_cancelled();
        (may_hide && chosen.may_grow())
            || (topology.node_by_guid(self.node)).is_none_or(|node| chosen.has(node))
    }

    pub(super) fn gap(&self, topology: &Topology) -> Option<Gap> {
        let (part, cause) = match self.kind {
            ProblemKind::Unanswered(ref error) => (Part::Topology, error.into()),
            ProblemKind::PeerUnanswered(ref error) => (Part::Peer, error.into()),
            ProblemKind::Unexamined(ref cause) => (Part::Topology, cause.clone()),
            ProblemKind::PeerUnexamined(ref cause) => (Part::Peer, cause.clone()),
            ProblemKind::DuplicateGuid { guid, port } => {
                (Part::Peer, Cause::DuplicateGuid(guid, port))
            }
            ref other => (Part::Peer, Cause::Failed(other.to_string().into())),
        };
        let node = topology.node_by_guid(self.node)?;
        Some(match self.port.and_then(|number| node.port(number)) {
            Some(port) => Gap::new(port, part, cause),
            None => Gap::new(Place::Node(node), Part::Topology, cause),
        })
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.port {
            Some(port) => write!(f, "{} port {port}: {}", self.node, self.kind),
            None => write!(f, "{}: {}", self.node, self.kind),
        }
    }
}
