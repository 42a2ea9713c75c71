//! `madrigal links`.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::Write;

use anyhow::Result;
use madrigal::snapshot::{Fact, Facts, Part, Rate, Scope, Snapshot, Value};
use madrigal::topology::{Node, Port};
use madrigal::{Counter, Guid};
use serde::Serialize;

use super::sweep_options::SweepOptions;
use crate::color::Palette;
use crate::context::Context;
use crate::outcome::Outcome;
use crate::output::{Output, Text};
use crate::table::{OrDash, Table, print_rows};

/// Read every port's cable, optical power, FEC mode and bit error rates
#[derive(clap::Args)]
#[command(after_help = "\
A port that is down has a row too, if it has a cable or has had a link. RX is the weakest lane.

Examples:
  madrigal links --node leaf007
  madrigal links --csv > cables.csv
  madrigal links --json | jq 'select(.symbol_ber > 0) | [.description, .label, .cable_serial]'")]
pub struct Args {
    #[command(flatten)]
    sweep: SweepOptions,
}

pub const HEADINGS: [&str; 12] = [
    "NODE",
    "PORT",
    "LABEL",
    "RATE",
    "CABLE",
    "SERIAL",
    "LENGTH",
    "RX",
    "RAW BER",
    "EFFECTIVE",
    "SYMBOL",
    "PEER",
];

/// A port and the other end of its cable.
#[derive(Serialize)]
pub struct Ends<'a> {
    guid: Guid,
    description: Cow<'a, str>,
    lid: u16,
    port: u8,
    peer_guid: Option<Guid>,
    peer_description: Option<Cow<'a, str>>,
    peer_port: Option<u8>,
    rate: Option<Text<Rate>>,
}

impl<'a> Ends<'a> {
    const FIELDS: [&'static str; 8] = [
        "guid",
        "description",
        "lid",
        "port",
        "peer_guid",
        "peer_description",
        "peer_port",
        "rate",
    ];

    pub fn of(port: Port<'a>) -> Ends<'a> {
        let peer = port.peer();
        Ends {
            guid: port.node().guid(),
            description: port.node().description(),
            lid: port.lid().0,
            port: port.number(),
            peer_guid: peer.map(|it| it.node().guid()),
            peer_description: peer.map(|it| it.node().description()),
            peer_port: peer.map(Port::number),
            rate: port.has_link().then(|| Text(Rate::of(port))),
        }
    }
}

#[derive(Serialize)]
pub struct Row<'a> {
    #[serde(flatten)]
    ends: Ends<'a>,
    #[serde(flatten)]
    facts: &'a Facts,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

impl<'a> Row<'a> {
    pub fn of(snapshot: &'a Snapshot, port: Port<'a>) -> Row<'a> {
        let mut gaps = snapshot.gaps_of(port.node()).iter();
        let gap = gaps.find(|gap| gap.port == Some(port.number()) && gap.part != Part::Facts);
        Row {
            ends: Ends::of(port),
            facts: snapshot.facts(port),
            error: gap.map(|gap| format!("cannot read its {}: {}", gap.part, gap.cause)),
        }
    }

    /// Adds its cells from the one at `first` on.
    pub fn add_to(&self, table: &mut Table, first: usize, palette: Palette) {
        let fact = |name| Fact::named(name).and_then(|it| self.facts.get(it));
        let lanes = fact("rx_power_dbm");
        let weakest = lanes
            .iter()
            .flat_map(Value::items)
            .filter_map(Value::as_number)
            .reduce(f64::min);
        let ends = &self.ends;
        let mut last = match (
            &ends.peer_description,
            ends.peer_port,
            fact("last_down_reason"),
        ) {
            (Some(name), Some(port), _) => format!("{name} port {port}"),
            (.., Some(reason)) if ends.rate.is_none() => format!("-  last down: {reason}"),
            _ => "-".into(),
        };
        last.extend(
            self.error
                .iter()
                .map(|it| format!("  {} {it}", palette.bad("error:"))),
        );
        let cells: [&dyn Display; HEADINGS.len()] = [
            &ends.description,
            &ends.port,
            &OrDash(fact("label")),
            &ends
                .rate
                .as_ref()
                .map_or("down".into(), |it| it.0.to_string()),
            &OrDash(fact("cable_part_number")),
            &OrDash(fact("cable_serial")),
            &OrDash(
                fact("cable_length_metres")
                    .and_then(|it| it.as_number())
                    .map(|it| format!("{it}m")),
            ),
            &OrDash(weakest.map(|it| format!("{it:.1}dBm"))),
            &OrDash(fact("raw_ber")),
            &OrDash(fact("effective_ber")),
            &OrDash(fact("symbol_ber")),
            &last,
        ];
        table.row(&cells[first..]);
    }
}

/// Whether `port` has a link, has had one, or has a cable in it.
pub fn is_listed(snapshot: &Snapshot, port: Port) -> bool {
    let (facts, cable) = (
        snapshot.facts(port),
        Fact::named("cable_serial").map(Fact::probe),
    );
    let has_gone_down = facts.number(Fact::of_counter(Counter::LinkDownedCounter)) > Some(0.0);
    port.has_link() || has_gone_down || cable.is_some_and(|it| facts.has_any_of(it))
}

pub fn run(args: Args, context: &Context, out: &mut Output) -> Result<Outcome> {
    let format = args.sweep.csv.format(context)?;
    context.watch(&args.sweep.limits)?;
    let mut found = context.discover_routed()?;
    let (chosen, filter) = (
        args.sweep.filter.narrow(&mut found)?,
        args.sweep.filter.filter(),
    );
    let problems = found.problems.clone();
    let is_of_ports = |fact: &Fact| {
        fact.scope() == Scope::Port && (!fact.probe().is_directed || fact.probe().name == "link")
    };
    let snapshot = context.survey(found, |it| it.filter(filter).alone().facts(is_of_ports))?;
    let ports = snapshot.topology().nodes().flat_map(Node::ports);
    let ports = ports.filter(|&port| chosen.has_port(port) && is_listed(&snapshot, port));
    let rows = Vec::from_iter(ports.map(|port| Row::of(&snapshot, port)));

    let facts = Fact::all().filter(|it| is_of_ports(it)).map(|it| it.name);
    let fields = Vec::from_iter(Ends::FIELDS.into_iter().chain(facts).chain(["error"]));
    let palette = Palette::of(out);
    let add = |table: &mut Table, row: &Row| row.add_to(table, 0, palette);
    print_rows(rows.iter(), format, out, (&HEADINGS, add), &fields)?;
    // On a terminal, the notes belong below the rows.
    out.flush()?;
    let failed = rows.iter().filter(|row| row.error.is_some()).count();
    let discovered = super::discover::report_problems(&problems);
    Ok(Outcome::of_sweep(failed, rows.len(), "ports").and(discovered))
}
