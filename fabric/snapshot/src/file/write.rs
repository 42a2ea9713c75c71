//! The writer. Each node, port and gap gets a line, so that `grep` and `diff` are of use.

use std::io::{self, Write};

use madrigal_topology::{Node, Port};
use madrigal_wire::{Guid, Lid, LinkSpeed, LinkWidth, SerialNumber};
use serde_json::{to_string, to_writer};

use super::records::{
    AddressRecord, CauseRecord, CountersRecord, End, GapRecord, LinkRecord, NodeRecord, PortRecord,
    Totals,
};
use super::values::{Bytes, Count, Word};
use super::{FORMAT, VERSION};
use crate::{Cause, Counters, Gap, Link, Snapshot};

impl Snapshot {
    /// Writes the file, in small pieces. It ends at its closing brace, with no line end, so that
    /// no shorter part of it is a snapshot.
    pub fn write(&self, mut out: impl Write) -> io::Result<()> {
        let (taken, origin) = (&self.taken, self.topology().origin().map(end));
        write!(out, "{{\"format\":\"{FORMAT}\",\"version\":{VERSION},")?;
        write!(out, "\n\"taken\":{},", to_string(taken)?)?;
        write!(out, "\n\"origin\":{},\n\"nodes\":[", to_string(&origin)?)?;
        let mut totals = Totals::default();
        for node in self.topology().nodes() {
            start_item(&mut out, &mut totals.nodes)?;
            totals.ports += self.write_node(node, &mut out)?;
        }
        out.write_all(b"],\n\"gaps\":[")?;
        for gap in &self.gaps {
            start_item(&mut out, &mut totals.gaps)?;
            to_writer(&mut out, &self.gap_record(gap))?;
        }
        write!(out, "],\n\"totals\":{}}}", to_string(&totals)?)
    }

    /// Gives the number of ports written.
    fn write_node(&self, node: Node, mut out: impl Write) -> io::Result<usize> {
        let mut text = to_string(&self.node_record(node))?;
        text.pop();
        write!(out, "{text},\"ports\":[")?;
        let ports = node.port(0).into_iter().chain(node.ports());
        let mut count = 0;
        for record in ports.filter_map(|port| self.port_record(port)) {
            start_item(&mut out, &mut count)?;
            write!(out, " {}", to_string(&record)?)?;
        }
        out.write_all(b"]}")?;
        Ok(count)
    }

    fn node_record(&self, node: Node) -> NodeRecord {
        let identity = self.identity(node.id());
        NodeRecord {
            guid: Word(node.guid()),
            r#type: Word(node.node_type()),
            description: Bytes(node.description_bytes().into()),
            port_count: node.port_count(),
            system_guid: Word(node.system_guid()),
            vendor_id: node.vendor_id(),
            device_id: node.device_id(),
            enhanced_port0: node.enhanced_port0(),
            serial: identity.serial.as_ref().map(unpadded),
            firmware: identity.firmware.map(Word),
            ports: Vec::new(),
        }
    }

    /// None for a port of which there is nothing to say.
    fn port_record(&self, port: Port) -> Option<PortRecord> {
        let is_blank = (port.guid(), port.lid(), port.lmc()) == (Guid(0), Lid(0), 0);
        let has_address = port.number() == 0 || !(port.node().is_switch() || is_blank);
        let record = PortRecord {
            port: port.number(),
            address: has_address.then(|| AddressRecord {
                guid: Word(port.guid()),
                lid: port.lid().0,
                lmc: port.lmc(),
            }),
            peer: port.peer().map(end),
            width: (port.width() != LinkWidth::Unknown(0)).then(|| Word(port.width())),
            speed: (port.speed() != LinkSpeed::Unknown).then(|| Word(port.speed())),
            link: self.link(port.id()).map(link_record),
            counters: self.counters(port.id()).map(counters_record),
        };
        let was_read = record.speed.is_some() || record.link.is_some() || record.counters.is_some();
        (has_address || port.has_link() || was_read).then_some(record)
    }

    fn gap_record(&self, gap: &Gap) -> GapRecord {
        GapRecord {
            guid: Word(self.topology().node(gap.node).guid()),
            port: gap.port,
            part: gap.part,
            cause: match gap.cause {
                Cause::Silent => CauseRecord::Silent,
                Cause::Stopped => CauseRecord::Stopped,
                Cause::NoLid => CauseRecord::NoLid,
                Cause::SharedLid => CauseRecord::SharedLid,
                Cause::Inactive => CauseRecord::Inactive,
                Cause::DuplicateGuid(guid, port) => CauseRecord::DuplicateGuid(End {
                    guid: Word(guid),
                    port,
                }),
                Cause::Failed(ref why) => CauseRecord::Failed(why.clone()),
            },
        }
    }
}

fn start_item(mut out: impl Write, count: &mut usize) -> io::Result<()> {
    *count += 1;
    out.write_all(if *count == 1 { b"\n" } else { b",\n" })
}

fn end(port: Port) -> End {
    End {
        guid: Word(port.node().guid()),
        port: port.number(),
    }
}

fn unpadded(serial: &SerialNumber) -> Bytes {
    let last = serial.bytes().iter().rposition(|&byte| byte != 0);
    Bytes(serial.bytes()[..last.map_or(0, |last| last + 1)].into())
}

fn link_record(link: Link) -> LinkRecord {
    LinkRecord {
        state: Word(link.state),
        physical_state: Word(link.physical_state),
        supported: Word(link.supported),
        enabled: (link.enabled != link.supported).then_some(Word(link.enabled)),
    }
}

fn counters_record(counters: &Counters) -> CountersRecord {
    let entry = |(counter, value)| (Word(counter), Count(value));
    CountersRecord {
        capabilities: Count(counters.capabilities().0),
        nonzero: counters.nonzero().map(entry).collect(),
    }
}
