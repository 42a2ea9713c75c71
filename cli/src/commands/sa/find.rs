//! The records of the node that the user named.

use anyhow::{Result, bail};
use madrigal::topology::{NameMap, NodeName, NodeSpec, TopologyBuilder};
use madrigal::wire::{LinkRecord, NodeDescription, NodeRecord, PortInfoRecord, Query, Record};
use madrigal::{Lid, SaClient};

pub struct Finder<'a> {
    pub sa: &'a SaClient,
    pub names: &'a NameMap,
}

impl Finder<'_> {
    /// The end ports that `name` stands for: at least one, all of one node, lowest first.
    pub fn node(&self, name: &str) -> Result<Vec<NodeRecord>> {
        let (sa, query) = (self.sa, NodeRecord::query());
        let mut ports = match NodeName::parse(name) {
            // Some administrators take LID 0 for all.
            NodeName::Lid(lid) if !lid.is_unicast() => Vec::new(),
            NodeName::Lid(lid) => sa.table(&query.lid(lid))?,
            NodeName::Guid(guid) => match sa.table(&query.node_guid(guid))? {
                ports if ports.is_empty() => sa.table(&query.port_guid(guid))?,
                ports => ports,
            },
            _ => self.called(name)?,
        };
        ports.sort_by_key(|port| (port.node_guid(), port.node_info().local_port()));
        match (ports.first(), ports.last()) {
            (Some(first), Some(last)) if first.node_guid() == last.node_guid() => Ok(ports),
            (Some(first), Some(last)) => bail!(
                "{name:?} names several nodes, such as {} and {}; give a GUID",
                first.node_guid(),
                last.node_guid()
            ),
            _ => bail!("the subnet administrator knows no node {name:?}"),
        }
    }

    /// The nodes that are shown under `name`, or else those that have it as their own description.
    fn called(&self, name: &str) -> Result<Vec<NodeRecord>> {
        let (names, query) = (self.names, NodeRecord::query());
        let mut shown = self.tables(names.guids_named(name).map(|guid| query.node_guid(guid)))?;
        let described = self.tables(NodeDescription::new(name).map(|it| query.description(it)))?;
        let is_renamed = |port: &NodeRecord| names.get(port.node_guid()).is_some();
        let (renamed, others): (Vec<_>, Vec<_>) = described.into_iter().partition(is_renamed);
        shown.extend(others);
        match (shown.is_empty(), renamed.is_empty()) {
            (false, _) => Ok(shown),
            (true, false) => Ok(renamed),
            (true, true) => self.called_for_short(name),
        }
    }

    /// The administrator knows no short names, so they are sought among all its nodes.
    fn called_for_short(&self, name: &str) -> Result<Vec<NodeRecord>> {
        // Where a whole table cannot be had, the name is simply not known.
        let mut ports = self.sa.nodes().unwrap_or_default();
        let mut builder = TopologyBuilder::new();
        for port in &ports {
            let spec = NodeSpec::new(port.node_info().node_type(), port.node_guid(), 1);
            if let Ok(node) = builder.add_node(spec) {
                builder.set_description(node, port.description().raw());
            }
        }
        let mut nodes = builder.finish();
        self.names.apply(&mut nodes);
        let found = nodes.find_all(name).unwrap_or_default();
        ports.retain(|port| found.iter().any(|node| node.guid() == port.node_guid()));
        Ok(ports)
    }

    /// A LID stays as it is given, since each of a port's LIDs has a path of its own.
    pub fn lid(&self, name: &str) -> Result<Lid> {
        match NodeName::parse(name) {
            NodeName::Lid(lid) if lid.is_unicast() => Ok(lid),
            _ => Ok(self.node(name)?[0].lid()),
        }
    }

    /// Those of one node, or of all.
    pub fn ports(&self, node: Option<&str>) -> Result<Vec<PortInfoRecord>> {
        let all = PortInfoRecord::query().options(PortInfoRecord::OPTION_EXTENDED_SPEEDS);
        match node {
            Some(name) => self.tables(self.node(name)?.iter().map(|port| all.lid(port.lid()))),
            None => self.tables([all]),
        }
    }

    /// Those that leave one node, or all.
    pub fn links(&self, node: Option<&str>) -> Result<Vec<LinkRecord>> {
        let all = LinkRecord::query();
        match node {
            Some(name) => self.tables(self.node(name)?.iter().map(|port| all.from_lid(port.lid()))),
            None => self.tables([all]),
        }
    }

    fn tables<R: Record>(&self, queries: impl IntoIterator<Item = Query<R>>) -> Result<Vec<R>> {
        let mut records = Vec::new();
        for query in queries {
            records.append(&mut self.sa.table(&query)?);
        }
        Ok(records)
    }
}
