//! Tables of records, in the order of their LIDs.

use std::io::Result;

use madrigal::topology::NameMap;
use madrigal::wire::{
    LinkRecord, NodeRecord, NodeType, PhysicalState, PortInfoRecord, PortState, ServiceRecord,
};
use madrigal::{Gid, Guid};
use serde::Serialize;

use crate::csv::Format;
use crate::output::{Output, Text, hex, type_name};
use crate::table::{OrDash, Table, print_rows};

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

pub fn nodes(
    mut records: Vec<NodeRecord>,
    names: &NameMap,
    format: Format,
    out: &mut Output,
) -> Result<()> {
    records.sort_by_key(NodeRecord::lid);
    let rows = records.iter().map(|record| {
        let info = record.node_info();
        NodeRow {
            guid: Text(info.node_guid()),
            lid: record.lid().0,
            description: (names.get(info.node_guid()))
                .map_or_else(|| record.description().to_string(), Into::into),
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
    let fields = [
        "guid",
        "lid",
        "description",
        "type",
        "port_count",
        "port",
        "port_guid",
        "system_guid",
        "vendor_id",
        "device_id",
    ];
    let add = |table: &mut Table, r: NodeRow| {
        table.row(&[
            &r.lid,
            &r.guid.0,
            &r.node_type,
            &r.port,
            &r.port_guid.0,
            &r.description,
        ]);
    };
    print_rows(rows, format, out, (&headings, add), &fields)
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

pub fn ports(mut records: Vec<PortInfoRecord>, format: Format, out: &mut Output) -> Result<()> {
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
    let fields = [
        "lid",
        "port",
        "state",
        "physical_state",
        "width",
        "speed",
        "lmc",
        "capability_mask",
    ];
    let add = |table: &mut Table, r: PortRow| {
        table.row(&[
            &r.lid,
            &r.port,
            &r.state.0,
            &r.physical_state.0,
            &OrDash(r.width),
            &OrDash(r.speed),
        ]);
    };
    print_rows(rows, format, out, (&headings, add), &fields)
}

#[derive(Serialize)]
struct LinkRow {
    from_lid: u16,
    from_port: u8,
    to_lid: u16,
    to_port: u8,
}

pub fn links(mut records: Vec<LinkRecord>, format: Format, out: &mut Output) -> Result<()> {
    records.sort_by_key(|link| (link.from_lid(), link.from_port()));
    let rows = records.iter().map(|link| LinkRow {
        from_lid: link.from_lid().0,
        from_port: link.from_port(),
        to_lid: link.to_lid().0,
        to_port: link.to_port(),
    });
    let fields = ["from_lid", "from_port", "to_lid", "to_port"];
    let add = |table: &mut Table, r: LinkRow| {
        table.row(&[&r.from_lid, &r.from_port, &r.to_lid, &r.to_port]);
    };
    print_rows(
        rows,
        format,
        out,
        (&["FROM LID", "PORT", "TO LID", "PORT"], add),
        &fields,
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

pub fn services(mut records: Vec<ServiceRecord>, format: Format, out: &mut Output) -> Result<()> {
    records.sort_by_key(|service| (service.service_id(), service.gid(), service.p_key()));
    let rows = records.iter().map(|service| ServiceRow {
        id: format!("{:#018x}", service.service_id()),
        gid: Text(service.gid()),
        p_key: service.p_key(),
        lease: Some(service.lease()).filter(|&lease| lease != ServiceRecord::FOR_EVER),
        name: service.name().to_string(),
        data: hex(&service.data()),
    });
    let fields = ["id", "gid", "p_key", "lease", "name", "data"];
    let add = |table: &mut Table, r: ServiceRow| {
        table.row(&[
            &r.id,
            &r.gid.0,
            &format_args!("{:#06x}", r.p_key),
            &OrDash(r.lease),
            &r.name,
        ]);
    };
    print_rows(
        rows,
        format,
        out,
        (&["ID", "GID", "P_KEY", "LEASE", "NAME"], add),
        &fields,
    )
}
