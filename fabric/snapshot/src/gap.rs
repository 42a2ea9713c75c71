//! What a snapshot lacks, and why.

use std::borrow::Cow;

use derive_more::Display;
use madrigal_probes::{Cause, Probe};
use madrigal_topology::NodeId;
use madrigal_wire::printable;
use serde::{Deserialize, Serialize};

use crate::Place;

/// Something that could not be learnt.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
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
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Part {
    /// Something that discovery asks: a description, a LID, whether a port has a link.
    #[display("description or ports")]
    Topology,
    /// The node behind a port whose link is up.
    #[display("peer")]
    Peer,
    /// Whatever is not known of a node and its ports.
    #[display("facts")]
    Facts,
    /// The facts of the probe with this name, which a later version may have added.
    #[serde(untagged)]
    #[display("{}", self.probe().map_or(printable(_0.as_bytes()), |probe| probe.noun.into()))]
    Probe(Cow<'static, str>),
}

impl Gap {
    /// A gap at `place`.
    pub fn new<'a>(place: impl Into<Place<'a>>, part: impl Into<Part>, cause: Cause) -> Gap {
        let place = place.into();
        Gap {
            node: place.node().id(),
            port: place.port().map(|port| port.number()),
            part: part.into(),
            cause,
        }
    }

    /// Whether nodes or cables may be missing from the topology because of it.
    pub fn is_in_topology(&self) -> bool {
        matches!(self.part, Part::Topology | Part::Peer)
    }
}

impl Part {
    /// The probe whose facts are missing, if this version has it.
    pub fn probe(&self) -> Option<&'static Probe> {
        match self {
            Part::Probe(name) => Probe::named(name),
            _ => None,
        }
    }
}

impl From<&Probe> for Part {
    fn from(probe: &Probe) -> Part {
        Part::Probe(probe.name.into())
    }
}
