//! Performance management: port counters.

mod agent;
mod client;
mod reading;
mod table;
mod values;

pub use agent::{CounterSource, PerfAgent};
pub use client::PerfClient;
pub use reading::CounterReading;
pub use table::CounterTable;
