//! Why a survey or a monitor has nothing to show.

use madrigal_device::DeviceError;
use madrigal_gsi::{RegisterError, RequestError};
use madrigal_snapshot::FilterError;

use crate::DiscoveryError;

/// Why a fabric could not be read at all. The failure of a single node is a gap, and no error.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SweepError {
    /// The local port cannot be opened, or its link is not up.
    #[error(transparent)]
    Port(#[from] DeviceError),
    /// The dispatcher has no client id left.
    #[error(transparent)]
    Register(#[from] RegisterError),
    /// Not even the local node could be discovered.
    #[error("cannot discover the fabric: {0}")]
    Discovery(DiscoveryError),
    /// The filter does not fit the fabric.
    #[error(transparent)]
    Filter(#[from] FilterError),
    /// The local port failed under this request.
    #[error("{}", .0.kind())]
    Request(RequestError),
    /// A thread could not be started.
    #[error("cannot start a thread: {0}")]
    Thread(std::io::Error),
}

impl SweepError {
    /// Whether the cause seems to be a wrong or missing M_Key.
    pub fn is_key_refused(&self) -> bool {
        matches!(self, SweepError::Discovery(DiscoveryError::Key { .. }))
    }
}
