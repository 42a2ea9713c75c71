//! `madrigal sim`: the simulator's commands.

mod classes;
mod ctl;
mod environment;
mod isolation;
mod machine;
mod rehearsal;
mod run;
mod serve;

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use clap::value_parser;
use madrigal::Simulator;

use crate::context::Context;
use crate::options::number;
use crate::outcome::Outcome;
use crate::output::{Output, note};

/// Run or change a simulated fabric
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  madrigal sim run fat-tree:648 -- ibnetdiscover
  madrigal sim serve fabric.topo --socket /tmp/fabric &
  madrigal --fabric /tmp/fabric sim ctl link-down leaf002 3")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    Serve(serve::Args),
    Run(run::Args),
    Ctl(ctl::Args),
}

pub fn run(args: Args, context: &Context, out: &mut Output) -> Result<Outcome> {
    match args.command {
        Command::Serve(args) => serve::run(args, context),
        Command::Run(args) => run::run(args, context),
        Command::Ctl(args) => ctl::run(args, context, out),
    }
}

/// The fabric to start.
#[derive(clap::Args)]
struct Setup {
    /// A topology file, a snapshot, fat-tree:HOSTS, dragonfly:HOSTS, rails:SERVERS or xdr:HOSTS
    source: OsString,
    /// Start with no LIDs and no routes, for a subnet manager to bring up
    #[arg(long)]
    blank: bool,
    /// The seed of the random faults and of the traffic
    #[arg(long, value_name = "N", default_value = "0", value_parser = number::<u64>)]
    seed: u64,
    /// How long a node takes over each request
    #[arg(long, value_name = "MICROSECONDS", value_parser = value_parser!(u64).range(..=3_600_000_000))]
    service_time: Option<u64>,
    /// How many requests a node holds before it drops more
    #[arg(long, value_name = "N", default_value = "64", requires = "service_time", value_parser = value_parser!(u32).range(1..))]
    queue_depth: u32,
}

impl Setup {
    /// Starts the fabric. `socket` appears once it is ready.
    fn start(&self, context: &Context, socket: &Path) -> Result<Simulator> {
        let service_time = Duration::from_micros(self.service_time.unwrap_or(0));
        let builder = context
            .options()
            .simulator()?
            .seed(self.seed)
            .processor(service_time, self.queue_depth);
        let builder = if self.blank { builder.blank() } else { builder };
        let simulator = builder.socket(socket).start(&self.source)?;
        for warning in simulator.warnings() {
            note(format_args!("warning: {warning}"));
        }
        Ok(simulator)
    }
}
