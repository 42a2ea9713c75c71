//! Addressing a topology's ports by LID, and why one gave no result.

use foldhash::HashSet;
use madrigal_classes::ClassError;
use madrigal_gsi::RequestError;
use madrigal_topology::{Port, PortId, Topology};
use madrigal_wire::Lid;

/// Why one node or port of a sweep has no result.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TargetError {
    /// It cannot be addressed.
    #[error("the port has no LID; is a subnet manager running?")]
    NoLid,
    /// It was not asked, since the answer could be another port's.
    #[error("another port has LID {0} too, so an answer could be from either")]
    SharedLid(Lid),
    /// A request failed. A silent node's other ports carry the same error.
    #[error(transparent)]
    Request(#[from] RequestError),
    /// Its VPD could not be read.
    #[error(transparent)]
    Vpd(#[from] ClassError),
}

impl TargetError {
    /// Whether the sweep was [stopped](madrigal_gsi::Client::stop) first, so that the target is
    /// not to blame.
    pub fn is_cancelled(&self) -> bool {
        match self {
            TargetError::Request(error) => error.is_cancelled(),
            TargetError::Vpd(error) => error.request().is_some_and(RequestError::is_cancelled),
            TargetError::NoLid | TargetError::SharedLid(_) => false,
        }
    }
}

/// Knows which LIDs of a topology can be trusted.
pub(crate) struct Addresses {
    shared: HashSet<PortId>,
}

impl Addresses {
    pub fn of(topology: &Topology) -> Self {
        let clashes = topology.lid_clashes();
        let shared = clashes.flat_map(|(a, b)| [a.id(), b.id()]).collect();
        Addresses { shared }
    }

    pub fn lid(&self, port: Port) -> Result<Lid, TargetError> {
        let lid = port.lid();
        if !lid.is_unicast() {
            Err(TargetError::NoLid)
        } else if self.shared.contains(&port.end_port().id()) {
            Err(TargetError::SharedLid(lid))
        } else {
            Ok(lid)
        }
    }
}
