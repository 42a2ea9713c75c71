//! `madrigal discover`.

mod lists;
mod part;

use std::time::SystemTime;

use anyhow::Result;
use madrigal::health::Kind;
use madrigal::snapshot::{Cause, Selection};
use madrigal::sweep::{Discovery, Problem};
use madrigal::topology::Topology;

use super::sweep_options::SweepOptions;
use crate::context::Context;
use crate::outcome::{Outcome, UsageError};
use crate::output::{Output, note};
use crate::picture::Picture;
use crate::report::counted;
use crate::rules::RuleOptions;
use crate::{access, csv};

/// The most problems that standard error is given.
const PROBLEMS_SHOWN: usize = 100;

/// Find every node and cable, and print them as ibnetdiscover does, or draw them
#[derive(clap::Args)]
#[command(mut_group("rules", |group| group.requires("format")), after_help = "\
A picture marks what `madrigal check` finds, but for mixed firmware.

Examples:
  madrigal discover > fabric.topo
  madrigal discover --format html > fabric.html   With search and zoom
  madrigal discover --format svg --node leaf007   One switch and its neighbours
  madrigal discover --format slurm --match '^gpu' > topology.conf
  madrigal discover --csv > cables.csv
  madrigal discover --json | jq '.links[] | select(.width != \"4x\")'")]
pub struct Args {
    /// Draw a picture, or write Slurm's topology.conf
    #[arg(long, conflicts_with = "csv")]
    format: Option<Format>,
    #[command(flatten)]
    rules: RuleOptions,
    #[command(flatten)]
    sweep: SweepOptions,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Svg,
    Dot,
    Html,
    Slurm,
}

type Write = fn(&Picture, &mut Output) -> std::io::Result<()>;

pub fn run(args: Args, context: &Context, out: &mut Output) -> Result<Outcome> {
    let format = args.sweep.csv.format(context)?;
    match (args.format, format) {
        (None, _) | (Some(Format::Slurm), csv::Format::Text) => {
            context.watch_discovery(&args.sweep.limits)?
        }
        (Some(_), csv::Format::Text) => context.watch(&args.sweep.limits)?,
        (Some(_), _) => Err(UsageError("give only one of --format and --json".into()))?,
    }
    let mut found = context.discover()?;
    let chosen = args.sweep.filter.narrow(&mut found)?;
    let write: Option<Write> = match args.format {
        Some(Format::Svg) => Some(|picture, out| picture.write_svg(out)),
        Some(Format::Dot) => Some(|picture, out| picture.write_dot(out)),
        Some(Format::Html) => Some(|picture, out| picture.write_html(out)),
        Some(Format::Slurm) | None => None,
    };
    if let Some(write) = write {
        return draw(write, found, &chosen, &args, context, out);
    }
    access::note_loss(found.conditions);
    match format {
        csv::Format::Json => lists::print_json(&found, &chosen, out)?,
        csv::Format::Csv => lists::print_csv(&found.topology, &chosen, out)?,
        csv::Format::Text if args.format.is_some() => print_slurm(&found.topology, &chosen, out)?,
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

fn print_slurm(topology: &Topology, chosen: &Selection, out: &mut Output) -> Result<()> {
    let left_out = topology.write_slurm(|node| chosen.has(node), out)?;
    if let Some(first) = left_out.first() {
        let count = counted(left_out.len(), "adapter");
        note(format_args!(
            "warning: left out {count} with no host's name, such as {first}"
        ));
    }
    Ok(())
}

fn draw(
    write: Write,
    found: Discovery,
    chosen: &Selection,
    args: &Args,
    context: &Context,
    out: &mut Output,
) -> Result<Outcome> {
    let members = part::members(&found.topology, &args.sweep.filter, chosen);
    let check = args.rules.check(context)?.ignore(Kind::MIXED_FIRMWARE);
    let began = SystemTime::now();
    let (mut snapshot, report) =
        super::check::examine(check, &args.sweep.filter.filter(), found, context)?;
    snapshot.set_taken(began);
    let picture = Picture::new(&snapshot, &members, &report.findings);
    write(&picture, out)?;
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
