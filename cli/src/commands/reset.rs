//! `madrigal counters reset`.

use anyhow::Result;
use madrigal::{Counter, CounterSet, PerfClient};
use serde_json::json;

use super::one_node::act;
use crate::confirm::Consent;
use crate::context::Context;
use crate::options::number;
use crate::outcome::Outcome;
use crate::output::Output;

/// Set the named counters of one port to zero
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  madrigal counters reset 7 1 SymbolErrorCounter LinkDownedCounter
  madrigal counters reset leaf002 255 PortXmitWait --yes")]
pub struct Args {
    /// A LID, a GUID or a unique description; on RoCE, a GID
    node: String,
    /// The node's port; 255 is all its ports, if it offers that
    #[arg(value_name = "PORT", value_parser = number::<u8>)]
    number: u8,
    /// The counters, by the names that `counters` prints
    #[arg(value_name = "NAME", required = true)]
    counters: Vec<Counter>,
    #[command(flatten)]
    consent: Consent,
}

pub fn run(args: Args, context: &Context, out: &mut Output) -> Result<Outcome> {
    let counters = CounterSet::from_iter(args.counters);
    let names: Vec<&str> = counters.iter().map(Counter::name).collect();
    let (list, port) = (names.join(", "), args.number);
    let line = json!({"port": port});
    act(context, out, &args.node, line, |node, line| {
        let change = |name: &str| format!("Reset {list} of {name} port {port}");
        args.consent.ask(context, &args.node, node, change)?;
        PerfClient::new(context.client()?).reset(node, port, counters)?;
        line["reset"] = names.into();
        Ok(format!("{node} port {port}: reset {list}"))
    })
}
