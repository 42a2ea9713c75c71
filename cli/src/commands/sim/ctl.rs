//! `madrigal sim ctl`.

use anyhow::{Result, bail};
use madrigal::Simulator;
use madrigal::sim::ControlError;
use madrigal::topology::{NameMap, NodeName};
use serde_json::{Map, Value};

use crate::context::Context;
use crate::options::Fabric;
use crate::outcome::{Outcome, UsageError};
use crate::output::Output;

/// Change a running simulated fabric
#[derive(clap::Args)]
#[command(after_help = format!("\
COMMAND is one of:
{}
NODE is a LID, a GUID or a unique description.

Examples:
  madrigal --fabric /tmp/fabric sim ctl link-down leaf002 3
  madrigal --fabric /tmp/fabric sim ctl loss 5", Simulator::verbs()))]
pub struct Args {
    /// A command and its arguments
    #[arg(required = true, value_name = "COMMAND", allow_negative_numbers = true)]
    words: Vec<String>,
}

pub fn run(mut args: Args, context: &Context, out: &mut Output) -> Result<Outcome> {
    let Fabric::Daemon(socket) = context.fabric() else {
        let remedy = "sim ctl changes the fabric of a running `sim serve` or `sim run`; \
                      name its socket with --fabric or MADRIGAL_FABRIC";
        return Err(UsageError(remedy.into()).into());
    };
    context.options().check_no_simulator()?;
    unmap(&mut args.words, context.names())?;
    let reply = match Simulator::control_at(socket, &args.words) {
        Err(ControlError::Usage(cause)) => return Err(UsageError(cause).into()),
        reply => reply?,
    };
    if context.json() && !reply.is_empty() {
        out.json_line(&reply.lines().filter_map(field).collect::<Map<_, _>>())?;
    } else {
        out.put(reply);
    }
    Ok(Outcome::Done)
}

/// The simulator knows nothing of the map, so a mapped name in the place of a node becomes a GUID.
fn unmap(words: &mut [String], names: &NameMap) -> Result<()> {
    let nodes = if words[0] == "redirect" { 2 } else { 1 };
    let is_name = |word: &&mut String| matches!(NodeName::parse(word), NodeName::Description(_));
    for word in words.iter_mut().skip(1).take(nodes).filter(is_name) {
        match names.guids_named(word).collect::<Vec<_>>()[..] {
            [] => {}
            [guid] => *word = guid.to_string(),
            _ => bail!("the map gives several nodes the name {word:?}; name one by its GUID"),
        }
    }
    Ok(())
}

/// Reads a line of `name=number`.
fn field(line: &str) -> Option<(String, Value)> {
    let (name, value) = line.split_once('=')?;
    Some((name.into(), value.parse::<u64>().ok()?.into()))
}
