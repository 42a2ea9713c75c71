//! An InfiniBand fabric simulator.
//!
//! `subnet` holds the links, ports and tables. `fabric` carries datagrams over them, with no
//! clock and no I/O. `server` joins that to clients' rings, on real or on virtual time.
//! `device` is the clients' side, and `adapter` gives it verbs, with a `circuit` for each
//! connection. The two sides speak `protocol`,
//! over `socket` unless time is virtual.

mod adapter;
mod builder;
mod circuit;
mod command;
mod device;
mod driver;
mod error;
mod fabric;
mod hardware;
mod host;
mod identity;
mod protocol;
mod sa;
mod scenario;
mod server;
mod simulator;
mod socket;
mod statistics;
mod subnet;
mod syntax;
mod sysfs;

pub use builder::SimulatorBuilder;
pub use driver::{SimulatedNode, attach, attach_device};
pub use error::{ControlError, StartError};
pub use fabric::is_response;
pub use scenario::Scenario;
pub use simulator::Simulator;
pub use statistics::Statistics;
pub use sysfs::Sysfs;
