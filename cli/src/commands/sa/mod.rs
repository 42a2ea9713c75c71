//! `madrigal sa`.

mod find;
mod tables;

use anyhow::{Context as _, Result};
use madrigal::SaClient;

use crate::context::Context;
use crate::csv::CsvFlag;
use crate::options::number;
use crate::outcome::Outcome;
use crate::output::Output;
use crate::watch::Limits;
use find::Finder;
use tables::Printer;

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
    #[command(allow_missing_positional = true)]
    Path {
        /// The node that it starts at [default: the local port]
        from: Option<String>,
        /// The node that it leads to
        to: String,
    },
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
    let (find, print) = (Finder { sa: &sa, names }, Printer { format, out });
    match args.records {
        Records::Nodes(Scope { node: None }) => print.nodes(sa.nodes()?, names)?,
        Records::Nodes(Scope { node: Some(name) }) => print.nodes(find.node(&name)?, names)?,
        Records::Ports(Scope { node }) => print.ports(find.ports(node.as_deref())?)?,
        Records::Links(Scope { node }) => print.links(find.links(node.as_deref())?)?,
        Records::Path { from, to } => {
            let from = match from {
                Some(name) => find.lid(&name)?,
                None => context.port()?.query()?.lid,
            };
            let to = find.lid(&to)?;
            let none =
                || format!("the subnet administrator knows no path from LID {from} to LID {to}");
            print.path(sa.path(from, to)?.with_context(none)?)?;
        }
        Records::Services => print.services(sa.services()?)?,
    }
    Ok(Outcome::Done)
}
