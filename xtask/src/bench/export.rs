//! The exporter's rows, all on the simulator with 100 µs agents.

use std::cell::OnceCell;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use nix::time::ClockId;
use nix::unistd::Pid;

use super::contestants::ibqueryerrors;
use super::daemon::Daemon;
use super::lab::{Lab, Shape};
use super::process::{self, Finished, Running, TIME_LIMIT, finish};
use super::rows::{Row, Unit};

/// The time over which the load is taken, with one scrape in it.
const WATCHED: Duration = Duration::from_secs(10);

pub fn rows() -> Vec<Row> {
    // One long run serves every round.
    let peaks = Rc::new(OnceCell::new());
    let peak = |which: usize| {
        let peaks = Rc::clone(&peaks);
        move |lab: &Lab| match peaks.get_or_init(|| peaks_of_memory(lab)) {
            Ok(peaks) => Ok(peaks[which]),
            Err(error) => Err(anyhow!("{error:#}")),
        }
    };
    vec![
        Row::new(
            "export-load",
            "The exporter: a sweep every second, and a scrape in ten",
            Unit::PercentOfCore,
        )
        .with("madrigal export", load)
        .with("its budget", |_| Ok(20.0))
        .target(1.0),
        Row::new(
            "export-memory",
            "The exporter's peak memory, scraped meanwhile",
            Unit::Mebibytes,
        )
        .with("after 1,000 sweeps", peak(1))
        .with("after 100", peak(0))
        .target(0.95)
        .with("its budget", |_| Ok(100.0))
        .target(1.0),
        Row::new(
            "export-scrape",
            "Every port's counters, on demand",
            Unit::Seconds,
        )
        .with("a scrape with gzip, as by Prometheus", |lab| {
            scrape_time(lab, "gzip")
        })
        .with("a scrape without", |lab| scrape_time(lab, "identity"))
        .with("ibqueryerrors on the same fabric", ibqueryerrors_beside)
        .target(10.0)
        .with("ibqueryerrors on ibsim", ibqueryerrors)
        .target(10.0),
    ]
}

struct Exporter {
    process: Running,
    address: String,
    ports: usize,
    _daemon: Daemon,
}

impl Exporter {
    /// With traffic, so that the counters have as many digits as in a fabric at work.
    fn start(lab: &Lab, options: &[&str]) -> Result<Exporter> {
        let daemon = Daemon::start(&lab.built, &lab.swept.file, &["--traffic", "40"])?;
        daemon.control(&["processor", "100"])?;
        let mut export = daemon.command(lab.built.join("madrigal"));
        export.args(["export", "--listen", "0"]).args(options);
        let mut process = Running(export.stderr(Stdio::piped()).spawn()?);
        let mut line = String::new();
        BufReader::new(process.0.stderr.take().context("no log")?).read_line(&mut line)?;
        let address = line.split('/').nth(2).with_context(|| line.clone())?.into();
        let ports = lab.swept.cabled_ports();
        Ok(Exporter {
            process,
            address,
            ports,
            _daemon: daemon,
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
        let body = tempfile::NamedTempFile::new()?;
        std::fs::write(&body, &response[head.context("no page")? + 4..])?;
        let mut unpack = Command::new("gzip");
        let output = finish(
            unpack
                .args(["--decompress", "--stdout", "--force"])
                .arg(body.path()),
        )?
        .output;
        let read = output
            .matches("\nmadrigal_port_transmit_bytes_total{")
            .count();
        ensure!(
            read == self.ports,
            "{read} ports have counters, not {}",
            self.ports
        );
        Ok(Finished { output, seconds })
    }

    fn sweeps(&self) -> Result<u64> {
        let page = self.scrape("gzip")?.output;
        let count = page
            .lines()
            .find_map(|it| it.strip_prefix("madrigal_sweeps_total "));
        Ok(count.context("no count of sweeps")?.parse()?)
    }

    /// With that of the threads that have ended, as each scrape's does.
    fn cpu_seconds(&self) -> Result<f64> {
        let clock = ClockId::pid_cpu_clock_id(Pid::from_raw(self.pid().cast_signed()))?;
        Ok(Duration::from(clock.now()?).as_secs_f64())
    }

    fn pid(&self) -> u32 {
        self.process.0.id()
    }
}

fn load(lab: &Lab) -> Result<f64> {
    let exporter = Exporter::start(lab, &["--interval", "1s"])?;
    let (start, before) = (Instant::now(), exporter.cpu_seconds()?);
    std::thread::sleep(WATCHED);
    let sweeps = exporter.sweeps()?;
    ensure!(sweeps >= WATCHED.as_secs(), "only {sweeps} sweeps");
    let used = exporter.cpu_seconds()? - before;
    Ok(100.0 * used / start.elapsed().as_secs_f64())
}

/// After 100 sweeps and after 1,000, made back to back, with a discovery every second.
fn peaks_of_memory(lab: &Lab) -> Result<[f64; 2]> {
    let (exporter, start) = (
        Exporter::start(lab, &["--interval", "1ms", "--rediscover", "1s"])?,
        Instant::now(),
    );
    let peak_after = |sweeps: u32| {
        let sweeps: u64 = lab.count(sweeps).parse()?;
        while exporter.sweeps()? < sweeps {
            ensure!(start.elapsed() < TIME_LIMIT, "the sweeps take too long");
            std::thread::sleep(Duration::from_secs(1));
        }
        process::peak_mebibytes(exporter.pid())
    };
    Ok([peak_after(100)?, peak_after(1000)?])
}

fn scrape_time(lab: &Lab, coding: &str) -> Result<f64> {
    Ok(Exporter::start(lab, &["--interval", "1s"])?
        .scrape(coding)?
        .seconds)
}

fn ibqueryerrors_beside(lab: &Lab) -> Result<f64> {
    let mut command = lab.slow_daemon(Shape::Swept)?.command("ibqueryerrors");
    let sweep = finish(command.args(["--skip-sl", "--counters"]))?;
    let rows = sweep.output.matches("[PortXmitData ==").count();
    ensure!(
        rows >= lab.swept.cabled_ports(),
        "only {rows} rows have counters"
    );
    Ok(sweep.seconds)
}
