//! What must stay cheap on 40,000 hosts: unplugging them, and watching them.

use std::fs::File;
use std::io::Read;
use std::process::Command;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use nix::pty::{Winsize, openpty};

use super::export::Exporter;
use super::lab::{Build, Lab, Shape};
use super::process::{Running, cpu_seconds, finish, peak_mebibytes};
use super::row::Rows;
use super::row::Unit::{Mebibytes, PerSecond, PercentOfCore};
use super::simulator::Simulator;

const LARGE: Shape = Shape::Tree("40000");

/// A monitor is watched for so many such pauses after its start, which include two whole rediscoveries.
const PAUSE: Duration = Duration::from_secs(10);
const PAUSES: u32 = 15;

pub fn add(rows: &mut Rows) {
    let unplug = |hosts| {
        move |lab: &Lab| {
            let mut load = Command::new(lab.built.join("madrigal-bench"));
            finish(load.args(["unplug", hosts]))?.figure("per_second")
        }
    };
    rows.add(
        "unplug",
        PerSecond,
        "Links, when half of the hosts are unplugged",
    )
    .with("40,000 hosts", unplug("40000"))
    .with("4,000 hosts", unplug("4000"))
    .target(0.667);
    let monitors: [(_, fn(&Lab) -> _); 2] = [("export", export), ("top", top)];
    for (name, run) in monitors {
        let run = move |lab: &Lab| -> Result<Rc<Vec<f64>>> { lab.long_runs.get(name, || run(lab)) };
        let costs = [("load", PercentOfCore, 50.0), ("memory", Mebibytes, 250.0)];
        for (index, (cost, unit, budget)) in costs.into_iter().enumerate() {
            rows.add(
                &format!("large-{name}-{cost}"),
                unit,
                "40,000 hosts, with default settings",
            )
            .with(name, move |lab| Ok(run(lab)?[index]))
            .with("its budget", move |_| Ok(budget))
            .target(1.0);
        }
    }
}

/// A process's share of a core and its peak memory, with `meanwhile` after each pause.
fn watch(process: &Running, mut meanwhile: impl FnMut() -> Result<()>) -> Result<Vec<f64>> {
    let (pid, start) = (process.0.id(), Instant::now());
    let before = cpu_seconds(pid)?;
    for pauses in 1..=PAUSES {
        std::thread::sleep((pauses * PAUSE).saturating_sub(start.elapsed()));
        meanwhile()?;
    }
    let share = (cpu_seconds(pid)? - before) / start.elapsed().as_secs_f64();
    Ok(vec![100.0 * share, peak_mebibytes(pid)?])
}

fn export(lab: &Lab) -> Result<Vec<f64>> {
    let exporter = Exporter::of(lab, Build::Ours, LARGE, &[])?;
    watch(&exporter.process, || exporter.scrape("gzip").map(drop))
}

fn top(lab: &Lab) -> Result<Vec<f64>> {
    let (madrigal, fabric) = (lab.madrigal(Build::Ours), lab.fabric(LARGE)?);
    let simulator = Simulator::with_traffic(madrigal, &fabric)?;
    let size = Winsize {
        ws_row: 50,
        ws_col: 160,
        ws_xpixel: 0,
        ws_ypixel: 0,
    };
    let terminal = openpty(&size, None)?;
    // With no terminal of its own, it takes the size from its output.
    let mut command = simulator.command("setsid");
    command.arg(madrigal).arg("top").env("TERM", "xterm");
    command
        .stdin(terminal.slave.try_clone()?)
        .stdout(terminal.slave);
    let process = Running(command.spawn()?);
    drop(command);
    let screen = std::thread::spawn(|| {
        let mut shown = Vec::new();
        // The reading ends with an error, once the program has.
        _ = File::from(terminal.master).read_to_end(&mut shown);
        shown
    });
    let figures = watch(&process, || Ok(()))?;
    drop(process);
    let (shown, links) = (screen.join().unwrap_or_default(), fabric.cabled_ports() / 2);
    let has_all = String::from_utf8_lossy(&shown).contains(&format!("{links} ok"));
    ensure!(has_all, "top did not show {links} good links");
    Ok(figures)
}
