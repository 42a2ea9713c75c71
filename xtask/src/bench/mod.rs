//! `cargo xtask bench`: measures madrigal beside its peers.
//!
//! [`rows`] says what is measured, and [`contestants`] how. The contestants of a row take
//! turns, so that a change in the machine's state hits them all.

mod contestants;
mod daemon;
mod export;
mod fabric;
mod lab;
mod process;
mod report;
mod rows;
mod scale;

use anyhow::{Result, ensure};

use lab::Lab;
use rows::Row;

/// What to measure.
#[derive(clap::Args)]
pub struct Options {
    /// The fabric to sweep: a topology file, or the hosts of a fat tree. The targets for sweeps
    /// are meant for about 5,000 nodes. Round trips and OpenSM always use fat-tree:648.
    #[arg(value_name = "TOPOLOGY|HOSTS", default_value = "4320")]
    fabric: String,
    /// Only the rows whose names start with one of these.
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    rows: Vec<String>,
    /// How many times each contestant runs.
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,
    /// Name the rows, and stop.
    #[arg(long)]
    list: bool,
    /// Make a fiftieth of the round trips: for trying a row out, not for figures.
    #[arg(long)]
    quick: bool,
    /// The cargo profile to build with.
    #[arg(long, value_name = "NAME", default_value = "release")]
    profile: String,
}

/// Fails if a contestant does. A missed target is only reported.
pub fn run(options: &Options) -> Result<()> {
    let rows = select(rows::all(), &options.rows)?;
    if options.list {
        rows.iter()
            .for_each(|row| println!("{:<24}{}", row.name, row.title));
        return Ok(());
    }
    let lab = Lab::prepare(options)?;
    print!("{}", report::heading(&lab, options));
    let mut failures = 0;
    for row in &rows {
        let samples = measure(row, &lab, options.rounds.min(row.most_rounds).into());
        failures += samples.iter().filter(|samples| samples.is_err()).count();
        print!("{}", report::row(row, &samples));
    }
    ensure!(failures == 0, "{failures} contestants failed");
    Ok(())
}

fn select(mut rows: Vec<Row>, prefixes: &[String]) -> Result<Vec<Row>> {
    for prefix in prefixes {
        let exists = rows.iter().any(|row| row.name.starts_with(prefix));
        ensure!(exists, "no row's name starts with {prefix:?}: see --list");
    }
    rows.retain(|row| {
        prefixes.is_empty() || prefixes.iter().any(|prefix| row.name.starts_with(prefix))
    });
    Ok(rows)
}

/// Each contestant's figures, or the first failure, which voids them all.
fn measure(row: &Row, lab: &Lab, rounds: usize) -> Vec<Result<Vec<f64>>> {
    let count = row.contestants.len();
    let mut samples: Vec<Result<Vec<f64>>> = (0..count).map(|_| Ok(Vec::new())).collect();
    for round in 0..rounds {
        for index in (0..count).map(|turn| (round + turn) % count) {
            if let Ok(figures) = &mut samples[index] {
                match (row.contestants[index].measure)(lab) {
                    Ok(figure) => figures.push(figure),
                    Err(error) => samples[index] = Err(error),
                }
            }
        }
    }
    samples
}
