//! How a call of the subnet administrator can fail.

use madrigal_device::DeviceError;
use madrigal_gsi::{RegisterError, RequestError};
use madrigal_wire::{SaStatus, TableError};

/// Why a call of the subnet administrator failed.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SaError {
    /// The local port has not been told of a subnet manager.
    #[error("the local port knows no subnet manager: is one running, and is the link up?")]
    NoManager,
    /// The administrator answered with a status of its own.
    #[error("the subnet administrator says \"{status}\": {error}")]
    Refused {
        /// What it said.
        status: SaStatus,
        /// The request that it refused.
        error: RequestError,
    },
    /// The request failed in any other way.
    #[error(transparent)]
    Request(RequestError),
    /// A table came as a single packet, which does not tell how many records there are.
    #[error("the subnet administrator sent a table without RMPP, so its length is unknown")]
    TableWithoutRmpp,
    /// A table cannot be cut into records.
    #[error("the subnet administrator's answer is malformed: {0}")]
    Table(#[from] TableError),
    /// Reports cannot be received, for instance because another program takes them on this port.
    #[error("cannot receive the subnet administrator's reports: {0}")]
    Register(#[from] RegisterError),
    /// The local port failed or was removed.
    #[error(transparent)]
    Port(#[from] DeviceError),
    /// So many notices came while a subscription's queue was full. A count of 0 is a gap of unknown
    /// length, in which the subscription may not have been in force. The subscription goes on.
    #[error("{}", describe_gap(*.0))]
    Missed(u64),
}

fn describe_gap(count: u64) -> String {
    match count {
        0 => {
            "events may have been missed: the subnet manager moved, restarted or fell silent".into()
        }
        _ => format!("{count} notices were missed, because they were not taken in time"),
    }
}

impl SaError {
    /// The administrator's own status, if it refused the request with one.
    pub fn status(&self) -> Option<SaStatus> {
        match self {
            SaError::Refused { status, .. } => Some(*status),
            _ => None,
        }
    }

    /// Whether `status` may answer a retry of a request whose first try had succeeded.
    pub(super) fn may_follow_success(&self, status: SaStatus) -> bool {
        matches!(self, SaError::Refused { status: s, error } if *s == status && error.is_outcome_unknown())
    }
}

impl From<RequestError> for SaError {
    fn from(error: RequestError) -> SaError {
        match error.status().and_then(SaStatus::of) {
            Some(status) => SaError::Refused { status, error },
            None => SaError::Request(error),
        }
    }
}
