//! The driver for real adapters: sysfs for queries, `/dev/infiniband/umadN` for MADs.
//!
//! The kernel only carries single packets here. RMPP and retries happen above the rings, so
//! agents are registered without kernel RMPP and every send has zero retries.

mod abi;
mod agents;
mod descriptor;
mod driver;
mod expectation;
mod held;
mod nodes;
mod placeholders;
mod port;
mod records;
mod sysfs;
#[cfg(test)]
mod tests;
mod wakeup;

pub use driver::Umad;
