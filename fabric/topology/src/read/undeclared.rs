//! Hosts that a file written by hand names only on the lines of its switches.

use indexmap::IndexMap;
use madrigal_wire::NodeType;

use super::LoadError;
use super::cables::Peer;
use super::names::Meaning;
use super::records::Records;
use super::scan::Scanner;

/// A peer with a higher port is no host, but a switch whose name is misspelt.
const HIGHEST_PORT: u8 = 8;

impl Records {
    /// Adds an adapter for each such name.
    pub fn declare_hosts(&mut self) -> Result<(), LoadError> {
        let mut hosts = IndexMap::<_, _, foldhash::fast::RandomState>::default();
        for end in &self.ends {
            if let Peer::Name(name) = end.peer
                && matches!(self.names.meaning(name), Meaning::Undefined)
                && self.builder.topology().port(end.port).node().is_switch()
            {
                let (ports, _) = hosts.entry(name).or_insert((1, end.place));
                *ports = end.peer_number.max(*ports);
            }
        }
        self.declared = self.headers.len();
        self.names.set_module(b"");
        self.device_id = 0;
        for (name, (ports, place)) in hosts {
            let name = self.names.text(name);
            if ports <= HIGHEST_PORT && memchr::memchr2(b'#', b'@', name).is_none() {
                let line = [format!("{ports} \"").as_bytes(), name, b"\""].concat();
                let added = self.header(NodeType::Ca, Scanner(&line), place);
                added.map_err(|cause| self.report.error(place, cause))?;
            }
        }
        Ok(())
    }
}
