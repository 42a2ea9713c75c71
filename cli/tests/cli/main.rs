//! The `madrigal` command, run as its users run it.

mod daemon;
mod listen;
mod one_node;
mod sa;
mod sim;
mod support;
mod usage;

use support::{Run, command, madrigal};
