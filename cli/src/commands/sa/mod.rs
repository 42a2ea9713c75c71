//! `madrigal sa`.

mod find;
mod path;
mod tables;

use anyhow::Result;
use madrigal::topology::NameMap;
use madrigal::{Lid, SaClient};

use crate::context::Context;
use crate::csv::CsvFlag;
use crate::options::number;
use crate::outcome::Outcome;
use crate::output::Output;
use crate::watch::Limits;

/// Ask the subnet administrator for its records
#[derive(clap::Args)]
#[command(after_help = "\
NODE is a LID, a GUID or a unique description. The administrator looks it up, so no SMP is sent.

Examples:
  madrigal sa nodes --csv
  madrigal sa ports 0x0002c90300a1b2c0
  madrigal sa path 17 42")]
#[command(mut_args(|option| option.global(true)))]
pub struct Args {
    #[command(subcommand)]
    records: Records,
    /// The administrator's key, for a trusted query
    #[arg(long, value_name = "N", default_value = "0", value_parser = number::<u64>)]
    key: u64,
    #[command(flatten)]
    csv: CsvFlag,
    #[command(flatten)]
    limits: Limits,
}

#[derive(clap::Subcommand)]
enum Records {
    /// A row for each switch and each port of an adapter
    #[command(after_help = "\
Examples:
  madrigal sa nodes
  madrigal sa nodes leaf002 --json")]
    Nodes(Scope),
    /// A row for each port, with its state and rate
    #[command(after_help = "\
Examples:
  madrigal sa ports leaf002
  madrigal sa ports --csv > ports.csv")]
    Ports(Scope),
    /// A row for each direction of each link that is up
    #[command(after_help = "\
Examples:
  madrigal sa links 17
  madrigal sa links --json | wc -l")]
    Links(Scope),
    /// The path between two ports
    #[command(after_help = "\
Examples:
  madrigal sa path 42
  madrigal sa path 'host00017 HCA-1' 42 --json")]
    Path(path::Args),
    /// A row for each registered service
    #[command(after_help = "\
Examples:
  madrigal sa services
  madrigal sa services --key 1 --json")]
    Services,
}

#[derive(clap::Args)]
struct Scope {
    /// Only this node's
    node: Option<String>,
}

impl Scope {
    /// The LIDs to ask for in turn, where `None` asks for all.
    fn lids(&self, sa: &SaClient, names: &NameMap) -> Result<Vec<Option<Lid>>> {
        Ok(match &self.node {
            None => vec![None],
            Some(name) => find::node(sa, names, name)?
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
    let (format, names) = (args.csv.format(context)?, context.names());
    context.watch(&args.limits)?;
    let sa = connect(context)?.with_key(args.key);
    let _bar = context.progress("Asking the subnet administrator", 0);
    match args.records {
        Records::Nodes(Scope { node: None }) => tables::nodes(sa.nodes()?, names, format, out)?,
        Records::Nodes(Scope { node: Some(name) }) => {
            tables::nodes(find::node(&sa, names, &name)?, names, format, out)?
        }
        Records::Ports(scope) => {
            tables::ports(find::ports(&sa, &scope.lids(&sa, names)?)?, format, out)?
        }
        Records::Links(scope) => {
            tables::links(find::links(&sa, &scope.lids(&sa, names)?)?, format, out)?
        }
        Records::Path(ends) => path::run(&ends, &sa, context, format, out)?,
        Records::Services => tables::services(sa.services()?, format, out)?,
    }
    Ok(Outcome::Done)
}
