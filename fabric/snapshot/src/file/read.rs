//! The reader, which takes a file whole or not at all.

use std::path::Path;
use std::sync::Arc;

use madrigal_classes::CounterReading;
use madrigal_probes::probes::link;
use madrigal_probes::{Facts, RecentFacts, Scope, Value};
use madrigal_topology::{LoadError, NodeId, NodeSpec, Port, PortId, Topology, TopologyBuilder};
use madrigal_wire::{Lid, LinkSpeed, LinkWidth, NodeDescription, PerfCapabilities, printable};
use serde::{Deserialize, Deserializer, de};
use serde_json::Map;

use super::records::{Document, End, GapRecord, NodeRecord, PortRecord};
use super::values::{ByName, Collect, Name, bytes_from_json, collect, from_json};
use super::{FORMAT, MAX_FILE_BYTES, MAX_GAPS, MAX_TABLE_BYTES, VERSION, too_large, version_1};
use crate::snapshot::Contents;
use crate::store::{FactStore, Foreign};
use crate::{Gap, Part, Place, Snapshot};

/// The most characters of a message, which may quote the file.
const MESSAGE_CHARS: usize = 300;

/// What every version has.
#[derive(Deserialize)]
struct Header {
    format: Option<String>,
    version: Option<u64>,
}

#[derive(Deserialize)]
struct Collected<C: Collect>(#[serde(deserialize_with = "collect")] C);

type Unchecked = Document<'static, Collected<Nodes>, Collected<Vec<GapRecord>>>;

impl Snapshot {
    /// Reads the text of a snapshot file, of any version. Messages call it `name`.
    ///
    /// # Errors
    ///
    /// If the text is cut short, contradicts itself, is past a limit, or is of a later version.
    pub fn parse(name: impl AsRef<Path>, text: &[u8]) -> Result<Snapshot, LoadError> {
        let refuse = |line: usize, cause: String| {
            let cause = printable(cause.as_bytes());
            let cause = cause.chars().take(MESSAGE_CHARS).collect();
            LoadError::new(name.as_ref(), line as u32, cause)
        };
        let damaged = |cause: String| format!("the snapshot is damaged: {cause}");
        let unreadable = |error: serde_json::Error| {
            if error.is_eof() {
                let cause = format!("the snapshot is truncated, after {} bytes", text.len());
                return refuse(0, cause);
            }
            refuse(error.line(), damaged(error.to_string()))
        };
        if text.len() as u64 > MAX_FILE_BYTES {
            return Err(refuse(0, too_large()));
        }
        let document = serde_json::from_slice::<Unchecked>(text);
        // A later version may not fit this one's form, and must be named all the same.
        let Header { format, version } = match &document {
            Ok(it) => Header {
                format: Some(it.format.to_string()),
                version: Some(it.version),
            },
            Err(_) => serde_json::from_slice(text).map_err(unreadable)?,
        };
        check_header(format.as_deref(), version).map_err(|cause| refuse(0, cause))?;
        let document = document.map_err(unreadable)?;
        document.finish().map_err(|cause| refuse(0, damaged(cause)))
    }
}

impl<'de> Deserialize<'de> for Snapshot {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Snapshot, D::Error> {
        let document = Unchecked::deserialize(deserializer)?;
        let header = check_header(Some(&document.format), Some(document.version));
        let snapshot = header.and_then(|()| document.finish());
        snapshot.map_err(de::Error::custom)
    }
}

fn check_header(format: Option<&str>, version: Option<u64>) -> Result<(), String> {
    match version {
        _ if format != Some(FORMAT) => {
            Err("this is JSON, but not a file that `madrigal snapshot` wrote".into())
        }
        Some(1..=VERSION) => Ok(()),
        Some(0) | None => Err("the snapshot has no format version".into()),
        Some(newer) => Err(format!(
            "the snapshot has format version {newer}, from a newer madrigal; this one reads up to \
             version {VERSION}"
        )),
    }
}

impl Collect for Vec<PortRecord> {
    type Item = PortRecord;

    fn add(&mut self, record: PortRecord) -> Result<(), String> {
        if self.iter().any(|other| other.port == record.port) {
            return Err(format!("port {} is listed twice", record.port));
        }
        self.push(record);
        Ok(())
    }
}

impl Collect for Vec<GapRecord> {
    type Item = GapRecord;

    fn add(&mut self, record: GapRecord) -> Result<(), String> {
        if self.len() == MAX_GAPS {
            return Err(format!("more than the limit of {MAX_GAPS} gaps"));
        }
        self.push(record);
        Ok(())
    }
}

/// The nodes so far, and what must wait until all are known.
#[derive(Default)]
struct Nodes {
    builder: TopologyBuilder,
    cables: Vec<(PortId, End)>,
    store: FactStore,
    /// How many ports the file lists.
    listed_ports: usize,
    table_bytes: usize,
    recent: RecentFacts,
}

impl Collect for Nodes {
    type Item = NodeRecord;

    fn add(&mut self, mut record: NodeRecord) -> Result<(), String> {
        let guid = record.guid;
        version_1::migrate(&mut record);
        let added = self.add_node(record);
        added.map_err(|cause| format!("node {guid}: {cause}"))
    }
}

impl Nodes {
    fn add_node(&mut self, record: NodeRecord) -> Result<(), String> {
        let mut spec = NodeSpec::new(record.r#type.0, record.guid, record.port_count);
        spec.system_guid = record.system_guid;
        spec.vendor_id = record.vendor_id;
        spec.device_id = record.device_id;
        if spec.vendor_id >> 24 != 0 {
            return Err("a vendor id has 24 bits".into());
        }
        let description = bytes_from_json(&record.description)
            .ok_or("a description is a string, or pairs of digits in {\"hex\": \"...\"}")?;
        if description.len() > NodeDescription::SIZE || description.contains(&0) {
            return Err("a description is at most 64 bytes, none of them zero".into());
        }
        let node = self.builder.add_node(spec).map_err(|e| e.to_string())?;
        self.builder.set_description(node, &description);
        self.builder.set_enhanced_port0(node, record.enhanced_port0);
        let (facts, foreign) = self.facts(Scope::Node, None, record.facts)?;
        let place = self.builder.topology().node(node).into();
        self.store.insert(place, facts, foreign);
        for port in record.ports {
            let number = port.port;
            let added = self.add_port(node, port);
            added.map_err(|cause| format!("port {number}: {cause}"))?;
        }
        Ok(())
    }

    fn add_port(&mut self, node: NodeId, record: PortRecord) -> Result<(), String> {
        let port = self.builder.topology().node(node).port(record.port);
        let port = port.ok_or("the node has no such port")?;
        let (id, is_end_port) = (port.id(), port.end_port().id() == port.id());
        if let Some(address) = record.address {
            if !is_end_port {
                return Err("only port 0 of a switch has an address".into());
            } else if address.lmc > 7 {
                return Err("an LMC is at most 7".into());
            }
            self.builder.set_port_guid(id, address.guid);
            self.builder.set_lid(id, Lid(address.lid), address.lmc);
        }
        let width = record.width.map_or(LinkWidth::Unknown(0), |width| width.0);
        let speed = record.speed.map_or(LinkSpeed::Unknown, |speed| speed.0);
        self.builder.set_rate(id, width, speed);
        self.cables.extend(record.peer.map(|peer| (id, peer)));
        let (facts, foreign) = self.facts(Scope::Port, record.capabilities, record.facts)?;
        let place = self.builder.topology().port(id).into();
        self.store.insert(place, facts, foreign);
        self.listed_ports += 1;
        Ok(())
    }

    fn connect(&mut self) -> Result<(), String> {
        for &(near, far) in &self.cables {
            let far = find(self.builder.topology(), far)?.id();
            if let Err(error) = self.builder.connect(near, far) {
                let near = self.builder.topology().port(near);
                return Err(format!("the cable at {near}: {error}"));
            }
        }
        // Ports that list one cable each can only fall short of the ends that there are.
        let nodes = self.builder.topology().nodes();
        if nodes.flat_map(|node| node.cabled_ports()).count() != self.cables.len() {
            return Err("a cable is listed at only one of its ends".into());
        }
        Ok(())
    }

    fn facts(
        &mut self,
        scope: Scope,
        capabilities: Option<u64>,
        by_name: ByName,
    ) -> Result<(Facts, Foreign), String> {
        let (mut facts, mut foreign) = (Facts::default(), Foreign::new());
        if let Some(capabilities) = capabilities {
            *facts.counters_mut() = CounterReading::zeros(PerfCapabilities(capabilities));
        }
        for (name, json) in by_name.0 {
            let (fact, name) = match name {
                Name::Known(fact) if fact.scope() == scope => (fact, fact.name),
                other => {
                    foreign.insert(other.as_str().into(), json);
                    continue;
                }
            };
            let wrong = || format!("its {name} is not {}", fact.value_type);
            let value = from_json(fact.value_type, &json).ok_or_else(wrong)?;
            if let Value::Table(bytes) = &value {
                self.table_bytes += bytes.len();
                if self.table_bytes > MAX_TABLE_BYTES {
                    return Err(format!(
                        "its tables unpack to more than the limit of {MAX_TABLE_BYTES} bytes"
                    ));
                }
            }
            if !facts.set(fact, value.clone()) {
                return Err(format!("on this port, {name} cannot be {value}"));
            }
        }
        if let (None, Some(all)) = (facts.get(&link::ENABLED), facts.get(&link::SUPPORTED)) {
            facts.set(&link::ENABLED, all);
        }
        self.recent.share(&mut facts);
        Ok((facts, foreign))
    }
}

impl Unchecked {
    fn finish(self) -> Result<Snapshot, String> {
        let (Collected(mut nodes), Collected(gaps), stated) = (self.nodes, self.gaps, self.totals);
        let node_count = nodes.builder.topology().node_count();
        let found = [node_count, nodes.listed_ports, gaps.len()];
        if found != [stated.nodes, stated.ports, stated.gaps] {
            return Err(format!(
                "it has {} nodes, {} ports and {} gaps, but its totals are {}, {} and {}",
                found[0], found[1], found[2], stated.nodes, stated.ports, stated.gaps
            ));
        }
        let (probes, tables) = match (self.version, self.probes, self.tables) {
            (1, None, None) => (version_1::PROBES.map(Into::into).into(), Map::new()),
            (2.., Some(probes), Some(tables)) => (probes, tables.into_owned()),
            _ => Err("`probes` and `tables` are in every file but those of version 1")?,
        };
        nodes.connect()?;
        let origin = self.origin.ok_or("it has no origin")?;
        let origin = find(nodes.builder.topology(), origin)?.id();
        nodes.builder.set_origin(origin);
        let topology = nodes.builder.finish();

        let gaps = gaps.into_iter().map(|record| gap(&topology, record));
        let mut gaps: Vec<Gap> = gaps.collect::<Result<_, _>>()?;
        gaps.sort();
        Ok(Snapshot(Arc::new(Contents {
            topology,
            facts: nodes.store,
            gaps,
            probes,
            tables,
            taken: self.taken.map(Into::into),
            is_plan: self.plan,
            conditions: self.conditions,
            warnings: Vec::new(),
        })))
    }
}

fn find(topology: &Topology, end: End) -> Result<Port<'_>, String> {
    let End { guid, port } = end;
    let found = topology.node_by_guid(guid).and_then(|node| node.port(port));
    found.ok_or_else(|| format!("it refers to port {port} of {guid}, which it does not have"))
}

fn gap(topology: &Topology, record: GapRecord) -> Result<Gap, String> {
    // Every node has a port 1.
    let (guid, port, part) = (record.guid, record.port.unwrap_or(1), record.part);
    let port = find(topology, End { guid, port })?;
    let node = port.node();
    let is_of_ports = part == Part::Peer || part.probe().is_some_and(|it| it.scope == Scope::Port);
    let place = match record.port {
        Some(_) => Place::Port(port),
        None if is_of_ports => return Err(format!("a gap in the {part} of {node} names no port")),
        None => Place::Node(node),
    };
    Ok(Gap::new(place, part, record.cause.into()))
}
