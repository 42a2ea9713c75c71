//! The madrigal command: sweep, query and simulate InfiniBand fabrics.

mod access;
mod allocator;
mod color;
mod commands;
mod confirm;
mod context;
mod csv;
mod drivers;
mod files;
mod filter;
mod manuals;
mod monitor;
mod options;
mod outcome;
mod output;
mod picture;
mod progress;
mod report;
mod resolve;
mod rules;
mod signals;
mod table;
#[cfg(test)]
mod tests;
mod units;
mod verbose;
mod watch;

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use commands::Command;
use context::Context;
use options::GlobalOptions;
use outcome::Outcome;
use output::Output;

const AFTER_HELP: &str = "\
Examples:
  madrigal discover > fabric.topo                 Save the fabric behind the local adapter
  madrigal --sim fabric.topo counters --json      Sweep a simulated copy of it
  madrigal --sim fat-tree:648 inventory           Try madrigal with no hardware at all

Exit status: 0 done, 1 failed, 2 usage, 3 done but some targets did not answer,
4 check or diff found something.";

/// Sweep, query and simulate InfiniBand fabrics.
#[derive(Parser)]
#[command(name = "madrigal", version, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    options: GlobalOptions,
}

fn main() -> ExitCode {
    outcome::exit_code(match manuals::requested() {
        Some(share) => manuals::write(Cli::command(), &share),
        None => run(Cli::parse_from(std::env::args_os().map(as_value))),
    })
}

/// The parser would take a list such as `-1.5,-3` for options. No option begins with a digit.
fn as_value(argument: OsString) -> OsString {
    match argument.as_encoded_bytes() {
        [b'-', b'0'..=b'9', rest @ ..] if rest.contains(&b',') => {
            [" ".into(), argument].join(OsStr::new(""))
        }
        _ => argument,
    }
}

fn run(cli: Cli) -> anyhow::Result<Outcome> {
    if cli.options.verbose {
        verbose::start();
    }
    let context = Context::new(cli.options)?;
    let mut out = Output::stdout()?;
    let outcome = cli.command.run(&context, &mut out);
    // What was printed and captured before a failure is kept.
    let (flushed, captured) = (out.flush(), context.finish());
    let result = captured.and(outcome).and_then(|outcome| {
        flushed?;
        Ok(outcome)
    });
    context.conclude(result)
}
