//! Development tasks for madrigal, run as `cargo xtask TASK`. Each task has a module.

#![forbid(unsafe_code)]

mod bench;
mod install;
mod workspace;

use clap::Parser;

/// Development tasks for madrigal.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Measure madrigal beside its peers, in one run.
    Bench(bench::Options),
    /// Build the command and, beside it, the shared libraries.
    Build(install::Build),
    /// Build, and install the command and the shared libraries.
    Install(install::Options),
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Bench(options) => bench::run(&options),
        Task::Build(build) => build.run(),
        Task::Install(options) => install::install(&options),
    }
}
