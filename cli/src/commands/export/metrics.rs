//! A frame in Prometheus's text format. Users build on these names, so they never change.
//!
//! A large fabric has a quarter of a million lines. They are written as they are made, so no page
//! is ever whole in memory.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use madrigal::monitor::{Frame, LinkState, Sample, WatchedPort};
use madrigal::snapshot::{Cause, Fact, Metric, Period, Value};

use super::examination;
use super::labels::{INFO, PortLabels, write_info};

const BUFFER_BYTES: usize = 64 << 10;

#[derive(Clone, Copy)]
pub struct Style {
    pub has_zero_errors: bool,
    pub has_all_lanes: bool,
    /// An age is of no use in a file, which is read at some later time.
    pub has_ages: bool,
}

/// All that one scrape needs.
#[derive(Clone)]
pub struct Page {
    pub frame: Arc<Frame>,
    pub style: Style,
}

impl Page {
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut writer = Writer {
            page: self,
            out,
            buffer: Vec::with_capacity(BUFFER_BYTES + 4096),
            labels: PortLabels::default(),
            now: Instant::now(),
        };
        writer.exporter()?;
        writer.info()?;
        if self.frame.lost.is_none() {
            writer.states()?;
            writer.facts()?;
            writer.errors()?;
        }
        writer.flush()?;
        let Some(examined) = &self.frame.examination else {
            return Ok(());
        };
        let mut out = io::BufWriter::with_capacity(BUFFER_BYTES, out);
        examination::write(
            examined,
            &self.frame.ports,
            self.style.has_all_lanes,
            &mut out,
        )?;
        out.into_inner().map(drop).map_err(io::Error::from)
    }
}

struct Writer<'a> {
    page: &'a Page,
    out: &'a mut dyn Write,
    buffer: Vec<u8>,
    labels: PortLabels,
    now: Instant,
}

impl Writer<'_> {
    fn exporter(&mut self) -> io::Result<()> {
        let (frame, version) = (&*self.page.frame, env!("CARGO_PKG_VERSION"));
        let discovery = &frame.discovery;
        let name = "madrigal_build_info";
        self.family(name, "The exporter's version.")?;
        writeln!(self.buffer, "{name}{{version=\"{version}\"}} 1")?;
        let help = "Whether the local port is open and active.";
        self.single("madrigal_up", help, u8::from(frame.lost.is_none()))?;
        let help =
            "Whether a wrong or missing key keeps the exporter from the fabric or its counters.";
        self.single("madrigal_key_refused", help, u8::from(frame.is_key_refused))?;
        let help = "Whether the ports and their links are the subnet manager's view.";
        self.single("madrigal_via_sa", help, u8::from(discovery.via_sa))?;
        let help = "Times that the local port came back.";
        self.single("madrigal_reconnects_total", help, frame.reconnects)?;
        let help = "Sweeps of the counters.";
        self.single("madrigal_sweeps_total", help, frame.sweeps)?;
        let help = "From the last sweep's start to its last answer.";
        let took = frame.sweep_duration.as_secs_f64();
        self.single("madrigal_sweep_duration_seconds", help, took)?;
        let (help, began) = ("When the last sweep began.", unix_time(frame.time));
        self.single("madrigal_sweep_timestamp_seconds", help, began)?;
        if self.page.style.has_ages {
            let readings = frame.samples.iter().filter_map(Sample::current);
            let age = self.now - readings.map(|it| it.at).min().unwrap_or(frame.swept_at);
            let help = "The age of the oldest counter on this page.";
            self.single("madrigal_sample_age_seconds", help, age.as_secs_f64())?;
        }
        let help = "Discoveries of the topology.";
        self.single("madrigal_discoveries_total", help, discovery.count)?;
        let help = "How long the last discovery took.";
        let took = discovery.duration.as_secs_f64();
        self.single("madrigal_discovery_duration_seconds", help, took)?;
        let help = "When the last discovery ended.";
        let ended = discovery.ended.map_or(0.0, unix_time);
        self.single("madrigal_discovery_timestamp_seconds", help, ended)?;
        let help = "Places that the last discovery could not see into.";
        self.single("madrigal_discovery_problems", help, discovery.problems)?;
        let help = "Whether the subnet administrator reports changes.";
        let is_subscribed = u8::from(discovery.is_subscribed);
        self.single("madrigal_traps_subscribed", help, is_subscribed)
    }

    fn info(&mut self) -> io::Result<()> {
        self.family(INFO, "Both ends of the port's cable, as last seen.")?;
        let examined = self.page.frame.examination.as_deref();
        for (port, _) in self.page.frame.samples() {
            let facts = examined.and_then(|it| Some(it.snapshot.facts(it.place(port.end.key())?)));
            write_info(&mut self.buffer, &mut self.labels, port, facts)?;
            if self.buffer.len() >= BUFFER_BYTES {
                self.flush()?;
            }
        }
        Ok(())
    }

    fn states(&mut self) -> io::Result<()> {
        let help = "Whether the port has a link. Absent while neither end can be asked.";
        self.each_port("madrigal_port_link_up", help, |port, _| {
            Some(u64::from(port.link? == LinkState::Up))
        })?;
        let help = "What the link carries each way, or did when it was last up.";
        let capacity = |port: &WatchedPort, _: &Sample| port.capacity().map(|bytes| bytes as u64);
        self.each_port("madrigal_port_capacity_bytes_per_second", help, capacity)?;
        let help = "Whether the port's counters could be read.";
        self.each_port("madrigal_port_up", help, |_, sample| {
            // A port that was not asked is not down.
            let is_unasked = matches!(
                sample.failure(),
                Some(Cause::Pending | Cause::Partition | Cause::Key)
            );
            (!is_unasked).then_some(u64::from(sample.failure().is_none()))
        })?;
        let help = "Ports that the local port's partition does not reach.";
        let samples = self.page.frame.samples.iter();
        let unreached = samples
            .filter(|it| it.failure() == Some(&Cause::Partition))
            .count();
        self.single("madrigal_ports_outside_partition", help, unreached)?;
        if !self.page.style.has_ages {
            return Ok(());
        }
        let help = "Since the port was last read, if the last sweep brought nothing from it.";
        let now = self.now;
        self.each_port("madrigal_port_sample_age_seconds", help, |_, sample| {
            let is_behind = !sample.is_fresh || sample.failure().is_some();
            let last = sample.last.as_ref().filter(|_| is_behind)?;
            Some((now - last.at).as_secs())
        })
    }

    /// Each metric that the table of facts names.
    fn facts(&mut self) -> io::Result<()> {
        let facts = Fact::all().filter(|fact| fact.period() == Period::Always);
        let facts = Vec::from_iter(facts.filter_map(|fact| Some((fact, fact.metric?))));
        let mut written = Vec::new();
        for &(_, metric) in &facts {
            if !written.contains(&metric.name) {
                written.push(metric.name);
                let members = facts.iter().filter(|it| it.1.name == metric.name);
                self.metric(metric, &Vec::from_iter(members.map(|it| it.0)))?;
            }
        }
        Ok(())
    }

    fn metric(&mut self, metric: Metric, facts: &[&Fact]) -> io::Result<()> {
        self.family(metric.name, metric.help)?;
        let page = self.page;
        // The standard error counters are nearly always 0, and would double the page.
        let hides_zeros =
            metric.is_shared && facts[0].counter.is_some() && !page.style.has_zero_errors;
        for (port, sample) in page.frame.samples() {
            let seen = sample.nonzero_errors();
            let is_hidden = hides_zeros && seen.is_empty();
            let Some(now) = sample.current().filter(|_| !is_hidden) else {
                continue;
            };
            for fact in facts {
                let label = metric.is_shared.then_some(fact.name);
                match now.get(fact) {
                    _ if hides_zeros && fact.counter.is_some_and(|it| !seen.contains(it)) => {}
                    Some(Value::Count(count)) => {
                        let count = u128::from(count) * u128::from(metric.scale);
                        self.line(metric.name, port, label, count)?;
                    }
                    Some(Value::Number(number)) => {
                        self.line_of_text(metric.name, port, label, &format!("{number:?}"))?;
                    }
                    _ => {}
                }
            }
        }
        Ok(())
    }

    fn errors(&mut self) -> io::Result<()> {
        let help = "Errors of all kinds since the exporter first read the port.";
        self.each_port("madrigal_port_new_errors_total", help, |_, sample| {
            sample.current().map(|_| sample.new_errors())
        })?;
        let name = "madrigal_port_saturated";
        self.family(name, "A counter that has stopped at its maximum.")?;
        for (port, sample) in self.page.frame.samples() {
            let now = sample.current();
            for fact in now.iter().flat_map(|now| now.facts.saturated()) {
                self.line(name, port, Some(fact.name), 1_u8)?;
            }
        }
        Ok(())
    }

    fn family(&mut self, name: &str, help: &str) -> io::Result<()> {
        family(&mut self.buffer, name, help)
    }

    fn single(&mut self, name: &str, help: &str, value: impl Display) -> io::Result<()> {
        self.family(name, help)?;
        writeln!(self.buffer, "{name} {value}")
    }

    #[inline]
    fn each_port(
        &mut self,
        name: &str,
        help: &str,
        value: impl Fn(&WatchedPort, &Sample) -> Option<u64>,
    ) -> io::Result<()> {
        self.family(name, help)?;
        for (port, sample) in self.page.frame.samples() {
            if let Some(value) = value(port, sample) {
                self.line(name, port, None, value)?;
            }
        }
        Ok(())
    }

    #[inline]
    fn line(
        &mut self,
        name: &str,
        port: &WatchedPort,
        counter: Option<&str>,
        value: impl Into<u128>,
    ) -> io::Result<()> {
        let (value, mut digits) = (value.into(), itoa::Buffer::new());
        let digits = match u64::try_from(value) {
            Ok(value) => digits.format(value),
            Err(_) => digits.format(value),
        };
        self.line_of_text(name, port, counter, digits)
    }

    #[inline]
    fn line_of_text(
        &mut self,
        name: &str,
        port: &WatchedPort,
        counter: Option<&str>,
        value: &str,
    ) -> io::Result<()> {
        let buffer = &mut self.buffer;
        buffer.extend_from_slice(name.as_bytes());
        self.labels.write(buffer, &port.end);
        if let Some(counter) = counter {
            for part in [",counter=\"", counter, "\""] {
                buffer.extend_from_slice(part.as_bytes());
            }
        }
        buffer.extend_from_slice(b"} ");
        buffer.extend_from_slice(value.as_bytes());
        buffer.push(b'\n');
        if buffer.len() >= BUFFER_BYTES {
            self.flush()?;
        }
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.write_all(&self.buffer)?;
        self.buffer.clear();
        Ok(())
    }
}

/// The lines that stand before the series of one metric.
pub fn family(out: &mut dyn Write, name: &str, help: &str) -> io::Result<()> {
    let kind = if name.ends_with("_total") {
        "counter"
    } else {
        "gauge"
    };
    writeln!(out, "# HELP {name} {help}\n# TYPE {name} {kind}")
}

fn unix_time(time: SystemTime) -> f64 {
    let since = time.duration_since(SystemTime::UNIX_EPOCH);
    since.unwrap_or_default().as_millis() as f64 / 1e3
}
