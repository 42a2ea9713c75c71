//! `madrigal check`.

use anyhow::Result;
use madrigal::health::{Check, Finding, Kind, Report, Severity, Threshold};
use madrigal::snapshot::{Filter, Place, Snapshot};
use madrigal::sweep::Discovery;
use madrigal::topology::Topology;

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
    let check = args
        .ignore
        .into_iter()
        .fold(Check::default(), Check::ignore);
    let check = args.threshold.into_iter().fold(check, Check::threshold);
    let (snapshot, report) = examine(check, &args.sweep, context.discover()?, context)?;

    let palette = Palette::of(out);
    let add = |table: &mut Table, finding: &Finding| {
        let severity = match finding.kind.severity() {
            severity @ Severity::Warning => palette.warning(severity.name()).to_string(),
            severity => palette.bad(severity.name()).to_string(),
        };
        let (place, message) = (finding.place(), palette.strong(&finding.message));
        table.row(&[&severity, &finding.kind, &format!("{place}: {message}")]);
    };
    let table = (&["SEVERITY", "KIND", "FINDING"][..], add);
    let figures = ["counter", "found", "expected", "message"];
    let fields = columns(&["severity", "kind"], &figures);
    print_report((&report, &report.findings), format, out, table, &fields)?;
    summarise(snapshot.topology(), &args.sweep.filter.filter(), &report);
    Ok(verdict(report.complete, report.findings.len()))
}

/// Reads what `check` needs of the nodes that pass the filter, and judges them.
pub fn examine(
    check: Check,
    sweep: &SweepOptions,
    found: Discovery,
    context: &Context,
) -> Result<(Snapshot, Report)> {
    let filter = sweep.filter.filter();
    let check = check.filter(filter.clone());
    let snapshot = context.survey(found, |it| it.filter(filter).facts(|it| check.uses(it)))?;
    let report = check.run(&snapshot);
    Ok((snapshot, report))
}

fn summarise(topology: &Topology, filter: &Filter, report: &Report) {
    let chosen = filter.matching(topology);
    let nodes = topology.nodes().filter(|&node| chosen.has(node)).count();
    let links = topology.links().map(|(port, _)| Place::Port(port));
    let links = links.filter(|link| link.touches(&chosen)).count();
    let size = format!("{} and {}", counted(nodes, "node"), counted(links, "link"));
    let found = counted(report.findings.len(), "finding");
    let doubt = "a part could not be examined";
    note(match (&report.unexamined, report.findings.len()) {
        (None, 0) => format!("healthy: {size}"),
        (None, _) => format!("{found} in {size}"),
        // The cause may be no finding, lie outside the filter, or be of an ignored kind.
        (Some(gap), _) => format!("{found} in {size}; {doubt}, such as {gap}"),
    });
}
