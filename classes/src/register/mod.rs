//! NVIDIA's access registers, which are only ever read.

mod agent;
mod client;
mod refusals;
mod transport;

pub use agent::RegisterAgent;
pub use client::RegisterClient;
pub use refusals::{DeviceKind, RegisterRefusals};
pub use transport::{RegisterRefusal, RegisterTransport};
