//! The client of the subnet administrator: its records, and subscriptions to its Reports.

mod client;
mod error;
mod hub;
mod inbox;
mod repeats;
mod subscribers;
mod subscription;

pub use client::SaClient;
pub use error::SaError;
pub use subscription::Subscription;
