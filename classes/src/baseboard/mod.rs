//! Baseboard management: vital product data (VPD) and the key that guards it.

mod agent;
mod client;
mod command;
mod memory;
mod probe;

pub use agent::BaseboardAgent;
pub use client::BaseboardClient;
pub use probe::VpdProbe;
