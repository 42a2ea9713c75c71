//! A node of a simulator in this process, as a source of devices.

use madrigal_device::driver::{DeviceDriver, Driver, Found};
use madrigal_device::link::{NODE_VARIABLE, SimDriver};
use madrigal_device::{Device, DeviceError, Port};

use crate::Simulator;
use crate::simulator::Engine;

/// One node of a [`Simulator`], from which a `Provider` is made. It keeps the simulator alive.
#[derive(Clone, Debug)]
pub struct SimulatedNode {
    simulator: Simulator,
    /// `None` for the default node.
    name: Option<String>,
}

impl SimulatedNode {
    pub(crate) fn new(simulator: Simulator, name: Option<String>) -> SimulatedNode {
        let name = name.or_else(|| {
            std::env::var(NODE_VARIABLE)
                .ok()
                .filter(|name| !name.is_empty())
        });
        SimulatedNode { simulator, name }
    }

    /// The node's device, and the port that its name means.
    fn attach(&self) -> Result<(Box<dyn DeviceDriver>, u8), DeviceError> {
        match self.simulator.engine() {
            Engine::Thread(thread) => {
                SimDriver::new(thread.connector.clone(), self.name.clone()).attach()
            }
            Engine::Lockstep(lockstep) => lockstep.attach(self.name.as_deref()),
        }
    }

    pub(crate) fn port(self) -> Result<Port, DeviceError> {
        let (driver, number) = self.attach()?;
        Device::new(driver, std::sync::Arc::new(self))?.port(number)
    }
}

impl Driver for SimulatedNode {
    fn devices(&self) -> Result<Vec<Found>, DeviceError> {
        let info = self.attach()?.0.query()?;
        Ok(vec![Found {
            name: info.name.clone(),
            info: Ok(info),
        }])
    }

    fn default_port(&self) -> Option<u8> {
        self.attach().ok().map(|(_, port)| port)
    }

    fn open(&self, _: &str) -> Result<Box<dyn DeviceDriver>, DeviceError> {
        Ok(self.attach()?.0)
    }
}
