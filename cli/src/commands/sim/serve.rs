//! `madrigal sim serve`.

use std::path::PathBuf;

use anyhow::Result;

use super::Setup;
use crate::context::Context;
use crate::outcome::Outcome;
use crate::signals::StopSignals;

/// Serve a simulated fabric to other processes, until signalled
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  madrigal sim serve fat-tree:648 --socket /tmp/fabric
  madrigal sim serve rails:64 --socket /tmp/fabric --traffic 30 --scenario flap.txt")]
pub struct Args {
    #[command(flatten)]
    setup: Setup,
    /// Where clients connect. It appears only once the fabric is ready
    #[arg(long, value_name = "PATH")]
    socket: PathBuf,
}

pub fn run(args: Args, context: &Context) -> Result<Outcome> {
    let signals = StopSignals::block()?;
    let _simulator = args.setup.start(context, &args.socket)?;
    signals.wait()?;
    Ok(Outcome::Done)
}
