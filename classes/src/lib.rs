//! Clients and agents of the InfiniBand management classes.
//!
//! They use only the public API of the dispatcher, so a class of your own can do all that they do.

#![forbid(unsafe_code)]

mod answering;
mod baseboard;
mod error;
mod perf;
mod register;
mod sa;
mod smp;
mod vendor;

pub use baseboard::{BaseboardAgent, BaseboardClient, VpdProbe};
pub use error::{ClassError, ClassErrorKind};
pub use perf::{CounterReading, CounterSource, CounterTable, PerfAgent, PerfClient};
pub use register::{
    DeviceKind, RegisterAgent, RegisterClient, RegisterRefusal, RegisterRefusals, RegisterTransport,
};
pub use sa::{SaClient, SaError, Subscription};
pub use smp::SmpClient;
pub use vendor::{VendorAgent, VendorClient};
