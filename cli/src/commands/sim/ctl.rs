//! `madrigal sim ctl`.

use anyhow::Result;
use madrigal::Simulator;
use madrigal::sim::ControlError;
use serde_json::{Map, Value};

use crate::context::Context;
use crate::options::Fabric;
use crate::outcome::{Outcome, UsageError};
use crate::output::Output;

/// Change a running simulated fabric
#[derive(clap::Args)]
#[command(after_help = format!("Verbs:\n{}\nNODE is a LID, a GUID or a unique description.", Simulator::verbs()))]
pub struct Args {
    /// A verb and its arguments
    #[arg(required = true, value_name = "VERB", allow_negative_numbers = true)]
    words: Vec<String>,
}

pub fn run(args: Args, context: &Context, out: &mut Output) -> Result<Outcome> {
    let Fabric::Daemon(socket) = context.fabric() else {
        let remedy = "sim ctl changes the fabric of a running `sim serve` or `sim run`; \
                      name its socket with --fabric or MADRIGAL_FABRIC";
        return Err(UsageError(remedy.into()).into());
    };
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

/// Reads a line of `name=number`.
fn field(line: &str) -> Option<(String, Value)> {
    let (name, value) = line.split_once('=')?;
    Some((name.into(), value.parse::<u64>().ok()?.into()))
}
