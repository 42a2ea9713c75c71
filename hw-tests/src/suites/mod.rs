//! The tests, a module for each subject.

mod bypass;
mod c_verbs;
mod devices;
pub mod exchanges;
mod fabric;
mod inferred;
mod own_class;
mod own_suite;
mod rate;
mod registers;
pub mod removal;
mod rmpp;
mod timeouts;
mod verbs;

use crate::Suite;

pub const SUITES: &[Suite] = &[
    // One to a line.
    devices::SUITE,
    own_suite::SUITE,
    exchanges::SUITE,
    timeouts::SUITE,
    rmpp::SUITE,
    fabric::SUITE,
    inferred::SUITE,
    registers::SUITE,
    removal::SUITE,
    bypass::SUITE,
    c_verbs::SUITE,
    rate::SUITE,
    verbs::device::SUITE,
    verbs::datagrams::SUITE,
    verbs::connected::SUITE,
    verbs::memory::SUITE,
    verbs::endpoints::SUITE,
    verbs::stock::SUITE,
    verbs::waits::SUITE,
    verbs::rate::SUITE,
];
