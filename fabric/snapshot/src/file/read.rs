//! The reader, which takes a file whole or not at all.

use std::path::Path;

use madrigal_topology::{LoadError, NodeId, NodeSpec, Port, PortId, Topology, TopologyBuilder};
use madrigal_wire::{
    Lid, LinkSpeed, LinkWidth, NodeDescription, PerfCapabilities, SerialNumber, printable,
};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::records::{
    CauseRecord, CountersRecord, End, GapRecord, LinkRecord, NodeRecord, PortRecord, Totals,
};
use super::values::{Bytes, Collect, Count, Word, collect};
use super::{FORMAT, MAX_FILE_BYTES, MAX_GAPS, VERSION, too_large, without_byte_order_mark};
use crate::{Cause, Counters, Gap, Identity, Link, Part, Snapshot};

/// The most characters of a message, which may quote the file.
const MESSAGE_CHARS: usize = 300;

/// What every version has.
#[derive(Deserialize)]
struct Header {
    format: Option<String>,
    version: Option<u64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    #[serde(rename = "format")]
    _format: IgnoredAny,
    #[serde(rename = "version")]
    _version: IgnoredAny,
    taken: Option<String>,
    origin: End,
    #[serde(deserialize_with = "collect")]
    nodes: Nodes,
    #[serde(deserialize_with = "collect")]
    gaps: Vec<GapRecord>,
    totals: Totals,
}

/// Reads the text of a snapshot file. Messages call it `name`.
pub fn parse(name: impl AsRef<Path>, text: &[u8]) -> Result<Snapshot, LoadError> {
    let refuse = |line: usize, cause: String| {
        let cause = printable(cause.as_bytes())
            .chars()
            .take(MESSAGE_CHARS)
            .collect();
        LoadError::new(name.as_ref(), line as u32, cause)
    };
    let damaged = |cause: String| format!("the snapshot is damaged: {cause}");
    let unreadable = |error: serde_json::Error| match error.is_eof() {
        true => refuse(
            0,
            format!("the snapshot is truncated, after {} bytes", text.len()),
        ),
        false => refuse(error.line(), damaged(error.to_string())),
    };
    if text.len() as u64 > MAX_FILE_BYTES {
        return Err(refuse(0, too_large()));
    }
    let json = without_byte_order_mark(text);
    let header: Header = serde_json::from_slice(json).map_err(unreadable)?;
    header.check().map_err(|cause| refuse(0, cause))?;
    let document: Document = serde_json::from_slice(json).map_err(unreadable)?;
    document.finish().map_err(|cause| refuse(0, damaged(cause)))
}

impl Header {
    fn check(&self) -> Result<(), String> {
        match self.version {
            _ if self.format.as_deref() != Some(FORMAT) => {
                Err("this is JSON, but not a file that `madrigal snapshot` wrote".into())
            }
            Some(VERSION) => Ok(()),
            Some(0) | None => Err("the snapshot has no format version".into()),
            Some(newer) => Err(format!(
                "the snapshot has format version {newer}, from a newer madrigal; this one reads \
                 version {VERSION}"
            )),
        }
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
    identities: Vec<Identity>,
    cables: Vec<(PortId, End)>,
    links: Vec<(PortId, Link)>,
    counters: Vec<(PortId, Counters)>,
    port_records: usize,
}

impl Collect for Nodes {
    type Item = NodeRecord;

    fn add(&mut self, record: NodeRecord) -> Result<(), String> {
        let guid = record.guid.0;
        let added = self.add_node(record);
        added.map_err(|cause| format!("node {guid}: {cause}"))
    }
}

impl Nodes {
    fn add_node(&mut self, record: NodeRecord) -> Result<(), String> {
        let mut spec = NodeSpec::new(record.r#type.0, record.guid.0, record.port_count);
        spec.system_guid = record.system_guid.0;
        (spec.vendor_id, spec.device_id) = (record.vendor_id, record.device_id);
        if spec.vendor_id >> 24 != 0 {
            return Err("a vendor id has 24 bits".into());
        }
        let Bytes(description) = record.description;
        if description.len() > NodeDescription::SIZE || description.contains(&0) {
            return Err("a description is at most 64 bytes, none of them zero".into());
        }
        let node = self.builder.add_node(spec).map_err(|e| e.to_string())?;
        self.builder.set_description(node, &description);
        self.builder.set_enhanced_port0(node, record.enhanced_port0);
        self.identities.push(Identity {
            serial: record.serial.map(serial).transpose()?,
            firmware: record.firmware.map(|version| version.0),
        });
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
            self.builder.set_port_guid(id, address.guid.0);
            self.builder.set_lid(id, Lid(address.lid), address.lmc);
        }
        let width = record.width.map_or(LinkWidth::Unknown(0), |width| width.0);
        let speed = record.speed.map_or(LinkSpeed::Unknown, |speed| speed.0);
        self.builder.set_rate(id, width, speed);
        self.cables.extend(record.peer.map(|peer| (id, peer)));
        self.links.extend(record.link.map(|end| (id, link(end))));
        if let Some(record) = record.counters {
            self.counters.push((id, counters(record)?));
        }
        self.port_records += 1;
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
        match nodes.flat_map(|node| node.cabled_ports()).count() == self.cables.len() {
            true => Ok(()),
            false => Err("a cable is listed at only one of its ends".into()),
        }
    }
}

impl Document {
    fn finish(self) -> Result<Snapshot, String> {
        let mut nodes = self.nodes;
        let (found, stated) = (
            [nodes.identities.len(), nodes.port_records, self.gaps.len()],
            self.totals,
        );
        if found != [stated.nodes, stated.ports, stated.gaps] {
            return Err(format!(
                "it has {} nodes, {} ports and {} gaps, but its totals are {}, {} and {}",
                found[0], found[1], found[2], stated.nodes, stated.ports, stated.gaps
            ));
        }
        nodes.connect()?;
        let origin = find(nodes.builder.topology(), self.origin)?.id();
        nodes.builder.set_origin(origin);
        let mut snapshot = Snapshot::new(nodes.builder.finish());
        for (index, identity) in nodes.identities.into_iter().enumerate() {
            snapshot.set_identity(NodeId::from_index(index), identity);
        }
        for (port, link) in nodes.links {
            snapshot.set_link(port, link);
        }
        for (port, counters) in nodes.counters {
            snapshot.set_counters(port, counters);
        }
        let gaps = self
            .gaps
            .into_iter()
            .map(|each| gap(snapshot.topology(), each));
        snapshot.gaps = gaps.collect::<Result<_, _>>()?;
        snapshot.taken = self.taken;
        Ok(snapshot)
    }
}

fn find(
    topology: &Topology,
    End {
        guid: Word(guid),
        port,
    }: End,
) -> Result<Port<'_>, String> {
    let found = topology.node_by_guid(guid).and_then(|node| node.port(port));
    found.ok_or_else(|| format!("it refers to port {port} of {guid}, which it does not have"))
}

fn serial(Bytes(mut bytes): Bytes) -> Result<SerialNumber, &'static str> {
    bytes.resize(bytes.len().max(SerialNumber::SIZE), 0);
    let padded = bytes.try_into().map(SerialNumber::from_bytes);
    padded.map_err(|_| "a serial number is at most 32 bytes")
}

fn link(record: LinkRecord) -> Link {
    Link {
        state: record.state.0,
        physical_state: record.physical_state.0,
        supported: record.supported.0,
        enabled: record.enabled.unwrap_or(record.supported).0,
    }
}

fn counters(record: CountersRecord) -> Result<Counters, String> {
    let mut counters = Counters::new(PerfCapabilities(record.capabilities.0));
    for (Word(counter), Count(value)) in record.nonzero {
        if !counters.set(counter, value) {
            return Err(format!(
                "with its capabilities, {counter} cannot be {value}"
            ));
        }
    }
    Ok(counters)
}

fn gap(topology: &Topology, record: GapRecord) -> Result<Gap, String> {
    let (guid, port, part) = (record.guid, record.port, record.part);
    // Every node has a port 1.
    let at = find(
        topology,
        End {
            guid,
            port: port.unwrap_or(1),
        },
    )?;
    if matches!(part, Part::Peer | Part::Link | Part::Counters) && port.is_none() {
        return Err(format!(
            "a gap in the {part} of {} names no port",
            at.node()
        ));
    }
    Ok(Gap {
        node: at.node().id(),
        port,
        part,
        cause: match record.cause {
            CauseRecord::Silent => Cause::Silent,
            CauseRecord::Stopped => Cause::Stopped,
            CauseRecord::NoLid => Cause::NoLid,
            CauseRecord::SharedLid => Cause::SharedLid,
            CauseRecord::Inactive => Cause::Inactive,
            CauseRecord::DuplicateGuid(claim) => Cause::DuplicateGuid(claim.guid.0, claim.port),
            CauseRecord::Failed(why) => Cause::Failed(why),
        },
    })
}
