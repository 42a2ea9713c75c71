//! The InfiniBand general services dispatcher.

#![forbid(unsafe_code)]

mod access;
mod agent;
mod callers;
mod capture;
mod engine;
mod exchange;
mod gate;
mod gsi;
mod options;
mod pool;
mod registration;
pub mod rmpp;
mod statistics;
mod transactions;

pub use access::{DiagsConfig, KeyFileError, Keys, Peer};
pub use agent::{Agent, Verdict};
pub use callers::{Batch, Binding, Client, Controller, Pending, ResponseFuture};
pub use engine::{Disposition, Incoming, Sent};
pub use exchange::{Destination, ErrorKind, Request, RequestBuilder, RequestError, Response};
pub use gsi::Gsi;
pub use options::{Options, Via};
pub use pool::{Pool, PoolError, Pooled};
pub use registration::{RegisterError, Registrar, Registration};
pub use statistics::GsiStatistics;
