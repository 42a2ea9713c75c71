//! The handle of a device's port.

#![forbid(unsafe_code)]

use madrigal_wire::{Counter, CounterSet, Gid};

use crate::driver::Rings;
use crate::{Device, DeviceError, PortAttributes};

/// A port of an open device, which it keeps open.
///
/// ```
/// let port = madrigal::Simulator::start("fat-tree:4")?.port()?;
/// port.check_routed()?;
/// assert!(port.query()?.lid.is_unicast());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Port {
    device: Device,
    number: u8,
}

impl Port {
    pub(crate) fn new(device: Device, number: u8) -> Port {
        Port { device, number }
    }

    /// The device that it belongs to.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Its number on the device.
    pub fn number(&self) -> u8 {
        self.number
    }

    /// Its attributes as they are now.
    ///
    /// # Errors
    /// If the device is gone, or cannot be read.
    pub fn query(&self) -> Result<PortAttributes, DeviceError> {
        self.device.driver()?.query_port(self.number)
    }

    /// Those of the `wanted` counters that its driver shows, as in sysfs. It takes no rights.
    ///
    /// # Errors
    /// If the device is gone, or cannot be read.
    pub fn counters(&self, wanted: CounterSet) -> Result<Vec<(Counter, u64)>, DeviceError> {
        self.device.driver()?.counters(self.number, wanted)
    }

    /// Its GID table. Unused entries have a zero GUID.
    ///
    /// # Errors
    /// If the device is gone, or cannot be read.
    pub fn gids(&self) -> Result<Vec<Gid>, DeviceError> {
        self.device.driver()?.gids(self.number)
    }

    /// One entry of its GID table.
    ///
    /// # Errors
    /// [`DeviceError::UnknownIndex`] past the end of the table, or if the device cannot be read.
    pub fn gid(&self, index: usize) -> Result<Gid, DeviceError> {
        let alone = self.device.driver()?.gid(self.number, index);
        alone.map_or_else(|| entry("GID", &self.gids()?, index), Ok)
    }

    /// Where `gid` is in its GID table.
    ///
    /// # Errors
    /// If the device is gone, or cannot be read.
    pub fn find_gid(&self, gid: Gid) -> Result<Option<usize>, DeviceError> {
        Ok(self.gids()?.iter().position(|entry| *entry == gid))
    }

    /// Its P_Key table.
    ///
    /// # Errors
    /// If the device is gone, or cannot be read.
    pub fn pkeys(&self) -> Result<Vec<u16>, DeviceError> {
        self.device.driver()?.pkeys(self.number)
    }

    /// One entry of its P_Key table.
    ///
    /// # Errors
    /// [`DeviceError::UnknownIndex`] past the end of the table, or if the device cannot be read.
    pub fn pkey(&self, index: u16) -> Result<u16, DeviceError> {
        entry("P_Key", &self.pkeys()?, index.into())
    }

    /// The numbers that the fabric knows its planes by, if it is an aggregated port. A directed route
    /// may start by any of them. An ordinary port has none.
    ///
    /// # Errors
    /// If the device is gone, or cannot be read.
    pub fn planes(&self) -> Result<Vec<u8>, DeviceError> {
        self.device.driver()?.planes(self.number)
    }

    /// Where its P_Key table has the default partition, as a full member if it is one. With no such
    /// entry it is 0.
    ///
    /// # Errors
    /// If the device is gone, or cannot be read.
    pub fn default_pkey_index(&self) -> Result<u16, DeviceError> {
        let pkeys = self.pkeys()?;
        let find = |pkey| pkeys.iter().position(|&entry| entry == pkey);
        Ok(find(0xffff).or(find(0x7fff)).unwrap_or(0) as u16)
    }

    /// Where `pkey` is in its P_Key table. The membership bit is compared too.
    ///
    /// # Errors
    /// If the device is gone, or cannot be read.
    pub fn find_pkey(&self, pkey: u16) -> Result<Option<u16>, DeviceError> {
        let mut entries = (0..=u16::MAX).zip(self.pkeys()?);
        Ok(entries.find_map(|(index, entry)| (entry == pkey).then_some(index)))
    }
}

/// What a dispatcher, or a driver in front of another, needs of a [`Port`].
pub trait OpenRings {
    /// A new pair of rings on the port.
    ///
    /// # Errors
    /// If the device is gone, or its driver cannot carry MADs there.
    fn open_rings(&self) -> Result<Rings, DeviceError>;
}

impl OpenRings for Port {
    fn open_rings(&self) -> Result<Rings, DeviceError> {
        let rings = self.device.driver()?.open_rings(self.number)?;
        match self.device.front() {
            Some(front) => front(self, rings),
            None => Ok(rings),
        }
    }
}

fn entry<T: Copy>(table: &'static str, entries: &[T], index: usize) -> Result<T, DeviceError> {
    let entry = entries.get(index).copied();
    entry.ok_or(DeviceError::UnknownIndex {
        table,
        index,
        length: entries.len(),
    })
}
