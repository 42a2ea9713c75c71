//! Lists RDMA devices and opens them by GUID.
//!
//! Programs use this crate through the `madrigal` package.

mod choice;
mod provider;
mod umad;

pub use provider::{DeviceEntry, Provider};
