//! A client's process: threads that call in every way on one dispatcher, and one that comes and goes.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Result, ensure};
use madrigal::{Client, Disposition, Gsi, Port, Provider};

use crate::callers::{self, Examiner};
use crate::child::{self, Child, PATIENCE};
use crate::footprint::Footprint;
use crate::question::CLASS;
use crate::tally::SharedTally;

#[derive(clap::Args)]
pub struct Options {
    socket: PathBuf,
    /// From 1. It is also the LID of the worker's node.
    #[arg(long)]
    number: u8,
    #[arg(long)]
    seed: u64,
    /// Expect faults, and retry quickly. Without it no request may fail.
    #[arg(long)]
    stormy: bool,
}

/// One round of a thread's work.
type Job = fn(&Client, &mut Examiner) -> Result<()>;

const JOBS: [Job; 6] = [
    |client, examiner| callers::batch(client, examiner.round(), 8192),
    |client, examiner| callers::batch(client, examiner.round(), 2048),
    |client, examiner| callers::blocking(client, examiner.round(), 16),
    |client, examiner| callers::callbacks(client, examiner.round(), 256),
    |client, examiner| callers::futures(client, examiner.round(), 256),
    visit,
];

pub fn start(socket: &Path, number: u8, seed: u64, flags: &str) -> Result<Child> {
    let options = format!("--number {number} --seed {seed} {flags}");
    Child::start("worker", socket, number, &options)
}

pub fn run(options: &Options) -> Result<()> {
    let (tally, before) = (SharedTally::default(), Footprint::of(std::process::id())?);
    work(options, &tally)?;
    child::eventually("the worker holds no descriptor or ring", || {
        Ok(Footprint::of(std::process::id())?.holds_as_much_as(&before))
    })?;
    println!("{}", tally.read());
    Ok(())
}

fn work(options: &Options, tally: &SharedTally) -> Result<()> {
    let port = Provider::simulator(&options.socket).default_port()?;
    let gsi = open(&port, options.stormy)?;
    // Only one client of a port can have this, so it fails if a dead one's were still held.
    let _held = gsi
        .register(CLASS)
        .responder()
        .on_receive(|_| Disposition::Rejected)?;
    let (client, is_over) = (gsi.client()?, AtomicBool::new(false));
    std::thread::scope(|scope| {
        for (thread, job) in (0..).zip(JOBS) {
            let first = u64::from_be_bytes([options.number, thread, 0, 0, 0, 0, 0, 0]);
            let mut examiner = Examiner {
                random: fastrand::Rng::with_seed(options.seed ^ first),
                next: first,
                is_stormy: options.stormy,
                tally: tally.clone(),
            };
            let (client, is_over) = (&client, &is_over);
            scope.spawn(move || {
                while !is_over.load(Ordering::Relaxed) {
                    if let Err(error) = job(client, &mut examiner) {
                        eprintln!("{error:#}");
                        std::process::exit(1);
                    }
                }
            });
        }
        let reported = child::report(|| Ok(tally.read()));
        is_over.store(true, Ordering::Relaxed);
        reported
    })?;
    let statistics = gsi.statistics();
    ensure!(
        statistics.panics + statistics.malformed == 0,
        "{statistics:?}"
    );
    tally.add("strays_dropped", statistics.stray);
    Ok(())
}

fn open(port: &Port, is_stormy: bool) -> Result<Gsi> {
    let options = madrigal::Options::default().window(512, 512);
    let options = match is_stormy {
        true => options.timeout(Duration::from_micros(500)).retries(100),
        false => options.timeout(PATIENCE).retries(0),
    };
    Ok(Gsi::open_with(std::slice::from_ref(port), options)?)
}

/// A new client of the same dispatcher, and one of a new port. Both leave with answers on their way.
fn visit(host: &Client, examiner: &mut Examiner) -> Result<()> {
    let own_port = open(&host.gsi().ports()[0], examiner.is_stormy)?;
    let mut stranger = Examiner {
        random: examiner.random.fork(),
        next: examiner.random.u64(..1 << 55),
        tally: examiner.tally.clone(),
        ..*examiner
    };
    for (gsi, examiner) in [(host.gsi(), &mut *examiner), (&own_port, &mut stranger)] {
        let client = gsi.client()?;
        callers::batch(&client, examiner.round(), 32)?;
        let (mut abandoned, mut round) = (client.batch(), examiner.round());
        (0..32).for_each(|_| abandoned.push((), &round.ask().1));
        abandoned.flush();
    }
    drop(own_port);
    examiner.tally.add("visits", 2);
    std::thread::sleep(Duration::from_millis(examiner.random.u64(..20)));
    Ok(())
}
