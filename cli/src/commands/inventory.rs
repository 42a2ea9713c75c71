//! `madrigal inventory`.

use std::borrow::Cow;

use anyhow::Result;
use madrigal::Guid;
use madrigal::sweep::{self, InventoryRow, Problem};
use madrigal::topology::Topology;
use madrigal::wire::FirmwareVersion;
use serde::Serialize;

use crate::context::Context;
use crate::outcome::Outcome;
use crate::output::{Output, Text};
use crate::table::{OrDash, Table};

/// Read every node's serial number and firmware version
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  madrigal inventory
  madrigal inventory --json | jq -r .firmware | sort | uniq -c")]
pub struct Args {}

#[derive(Default, Serialize)]
struct Row<'a> {
    guid: Option<Text<Guid>>,
    lid: Option<u16>,
    description: Option<Cow<'a, str>>,
    serial: Option<Cow<'a, str>>,
    firmware: Option<Text<FirmwareVersion>>,
    device_id: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

pub fn run(_: Args, context: &Context, out: &mut Output) -> Result<Outcome> {
    let found = context.discover_routed()?;
    let swept = sweep::inventory(context.client()?, &found.topology)?;
    let (hidden, others): (Vec<Problem>, _) =
        found.problems.into_iter().partition(Problem::hides_peer);
    let known = swept.iter().map(|row| node_row(&found.topology, row));
    let unknown = hidden.iter().map(|problem| Row {
        error: Some(problem.to_string()),
        ..Row::default()
    });

    let mut table = Table::new(&["GUID", "LID", "DEVICE", "FIRMWARE", "SERIAL", "DESCRIPTION"]);
    let mut failed = 0;
    for row in known.chain(unknown) {
        failed += usize::from(row.error.is_some());
        match context.json() {
            true => out.json_line(&row)?,
            false => add_to_table(&mut table, &row),
        }
    }
    if !context.json() {
        table.print(out)?;
    }
    let discovered = super::discover::report_problems(&others);
    Ok(Outcome::of_sweep(failed, swept.len() + hidden.len(), "nodes").and(discovered))
}

fn node_row<'a>(topology: &'a Topology, row: &'a InventoryRow) -> Row<'a> {
    let node = topology.node(row.node);
    Row {
        guid: Some(Text(node.guid())),
        lid: Some(node.lid().0),
        description: Some(node.description()),
        serial: row.serial.as_ref().map(|serial| serial.text()),
        firmware: row.firmware.map(Text),
        device_id: Some(node.device_id()),
        error: row.error.as_ref().map(ToString::to_string),
    }
}

fn add_to_table(table: &mut Table, row: &Row) {
    let error = row
        .error
        .as_ref()
        .map_or(String::new(), |error| format!("  error: {error}"));
    table.row(&[
        &OrDash(row.guid.as_ref().map(|guid| guid.0)),
        &OrDash(row.lid),
        &OrDash(row.device_id.map(|id| format!("{id:#06x}"))),
        &OrDash(row.firmware.as_ref().map(|firmware| firmware.0)),
        &OrDash(row.serial.as_ref()),
        &format_args!("{}{error}", OrDash(row.description.as_ref())),
    ]);
}
