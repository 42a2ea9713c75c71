//! `madrigal discover`.

mod lists;
mod part;

use anyhow::Result;
use madrigal::health::{Check, Kind, Threshold};
use madrigal::snapshot::{Cause, Selection};
use madrigal::sweep::{Discovery, Problem};

use super::sweep_options::SweepOptions;
use crate::context::Context;
use crate::outcome::{Outcome, UsageError};
use crate::output::{Output, note};
use crate::picture::Picture;
use crate::{access, csv};

/// The most problems that standard error is given.
const PROBLEMS_SHOWN: usize = 100;

/// Find every node and cable, and print them as ibnetdiscover does, or draw them
#[derive(clap::Args)]
#[command(after_help = "\
A picture marks what `madrigal check` finds, but for mixed firmware.

Examples:
  madrigal discover > fabric.topo
  madrigal discover --format html > fabric.html   With search and zoom
  madrigal discover --format svg --node leaf007   One switch and its neighbours
  madrigal discover --csv > cables.csv
  madrigal discover --json | jq '.links[] | select(.width != \"4x\")'")]
pub struct Args {
    /// Draw a picture
    #[arg(long, conflicts_with = "csv")]
    format: Option<Drawing>,
    /// For a picture, as for `check`
    #[arg(
        long,
        value_name = "NAME=N",
        value_delimiter = ',',
        requires = "format"
    )]
    threshold: Vec<Threshold>,
    #[command(flatten)]
    sweep: SweepOptions,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Drawing {
    Svg,
    Dot,
    Html,
}

pub fn run(args: Args, context: &Context, out: &mut Output) -> Result<Outcome> {
    let format = args.sweep.csv.format(context)?;
    match (args.format, format) {
        (None, _) => context.watch_discovery(&args.sweep.limits)?,
        (Some(_), csv::Format::Text) => context.watch(&args.sweep.limits)?,
        (Some(_), _) => Err(UsageError("give only one of --format and --json".into()))?,
    }
    let mut found = context.discover()?;
    let chosen = args.sweep.narrow(&mut found)?;
    if let Some(drawing) = args.format {
        return draw(drawing, found, &chosen, &args, context, out);
    }
    access::note_loss(found.conditions);
    match format {
        csv::Format::Json => lists::print_json(&found, &chosen, out)?,
        csv::Format::Csv => lists::print_csv(&found.topology, &chosen, out)?,
        csv::Format::Text if chosen.is_all() => found.topology.write_ibnetdiscover(&mut *out)?,
        csv::Format::Text => {
            let members = part::members(&found.topology, &args.sweep.filter, &chosen);
            let mut part = part::cut_out(&found.topology, &members)?;
            context.names().apply(&mut part);
            part.write_ibnetdiscover(&mut *out)?;
        }
    }
    Ok(report_problems(&found.problems))
}

fn draw(
    drawing: Drawing,
    found: Discovery,
    chosen: &Selection,
    args: &Args,
    context: &Context,
    out: &mut Output,
) -> Result<Outcome> {
    let members = part::members(&found.topology, &args.sweep.filter, chosen);
    let check = Check::default().ignore(Kind::MIXED_FIRMWARE);
    let check = args.threshold.iter().copied().fold(check, Check::threshold);
    let (snapshot, report) = super::check::examine(check, &args.sweep, found, context)?;
    let picture = Picture::new(snapshot.topology(), &members, &report.findings);
    match drawing {
        Drawing::Svg => picture.write_svg(out)?,
        Drawing::Dot => picture.write_dot(out)?,
        Drawing::Html => picture.write_html(out)?,
    }
    if report.complete {
        return Ok(Outcome::Done);
    }
    note("a part of the fabric could not be examined; `madrigal check` says which");
    Ok(Outcome::Partial)
}

/// Tells the user what a discovery missed, unless that is only for being cut short.
pub fn report_problems(problems: &[Problem]) -> Outcome {
    let is_barred = |it: &&Problem| matches!(it.excuse(), Some(Cause::Key | Cause::Partition));
    let mut barred = problems.iter().filter(is_barred);
    if let Some(first) = barred.next() {
        note(format_args!(
            "{first} (and so at {} more places)",
            barred.count()
        ));
        access::advise(first.excuse().cloned().into_iter());
    }
    let mut faults = problems
        .iter()
        .filter(|it| !it.is_cancelled() && !is_barred(it));
    faults.by_ref().take(PROBLEMS_SHOWN).for_each(note);
    if let more @ 1.. = faults.count() {
        note(format_args!(
            "and {more} more problems, which `discover --json` lists"
        ));
    }
    if problems.is_empty() {
        Outcome::Done
    } else {
        Outcome::Partial
    }
}
