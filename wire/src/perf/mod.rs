//! Performance management (IBA volume 1, section 16.1).

mod attributes;
mod capabilities;
mod counter;

pub use capabilities::PerfCapabilities;
pub use counter::{Counter, CounterSet, PortCounters, PortCountersExtended};
