//! The InfiniBand general services dispatcher, with a client and an agent for each class.

#![forbid(unsafe_code)]

mod agent;
mod baseboard;
mod class_agent;
mod perf;
pub mod rmpp;
mod vendor;

pub use agent::{Agent, Verdict};
pub use baseboard::BaseboardAgent;
pub use perf::{CounterSource, CounterTable, PerfAgent};
pub use vendor::VendorAgent;
