//! Why a verb failed.

#![forbid(unsafe_code)]

use std::io;
use std::sync::Arc;

use super::QueuePairState;
use crate::DeviceError;

/// A failure of a verbs object or an endpoint.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum VerbsError {
    /// The device was removed, or its simulator has ended.
    #[error("the device was removed, or its simulator has ended")]
    Removed,
    /// The device or its driver lacks this.
    #[error("unsupported by this device: {0}")]
    Unsupported(String),
    /// A library, a kernel module or a permission is missing. The text gives the remedy.
    #[error("{0}")]
    Unavailable(String),
    /// An argument is wrong, or the object is in the wrong state. The text says how.
    #[error("{0}")]
    Invalid(String),
    /// A queue pair's change of state needs more attributes.
    #[error("a queue pair cannot go from {from:?} to {to:?} without {}", missing.join(", "))]
    #[non_exhaustive]
    MissingAttributes {
        /// The state that it is in.
        from: QueuePairState,
        /// The state asked for.
        to: QueuePairState,
        /// Their names in [`QueuePairAttributes`](super::QueuePairAttributes).
        missing: Vec<&'static str>,
    },
    /// The work queue has no room until completions are polled.
    #[error("the work queue is full: poll for completions, and signal at least one send in it")]
    QueueFull,
    /// More completions came than the completion queue holds. It cannot be used again.
    #[error("the completion queue overflowed: give it room for all the work that is posted")]
    Overrun,
    /// The wait's time ran out. What it waited for may still happen.
    #[error("the wait timed out")]
    TimedOut,
    /// The wait was cancelled. What it waited for may still happen.
    #[error("the wait was cancelled")]
    Cancelled,
    /// The other end refused the connection or the lookup.
    #[error("the peer refused: {}", refusal(*reason))]
    #[non_exhaustive]
    Rejected {
        /// The connection manager's reason: 8 if nobody listens, 28 if the listener refused.
        reason: u32,
        /// The private data that came with the refusal.
        data: Vec<u8>,
    },
    /// The address has no route, or nothing answers there.
    #[error("{0}")]
    Unreachable(String),
    /// The connection has ended.
    #[error("the connection has ended")]
    Disconnected,
    /// The device could not be opened or queried.
    #[error(transparent)]
    Device(DeviceError),
    /// The driver or the kernel refused.
    #[error("cannot {action}: {cause}")]
    #[non_exhaustive]
    Os {
        /// What was being done.
        action: String,
        /// What the system said.
        cause: Arc<io::Error>,
    },
}

fn refusal(reason: u32) -> String {
    match reason {
        VerbsError::NOBODY_LISTENS => "nothing listens on that port".into(),
        VerbsError::LISTENER_REFUSED => "its program rejected the request".into(),
        other => format!("reason {other}"),
    }
}

impl VerbsError {
    /// The reason of a refusal when nothing listens on the port.
    pub const NOBODY_LISTENS: u32 = 8;
    /// The reason of a refusal by the listening program.
    pub const LISTENER_REFUSED: u32 = 28;

    /// Makes a [`VerbsError::Rejected`].
    pub fn rejected(reason: u32, data: &[u8]) -> VerbsError {
        let data = data.to_vec();
        VerbsError::Rejected { reason, data }
    }

    /// For `map_err`: "cannot `action`: ...".
    pub fn os<E: Into<io::Error>>(action: impl Into<String>) -> impl FnOnce(E) -> VerbsError {
        |error| VerbsError::Os {
            action: action.into(),
            cause: Arc::new(error.into()),
        }
    }

    /// Makes a [`VerbsError::Invalid`].
    #[cold]
    pub fn invalid(why: impl Into<String>) -> VerbsError {
        VerbsError::Invalid(why.into())
    }

    /// Makes a [`VerbsError::Unsupported`].
    pub fn unsupported(what: &str) -> VerbsError {
        VerbsError::Unsupported(what.into())
    }

    /// The system's error number, if it gave one.
    pub fn errno(&self) -> Option<i32> {
        match self {
            VerbsError::Os { cause, .. } => cause.raw_os_error(),
            _ => None,
        }
    }
}

impl From<DeviceError> for VerbsError {
    fn from(error: DeviceError) -> VerbsError {
        match error {
            DeviceError::Removed => VerbsError::Removed,
            other => VerbsError::Device(other),
        }
    }
}

impl From<VerbsError> for DeviceError {
    fn from(error: VerbsError) -> DeviceError {
        match error {
            VerbsError::Removed => DeviceError::Removed,
            VerbsError::Device(error) => error,
            VerbsError::Os { action, cause } => DeviceError::Os { action, cause },
            other => DeviceError::Unusable(other.to_string()),
        }
    }
}

/// A request that was not posted, handed back with its buffer.
#[derive(Debug, derive_more::Display)]
#[display("{error}")]
#[non_exhaustive]
pub struct Refused<R> {
    /// The request.
    pub request: R,
    /// Why it was refused.
    pub error: VerbsError,
}

impl<R: std::fmt::Debug> std::error::Error for Refused<R> {}

impl<R> From<Refused<R>> for VerbsError {
    fn from(refused: Refused<R>) -> VerbsError {
        refused.error
    }
}
