//! Tables of records, as rows or as JSON lines, in the order of their LIDs.

use std::io::Result;

use madrigal::wire::{
    LinkRecord, NodeRecord, NodeType, PhysicalState, PortInfoRecord, PortState, ServiceRecord,
};
use madrigal::{Gid, Guid};
use serde::Serialize;

use crate::output::{Output, Text, hex, type_name};
use crate::table::{OrDash, Table};

/// Prints `rows` as JSON lines, or as the table that `add` makes of them.
pub fn print<R: Serialize>(
    mut rows: impl Iterator<Item = R>,
    json: bool,
    out: &mut Output,
    headings: &[&str],
    add: impl Fn(&mut Table, R),
) -> Result<()> {
    if json {
        return rows.try_for_each(|row| out.json_line(&row));
    }
    let mut table = Table::new(headings);
    rows.for_each(|row| add(&mut table, row));
    table.print(out)
}

#[derive(Serialize)]
struct NodeRow {
    guid: Text<Guid>,
    lid: u16,
    description: String,
    #[serde(rename = "type")]
    node_type: &'static str,
    port_count: u8,
    port: u8,
    port_guid: Text<Guid>,
    system_guid: Text<Guid>,
    vendor_id: u32,
    device_id: u16,
}

pub fn nodes(mut records: Vec<NodeRecord>, json: bool, out: &mut Output) -> Result<()> {
    records.sort_by_key(NodeRecord::lid);
    let rows = records.iter().map(|record| {
        let info = record.node_info();
        NodeRow {
            guid: Text(info.node_guid()),
            lid: record.lid().0,
            description: record.description().to_string(),
            node_type: type_name(info.node_type()),
            port_count: info.port_count(),
            // A switch's record has the port by which the subnet manager happened to ask.
            port: if info.node_type() == NodeType::Switch {
                0
            } else {
                info.local_port()
            },
            port_guid: Text(info.port_guid()),
            system_guid: Text(info.system_image_guid()),
            vendor_id: info.vendor_id(),
            device_id: info.device_id(),
        }
    });
    let headings = ["LID", "GUID", "TYPE", "PORT", "PORT GUID", "DESCRIPTION"];
    print(rows, json, out, &headings, |table, r| {
        table.row(&[
            &r.lid,
            &r.guid.0,
            &r.node_type,
            &r.port,
            &r.port_guid.0,
            &r.description,
        ]);
    })
}

#[derive(Serialize)]
struct PortRow {
    lid: u16,
    port: u8,
    state: Text<PortState>,
    physical_state: Text<PhysicalState>,
    width: Option<&'static str>,
    speed: Option<&'static str>,
    lmc: u8,
    capability_mask: u32,
}

pub fn ports(mut records: Vec<PortInfoRecord>, json: bool, out: &mut Output) -> Result<()> {
    records.sort_by_key(|record| (record.lid(), record.port()));
    let rows = records
        .chunk_by(|a, b| a.lid() == b.lid())
        .flat_map(|ports| {
            // A switch's LMC and capabilities are those of its port 0.
            let end_port = ports[0].port_info();
            ports.iter().map(move |record| {
                let info = record.port_info();
                let has_link = record.port() != 0 && info.state() != PortState::Down;
                PortRow {
                    lid: record.lid().0,
                    port: record.port(),
                    state: Text(info.state()),
                    physical_state: Text(info.physical_state()),
                    width: has_link.then(|| info.link_width_active().as_str()),
                    speed: has_link.then(|| info.speed(end_port.capabilities()).as_str()),
                    lmc: end_port.lmc(),
                    capability_mask: end_port.capability_mask(),
                }
            })
        });
    let headings = ["LID", "PORT", "STATE", "PHYSICAL", "WIDTH", "SPEED"];
    print(rows, json, out, &headings, |table, r| {
        table.row(&[
            &r.lid,
            &r.port,
            &r.state.0,
            &r.physical_state.0,
            &OrDash(r.width),
            &OrDash(r.speed),
        ]);
    })
}

#[derive(Serialize)]
struct LinkRow {
    from_lid: u16,
    from_port: u8,
    to_lid: u16,
    to_port: u8,
}

pub fn links(mut records: Vec<LinkRecord>, json: bool, out: &mut Output) -> Result<()> {
    records.sort_by_key(|link| (link.from_lid(), link.from_port()));
    let rows = records.iter().map(|link| LinkRow {
        from_lid: link.from_lid().0,
        from_port: link.from_port(),
        to_lid: link.to_lid().0,
        to_port: link.to_port(),
    });
    print(
        rows,
        json,
        out,
        &["FROM LID", "PORT", "TO LID", "PORT"],
        |table, r| {
            table.row(&[&r.from_lid, &r.from_port, &r.to_lid, &r.to_port]);
        },
    )
}

#[derive(Serialize)]
struct ServiceRow {
    id: String,
    gid: Text<Gid>,
    p_key: u16,
    lease: Option<u32>,
    name: String,
    data: String,
}

pub fn services(mut records: Vec<ServiceRecord>, json: bool, out: &mut Output) -> Result<()> {
    records.sort_by_key(|service| (service.service_id(), service.gid(), service.p_key()));
    let rows = records.iter().map(|service| ServiceRow {
        id: format!("{:#018x}", service.service_id()),
        gid: Text(service.gid()),
        p_key: service.p_key(),
        lease: Some(service.lease()).filter(|&lease| lease != ServiceRecord::FOR_EVER),
        name: service.name().to_string(),
        data: hex(&service.data()),
    });
    print(
        rows,
        json,
        out,
        &["ID", "GID", "P_KEY", "LEASE", "NAME"],
        |table, r| {
            table.row(&[
                &r.id,
                &r.gid.0,
                &format_args!("{:#06x}", r.p_key),
                &OrDash(r.lease),
                &r.name,
            ]);
        },
    )
}
