//! The measurements of the exporter, all on its own simulator with 100 µs agents.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Stdio;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use madrigal_topology::Port;
use xshell::{Shell, cmd};

use super::fabric::Fabric;
use super::lab::{Build, Lab, Shape};
use super::process::{Finished, Running, TIME_LIMIT, cpu_seconds, peak_mebibytes};
use super::row::{Measure, Unit};
use super::simulator::Simulator;

/// The time over which the load is taken, with one scrape in it.
const WATCHED: Duration = Duration::from_secs(10);

pub struct Exporter {
    pub process: Running,
    address: String,
    fabric: Rc<Fabric>,
    simulator: Simulator,
}

impl Exporter {
    fn start(lab: &Lab, build: Build, options: &[&str]) -> Result<Exporter> {
        Exporter::of(lab, build, Shape::Swept, options)
    }

    pub fn of(lab: &Lab, build: Build, shape: Shape, options: &[&str]) -> Result<Exporter> {
        let (madrigal, fabric) = (lab.madrigal(build), lab.fabric(shape)?);
        let simulator = Simulator::with_traffic(madrigal, &fabric)?;
        let mut export = simulator.command(madrigal);
        export.args(["export", "--listen", "0"]).args(options);
        let mut process = Running(export.stderr(Stdio::piped()).spawn()?);
        let mut line = String::new();
        BufReader::new(process.0.stderr.take().context("no log")?).read_line(&mut line)?;
        Ok(Exporter {
            process,
            address: line.split('/').nth(2).with_context(|| line.clone())?.into(),
            fabric,
            simulator,
        })
    }

    /// Like [`page`](Self::page), and every port must have been read.
    pub fn scrape(&self, coding: &str) -> Result<Finished> {
        let (page, series) = (self.page(coding)?, "\nmadrigal_port_transmit_bytes_total{");
        self.fabric
            .check_counted(&page.output, series)
            .map(|()| page)
    }

    /// The page, and the time from connecting to its last byte.
    fn page(&self, coding: &str) -> Result<Finished> {
        let (start, mut response) = (Instant::now(), Vec::new());
        let mut stream = TcpStream::connect(&self.address)?;
        let request = format!("GET /metrics HTTP/1.0\r\nAccept-Encoding: {coding}\r\n\r\n");
        stream.write_all(request.as_bytes())?;
        stream.read_to_end(&mut response)?;
        let seconds = start.elapsed().as_secs_f64();

        let head = response.windows(4).position(|it| it == b"\r\n\r\n");
        let (sh, body) = (Shell::new()?, &response[head.context("no page")? + 4..]);
        let output = cmd!(sh, "zcat --force").stdin(body).read()?;
        Ok(Finished { output, seconds })
    }

    fn sweeps(&self) -> Result<u64> {
        let page = self.scrape("gzip")?.output;
        let (_, rest) = page.split_once("\nmadrigal_sweeps_total ").unzip();
        Ok(rest
            .and_then(|it| it.lines().next())
            .context("no count of sweeps")?
            .parse()?)
    }

    /// Waits for so many sweeps in all.
    fn await_sweeps(&self, count: u64) -> Result<()> {
        let start = Instant::now();
        while self.sweeps()? < count {
            ensure!(start.elapsed() < TIME_LIMIT, "the sweeps take too long");
            std::thread::sleep(Duration::from_secs(1));
        }
        Ok(())
    }
}

/// The SMPs of a sweep, with default settings, after the first has confirmed every port.
pub fn quiet_smps(lab: &Lab) -> Result<f64> {
    let exporter = Exporter::start(lab, Build::Ours, &[])?;
    let (sweeps, smps) = exporter.simulator.counting_smps(|| {
        let first = exporter.sweeps()?;
        exporter.await_sweeps(first + 2).map(|()| 2.0)
    })?;
    Ok(smps / sweeps)
}

/// The time until both ends of a link between switches show as down, or the SMPs until two sweeps later.
pub fn after_a_change(unit: Unit) -> impl Measure {
    move |lab| {
        let exporter = Exporter::start(lab, Build::Ours, &[])?;
        let ports = exporter
            .fabric
            .remote_nodes()
            .flat_map(|node| node.cabled_ports());
        let joins_switches = |port: &Port| port.peer().is_some_and(|it| it.node().is_switch());
        let port = ports
            .filter(|it| it.node().is_switch())
            .filter(joins_switches)
            .last();
        let port = port.context("no cable joins two switches")?;
        let down = |it: Port| {
            format!(
                "_link_up{{guid=\"{}\",port=\"{}\"}} 0",
                it.node().guid(),
                it.number()
            )
        };
        let shown = Vec::from_iter([port].into_iter().chain(port.peer()).map(down));
        let (seconds, smps) = exporter.simulator.counting_smps(|| {
            let (guid, number) = (port.node().guid().to_string(), port.number().to_string());
            let start = Instant::now();
            exporter.simulator.control(&["link-down", &guid, &number])?;
            while let page = exporter.page("identity")?.output
                && !shown.iter().all(|it| page.contains(it))
            {
                ensure!(start.elapsed() < TIME_LIMIT, "the link stays up");
                std::thread::sleep(Duration::from_millis(100));
            }
            let seconds = start.elapsed().as_secs_f64();
            exporter
                .await_sweeps(exporter.sweeps()? + 2)
                .map(|()| seconds)
        })?;
        Ok(if unit == Unit::Smps { smps } else { seconds })
    }
}

/// The processor time of a sweep every second, as a percentage of one core.
pub fn load(build: Build) -> impl Measure {
    move |lab| {
        let exporter = Exporter::start(lab, build, &["--interval", "1s"])?;
        let pid = exporter.process.0.id();
        let (start, before) = (Instant::now(), cpu_seconds(pid)?);
        std::thread::sleep(WATCHED);
        let sweeps = exporter.sweeps()?;
        ensure!(sweeps >= WATCHED.as_secs(), "only {sweeps} sweeps");
        Ok(100.0 * (cpu_seconds(pid)? - before) / start.elapsed().as_secs_f64())
    }
}

/// The peak memory after each number of sweeps, made back to back with a discovery every second.
fn peaks(lab: &Lab, build: Build, sweeps: &[u32]) -> Result<Vec<f64>> {
    let exporter = Exporter::start(lab, build, &["--interval", "1ms", "--rediscover", "1s"])?;
    let peak_after = |sweeps: &u32| {
        exporter.await_sweeps(lab.count(*sweeps).parse()?)?;
        peak_mebibytes(exporter.process.0.id())
    };
    sweeps.iter().map(peak_after).collect()
}

/// After 100 sweeps.
pub fn peak(build: Build) -> impl Measure {
    move |lab| Ok(peaks(lab, build, &[100])?[0])
}

/// After 100 sweeps and after 1,000. One run serves every round.
pub fn long_run(lab: &Lab) -> Result<Rc<Vec<f64>>> {
    let run = || peaks(lab, Build::Ours, &[100, 1000]);
    lab.long_runs.get("sweeps", run)
}

pub fn scrape_time(coding: &'static str) -> impl Measure {
    move |lab| {
        let exporter = Exporter::start(lab, Build::Ours, &["--interval", "1s"])?;
        Ok(exporter.scrape(coding)?.seconds)
    }
}
