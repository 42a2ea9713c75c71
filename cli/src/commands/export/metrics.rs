//! A frame in Prometheus's text format. Users build on these names, so they never change.
//!
//! A large fabric has a quarter of a million lines. They are written as they are made, so no page
//! is ever whole in memory.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use madrigal::Counter;

use super::labels::{INFO, Labels, PortLabels};
use crate::monitor::{BYTES_PER_WORD, Fault, Frame, Link, Sample, Target};

const BUFFER_BYTES: usize = 64 << 10;

#[derive(Clone, Copy)]
pub struct Style {
    pub has_zero_errors: bool,
    /// An age is of no use in a file, which is read at some later time.
    pub has_ages: bool,
}

/// All that one scrape needs.
#[derive(Clone)]
pub struct Page {
    pub frame: Arc<Frame>,
    pub labels: Arc<Labels>,
    pub style: Style,
}

const TRAFFIC: [(Counter, u64, &str, &str); 5] = [
    (
        Counter::PortXmitData,
        BYTES_PER_WORD,
        "madrigal_port_transmit_bytes_total",
        "Data sent, headers included.",
    ),
    (
        Counter::PortRcvData,
        BYTES_PER_WORD,
        "madrigal_port_receive_bytes_total",
        "Data received, headers included.",
    ),
    (
        Counter::PortXmitPkts,
        1,
        "madrigal_port_transmit_packets_total",
        "Packets sent.",
    ),
    (
        Counter::PortRcvPkts,
        1,
        "madrigal_port_receive_packets_total",
        "Packets received.",
    ),
    (
        Counter::PortXmitWait,
        1,
        "madrigal_port_transmit_wait_ticks_total",
        "Ticks in which the port had data but could not send.",
    ),
];

impl Page {
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut writer = Writer {
            page: self,
            out,
            buffer: Vec::with_capacity(BUFFER_BYTES + 4096),
            now: Instant::now(),
        };
        writer.exporter()?;
        writer.info()?;
        if self.frame.lost.is_none() {
            writer.states()?;
            writer.traffic()?;
            writer.errors()?;
        }
        writer.flush()
    }

    fn ports(&self) -> impl Iterator<Item = (&PortLabels, (&Target, &Sample))> {
        self.labels.ports.iter().zip(self.frame.ports())
    }
}

struct Writer<'a> {
    page: &'a Page,
    out: &'a mut dyn Write,
    buffer: Vec<u8>,
    now: Instant,
}

impl Writer<'_> {
    fn exporter(&mut self) -> io::Result<()> {
        let (frame, version) = (&*self.page.frame, env!("CARGO_PKG_VERSION"));
        let scouting = &frame.scouting;
        self.family("madrigal_build_info", "The exporter's version.")?;
        writeln!(
            self.buffer,
            "madrigal_build_info{{version=\"{version}\"}} 1"
        )?;
        self.single(
            "madrigal_up",
            "Whether the local port is open and active.",
            u8::from(frame.lost.is_none()),
        )?;
        self.single(
            "madrigal_reconnects_total",
            "Times that the local port came back.",
            frame.reconnects,
        )?;
        self.single(
            "madrigal_sweeps_total",
            "Sweeps of the counters.",
            frame.sweeps,
        )?;
        self.single(
            "madrigal_sweep_duration_seconds",
            "From the last sweep's start to its last answer.",
            frame.sweep_time.as_secs_f64(),
        )?;
        self.single(
            "madrigal_sweep_timestamp_seconds",
            "When the last sweep began.",
            unix_time(frame.swept_at.1),
        )?;
        if self.page.style.has_ages {
            let readings = frame.samples.iter().filter_map(Sample::reading);
            let oldest = readings.map(|it| it.at).min().unwrap_or(frame.swept_at.0);
            self.single(
                "madrigal_sample_age_seconds",
                "The age of the oldest counter on this page.",
                (self.now - oldest).as_secs_f64(),
            )?;
        }
        self.single(
            "madrigal_discoveries_total",
            "Discoveries of the topology.",
            scouting.discoveries,
        )?;
        self.single(
            "madrigal_discovery_duration_seconds",
            "How long the last discovery took.",
            scouting.discovery_time.as_secs_f64(),
        )?;
        self.single(
            "madrigal_discovery_timestamp_seconds",
            "When the last discovery ended.",
            scouting.discovered_at.map_or(0.0, unix_time),
        )?;
        self.single(
            "madrigal_discovery_problems",
            "Places that the last discovery could not see into.",
            scouting.problems,
        )?;
        self.single(
            "madrigal_traps_subscribed",
            "Whether the subnet administrator reports changes.",
            u8::from(scouting.hears_traps),
        )
    }

    fn info(&mut self) -> io::Result<()> {
        self.family(INFO, "Both ends of the port's cable, as last seen.")?;
        self.flush()?;
        self.out.write_all(self.page.labels.info.as_bytes())
    }

    fn states(&mut self) -> io::Result<()> {
        let help = "Whether the port has a link. Absent while neither end can be asked.";
        self.each_port("madrigal_port_link_up", help, |target, _| {
            (target.link != Link::Unknown).then_some(u64::from(target.link == Link::Up))
        })?;
        let help = "What the link carries each way, or did when it was last up.";
        self.each_port(
            "madrigal_port_capacity_bytes_per_second",
            help,
            |target, _| target.capacity().map(|bytes| bytes as u64),
        )?;
        let help = "Whether the port's counters could be read.";
        self.each_port("madrigal_port_up", help, |_, sample| {
            (sample.fault != Some(Fault::Pending)).then_some(u64::from(sample.fault.is_none()))
        })?;
        if !self.page.style.has_ages {
            return Ok(());
        }
        let help = "Since the port was last read, if the last sweep brought nothing from it.";
        let now = self.now;
        self.each_port("madrigal_port_sample_age_seconds", help, |_, sample| {
            let is_behind = !sample.is_fresh || sample.fault.is_some();
            let last = sample.last.as_ref().filter(|_| is_behind)?;
            Some((now - last.at).as_secs())
        })
    }

    fn traffic(&mut self) -> io::Result<()> {
        for (counter, scale, name, help) in TRAFFIC {
            self.each_port(name, help, |_, sample| {
                Some(u128::from(sample.reading()?.get(counter)?) * u128::from(scale))
            })?;
        }
        Ok(())
    }

    fn errors(&mut self) -> io::Result<()> {
        let help = "Errors of all kinds since the exporter first read the port.";
        self.each_port("madrigal_port_new_errors_total", help, |_, sample| {
            sample.reading().map(|_| sample.new_errors)
        })?;

        let page = self.page;
        let read = || {
            let ports = page.ports();
            ports.filter_map(|(labels, (_, sample))| Some((labels, sample, sample.reading()?)))
        };
        let name = "madrigal_port_errors_total";
        self.family(name, "An error counter, once it has been above 0.")?;
        let shows_all = page.style.has_zero_errors;
        for (labels, sample, reading) in read().filter(|it| shows_all || !it.1.troubled.is_empty())
        {
            for (counter, value) in reading.errors() {
                if shows_all || sample.troubled.contains(counter) {
                    self.line(name, labels, Some(counter), value)?;
                }
            }
        }
        let name = "madrigal_port_saturated";
        self.family(name, "A counter that has stopped at its maximum.")?;
        for (labels, _, reading) in read().filter(|it| !it.2.saturated.is_empty()) {
            for counter in reading.saturated.iter() {
                self.line(name, labels, Some(counter), 1_u8)?;
            }
        }
        Ok(())
    }

    fn family(&mut self, name: &str, help: &str) -> io::Result<()> {
        let kind = if name.ends_with("_total") {
            "counter"
        } else {
            "gauge"
        };
        writeln!(self.buffer, "# HELP {name} {help}\n# TYPE {name} {kind}")
    }

    fn single(&mut self, name: &str, help: &str, value: impl Display) -> io::Result<()> {
        self.family(name, help)?;
        writeln!(self.buffer, "{name} {value}")
    }

    #[inline]
    fn each_port<T: Into<u128>>(
        &mut self,
        name: &str,
        help: &str,
        value: impl Fn(&Target, &Sample) -> Option<T>,
    ) -> io::Result<()> {
        self.family(name, help)?;
        for (labels, (target, sample)) in self.page.ports() {
            if let Some(value) = value(target, sample) {
                self.line(name, labels, None, value)?;
            }
        }
        Ok(())
    }

    #[inline]
    fn line(
        &mut self,
        name: &str,
        labels: &PortLabels,
        counter: Option<Counter>,
        value: impl Into<u128>,
    ) -> io::Result<()> {
        let (buffer, value, mut digits) = (&mut self.buffer, value.into(), itoa::Buffer::new());
        buffer.extend_from_slice(name.as_bytes());
        let end = buffer.len() + usize::from(labels.length);
        buffer.extend_from_slice(&labels.bytes);
        buffer.truncate(end);
        if let Some(counter) = counter {
            for part in [",counter=\"", counter.name(), "\""] {
                buffer.extend_from_slice(part.as_bytes());
            }
        }
        buffer.extend_from_slice(b"} ");
        let digits = match u64::try_from(value) {
            Ok(value) => digits.format(value),
            Err(_) => digits.format(value),
        };
        buffer.extend_from_slice(digits.as_bytes());
        buffer.push(b'\n');
        match buffer.len() < BUFFER_BYTES {
            true => Ok(()),
            false => self.flush(),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.write_all(&self.buffer)?;
        self.buffer.clear();
        Ok(())
    }
}

fn unix_time(time: SystemTime) -> f64 {
    let since = time.duration_since(SystemTime::UNIX_EPOCH);
    since.unwrap_or_default().as_millis() as f64 / 1e3
}
