//! The rows of the physical layer, of the host's own check, and of clearing counters.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::commands::{Job, OURS};
use super::lab::{Build, Lab, On, Shape};
use super::process::finish;
use super::row::Rows;
use super::row::Unit::{Requests, Seconds};
use crate::workspace::target;

const SERVICE_SECONDS: f64 = 1e-3;
/// The default windows: of SMPs, and of all requests.
const WINDOWS: [f64; 2] = [8.0, 512.0];
const SAMPLED_PORTS: usize = 50;
/// One run of `ibstat` is too short to time.
const LOCAL_RUNS: &str = "200";

pub fn add(rows: &mut Rows) {
    rows.add(
        "links-time",
        Seconds,
        "Every port's cable and BER, on 1 ms agents",
    )
    .with("madrigal links", |lab| Ok(links(lab)?.seconds))
    .with("what its windows allow", links_limit)
    .target(0.7)
    .with("mstlink, on 50 ports only", mstlink);
    rows.add(
        "links-requests",
        Requests,
        "Its register requests for a port",
    )
    .with("madrigal links", |lab| {
        let ports: usize = lab
            .fabric(Shape::Swept)?
            .nodes()
            .map(|it| it.ports().len())
            .sum();
        Ok(links(lab)?.registers / ports as f64)
    })
    .with("its budget", |_| Ok(6.0))
    .target(1.0);
    rows.add("local", Seconds, "A server's eight adapters, from sysfs")
        .with("madrigal check --local", |lab| {
            on_a_server(lab, "\"$0\" check --local --expect-ports 8 2>&-")
        })
        .with("ibstat", |lab| on_a_server(lab, "ibstat"))
        .target(1.0);
    rows.add(
        "reset",
        Seconds,
        "Clearing errors that one port in a hundred has",
    )
    .with("madrigal counters reset --all", reset)
    .with(
        "madrigal counters",
        Job::Counters(Shape::Swept).by(Build::Ours, OURS, Seconds),
    )
    .target(0.5);
}

struct Sweep {
    seconds: f64,
    smps: f64,
    registers: f64,
    /// The requests that are no SMPs.
    others: f64,
}

fn links(lab: &Lab) -> Result<Sweep> {
    let simulator = lab.simulator(Shape::Swept, On::SlowRegisters)?;
    let before = simulator.control(&["stats"])?;
    let rows = finish(
        simulator
            .command(lab.madrigal(Build::Ours))
            .args(["links", "--json"]),
    )?;
    let after = simulator.control(&["stats"])?;
    let grown = |name| anyhow::Ok(after.figure(name)? - before.figure(name)?);
    ensure!(
        rows.output.contains("\"symbol_ber\":"),
        "no port has registers: name a present-day fabric"
    );
    lab.fabric(Shape::Swept)?
        .check_counted(&rows.output, "\"state\":\"Active\"")?;
    Ok(Sweep {
        seconds: rows.seconds,
        smps: grown("smps")?,
        registers: grown("register_requests")?,
        others: grown("sent")? - grown("smps")?,
    })
}

/// The SMPs and the other requests, each with its window always full.
fn links_limit(lab: &Lab) -> Result<f64> {
    let sweep = links(lab)?;
    Ok((sweep.smps / WINDOWS[0] + sweep.others / WINDOWS[1]) * SERVICE_SECONDS)
}

fn mstlink(lab: &Lab) -> Result<f64> {
    let folder =
        std::env::var_os("MADRIGAL_MSTFLINT").map_or(target().join("mstflint"), PathBuf::from);
    let (simulator, fabric) = (
        lab.simulator(Shape::Swept, On::SlowRegisters)?,
        lab.fabric(Shape::Swept)?,
    );
    let switches = fabric
        .nodes()
        .filter(|it| it.is_switch() && it.cabled_ports().any(|port| port.number() == 1));
    let mut seconds = Vec::new();
    for switch in Vec::from_iter(switches).iter().cycle().take(SAMPLED_PORTS) {
        let mut command = simulator.command(folder.join("bin/mstlink"));
        let read = finish(command.args([
            "-d",
            &format!("lid-{}", switch.main_port().lid()),
            "-p",
            "1",
            "-m",
            "-c",
        ]));
        let read = read.context("it needs `qa/install-mstflint target/mstflint`")?;
        ensure!(
            read.output.contains("Symbol BER"),
            "mstlink has read no bit error rate"
        );
        seconds.push(read.seconds);
    }
    ensure!(
        seconds.len() == SAMPLED_PORTS,
        "no switch has a cable at port 1"
    );
    Ok(seconds.iter().sum())
}

/// Under `sim run`, but with the system's libraries, so that both programs read sysfs as on a real server.
fn on_a_server(lab: &Lab, line: &str) -> Result<f64> {
    let script = format!(
        "set -e; unset MADRIGAL_FABRIC LD_PRELOAD LD_LIBRARY_PATH; PATH=$PATH:/usr/sbin; start=$EPOCHREALTIME
         for _ in $(seq {LOCAL_RUNS}); do {line} >/dev/null; done; echo start=$start end=$EPOCHREALTIME"
    );
    let madrigal = lab.madrigal(Build::Ours);
    let mut run = Command::new(madrigal);
    run.env("LC_ALL", "C")
        .args(["sim", "run", "rails:4", "--", "bash", "-c", &script])
        .arg(madrigal);
    let times = finish(&mut run)?;
    Ok((times.figure("end")? - times.figure("start")?) / LOCAL_RUNS.parse::<f64>()?)
}

fn reset(lab: &Lab) -> Result<f64> {
    let (simulator, fabric) = (
        lab.simulator(Shape::Swept, OURS)?,
        lab.fabric(Shape::Swept)?,
    );
    let ports = Vec::from_iter(fabric.nodes().flat_map(|it| it.cabled_ports()).step_by(100));
    for port in &ports {
        let place = [port.node().guid().to_string(), port.number().to_string()];
        simulator.control(&[
            "set-counter",
            &place[0],
            &place[1],
            "SymbolErrorCounter",
            "7",
        ])?;
    }
    let reset = finish(
        simulator
            .command(lab.madrigal(Build::Ours))
            .args(["counters", "reset", "--all"]),
    )?;
    let cleared = reset.output.matches("SymbolErrorCounter=7").count();
    ensure!(
        cleared == ports.len(),
        "{cleared} ports were cleared, not {}",
        ports.len()
    );
    Ok(reset.seconds)
}
