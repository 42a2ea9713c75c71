//! Making a topology of ports and cables that a dump lists in any order, and perhaps twice.

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use madrigal_wire::{Guid, Lid, NodeType};

use crate::builder::{DESCRIPTION_BYTES, MAX_LMC};
use crate::limits::{MAX_NODES, MAX_PORTS};
use crate::read::cables::conclude;
use crate::read::rate::Rate;
use crate::read::report::{Place, Report};
use crate::read::rows::Failure;
use crate::read::{LoadError, Loaded};
use crate::{BuildError, NodeId, NodeSpec, TopologyBuilder};

/// A node, by its place in the listing, and the number of one of its ports.
pub(super) type End = (usize, u8);

struct ListedNode {
    spec: NodeSpec,
    description: Box<[u8]>,
    line: u32,
}

#[derive(Default)]
pub(super) struct ListedPort {
    pub guid: Guid,
    pub lid: Lid,
    pub lmc: u8,
    pub rate: Option<Rate>,
}

#[derive(Default)]
pub(in crate::read) struct Listing {
    nodes: IndexMap<Guid, ListedNode, RandomState>,
    ports: IndexMap<End, ListedPort, RandomState>,
    cables: Vec<(End, End, u32)>,
    /// The adapters that go by a port's GUID, by that less the port's number.
    adapters: HashMap<u64, usize>,
    origin: Option<End>,
    /// The first line with a link that is not Active.
    inactive: Option<u32>,
}

impl Listing {
    /// Notes a node, or more of one that is known. Old files call a switch an adapter in places.
    pub(super) fn node(&mut self, spec: NodeSpec, description: &[u8], line: u32) -> usize {
        let entry = self.nodes.entry(spec.guid);
        let index = entry.index();
        let known = entry.or_insert_with(|| ListedNode {
            spec,
            description: cut(description).into(),
            line,
        });
        if spec.node_type == NodeType::Switch {
            known.spec.node_type = spec.node_type;
        }
        known.spec.port_count = known.spec.port_count.max(spec.port_count);
        known.spec.device_id = known.spec.device_id.max(spec.device_id);
        index
    }

    /// Notes an adapter's port in a format without node GUIDs. An adapter's port GUIDs count up
    /// with their numbers, or are the same if the ports are planes.
    pub(super) fn adapter(
        &mut self,
        guid: Guid,
        number: u8,
        description: &[u8],
        line: u32,
    ) -> usize {
        let base = guid.0.wrapping_sub(number.into());
        let is_alike = |index: &usize| *self.nodes[*index].description == *cut(description);
        let sibling = self.adapters.get(&base).copied().filter(is_alike);
        let spec = NodeSpec::new(NodeType::Ca, guid, 1);
        let index = sibling.unwrap_or_else(|| self.node(spec, description, line));
        self.adapters.insert(base, index);
        index
    }

    pub(super) fn index_of(&self, guid: Guid) -> Option<usize> {
        self.nodes.get_index_of(&guid)
    }

    pub(super) fn port(&mut self, end: End) -> Result<&mut ListedPort, String> {
        if self.nodes.len() > MAX_NODES {
            return Err(BuildError::TooManyNodes.to_string());
        } else if self.ports.len() > MAX_PORTS {
            return Err(BuildError::TooManyPorts.to_string());
        }
        let count = &mut self.nodes[end.0].spec.port_count;
        *count = end.1.max(*count);
        Ok(self.ports.entry(end).or_default())
    }

    /// Notes a cable, and the rate that its `near` end reports. A far end that is silent has it too.
    pub(super) fn cable(
        &mut self,
        [near, far]: [End; 2],
        rate: Option<Rate>,
        line: u32,
    ) -> Result<(), String> {
        let own = &mut self.port(near)?.rate;
        *own = rate.or(*own);
        let other = &mut self.port(far)?.rate;
        *other = other.or(rate);
        self.cables.push((near, far, line));
        Ok(())
    }

    pub(super) fn set_origin(&mut self, end: End) {
        self.origin = Some(end);
    }

    pub(super) fn note_inactive(&mut self, line: u32) {
        self.inactive.get_or_insert(line);
    }

    pub fn finish(self, mut report: Report) -> Result<Loaded, LoadError> {
        let at = |line| Place { file: 0, line };
        let built = self.build();
        let builder = built.map_err(|(line, cause)| report.error(at(line), cause))?;
        if let Some(line) = self.inactive {
            let cause =
                "this is the first link that is not Active; the states of links are not read";
            report.warn(at(line), cause);
        }
        let places = Vec::from_iter(self.nodes.values().map(|node| at(node.line)));
        let place_of = |port: crate::Port| places[port.node().id().index()];
        Ok(conclude(builder.finish(), place_of, &places, report))
    }

    fn build(&self) -> Result<TopologyBuilder, Failure> {
        if self.nodes.is_empty() {
            return Err((0, "there are no nodes; is the file cut short?".into()));
        }
        let mut builder = TopologyBuilder::new();
        for node in self.nodes.values() {
            let added = builder.add_node(node.spec);
            let id = added.map_err(|error| (node.line, error.to_string()))?;
            builder.set_description(id, &node.description);
        }
        let id_of = |builder: &TopologyBuilder, (node, number): End| {
            let node = builder.topology().node(NodeId::from_index(node));
            node.port(number).map(|port| port.id())
        };
        for (&end, port) in &self.ports {
            let Some(id) = id_of(&builder, end) else {
                continue;
            };
            if port.guid != Guid(0) {
                builder.set_port_guid(id, port.guid);
            }
            if port.lid != Lid(0) {
                builder.set_lid(id, port.lid, port.lmc.min(MAX_LMC));
            }
        }
        for &(near, far, line) in &self.cables {
            let ends = id_of(&builder, near).zip(id_of(&builder, far));
            let (a, b) = ends.ok_or_else(|| (line, BuildError::CableOnPort0.to_string()))?;
            let connected = builder.connect(a, b);
            connected.map_err(|error| (line, self.explain(&builder, error)))?;
            for (id, end) in [(a, near), (b, far)] {
                if let Some((width, speed)) = self.ports[&end].rate {
                    builder.set_rate(id, width, speed);
                }
            }
        }
        if let Some(origin) = self.origin.and_then(|end| id_of(&builder, end)) {
            builder.set_origin(origin);
        }
        Ok(builder)
    }

    fn explain(&self, builder: &TopologyBuilder, error: BuildError) -> String {
        let BuildError::AlreadyCabled(busy) = error else {
            return error.to_string();
        };
        let busy = builder.topology().port(busy);
        let end = (busy.node().id().index(), busy.number());
        let earlier = self.cables.iter().find(|it| it.0 == end || it.1 == end);
        let line = earlier.map_or(0, |&(.., line)| line);
        format!("{busy} already has another cable, at line {line}")
    }
}

fn cut(description: &[u8]) -> &[u8] {
    &description[..description.len().min(DESCRIPTION_BYTES)]
}
