//! What joins the core to clients' rings, and the two ways of running it.

mod connection;
mod lockstep;
mod session;
mod switchboard;
mod thread;

pub(crate) use lockstep::Lockstep;
pub(crate) use session::Session;
pub(crate) use switchboard::{Clock, Switchboard};
pub(crate) use thread::ServerThread;
