//! An InfiniBand fabric simulator.
//!
//! `subnet` holds the links, ports and tables. `fabric` carries datagrams over them, with no
//! clock and no I/O. `server` joins that to clients' rings, on real or on virtual time.

#![forbid(unsafe_code)]

mod builder;
mod command;
mod driver;
mod error;
mod fabric;
mod identity;
mod sa;
mod scenario;
mod server;
mod simulator;
mod statistics;
mod subnet;
mod verbs;

pub use builder::SimulatorBuilder;
pub use driver::SimulatedNode;
pub use error::{ControlError, StartError};
pub use scenario::Scenario;
pub use simulator::Simulator;
pub use statistics::Statistics;
