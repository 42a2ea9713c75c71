//! `madrigal counters reset`.

use std::ops::ControlFlow;

use anyhow::Result;
use madrigal::snapshot::{Place, Survey};
use madrigal::sweep::reset_errors;
use madrigal::{Counter, CounterSet, PerfClient};
use serde_json::json;

use super::one_node::act;
use crate::confirm::Consent;
use crate::context::Context;
use crate::filter::FilterOptions;
use crate::options::number;
use crate::outcome::Outcome;
use crate::output::{Output, note};
use crate::report::counted;

/// Set the named counters of one port to zero, or the error counters of all
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  madrigal counters reset 7 1 SymbolErrorCounter LinkDownedCounter
  madrigal counters reset leaf002 255 PortXmitWait --yes
  madrigal counters reset --all --match '^rack12'")]
pub struct Args {
    /// A LID, a GUID or a unique description; on RoCE, a GID
    #[arg(required_unless_present = "all")]
    node: Option<String>,
    /// The node's port; 255 is all its ports, if it offers that
    #[arg(value_name = "PORT", value_parser = number::<u8>, required_unless_present = "all")]
    number: Option<u8>,
    /// The counters, by the names that `counters` prints
    #[arg(value_name = "NAME", required_unless_present = "all")]
    counters: Vec<Counter>,
    /// Clear the error counters of every port that passes the filters, down ports too
    #[arg(long, conflicts_with = "node")]
    pub all: bool,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    pub filter: FilterOptions,
}

pub fn run(args: Args, context: &Context, out: &mut Output) -> Result<Outcome> {
    let (Some(name), Some(port)) = (&args.node, args.number) else {
        return reset_all(&args, context, out);
    };
    let counters = CounterSet::from_iter(args.counters);
    let names: Vec<&str> = counters.iter().map(Counter::name).collect();
    let list = names.join(", ");
    act(context, out, name, json!({"port": port}), |node, line| {
        let change = |name: &str| format!("Reset {list} of {name} port {port}");
        args.consent.ask(context, name, node, change)?;
        PerfClient::new(context.client()?).reset(node, port, counters)?;
        line["reset"] = names.into();
        Ok(format!("{node} port {port}: reset {list}"))
    })
}

/// Only the ports that have errors are written to, and what they had is printed, so it is not lost.
fn reset_all(args: &Args, context: &Context, out: &mut Output) -> Result<Outcome> {
    let mut found = context.discover_routed()?;
    let (chosen, topology) = (args.filter.narrow(&mut found)?, &found.topology);
    let (mut troubled, mut failures, mut ports) = (Vec::new(), Vec::new(), 0);
    let survey = Survey::new(context.client()?).facts(|fact| fact.counter.is_some());
    let is_wanted = |place: Place| place.port().is_some_and(|it| chosen.has_port(it));
    survey.stream(topology, is_wanted, |place, reading| {
        ports += 1;
        let (id, errors) = (
            place.port().map(|it| it.id()),
            Vec::from_iter(reading.facts.errors()),
        );
        match reading.errors().next() {
            Some(error) => failures.extend(id.zip(Some(error.clone()))),
            None => troubled.extend(id.zip(Some(errors)).filter(|it| !it.1.is_empty())),
        }
        ControlFlow::Continue(())
    })?;
    if !troubled.is_empty() {
        args.consent.confirm(
            context,
            &format!(
                "Reset the error counters of {}",
                counted(troubled.len(), "port")
            ),
        )?;
        let ids = Vec::from_iter(troubled.iter().map(|it| it.0));
        let failed = reset_errors(context.client()?, topology, &ids)?;
        let failed_ids = std::collections::BTreeSet::from_iter(failed.iter().map(|it| it.0));
        troubled.retain(|it| !failed_ids.contains(&it.0));
        failures.extend(failed);
    }
    let cleared = troubled.iter().map(|(id, errors)| {
        let words = errors
            .iter()
            .map(|(counter, count)| format!(" {counter}={count}"));
        let counts = serde_json::Map::from_iter(
            errors
                .iter()
                .map(|(counter, count)| (counter.name().into(), json!(count))),
        );
        (
            *id,
            "reset",
            counts.into(),
            format!("reset{}", String::from_iter(words)),
        )
    });
    let failed = failures.iter().map(|(id, error)| {
        (
            *id,
            "error",
            json!(error.to_string()),
            format!("error: {error}"),
        )
    });
    for (id, key, value, words) in cleared.chain(failed) {
        let port = topology.port(id);
        match context.json() {
            true => out.json_line(&json!({"guid": port.node().guid(), "description": port.node().description(), "lid": port.lid().0, "port": port.number(), key: value}))?,
            false => out.put(format!("{port}: {words}")).end_line()?,
        }
    }
    std::io::Write::flush(out)?;
    note(format_args!(
        "reset the errors of {} of {}",
        troubled.len(),
        counted(ports, "port")
    ));
    let discovered = super::discover::report_problems(&found.problems);
    Ok(Outcome::of_sweep(failures.len(), ports, "ports").and(discovered))
}
