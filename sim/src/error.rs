//! Why a simulator did not start, or did not do as it was told.

use madrigal_device::DeviceError;
use madrigal_topology::{FindError, LoadError, OutOfLids};

/// A simulator could not be started.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StartError {
    /// The topology could not be read, or the scenario does not fit it.
    #[error(transparent)]
    Load(#[from] LoadError),
    /// The fabric is too large for one subnet.
    #[error(transparent)]
    OutOfLids(#[from] OutOfLids),
    /// The topology has no nodes.
    #[error("the fabric has no nodes")]
    Empty,
    /// Virtual time was asked for together with a socket.
    #[error("a simulator on virtual time serves only its own process, and cannot have a socket")]
    VirtualTimeWithSocket,
    /// A setting is out of range.
    #[error(transparent)]
    Setting(#[from] ControlError),
    /// The socket or the thread could not be made.
    #[error(transparent)]
    System(#[from] DeviceError),
}

/// A running simulator was not changed.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ControlError {
    /// The command is unknown, or an argument is missing, ill-formed or out of range.
    #[error("{0}")]
    Usage(String),
    /// The name does not lead to one node.
    #[error(transparent)]
    Node(#[from] FindError),
    /// The node has no such port, or the port has no cable.
    #[error("{0}")]
    Port(String),
    /// The simulator cannot be reached, or it is another process's and refused.
    #[error(transparent)]
    Link(#[from] DeviceError),
}
