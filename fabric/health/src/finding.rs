//! One line of a verdict: something that is wrong, or that has changed.

use std::fmt;

use madrigal_probes::probes::{cable, label};
use madrigal_probes::{Fact, Severity};
use madrigal_snapshot::{Place, Snapshot};
use madrigal_topology::{Port, Topology};
use madrigal_wire::Guid;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Kind;

/// One thing that is wrong. It prints as a line for people, and serializes as `madrigal check --json`
/// does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding<Detail = Judged> {
    /// What it is about.
    pub kind: Kind,
    /// Where it is.
    #[serde(flatten)]
    pub location: Location,
    /// The name of the counter, if it is about one.
    pub counter: Option<String>,
    /// The name of the fact, counter or not, if it is about one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fact: Option<String>,
    /// What the message says, for programs.
    #[serde(flatten)]
    pub detail: Detail,
    /// What it is, in words.
    pub message: String,
}

/// One thing that has changed. It is located in the new fabric, unless it is only in the old.
pub type Change = Finding<Changed>;

/// The figures of a [`Finding`]. Those that it does not have are null.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Judged {
    /// How bad it is.
    pub severity: Severity,
    /// What was found.
    pub found: Value,
    /// What was expected, or the most that is allowed.
    pub expected: Value,
    /// Whether it is a count that grew between two samples.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub growing: bool,
}

/// The figures of a [`Change`]. Those that it does not have are null.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Changed {
    /// What it was.
    pub old: Value,
    /// What it is.
    pub new: Value,
}

/// A node or a port, and any second port that is concerned. That is the other end of its cable, or
/// for a duplicate LID or port GUID the other owner.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Location {
    /// The node's GUID.
    pub guid: Guid,
    /// The node's name, safe for a terminal.
    pub description: String,
    /// The port, unless it concerns the whole node.
    pub port: Option<u8>,
    /// The GUID of the second port's node.
    pub peer_guid: Option<Guid>,
    /// That node's name.
    pub peer_description: Option<String>,
    /// The second port's number.
    pub peer_port: Option<u8>,
    /// What the front panel calls the port.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// What its own front panel calls the second port.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub peer_label: Option<String>,
    /// The serial number of the cable or module in the port.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cable_serial: Option<String>,
}

impl Location {
    pub(crate) fn of(place: Place) -> Location {
        Location::new(place, place.peer())
    }

    pub(crate) fn new(place: Place, peer: Option<Port>) -> Location {
        Location {
            guid: place.node().guid(),
            description: place.node().description().into(),
            port: place.port().map(Port::number),
            peer_guid: peer.map(|port| port.node().guid()),
            peer_description: peer.map(|port| port.node().description().into()),
            peer_port: peer.map(Port::number),
            label: None,
            peer_label: None,
            cable_serial: None,
        }
    }

    /// Adds what someone needs who walks to it, as far as `snapshot` has that.
    pub(crate) fn add_signs(&mut self, snapshot: &Snapshot) {
        let topology = snapshot.topology();
        let (near, far) = (
            self.place(topology).and_then(Place::port),
            self.peer(topology),
        );
        let text = |port: Option<Port>, fact| Some(snapshot.facts(port?).get(fact)?.to_string());
        let add = |own: &mut Option<String>, text| *own = own.take().or(text);
        add(&mut self.label, text(near, &label::LABEL));
        add(&mut self.peer_label, text(far, &label::LABEL));
        add(&mut self.cable_serial, text(near, &cable::SERIAL));
    }

    /// The node or port, if `topology` has it.
    pub fn place<'a>(&self, topology: &'a Topology) -> Option<Place<'a>> {
        let node = topology.node_by_guid(self.guid)?;
        self.port
            .map_or(Some(node.into()), |it| node.port(it).map(Place::Port))
    }

    /// The second port, if `topology` has it.
    pub fn peer<'a>(&self, topology: &'a Topology) -> Option<Port<'a>> {
        let node = topology.node_by_guid(self.peer_guid?)?;
        node.port(self.peer_port?)
    }
}

impl<Detail> Finding<Detail> {
    fn with(kind: Kind, place: Place, message: String, detail: Detail) -> Self {
        Finding {
            kind,
            location: Location::of(place),
            counter: None,
            fact: None,
            detail,
            message,
        }
    }

    pub(crate) fn of_fact(mut self, fact: &Fact) -> Self {
        let is_counter = fact.value_type == madrigal_probes::Type::Count;
        self.counter = is_counter.then(|| fact.name.into());
        self.fact = Some(fact.name.into());
        self
    }

    /// Whether its two ports are two owners of one address or role, and not the ends of a cable.
    pub fn is_of_two_owners(&self) -> bool {
        [Kind::DUPLICATE_GUID, Kind::DUPLICATE_LID, Kind::TWO_MASTERS].contains(&self.kind)
    }

    /// Where it is, in words.
    pub fn place(&self) -> impl fmt::Display {
        fmt::from_fn(|f| {
            let at = &self.location;
            write!(f, "{} \"{}\"", at.guid, at.description)?;
            at.port.map_or(Ok(()), |port| write!(f, " port {port}"))?;
            at.label
                .iter()
                .try_for_each(|it| write!(f, " (label {it})"))?;
            if let (Some(guid), Some(name), Some(port)) =
                (at.peer_guid, &at.peer_description, at.peer_port)
            {
                let joint = if self.is_of_two_owners() {
                    "and"
                } else {
                    "<->"
                };
                write!(f, " {joint} {guid} \"{name}\" port {port}")?;
                at.peer_label
                    .iter()
                    .try_for_each(|it| write!(f, " (label {it})"))?;
            }
            at.cable_serial
                .iter()
                .try_for_each(|it| write!(f, ", cable {it}"))
        })
    }
}

impl Finding {
    pub(crate) fn new<'a>(
        kind: Kind,
        place: impl Into<Place<'a>>,
        message: impl Into<String>,
    ) -> Self {
        let detail = Judged {
            severity: kind.severity(),
            found: Value::Null,
            expected: Value::Null,
            growing: false,
        };
        Finding::with(kind, place.into(), message.into(), detail)
    }

    pub(crate) fn of_two(kind: Kind, first: Port, second: Port, message: String) -> Self {
        Finding {
            location: Location::new(first.into(), Some(second)),
            ..Finding::new(kind, first, message)
        }
    }

    pub(crate) fn found(mut self, found: impl Serialize, expected: impl Serialize) -> Self {
        self.detail.found = serde_json::json!(found);
        self.detail.expected = serde_json::json!(expected);
        self
    }
}

impl Change {
    pub(crate) fn of<'a>(
        kind: Kind,
        place: impl Into<Place<'a>>,
        message: impl Into<String>,
    ) -> Self {
        Finding::with(kind, place.into(), message.into(), Changed::default())
    }

    pub(crate) fn between_texts(self, old: impl ToString, new: impl ToString) -> Self {
        self.between(old.to_string(), new.to_string())
    }

    pub(crate) fn between(mut self, old: impl Serialize, new: impl Serialize) -> Self {
        self.detail.old = serde_json::json!(old);
        self.detail.new = serde_json::json!(new);
        self
    }
}

impl<Detail> fmt::Display for Finding<Detail> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}: {}", self.kind, self.place(), self.message)
    }
}
