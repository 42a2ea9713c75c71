//! The InfiniBand general services dispatcher, with a client and an agent for each class.

#![forbid(unsafe_code)]

mod agent;
mod baseboard;
mod callers;
mod capture;
mod class_agent;
mod class_error;
mod dispatch;
mod engine;
mod exchange;
mod gsi;
mod options;
mod perf;
mod pool;
pub mod rmpp;
mod sa;
mod statistics;
mod transactions;
mod vendor;

pub use agent::{Agent, Verdict};
pub use baseboard::{BaseboardAgent, BaseboardClient, VpdProbe};
pub use callers::{Batch, Binding, Client, Controller, Pending, ResponseFuture};
pub use class_error::{ClassError, ClassErrorKind};
pub use dispatch::{Disposition, Incoming, RegisterError, Registrar, Registration, Sent};
pub use exchange::{Destination, ErrorKind, Request, RequestError, Response};
pub use gsi::Gsi;
pub use options::Options;
pub use perf::{CounterReading, CounterSource, CounterTable, PerfAgent, PerfClient};
pub use pool::{Pool, PoolError, Pooled};
pub use sa::{SaClient, SaError, Subscription};
pub use statistics::GsiStatistics;
pub use vendor::{VendorAgent, VendorClient};
