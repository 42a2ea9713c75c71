//! The labels that name and describe ports.

use std::io::{self, Write};
use std::sync::Arc;

use madrigal::monitor::{End, Frame, WatchedPort, WatchedPorts};
use madrigal::snapshot::{Facts, Value};

use crate::output::type_name;

/// The labels that name a port, without the closing brace.
pub struct PortLabels {
    /// Padded, so that copying them takes no call.
    pub bytes: [u8; 39],
    pub length: u8,
}

/// The labels that every line of a port has, made once for each list of ports.
pub struct Labels {
    watched: Arc<WatchedPorts>,
    /// One for each of the watched ports.
    pub ports: Vec<PortLabels>,
}

pub const INFO: &str = "madrigal_port_info";

impl Labels {
    pub fn of(frame: &Frame) -> Labels {
        let of_port = |port: &WatchedPort| {
            let (guid, number) = port.end.key();
            let text = format!("{{guid=\"{guid}\",port=\"{number}\"");
            let mut bytes = [0; 39];
            bytes[..text.len()].copy_from_slice(text.as_bytes());
            let length = text.len() as u8;
            PortLabels { bytes, length }
        };
        Labels {
            watched: Arc::clone(&frame.ports),
            ports: frame.ports.iter().map(of_port).collect(),
        }
    }

    pub fn are_of(&self, frame: &Frame) -> bool {
        Arc::ptr_eq(&self.watched, &frame.ports)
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
    labels: &PortLabels,
    port: &WatchedPort,
    facts: Option<&Facts>,
) -> io::Result<()> {
    let (name, kind) = (escaped(&port.end.name), type_name(port.end.node_type));
    let (lid, width, speed) = (port.lid(), port.width, port.speed);
    out.extend_from_slice(INFO.as_bytes());
    out.extend_from_slice(&labels.bytes[..labels.length.into()]);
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
