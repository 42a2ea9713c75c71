//! The text that depends only on the topology, made once for each.

use std::fmt::{self, Display, Write};
use std::sync::Arc;

use madrigal::monitor::{End, WatchedPort, WatchedPorts};

use crate::output::type_name;

/// The labels that name a port, without the closing brace.
pub struct PortLabels {
    /// Padded, so that copying them takes no call.
    pub bytes: [u8; 39],
    pub length: u8,
}

pub struct Labels {
    watched: Arc<WatchedPorts>,
    /// One for each of the watched ports.
    pub ports: Vec<PortLabels>,
    /// The lines of [`INFO`].
    pub info: String,
}

pub const INFO: &str = "madrigal_port_info";

impl Labels {
    pub fn of(watched: &Arc<WatchedPorts>) -> Labels {
        let (mut ports, mut info) = (Vec::with_capacity(watched.len()), String::new());
        for port in watched.iter() {
            let (guid, number) = port.end.key();
            let text = format!("{{guid=\"{guid}\",port=\"{number}\"");
            let mut bytes = [0; 39];
            bytes[..text.len()].copy_from_slice(text.as_bytes());
            let length = text.len() as u8;
            ports.push(PortLabels { bytes, length });
            // Writing to a string cannot fail.
            _ = writeln!(info, "{INFO}{text}{}}} 1", Details(port));
        }
        info.shrink_to_fit();
        let watched = Arc::clone(watched);
        Labels {
            watched,
            ports,
            info,
        }
    }

    pub fn are_of(&self, watched: &Arc<WatchedPorts>) -> bool {
        Arc::ptr_eq(&self.watched, watched)
    }
}

struct Details<'a>(&'a WatchedPort);

impl Display for Details<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (end, lid, width, speed) = (&self.0.end, self.0.lid(), self.0.width, self.0.speed);
        let (name, kind) = (Escaped(&end.name), type_name(end.node_type));
        write!(f, ",node=\"{name}\",type=\"{kind}\",lid=\"{lid}\"")?;
        write!(f, ",width=\"{width}\",speed=\"{speed}\"")?;
        let Some(peer @ End { guid, port, .. }) = &self.0.peer else {
            return Ok(());
        };
        let (name, kind) = (Escaped(&peer.name), type_name(peer.node_type));
        write!(f, ",peer_guid=\"{guid}\",peer_port=\"{port}\"")?;
        write!(f, ",peer_node=\"{name}\",peer_type=\"{kind}\"")
    }
}

/// A label's value. It is printable already, so it has no line end to escape.
struct Escaped<'a>(&'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rest = self.0;
        while let Some(place) = rest.find(['\\', '"']) {
            write!(f, "{}\\{}", &rest[..place], &rest[place..=place])?;
            rest = &rest[place + 1..];
        }
        f.write_str(rest)
    }
}
