//! The commands, a file each.

mod devices;
mod discover;
mod listen;
mod sa;
mod sim;

use crate::context::Context;
use crate::outcome::Outcome;
use crate::output::Output;

#[derive(clap::Subcommand)]
pub enum Command {
    Devices(devices::Args),
    Discover(discover::Args),
    Sa(sa::Args),
    Listen(listen::Args),
    Sim(sim::Args),
}

impl Command {
    pub fn run(self, context: &Context, out: &mut Output) -> anyhow::Result<Outcome> {
        match self {
            Command::Devices(args) => devices::run(args, context, out),
            Command::Discover(args) => discover::run(args, context, out),
            Command::Sa(args) => sa::run(args, context, out),
            Command::Listen(args) => listen::run(args, context, out),
            Command::Sim(args) => sim::run(args, context, out),
        }
    }
}
