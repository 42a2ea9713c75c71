//! `madrigal route`.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::time::Duration;

use anyhow::{Result, ensure};
use madrigal::Guid;
use madrigal::health::{Ending, Hop, Tracer};
use madrigal::monitor::Throughput;
use madrigal::snapshot::{Fact, Gap, Rate, Snapshot, Survey};
use madrigal::topology::{NodeName, Port, PortId};
use serde::Serialize;

use crate::color::Palette;
use crate::context::Context;
use crate::options::duration;
use crate::outcome::Outcome;
use crate::output::{Output, Text, note};
use crate::report::verdict;
use crate::table::{OrDash, Table};
use crate::watch::Limits;
use crate::{resolve, units};

/// Trace the path from one port to another, with each hop's rate, load, waits and errors
#[derive(clap::Args)]
#[command(after_help = "\
A row is a node, with the link by which the packets leave it. Errors are those of both its ends.

Examples:
  madrigal route 'gpu001 mlx5_0' 'gpu064 mlx5_0'
  madrigal route 7 31 --json | jq '.hops[] | [.description, .out_port, .load]'

Exit status: 0 the packets arrive, 4 they do not, 3 a part could not be examined.")]
pub struct Args {
    /// A LID, a GUID or a name
    from: String,
    /// Another; each LID of a port has a path of its own
    to: String,
    /// The time over which the load is measured
    #[arg(long, value_name = "TIME", default_value = "1s", value_parser = duration)]
    interval: Duration,
    #[command(flatten)]
    limits: Limits,
}

#[derive(Serialize)]
struct Traced<'a> {
    from_lid: u16,
    to_lid: u16,
    arrives: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    hops: Vec<Row<'a>>,
}

#[derive(Serialize)]
struct Row<'a> {
    guid: Guid,
    description: Cow<'a, str>,
    lid: u16,
    in_port: Option<u8>,
    out_port: Option<u8>,
    rate: Option<Text<Rate>>,
    /// The share of its capacity that the link carries this way.
    load: Option<f32>,
    #[serde(flatten)]
    throughput: Throughput,
    in_errors: BTreeMap<&'static str, u64>,
    out_errors: BTreeMap<&'static str, u64>,
}

pub fn run(args: Args, context: &Context, out: &mut Output) -> Result<Outcome> {
    out.outlive_reader();
    context.watch(&args.limits)?;
    let found = context.discover()?;
    let (from, to) = (
        resolve::only_port(&found, &args.from)?.id(),
        resolve::only_port(&found, &args.to)?,
    );
    let lid = match NodeName::parse(&args.to) {
        NodeName::Lid(lid) if lid.0.wrapping_sub(to.lid().0) >> to.lmc() == 0 => lid,
        _ => to.lid(),
    };
    ensure!(
        lid.is_unicast(),
        "{to} has no LID; is a subnet manager running?"
    );
    let is_table = |fact: &Fact| fact.name == "forwarding_table";
    let tables = context.survey(found, |it| it.facts(is_table).routes_to([lid]))?;
    let from = tables.topology().port(from);
    let (hops, ending) = Tracer::new(&tables).trace(from, lid);

    let ends = hops.iter().flat_map(|hop| [hop.entry, hop.exit]).flatten();
    let (ports, mut counters) = (Vec::from_iter(ends.map(Port::id)), tables.clone());
    let rates = Survey::new(context.client()?).measure(&mut counters, &ports, args.interval)?;
    let rates = BTreeMap::from_iter(ports.iter().copied().zip(rates));
    let last = hops.last().map_or(from.node(), |hop| hop.node);
    let (arrives, error) = match ending {
        Ending::Arrives => (Some(true), None),
        Ending::Fails(node, flaw) => (
            Some(false),
            Some(format!(
                "{} {}",
                tables.topology().node(node),
                flaw.describe(lid)
            )),
        ),
        _ => (
            None,
            Some(format!("the path cannot be followed past {last}")),
        ),
    };
    let traced = Traced {
        from_lid: from.lid().0,
        to_lid: lid.0,
        arrives,
        error,
        hops: hops.iter().map(|hop| row(hop, &counters, &rates)).collect(),
    };
    match context.json() {
        true => out.json_line(&traced)?,
        false => print(&traced.hops, out)?,
    }
    out.flush()?;
    traced.error.iter().for_each(note);
    let is_on_path = |gap: &&Gap| hops.iter().any(|hop| hop.node.id() == gap.node);
    let gap = counters.gaps().iter().find(is_on_path);
    if let Some(gap) = gap {
        note(format_args!(
            "a part is unknown, such as {}",
            counters.describe(gap)
        ));
    }
    // A path that is broken explains why the counters behind it cannot be read.
    Ok(verdict(
        arrives == Some(false) || (arrives.is_some() && gap.is_none()),
        usize::from(arrives == Some(false)),
    ))
}

fn row<'a>(hop: &Hop<'a>, counters: &Snapshot, rates: &BTreeMap<PortId, Throughput>) -> Row<'a> {
    let errors = |port: Option<Port>| {
        let facts = port.map(|it| counters.facts(counters.topology().port(it.id())));
        facts
            .into_iter()
            .flat_map(|it| it.errors())
            .map(|(counter, count)| (counter.name(), count))
            .collect()
    };
    let rate = hop.exit.filter(|it| it.has_link()).map(Rate::of);
    let throughput = hop.exit.map(|it| rates[&it.id()]).unwrap_or_default();
    let load = |(rate, bytes): (Rate, f32)| {
        Some(bytes * 8e-9 / rate.gigabits() as f32).filter(|it| it.is_finite())
    };
    Row {
        guid: hop.node.guid(),
        description: hop.node.description(),
        lid: hop.entry.or(hop.exit).map_or(hop.node.lid(), Port::lid).0,
        in_port: hop.entry.map(Port::number),
        out_port: hop.exit.map(Port::number),
        rate: rate.map(Text),
        load: rate.zip(throughput.transmit_bytes).and_then(load),
        throughput,
        in_errors: errors(hop.entry),
        out_errors: errors(hop.exit),
    }
}

fn print(rows: &[Row], out: &mut Output) -> io::Result<()> {
    let (palette, mut table) = (
        Palette::of(out),
        Table::new(&[
            "NODE", "LID", "IN", "OUT", "RATE", "LOAD", "WAITS/S", "ERRORS",
        ]),
    );
    for (index, row) in rows.iter().enumerate() {
        let mut errors = row.out_errors.clone();
        for (name, count) in rows.get(index + 1).iter().flat_map(|next| &next.in_errors) {
            let total = errors.entry(name).or_default();
            *total = total.saturating_add(*count);
        }
        let errors = Vec::from_iter(errors.iter().map(|(name, count)| format!("{name}={count}")));
        table.row(&[
            &row.description,
            &row.lid,
            &OrDash(row.in_port),
            &OrDash(row.out_port),
            &OrDash(row.rate.as_ref().map(|it| it.0)),
            &OrDash(row.load.map(|it| format!("{:.0}%", it * 100.0))),
            &OrDash(row.throughput.wait_ticks.map(|it| units::scaled(it.into()))),
            &OrDash((!errors.is_empty()).then(|| palette.bad(errors.join(" ")))),
        ]);
    }
    table.print(out)
}
