//! The verbs object model, a suite for each part.

pub mod connected;
pub mod datagrams;
pub mod device;
pub mod endpoints;
pub mod memory;
pub mod rate;
mod side;
pub mod stock;
pub mod waits;
