//! The labels that name and describe ports.

use std::io::{self, Write};

use madrigal::Guid;
use madrigal::monitor::{End, WatchedPort};
use madrigal::snapshot::{Facts, Value};

use crate::output::type_name;

pub const INFO: &str = "madrigal_port_info";

/// Writes the labels that every line of a port has. A node's ports come in a row, so its GUID is formatted once.
#[derive(Default)]
pub struct PortLabels {
    guid: Option<Guid>,
    start: String,
}

impl PortLabels {
    /// Leaves the closing brace out.
    #[inline]
    pub fn write(&mut self, out: &mut Vec<u8>, &End { guid, port, .. }: &End) {
        if self.guid.replace(guid) != Some(guid) {
            self.start = format!("{{guid=\"{guid}\",port=\"");
        }
        out.extend_from_slice(self.start.as_bytes());
        out.extend_from_slice(itoa::Buffer::new().format(port).as_bytes());
        out.push(b'"');
    }
}

/// A label for each fact that is text, each after a comma.
pub fn text_labels(facts: &Facts) -> String {
    let texts = facts
        .others()
        .filter(|it| matches!(it.1, Value::Text(_) | Value::Code(..) | Value::Firmware(_)));
    texts
        .map(|(fact, value)| format!(",{}=\"{}\"", fact.name, escaped(&value.to_string())))
        .collect()
}

/// A port's line of [`INFO`].
pub fn write_info(
    out: &mut Vec<u8>,
    labels: &mut PortLabels,
    port: &WatchedPort,
    facts: Option<&Facts>,
) -> io::Result<()> {
    let (name, kind) = (escaped(&port.end.name), type_name(port.end.node_type));
    let (lid, width, speed) = (port.lid(), port.width, port.speed);
    out.extend_from_slice(INFO.as_bytes());
    labels.write(out, &port.end);
    write!(out, ",node=\"{name}\",type=\"{kind}\"")?;
    write!(out, ",lid=\"{lid}\",width=\"{width}\",speed=\"{speed}\"")?;
    if let Some(peer @ End { guid, port, .. }) = &port.peer {
        let (name, kind) = (escaped(&peer.name), type_name(peer.node_type));
        write!(out, ",peer_guid=\"{guid}\",peer_port=\"{port}\"")?;
        write!(out, ",peer_node=\"{name}\",peer_type=\"{kind}\"")?;
    }
    writeln!(out, "{}}} 1", facts.map(text_labels).unwrap_or_default())
}

/// A label's value. It is printable already, so it has no line end to escape.
pub fn escaped(text: &str) -> String {
    text.replace('\\', "\\\\").replace('"', "\\\"")
}
