//! Both ends of the unix SEQPACKET socket that carries control messages.

mod client;
mod listener;
mod server;
#[cfg(test)]
mod tests;
pub(crate) mod transport;

pub(crate) use client::Client;
pub(crate) use listener::pair;
pub(crate) use server::{Connector, Server};
