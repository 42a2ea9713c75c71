//! `cargo xtask bench`: measures madrigal beside its peers.
//!
//! [`rows`] lists what is measured, and a module for each subject says how.
//! The contestants of a row take turns, so that a change in the machine's state hits them all.

mod commands;
mod diagnosis;
mod export;
mod fabric;
mod lab;
mod large;
mod load;
mod manners;
mod null;
mod placement;
mod plans;
mod process;
mod report;
mod routing;
mod row;
mod rows;
mod simulator;
mod starting;
mod verbs;

use std::path::PathBuf;

use anyhow::{Result, ensure};

use lab::Lab;

/// ibsim and OpenSM take a minute over each round of these rows.
const BRING_UP_ROUNDS: u16 = 3;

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
    /// Add the rows "against", which compare this build with another `madrigal` binary.
    #[arg(long, value_name = "PATH")]
    against: Option<PathBuf>,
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
    let (mut rows, chosen) = (rows::all(options.against.is_some()), &options.rows);
    for prefix in chosen {
        let exists = rows.iter().any(|row| row.name.starts_with(prefix));
        ensure!(exists, "no row's name starts with {prefix:?}: see --list");
    }
    rows.retain(|row| chosen.is_empty() || chosen.iter().any(|it| row.name.starts_with(it)));
    if options.list {
        rows.iter()
            .for_each(|row| println!("{:<24}{}", row.name, row.title));
        return Ok(());
    }
    let lab = Lab::prepare(options, &Vec::from_iter(rows.iter().map(|row| &*row.name)))?;
    print!("{}", report::heading(&lab)?);
    let mut failures = 0;
    for row in &rows {
        let mut rounds = options.rounds;
        if row.name.starts_with("bring-up") {
            rounds = rounds.min(BRING_UP_ROUNDS);
        }
        println!("\n{}: {}", row.name, row.title);
        for rounds in row.measure(&lab, rounds.into())? {
            failures += rounds.samples.iter().filter(|it| it.is_err()).count();
            print!("{}", report::rounds(row, &rounds));
        }
        for contestant in &row.contestants {
            if let Some(counted) = contestant.load.as_ref().map(|it| it.instructions(&lab)) {
                failures += usize::from(counted.is_err());
                print!("{}", report::instructions(contestant.label, &counted));
            }
        }
    }
    ensure!(failures == 0, "{failures} contestants failed");
    Ok(())
}
