//! Lists RDMA devices and opens them by GUID.
//!
//! Programs use this crate through the `madrigal` package.

mod bypass;
mod driver_choice;
mod fabric_choice;
mod ibverbs;
mod port_choice;
mod provider;
mod rdma_cm;
mod umad;

pub use driver_choice::DriverChoice;
pub use fabric_choice::FabricChoice;
pub use provider::{DeviceEntry, Provider};
