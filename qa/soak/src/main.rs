//! Long runs under faults and crashes. All but the truth test have a supervisor, which starts this same program again
//! as a simulator and as its clients.

#![forbid(unsafe_code)]

mod callers;
mod child;
mod crashes;
mod fabric;
mod footprint;
mod question;
mod soak;
mod tally;
mod truth;
mod waiters;
mod witness;
mod worker;

use clap::Parser;

#[derive(Parser)]
enum Role {
    /// Run transactions under every fault, and check each answer.
    Soak(soak::Options),
    /// Kill and stop clients, and then simulators.
    Crashes(crashes::Options),
    /// Check random fabrics with planted faults, and judge each verdict.
    Truth(truth::Options),
    #[command(hide = true)]
    Fabric(fabric::Options),
    #[command(hide = true)]
    Worker(worker::Options),
}

fn main() -> anyhow::Result<()> {
    match Role::parse() {
        Role::Soak(options) => soak::run(&options),
        Role::Crashes(options) => crashes::run(&options),
        Role::Truth(options) => truth::run(&options),
        Role::Fabric(options) => fabric::run(&options),
        Role::Worker(options) => worker::run(&options),
    }
}
