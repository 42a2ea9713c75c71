//! Helpers shared by madrigal's tests.

#![forbid(unsafe_code)]

mod peers;

pub use peers::{have_file, have_program, repository, skip};
