//! Development tasks for madrigal, run as `cargo xtask TASK`. Each task has a module.

#![forbid(unsafe_code)]

mod bench;
#[cfg(feature = "bindings")]
mod bindings;
mod compat;
mod dist;
mod fuzz;
#[cfg(feature = "header")]
mod header;
mod hw_test;
mod install;
mod limits;
mod soak;
mod workspace;

use clap::Parser;

/// Development tasks for madrigal.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Measure madrigal beside its peers, in one run.
    Bench(bench::Options),
    /// Generate the bindings to libibverbs and rdma_cm from the installed headers.
    Bindings(Generate),
    /// Build the command and, beside it, the shared libraries.
    Build(install::Build),
    /// Record the public interfaces, and fail on a break that has no upgrade step.
    Compat(compat::Options),
    /// Kill and stop clients at random points, and kill simulators.
    Crashes(soak::Arguments),
    /// Build a Debian package, in target/dist.
    Dist(install::Build),
    /// Fuzz the parsers. Needs cargo-fuzz.
    Fuzz(fuzz::Options),
    /// Generate madrigal.h from the Rust source.
    Header(Generate),
    /// Run the conformance suite or its benchmark: on adapters, the simulator or a guest.
    HwTest(hw_test::Options),
    /// Build, and install the command, the libraries, the headers and the manuals.
    Install(install::Options),
    /// Try each limit of docs/limits.md, under a cap on memory and time.
    Limits(limits::Options),
    /// Show that the soak can fail: plant a bug in a copy of the source, and see it caught.
    PlantBug {
        /// Which bug.
        #[arg(default_value = "few-bits")]
        bug: soak::Bug,
    },
    /// Run 100 million transactions under every fault, and check each answer. With no arguments, run `truth` first.
    Soak(soak::Arguments),
    /// Check 10,000 random fabrics with planted faults, and judge each verdict.
    Truth(soak::Arguments),
}

#[derive(clap::Args)]
struct Generate {
    /// Change nothing, and fail if what is checked in is out of date.
    #[arg(long)]
    check: bool,
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Bench(options) => bench::run(&options),
        #[cfg(feature = "bindings")]
        Task::Bindings(it) => bindings::run(it.check),
        #[cfg(not(feature = "bindings"))]
        Task::Bindings(it) => workspace::rerun_with_feature("bindings", it.check),
        Task::Build(build) => build.run(),
        Task::Compat(options) => compat::run(&options),
        Task::Crashes(arguments) => soak::run("crashes", &arguments),
        Task::Dist(build) => dist::dist(&build),
        Task::Fuzz(options) => fuzz::run(&options),
        #[cfg(feature = "header")]
        Task::Header(it) => header::run(it.check),
        #[cfg(not(feature = "header"))]
        Task::Header(it) => workspace::rerun_with_feature("header", it.check),
        Task::HwTest(options) => hw_test::run(&options),
        Task::Install(options) => install::install(&options),
        Task::Limits(options) => limits::run(&options),
        Task::PlantBug { bug } => soak::catch(bug),
        Task::Soak(arguments) => soak::soak(&arguments),
        Task::Truth(arguments) => soak::run("truth", &arguments),
    }
}
