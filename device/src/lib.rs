//! RDMA device objects and their datagram rings over mapped memory.
//!
//! Programs use this crate through the `madrigal` package. What that does not re-export
//! is plumbing between madrigal's crates, and may change in any release.

mod attributes;
mod biased_mutex;
pub mod clock;
mod datagram;
mod device;
pub mod driver;
mod error;
pub mod fork;
mod lock;
pub mod poll;
mod port;
mod readiness;
pub mod ring;
pub mod sysfs;
pub mod umad;
pub mod verbs;

pub use attributes::{DeviceInfo, LinkLayer, PortAttributes};
pub use biased_mutex::{BiasedGuard, BiasedMutex, this_thread};
pub use datagram::{Address, Datagram, Grh};
pub use device::Device;
pub use error::DeviceError;
pub use lock::lock;
pub use port::Port;
