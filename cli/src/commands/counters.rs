//! `madrigal counters`.

use std::io;
use std::ops::ControlFlow;

use anyhow::Result;
use madrigal::sweep::{CounterRow, CounterSweep, Problem};
use madrigal::topology::{Port, PortId, Topology};
use madrigal::{Counter, CounterReading, CounterSet};

use crate::context::Context;
use crate::outcome::Outcome;
use crate::output::{Output, guid_text};

/// Read the counters of every cabled port, resetting none
#[derive(clap::Args)]
#[command(after_help = "\
A row shows the traffic counters and every error counter that is not 0; --json shows them all.
Data is counted in words of 4 bytes. A `+` marks a counter that has stopped at its maximum.

Examples:
  madrigal counters | grep Error
  madrigal counters --json | jq 'select(.counters.LinkDownedCounter > 0)'")]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    Reset(super::reset::Args),
}

pub fn run(args: Args, context: &Context, out: &mut Output) -> Result<Outcome> {
    match args.action {
        Some(Action::Reset(args)) => super::reset::run(args, context, out),
        None => sweep(context, out),
    }
}

fn sweep(context: &Context, out: &mut Output) -> Result<Outcome> {
    let found = context.discover_routed()?;
    let mut printer = Printer::new(&found.topology, context.json());
    let (mut rows, mut failed, mut printed) = (0, 0, Ok(()));
    CounterSweep::new(&found.topology).stream(context.client()?, |row| {
        rows += 1;
        failed += usize::from(row.counters.is_err());
        printed = printer.row(row, out);
        if printed.is_ok() {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        }
    })?;
    printed?;

    let (hidden, others): (Vec<Problem>, _) = found
        .problems
        .iter()
        .cloned()
        .partition(Problem::hides_peer);
    for problem in &hidden {
        printer.unknown_port(problem, out)?;
    }
    let discovered = super::discover::report_problems(&others);
    Ok(Outcome::of_sweep(failed + hidden.len(), rows + hidden.len(), "ports").and(discovered))
}

/// What goes before a counter's value, padded so that copying it takes no call.
struct Label {
    bytes: [u8; 32],
    length: usize,
}

impl Label {
    fn new(text: String) -> Label {
        let mut bytes = [0; 32];
        bytes[..text.len()].copy_from_slice(text.as_bytes());
        Label {
            bytes,
            length: text.len(),
        }
    }
}

/// Writes the rows by hand, since a large fabric has half a million values.
struct Printer<'a> {
    topology: &'a Topology,
    json: bool,
    labels: Vec<Label>,
    /// The end port of the last row, and the text before and after the port number in its rows.
    owner: Option<PortId>,
    prefix: Vec<u8>,
    suffix: Vec<u8>,
}

impl<'a> Printer<'a> {
    fn new(topology: &'a Topology, json: bool) -> Self {
        let label = |counter| {
            Label::new(if json {
                format!("\"{counter}\":")
            } else {
                format!(" {counter}=")
            })
        };
        Printer {
            topology,
            json,
            labels: Counter::ALL.iter().map(label).collect(),
            owner: None,
            prefix: Vec::new(),
            suffix: Vec::new(),
        }
    }

    fn row(&mut self, row: &CounterRow, out: &mut Output) -> io::Result<()> {
        let port = self.topology.port(row.port);
        if self.owner.replace(port.end_port().id()) != self.owner {
            self.describe(port)?;
        }
        out.put(&self.prefix)
            .decimal(port.number())
            .put(&self.suffix);
        match (&row.counters, self.json) {
            (Ok(reading), true) => self.json_counters(reading, out),
            (Ok(reading), false) => self.text_counters(reading, out),
            (Err(error), true) => _ = out.put(",\"error\":").json(&error.to_string())?.put("}"),
            (Err(error), false) => _ = out.put(format!(" error: {error}")),
        }
        out.end_line()
    }

    fn describe(&mut self, port: Port) -> io::Result<()> {
        let [start, lid, number, description] = match self.json {
            true => [
                "{\"guid\":\"",
                "\",\"lid\":",
                ",\"port\":",
                ",\"description\":",
            ],
            false => ["", " lid ", " port ", " "],
        };
        self.prefix.clear();
        self.prefix.extend(
            start
                .bytes()
                .chain(guid_text(port.node().guid()))
                .chain(lid.bytes()),
        );
        self.prefix.extend(
            itoa::Buffer::new()
                .format(port.lid().0)
                .bytes()
                .chain(number.bytes()),
        );
        description.as_bytes().clone_into(&mut self.suffix);
        Ok(serde_json::to_writer(
            &mut self.suffix,
            &port.node().description(),
        )?)
    }

    #[inline]
    fn value(&self, counter: Counter, value: u64, out: &mut Output) {
        let label = &self.labels[counter.index()];
        out.put_start(&label.bytes, label.length).decimal(value);
    }

    fn json_counters(&self, reading: &CounterReading, out: &mut Output) {
        out.put(",\"counters\":{");
        for (index, (counter, value)) in reading.iter().enumerate() {
            if index != 0 {
                out.put(",");
            }
            self.value(counter, value, out);
        }
        out.put("},\"saturated\":[");
        let saturated = reading.saturated();
        if !saturated.is_empty() {
            let names: Vec<String> = saturated
                .iter()
                .map(|counter| format!("\"{counter}\""))
                .collect();
            out.put(names.join(","));
        }
        out.put("]}");
    }

    fn text_counters(&self, reading: &CounterReading, out: &mut Output) {
        let saturated = reading.saturated();
        let (traffic, others) = (
            CounterSet::TRAFFIC,
            CounterSet::ERRORS | Counter::PortXmitWait.into(),
        );
        let always = reading
            .iter()
            .filter(|&(counter, _)| traffic.contains(counter));
        let telling = reading
            .iter()
            .filter(|&(counter, value)| value != 0 && others.contains(counter));
        for (counter, value) in always.chain(telling) {
            self.value(counter, value, out);
            if saturated.contains(counter) {
                out.put("+");
            }
        }
    }

    /// The row of a port that is known only by the link that leads to it.
    fn unknown_port(&self, problem: &Problem, out: &mut Output) -> io::Result<()> {
        if self.json {
            out.put("{\"guid\":null,\"lid\":null,\"port\":null,\"description\":null,\"error\":");
            out.json(&problem.to_string())?.put("}");
        } else {
            out.put(format!("- error: {problem}"));
        }
        out.end_line()
    }
}
