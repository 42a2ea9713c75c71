//! `madrigal inventory`.

use std::borrow::Cow;
use std::collections::HashSet;
use std::io::Write;
use std::ops::ControlFlow;

use anyhow::Result;
use madrigal::Guid;
use madrigal::snapshot::{Cause, Fact, Place, Reading, Survey};
use madrigal::sweep::Problem;
use madrigal::topology::Node;
use serde::Serialize;

use super::sweep_options::SweepOptions;
use crate::access::Barred;
use crate::color::Palette;
use crate::context::Context;
use crate::outcome::Outcome;
use crate::output::Output;
use crate::table::{OrDash, Table, print_rows};

/// Read every node's serial number, part number, PSID and firmware version
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  madrigal inventory
  madrigal inventory --type switch --csv > switches.csv
  madrigal inventory --match '^gpu0[1-4]' --deadline 5
  madrigal inventory --json | jq -r .firmware | sort | uniq -c")]
pub struct Args {
    #[command(flatten)]
    sweep: SweepOptions,
}

const COLUMNS: [&str; 9] = [
    "guid",
    "lid",
    "description",
    "serial",
    "firmware",
    "device_id",
    "error",
    "part_number",
    "psid",
];
/// The serial number, the firmware version, and the one that confirms who has answered.
const ANSWERS_PER_NODE: usize = 3;

#[derive(Default, Serialize)]
struct Row<'a> {
    guid: Option<Guid>,
    lid: Option<u16>,
    description: Option<Cow<'a, str>>,
    serial: Option<String>,
    firmware: Option<String>,
    device_id: Option<u16>,
    part_number: Option<String>,
    psid: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

pub fn run(args: Args, context: &Context, out: &mut Output) -> Result<Outcome> {
    let format = args.sweep.csv.format(context)?;
    context.watch(&args.sweep.limits)?;
    let mut found = context.discover_routed()?;
    let (chosen, topology) = (args.sweep.filter.narrow(&mut found)?, found.topology);
    let (hidden, others): (Vec<_>, _) = found.problems.into_iter().partition(Problem::hides_peer);
    let unfinished = others.iter().filter(|problem| problem.is_cancelled());
    let unfinished: HashSet<Guid> = unfinished.map(|problem| problem.node).collect();
    let nodes = topology.nodes().filter(|&node| chosen.has(node)).count();
    let bar = context.progress("Reading the inventory", ANSWERS_PER_NODE * nodes);
    let mut rows = Vec::with_capacity(nodes);
    let survey = Survey::new(context.client()?).facts(|fact| COLUMNS.contains(&fact.name));
    let is_wanted = |place: Place| chosen.has(place.node());
    let mut barred = Barred::default();
    survey.stream(&topology, is_wanted, |place, reading| {
        barred.note(reading);
        let node = topology.node(place.node().id());
        rows.push(node_row(node, reading, &unfinished));
        ControlFlow::Continue(())
    })?;
    drop(bar);
    let unknown = hidden.iter().map(|problem| Row {
        error: Some(problem.describe(&topology)),
        ..Row::default()
    });
    rows.extend(unknown);
    let failed = rows.iter().filter(|row| row.error.is_some()).count();
    let headings = [
        "GUID",
        "LID",
        "DEVICE",
        "FIRMWARE",
        "SERIAL",
        "PART",
        "PSID",
        "DESCRIPTION",
    ];
    let palette = Palette::of(out);
    let add = |table: &mut Table, row: &Row| add_to_table(table, row, palette);
    print_rows(rows.iter(), format, out, (&headings, add), &COLUMNS)?;
    // On a terminal, the notes belong below the rows.
    out.flush()?;

    barred.tell(&hidden);
    let discovered = super::discover::report_problems(&others);
    Ok(Outcome::of_sweep(failed, rows.len(), "nodes").and(discovered))
}

/// Discovery was stopped before it knew all of the `unfinished` nodes.
fn node_row<'a>(node: Node<'a>, reading: &Reading, unfinished: &HashSet<Guid>) -> Row<'a> {
    let text = |name| Some(reading.facts.get(Fact::named(name)?)?.to_string());
    Row {
        guid: Some(node.guid()),
        lid: Some(node.lid().0),
        description: Some(node.description()),
        serial: reading.facts.serial().map(|serial| serial.to_string()),
        firmware: reading.facts.firmware().map(|version| version.to_string()),
        device_id: Some(node.device_id()),
        part_number: text("part_number"),
        psid: text("psid"),
        error: reading.errors().next().map(|error| match error.cause() {
            Cause::NoLid if unfinished.contains(&node.guid()) => {
                "cancelled before its LID was known".to_owned()
            }
            _ => error.to_string(),
        }),
    }
}

fn add_to_table(table: &mut Table, row: &Row, palette: Palette) {
    let error = row.error.as_ref().map_or(String::new(), |error| {
        format!("  {} {error}", palette.bad("error:"))
    });
    table.row(&[
        &OrDash(row.guid),
        &OrDash(row.lid),
        &OrDash(row.device_id.map(|id| format!("{id:#06x}"))),
        &OrDash(row.firmware.as_ref()),
        &OrDash(row.serial.as_ref()),
        &OrDash(row.part_number.as_ref()),
        &OrDash(row.psid.as_ref()),
        &format_args!("{}{error}", OrDash(row.description.as_ref())),
    ]);
}
