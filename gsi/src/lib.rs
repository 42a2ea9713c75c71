//! The InfiniBand general services dispatcher.

#![forbid(unsafe_code)]

mod agent;
mod callers;
mod capture;
mod dispatch;
mod engine;
mod exchange;
mod gsi;
mod options;
mod pool;
pub mod rmpp;
mod statistics;
mod transactions;

pub use agent::{Agent, Verdict};
pub use callers::{Batch, Binding, Client, Controller, Pending, ResponseFuture};
pub use dispatch::{Disposition, Incoming, RegisterError, Registrar, Registration, Sent};
pub use exchange::{Destination, ErrorKind, Request, RequestBuilder, RequestError, Response};
pub use gsi::Gsi;
pub use options::Options;
pub use pool::{Pool, PoolError, Pooled};
pub use statistics::GsiStatistics;
