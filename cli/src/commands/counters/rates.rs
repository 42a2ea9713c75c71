//! `madrigal counters --watch`.

use std::io::{self, Write};

use anyhow::Result;
use madrigal::monitor::{LinkState, Monitor, Row};
use serde::Serialize;

use crate::color::Palette;
use crate::csv::{self, Format};
use crate::monitor::{Warnings, outcome};
use crate::outcome::Outcome;
use crate::output::Output;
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
struct TimedRow<'a> {
    time: &'a str,
    #[serde(flatten)]
    row: Row<'a>,
}

/// Prints a row for each port after each sweep but the first, `count` times or until signalled.
pub fn stream(
    monitor: Monitor,
    count: Option<u64>,
    format: Format,
    out: &mut Output,
) -> Result<Outcome> {
    let (mut warnings, mut left) = (Warnings::default(), count.unwrap_or(u64::MAX));
    let palette = Palette::of(out);
    for frame in monitor {
        warnings.tell(&frame);
        if frame.lost.is_some() {
            left -= 1;
        } else if frame.sweeps > 1 {
            let time = &humantime::format_rfc3339_millis(frame.time).to_string();
            for row in frame.rows() {
                match format {
                    Format::Json => out.json_line(&TimedRow { time, row })?,
                    Format::Csv => csv::record(out, &COLUMNS, &TimedRow { time, row })?,
                    Format::Text => print_text(time, &row, palette, out)?,
                }
            }
            left -= 1;
        } else if format == Format::Csv {
            csv::headings(out, &COLUMNS)?;
        }
        out.flush()?;
        if left == 0 {
            return outcome(&frame);
        }
    }
    Ok(Outcome::Done)
}

fn print_text(time: &str, row: &Row, palette: Palette, out: &mut Output) -> io::Result<()> {
    let (guid, lid, port) = (row.guid, row.lid, row.port);
    write!(out, "{time} {guid} lid {lid} port {port} ")?;
    out.json(row.description)?;
    if let Some(error) = &row.error {
        write!(out, " {} {error}", palette.bad("error:"))?;
    } else {
        let rates = row.throughput;
        for (label, rate) in [("out", rates.transmit_bytes), ("in", rates.receive_bytes)] {
            let rate = OrDash(rate.map(|it| bits(it) + "bit/s"));
            write!(out, " {label}={rate}")?;
        }
        if let Some(wait) = rates.wait_ticks.filter(|&wait| wait > 0.0) {
            write!(out, " wait={}/s", scaled(wait.into()))?;
        }
        if row.link == Some(LinkState::Down) {
            write!(out, " {}", palette.bad("link=down"))?;
        }
    }
    for (counter, count) in row.sample.growth() {
        write!(out, " {}", palette.bad(format_args!("{counter}=+{count}")))?;
    }
    for counter in row.saturated.iter() {
        write!(out, " {}", palette.warning(format_args!("{counter}=max")))?;
    }
    out.end_line()
}
