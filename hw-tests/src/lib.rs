//! One conformance suite for any device: simulated, Soft-RoCE or physical.
//!
//! A module under `suites` declares a [`Suite`] of [`Test`]s, each with what it [`Need`]s. A
//! test runs in a process of its own and is given a [`Lab`], through which it opens its port
//! and starts a [`Role`] or a program at the other end. `docs/lab.md` is the guide.

#![forbid(unsafe_code)]

mod bench;
mod catalogue;
mod child;
mod lab;
mod leaks;
mod need;
mod options;
mod process;
mod report;
mod runner;
mod setup;
mod suites;
mod threads;

pub use bench::{Contestant, Row, Target, serve_rounds};
pub use catalogue::{Role, Suite, Test, skip};
pub use lab::{Lab, Removal};
pub use leaks::Holdings;
pub use need::Need;
pub use process::{Process, hear, output, say, wait_for_end, wait_until};
pub use setup::End;

use std::collections::BTreeSet;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use options::Options;

/// Tests madrigal on adapters, or on the simulator.
#[derive(Parser)]
#[command(name = "madrigal-hw-tests")]
struct Arguments {
    #[command(flatten)]
    options: Options,
    /// Carry out the job on the first line of standard input.
    #[arg(long, hide = true)]
    child: bool,
    /// List the programs that the chosen tests call.
    #[arg(long, hide = true)]
    programs: bool,
}

/// Does what the command line says.
pub fn main() -> Result<ExitCode> {
    let arguments = Arguments::parse();
    let options = &arguments.options;
    if arguments.child {
        return child::main();
    }
    if arguments.programs || options.list {
        list(options, arguments.programs);
        return Ok(ExitCode::SUCCESS);
    }
    let report = runner::run(options)?;
    report.conclude(options.junit.as_deref())
}

fn list(options: &Options, only_programs: bool) {
    let mut programs = BTreeSet::new();
    for case in catalogue::cases(options) {
        if !only_programs {
            println!("{} {:?}", case.name, case.needs);
        } else if !case.needs.iter().any(|need| need.is_beyond(options)) {
            programs.extend(case.needs.iter().filter_map(|need| match need {
                Need::Stock(name) => Some(format!("stock {name}")),
                Need::Program(name) => Some(format!("own {name}")),
                _ => None,
            }));
        }
    }
    programs.iter().for_each(|line| println!("{line}"));
}
