//! The reader of port lists, which `ibnetdiscover -p` prints: a line for each port, in any order.

mod row;

use std::borrow::Cow;

use foldhash::HashMap;
use indexmap::IndexMap;
use madrigal_wire::{Guid, NodeType};

use super::cables::conclude;
use super::plain::with_plain_spaces;
use super::report::{Place, Report};
use super::{LoadError, Loaded};
use crate::limits::MAX_PORTS;
use crate::{BuildError, NodeSpec, PortId, TopologyBuilder};

use row::Row;
pub(super) use row::is_row;

/// Whether `text` is a whole row, and does not only start like one.
pub(super) fn is_sound_row(text: &[u8]) -> bool {
    is_row(text) && Row::parse(text, Place::default()).is_ok()
}

type Failure = (Place, String);
/// A description, and the rows of the node that has it.
type ListedNode<'a> = (&'a [u8], Vec<&'a Row>);

#[derive(Default)]
pub(super) struct PortList {
    /// By port GUID and number, in the order of the file.
    rows: IndexMap<(Guid, u8), Row, foldhash::fast::RandomState>,
    /// The first error. It counts only at the end, since a topology file may still follow.
    failure: Option<Failure>,
}

/// What the ports of one node have in common.
#[derive(PartialEq, Eq, Hash)]
enum NodeKey<'a> {
    Switch(Guid),
    /// A list has no node GUIDs, but an adapter's port GUIDs count up with their numbers.
    Adapter {
        type_code: u8,
        base: u64,
        description: Cow<'a, [u8]>,
    },
}

impl PortList {
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty() && self.failure.is_none()
    }

    pub fn read(&mut self, text: &[u8], place: Place, report: &Report) {
        if self.failure.is_none() {
            self.failure = self.add(text, place, report).err().map(|why| (place, why));
        }
    }

    fn add(&mut self, text: &[u8], place: Place, report: &Report) -> Result<(), String> {
        let row = Row::parse(text, place)?;
        let (guid, number) = row.port.key();
        match self.rows.insert((guid, number), row) {
            Some(other) => {
                let other = report.refer(place, other.place);
                Err(format!(
                    "port {number} of {guid} is already listed at {other}"
                ))
            }
            None if self.rows.len() > MAX_PORTS => Err(BuildError::TooManyPorts.to_string()),
            None => Ok(()),
        }
    }

    pub fn finish(mut self, mut report: Report) -> Result<Loaded, LoadError> {
        let failure = self.failure.take();
        let built = failure.map_or_else(|| self.build(&mut report), Err);
        let (builder, places) = built.map_err(|(place, cause)| report.error(place, cause))?;
        let topology = builder.finish();
        if topology.nodes().any(|node| !node.is_switch()) {
            let cause =
                "a port list has no node GUIDs, so each adapter goes by that of its first port";
            report.warn_always(Place::default(), cause);
        }
        let place_of = |port: crate::Port| places[port.node().id().index()];
        Ok(conclude(topology, place_of, &places, report))
    }

    /// The fabric, and a line of each node.
    fn build(&self, report: &mut Report) -> Result<(TopologyBuilder, Vec<Place>), Failure> {
        let mut builder = TopologyBuilder::new();
        let (mut places, mut ports) = (Vec::new(), HashMap::default());
        // The tool lists the nodes backwards, ending with its own.
        for (description, rows) in self.nodes(report)?.into_iter().rev() {
            let ids = add_node(&mut builder, description, &rows);
            let ids = ids.map_err(|error| (rows[0].place, error.to_string()))?;
            if builder.topology().port(ids[0]).node().description_bytes() != description {
                report.warn(rows[0].place, super::records::cut_description());
            }
            ports.extend(rows.iter().map(|row| row.port.key()).zip(ids));
            places.push(rows[0].place);
        }
        for row in self.rows.values() {
            if let Some((peer, (width, speed))) = row.cable {
                let near = ports[&row.port.key()];
                let cabled = builder.connect(near, ports[&peer.key()]);
                cabled.map_err(|error| (row.place, error.to_string()))?;
                builder.set_rate(near, width, speed);
            }
        }
        Ok((builder, places))
    }

    /// Each node, with its rows by port number.
    fn nodes(&self, report: &mut Report) -> Result<Vec<ListedNode<'_>>, Failure> {
        let mut nodes: IndexMap<_, _, foldhash::fast::RandomState> = IndexMap::default();
        for row in self.rows.values() {
            let far = self.far_end(row, report).map_err(|why| (row.place, why))?;
            let (port, description) = (row.port, row.description(far));
            let key = match port.node_type {
                NodeType::Switch => NodeKey::Switch(port.guid),
                node_type => NodeKey::Adapter {
                    type_code: node_type.into(),
                    base: port.guid.0.wrapping_sub(port.number.into()),
                    description: with_plain_spaces(description),
                },
            };
            let (_, rows) = nodes.entry(key).or_insert((description, Vec::new()));
            rows.push(row);
        }
        let mut nodes: Vec<_> = nodes.into_values().collect();
        for (_, rows) in &mut nodes {
            rows.sort_by_key(|row| row.port.number);
        }
        Ok(nodes)
    }

    /// The line of the cable's other end, which must lead back.
    fn far_end(&self, row: &Row, report: &mut Report) -> Result<Option<&Row>, String> {
        let Some((peer, _)) = row.cable else {
            return Ok(None);
        };
        let (guid, number) = peer.key();
        let far = self.rows.get(&peer.key()).ok_or_else(|| {
            format!(
                "its peer, port {number} of {guid}, has no line; is the list cut short or filtered?"
            )
        })?;
        let back = far.cable.map(|(back, _)| back.key());
        if back != Some(row.port.key()) || far.port.node_type != peer.node_type {
            let other = report.refer(row.place, far.place);
            return Err(format!(
                "{other} says otherwise of its peer, port {number} of {guid}"
            ));
        }
        if far.place.line < row.place.line && row.agreed_division(far).is_none() {
            let other = report.refer(row.place, far.place);
            let cause = format_args!("{other} gives this cable's ends other descriptions");
            report.warn(row.place, cause);
        }
        Ok(Some(far))
    }
}

/// Adds the node of `rows`, which are sorted, and gives their ports.
fn add_node(
    builder: &mut TopologyBuilder,
    description: &[u8],
    rows: &[&Row],
) -> Result<Vec<PortId>, BuildError> {
    let (first, last) = (rows[0].port, rows[rows.len() - 1].port);
    let node = builder.add_node(NodeSpec::new(first.node_type, first.guid, last.number))?;
    builder.set_description(node, description);
    let add_port = |row: &&Row| {
        let port = builder.topology().node(node).port(row.port.number);
        let port = port.expect("the node has its highest port").id();
        builder.set_port_guid(port, row.port.guid);
        // Old versions give a switch's LID on only some of its lines.
        if row.port.lid.0 != 0 {
            builder.set_lid(port, row.port.lid, 0);
        }
        port
    };
    Ok(rows.iter().map(add_port).collect())
}
