//! The InfiniBand management stack for Linux.

pub use madrigal_device::{
    Address, Datagram, Device, DeviceError, DeviceInfo, Grh, LinkLayer, Port, PortAttributes,
};
pub use madrigal_provider::{DeviceEntry, Provider};
pub use madrigal_sim::{
    ControlError, SimulatedNode, Simulator, SimulatorBuilder, StartError, Statistics,
};
