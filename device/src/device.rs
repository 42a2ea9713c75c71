//! The handle of an open device.

#![forbid(unsafe_code)]

use std::any::Any;
use std::sync::Arc;

use madrigal_wire::Guid;

use crate::driver::{DeviceDriver, Front};
use crate::fork::ProcessBound;
use crate::verbs::ContextSlot;
use crate::{DeviceError, DeviceInfo, Port};

/// An open RDMA device. Clones share it, and it keeps its provider alive.
///
/// ```
/// # let port = madrigal::Simulator::start("fat-tree:4")?.port()?;
/// let device = port.device();
/// println!("{} has firmware {}", device.name(), device.query()?.firmware);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, derive_more::Debug)]
#[debug("Device({:?}, {:?})", self.name(), self.guid())]
pub struct Device(Arc<ProcessBound<Open>>);

struct Open {
    at_open: DeviceInfo,
    context: ContextSlot,
    front: Option<Front>,
    // Declared, and so dropped, before the provider that it may depend on.
    driver: Box<dyn DeviceDriver>,
    _provider: Arc<dyn Any + Send + Sync>,
}

static_assertions::assert_impl_all!(Device: Send, Sync);

/// Makes a [`Device`] of what a driver opened. It keeps `provider` alive, and puts `front` before
/// the rings of its ports.
///
/// # Errors
/// If the driver cannot query the device.
pub fn open_device(
    driver: Box<dyn DeviceDriver>,
    front: Option<Front>,
    provider: Arc<dyn Any + Send + Sync>,
) -> Result<Device, DeviceError> {
    let at_open = driver.query()?;
    let open = Open {
        at_open,
        context: ContextSlot::default(),
        front,
        driver,
        _provider: provider,
    };
    Ok(Device(Arc::new(ProcessBound::new(open))))
}

impl Device {
    /// Its name, such as `mlx5_0`.
    pub fn name(&self) -> &str {
        &self.0.at_open.name
    }

    /// Its node GUID.
    pub fn guid(&self) -> Guid {
        self.0.at_open.node_guid
    }

    /// Its attributes as they are now.
    ///
    /// # Errors
    /// If the device is gone, or its attributes cannot be read.
    pub fn query(&self) -> Result<DeviceInfo, DeviceError> {
        self.driver()?.query()
    }

    /// One of its ports. They count from 1, but a switch has only port 0.
    ///
    /// # Errors
    /// [`DeviceError::UnknownPort`] if it has no such port.
    pub fn port(&self, number: u8) -> Result<Port, DeviceError> {
        let numbers = self.0.at_open.port_numbers();
        if !numbers.contains(&number) {
            let device = self.name().to_owned();
            return Err(DeviceError::UnknownPort {
                device,
                port: number,
                last: *numbers.end(),
            });
        }
        Ok(Port::new(self.clone(), number))
    }

    /// All its ports.
    pub fn ports(&self) -> impl Iterator<Item = Port> + '_ {
        let numbers = self.0.at_open.port_numbers();
        numbers.map(|number| Port::new(self.clone(), number))
    }

    pub(crate) fn context_slot(&self) -> &ContextSlot {
        &self.0.context
    }

    pub(crate) fn front(&self) -> Option<Front> {
        self.0.front
    }

    pub(crate) fn driver(&self) -> Result<&dyn DeviceDriver, DeviceError> {
        Ok(&*self.0.owned()?.driver)
    }
}
