//! The writer.

use std::borrow::Cow;
use std::io::{self, Write};

use madrigal_probes::probes::link;
use madrigal_probes::{Fact, Value};
use madrigal_topology::{Node, Port};
use madrigal_wire::{Guid, Lid, LinkSpeed, LinkWidth};
use serde::{Serialize, Serializer};
use serde_json::ser::{CompactFormatter, Formatter};

use super::records::{AddressRecord, Document, End, GapRecord, NodeRecord, PortRecord, Totals};
use super::values::{ByName, Name, Word, bytes_to_json, to_json};
use super::{FORMAT, VERSION};
use crate::{Gap, Place, Snapshot};

impl Snapshot {
    /// Writes the text of its file, in small pieces. That ends at its closing brace, with no line
    /// end, so that no shorter part of it is a snapshot.
    ///
    /// # Errors
    ///
    /// Those of `out`.
    pub fn write(&self, out: impl Write) -> io::Result<()> {
        let mut serializer = serde_json::Serializer::with_formatter(out, RecordLines::default());
        Ok(self.serialize(&mut serializer)?)
    }

    fn node_record(&self, node: Node) -> NodeRecord {
        NodeRecord {
            guid: node.guid(),
            r#type: Word(node.node_type()),
            description: bytes_to_json(node.description_bytes()),
            port_count: node.port_count(),
            system_guid: node.system_guid(),
            vendor_id: node.vendor_id(),
            device_id: node.device_id(),
            enhanced_port0: node.enhanced_port0(),
            facts: self.facts_by_name(node.into()),
            ports: Vec::from_iter(self.listed_ports(node).map(|port| self.port_record(port))),
            serial: None,
            firmware: None,
        }
    }

    /// Those of which there is something to say.
    fn listed_ports<'a>(&self, node: Node<'a>) -> impl Iterator<Item = Port<'a>> {
        let ports = node.port(0).into_iter().chain(node.ports());
        ports.filter(|&port| {
            let has_rate = port.has_link() || port.speed() != LinkSpeed::Unknown;
            has_address(port) || has_rate || self.known(port).next().is_some()
        })
    }

    fn port_record(&self, port: Port) -> PortRecord {
        PortRecord {
            port: port.number(),
            address: has_address(port).then(|| AddressRecord {
                guid: port.guid(),
                lid: port.lid().0,
                lmc: port.lmc(),
            }),
            peer: port.peer().map(end),
            width: (port.width() != LinkWidth::Unknown(0)).then(|| Word(port.width())),
            speed: (port.speed() != LinkSpeed::Unknown).then(|| Word(port.speed())),
            capabilities: self.facts(port).counters().map(|it| it.capabilities().0),
            facts: self.facts_by_name(port.into()),
            link: None,
            counters: None,
        }
    }

    fn facts_by_name(&self, place: Place) -> ByName {
        let facts = self.facts(place);
        let is_implied = |(fact, value): &(&Fact, Value)| match fact.counter {
            Some(_) => value.as_count() == Some(0),
            None => **fact == link::ENABLED && facts.get(&link::SUPPORTED).as_ref() == Some(value),
        };
        let own = facts
            .iter()
            .filter(|it| !is_implied(it))
            .map(|(fact, value)| (Name::Known(fact), to_json(&value)));
        let foreign = (self.0.facts.foreign(place).into_iter().flatten())
            .map(|(name, json)| (Name::Foreign(name.clone()), json.clone()));
        let mut all = Vec::from_iter(own.chain(foreign));
        all.sort_unstable_by(|a, b| a.0.as_str().cmp(b.0.as_str()));
        ByName(all)
    }

    fn gap_record(&self, gap: &Gap) -> GapRecord {
        GapRecord {
            guid: self.topology().node(gap.node).guid(),
            port: gap.port,
            part: gap.part.clone(),
            cause: (&gap.cause).into(),
        }
    }
}

/// It serializes as the document that its file holds.
impl Serialize for Snapshot {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (nodes, gaps) = (self.topology().nodes(), self.gaps().iter());
        let document = Document {
            format: FORMAT.into(),
            version: VERSION,
            taken: self.taken().map(Cow::from),
            origin: self.topology().origin().map(end),
            plan: self.is_plan(),
            conditions: self.conditions(),
            probes: Some(self.0.probes.clone()),
            totals: Totals {
                nodes: nodes.len(),
                ports: nodes.clone().flat_map(|it| self.listed_ports(it)).count(),
                gaps: gaps.len(),
            },
            nodes: List(nodes.map(|node| self.node_record(node))),
            tables: Some(Cow::Borrowed(&self.0.tables)),
            gaps: List(gaps.map(|gap| self.gap_record(gap))),
        };
        document.serialize(serializer)
    }
}

fn has_address(port: Port) -> bool {
    let is_blank = (port.guid(), port.lid(), port.lmc()) == (Guid(0), Lid(0), 0);
    port.number() == 0 || !(port.node().is_switch() || is_blank)
}

fn end(port: Port) -> End {
    End {
        guid: port.node().guid(),
        port: port.number(),
    }
}

/// A list whose items are made as they are written.
struct List<I>(I);

impl<I: Iterator<Item: Serialize> + Clone> Serialize for List<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.clone())
    }
}

/// Gives a line to each key of the document and to each node, port and gap, so that `grep` and
/// `diff` are of use.
#[derive(Default)]
struct RecordLines {
    /// How many objects are open.
    depth: usize,
    is_in_list: bool,
}

impl Formatter for RecordLines {
    fn begin_array_value<W: Write + ?Sized>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        self.is_in_list = true;
        CompactFormatter.begin_array_value(out, first)
    }

    fn end_array_value<W: Write + ?Sized>(&mut self, _: &mut W) -> io::Result<()> {
        self.is_in_list = false;
        Ok(())
    }

    fn begin_object<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        self.depth += 1;
        let is_record = std::mem::take(&mut self.is_in_list);
        out.write_all(if is_record { b"\n{" } else { b"{" })
    }

    fn end_object<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        self.depth -= 1;
        CompactFormatter.end_object(out)
    }

    fn begin_object_key<W: Write + ?Sized>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        if self.depth == 1 && !first {
            return out.write_all(b",\n");
        }
        CompactFormatter.begin_object_key(out, first)
    }
}
