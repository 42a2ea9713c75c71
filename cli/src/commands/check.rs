//! `madrigal check`.

use anyhow::Result;
use madrigal::health::{Check, Finding, Kind, Report, Severity, Threshold};
use madrigal::snapshot::{Place, Selection, Snapshot};

use super::sweep_options::SweepOptions;
use crate::color::Palette;
use crate::context::Context;
use crate::outcome::Outcome;
use crate::output::{Output, note};
use crate::report::{columns, counted, one_of, print_report, verdict};
use crate::table::Table;

/// Say what is wrong with the fabric, the worst first
#[derive(clap::Args)]
#[command(after_help = "\
By default a port may have 10 of each error of its own link, and 100 of each kind of dropped packet.

Examples:
  madrigal check
  madrigal check --threshold SymbolErrorCounter=0 --threshold PortXmitDiscards=off
  madrigal check --match '^rack12' --ignore mixed_firmware
  madrigal check --json | jq -r '.findings[] | select(.kind == \"degraded\") | .description'

Exit status: 0 healthy, 4 something is wrong, 3 a part could not be examined.")]
pub struct Args {
    /// The most that a counter may show, or `off`; `errors` names all error counters (may be repeated)
    #[arg(long, value_name = "NAME=N", value_delimiter = ',')]
    threshold: Vec<Threshold>,
    /// Leave out findings of these kinds
    #[arg(long, value_name = "KIND", value_delimiter = ',', value_parser = one_of(Kind::of_findings()))]
    ignore: Vec<Kind>,
    #[command(flatten)]
    sweep: SweepOptions,
}

pub fn run(args: Args, context: &Context, out: &mut Output) -> Result<Outcome> {
    let format = args.sweep.csv.format(context)?;
    out.outlive_reader();
    context.watch(&args.sweep.limits)?;
    let filter = args.sweep.filter.filter();
    let check = Check::default().filter(filter.clone());
    let check = args.threshold.into_iter().fold(check, Check::threshold);
    let check = args.ignore.into_iter().fold(check, Check::ignore);
    let snapshot = context.survey(context.discover()?, |survey| {
        survey
            .filter(filter.clone())
            .facts(|fact| check.needs(fact))
    })?;
    let report = check.run(&snapshot);

    let palette = Palette::of(out);
    let add = |table: &mut Table, finding: &Finding| {
        let severity = match finding.kind.severity() {
            severity @ Severity::Warning => palette.warning(severity.name()).to_string(),
            severity => palette.bad(severity.name()).to_string(),
        };
        let (place, message) = (finding.place(), palette.strong(&finding.message));
        table.row(&[
            &severity,
            &finding.kind,
            &format_args!("{place}: {message}"),
        ]);
    };
    let table = (&["SEVERITY", "KIND", "FINDING"][..], add);
    let figures = ["counter", "found", "expected", "message"];
    let fields = columns(&["severity", "kind"], &figures);
    print_report((&report, &report.findings), format, out, table, &fields)?;
    summarise(&snapshot, &filter.matching(snapshot.topology()), &report);
    Ok(verdict(report.complete, report.findings.len()))
}

fn summarise(snapshot: &Snapshot, chosen: &Selection, report: &Report) {
    let topology = snapshot.topology();
    let nodes = topology.nodes().filter(|&node| chosen.has(node)).count();
    let links = topology
        .links()
        .filter(|&(port, _)| Place::Port(port).touches(chosen));
    let size = format!(
        "{} and {}",
        counted(nodes, "node"),
        counted(links.count(), "link")
    );
    let found = counted(report.findings.len(), "finding");
    match (&report.unexamined, report.findings.len()) {
        (None, 0) => note(format_args!("healthy: {size}")),
        (None, _) => note(format_args!("{found} in {size}")),
        // The cause may lie outside the filter, or be of an ignored kind.
        (Some(gap), 0) => note(format_args!(
            "{found} in {size}; a part could not be examined, such as {gap}"
        )),
        (Some(_), _) => note(format_args!(
            "{found} in {size}; a part could not be examined"
        )),
    }
}
