//! Lists RDMA devices and opens them by GUID.
//!
//! Programs use this crate through the `madrigal` package.

mod choice;
mod ibverbs;
mod provider;
mod rdma_cm;
mod umad;

pub use provider::{DeviceEntry, Provider};
