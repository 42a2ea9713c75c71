//! One measurement of a client each. A wrong or partial answer is an error, not a figure.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};
use madrigal_link::MADRIGAL;

use super::lab::{Build, Lab, On, Shape, TREE, TREE_HOSTS};
use super::load::Load;
use super::process::{self, finish};
use super::row::{Measure, Unit};

pub const OURS: On = On::Sim(Build::Ours);

/// The timeout and retries of the counter sweeps, which are the defaults.
const TIMEOUT_MS: u32 = 500;
const RETRIES: u32 = 3;

/// What the `madrigal` command is to do.
#[derive(Clone, Copy)]
pub enum Job {
    /// With so many in flight.
    RoundTrips(u32),
    Discover(Shape),
    Counters(Shape),
}

impl Job {
    /// The unit of its speed.
    pub fn speed(self) -> Unit {
        match self {
            Job::RoundTrips(_) => Unit::PerSecond,
            _ => Unit::Seconds,
        }
    }

    fn shape(self) -> Shape {
        match self {
            Job::RoundTrips(_) => TREE,
            Job::Discover(shape) | Job::Counters(shape) => shape,
        }
    }

    /// Its rate, its time or its peak memory, as `unit` says.
    pub fn by(self, build: Build, on: On, unit: Unit) -> impl Measure {
        move |lab| {
            let (simulator, fabric) = (lab.simulator(self.shape(), on)?, lab.fabric(self.shape())?);
            let (madrigal, peak) = (lab.madrigal(build), tempfile::NamedTempFile::new()?);
            let mut command = simulator.command(madrigal);
            if unit == Unit::Mebibytes {
                command = simulator.command("time");
                command
                    .args(["-f", "%M", "-o"])
                    .args([peak.path(), madrigal]);
            }
            let finished = finish(match self {
                Job::RoundTrips(window) => {
                    let [window, count] = window_and_count(lab, window);
                    command.args(["bench", "--window", &window, "--count", &count])
                }
                Job::Discover(_) => command.arg("discover"),
                Job::Counters(_) => command.args(["counters", "--json"]),
            })?;
            match self {
                Job::RoundTrips(_) => {}
                Job::Discover(_) => fabric.check_discovered(&finished.output)?,
                Job::Counters(_) => fabric.check_counted(&finished.output, "\"PortXmitData\":")?,
            }
            Ok(match unit {
                Unit::PerSecond => finished.figure("per_second")?,
                Unit::Mebibytes => fs::read_to_string(&peak)?.trim().parse::<f64>()? / 1024.0,
                _ => finished.seconds,
            })
        }
    }
}

/// The arguments for enough round trips on a ring to take a few tenths of a second.
fn window_and_count(lab: &Lab, window: u32) -> [String; 2] {
    [window.to_string(), lab.count(ring_count(window))]
}

fn ring_count(window: u32) -> u32 {
    if window == 1 { 500_000 } else { 3_000_000 }
}

/// The program in `qa/bench/src`, for what the command cannot do.
fn driver(lab: &Lab, shape: Shape, on: On) -> Result<Command> {
    let simulator = lab.simulator(shape, on)?;
    Ok(simulator.command(lab.built.join("madrigal-bench")))
}

/// Runs a program that checks every response itself, and fails if one is wrong or missing.
fn rate(program: &mut Command) -> Result<f64> {
    finish(program)?.figure("per_second")
}

pub fn round_trips(window: u32) -> impl Measure {
    Job::RoundTrips(window).by(Build::Ours, OURS, Unit::PerSecond)
}

/// The same, with its instructions.
pub fn counted_round_trips(window: u32) -> Load {
    Load::new(ring_count(window), move |lab| {
        let mut command = lab
            .simulator(TREE, OURS)?
            .command(lab.madrigal(Build::Ours));
        command.args(["bench", "--window", &window.to_string(), "--count"]);
        Ok(command)
    })
}

pub fn ring_floor(window: u32) -> impl Measure {
    move |lab| {
        rate(Command::new(lab.c_program("ring-floor", &[])?).args(window_and_count(lab, window)))
    }
}

/// `qa/bench/NAME.c`, compiled for the C interface of this pkg-config name.
pub fn linked_with_madrigal(lab: &Lab, name: &str, family: &str) -> Result<PathBuf> {
    let include = crate::workspace::root().join("ffi-abi/include");
    let include = format!("-I{}/{family}", include.display());
    let search = format!("-Wl,-rpath,{}/lib", lab.built.display());
    let library = MADRIGAL.path_under(&lab.built).display().to_string();
    lab.c_program(name, &[&include, &search, &library])
}

/// By such a program, with 64 in flight.
pub fn round_trips_from_c(name: &'static str, family: &'static str) -> Load {
    Load::new(ring_count(64), move |lab| {
        let mut program = lab
            .simulator(TREE, OURS)?
            .command(linked_with_madrigal(lab, name, family)?);
        program.args([TREE_HOSTS, "64"]);
        Ok(program)
    })
}

pub fn madrate(on: On, window: u32) -> impl Measure {
    move |lab| {
        let count = lab.count(match (on, window) {
            (On::Ibsim, 1) => 25_000,
            (On::Ibsim, _) => 100_000,
            _ => 1_000_000,
        });
        let program = lab.c_program("madrate", &["-libumad"])?;
        let mut madrate = lab.simulator(TREE, on)?.command(program);
        rate(madrate.args(["-w", &window.to_string(), "-n", &count, "1", TREE_HOSTS]))
    }
}

pub fn round_trips_among(clients: &'static str) -> impl Measure {
    move |lab| {
        let [_, count] = window_and_count(lab, 64);
        rate(driver(lab, TREE, OURS)?.args(["round-trips", TREE_HOSTS, clients, &count]))
    }
}

pub fn rmpp_segments(lab: &Lab) -> Result<f64> {
    let (mut driver, tree) = (driver(lab, TREE, OURS)?, lab.fabric(TREE)?);
    rate(driver.arg("tables").arg(&tree.file).arg(lab.count(2_500)))
}

pub fn on_one_core(on: On, measure: impl Measure) -> impl Measure {
    move |lab| process::sharing_a_core(lab.simulator(TREE, on)?.pid(), || measure(lab))
}

pub fn sweep_known_ports(on: On) -> impl Measure {
    move |lab| {
        let (mut driver, fabric) = (driver(lab, Shape::Swept, on)?, lab.fabric(Shape::Swept)?);
        let tries = [TIMEOUT_MS, RETRIES].map(|number| number.to_string());
        let sweep = finish(driver.arg("counters").arg(&fabric.file).args(tries))?;
        let silent = fabric.silent_nodes().filter(|_| on == On::PartlySilent);
        let expected = fabric.cabled_ports() - silent.flat_map(|it| it.cabled_ports()).count();
        let read = sweep.figure("read")? as usize;
        ensure!(read == expected, "{read} ports were read, not {expected}");
        sweep.figure("seconds")
    }
}

pub fn ibnetdiscover(on: On, options: &'static [&str]) -> impl Measure {
    move |lab| {
        let found = finish(
            lab.simulator(Shape::Swept, on)?
                .command("ibnetdiscover")
                .args(options),
        )?;
        lab.fabric(Shape::Swept)?.check_discovered(&found.output)?;
        Ok(found.seconds)
    }
}

pub fn ibqueryerrors(on: On) -> impl Measure {
    move |lab| {
        let mut command = lab.simulator(Shape::Swept, on)?.command("ibqueryerrors");
        let sweep = finish(command.args(["--skip-sl", "--counters"]))?;
        // It reads the ports without a cable too.
        let rows = sweep.output.matches("[PortXmitData ==").count();
        let ports = lab.fabric(Shape::Swept)?.cabled_ports();
        ensure!(rows >= ports, "only {rows} of {ports} ports have counters");
        Ok(sweep.seconds)
    }
}
