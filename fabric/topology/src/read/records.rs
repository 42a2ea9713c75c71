//! The records of a file: a header adds a node, and its port lines are noted for later.

use std::borrow::Cow;

use madrigal_wire::{Guid, NodeType};

use crate::builder::DESCRIPTION_BYTES;
use crate::text::{EXACT_DESCRIPTION, push_quotable};
use crate::{BuildError, NodeId, NodeSpec, Port, PortId, TopologyBuilder};

use super::cables::{End, Peer};
use super::fields::{self, Header, Id};
use super::names::{Meaning, Names};
use super::notes::{Notes, RateCache};
use super::rate::Masks;
use super::report::{Place, Report, excerpt};
use super::scan::{Scanner, hex, hex_digits};
use super::settings::{GuidCounters, Pending};

const INITIATED: [&str; 3] = ["Initiated", "from", "node"];

#[derive(Default)]
pub(super) struct Records {
    pub builder: TopologyBuilder,
    pub report: Report,
    pub names: Names,
    /// The header line of each node.
    pub headers: Vec<Place>,
    /// How many nodes have a record of their own.
    pub declared: usize,
    pub ends: Vec<End>,
    /// For each port, its line's index in `ends` plus 1, or 0.
    pub listed: Vec<u32>,
    /// The node and port GUIDs of `Initiated from`.
    pub origin: Option<(Guid, Option<Guid>, Place)>,
    /// The first line skipped since the last statement, and how many there were.
    pub skipped: Option<(Place, String, usize)>,
    current: Option<NodeId>,
    pub pending: Pending,
    pub device_id: u16,
    pub masks: Masks,
    pub guids: GuidCounters,
    rates: RateCache,
}

impl Records {
    /// Makes room for what a real file of this size holds.
    pub fn expect_bytes(&mut self, size: u64) {
        let size = size.min(64 << 20) as usize;
        self.builder.reserve(size / 500, size / 60);
        self.ends.reserve(size / 90);
    }

    pub fn end_record(&mut self) {
        self.current = None;
    }

    pub fn skip(&mut self, text: &[u8], place: Place) {
        let first = || (place, excerpt(text), 0);
        self.skipped.get_or_insert_with(first).2 += 1;
    }

    #[inline]
    pub fn report_skipped(&mut self) {
        if self.skipped.is_some() {
            self.end_skipping(!self.headers.is_empty() || self.pending.start.is_some());
        }
    }

    /// Warns of skipped lines inside the text, but not of banners and prompts around it.
    pub fn end_skipping(&mut self, is_inside: bool) {
        if let Some((place, text, count)) = self.skipped.take().filter(|_| is_inside) {
            let cause = match count {
                1 => format!("skipped {text}"),
                _ => format!("skipped {count} lines, from {text}"),
            };
            self.report.warn(place, cause);
        }
    }

    pub fn comment(&mut self, mut line: Scanner, place: Place) {
        if line.eat_word(EXACT_DESCRIPTION) {
            let byte = |pair| hex_digits(pair).map(|value| value as u8);
            self.pending.description = line.rest().chunks(2).map(byte).collect();
        } else if self.origin.is_none() && INITIATED.iter().all(|word| line.eat_word(word)) {
            let node = self.guid(Some(line.word()), place);
            let port = line.eat_word("port").then(|| line.word()).and_then(hex);
            self.origin = node.map(|node| (node, port.map(Guid), place));
        }
    }

    #[inline]
    pub fn guid(&mut self, text: Option<&[u8]>, place: Place) -> Option<Guid> {
        fields::guid(text?)
            .map_err(|cause| self.report.warn(place, cause))
            .ok()
    }

    pub fn header(
        &mut self,
        node_type: NodeType,
        line: Scanner,
        place: Place,
    ) -> Result<(), String> {
        self.report_skipped();
        let header = fields::header(line)?;
        let pending = std::mem::take(&mut self.pending);
        let name = self.new_name(header.id, place)?;
        let guid = self.node_guid(node_type, &header, &pending, place)?;
        let spec = NodeSpec {
            system_guid: pending.system_guid.unwrap_or(guid),
            vendor_id: pending.vendor_id,
            device_id: self.device_id,
            ..NodeSpec::new(node_type, guid, header.port_count)
        };
        let added = self.builder.add_node(spec);
        let node = added.map_err(|error| self.explain(error, place))?;
        self.headers.push(place);
        self.listed.resize(self.builder.topology().port_slots(), 0);
        self.current = Some(node);
        if let Some(name) = name {
            self.names.define(name, Meaning::Node(node));
        }
        self.describe(node, &header, pending.description, place);
        let builder = &mut self.builder;
        if let Some(port0) = builder.topology().node(node).port(0).map(Port::id) {
            builder.set_enhanced_port0(node, header.enhanced_port0);
            builder.set_lid(port0, header.address.lid, header.address.lmc);
            builder.set_port_guid(port0, pending.port0_guid.unwrap_or(guid));
        }
        Ok(())
    }

    fn new_name(&mut self, id: Id, place: Place) -> Result<Option<u32>, String> {
        if id.says.is_some() {
            return Ok(None);
        } else if memchr::memchr2(b'#', b'@', id.text).is_some() {
            let id = excerpt(id.text);
            return Err(format!("the id {id} holds `#` or `@`, which are reserved"));
        }
        let name = self.names.number(id.text)?;
        if let Meaning::Node(other) = self.names.meaning(name) {
            let other = self.report.refer(place, self.headers[other.index()]);
            let id = excerpt(id.text);
            return Err(format!("the node {id} is already defined at {other}"));
        }
        Ok(Some(name))
    }

    fn explain(&self, error: BuildError, place: Place) -> String {
        let topology = self.builder.topology();
        match error {
            BuildError::DuplicateGuid(guid) if let Some(other) = topology.node_by_guid(guid) => {
                let other = self.report.refer(place, self.headers[other.id().index()]);
                format!("the node {guid} is already defined at {other}")
            }
            error => error.to_string(),
        }
    }

    fn describe(&mut self, node: NodeId, header: &Header, exact: Option<Vec<u8>>, place: Place) {
        // If the description has been edited, the comment with its exact bytes is stale.
        let exact = exact.filter(|exact| {
            let mut quotable = Vec::new();
            push_quotable(&mut quotable, exact);
            Some(&quotable[..]) == header.description
        });
        let id = || Cow::Owned(self.names.qualified(header.id.text));
        let given = exact.as_deref().or(header.description);
        let text = &*given.map_or_else(id, Cow::Borrowed);
        self.builder.set_description(node, text);
        if self.builder.topology().node(node).description_bytes().len() < text.len() {
            self.report.warn(place, cut_description());
        }
    }

    /// The port `number` of the current node, which no earlier line has listed.
    #[inline]
    fn own_port(&self, number: u8, place: Place) -> Result<PortId, String> {
        let headless = "this port line has no `Switch`, `Ca` or `Rt` line before it";
        let node = self.builder.topology().node(self.current.ok_or(headless)?);
        let Some(port) = node.port(number) else {
            let header = self.report.refer(place, self.headers[node.id().index()]);
            return Err(format!(
                "there is no port {number}: the node at {header} has {}",
                node.port_count()
            ));
        };
        match self.listed[port.id().index()].checked_sub(1) {
            None => Ok(port.id()),
            Some(end) => {
                let other = self.report.refer(place, self.ends[end as usize].place);
                Err(format!("port {number} is already listed at {other}"))
            }
        }
    }

    pub fn port(&mut self, line: Scanner, place: Place) -> Result<(), String> {
        self.report_skipped();
        let is_switch = |node| self.builder.topology().node(node).is_switch();
        let on_switch = self.current.is_some_and(is_switch);
        let line = fields::port_line(line, on_switch, &mut self.rates)?;
        let port = self.own_port(line.number, place)?;
        let notes = line.notes;
        if let Some(guid) = self.guid(line.guid, place) {
            self.builder.set_port_guid(port, guid);
        }
        if !on_switch {
            self.builder.set_lid(port, notes.own.lid, notes.own.lmc);
        }
        let end = End {
            place,
            port,
            peer: match line.peer.says {
                Some((node_type, guid)) => Peer::Guid(node_type, guid),
                None => Peer::Name(self.names.number(line.peer.text)?),
            },
            peer_number: line.peer_number.unwrap_or(1),
            peer_guid: self.guid(line.peer_guid, place).unwrap_or_default(),
            peer_lid: notes.peer.lid,
            rate: notes.rate,
            masks: notes.masks.or(self.masks),
        };
        self.ends.push(end);
        self.listed[port.index()] = self.ends.len() as u32;
        Ok(())
    }

    /// Reads `[1] "name"` after an `@`.
    pub fn port_name(&mut self, mut line: Scanner, place: Place) -> Result<(), String> {
        self.report_skipped();
        let port = self.own_port(fields::port_number(&mut line)?, place)?;
        let text = fields::name(&mut line, "the port's name")?;
        let mut notes = Notes::default();
        notes.read_options(&mut line, &mut self.rates)?;
        let name = self.names.number(&[b"@", text].concat())?;
        if let Meaning::Port(_, _, other) = self.names.meaning(name) {
            let other = self.report.refer(place, other);
            return Err(format!(
                "the port name {} is already defined at {other}",
                excerpt(text)
            ));
        }
        self.names
            .define(name, Meaning::Port(port, notes.masks.or(self.masks), place));
        Ok(())
    }
}

pub(super) fn cut_description() -> String {
    format!(
        "a description ends at a zero byte or after {DESCRIPTION_BYTES} bytes; the rest is dropped"
    )
}
