//! The rows of reading forwarding tables, and of following them.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::lab::{Build, Lab, On, Shape};
use super::manners::{check, ibqueryerrors_verdict};
use super::process::{Finished, finish, finish_as};
use super::row::Unit::{self, Mebibytes, Seconds};
use super::row::{Measure, Rows};
use super::simulator::Simulator;

/// The tables of a fat tree grow with the square of its hosts.
const TREES: [(&str, f64); 2] = [("40000", 1.0), ("10000", 16.0)];

pub fn add(rows: &mut Rows) {
    for (name, unit, target) in [
        ("routes-time", Seconds, 200.0),
        ("routes-memory", Mebibytes, 3.0),
    ] {
        rows.add(name, unit, "All pairs, in the tables that OpenSM wrote")
            .with("madrigal routes FILE", move |lab| Ok(ours(lab)?.of(unit)))
            .with("ibdmchk", move |lab| {
                Ok(theirs(lab)?[usize::from(unit == Mebibytes)])
            })
            .target(target);
    }
    for (name, unit, budget) in [
        ("routes-large-time", Seconds, 20.0),
        ("routes-large-memory", Mebibytes, 1024.0),
    ] {
        rows.add(name, unit, "All pairs of 40,000 hosts")
            .with("madrigal routes FILE", on_a_tree(TREES[0], unit))
            .with("its budget", move |_| Ok(budget))
            .target(1.0)
            .with("10,000 hosts, times 16", on_a_tree(TREES[1], unit))
            .target(0.667);
    }
    rows.add("routes-snapshot", Mebibytes, "A snapshot with those tables")
        .with("its size", |lab| {
            theirs(lab).and_then(|_| {
                Ok(fs::metadata(lab.scratch().join(SNAPSHOT))?.len() as f64 / 1048576.0)
            })
        })
        .with("20 MB", |_| Ok(20e6 / 1048576.0))
        .target(1.0);
    rows.add(
        "slow-tables",
        Seconds,
        "Discovery and every table, on 100 µs agents",
    )
    .with("madrigal routes", |lab| Ok(live(lab)?.0))
    .with("its SMPs × 100 µs ÷ 8", |lab| {
        Ok(live(lab)?.1 * 100e-6 / 8.0)
    })
    .target(0.8)
    .with("dump_fts", |lab| {
        stock(lab, "dump_fts", &["-n"], "Unicast lids")
    });
    rows.add(
        "slow-whole",
        Seconds,
        "Errors, links and routes, on 100 µs agents",
    )
    .with("madrigal check", check(On::SlowAgents, Seconds, &[]))
    .with("the four stock tools", |lab| {
        let read = stock(lab, "iblinkinfo", &[], "Switch:")?
            + stock(lab, "dump_fts", &["-n"], "Unicast lids")?;
        Ok(ibqueryerrors_verdict(lab)? + read + theirs(lab)?[0])
    })
    .target(30.0);
}

const SNAPSHOT: &str = "routed.json";

struct Cost {
    finished: Finished,
    mebibytes: f64,
}

impl Cost {
    /// Runs a program, whatever its status, since `ibdmchk` crashes once it has printed everything.
    fn measure(folder: &Path, program: &Path, arguments: &[&str]) -> Result<Cost> {
        let (peak, mut command) = (tempfile::NamedTempFile::new()?, Command::new("time"));
        command
            .current_dir(folder)
            .args(["-q", "-f", "%M", "-o"])
            .args([peak.path(), program])
            .args(arguments);
        let finished = finish_as(&mut command, |_| true)?;
        let mebibytes = fs::read_to_string(&peak)?.trim().parse::<f64>()? / 1024.0;
        Ok(Cost {
            finished,
            mebibytes,
        })
    }

    fn of(&self, unit: Unit) -> f64 {
        if unit == Mebibytes {
            self.mebibytes
        } else {
            self.finished.seconds
        }
    }
}

/// The pairs in a report, which must be whole and have a path for each.
fn pairs(report: &str) -> Result<f64> {
    let report: Value = serde_json::from_str(report)?;
    ensure!(
        report["complete"] == true && report["unreachable"] == 0,
        "not every pair has a path"
    );
    report["pairs"].as_f64().context("no pairs")
}

fn routes_in(lab: &Lab, file: &str) -> Result<Cost> {
    Cost::measure(
        lab.scratch(),
        lab.madrigal(Build::Ours),
        &["routes", file, "--one-lane", "--json"],
    )
}

fn ours(lab: &Lab) -> Result<Cost> {
    let expected = theirs(lab)?[2];
    let cost = routes_in(lab, SNAPSHOT)?;
    ensure!(
        pairs(&cost.finished.output)? == expected,
        "ibdmchk has {expected} pairs"
    );
    Ok(cost)
}

/// OpenSM routes the fabric, and a snapshot is taken. Gives the seconds, memory and pairs of `ibdmchk`, from one run.
fn theirs(lab: &Lab) -> Result<Rc<Vec<f64>>> {
    lab.long_runs.get("ibdmchk", || {
        let (madrigal, folder) = (lab.madrigal(Build::Ours), lab.scratch());
        let simulator = Simulator::serve(madrigal, &*lab.fabric(Shape::Swept)?, &[])?;
        let mut opensm = simulator.command("opensm");
        opensm
            .current_dir(folder)
            .envs(["OSM_CACHE_DIR", "OSM_TMP_DIR"].map(|name| (name, folder)));
        finish(opensm.args("--once --config /dev/null -D 0x43 --log_file opensm.log".split(' ')))?;
        finish(
            simulator
                .command(madrigal)
                .arg("snapshot")
                .arg(folder.join(SNAPSHOT)),
        )?;
        let line = "-o0 ibdmchk -s opensm-subnet.lst -f opensm.fdbs -m opensm.mcfdbs";
        let cost = Cost::measure(folder, "stdbuf".as_ref(), &Vec::from_iter(line.split(' ')))?;
        let text = &cost.finished.output;
        ensure!(
            text.contains("credit loops"),
            "ibdmchk has not come to the credit loops"
        );
        let scanned = text
            .split_once("-I- Scanned:")
            .and_then(|it| it.1.split(' ').next());
        Ok(vec![
            cost.finished.seconds,
            cost.mebibytes,
            scanned.context("no pairs")?.parse()?,
        ])
    })
}

fn on_a_tree((hosts, scale): (&'static str, f64), unit: Unit) -> impl Measure {
    move |lab| {
        let file = format!("tree-{hosts}.json");
        if !lab.scratch().join(&file).exists() {
            let mut take = Command::new(lab.madrigal(Build::Ours));
            finish(take.current_dir(lab.scratch()).args([
                "--sim",
                &format!("fat-tree:{hosts}"),
                "snapshot",
                &file,
            ]))?;
        }
        let (cost, hosts) = (routes_in(lab, &file)?, hosts.parse::<f64>()?);
        ensure!(
            pairs(&cost.finished.output)? == hosts * (hosts - 1.0),
            "pairs are missing"
        );
        Ok(cost.of(unit) * scale)
    }
}

/// The seconds and the SMPs of `routes` on the live fabric.
fn live(lab: &Lab) -> Result<(f64, f64)> {
    let simulator = lab.simulator(Shape::Swept, On::SlowAgents)?;
    let mut routes = simulator.command(lab.madrigal(Build::Ours));
    let (report, smps) = simulator.counting_smps(|| finish(routes.args(["routes", "--json"])))?;
    pairs(&report.output).map(|_| (report.seconds, smps))
}

/// The seconds of a stock tool, which prints `mark` once for each switch.
fn stock(lab: &Lab, program: &str, options: &[&str], mark: &str) -> Result<f64> {
    let dump = finish(
        lab.simulator(Shape::Swept, On::SlowAgents)?
            .command(program)
            .args(options),
    )?;
    let (found, switches) = (
        dump.output.matches(mark).count(),
        super::manners::switches(lab)?,
    );
    ensure!(
        found as f64 == switches,
        "{program} shows {found} switches, not {switches}"
    );
    Ok(dump.seconds)
}
