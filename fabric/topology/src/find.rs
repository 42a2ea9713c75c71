//! Finding the node that a person means.

use std::fmt::Write;

use madrigal_wire::{Guid, Lid, printable};

use crate::read::hex_digits;
use crate::{Node, Port, ShortName, Topology};

/// How many of several matching nodes an error lists.
const LISTED: usize = 4;

/// A node as a person names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NodeName<'a> {
    /// A decimal number up to 65535, or `0x` and up to four digits.
    Lid(Lid),
    /// `0x` and five to 16 digits, or 16 digits alone or in groups of four with colons: a node
    /// GUID or a port GUID.
    Guid(Guid),
    /// Anything else.
    Description(&'a str),
}

impl<'a> NodeName<'a> {
    /// Tells from its form what `text` is.
    pub fn parse(text: &'a str) -> Self {
        let hex = |digits: &str| hex_digits(digits.as_bytes());
        let prefixed = text.strip_prefix("0x").or_else(|| text.strip_prefix("0X"));
        let name = match prefixed {
            Some(digits) if digits.len() <= 4 => hex(digits).map(|n| Self::Lid(Lid(n as u16))),
            Some(digits) => hex(digits).map(|n| Self::Guid(Guid(n))),
            None if text.len() == 16 || text.split(':').map(str::len).eq([4; 4]) => {
                hex(&text.replace(':', "")).map(|n| Self::Guid(Guid(n)))
            }
            None if text.starts_with('+') => None,
            None => text.parse().ok().map(|n| Self::Lid(Lid(n))),
        };
        name.unwrap_or(Self::Description(text))
    }
}

/// Why a name does not lead to one node.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FindError {
    /// Nothing has this name.
    #[error("no node has the {0}")]
    NotFound(String),
    /// Several nodes have this name.
    #[error("{0}; name one by its GUID")]
    Ambiguous(String),
}

impl Topology {
    /// The node that `name` means: a LID, a node or port GUID, or a description or
    /// [short name](Node::short_name) that only one node has. See [`NodeName`].
    ///
    /// # Errors
    /// If no node has this name, or several have.
    pub fn find(&self, name: &str) -> Result<Node<'_>, FindError> {
        self.find_port(name).map(Port::node)
    }

    /// Like [`find`](Self::find), but gives the port that has the LID or port GUID, or else the
    /// node's [main port](Node::main_port).
    ///
    /// # Errors
    /// As for [`find`](Self::find).
    pub fn find_port(&self, name: &str) -> Result<Port<'_>, FindError> {
        let (found, what) = match NodeName::parse(name) {
            NodeName::Lid(lid) => (self.port_by_lid(lid), format!("LID {lid}")),
            NodeName::Guid(guid) => {
                let by_node = || self.node_by_guid(guid).map(Node::main_port);
                let live = |port: &Port| port.number() == 0 || port.is_cabled();
                let by_port = self.port_by_guid(guid);
                let found = by_port.filter(live).or_else(by_node).or(by_port);
                (found, format!("GUID {guid}"))
            }
            NodeName::Description(text) => {
                let what = format!("description \"{}\"", printable(text.as_bytes()));
                (None, what)
            }
        };
        match found {
            Some(port) => Ok(port),
            None => match self.only_described(name)? {
                Some(port) => Ok(port),
                None => self.only_called(name, what),
            },
        }
    }

    /// Like [`find`](Self::find), but a host's name means all its adapters, and a director's all
    /// its chips.
    ///
    /// # Errors
    /// If no node has this name, or several have it as their description.
    pub fn find_all(&self, name: &str) -> Result<Vec<Node<'_>>, FindError> {
        match self.find(name) {
            Err(FindError::Ambiguous(_)) if self.only_described(name).is_ok() => {
                Ok(self.called(name))
            }
            found => found.map(|node| vec![node]),
        }
    }

    /// The nodes that have `name` as their short name or as that of their system, in any case.
    fn called(&self, name: &str) -> Vec<Node<'_>> {
        let name = name.trim();
        let is_it = |text: &str| !name.is_empty() && text.eq_ignore_ascii_case(name);
        let is_called = |node: &Node| {
            let is_short = |it: ShortName| {
                let is_host = !node.is_switch() && is_it(it.host());
                let may_be_whole = name.len() == it.system.len() + 1 + it.part.len();
                is_it(it.system) || is_host || (may_be_whole && is_it(&it.to_string()))
            };
            node.short_name().is_some_and(is_short) || is_it(node.description().trim())
        };
        self.perhaps_called(name.as_bytes())
            .filter(is_called)
            .collect()
    }

    fn only_called(&self, name: &str, what: String) -> Result<Port<'_>, FindError> {
        match &self.called(name)[..] {
            [] => Err(FindError::NotFound(match self.nearest_name(name) {
                Some(near) => format!("{what}; did you mean \"{near}\"?"),
                None => what,
            })),
            [only] => Ok(only.main_port()),
            several => {
                let names = several.iter().take(LISTED).map(|node| format!("{node}"));
                let (count, names) = (several.len(), Vec::from_iter(names).join(", "));
                let more = if count > LISTED { " and more" } else { "" };
                let name = printable(name.as_bytes());
                let message = format!("{count} nodes are called \"{name}\": {names}{more}");
                Err(FindError::Ambiguous(message))
            }
        }
    }

    /// The name that `name` is at most a slip or two of the hand away from.
    fn nearest_name(&self, name: &str) -> Option<String> {
        if !matches!(NodeName::parse(name), NodeName::Description(_)) {
            return None;
        }
        let (name, most) = (name.to_lowercase(), (name.len() / 3).min(2));
        let names = self.nodes().filter_map(Node::short_name);
        let names = names.flat_map(|it| [it.system.to_owned(), it.to_string()]);
        let near = names.filter(|known| known.len().abs_diff(name.len()) <= most);
        let scored = near.map(|known| (strsim::osa_distance(&name, &known.to_lowercase()), known));
        let (distance, known) = scored.min()?;
        (distance <= most).then_some(known)
    }

    /// Descriptions often end in spaces that nobody sees, so those count only to break a tie.
    fn only_described(&self, name: &str) -> Result<Option<Port<'_>>, FindError> {
        let name = name.as_bytes();
        let mut nodes: Vec<Node> = self
            .perhaps_called(name)
            .filter(|it| it.shown_bytes() == name)
            .collect();
        if nodes.is_empty() {
            nodes.extend(self.nodes_described(name));
        }
        if nodes.is_empty() {
            let similar =
                |node: &Node| node.description().as_bytes().trim_ascii() == name.trim_ascii();
            nodes.extend(self.perhaps_called(name).filter(similar));
        }
        if nodes.len() <= 1 {
            return Ok(nodes.pop().map(Node::main_port));
        }
        let (count, name) = (nodes.len(), printable(name));
        let mut message = format!("{count} nodes have the description \"{name}\":");
        for node in nodes.iter().take(LISTED) {
            let _ = write!(message, " {}", node.guid());
        }
        if count > LISTED {
            message.push_str(" and more");
        }
        Err(FindError::Ambiguous(message))
    }
}
