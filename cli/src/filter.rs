//! The options that narrow a sweep to some of the nodes.

use madrigal::snapshot::Filter;
use madrigal::topology::Node;
use regex_lite::Regex;

use crate::output::type_name;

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
}

impl FilterOptions {
    pub fn is_given(&self) -> bool {
        self.only_nodes.len() + self.only_types.len() + self.only_matches.len() != 0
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
        Filter::default()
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
