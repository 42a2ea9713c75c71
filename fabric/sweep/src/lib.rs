//! Reading a whole InfiniBand fabric: discovery, surveys and the monitor.
//!
//! [`discover`] finds the topology. Everything else runs probes on one scheduler, once or for ever.
//! A node that fails is reported, and the job goes on.

#![forbid(unsafe_code)]

mod discovery;
mod error;
mod host;
mod job;
mod loss;
pub mod monitor;
mod progress;
mod reach;
mod revision;
mod routes;
mod rows;
mod scheduler;
mod survey;
mod yielding;

pub use discovery::{Discovery, DiscoveryError, Problem, ProblemKind, discover};
pub use error::SweepError;
pub use host::local_ports;
pub use madrigal_probes::TargetError;
pub use progress::{Progress, Stage};
pub use reach::learn_path;
pub use routes::DirectedRoutes;
pub use rows::{CounterRow, CounterSweep, InventoryRow, inventory, inventory_of, reset_errors};
pub use scheduler::Reading;
pub use survey::Survey;
