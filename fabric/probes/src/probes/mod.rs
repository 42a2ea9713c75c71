//! The probes, a file each.

use crate::Probe;

pub mod counters;
pub mod error_details;
pub mod firmware;
pub mod link;
pub mod serial;

pub(crate) static ALL: &[&Probe] = &[
    &serial::PROBE,
    &firmware::PROBE,
    &link::PROBE,
    &counters::PROBE,
    &error_details::RECEIVE,
    &error_details::DISCARD,
];
