//! What is wrong with a fabric, and what has changed in it. These are functions of snapshots, and do
//! no I/O.

#![forbid(unsafe_code)]

mod check;
mod diff;
mod finding;
mod kind;
mod routes;

pub use check::{Accepted, Check, ExpectedFirmware, Report, Threshold, ThresholdError, check};
pub use diff::{Comparison, Diff, diff};
pub use finding::{Change, Changed, Finding, Judged, Location};
pub use kind::Kind;
pub use routes::{
    Balance, Ending, Flaw, Hop, LinkPaths, RouteFault, RouteReport, Routes, Tracer, Wanted,
};
