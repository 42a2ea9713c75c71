//! Helpers shared by madrigal's tests.

#![forbid(unsafe_code)]

mod ibsim;
mod peers;

pub use ibsim::{Ibsim, OpenSm};
pub use peers::{find_program, have_file, have_program, repository, skip};
