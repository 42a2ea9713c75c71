//! Registration of classes, and the routing of datagrams to their callbacks.

mod gate;
mod incoming;
mod listening;
mod redirecting;
mod registration;
mod registry;
mod routing;

pub(crate) use gate::Gate;
pub use incoming::{Disposition, Incoming, Sent};
pub use registration::{RegisterError, Registrar, Registration};
pub(crate) use registry::{Audience, Entry, Registry, canonical};
pub(crate) use routing::run_work;
