//! The rows of large fabrics: bringing one up, and how sweeps grow with it.

use std::cell::{Cell, OnceCell};
use std::fs;
use std::path::Path;
use std::rc::Rc;
use std::time::Instant;

use anyhow::{Context, Result};
use madrigal_test_support::{Ibsim, OpenSm};

use super::contestants::{Load, load_daemon};
use super::daemon::Daemon;
use super::fabric::Fabric;
use super::lab::Lab;
use super::process::{self, finish};
use super::rows::{Row, Unit};

/// The largest fat tree of 36-port switches.
const LARGE: &str = "11664";

/// ibsim and OpenSM take a long time over it.
const BRING_UP_ROUNDS: u16 = 3;

pub fn rows() -> Vec<Row> {
    bring_up().into_iter().chain(growth()).collect()
}

fn bring_up() -> [Row; 2] {
    let ours = |lab: &Lab| load_daemon(lab, &lab.fat_tree(LARGE)?);
    let last_peak = Rc::new(Cell::new(None));
    let noted_peak = Rc::clone(&last_peak);
    let time = Row::new(
        "bring-up-time",
        "From nothing to a routed answer, 11,664 hosts",
        Unit::Seconds,
    )
    .with("sim serve", move |lab| Ok(ours(lab)?.seconds))
    .with("ibsim and OpenSM", move |lab| {
        let load = bring_up_ibsim(lab)?;
        noted_peak.set(Some(load.peak_mebibytes));
        Ok(load.seconds)
    });
    let memory = Row::new("bring-up-memory", "Peak memory then", Unit::Mebibytes)
        .with("sim serve", move |lab| Ok(ours(lab)?.peak_mebibytes))
        .with("ibsim, without OpenSM's", move |lab| {
            match last_peak.get() {
                Some(peak) => Ok(peak),
                None => Ok(bring_up_ibsim(lab)?.peak_mebibytes),
            }
        });
    [time.target(50.0), memory.target(3.0)].map(|row| row.at_most(BRING_UP_ROUNDS))
}

fn bring_up_ibsim(lab: &Lab) -> Result<Load> {
    let fabric = lab.fat_tree(LARGE)?;
    let (text, start) = (fs::read(&fabric.file)?, Instant::now());
    let ibsim = Ibsim::start(text, OpenSm::Once)?;
    finish(ibsim.command("smpquery").args(["nodeinfo", LARGE]))?;
    Ok(Load {
        seconds: start.elapsed().as_secs_f64(),
        peak_mebibytes: process::peak_mebibytes(ibsim.pid())?,
    })
}

/// A fat tree whose simulator starts when it is first needed.
struct Tree {
    hosts: &'static str,
    running: OnceCell<(Fabric, Daemon)>,
}

#[derive(Clone, Copy)]
enum Sweep {
    Discover,
    Counters,
}

impl Tree {
    /// The time or the client's peak memory, for each thousand cabled ports.
    fn cost(&self, lab: &Lab, sweep: Sweep, unit: Unit) -> Result<f64> {
        if self.running.get().is_none() {
            let fabric = lab.fat_tree(self.hosts)?;
            let daemon = Daemon::start(&lab.built, &fabric.file, &[])?;
            self.running.get_or_init(|| (fabric, daemon));
        }
        let (fabric, daemon) = self.running.get().context("no simulator")?;
        let (madrigal, peak) = (lab.built.join("madrigal"), tempfile::NamedTempFile::new()?);
        let mut command = daemon.command(match unit {
            Unit::Mebibytes => Path::new("time"),
            _ => &madrigal,
        });
        if unit == Unit::Mebibytes {
            command
                .args(["-f", "%M", "-o"])
                .arg(peak.path())
                .arg(&madrigal);
        }
        let finished = match sweep {
            Sweep::Discover => finish(command.arg("discover"))?,
            Sweep::Counters => finish(command.args(["counters", "--json"]))?,
        };
        match sweep {
            Sweep::Discover => fabric.check_discovered(&finished.output)?,
            Sweep::Counters => fabric.check_counted(&finished.output)?,
        }
        let cost = match unit {
            Unit::Mebibytes => fs::read_to_string(peak.path())?.trim().parse::<f64>()? / 1024.0,
            _ => finished.seconds,
        };
        Ok(cost * 1000.0 / fabric.cabled_ports() as f64)
    }
}

fn growth() -> [Row; 4] {
    let trees = ["40000", "4000"].map(|hosts| {
        let running = OnceCell::new();
        Rc::new(Tree { hosts, running })
    });
    let row = |name, title, sweep, unit| {
        let [large, small] = trees.clone();
        Row::new(name, title, unit)
            .with("40,000 hosts", move |lab| large.cost(lab, sweep, unit))
            .with("4,000 hosts", move |lab| small.cost(lab, sweep, unit))
            .target(if unit == Unit::Seconds { 0.667 } else { 1.0 })
    };
    [
        row(
            "growth-discover-time",
            "Discovery, for 1,000 ports",
            Sweep::Discover,
            Unit::Seconds,
        ),
        row(
            "growth-counters-time",
            "Counters, for 1,000 ports",
            Sweep::Counters,
            Unit::Seconds,
        ),
        row(
            "growth-discover-memory",
            "Discovery, for 1,000 ports",
            Sweep::Discover,
            Unit::Mebibytes,
        ),
        row(
            "growth-counters-memory",
            "Counters, for 1,000 ports",
            Sweep::Counters,
            Unit::Mebibytes,
        ),
    ]
}
