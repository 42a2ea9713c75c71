//! `madrigal routes`.

use std::ffi::OsString;
use std::io::{self, Write};
use std::mem::ManuallyDrop;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use madrigal::health::{Balance, LinkPaths, RouteReport, Routes};
use madrigal::snapshot::{Fact, Snapshot, Type};
use madrigal::topology::load_tables;
use serde::Serialize;

use super::check::print_findings;
use super::sweep_options::SweepOptions;
use crate::context::Context;
use crate::csv::Format;
use crate::outcome::Outcome;
use crate::output::{Output, note};
use crate::report::{columns, counted, verdict};
use crate::table::{Table, print_rows};

/// How many of the links on which a job's routes collide are shown.
const COLLISIONS_SHOWN: usize = 10;

/// Follow the forwarding tables between all hosts: reachability, hop counts, balance and credit loops
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  madrigal routes
  madrigal routes --hosts 'gpu[001-064]'          Where one job's routes collide
  madrigal routes monday.json --links --csv       The paths through every link
  madrigal routes opensm-subnet.lst --tables opensm.fdbs --one-lane

Exit status: 0 sound, 4 something is wrong, 3 a part could not be examined.")]
pub struct Args {
    /// A snapshot, or with --tables any file of a fabric [default: the live fabric]
    file: Option<OsString>,
    /// Take the tables from a dump by OpenSM, ibdiagnet or dump_fts
    #[arg(long, value_name = "DUMP", requires = "file")]
    tables: Option<PathBuf>,
    /// List the paths through each link between switches, the most first
    #[arg(long)]
    links: bool,
    /// Take all traffic to share one virtual lane, when looking for credit loops
    #[arg(long)]
    one_lane: bool,
    #[command(flatten)]
    sweep: SweepOptions,
}

#[derive(Serialize)]
struct Summary<'a> {
    complete: bool,
    #[serde(flatten)]
    report: &'a RouteReport,
    balance: Balance,
    /// Those of a job.
    #[serde(skip_serializing_if = "Option::is_none")]
    collisions: Option<Vec<&'a LinkPaths>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    links: Option<&'a [LinkPaths]>,
}

pub fn run(args: Args, context: &Context, out: &mut Output) -> Result<Outcome> {
    let (format, filter) = (args.sweep.csv.format(context)?, args.sweep.filter.filter());
    out.outlive_reader();
    // Freeing a large snapshot would take a tenth of the command's time.
    let snapshot = ManuallyDrop::new(tables(&args, context)?);
    let (topology, chosen) = (snapshot.topology(), filter.select(snapshot.topology())?);
    let is_whole = args.sweep.filter.warn_of_missing_hosts(topology);
    let report = Routes::default()
        .filter(filter)
        .one_lane(args.one_lane)
        .with_links()
        .run(&snapshot);
    let gap = snapshot
        .gaps()
        .iter()
        .find(|gap| gap.is_in_topology() && chosen.is_affected_by(topology, gap));
    let doubt = gap.map(|gap| snapshot.describe(gap)).or(report.doubt(true));
    let mut collisions = Vec::from_iter(report.links.iter().filter(|it| it.collisions > 1));
    collisions.sort_by_key(|it| std::cmp::Reverse(it.collisions));
    let summary = Summary {
        complete: doubt.is_none() && is_whole,
        report: &report,
        balance: Balance::of(&report.links),
        collisions: (!chosen.is_all()).then_some(collisions),
        links: args.links.then_some(&report.links),
    };
    if format != Format::Json && args.links {
        print_links(report.links.iter(), format, out)?;
        out.flush()?;
        report.findings.iter().for_each(note);
    } else {
        if format == Format::Text {
            print_summary(&summary, out)?;
        }
        print_findings(&summary, &report.findings, format, out)?;
    }
    if let Some(doubt) = doubt {
        note(format_args!(
            "a part could not be examined, such as {doubt}"
        ));
    }
    Ok(verdict(summary.complete, report.findings.len()))
}

fn tables(args: &Args, context: &Context) -> Result<Snapshot> {
    let is_needed = |fact: &Fact| {
        fact.name == "forwarding_table"
            || (!args.one_lane && matches!(fact.value_type, Type::Table(_)))
    };
    let Some(source) = &args.file else {
        context.watch(&args.sweep.limits)?;
        return context.survey(context.discover()?, |it| {
            it.filter(args.sweep.filter.filter()).facts(is_needed)
        });
    };
    let mut snapshot = context.load(source, None)?;
    if let Some(dump) = &args.tables {
        context.check_source(dump)?;
        let placed = snapshot.set_tables(&load_tables(dump)?);
        ensure!(
            placed != 0,
            "{} has the table of none of this fabric's switches",
            dump.display()
        );
    }
    ensure!(
        snapshot.has_tables(),
        "{} has no forwarding tables; give a dump of them with --tables",
        source.display()
    );
    Ok(snapshot)
}

fn print_summary(summary: &Summary, out: &mut Output) -> io::Result<()> {
    let (
        Summary {
            report, balance, ..
        },
        mut table,
    ) = (summary, Table::without_headings(2));
    table.row(&[&"pairs", &report.pairs]);
    table.row(&[&"unreachable", &report.unreachable]);
    table.row(&[&"looping", &report.looping]);
    if report.unexamined != 0 {
        table.row(&[&"unexamined", &report.unexamined]);
    }
    for (hops, pairs) in &report.hops {
        table.row(&[&counted(*hops, "hop"), pairs]);
    }
    if balance.links != 0 {
        let Balance {
            least,
            mean,
            most,
            idle,
            links,
            imbalance,
            ..
        } = balance;
        table.row(&[
            &"paths a link",
            &format!("{least} to {most}, and {mean} on average; {idle} of {links} carry none"),
        ]);
        table.row(&[&"imbalance", &imbalance]);
    }
    table.row(&[
        &"credit loop",
        &report
            .credit_loop
            .map_or("undecided", |it| if it { "yes" } else { "none" }),
    ]);
    let collisions = summary.collisions.as_deref();
    if let Some(collisions) = collisions {
        table.row(&[
            &"collisions",
            &format!("on {}", counted(collisions.len(), "link")),
        ]);
    }
    table.print(out)?;
    if let Some(collisions @ [_, ..]) = collisions {
        out.end_line()?;
        print_links(
            collisions.iter().copied().take(COLLISIONS_SHOWN),
            Format::Text,
            out,
        )?;
    }
    Ok(())
}

fn print_links<'a>(
    links: impl Iterator<Item = &'a LinkPaths>,
    format: Format,
    out: &mut Output,
) -> io::Result<()> {
    let add = |table: &mut Table, link: &LinkPaths| {
        let at = &link.location;
        let peer = format!(
            "{} port {}",
            at.peer_description.as_deref().unwrap_or("-"),
            at.peer_port.unwrap_or(0)
        );
        table.row(&[
            &at.description,
            &at.port.unwrap_or(0),
            &link.paths,
            &link.destinations,
            &link.collisions,
            &link.imbalance,
            &peer,
        ]);
    };
    let headings = [
        "SWITCH",
        "PORT",
        "PATHS",
        "LIDS",
        "COLLISIONS",
        "IMBALANCE",
        "TO",
    ];
    let fields = columns(&[], &["paths", "destinations", "collisions", "imbalance"]);
    print_rows(links, format, out, (&headings, add), &fields)
}
