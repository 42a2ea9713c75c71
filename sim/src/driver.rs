//! The server of a simulated node, as a source of devices.

use std::fmt::Display;
use std::path::PathBuf;
use std::sync::Arc;

use madrigal_device::driver::{DeviceDriver, Driver, Found, open_device};
use madrigal_device::verbs::backend::Endpoint;
use madrigal_device::verbs::{Transport, VerbsError};
use madrigal_device::{DeviceError, Port};

use crate::adapter::open_endpoint;
use crate::device::{Connect, SimDevice};
use crate::identity::DEVICE_NAME;
use crate::socket::Client;

/// One node of a simulator, from which a `Provider` is made. That lists the node first, and then
/// the other adapters of its server. It keeps a [`Simulator`](crate::Simulator) of this process alive.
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
    pub(crate) name: Option<String>,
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

    /// Another node of the same simulator, by its LID, GUID or description, or its server's name.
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

    fn host(&self) -> Result<Vec<(SimDevice, u8)>, DeviceError> {
        SimDevice::attach(self.connect.clone(), self.name.clone())
    }
}

/// Opens a node's device without listing it first. Also gives the port that the node was named
/// by, or that the fabric was captured from.
///
/// # Errors
/// The simulator cannot be reached, or the name does not lead to one node.
pub fn attach(node: &SimulatedNode) -> Result<(Box<dyn DeviceDriver>, u8), DeviceError> {
    attach_device(node, DEVICE_NAME)
}

/// Like [`attach`], for the device called `name` in the node's server.
///
/// # Errors
/// As for [`attach`], or the server has no such device.
pub fn attach_device(
    node: &SimulatedNode,
    name: &str,
) -> Result<(Box<dyn DeviceDriver>, u8), DeviceError> {
    let mut host = node.host()?.into_iter();
    match host.find(|(it, _)| name == DEVICE_NAME || name == it.name) {
        Some((device, port)) => Ok((Box::new(device), port)),
        None => {
            let known = node.devices()?.into_iter();
            let known = known.filter_map(|it| Some((it.name, it.info.ok()?.node_guid)));
            let wanted = name.escape_debug().to_string();
            Err(DeviceError::unknown_device(wanted, known.collect()))
        }
    }
}

impl Driver for SimulatedNode {
    fn devices(&self) -> Result<Vec<Found>, DeviceError> {
        let mut found = Vec::new();
        for (device, _) in self.host()? {
            match device.query() {
                Err(DeviceError::Removed) => {}
                info => found.push(Found {
                    info: Ok(info?),
                    name: device.name,
                }),
            }
        }
        if found.is_empty() {
            return Err(DeviceError::Removed);
        }
        Ok(found)
    }

    fn endpoint(&self, transport: Transport) -> Result<Box<dyn Endpoint>, VerbsError> {
        open_endpoint((self.connect)()?, self.devices()?, transport)
    }

    fn has_adapters(&self) -> bool {
        self.is_like_an_adapter
    }

    fn default_device(&self) -> Option<&str> {
        Some(DEVICE_NAME)
    }

    fn default_port(&self, device: &str) -> Option<u8> {
        attach_device(self, device).ok().map(|(_, port)| port)
    }

    fn open(&self, name: &str) -> Result<Box<dyn DeviceDriver>, DeviceError> {
        Ok(attach_device(self, name)?.0)
    }
}
