//! Baseboard management: vital product data (VPD) and the key that guards it.

mod agent;
mod memory;

pub use agent::BaseboardAgent;
