//! The supervisor of crashes: it kills and stops clients at random points, and then simulators.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use crate::child::{Child, eventually};
use crate::fabric::{self, control};
use crate::footprint::check_flat;
use crate::tally::Tally;
use crate::{waiters, worker};

#[derive(clap::Args)]
pub struct Options {
    /// How many clients to kill or stop. A tenth as many simulators are killed.
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u32).range(1..))]
    count: u32,
    /// The seed of the moments.
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

pub fn run(options: &Options) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let socket = folder.path().join("fabric");
    crash_clients(options, &socket)?;

    // Each also replaces the socket that the one before it left behind.
    let simulators = options.count.div_ceil(10);
    let mut waits = (0..simulators)
        .map(|_| waiters::outlive_simulator(&socket))
        .collect::<Result<Vec<_>>>()?;
    waits.sort_unstable();
    let (median, longest) = (waits[waits.len() / 2], waits[waits.len() - 1]);
    println!(
        "{simulators} simulators killed: the last waiter had its error after {median:.1?} \
         (median), {longest:.1?} (longest)"
    );
    Ok(())
}

fn crash_clients(options: &Options, socket: &Path) -> Result<()> {
    let mut fabric = fabric::start(socket, "")?;
    let unused = fabric.footprint()?;
    // So that the dead have datagrams on their way.
    control(socket, "reorder 5 2000")?;
    let mut bystander = worker::start(socket, 1, options.seed, "")?;
    let mut random = fastrand::Rng::with_seed(options.seed);
    let (mut fates, mut samples) = (Tally::default(), Vec::new());
    for round in 0..options.count {
        let mut victim = worker::start(socket, 2, random.u64(..), "")?;
        // Every other one dies while it is starting and attaching, or soon after.
        if round % 2 == 0 {
            victim.tally()?;
        }
        let longest = 1 << random.u32(9..15);
        std::thread::sleep(Duration::from_micros(random.u64(..longest)));
        fates.add(strike(round, victim, &mut bystander)?, 1);
        goes_on(&mut bystander)?;
        samples.push(fabric.footprint()?);
    }
    let served = bystander.finish()?.get("answered");
    eventually("the simulator holds nothing of its clients", || {
        let is_free = fabric.tally()?.get("clients") == 0;
        Ok(is_free && fabric.footprint()?.holds_as_much_as(&unused))
    })?;
    println!(
        "seed={} {fates}answered_to_bystander={served}",
        options.seed
    );
    check_flat("simulator", &samples)
}

/// Ends the victim, and says how.
fn strike(round: u32, mut victim: Child, bystander: &mut Child) -> Result<&'static str> {
    let fate = match round % 3 {
        0 => "killed",
        1 => {
            victim.stop()?;
            goes_on(bystander)?;
            "stopped_then_killed"
        }
        _ => {
            victim.stop()?;
            goes_on(bystander)?;
            victim.resume()?;
            goes_on(&mut victim)?;
            "stopped_resumed_then_killed"
        }
    };
    victim.kill().map(|()| fate)
}

fn goes_on(worker: &mut Child) -> Result<()> {
    let before = worker.tally()?.get("answered");
    worker.wait_until("a client goes on", |now| now.get("answered") > before)
}
