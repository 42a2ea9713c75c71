//! The commands, a file each.

mod agent;
mod bench;
mod check;
mod counters;
mod cr;
mod devices;
mod diff;
mod discover;
mod export;
mod inventory;
mod links;
mod listen;
mod management;
mod one_node;
mod port;
mod reset;
mod route;
mod routes;
mod sa;
mod show;
mod sim;
mod snapshot;
mod sweep_options;
mod top;
mod vpd;

use crate::context::Context;
use crate::outcome::Outcome;
use crate::output::Output;

#[derive(clap::Subcommand)]
pub enum Command {
    Devices(devices::Args),
    Discover(discover::Args),
    Inventory(inventory::Args),
    Counters(counters::Args),
    Links(links::Args),
    Show(show::Args),
    Check(check::Args),
    Route(route::Args),
    Routes(routes::Args),
    Managers(management::Managers),
    Partitions(management::Partitions),
    Port(port::Args),
    Snapshot(snapshot::Args),
    Diff(diff::Args),
    Top(top::Args),
    Export(export::Args),
    Bench(bench::Args),
    Sa(sa::Args),
    Listen(listen::Args),
    Vpd(vpd::Args),
    Cr(cr::Args),
    Agent(agent::Args),
    Sim(sim::Args),
}

impl Command {
    pub fn run(self, context: &Context, out: &mut Output) -> anyhow::Result<Outcome> {
        match self {
            Command::Devices(args) => devices::run(args, context, out),
            Command::Discover(args) => discover::run(args, context, out),
            Command::Inventory(args) => inventory::run(args, context, out),
            Command::Counters(args) => counters::run(args, context, out),
            Command::Links(args) => links::run(args, context, out),
            Command::Show(args) => show::run(args, context, out),
            Command::Check(args) => check::run(args, context, out),
            Command::Route(args) => route::run(args, context, out),
            Command::Routes(args) => routes::run(args, context, out),
            Command::Managers(args) => management::managers(args, context, out),
            Command::Partitions(args) => management::partitions(args, context, out),
            Command::Port(args) => port::run(args, context, out),
            Command::Snapshot(args) => snapshot::run(args, context, out),
            Command::Diff(args) => diff::run(args, context, out),
            Command::Top(args) => top::run(args, context, out),
            Command::Export(args) => export::run(args, context, out),
            Command::Bench(args) => bench::run(args, context, out),
            Command::Sa(args) => sa::run(args, context, out),
            Command::Listen(args) => listen::run(args, context, out),
            Command::Vpd(args) => vpd::run(args, context, out),
            Command::Cr(args) => cr::run(args, context, out),
            Command::Agent(args) => agent::run(args, context, out),
            Command::Sim(args) => sim::run(args, context, out),
        }
    }
}
