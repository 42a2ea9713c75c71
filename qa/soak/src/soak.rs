//! The soak's supervisor: it injects the faults, and watches the processes.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::child::{Child, PATIENCE, eventually};
use crate::fabric::{self, control};
use crate::footprint::{Footprint, check_flat};
use crate::question::{DEPUTY, TARGETS};
use crate::tally::Tally;
use crate::witness::WRAP;
use crate::worker;

#[derive(clap::Args)]
pub struct Options {
    /// How many transactions to run, at least.
    #[arg(long, default_value_t = 100_000_000)]
    transactions: u64,
    /// How many client processes share them.
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..=16))]
    processes: u8,
    /// The seed of the requests and the faults.
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

const TELL_EVERY: Duration = Duration::from_secs(30);

const CLIMATE: [&str; 4] = ["loss 5", "duplicate 5", "reorder 5 2000", "busy 1"];

/// The counts that show that each fault struck and each way to call was answered.
const EXPECTED: [&str; 13] = [
    "lost",
    "duplicated",
    "reordered",
    "late",
    "busy",
    "redirected",
    "unroutable",
    "cancelled",
    "visits",
    "answered_by_batch",
    "answered_by_blocking",
    "answered_by_callback",
    "answered_by_future",
];

impl Options {
    /// Whether each process has enough to do for its TIDs to wrap.
    fn reaches_wrap(&self) -> bool {
        self.transactions / u64::from(self.processes) > WRAP + WRAP / 16
    }

    fn missing(&self, tally: &Tally) -> Vec<&'static str> {
        let wrap = self.reaches_wrap().then_some("late_by_a_wrap");
        let expected = EXPECTED.into_iter().chain(wrap);
        expected.filter(|name| tally.get(name) == 0).collect()
    }
}

pub fn run(options: &Options) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let (socket, seed) = (folder.path().join("fabric"), options.seed);
    let mut fabric = fabric::start(&socket, &format!("--late --seed {seed}"))?;
    let (unused, start) = (fabric.footprint()?, Instant::now());
    CLIMATE.iter().try_for_each(|line| control(&socket, line))?;
    let mut children = vec![];
    for number in 1..=options.processes {
        children.push(worker::start(&socket, number, seed, "--stormy")?);
    }
    children.push(fabric);

    let (flaps, samples) = supervise(options, &socket, &mut children)?;
    fabric = children.pop().expect("it was pushed last");
    let mut total = Tally::default();
    for worker in children {
        total.merge(&worker.finish()?);
    }
    eventually("the simulator holds nothing of its clients", || {
        Ok(fabric.footprint()?.holds_as_much_as(&unused))
    })?;
    total.merge(&fabric.tally()?);
    total.add("link_flaps", flaps);

    println!("seed={seed} seconds={} {total}", start.elapsed().as_secs());
    let (of_fabric, of_workers) = samples.split_last().expect("there is a fabric");
    check_flat("simulator", of_fabric)?;
    for of_worker in of_workers {
        check_flat("worker", of_worker)?;
    }
    if !options.reaches_wrap() {
        println!("too short for TIDs to wrap, so no answer was as late as that");
    }
    println!("every request ended once, and none with another's answer");
    Ok(())
}

/// Returns once the work is done and every fault has struck, with the number of link flaps and
/// each child's footprints.
fn supervise(
    options: &Options,
    socket: &Path,
    children: &mut [Child],
) -> Result<(u64, Vec<Vec<Footprint>>)> {
    let mut random = fastrand::Rng::with_seed(options.seed);
    let (mut flaps, mut samples) = (0, vec![Vec::new(); children.len()]);
    let (mut done, mut progress_at, mut told_at) = (0, Instant::now(), Instant::now());
    loop {
        flaps += inject_fault(socket, &mut random)?;
        let mut tally = Tally::default();
        for (child, samples) in children.iter_mut().zip(&mut samples) {
            tally.merge(&child.tally()?);
            samples.push(child.footprint()?);
        }
        let now = tally.get("transactions").min(options.transactions);
        if std::mem::replace(&mut done, now) != now {
            progress_at = Instant::now();
        }
        if told_at.elapsed() >= TELL_EVERY {
            eprintln!("{done} of {} transactions", options.transactions);
            told_at = Instant::now();
        }
        let (missing, is_patient) = (options.missing(&tally), progress_at.elapsed() < PATIENCE);
        if done < options.transactions {
            ensure!(is_patient, "no request ends any more: {tally}");
        } else if missing.is_empty() {
            return Ok((flaps, samples));
        } else {
            ensure!(is_patient, "these never happened: {missing:?}");
        }
    }
}

/// A brief fault and then a pause. Gives the number of links that flapped.
fn inject_fault(socket: &Path, random: &mut fastrand::Rng) -> Result<u64> {
    let (node, uplink) = (TARGETS[random.usize(..TARGETS.len())], random.u8(19..=36));
    let flap = |end: String| [format!("link-down {end}"), format!("link-up {end}")];
    let redirect = |from, to| [format!("redirect {from} {to}"), format!("restore {from}")];
    let [begin, end] = match random.u8(..4) {
        0 => flap(format!("{node} 1")),
        1 => flap(format!("leaf002 {uplink}")),
        2 => redirect(node, node),
        _ => redirect(DEPUTY.0, DEPUTY.1),
    };
    control(socket, &begin)?;
    std::thread::sleep(Duration::from_millis(random.u64(..8)));
    control(socket, &end)?;
    std::thread::sleep(Duration::from_millis(50));
    Ok(begin.starts_with("link").into())
}
