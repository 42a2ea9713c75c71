//! The measurements of reading a cabling plan, and comparing it with its fabric.

use std::fmt::Write;
use std::fs;
use std::process::Command;

use madrigal_topology::{Port, fat_tree};

use super::lab::Build;
use super::process::finish;
use super::row::{Measure, Rows, Unit};

/// A fat tree of three levels has three cables for each host.
const CABLES_PER_HOST: usize = 3;
const CABLES: usize = 100_000;

pub fn add(rows: &mut Rows) {
    rows.add(
        "plan",
        Unit::Seconds,
        "diff of 100,000 cables with their fabric",
    )
    .with("as a plan in CSV", compare("plan.csv", CABLES))
    .with("as a topology file", compare("fabric.topo", CABLES))
    .target(0.5)
    .with(
        "as a plan of 10,000, times ten",
        compare("plan.csv", CABLES / 10),
    )
    .target(2.0 / 3.0);
}

/// The seconds for `CABLES`, at the pace of comparing the `file` of so many `cables`.
fn compare(file: &'static str, cables: usize) -> impl Measure {
    move |lab| {
        let (fabric, scratch) = (fat_tree(cables / CABLES_PER_HOST)?, tempfile::tempdir()?);
        let end = |port: Port| match port.node().description().split_once(' ') {
            Some((host, adapter)) => format!("{host},{adapter}"),
            None => format!("{},Port {}", port.node().description(), port.number()),
        };
        let (mut plan, mut text) = (
            "StartDevice,StartPort,EndDevice,EndPort\n".to_owned(),
            Vec::new(),
        );
        for (a, b) in fabric.links() {
            writeln!(plan, "{},{}", end(a), end(b))?;
        }
        fabric.write_ibnetdiscover(&mut text)?;
        fs::write(scratch.path().join("plan.csv"), plan)?;
        fs::write(scratch.path().join("fabric.topo"), text)?;
        // It ends with status 0 only if it finds no change.
        let mut diff = Command::new(lab.madrigal(Build::Ours));
        let diff = diff
            .current_dir(&scratch)
            .args(["diff", file, "fabric.topo"]);
        Ok(finish(diff)?.seconds * CABLES as f64 / fabric.link_count() as f64)
    }
}
