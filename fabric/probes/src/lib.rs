//! The facts that can be known of nodes and ports, and the probes that read them.
//!
//! A [`Probe`] declares some [`Fact`]s, says which requests ask for them, and turns the answers into
//! [`Value`]s. It does no I/O: the scheduler in `madrigal-sweep` sends the requests. Snapshots, health
//! checks, the exporter, the simulator and the C library all loop over [`Fact::all`], so a new fact
//! takes one file in `probes/` and a line in the list there.

#![forbid(unsafe_code)]

mod error;
mod fact;
mod facts;
mod model;
mod probe;
pub mod probes;
mod rates;
mod registers;
mod reset;
mod value;

pub use error::{Cause, TargetError};
pub use fact::{Fact, Limit, Metric, OnChange, Period, Scope, Severity};
pub use facts::{Facts, RecentFacts};
pub use model::Model;
pub use probe::{Answer, Memory, Next, Probe, ProbeSet, Subject, Visit};
pub use rates::{Rate, RateSet};
pub use registers::INFINIBAND_PORT;
pub use reset::RESET_ERRORS;
pub use value::{Codes, Type, Value, by_name_or_number};
