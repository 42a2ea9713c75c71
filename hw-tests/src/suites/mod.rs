//! The tests, a module for each subject.

mod devices;
pub mod exchanges;
mod fabric;
mod own_class;
mod rate;
pub mod removal;
mod rmpp;
mod timeouts;

use crate::Suite;

pub const SUITES: &[Suite] = &[
    // One to a line.
    devices::SUITE,
    exchanges::SUITE,
    timeouts::SUITE,
    rmpp::SUITE,
    fabric::SUITE,
    removal::SUITE,
    rate::SUITE,
];
