//! `cargo xtask bench`: measures madrigal beside its peers.

use anyhow::Result;

use crate::workspace;

/// What to measure.
#[derive(clap::Args)]
pub struct Options {
    /// Requests in flight.
    #[arg(long, default_value_t = 64)]
    window: u32,
}

/// Builds the command and the floor, and measures the floor.
pub fn run(options: &Options) -> Result<()> {
    workspace::run(workspace::cargo().args(["build", "--release", "--package", "madrigal-cli"]))?;
    let floor = workspace::target().join("release/ring-floor");
    let source = workspace::root().join("bench/ring-floor.c");
    workspace::run(workspace::cc().args(["-O2", "-o"]).arg(&floor).arg(source))?;
    let window = options.window.to_string();
    workspace::run(std::process::Command::new(floor).args([&window, "10000000"]))
}
