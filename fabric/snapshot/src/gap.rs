//! What a snapshot lacks, and why.

use std::fmt;

use madrigal_topology::NodeId;
use madrigal_wire::{Guid, printable};
use serde::{Deserialize, Serialize};

/// Something that could not be learnt.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Gap {
    /// Where it is missing.
    pub node: NodeId,
    /// The port, unless it concerns the whole node.
    pub port: Option<u8>,
    /// What is missing.
    pub part: Part,
    /// Why.
    pub cause: Cause,
}

/// What a [`Gap`] stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    /// Something that discovery asks: a description, a LID, whether a port has a link.
    Topology,
    /// The node behind a port whose link is up.
    Peer,
    /// A port's state, and the rates that it supports.
    Link,
    /// A port's counters.
    Counters,
    /// A node's firmware version.
    Firmware,
    /// A node's serial number.
    Serial,
}

/// Why there is a [`Gap`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    /// No answer came.
    Silent,
    /// The sweep was cut short.
    Stopped,
    /// The port has no LID.
    NoLid,
    /// Another port has its LID, so an answer could have been from either.
    SharedLid,
    /// The port, or the one that was asking, is not Active.
    Inactive,
    /// The peer claims to be this port of a node that is already elsewhere.
    DuplicateGuid(Guid, u8),
    /// Anything else, in words.
    Failed(String),
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Part::Topology => "description or ports",
            Part::Peer => "peer",
            Part::Link => "link state",
            Part::Counters => "counters",
            Part::Firmware => "firmware version",
            Part::Serial => "serial number",
        })
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Cause::Silent => f.write_str("no answer"),
            Cause::Stopped => f.write_str("the sweep was cut short"),
            Cause::NoLid => f.write_str("the port has no LID"),
            Cause::SharedLid => f.write_str("another port has its LID"),
            Cause::Inactive => f.write_str("a port on the way is not Active"),
            Cause::DuplicateGuid(guid, port) => {
                write!(
                    f,
                    "it claims to be port {port} of {guid}, which is elsewhere"
                )
            }
            Cause::Failed(why) => f.write_str(&printable(why.as_bytes())),
        }
    }
}
