//! `madrigal counters --watch`.

use std::io::{self, Write};
use std::ops::ControlFlow;

use anyhow::Result;
use madrigal::{CounterSet, Guid};
use serde::{Serialize, Serializer};

use crate::color::Palette;
use crate::context::Context;
use crate::csv::{self, Format};
use crate::monitor::{self, Fault, Link, News, Sample, Settings, Stop, Target};
use crate::outcome::Outcome;
use crate::output::{Output, Text};
use crate::table::OrDash;
use crate::units::{bits, scaled};

const COLUMNS: [&str; 14] = [
    "time",
    "guid",
    "lid",
    "port",
    "description",
    "link",
    "transmit_bytes_per_second",
    "receive_bytes_per_second",
    "transmit_packets_per_second",
    "receive_packets_per_second",
    "wait_ticks_per_second",
    "new_errors",
    "saturated",
    "error",
];

#[derive(Serialize)]
struct Row<'a> {
    time: &'a str,
    guid: Text<Guid>,
    lid: u16,
    port: u8,
    description: &'a str,
    link: Option<&'static str>,
    transmit_bytes_per_second: Option<f32>,
    receive_bytes_per_second: Option<f32>,
    transmit_packets_per_second: Option<f32>,
    receive_packets_per_second: Option<f32>,
    wait_ticks_per_second: Option<f32>,
    #[serde(serialize_with = "growth")]
    new_errors: &'a Sample,
    #[serde(serialize_with = "names")]
    saturated: CounterSet,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Text<Fault>>,
}

fn growth<S: Serializer>(sample: &Sample, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(sample.growth().map(|(it, count)| (it.name(), count)))
}

fn names<S: Serializer>(set: &CounterSet, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(set.iter().map(|counter| counter.name()))
}

/// Prints a row for each port after each sweep but the first, `count` times or until signalled.
pub fn stream(
    context: &Context,
    settings: &Settings,
    count: Option<u64>,
    format: Format,
    out: &mut Output,
) -> Result<Outcome> {
    let (stop, palette) = (Stop::on_signal()?, Palette::of(out));
    let (mut news, mut left, mut last) = (News::default(), count.unwrap_or(u64::MAX), None);
    monitor::run(context, settings, &stop, |frame| {
        news.tell(frame);
        if frame.lost.is_some() {
            left -= 1;
        } else if frame.sweeps > 1 {
            let time = humantime::format_rfc3339_millis(frame.swept_at.1);
            let time = time.to_string();
            for (target, sample) in frame.ports() {
                Row::new(&time, target, sample).print(format, palette, out)?;
            }
            left -= 1;
        } else if format == Format::Csv {
            csv::headings(out, &COLUMNS)?;
        }
        out.flush()?;
        if left > 0 {
            return Ok(ControlFlow::Continue(()));
        }
        last = Some(frame.outcome());
        Ok(ControlFlow::Break(()))
    })?;
    last.unwrap_or(Ok(Outcome::Done))
}

impl<'a> Row<'a> {
    fn new(time: &'a str, target: &'a Target, sample: &'a Sample) -> Row<'a> {
        let fault = sample
            .fault
            .or((!sample.is_fresh).then_some(Fault::Pending));
        let rate = |rate: Option<f32>| rate.filter(|_| fault.is_none());
        Row {
            time,
            guid: Text(target.end.guid),
            lid: target.lid.0,
            port: target.end.port,
            description: &target.end.name,
            link: match target.link {
                Link::Up => Some("up"),
                Link::Down => Some("down"),
                Link::Unknown => None,
            },
            transmit_bytes_per_second: rate(sample.rates.transmit_bytes),
            receive_bytes_per_second: rate(sample.rates.receive_bytes),
            transmit_packets_per_second: rate(sample.rates.transmit_packets),
            receive_packets_per_second: rate(sample.rates.receive_packets),
            wait_ticks_per_second: rate(sample.rates.wait_ticks),
            new_errors: sample,
            saturated: sample
                .reading()
                .map_or(CounterSet::EMPTY, |it| it.saturated),
            error: fault.map(Text),
        }
    }

    fn print(&self, format: Format, palette: Palette, out: &mut Output) -> io::Result<()> {
        match format {
            Format::Json => out.json_line(self),
            Format::Csv => csv::record(out, &COLUMNS, self),
            Format::Text => self.print_text(palette, out),
        }
    }

    fn print_text(&self, palette: Palette, out: &mut Output) -> io::Result<()> {
        let Row {
            time,
            guid: Text(guid),
            lid,
            port,
            ..
        } = self;
        write!(out, "{time} {guid} lid {lid} port {port} ")?;
        out.json(self.description)?;
        if let Some(Text(fault)) = self.error {
            write!(out, " {} {fault}", palette.bad("error:"))?;
        } else {
            for (label, rate) in [
                ("out", self.transmit_bytes_per_second),
                ("in", self.receive_bytes_per_second),
            ] {
                write!(
                    out,
                    " {label}={}",
                    OrDash(rate.map(|it| bits(it) + "bit/s"))
                )?;
            }
            if let Some(wait) = self.wait_ticks_per_second.filter(|&wait| wait > 0.0) {
                write!(out, " wait={}/s", scaled(wait.into()))?;
            }
            if self.link == Some("down") {
                write!(out, " {}", palette.bad("link=down"))?;
            }
        }
        for (counter, count) in self.new_errors.growth() {
            write!(out, " {}", palette.bad(format_args!("{counter}=+{count}")))?;
        }
        for counter in self.saturated.iter() {
            write!(out, " {}", palette.warning(format_args!("{counter}=max")))?;
        }
        out.end_line()
    }
}
