//! The simulator's process.

use std::path::{Path, PathBuf};

use anyhow::Result;
use madrigal::{Mad, Simulator, Verdict};

use crate::child::{self, Child};
use crate::question::{self, CLASS, DEPUTY, FABRIC, TARGETS};
use crate::tally::{SharedTally, Tally};
use crate::witness::Witness;

#[derive(clap::Args)]
pub struct Options {
    socket: PathBuf,
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Give some answers very late.
    #[arg(long)]
    late: bool,
}

/// Starts the process, and waits until it is ready.
pub fn start(socket: &Path, options: &str) -> Result<Child> {
    let mut fabric = Child::start("fabric", socket, 1, options)?;
    fabric.tally()?;
    Ok(fabric)
}

/// Carries out a line of `madrigal sim ctl`.
pub fn control(socket: &Path, line: &str) -> Result<()> {
    Simulator::control_at(socket, &line.split(' ').collect::<Vec<_>>())?;
    Ok(())
}

pub fn run(options: &Options) -> Result<()> {
    let builder = Simulator::builder().seed(options.seed);
    let fabric = builder.socket(&options.socket).start(FABRIC)?;
    let witnessed = SharedTally::default();
    for node in TARGETS.into_iter().chain([DEPUTY.1]) {
        if options.late {
            let witness = Witness::new(node, options.seed, witnessed.clone());
            fabric.add_agent(node, CLASS, witness)?;
        } else {
            fabric.add_agent(node, CLASS, move |mad: &mut Mad| {
                question::answer(mad, node);
                Verdict::Reply
            })?;
        }
    }
    child::report(|| {
        let mut tally = Tally::parse(&fabric.statistics()?.to_string());
        tally.merge(&witnessed.read());
        Ok(tally)
    })
}
