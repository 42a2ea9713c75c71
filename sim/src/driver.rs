//! A node of a simulator, as a source of devices.

use std::fmt::Display;
use std::path::PathBuf;
use std::sync::Arc;

use madrigal_device::driver::{DeviceDriver, Driver, Found, open_device};
use madrigal_device::{DeviceError, Port};

use crate::device::{Connect, SimDevice};
use crate::socket::Client;

/// One node of a simulator, from which a `Provider` is made. It keeps a
/// [`Simulator`](crate::Simulator) of this process alive.
///
/// ```
/// # use madrigal_sim::SimulatedNode;
/// // Nothing is contacted until a provider lists or opens the device.
/// let node = SimulatedNode::served_at("/tmp/fabric").named("host00007 HCA-1");
/// ```
#[derive(Clone, derive_more::Debug)]
#[debug("SimulatedNode({name:?})")]
pub struct SimulatedNode {
    connect: Connect,
    /// `None` for the simulator's default node.
    name: Option<String>,
    is_like_an_adapter: bool,
}

impl SimulatedNode {
    pub(crate) fn new(connect: Connect) -> SimulatedNode {
        let name = std::env::var_os("MADRIGAL_NODE").filter(|name| !name.is_empty());
        SimulatedNode {
            connect,
            name: name.map(|name| name.to_string_lossy().into_owned()),
            is_like_an_adapter: false,
        }
    }

    /// The node that `MADRIGAL_NODE` names, or else the default one, of the simulator that
    /// listens on `socket`.
    pub fn served_at(socket: impl Into<PathBuf>) -> SimulatedNode {
        let socket = socket.into();
        SimulatedNode::new(Arc::new(move || Ok(Arc::new(Client::connect(&socket)?))))
    }

    /// Another node of the same simulator, by its LID, GUID or description.
    #[must_use]
    pub fn named(mut self, node: impl Display) -> SimulatedNode {
        self.name = Some(node.to_string());
        self
    }

    /// Makes `DriverChoice::Auto` choose as it does on an adapter, so that a program can be tried
    /// with the bypass driver. Otherwise it keeps to the simulator's own rings, which are faster.
    #[must_use]
    pub fn like_an_adapter(mut self) -> SimulatedNode {
        self.is_like_an_adapter = true;
        self
    }

    pub(crate) fn port(self) -> Result<Port, DeviceError> {
        let (driver, number) = attach(&self)?;
        open_device(driver, None, Arc::new(self))?.port(number)
    }
}

/// Opens a node's device without listing it first. Also gives the port that the node was named
/// by, or that the fabric was captured from.
///
/// # Errors
/// The simulator cannot be reached, or the name does not lead to one node.
pub fn attach(node: &SimulatedNode) -> Result<(Box<dyn DeviceDriver>, u8), DeviceError> {
    let (device, port) = SimDevice::attach(node.connect.clone(), node.name.clone())?;
    Ok((Box::new(device), port))
}

impl Driver for SimulatedNode {
    fn devices(&self) -> Result<Vec<Found>, DeviceError> {
        let info = attach(self)?.0.query()?;
        Ok(vec![Found {
            name: info.name.clone(),
            info: Ok(info),
        }])
    }

    fn has_adapters(&self) -> bool {
        self.is_like_an_adapter
    }

    fn default_port(&self) -> Option<u8> {
        attach(self).ok().map(|(_, port)| port)
    }

    fn open(&self, _: &str) -> Result<Box<dyn DeviceDriver>, DeviceError> {
        Ok(attach(self)?.0)
    }
}
