//! `madrigal diff`.

use std::ffi::OsString;

use anyhow::Result;
use madrigal::health::{Change, Comparison, Diff, Kind};
use madrigal::topology::Columns;

use super::sweep_options::SweepOptions;
use crate::color::Palette;
use crate::context::Context;
use crate::outcome::Outcome;
use crate::output::{Output, note};
use crate::report::{columns, counted, one_of, print_report, verdict};
use crate::table::Table;

/// Say what has changed since a snapshot, or where the fabric departs from its plan
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  madrigal diff monday.json                       Against the live fabric
  madrigal diff monday.json friday.json
  madrigal diff cabling.xlsx                      A plan needs no GUIDs
  madrigal diff plan.csv --columns Von,Buchse,Nach,Buchse
  iblinkinfo | madrigal diff monday.json -
  madrigal diff monday.json --ignore errors_grown --json

Exit status: 0 no change, 4 something has changed, 3 a part could not be compared.")]
pub struct Args {
    /// A snapshot, a topology file, a dump or a cabling plan; - is standard input
    old: OsString,
    /// Another [default: the live fabric]
    new: Option<OsString>,
    /// The headings of a plan's columns, if they are unusual
    #[arg(long, value_name = "DEVICE,PORT,DEVICE,PORT")]
    columns: Option<Columns>,
    /// Leave out changes of these kinds
    #[arg(long, value_name = "KIND", value_delimiter = ',', value_parser = one_of(Kind::of_changes()))]
    ignore: Vec<Kind>,
    #[command(flatten)]
    sweep: SweepOptions,
}

pub fn run(args: Args, context: &Context, out: &mut Output) -> Result<Outcome> {
    let format = args.sweep.csv.format(context)?;
    out.outlive_reader();
    let old = context.load(&args.old, args.columns.as_ref())?;
    let new = match &args.new {
        Some(source) => context.load(source, args.columns.as_ref())?,
        // A plan has nothing but a topology to compare.
        None if old.is_plan() => {
            context.watch_discovery(&args.sweep.limits)?;
            context.discover()?.into()
        }
        None => {
            context.watch(&args.sweep.limits)?;
            context.survey(context.discover()?, |all| all)?
        }
    };
    // A node may be in either fabric alone.
    let filter = args.sweep.filter.filter();
    (filter.select(new.topology())).or_else(|_| filter.select(old.topology()))?;
    let diff = args.ignore.into_iter().fold(Diff::default(), Diff::ignore);
    let comparison = diff.filter(filter).run(&old, &new);

    let (palette, changes) = (Palette::of(out), &comparison.changes);
    let add = |table: &mut Table, change: &Change| {
        let (place, message) = (change.place(), palette.strong(&change.message));
        let kind = palette.warning(change.kind);
        table.row(&[&kind, &format_args!("{place}: {message}")]);
    };
    let table = (&["KIND", "CHANGE"][..], add);
    let fields = columns(&["kind"], &["counter", "old", "new", "message"]);
    print_report((&comparison, changes), format, out, table, &fields)?;
    note_limits(&comparison);
    let doubt = match (comparison.complete, comparison.common_gaps) {
        (true, _) => "",
        (false, 0) => "; a part could not be compared",
        _ => "; a part could not be compared, since it could be read in neither",
    };
    note(format_args!("{}{doubt}", counted(changes.len(), "change")));
    Ok(verdict(comparison.complete, changes.len()))
}

/// Says what the comparison with a plan could not vouch for.
fn note_limits(comparison: &Comparison) {
    const ROWS_SHOWN: usize = 20;
    if let count @ 1.. = comparison.matched_by_place {
        let nodes = counted(count, "node");
        note(format_args!(
            "{nodes} matched only by place, so a swap among them would not show"
        ));
    }
    if let count @ 1.. = comparison.unplaced.len() {
        note(format_args!(
            "{} of the plan could not be placed:",
            counted(count, "row")
        ));
        comparison.unplaced.iter().take(ROWS_SHOWN).for_each(note);
        if count > ROWS_SHOWN {
            note(format_args!(
                "and {} more, which --json lists",
                count - ROWS_SHOWN
            ));
        }
    }
}
