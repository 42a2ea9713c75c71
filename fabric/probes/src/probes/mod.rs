//! The probes, a file each.

use crate::Probe;

pub mod advice;
pub mod bit_errors;
pub mod cable;
pub mod counters;
pub mod error_details;
pub mod fans;
pub mod fec;
pub mod firmware;
pub mod forwarding;
pub mod label;
pub mod last_down;
pub mod link;
pub mod manager;
pub mod optics;
pub mod partitions;
pub mod power_supplies;
pub mod retransmissions;
pub mod serial;
pub mod temperature;

pub(crate) const ALL: &[&Probe] = &[
    &serial::PROBE,
    &firmware::PROBE,
    &temperature::PROBE,
    &fans::PROBE,
    &power_supplies::PROBE,
    &label::PROBE,
    &link::PROBE,
    &fec::PROBE,
    &cable::PROBE,
    &bit_errors::PROBE,
    &retransmissions::PROBE,
    &last_down::PROBE,
    &advice::PROBE,
    &counters::PROBE,
    &error_details::RECEIVE,
    &error_details::DISCARD,
    &manager::PROBE,
    &partitions::PROBE,
    &forwarding::PROBE,
    &forwarding::LANES,
    &forwarding::PATHS,
];
