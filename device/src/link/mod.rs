//! The link between a simulator and its clients: both ends.
//!
//! Control requests cross a unix SEQPACKET socket, one reply to each. A connection attaches
//! to a node and may then open one of its ports, for which it is handed a pair of shared
//! rings. Whatever a connection holds is freed when it ends.

mod adapter;
mod client;
mod codec;
mod driver;
mod host;
mod message;
mod server;
mod session;
mod socket;
#[cfg(test)]
mod tests;
mod transport;

pub use adapter::{Bind, FRAGMENT, SOLICITED, SimNode, open_verbs};
pub use client::{Endpoint, command};
pub use driver::{NODE_VARIABLE, SimDriver};
pub use host::{Attachment, ClientRings, Host};
pub use server::{Connector, Server, Waker};
