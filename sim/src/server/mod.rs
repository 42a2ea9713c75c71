//! What joins the core to clients' rings, and the two ways of running it.

mod circuits;
mod connection;
mod lockstep;
mod multiplexer;
mod session;
mod switchboard;
mod sysfs;
mod thread;

pub(crate) use lockstep::Lockstep;
pub(crate) use multiplexer::{Clock, Multiplexer};
pub(crate) use session::Session;
pub(crate) use sysfs::{Mirror, PERIOD as SYSFS_PERIOD};
pub(crate) use thread::ServerThread;
