//! Performance management: port counters.

mod agent;
mod table;

pub use agent::{CounterSource, PerfAgent};
pub use table::CounterTable;
