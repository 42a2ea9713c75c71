//! What a simulator provides to the server end of its link.

#![forbid(unsafe_code)]

use std::sync::Arc;

use madrigal_wire::Gid;

use crate::driver::Listen;
use crate::ring::{Consumer, Doorbell, Producer};
use crate::{DeviceError, DeviceInfo, PortAttributes};

/// Where a client sits in the fabric.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Attachment {
    /// The host's number for the node.
    pub node: u32,
    /// The port to use unless the client names another.
    pub port: u8,
}

/// The simulator's end of a port that a client opened.
pub struct ClientRings {
    /// Datagrams for the client.
    pub send: Producer,
    /// Datagrams from the client.
    pub receive: Consumer,
    /// Wakes the client. The server watches it for the other direction.
    pub doorbell: Arc<Doorbell>,
}

/// A simulator, as its link sees it. Every `node` comes from [`attach`](Host::attach),
/// every `port` exists on it, and every `client` comes from [`open`](Host::open).
pub trait Host {
    /// Finds the node that a client named, or the default one, or says why not.
    fn attach(&mut self, node: Option<&str>) -> Result<Attachment, String>;

    /// A node as it is now.
    fn device(&mut self, node: u32) -> Result<DeviceInfo, DeviceError>;

    /// A port as it is now.
    fn port(&mut self, node: u32, port: u8) -> Result<PortAttributes, DeviceError>;

    /// A port's GID table.
    fn gids(&mut self, node: u32, port: u8) -> Result<Vec<Gid>, DeviceError>;

    /// A port's P_Key table.
    fn pkeys(&mut self, node: u32, port: u8) -> Result<Vec<u16>, DeviceError>;

    /// Takes on a client of a port, and gives it a number that no other has.
    fn open(&mut self, node: u32, port: u8, rings: ClientRings) -> Result<u32, DeviceError>;

    /// Replaces the methods that a client wants for one class, version and OUI.
    fn listen(&mut self, client: u32, listen: Listen) -> Result<(), DeviceError>;

    /// Replaces the bits that a client holds set in its port's CapabilityMask.
    fn set_capabilities(&mut self, client: u32, bits: u32);

    /// Makes a client a queue pair of its own on a port of its node, and gives its number.
    fn bind(&mut self, _client: u32, _node: u32, _port: u8) -> Result<u32, DeviceError> {
        Err(DeviceError::Unusable("it has no queue pairs".into()))
    }

    /// Whether the programs on a node count as having CAP_NET_RAW.
    fn is_privileged(&mut self, _node: u32) -> bool {
        true
    }

    /// A client rang its doorbell.
    fn woken(&mut self, _client: u32) {}

    /// A client is gone, and all that it held is free again.
    fn close(&mut self, client: u32);

    /// Carries out a control command, and gives the text to print or the reason for refusing.
    fn command(&mut self, words: &[String]) -> Result<String, String>;
}
