//! Finding the node that a person means.

use std::fmt::Write;

use madrigal_wire::{Guid, Lid, printable};

use crate::read::hex_digits;
use crate::{Node, Port, Topology};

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
    /// The node that `name` means: a LID, a node or port GUID, or a description that only one
    /// node has. See [`NodeName`].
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
            None => self.only_described(name)?.ok_or(FindError::NotFound(what)),
        }
    }

    /// Descriptions often end in spaces that nobody sees, so those count only to break a tie.
    fn only_described(&self, name: &str) -> Result<Option<Port<'_>>, FindError> {
        let name = name.as_bytes();
        let mut nodes: Vec<Node> = self.nodes().filter(|it| it.shown_bytes() == name).collect();
        if nodes.is_empty() {
            nodes.extend(self.nodes_described(name));
        }
        if nodes.is_empty() {
            let similar =
                |node: &Node| node.description().as_bytes().trim_ascii() == name.trim_ascii();
            nodes.extend(self.nodes().filter(similar));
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
