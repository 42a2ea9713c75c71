//! The options that narrow a sweep to some of the nodes.

use anyhow::Result;
use madrigal::snapshot::{Filter, HostList, Selection};
use madrigal::sweep::Discovery;
use madrigal::topology::{Node, Topology};
use madrigal::wire::printable;
use regex_lite::Regex;

use crate::output::{note, type_name};
use crate::report::counted;

/// A node must pass each kind of option that is given, by any one of its values.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(about = None, long_about = None)]
pub struct FilterOptions {
    /// Only this node: a LID, a GUID, a description or a short name; a host's means all its adapters (may be repeated)
    #[arg(long = "node", value_name = "NODE", help_heading = "Filter")]
    only_nodes: Vec<String>,
    /// Only nodes of these types
    #[arg(long = "type", value_name = "TYPE", help_heading = "Filter", value_delimiter = ',', value_parser = ["switch", "ca", "router"])]
    only_types: Vec<String>,
    /// Only nodes whose description matches this regular expression (may be repeated)
    #[arg(long = "match", value_name = "REGEX", help_heading = "Filter", value_parser = Regex::new)]
    only_matches: Vec<Regex>,
    /// Only these hosts, such as gpu[001-016,020], and the links that their traffic to each other can cross
    #[arg(long = "hosts", value_name = "LIST", help_heading = "Filter")]
    only_hosts: Option<HostList>,
}

impl FilterOptions {
    pub fn is_given(&self) -> bool {
        self.only_nodes.len() + self.only_types.len() + self.only_matches.len() != 0
            || self.has_hosts()
    }

    pub fn has_hosts(&self) -> bool {
        self.only_hosts.is_some()
    }

    /// Takes in the options that stood before a subcommand.
    pub fn add(&mut self, outer: FilterOptions) {
        self.only_nodes.extend(outer.only_nodes);
        self.only_types.extend(outer.only_types);
        self.only_matches.extend(outer.only_matches);
        self.only_hosts = self.only_hosts.take().or(outer.only_hosts);
    }

    /// The nodes that pass. Only the problems that concern them are left in `found`.
    pub fn narrow(&self, found: &mut Discovery) -> Result<Selection> {
        let (topology, problems) = (&found.topology, &mut found.problems);
        let chosen = self.filter().select(topology)?;
        problems.retain(|problem| problem.concerns(topology, &chosen));
        self.warn_of_missing_hosts(topology);
        Ok(chosen)
    }

    /// True if `topology` has every host of `--hosts`.
    pub fn warn_of_missing_hosts(&self, topology: &Topology) -> bool {
        let filter = self.filter();
        let missing = filter.missing_hosts(topology);
        if let Some(first) = missing.first() {
            let (hosts, first) = (counted(missing.len(), "host"), printable(first.as_bytes()));
            note(format_args!(
                "warning: no adapter was found for {hosts} of the list, such as \"{first}\""
            ));
        }
        missing.is_empty()
    }

    /// Whether `--type` lets `node` pass.
    pub fn allows_type_of(&self, node: Node) -> bool {
        none_or_any(&self.only_types, |name| name == type_name(node.node_type()))
    }

    pub fn filter(&self) -> Filter {
        if !self.is_given() {
            return Filter::default();
        }
        let options = self.clone();
        self.only_hosts
            .iter()
            .cloned()
            .fold(Filter::default(), Filter::hosts)
            .nodes(&self.only_nodes)
            .passing(move |node| {
                let is_match = |pattern: &Regex| pattern.is_match(&node.description());
                options.allows_type_of(node) && none_or_any(&options.only_matches, is_match)
            })
    }
}

fn none_or_any<T>(values: &[T], passes: impl Fn(&T) -> bool) -> bool {
    values.is_empty() || values.iter().any(passes)
}
