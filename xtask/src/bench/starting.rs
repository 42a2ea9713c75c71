//! The measurements of a simulator: what it costs to start, and to keep.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use madrigal_test_support::OpenSm;

use super::commands::OURS;
use super::fabric::Fabric;
use super::lab::{Build, Lab, On, Shape, TREE};
use super::process::{Running, cpu_seconds, finish, peak_mebibytes};
use super::row::{Measure, Unit};
use super::simulator::Simulator;

/// The largest fat tree of 36-port switches.
pub const LARGE: &str = "11664";

/// Starts a client that gets one LID-routed answer and then stays attached.
fn attach(lab: &Lab, fabric: &Fabric, simulator: &Simulator) -> Result<Running> {
    let node = fabric.remote_nodes().last().context("there is one node")?;
    let mut driver = simulator.command(lab.built.join("madrigal-bench"));
    driver.args(["attach", &node.lid().to_string()]);
    let mut client = Running(
        driver
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?,
    );
    let (mut guid, expected) = (String::new(), node.guid().to_string());
    BufReader::new(client.0.stdout.take().context("no output")?).read_line(&mut guid)?;
    ensure!(guid.trim() == expected, "{guid:?} answered, not {expected}");
    Ok(client)
}

/// Until the first routed answer.
pub fn load_ours(shape: Shape, unit: Unit) -> impl Measure {
    move |lab| {
        let (fabric, start) = (lab.fabric(shape)?, Instant::now());
        let simulator = Simulator::serve(lab.madrigal(Build::Ours), &fabric, &[])?;
        let _client = attach(lab, &fabric, &simulator)?;
        match unit {
            Unit::Mebibytes => peak_mebibytes(simulator.pid()),
            _ => Ok(start.elapsed().as_secs_f64()),
        }
    }
}

/// `cost` is taken of ibsim's own process, and so leaves out the script that starts it.
pub fn load_ibsim(cost: fn(u32) -> Result<f64>) -> impl Measure {
    move |lab| {
        let ibsim = Simulator::ibsim(&*lab.fabric(Shape::Swept)?, OpenSm::Absent)?;
        let figure = cost(ibsim.pid())?;
        finish(ibsim.command("smpquery").args(["-D", "nodeinfo", "0"]))?;
        Ok(figure)
    }
}

/// The seconds until the first routed answer, and the peak memory then.
fn bring_up_ibsim(lab: &Lab) -> Result<Vec<f64>> {
    let (fabric, start) = (lab.fabric(Shape::Tree(LARGE))?, Instant::now());
    let ibsim = Simulator::ibsim(&fabric, OpenSm::Once)?;
    finish(ibsim.command("smpquery").args(["nodeinfo", LARGE]))?;
    Ok(vec![
        start.elapsed().as_secs_f64(),
        peak_mebibytes(ibsim.pid())?,
    ])
}

pub fn bring_up_ibsim_time(lab: &Lab) -> Result<f64> {
    let figures = bring_up_ibsim(lab)?;
    lab.long_runs.get("bring-up", || Ok(figures.clone()))?;
    Ok(figures[0])
}

pub fn bring_up_ibsim_memory(lab: &Lab) -> Result<f64> {
    Ok(lab.long_runs.get("bring-up", || bring_up_ibsim(lab))?[1])
}

pub fn memory_after(on: On, sweep: impl Measure) -> impl Measure {
    move |lab| sweep(lab).and_then(|_| peak_mebibytes(lab.simulator(Shape::Swept, on)?.pid()))
}

pub fn idle_load(lab: &Lab) -> Result<f64> {
    const WATCHED: Duration = Duration::from_secs(1);
    let simulator = lab.simulator(Shape::Swept, OURS)?;
    let mut client = attach(lab, &*lab.fabric(Shape::Swept)?, &simulator)?;
    let used = || anyhow::Ok(cpu_seconds(simulator.pid())? + cpu_seconds(client.0.id())?);
    let before = used()?;
    std::thread::sleep(WATCHED);
    let share = (used()? - before) / WATCHED.as_secs_f64();
    ensure!(client.0.try_wait()?.is_none(), "the client has left");
    Ok(share * 100.0)
}

/// The seconds that OpenSM takes to bring a blank fabric up.
pub fn opensm(on: On) -> impl Measure {
    move |lab| {
        let (tree, state) = (lab.fabric(TREE)?, tempfile::tempdir()?);
        let simulator = match on {
            On::Ibsim => Simulator::ibsim(&tree, OpenSm::Absent)?,
            _ => Simulator::serve(lab.madrigal(Build::Ours), &tree, &["--blank"])?,
        };
        let [config, log] = ["opensm.conf", "opensm.log"].map(|name| state.path().join(name));
        fs::write(&config, "")?;
        let mut opensm = simulator.command("opensm");
        opensm.envs(["OSM_CACHE_DIR", "OSM_TMP_DIR"].map(|name| (name, state.path())));
        opensm.args(["--once", "--config"]).arg(config);
        let seconds = finish(opensm.arg("--log_file").arg(&log))?.seconds;
        let is_up = fs::read_to_string(log)?.contains("SUBNET UP");
        ensure!(is_up, "the subnet did not come up");
        let links = finish(simulator.command("iblinkinfo").arg("--line"))?.output;
        tree.check_counted(&links, "Active/")?;
        Ok(seconds)
    }
}
