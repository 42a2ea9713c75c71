//! Why a device or port could not be used.

#![forbid(unsafe_code)]

use std::io;
use std::sync::Arc;

use madrigal_wire::{Class, Guid};

/// A failure of a provider, device or port.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DeviceError {
    /// There is no device at all. The text says why, and what to do.
    #[error("{0}")]
    NoDevice(String),
    /// No device has the GUID or name that was asked for.
    #[error("no device is called {wanted}; the known devices are: {}", list(known))]
    #[non_exhaustive]
    UnknownDevice {
        /// The GUID or name.
        wanted: String,
        /// The name and node GUID of each device that there is.
        known: Vec<(String, Guid)>,
    },
    /// The device has no such port.
    #[error("{device} has no port {port}; its last port is {last}")]
    #[non_exhaustive]
    UnknownPort {
        /// The device's name.
        device: String,
        /// The port asked for.
        port: u8,
        /// The highest port number.
        last: u8,
    },
    /// An index lies past the end of the port's GID or P_Key table.
    #[error("the {table} table has no entry {index}; it has {length}")]
    #[non_exhaustive]
    UnknownIndex {
        /// `GID` or `P_Key`.
        table: &'static str,
        /// The index asked for.
        index: usize,
        /// The number of entries.
        length: usize,
    },
    /// The device or port exists but cannot be used. The text says why, and what to do.
    #[error("{0}")]
    Unusable(String),
    /// Someone else already receives some of these methods on the port.
    #[error("another program or the kernel already serves class {0} on this port")]
    ClassTaken(Class),
    /// The device was removed, or its simulator has ended.
    #[error("the device was removed, or its simulator has ended")]
    Removed,
    /// The handle was opened before a fork, and belongs to the parent.
    #[error("the handle belongs to the parent process: open a new one after a fork")]
    Forked,
    /// The other end of a shared ring wrote an impossible index.
    #[error("the other end of the shared ring wrote an impossible index")]
    CorruptRing,
    /// The simulator refused a request, or broke the rules of its protocol.
    #[error("{0}")]
    Protocol(String),
    /// A system call failed.
    #[error("cannot {action}: {cause}")]
    #[non_exhaustive]
    Os {
        /// What was being done.
        action: String,
        /// What the system said.
        cause: Arc<io::Error>,
    },
}

impl DeviceError {
    /// For `map_err`: "cannot `action`: ...".
    pub fn os<E: Into<io::Error>>(action: impl Into<String>) -> impl FnOnce(E) -> DeviceError {
        |error| DeviceError::Os {
            action: action.into(),
            cause: Arc::new(error.into()),
        }
    }

    /// Makes a [`DeviceError::UnknownDevice`].
    pub fn unknown_device(wanted: String, known: Vec<(String, Guid)>) -> DeviceError {
        DeviceError::UnknownDevice { wanted, known }
    }
}

fn list(known: &[(String, Guid)]) -> String {
    if known.is_empty() {
        return "none".into();
    }
    let names = known.iter().map(|(name, guid)| format!("{guid} ({name})"));
    Vec::from_iter(names).join(", ")
}
