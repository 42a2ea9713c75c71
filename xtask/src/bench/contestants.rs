//! One measurement each. A run that gives a wrong or partial answer is an error, not a figure.

use std::ffi::OsStr;
use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use madrigal_test_support::{Ibsim, OpenSm};

use super::daemon::Daemon;
use super::fabric::Fabric;
use super::lab::{Lab, Shape, TREE_HOSTS};
use super::process::{self, Running, finish};

/// The timeout and retries of the counter sweeps, which are the defaults.
const TIMEOUT_MS: u32 = 500;
const RETRIES: u32 = 3;

/// How many seconds a request to a silent node takes.
pub const TIMEOUTS: f64 = (TIMEOUT_MS * (RETRIES + 1)) as f64 / 1e3;

#[derive(Clone, Copy, PartialEq)]
pub enum Simulator {
    Ibsim,
    Ours,
    /// With 100 µs agents.
    OursSlow,
}

impl Simulator {
    fn command(self, lab: &Lab, shape: Shape, program: impl AsRef<OsStr>) -> Result<Command> {
        Ok(match self {
            Simulator::Ibsim => lab.ibsim(shape)?.command(program),
            Simulator::Ours => lab.daemon(shape)?.command(program),
            Simulator::OursSlow => lab.slow_daemon(shape)?.command(program),
        })
    }

    fn pid(self, lab: &Lab, shape: Shape) -> Result<u32> {
        Ok(match self {
            Simulator::Ibsim => lab.ibsim(shape)?.pid(),
            Simulator::Ours => lab.daemon(shape)?.pid(),
            Simulator::OursSlow => lab.slow_daemon(shape)?.pid(),
        })
    }
}

/// The program in `qa/bench/src`, for what the command cannot do.
fn driver(lab: &Lab, daemon: &Daemon) -> Command {
    daemon.command(lab.built.join("madrigal-bench"))
}

/// Enough round trips on a ring for a few tenths of a second.
fn ring_count(lab: &Lab, window: u32) -> String {
    lab.count(if window == 1 { 500_000 } else { 3_000_000 })
}

// These programs check every response themselves, and fail if one is wrong or missing.

pub fn ring_floor(lab: &Lab, window: u32) -> Result<f64> {
    let mut floor = Command::new(lab.c_program("ring-floor", &[])?);
    Ok(
        finish(floor.args([window.to_string(), ring_count(lab, window)]))?
            .output
            .trim()
            .parse()?,
    )
}

pub fn round_trips(lab: &Lab, window: u32) -> Result<f64> {
    let mut madrigal = lab.daemon(Shape::Tree)?.command(lab.built.join("madrigal"));
    madrigal.args([
        "bench",
        "--window",
        &window.to_string(),
        "--count",
        &ring_count(lab, window),
    ]);
    finish(&mut madrigal)?.figure("per_second")
}

/// By `qa/bench/NAME.c`, on one of the C interfaces.
pub fn round_trips_from_c(lab: &Lab, name: &str, family: &str, window: u32) -> Result<f64> {
    let mut program = lab
        .daemon(Shape::Tree)?
        .command(lab.libmadrigal_program(name, family)?);
    program.args([TREE_HOSTS, &window.to_string(), &ring_count(lab, window)]);
    finish(&mut program)?.figure("per_second")
}

pub fn madrate(lab: &Lab, simulator: Simulator, window: u32) -> Result<f64> {
    let count = match simulator {
        Simulator::Ibsim => lab.count(if window == 1 { 25_000 } else { 100_000 }),
        _ => lab.count(1_000_000),
    };
    let mut madrate =
        simulator.command(lab, Shape::Tree, lab.c_program("madrate", &["-libumad"])?)?;
    finish(madrate.args(["-w", &window.to_string(), "-n", &count, "1", TREE_HOSTS]))?
        .figure("per_second")
}

pub fn round_trips_among(lab: &Lab, clients: u32) -> Result<f64> {
    let mut driver = driver(lab, lab.daemon(Shape::Tree)?);
    driver.args([
        "round-trips",
        TREE_HOSTS,
        &clients.to_string(),
        &ring_count(lab, 64),
    ]);
    finish(&mut driver)?.figure("per_second")
}

pub fn rmpp_segments(lab: &Lab) -> Result<f64> {
    let mut driver = driver(lab, lab.daemon(Shape::Tree)?);
    finish(
        driver
            .arg("tables")
            .arg(&lab.tree.file)
            .arg(lab.count(2_500)),
    )?
    .figure("per_second")
}

pub fn on_one_core(
    lab: &Lab,
    simulator: Simulator,
    measure: impl FnOnce() -> Result<f64>,
) -> Result<f64> {
    process::sharing_a_core(simulator.pid(lab, Shape::Tree)?, measure)
}

pub fn healthy_sweep(lab: &Lab) -> Result<f64> {
    sweep_known_ports(lab, lab.slow_daemon(Shape::Swept)?, 0)
}

pub fn sweep_past_silence(lab: &Lab) -> Result<f64> {
    let silent_ports = lab
        .silent_nodes()
        .map(|node| node.cabled_ports().count())
        .sum();
    sweep_known_ports(lab, lab.partly_silent_daemon()?, silent_ports)
}

fn sweep_known_ports(lab: &Lab, daemon: &Daemon, silent_ports: usize) -> Result<f64> {
    let patience = [TIMEOUT_MS, RETRIES].map(|number| number.to_string());
    let sweep = finish(
        driver(lab, daemon)
            .arg("counters")
            .arg(&lab.swept.file)
            .args(patience),
    )?;
    let (read, expected) = (
        sweep.figure("read")? as usize,
        lab.swept.cabled_ports() - silent_ports,
    );
    ensure!(read == expected, "{read} ports were read, not {expected}");
    sweep.figure("seconds")
}

fn discovery(lab: &Lab, command: &mut Command) -> Result<f64> {
    let discovery = finish(command)?;
    lab.swept.check_discovered(&discovery.output)?;
    Ok(discovery.seconds)
}

pub fn discover(lab: &Lab, simulator: Simulator) -> Result<f64> {
    discovery(
        lab,
        simulator
            .command(lab, Shape::Swept, lab.built.join("madrigal"))?
            .arg("discover"),
    )
}

pub fn ibnetdiscover(lab: &Lab, simulator: Simulator) -> Result<f64> {
    discovery(
        lab,
        &mut simulator.command(lab, Shape::Swept, "ibnetdiscover")?,
    )
}

pub fn counters(lab: &Lab) -> Result<f64> {
    let mut madrigal = lab
        .daemon(Shape::Swept)?
        .command(lab.built.join("madrigal"));
    let sweep = finish(madrigal.args(["counters", "--json"]))?;
    lab.swept.check_counted(&sweep.output)?;
    Ok(sweep.seconds)
}

pub fn ibqueryerrors(lab: &Lab) -> Result<f64> {
    let sweep = finish(
        lab.ibsim(Shape::Swept)?
            .command("ibqueryerrors")
            .args(["--skip-sl", "--counters"]),
    )?;
    // It reads the ports without a cable too.
    let (rows, ports) = (
        sweep.output.matches("[PortXmitData ==").count(),
        lab.swept.cabled_ports(),
    );
    ensure!(
        rows >= ports,
        "{rows} rows have counters, fewer than {ports}"
    );
    Ok(sweep.seconds)
}

pub fn memory_after_sweep(lab: &Lab, simulator: Simulator) -> Result<f64> {
    if simulator == Simulator::Ibsim {
        ibqueryerrors(lab)
    } else {
        counters(lab)
    }?;
    process::peak_mebibytes(simulator.pid(lab, Shape::Swept)?)
}

/// What it took to load a fabric.
pub struct Load {
    pub seconds: f64,
    pub peak_mebibytes: f64,
}

/// Starts a client that gets one LID-routed answer and then stays attached.
fn attach(lab: &Lab, fabric: &Fabric, daemon: &Daemon) -> Result<Running> {
    let node = fabric
        .remote_nodes()
        .last()
        .context("the fabric has only one node")?;
    let mut driver = driver(lab, daemon);
    driver
        .args(["attach", &node.lid().to_string()])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut client = Running(driver.spawn()?);
    let mut guid = String::new();
    BufReader::new(client.0.stdout.take().context("no output")?).read_line(&mut guid)?;
    ensure!(
        guid.trim() == node.guid().to_string(),
        "{guid:?} answered, not {}",
        node.guid()
    );
    Ok(client)
}

pub fn load_ours(lab: &Lab) -> Result<Load> {
    load_daemon(lab, &lab.swept)
}

pub fn load_daemon(lab: &Lab, fabric: &Fabric) -> Result<Load> {
    let start = Instant::now();
    let daemon = Daemon::start(&lab.built, &fabric.file, &[])?;
    let _client = attach(lab, fabric, &daemon)?;
    let seconds = start.elapsed().as_secs_f64();
    Ok(Load {
        seconds,
        peak_mebibytes: process::peak_mebibytes(daemon.pid())?,
    })
}

/// Counts only ibsim's own processor time, and so none of the script that starts it.
pub fn load_ibsim(lab: &Lab) -> Result<Load> {
    let ibsim = Ibsim::start(fs::read(&lab.swept.file)?, OpenSm::Absent)?;
    let pid = ibsim.pid();
    let load = Load {
        seconds: process::cpu_seconds(pid)?,
        peak_mebibytes: process::peak_mebibytes(pid)?,
    };
    finish(ibsim.command("smpquery").args(["-D", "nodeinfo", "0"]))?;
    Ok(load)
}

pub fn idle_load(lab: &Lab) -> Result<f64> {
    const WATCHED: Duration = Duration::from_secs(1);
    let daemon = lab.daemon(Shape::Swept)?;
    let mut client = attach(lab, &lab.swept, daemon)?;
    let used =
        || anyhow::Ok(process::cpu_seconds(daemon.pid())? + process::cpu_seconds(client.0.id())?);
    let before = used()?;
    std::thread::sleep(WATCHED);
    let share = (used()? - before) / WATCHED.as_secs_f64();
    ensure!(
        client.0.try_wait()?.is_none(),
        "the client did not stay attached"
    );
    Ok(share * 100.0)
}

pub fn opensm_on_ours(lab: &Lab) -> Result<f64> {
    let daemon = Daemon::start(&lab.built, &lab.tree.file, &["--blank"])?;
    bring_up(lab, |program| daemon.command(program))
}

pub fn opensm_on_ibsim(lab: &Lab) -> Result<f64> {
    let ibsim = Ibsim::start(fs::read(&lab.tree.file)?, OpenSm::Absent)?;
    bring_up(lab, |program| ibsim.command(program))
}

fn bring_up(lab: &Lab, command: impl Fn(&str) -> Command) -> Result<f64> {
    let state = tempfile::tempdir()?;
    let (config, log) = (
        state.path().join("opensm.conf"),
        state.path().join("opensm.log"),
    );
    fs::write(&config, "")?;
    let mut opensm = command("opensm");
    opensm
        .env("OSM_CACHE_DIR", state.path())
        .env("OSM_TMP_DIR", state.path());
    let seconds = finish(
        opensm
            .arg("--once")
            .arg("--config")
            .arg(config)
            .arg("--log_file")
            .arg(&log),
    )?
    .seconds;
    ensure!(
        fs::read_to_string(log)?.contains("SUBNET UP"),
        "the subnet did not come up"
    );
    let links = finish(command("iblinkinfo").arg("--line"))?.output;
    let (active, ports) = (links.matches("Active/").count(), lab.tree.cabled_ports());
    ensure!(active == ports, "{active} ports are active, not {ports}");
    Ok(seconds)
}
