//! `madrigal sim serve`.

use std::path::PathBuf;

use anyhow::Result;

use super::Setup;
use crate::outcome::Outcome;
use crate::signals::StopSignals;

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
    let signals = StopSignals::block()?;
    let _simulator = args.setup.start(&args.socket)?;
    signals.wait()?;
    Ok(Outcome::Done)
}
