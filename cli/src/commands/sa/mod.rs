//! `madrigal sa`.

mod find;
mod path;
mod tables;

use anyhow::Result;
use madrigal::{Lid, SaClient};

use crate::context::Context;
use crate::options::number;
use crate::outcome::Outcome;
use crate::output::Output;

/// Ask the subnet administrator for its records
#[derive(clap::Args)]
#[command(after_help = "\
NODE is a LID, a GUID or a unique description. The administrator looks it up, so no SMP is sent.

Examples:
  madrigal sa nodes --json
  madrigal sa ports 0x0002c90300a1b2c0
  madrigal sa path 17 42")]
pub struct Args {
    #[command(subcommand)]
    records: Records,
    /// The administrator's key, for a trusted query
    #[arg(long, global = true, value_name = "N", default_value = "0", value_parser = number::<u64>)]
    key: u64,
}

#[derive(clap::Subcommand)]
enum Records {
    /// A row for each switch and each port of an adapter
    Nodes(Scope),
    /// A row for each port, with its state and rate
    Ports(Scope),
    /// A row for each direction of each link that is up
    Links(Scope),
    /// The path between two ports
    Path(path::Args),
    /// A row for each registered service
    Services,
}

#[derive(clap::Args)]
struct Scope {
    /// Only this node's
    node: Option<String>,
}

impl Scope {
    /// The LIDs to ask for in turn, where `None` asks for all.
    fn lids(&self, sa: &SaClient) -> Result<Vec<Option<Lid>>> {
        Ok(match &self.node {
            None => vec![None],
            Some(name) => find::node(sa, name)?
                .iter()
                .map(|port| Some(port.lid()))
                .collect(),
        })
    }
}

/// A client of the administrator, after checking that the local port can reach one.
pub fn connect(context: &Context) -> Result<SaClient> {
    context.port()?.check_routed()?;
    Ok(SaClient::new(context.client()?)?)
}

pub fn run(args: Args, context: &Context, out: &mut Output) -> Result<Outcome> {
    let sa = connect(context)?.with_key(args.key);
    let json = context.json();
    match args.records {
        Records::Nodes(Scope { node: None }) => tables::nodes(sa.nodes()?, json, out)?,
        Records::Nodes(Scope { node: Some(name) }) => {
            tables::nodes(find::node(&sa, &name)?, json, out)?
        }
        Records::Ports(scope) => tables::ports(find::ports(&sa, &scope.lids(&sa)?)?, json, out)?,
        Records::Links(scope) => tables::links(find::links(&sa, &scope.lids(&sa)?)?, json, out)?,
        Records::Path(ends) => path::run(&ends, &sa, context, out)?,
        Records::Services => tables::services(sa.services()?, json, out)?,
    }
    Ok(Outcome::Done)
}
