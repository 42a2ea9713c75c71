//! The handle from which devices are listed and opened.

#![forbid(unsafe_code)]

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use madrigal_device::driver::{
    Driver, Found, Front, connect_endpoint, datagram_endpoint, open_device,
};
use madrigal_device::verbs::{ConnectEndpoint, DatagramEndpoint, DeviceAddress, VerbsError};
use madrigal_device::{Device, DeviceError, DeviceInfo, Port};
use madrigal_sim::SimulatedNode;
use madrigal_wire::Guid;

use crate::fabric_choice::{is_privileged, shared_simulator};
use crate::umad::Umad;
use crate::{DriverChoice, FabricChoice, bypass, port_choice};

/// A source of devices: this machine's adapters, or a simulator.
///
/// Clones share it, and every device opened from it keeps it alive.
///
/// ```
/// # let fabric = madrigal::Simulator::start("fat-tree:4")?;
/// let provider = madrigal::Provider::with_driver(fabric.driver());
/// let port = provider.default_port()?;
/// assert_eq!(port.device().name(), provider.devices()?[0].name);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, derive_more::Debug)]
#[debug("Provider {{ .. }}")]
pub struct Provider {
    source: Arc<Box<dyn Driver>>,
    /// `None` leaves it to the environment.
    choice: Option<DriverChoice>,
    simulator_advice: Option<&'static str>,
}

static_assertions::assert_impl_all!(Provider: Send, Sync);

/// A line of [`Provider::devices`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DeviceEntry {
    /// The name to open it by.
    pub name: String,
    /// Its attributes, unless they cannot be read.
    pub info: Option<DeviceInfo>,
    /// Why it cannot carry MADs, and what to do about that.
    pub problem: Option<DeviceError>,
}

impl Provider {
    /// The fabric that the environment [chooses](FabricChoice::from_environment), as it does for
    /// C programs and the command. With `MADRIGAL_SIM`, all calls share one simulator.
    ///
    /// # Errors
    /// `MADRIGAL_SIM` and `MADRIGAL_FABRIC` are both set, or the first cannot be simulated.
    pub fn from_environment() -> Result<Provider, DeviceError> {
        Ok(match FabricChoice::from_environment()? {
            FabricChoice::Local if is_privileged() => Provider::local(),
            FabricChoice::Local => Provider::local().advising("set MADRIGAL_SIM=fat-tree:648"),
            FabricChoice::Sim(source) => Provider::with_driver(shared_simulator(&source)?.driver()),
            FabricChoice::Daemon(socket) => Provider::simulator(socket),
        })
    }

    /// This machine's adapters, through the kernel's umad interface and the bypass driver.
    ///
    /// If there are none, listing and opening say why. They never fall back to a simulator, whatever
    /// the environment says.
    pub fn local() -> Provider {
        Provider::with_driver(Umad::system())
    }

    /// The simulator that listens on `socket`, as `madrigal sim serve` does. It is contacted
    /// on first use.
    ///
    /// Its devices are the node that `MADRIGAL_NODE` names, or else the fabric's default, and the
    /// other adapters of that node's server.
    pub fn simulator(socket: impl Into<PathBuf>) -> Provider {
        Provider::with_driver(SimulatedNode::served_at(socket))
    }

    /// The devices of a driver, such as the one that `Simulator::driver` gives.
    pub fn with_driver(driver: impl Driver + 'static) -> Provider {
        Provider {
            source: Arc::new(Box::new(driver)),
            choice: None,
            simulator_advice: None,
        }
    }

    /// The same devices, whose ports carry MADs as `driver` says. Without this they go by
    /// [`DriverChoice::from_environment`]. Devices that are already open do not change.
    #[must_use]
    pub fn using(mut self, driver: DriverChoice) -> Provider {
        self.choice = Some(driver);
        self
    }

    /// The same devices. If there are none, the error ends with "To try the simulator instead,"
    /// and `advice`, which says how the user of this program would do that.
    #[must_use]
    pub fn advising(mut self, advice: &'static str) -> Provider {
        self.simulator_advice = Some(advice);
        self
    }

    /// Checks that a port of this provider would use the
    /// bypass driver. It makes a queue pair to find out, and sends nothing.
    ///
    /// # Errors
    /// If it would not, with the reason and any remedy.
    pub fn check_bypass(&self, port: &Port) -> Result<(), DeviceError> {
        let why_not = match self.driver_choice()? {
            _ if self.front()?.is_some() => return bypass::check(port),
            DriverChoice::Umad => "umad was chosen",
            _ => "the simulator's own rings are faster",
        };
        Err(DeviceError::Unusable(why_not.into()))
    }

    fn driver_choice(&self) -> Result<DriverChoice, DeviceError> {
        self.choice.map_or_else(DriverChoice::from_environment, Ok)
    }

    fn front(&self) -> Result<Option<Front>, DeviceError> {
        Ok(match self.driver_choice()? {
            DriverChoice::Bypass => Some(bypass::forced),
            DriverChoice::Auto if self.source.has_adapters() => Some(bypass::when_possible),
            _ => None,
        })
    }

    /// Every device, unusable ones too.
    ///
    /// # Errors
    /// [`DeviceError::NoDevice`] if there is none.
    pub fn devices(&self) -> Result<Vec<DeviceEntry>, DeviceError> {
        let devices = self.found()?;
        let mut obstacles = self.source.obstacles();
        let entries = devices.into_iter().map(|found| {
            let (info, problem) = match found.info {
                Ok(info) => (Some(info), obstacles.remove(&found.name)),
                Err(unreadable) => (None, Some(unreadable)),
            };
            DeviceEntry {
                name: found.name,
                info,
                problem,
            }
        });
        Ok(entries.collect())
    }

    /// Opens every device, also those that cannot carry MADs.
    ///
    /// # Errors
    /// [`DeviceError::NoDevice`] if there is none, or why one cannot be read.
    pub fn open_all(&self) -> Result<Vec<Device>, DeviceError> {
        self.found()?
            .iter()
            .map(|it| self.open_listed(&it.name))
            .collect()
    }

    /// Opens the device that has `guid` as its node GUID, or as the GUID of one of its ports.
    ///
    /// # Errors
    /// [`DeviceError::UnknownDevice`], with those that there are, if none fits.
    pub fn open_device(&self, guid: Guid) -> Result<Device, DeviceError> {
        Ok(self.find_guid(guid)?.0)
    }

    /// Opens the device called `name`, such as `mlx5_0`.
    ///
    /// # Errors
    /// [`DeviceError::UnknownDevice`], with those that there are, if none fits.
    pub fn open_named(&self, name: &str) -> Result<Device, DeviceError> {
        let is_default = self.source.default_device() == Some(name);
        if is_default || self.found()?.iter().any(|found| found.name == name) {
            return self.open_listed(name);
        }
        let wanted = name.escape_debug().to_string();
        Err(DeviceError::unknown_device(wanted, self.known()?))
    }

    /// The attributes of the device that [`open_device`](Self::open_device) would open.
    /// Nothing stays open.
    ///
    /// # Errors
    /// [`DeviceError::UnknownDevice`], with those that there are, if none fits.
    pub fn query_device(&self, guid: Guid) -> Result<DeviceInfo, DeviceError> {
        self.open_device(guid)?.query()
    }

    /// The best port of any device, as [`open_port`](Self::open_port) chooses it.
    ///
    /// # Errors
    /// If no port will do, with the reason for each.
    pub fn default_port(&self) -> Result<Port, DeviceError> {
        self.open_port(None, None)
    }

    /// The best port that fits a user's choice.
    ///
    /// `device` is a name, a node GUID or a port GUID, and `number` a port number. The first
    /// active InfiniBand port wins, then the first whose link is up. A RoCE port is chosen only
    /// if no InfiniBand port fits. On a simulator, no `device` means the node that it was given.
    ///
    /// # Errors
    /// If no port will do, with the reason for each.
    pub fn open_port(&self, device: Option<&str>, number: Option<u8>) -> Result<Port, DeviceError> {
        let Some(wanted) = device.or(self.source.default_device()) else {
            let devices = self
                .devices()?
                .into_iter()
                .map(|entry| match entry.problem {
                    Some(problem) => Err(problem),
                    None => self.open_listed(&entry.name),
                });
            return port_choice::best_port(devices, number);
        };
        let (device, by_guid) = match parse_guid(wanted) {
            Some(guid) => self.find_guid(guid)?,
            None => (self.open_named(wanted)?, None),
        };
        let preferred = || self.source.default_port(device.name());
        let number = number.or(by_guid).or_else(preferred);
        port_choice::best_port([Ok(device)], number)
    }

    /// A new endpoint for reliable connections.
    ///
    /// # Errors
    /// If the kernel's connection manager cannot be opened, or the simulator reached.
    pub fn connect_endpoint(&self) -> Result<ConnectEndpoint, VerbsError> {
        let own = self.clone();
        connect_endpoint(&**self.source, Arc::new(move |guid| own.open_device(guid)))
    }

    /// A new endpoint for finding datagram queue pairs.
    ///
    /// # Errors
    /// If the kernel's connection manager cannot be opened, or the simulator reached.
    pub fn datagram_endpoint(&self) -> Result<DatagramEndpoint, VerbsError> {
        let own = self.clone();
        datagram_endpoint(&**self.source, Arc::new(move |guid| own.open_device(guid)))
    }

    /// The device, port and partition that have this local IP address. Its port number is
    /// ignored, and a link-local address needs its scope.
    ///
    /// # Errors
    /// [`VerbsError::Unreachable`] if no RDMA device has the address.
    pub fn translate_address(&self, mut local: SocketAddr) -> Result<DeviceAddress, VerbsError> {
        local.set_port(0);
        let endpoint = self.connect_endpoint()?;
        let found = endpoint
            .bind(local)
            .and_then(|()| endpoint.device_address());
        found.map_err(|error| match (error.errno(), error) {
            (Some(libc::ENODEV | libc::EADDRNOTAVAIL), _) | (_, VerbsError::Invalid(_)) => {
                VerbsError::Unreachable(format!("no RDMA device has the address {}", local.ip()))
            }
            (_, other) => other,
        })
    }

    fn found(&self) -> Result<Vec<Found>, DeviceError> {
        match (self.source.devices(), self.simulator_advice) {
            (Err(DeviceError::NoDevice(why)), Some(advice)) => Err(DeviceError::NoDevice(format!(
                "{why}. To try the simulator instead, {advice}"
            ))),
            (found, _) => found,
        }
    }

    fn open_listed(&self, name: &str) -> Result<Device, DeviceError> {
        open_device(self.source.open(name)?, self.front()?, self.source.clone())
    }

    /// The name and node GUID of every readable device.
    fn known(&self) -> Result<Vec<(String, Guid)>, DeviceError> {
        let devices = self.found()?.into_iter();
        Ok(devices
            .filter_map(|found| Some((found.name, found.info.ok()?.node_guid)))
            .collect())
    }

    /// The device with this GUID, and the port's number if it is only a port's GUID.
    fn find_guid(&self, guid: Guid) -> Result<(Device, Option<u8>), DeviceError> {
        let known = self.known()?;
        if let Some((name, _)) = known.iter().find(|(_, node_guid)| *node_guid == guid) {
            return Ok((self.open_listed(name)?, None));
        }
        let has_guid = |port: &Port| port.query().is_ok_and(|now| now.guid == guid);
        let mut devices = known
            .iter()
            .filter_map(|(name, _)| self.open_listed(name).ok());
        match devices.find_map(|device| device.ports().find(has_guid)) {
            Some(port) => Ok((port.device().clone(), Some(port.number()))),
            None => Err(DeviceError::unknown_device(guid.to_string(), known)),
        }
    }
}

/// Reads a GUID as ibstat prints it (`0x2c903000f1234`), or as 16 digits, with or without
/// the colons of sysfs.
pub(crate) fn parse_guid(text: &str) -> Option<Guid> {
    let digits = match text.strip_prefix("0x").or(text.strip_prefix("0X")) {
        Some(digits) => digits.to_owned(),
        None => Some(text.replace(':', "")).filter(|digits| digits.len() == 16)?,
    };
    let is_hex = digits.bytes().all(|digit| digit.is_ascii_hexdigit());
    u64::from_str_radix(&digits, 16)
        .ok()
        .filter(|_| is_hex)
        .map(Guid)
}

#[cfg(test)]
mod tests;
