//! `madrigal check`.

use std::ffi::OsString;
use std::io;
use std::time::Duration;

use anyhow::Result;
use madrigal::Device;
use madrigal::health::{Check, Finding, Report, Severity};
use madrigal::snapshot::{Filter, Place, Probe, Snapshot, Survey, local_ports};
use madrigal::sweep::Discovery;
use madrigal::topology::{NodeName, Topology};
use madrigal::wire::PortState;

use super::sweep_options::SweepOptions;
use crate::color::Palette;
use crate::context::Context;
use crate::csv::Format;
use crate::outcome::Outcome;
use crate::output::{Output, note};
use crate::report::{columns, counted, print_report, verdict};
use crate::rules::RuleOptions;
use crate::table::Table;
use crate::watch::Limits;

/// The time between the two samples of the ports that have errors.
const PAUSE: Duration = Duration::from_secs(1);

/// Say what is wrong with the fabric, the worst first
#[derive(clap::Args)]
#[command(after_help = "\
By default a port may have 10 of each error of its own link, and 100 of each kind of dropped packet.

Examples:
  madrigal check
  madrigal check --baseline monday.json           Only what has gone wrong since
  madrigal check --hosts 'gpu[001-064]'           One job's hosts and links
  madrigal check fabric.topo                      A file, as it stands
  madrigal check --local --expect-ports 8 --expect-rate 4xNDR
  madrigal check --threshold SymbolErrorCounter=0 --threshold PortXmitDiscards=off
  madrigal check --json | jq -r '.findings[] | select(.kind == \"degraded\") | .description'

Exit status: 0 healthy, 4 something is wrong, 3 a part could not be examined.")]
pub struct Args {
    /// A snapshot, a topology file, a dump or a plan; - is standard input [default: the live fabric]
    file: Option<OsString>,
    /// Judge errors and lost links by what has happened since this snapshot
    #[arg(long, value_name = "SNAPSHOT")]
    baseline: Option<OsString>,
    /// Leave the forwarding tables unread
    #[arg(long, value_name = "PART", value_parser = ["routes"])]
    skip: Option<String>,
    /// Take all traffic to share one virtual lane, when looking for credit loops
    #[arg(long)]
    one_lane: bool,
    /// Judge only this host's own ports, from sysfs: it needs no rights, and sends no MAD
    #[arg(long, conflicts_with_all = ["file", "skip", "one_lane", "FilterOptions"])]
    local: bool,
    /// With --local, the fewest Active ports that the host should have [default: 1]
    #[arg(long, value_name = "N", requires = "local")]
    expect_ports: Option<usize>,
    #[command(flatten)]
    rules: RuleOptions,
    #[command(flatten)]
    sweep: SweepOptions,
}

pub fn run(args: Args, context: &Context, out: &mut Output) -> Result<Outcome> {
    let (format, filter) = (args.sweep.csv.format(context)?, args.sweep.filter.filter());
    out.outlive_reader();
    let mut check = args
        .rules
        .check(context)?
        .one_lane(args.one_lane)
        .filter(filter.clone());
    if args.skip.is_some() {
        check = check.skip_routes();
    }
    if let Some(source) = &args.baseline {
        check = check.baseline(context.load(source, None)?);
    }
    if args.local {
        let host = local_ports(&local_devices(context)?)?;
        let report = check.run_local(&host, args.expect_ports.unwrap_or(1));
        print_findings(&report, &report.findings, format, out)?;
        let ports = host
            .places()
            .filter(|&it| host.facts(it).state() == Some(PortState::Active));
        conclude(
            &report,
            &format!(
                "{} with {}",
                counted(host.topology().node_count(), "adapter"),
                counted(ports.count(), "Active port")
            ),
        );
        return Ok(verdict(report.complete, report.findings.len()));
    }
    let (snapshot, report) = match &args.file {
        Some(source) => {
            let snapshot = context.load(source, None)?;
            filter.select(snapshot.topology())?;
            let report = check.as_it_stands().run(&snapshot);
            (snapshot, report)
        }
        None => live(check, &args.sweep.limits, &filter, context)?,
    };
    print_findings(&report, &report.findings, format, out)?;
    summarise(snapshot.topology(), &filter, &report);
    Ok(verdict(report.complete, report.findings.len()))
}

/// All of them, unless `--device` names one. That of `ibdiag.conf` is only the way into the fabric.
fn local_devices(context: &Context) -> Result<Vec<Device>> {
    let provider = context.provider()?;
    let open = |name: &str| match NodeName::parse(name) {
        NodeName::Guid(guid) => provider.open_device(guid),
        _ => provider.open_named(name),
    };
    Ok(match &context.options().device {
        Some(name) => vec![open(name)?],
        None => provider.open_all()?,
    })
}

fn live(
    check: Check,
    limits: &Limits,
    filter: &Filter,
    context: &Context,
) -> Result<(Snapshot, Report)> {
    context.watch(limits)?;
    // Behind a port that is down there is nothing for a filter to find.
    let filter = if context.accept_down_port()? {
        &Filter::default()
    } else {
        filter
    };
    examine(check, filter, context.discover()?, context)
}

/// Reads what `check` needs of the nodes that pass the filter, and judges them.
pub fn examine(
    check: Check,
    filter: &Filter,
    found: Discovery,
    context: &Context,
) -> Result<(Snapshot, Report)> {
    let mut check = check.filter(filter.clone());
    let snapshot = context.survey(found, |it| {
        it.filter(filter.clone()).facts(|it| check.uses(it))
    })?;
    if let Some(sample) = Survey::new(context.client()?).resample(&snapshot, PAUSE)? {
        check = check.second_sample(sample);
    }
    let report = check.run(&snapshot);
    Ok((snapshot, report))
}

/// Prints the `whole` report as JSON, or else its `findings`.
pub fn print_findings(
    whole: &impl serde::Serialize,
    findings: &[Finding],
    format: Format,
    out: &mut Output,
) -> io::Result<()> {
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
    let fields = columns(
        &["severity", "kind"],
        &["counter", "found", "expected", "message"],
    );
    print_report((whole, findings), format, out, table, &fields)
}

fn summarise(topology: &Topology, filter: &Filter, report: &Report) {
    let chosen = filter.matching(topology);
    let nodes = topology.nodes().filter(|&node| chosen.has(node)).count();
    let links = topology.links().map(|(port, _)| Place::Port(port));
    let links = links.filter(|link| link.touches(&chosen)).count();
    let size = format!("{} and {}", counted(nodes, "node"), counted(links, "link"));
    conclude(report, &size);
}

/// The last line, about a fabric or a host of this `size`.
fn conclude(report: &Report, size: &str) {
    let mut line = match report.findings.len() {
        0 if report.complete => format!("healthy: {size}"),
        count => format!("{} in {size}", counted(count, "finding")),
    };
    if report.accepted != 0 {
        line += &format!(", besides {} accepted", report.accepted);
    }
    // The cause may be no finding, lie outside the filter, or be of an ignored kind.
    if let Some(gap) = &report.unexamined {
        line += &format!("; a part could not be examined, such as {gap}");
    }
    if !report.not_covered.is_empty() {
        let noun = |name: &String| match Probe::named(name) {
            Some(probe) if name != "routes" => probe.noun.into(),
            _ => name.replace('_', " "),
        };
        line += &format!(
            "; not covered: {}",
            Vec::from_iter(report.not_covered.iter().map(noun)).join(", ")
        );
    }
    note(line);
}
