//! `madrigal sim serve`.

use std::path::PathBuf;

use anyhow::{Context as _, Result};
use nix::sys::signal::Signal;

use super::Setup;
use crate::outcome::Outcome;

/// Serve a simulated fabric to other processes, until signalled
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    setup: Setup,
    /// Where clients connect. It appears only once the fabric is ready
    #[arg(long, value_name = "PATH")]
    socket: PathBuf,
}

pub fn run(args: Args) -> Result<Outcome> {
    // Blocked before the simulator's thread starts, so that it inherits the mask.
    let mut signals = Signal::SIGINT | Signal::SIGTERM;
    if !ignores_hangups() {
        signals.add(Signal::SIGHUP);
    }
    signals.thread_block().context("cannot block signals")?;
    let _simulator = args.setup.start(&args.socket)?;
    signals.wait().context("cannot wait for a signal")?;
    Ok(Outcome::Done)
}

/// Whether it runs under `nohup`. Waiting for a signal takes it even if it is ignored.
fn ignores_hangups() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let mask = mask.and_then(|mask| u128::from_str_radix(mask.trim(), 16).ok());
    mask.is_some_and(|mask| mask >> (Signal::SIGHUP as u32 - 1) & 1 == 1)
}
