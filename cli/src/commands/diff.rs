//! `madrigal diff`.

use std::ffi::{OsStr, OsString};
use std::io;

use anyhow::Result;
use madrigal_snapshot::{Snapshot, Source};
use serde::Serialize;

use super::sweep_options::SweepOptions;
use crate::changes::{self, Change, Detail, Kind, Side};
use crate::color::Palette;
use crate::context::Context;
use crate::csv::Format;
use crate::outcome::Outcome;
use crate::output::{Output, note};
use crate::report::{PlaceFields, columns, counted, print_report, value_name, verdict};
use crate::survey;
use crate::table::Table;
use crate::watch::Limits;

/// Say what has changed since a snapshot, or where the fabric departs from its plan
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  madrigal diff monday.json                       Against the live fabric
  madrigal diff monday.json friday.json
  madrigal diff plan.topo                         A plan needs no real GUIDs
  madrigal diff monday.json --ignore errors_grown --json

Exit status: 0 no change, 4 something has changed, 3 a part could not be compared.")]
pub struct Args {
    /// A snapshot or a topology file
    old: OsString,
    /// Another [default: the live fabric]
    new: Option<OsString>,
    /// Leave out changes of these kinds
    #[arg(long, value_name = "KIND", value_delimiter = ',')]
    ignore: Vec<Kind>,
    #[command(flatten)]
    sweep: SweepOptions,
}

#[derive(Serialize)]
struct Report<'a> {
    complete: bool,
    changes: Vec<Row<'a>>,
}

#[derive(Serialize)]
struct Row<'a> {
    kind: String,
    #[serde(flatten)]
    place: PlaceFields<'a>,
    #[serde(flatten)]
    detail: &'a Detail,
    message: &'a str,
    #[serde(skip)]
    change: &'a Change<'a>,
}

pub fn run(args: Args, context: &Context, out: &mut Output) -> Result<Outcome> {
    let format = args.sweep.csv.format(context)?;
    out.outlive_reader();
    let (old, old_is_plan) = load(&args.old, context)?;
    let (new, new_is_plan) = match &args.new {
        Some(source) => load(source, context)?,
        None => (live(context, &args.sweep.limits, old_is_plan)?, false),
    };
    // A node may be in either fabric alone.
    let filter = &args.sweep.filter;
    (filter.select(new.topology())).or_else(|_| filter.select(old.topology()))?;
    let side = |snapshot, is_plan| Side::new(snapshot, is_plan, filter);
    let (old, new) = (side(&old, old_is_plan), side(&new, new_is_plan));

    let mut comparison = changes::compare(&old, &new);
    comparison
        .changes
        .retain(|change| !args.ignore.contains(&change.kind));
    let (changes, complete) = (&comparison.changes, comparison.fresh_gaps == 0);
    let rows = changes.iter().map(row).collect();
    print(
        Report {
            complete,
            changes: rows,
        },
        format,
        out,
    )?;
    let doubt = match (comparison.fresh_gaps, comparison.lasting_gaps) {
        (0, 0) => "",
        (0, _) => "; a part could be read in neither",
        _ => "; a part could not be compared",
    };
    note(format_args!("{}{doubt}", counted(changes.len(), "change")));
    Ok(verdict(complete, changes.len()))
}

/// With whether it is a topology alone.
fn load(source: &OsStr, context: &Context) -> Result<(Snapshot, bool)> {
    context.check_source(source)?;
    let (mut snapshot, is_plan) = match madrigal_snapshot::open(source)? {
        Source::Snapshot(snapshot) => (snapshot, false),
        Source::Topology(loaded) => {
            for warning in &loaded.warnings {
                note(format_args!("warning: {warning}"));
            }
            (Snapshot::new(loaded.topology), true)
        }
    };
    context.names().apply(snapshot.topology_mut());
    Ok((snapshot, is_plan))
}

fn live(context: &Context, limits: &Limits, topology_alone: bool) -> Result<Snapshot> {
    if topology_alone {
        context.watch_discovery(limits)?;
        return Ok(survey::outline(context.discover()?));
    }
    context.watch(limits)?;
    survey::whole(context.discover()?, context)
}

fn row<'a>(change: &'a Change<'a>) -> Row<'a> {
    Row {
        kind: value_name(&change.kind),
        place: change.place.fields(),
        detail: &change.detail,
        message: &change.message,
        change,
    }
}

fn print(report: Report, format: Format, out: &mut Output) -> io::Result<()> {
    let palette = Palette::of(out);
    let add = |table: &mut Table, row: &Row| {
        let (place, message) = (row.change.place, palette.strong(row.message));
        table.row(&[
            &palette.warning(&row.kind),
            &format_args!("{place}: {message}"),
        ]);
    };
    let fields = columns(&["kind"], &["counter", "old", "new", "message"]);
    print_report(
        (&report, &report.changes),
        format,
        out,
        (&["KIND", "CHANGE"], add),
        &fields,
    )
}
