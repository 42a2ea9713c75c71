//! The `madrigal` command, run as its users run it.

mod access;
mod capture;
mod daemon;
mod drivers;
mod files;
mod habits;
mod health;
mod ibsim;
mod limits;
mod listen;
mod manuals;
mod monitoring;
mod on_ibsim;
mod one_node;
mod sa;
mod scenarios;
mod sim;
mod support;
mod sweeps;
mod usage;

use support::{Run, command, madrigal};
