//! `madrigal counters`.

mod printer;
mod rates;

use std::io::Write;
use std::ops::ControlFlow;
use std::time::Duration;

use anyhow::Result;
use madrigal::snapshot::{Period, Place, Survey};
use madrigal::sweep::Problem;
use madrigal::topology::Port;

use super::sweep_options::SweepOptions;
use crate::access::Barred;
use crate::color::Palette;
use crate::context::Context;
use crate::csv::Format;
use crate::monitor::{self, DiscoveryOptions};
use crate::options::duration;
use crate::outcome::{Outcome, UsageError};
use crate::output::{Output, note};
use crate::report::counted;
use printer::Printer;

/// Read the counters of every port, resetting none
#[derive(clap::Args)]
#[command(
    mut_group("discovery", |group| group.requires("watch")),
    after_help = "\
A port with no link has a row only if it has errors.
A row shows the traffic counters and every error counter that is not 0; --json shows them all.
Data is counted in words of 4 bytes. A `+` marks a counter that has stopped at its maximum.

Examples:
  madrigal counters | grep Error
  madrigal counters --json | jq 'select(.counters.LinkDownedCounter > 0)'
  madrigal counters --type switch --csv > ports.csv
  madrigal counters --watch --node leaf007         Its rates and new errors, every second"
)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    sweep: SweepOptions,
    /// Keep sweeping, and print each port's rates and new errors
    #[arg(long, conflicts_with = "deadline", help_heading = "Watching")]
    watch: bool,
    /// The time from one sweep to the next
    #[arg(long, value_name = "TIME", default_value = "1s", value_parser = duration, requires = "watch", help_heading = "Watching")]
    interval: Duration,
    /// End after so many intervals
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..), requires = "watch", help_heading = "Watching")]
    count: Option<u64>,
    #[command(flatten, next_help_heading = "Watching")]
    discovery: DiscoveryOptions,
}

#[derive(clap::Subcommand)]
enum Action {
    Reset(super::reset::Args),
}

pub fn run(args: Args, context: &Context, out: &mut Output) -> Result<Outcome> {
    let format = args.sweep.csv.format(context)?;
    if let Some(Action::Reset(mut reset)) = args.action {
        if args.watch || format == Format::Csv {
            return Err(UsageError("reset takes neither --watch nor --csv".into()).into());
        }
        reset.filter.add(args.sweep.filter);
        match (reset.all, args.sweep.limits.is_given()) {
            (true, true) => note("warning: reset ignores --deadline"),
            (false, has_deadline) if has_deadline || reset.filter.is_given() => {
                note("warning: reset acts on NODE, and ignores filters and --deadline")
            }
            _ => {}
        }
        return super::reset::run(reset, context, out);
    }
    if !args.watch {
        return sweep(&args, format, context, out);
    }
    let stop = monitor::stop_on_signal()?;
    let monitor = args.discovery.monitor(context, &args.sweep.filter)?;
    let monitor = monitor
        .interval(args.interval)
        .check(None)
        .stopped_by(&stop)
        .start()?;
    rates::stream(monitor, args.count, format, out)
}

fn sweep(args: &Args, format: Format, context: &Context, out: &mut Output) -> Result<Outcome> {
    context.watch(&args.sweep.limits)?;
    let mut found = context.discover_routed()?;
    let (chosen, topology) = (args.sweep.filter.narrow(&mut found)?, found.topology);
    let is_wanted = |port: Port| chosen.has_port(port);
    let mut printer = Printer::start(format, Palette::of(out), out)?;
    let (mut rows, mut failed, mut printed) = (0, 0, Ok(()));
    let (mut barred, mut unlinked) = (Barred::default(), Vec::new());
    // On a terminal the rows themselves show the progress.
    let bar = (!out.is_terminal()).then(|| {
        let ports = topology.nodes().flat_map(|node| node.ports());
        // Each node also says what it offers, and confirms who it is.
        let nodes = topology.nodes().filter(|&node| chosen.has(node)).count();
        let answers = ports
            .filter(|&port| is_wanted(port) && (port.has_link() || port.node().is_switch()))
            .count()
            + 2 * nodes;
        context.progress("Reading the counters", answers)
    });
    let survey = Survey::new(context.client()?).facts(|fact| fact.period() == Period::Always);
    let is_read = |place: Place| place.port().is_some_and(is_wanted);
    survey.stream(&topology, is_read, |place, reading| {
        // A port with no link has a row only if it has errors. Its node's other ports show a failure.
        if !place.subject().has_link && reading.facts.errors().next().is_none() {
            let is_failed = reading.errors().next().is_some();
            unlinked.extend(is_failed.then(|| place.node().id()));
            return ControlFlow::Continue(());
        }
        rows += 1;
        barred.note(reading);
        failed += usize::from(reading.errors().next().is_some());
        if let Some(port) = place.port() {
            printed = printer.row(port, reading, out);
        }
        if printed.is_ok() {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        }
    })?;
    drop(bar);
    printed?;

    let (hidden, others): (Vec<Problem>, _) =
        found.problems.into_iter().partition(Problem::hides_peer);
    for problem in &hidden {
        printer.unknown_port(problem.describe(&topology), out)?;
    }
    // On a terminal, the notes belong below the rows.
    out.flush()?;
    barred.tell(&hidden);
    let mut discovered = super::discover::report_problems(&others);
    if let Some(&first) = unlinked.first().filter(|_| failed == 0) {
        note(format_args!(
            "{} with no link could not be read, as at {}",
            counted(unlinked.len(), "port"),
            topology.node(first)
        ));
        discovered = Outcome::Partial;
    }
    Ok(Outcome::of_sweep(failed + hidden.len(), rows + hidden.len(), "ports").and(discovered))
}
