//! The tests, a module for each subject.

mod devices;
pub mod exchanges;

use crate::Suite;

pub const SUITES: &[Suite] = &[
    // One to a line.
    devices::SUITE,
    exchanges::SUITE,
];
