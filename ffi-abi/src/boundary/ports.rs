//! Opening dispatchers, and one on all local ports for the interfaces that name a port by its GUID.

#![forbid(unsafe_code)]

use std::error::Error;
use std::slice::from_ref;

use madrigal::{DeviceError, Gsi, Guid, Options, Port, PortAttributes};

use super::fabric;

/// The most data in one RMPP message. IbAccess spends 2 KiB on every segment that it lends.
pub const MAX_MESSAGE: usize = 64 << 20;

const MAX_TRANSFERS: usize = 4096;

/// Opens a dispatcher. A driver may start a thread for a port.
pub fn open_gsi(ports: &[Port], options: Options) -> Result<Gsi, DeviceError> {
    super::without_signals(|| Gsi::open_with(ports, options))
}

pub struct AllPorts {
    pub gsi: Gsi,
    guids: Vec<Guid>,
}

impl AllPorts {
    /// Leaves out the ports that cannot be used, and fails only if that is all of them.
    pub fn open(options: Options) -> Result<AllPorts, Box<dyn Error>> {
        let provider = fabric::provider()?;
        let mut ports = Vec::new();
        for entry in provider.devices()? {
            if let Ok(device) = provider.open_named(&entry.name) {
                ports.extend(device.ports());
            }
        }
        let options = options.rmpp_limits(MAX_MESSAGE, MAX_TRANSFERS);
        let gsi = open_gsi(&ports, options.clone()).or_else(|_| {
            ports.retain(|port| open_gsi(from_ref(port), Options::default()).is_ok());
            if ports.is_empty() {
                // For its error, which names the cause and the remedy.
                ports.push(provider.default_port()?);
            }
            open_gsi(&ports, options)
        })?;
        let guids = ports.iter().map(|port| Ok(port.query()?.guid));
        let guids = guids.collect::<Result<_, DeviceError>>()?;
        Ok(AllPorts { gsi, guids })
    }

    /// The number and the attributes of each port now. One that was removed is left out.
    pub fn query(&self) -> impl Iterator<Item = (u8, PortAttributes)> {
        let ports = self.gsi.ports().iter();
        ports.filter_map(|port| Some((port.number(), port.query().ok()?)))
    }

    /// The dispatcher's index of a port.
    #[inline]
    pub fn index_of(&self, guid: u64) -> Option<u16> {
        let index = self.guids.iter().position(|known| known.0 == guid)?;
        Some(index as u16)
    }

    #[inline]
    pub fn guid(&self, index: u16) -> Guid {
        self.guids[usize::from(index)]
    }
}
