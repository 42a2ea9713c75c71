//! The records of the node that the user named.

use anyhow::{Result, bail};
use madrigal::topology::{NameMap, NodeName};
use madrigal::wire::{LinkRecord, NodeDescription, NodeRecord, PortInfoRecord, Query, Record};
use madrigal::{Lid, SaClient};

/// The end ports that `name` stands for: at least one, all of one node, lowest first.
pub fn node(sa: &SaClient, names: &NameMap, name: &str) -> Result<Vec<NodeRecord>> {
    let query = NodeRecord::query();
    let mut ports = match NodeName::parse(name) {
        // Some administrators take LID 0 for all.
        NodeName::Lid(lid) if !lid.is_unicast() => Vec::new(),
        NodeName::Lid(lid) => sa.table(&query.lid(lid))?,
        NodeName::Guid(guid) => match sa.table(&query.node_guid(guid))? {
            ports if ports.is_empty() => sa.table(&query.port_guid(guid))?,
            ports => ports,
        },
        _ => called(sa, names, name)?,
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
fn called(sa: &SaClient, names: &NameMap, name: &str) -> Result<Vec<NodeRecord>> {
    let query = NodeRecord::query();
    let mut shown = tables(
        sa,
        names.guids_named(name).map(|guid| query.node_guid(guid)),
    )?;
    let described = NodeDescription::new(name).map(|it| query.description(it));
    let (renamed, mut others): (Vec<_>, _) = tables(sa, described.into_iter())?
        .into_iter()
        .partition(|port: &NodeRecord| names.get(port.node_guid()).is_some());
    shown.append(&mut others);
    Ok(if shown.is_empty() { renamed } else { shown })
}

pub fn ports(sa: &SaClient, lids: &[Option<Lid>]) -> Result<Vec<PortInfoRecord>> {
    let all = PortInfoRecord::query().options(PortInfoRecord::OPTION_EXTENDED_SPEEDS);
    tables(
        sa,
        lids.iter().map(|lid| lid.map_or(all, |lid| all.lid(lid))),
    )
}

pub fn links(sa: &SaClient, lids: &[Option<Lid>]) -> Result<Vec<LinkRecord>> {
    let all = LinkRecord::query();
    tables(
        sa,
        lids.iter()
            .map(|lid| lid.map_or(all, |lid| all.from_lid(lid))),
    )
}

fn tables<R: Record>(sa: &SaClient, queries: impl Iterator<Item = Query<R>>) -> Result<Vec<R>> {
    let mut records = Vec::new();
    for query in queries {
        records.append(&mut sa.table(&query)?);
    }
    Ok(records)
}
