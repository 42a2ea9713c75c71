//! The text that depends only on the topology and the slow facts, made once for each.

use std::fmt::{self, Write};
use std::sync::{Arc, Weak};

use madrigal::monitor::{End, Examination, Frame, WatchedPort, WatchedPorts};
use madrigal::snapshot::{Facts, Value};

use crate::output::type_name;

/// The labels that name a port, without the closing brace.
pub struct PortLabels {
    /// Padded, so that copying them takes no call.
    pub bytes: [u8; 39],
    pub length: u8,
}

pub struct Labels {
    watched: Arc<WatchedPorts>,
    examined: Weak<Examination>,
    /// One for each of the watched ports.
    pub ports: Vec<PortLabels>,
    /// The lines of [`INFO`].
    pub info: String,
}

pub const INFO: &str = "madrigal_port_info";

impl Labels {
    pub fn of(frame: &Frame) -> Labels {
        let watched = &frame.ports;
        let (mut ports, mut info) = (Vec::with_capacity(watched.len()), String::new());
        for port in watched.iter() {
            let (guid, number) = port.end.key();
            let text = format!("{{guid=\"{guid}\",port=\"{number}\"");
            let mut bytes = [0; 39];
            bytes[..text.len()].copy_from_slice(text.as_bytes());
            let length = text.len() as u8;
            ports.push(PortLabels { bytes, length });
            let examined = frame.examination.as_deref();
            let facts = examined.and_then(|it| Some(it.snapshot.facts(it.place((guid, number))?)));
            // Writing to a string cannot fail.
            _ = write_info(&mut info, &text, port, facts);
        }
        info.shrink_to_fit();
        let watched = Arc::clone(watched);
        Labels {
            watched,
            examined: examination(frame),
            ports,
            info,
        }
    }

    pub fn are_of(&self, frame: &Frame) -> bool {
        Arc::ptr_eq(&self.watched, &frame.ports) && self.examined.ptr_eq(&examination(frame))
    }
}

fn examination(frame: &Frame) -> Weak<Examination> {
    frame
        .examination
        .as_ref()
        .map_or(Weak::new(), Arc::downgrade)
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

fn write_info(
    out: &mut String,
    labels: &str,
    port: &WatchedPort,
    facts: Option<&Facts>,
) -> fmt::Result {
    let (name, kind) = (escaped(&port.end.name), type_name(port.end.node_type));
    let (lid, width, speed) = (port.lid(), port.width, port.speed);
    write!(out, "{INFO}{labels},node=\"{name}\",type=\"{kind}\"")?;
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
