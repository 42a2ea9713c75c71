//! The measurements of the exporter, all on its own simulator with 100 µs agents.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Stdio;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use super::fabric::Fabric;
use super::lab::{Build, Lab, Shape};
use super::process::{Finished, Running, TIME_LIMIT, cpu_seconds, peak_mebibytes};
use super::row::Measure;
use super::simulator::Simulator;

/// The time over which the load is taken, with one scrape in it.
const WATCHED: Duration = Duration::from_secs(10);

struct Exporter {
    process: Running,
    address: String,
    fabric: Rc<Fabric>,
    _simulator: Simulator,
}

impl Exporter {
    /// With traffic, so that the counters have as many digits as in a fabric at work.
    fn start(lab: &Lab, build: Build, options: &[&str]) -> Result<Exporter> {
        let (madrigal, fabric) = (lab.madrigal(build), lab.fabric(Shape::Swept)?);
        let simulator = Simulator::serve(madrigal, &fabric, &["--traffic", "40"])?;
        simulator.control(&["processor", "100"])?;
        let mut export = simulator.command(madrigal);
        export.args(["export", "--listen", "0"]).args(options);
        let mut process = Running(export.stderr(Stdio::piped()).spawn()?);
        let mut line = String::new();
        BufReader::new(process.0.stderr.take().context("no log")?).read_line(&mut line)?;
        Ok(Exporter {
            process,
            address: line.split('/').nth(2).with_context(|| line.clone())?.into(),
            fabric,
            _simulator: simulator,
        })
    }

    /// The page, and the time from connecting to its last byte. Every port must have been read.
    fn scrape(&self, coding: &str) -> Result<Finished> {
        let (start, mut response) = (Instant::now(), Vec::new());
        let mut stream = TcpStream::connect(&self.address)?;
        let request = format!("GET /metrics HTTP/1.0\r\nAccept-Encoding: {coding}\r\n\r\n");
        stream.write_all(request.as_bytes())?;
        stream.read_to_end(&mut response)?;
        let seconds = start.elapsed().as_secs_f64();

        let head = response.windows(4).position(|it| it == b"\r\n\r\n");
        let (sh, body) = (Shell::new()?, &response[head.context("no page")? + 4..]);
        let output = cmd!(sh, "zcat --force").stdin(body).read()?;
        let series = "\nmadrigal_port_transmit_bytes_total{";
        self.fabric.check_counted(&output, series)?;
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
    let start = Instant::now();
    let peak_after = |sweeps: &u32| {
        while exporter.sweeps()? < lab.count(*sweeps).parse()? {
            ensure!(start.elapsed() < TIME_LIMIT, "the sweeps take too long");
            std::thread::sleep(Duration::from_secs(1));
        }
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
    lab.long_runs.get("export", run)
}

pub fn scrape_time(coding: &'static str) -> impl Measure {
    move |lab| {
        let exporter = Exporter::start(lab, Build::Ours, &["--interval", "1s"])?;
        Ok(exporter.scrape(coding)?.seconds)
    }
}
