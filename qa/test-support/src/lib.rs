//! Helpers shared by madrigal's tests.

#![forbid(unsafe_code)]

mod ibsim;
mod peers;
mod sockets;

pub use ibsim::{Ibsim, OpenSm};
pub use peers::{find_program, have_file, have_program, repository, skip};
pub use sockets::{free_port, is_listening};
