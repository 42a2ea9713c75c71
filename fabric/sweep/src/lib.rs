//! Whole-fabric InfiniBand jobs: discovery, inventory and counters.
//!
//! Each job keeps one batch full from start to end and takes turns among the nodes, since a
//! management processor is slow. A target that fails is reported, and the job goes on.

#![forbid(unsafe_code)]

mod counters;
mod discovery;
mod inventory;
mod job;
mod links;
mod target;
mod turns;

pub use counters::{CounterRow, CounterSweep};
pub use discovery::{Discovery, DiscoveryError, Problem, ProblemKind, discover};
pub use inventory::{InventoryRow, inventory, inventory_of};
pub use links::{LinkRow, links};
pub use target::TargetError;
