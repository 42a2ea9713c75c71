//! The `madrigal` command, run as its users run it.

mod support;
mod usage;

use support::{Run, command, madrigal};
