//! How each kind of record is printed, in the order of its LIDs.

use std::io;

use madrigal::topology::NameMap;
use madrigal::wire::{
    LinkRecord, NodeRecord, NodeType, PathRecord, PortInfo, PortInfoRecord, PortState,
    ServiceRecord,
};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use crate::csv::Format;
use crate::output::{Output, Text, type_name};
use crate::table::{Table, print_rows};

/// The fields of a record by their names in JSON and CSV, in the order that those have.
struct Row(Vec<(&'static str, Value)>);

impl Serialize for Row {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, value)| (name, value)))
    }
}

impl Row {
    /// A field as a table shows it.
    fn cell(&self, name: &str) -> String {
        let field = self.0.iter().find(|field| field.0 == name);
        let value = field.map_or(&Value::Null, |field| &field.1);
        match (name, value.as_u64(), value) {
            ("p_key", Some(key), _) => format!("{key:#06x}"),
            ("rate_mbps", Some(mbps), _) => (mbps as f64 / 1000.0).to_string(),
            (.., Value::Null) => "-".into(),
            (.., Value::String(text)) => text.clone(),
            _ => value.to_string(),
        }
    }
}

pub struct Printer<'a> {
    pub format: Format,
    pub out: &'a mut Output,
}

impl Printer<'_> {
    /// JSON and CSV have all fields of a `row`. A table has those `shown`, under the `headings`.
    fn print<R: Default, const N: usize>(
        self,
        records: &[R],
        row: impl Fn(&R) -> Row,
        headings: [&str; N],
        shown: [&str; N],
    ) -> io::Result<()> {
        let names = Vec::from_iter(row(&R::default()).0.iter().map(|field| field.0));
        let add = |table: &mut Table, row: Row| {
            let cells = shown.map(|name| row.cell(name));
            table.row(&cells.each_ref().map(|cell| cell as _));
        };
        let rows = records.iter().map(row);
        print_rows(rows, self.format, self.out, (&headings, add), &names)
    }

    pub fn nodes(self, mut records: Vec<NodeRecord>, names: &NameMap) -> io::Result<()> {
        records.sort_by_key(NodeRecord::lid);
        let row = |record: &NodeRecord| {
            let (info, own) = (record.node_info(), record.description().to_string());
            let description = names.get(info.node_guid()).map_or(own, Into::into);
            // A switch's record has the port by which the subnet manager happened to ask.
            let is_switch = info.node_type() == NodeType::Switch;
            Row(vec![
                ("guid", json!(info.node_guid())),
                ("lid", json!(record.lid().0)),
                ("description", json!(description)),
                ("type", json!(type_name(info.node_type()))),
                ("port_count", json!(info.port_count())),
                ("port", json!(if is_switch { 0 } else { info.local_port() })),
                ("port_guid", json!(info.port_guid())),
                ("system_guid", json!(info.system_image_guid())),
                ("vendor_id", json!(info.vendor_id())),
                ("device_id", json!(info.device_id())),
            ])
        };
        let headings = ["LID", "GUID", "TYPE", "PORT", "PORT GUID", "DESCRIPTION"];
        let shown = ["lid", "guid", "type", "port", "port_guid", "description"];
        self.print(&records, row, headings, shown)
    }

    pub fn ports(self, mut records: Vec<PortInfoRecord>) -> io::Result<()> {
        records.sort_by_key(|record| (record.lid(), record.port()));
        // A switch's LMC and capabilities are those of its port 0.
        let nodes = records.chunk_by(|a, b| a.lid() == b.lid());
        let ports = nodes.flat_map(|ports| ports.iter().map(|it| (*it, ports[0].port_info())));
        let row = |(record, end_port): &(PortInfoRecord, PortInfo)| {
            let info = record.port_info();
            let width = info.link_width_active();
            let speed = info.speed(end_port.capabilities());
            let has_link = record.port() != 0 && info.state() != PortState::Down;
            Row(vec![
                ("lid", json!(record.lid().0)),
                ("port", json!(record.port())),
                ("state", json!(Text(info.state()))),
                ("physical_state", json!(Text(info.physical_state()))),
                ("width", json!(has_link.then(|| width.as_str()))),
                ("speed", json!(has_link.then(|| speed.as_str()))),
                ("lmc", json!(end_port.lmc())),
                ("capability_mask", json!(end_port.capability_mask())),
            ])
        };
        let headings = ["LID", "PORT", "STATE", "PHYSICAL", "WIDTH", "SPEED"];
        let shown = ["lid", "port", "state", "physical_state", "width", "speed"];
        self.print(&Vec::from_iter(ports), row, headings, shown)
    }

    pub fn links(self, mut records: Vec<LinkRecord>) -> io::Result<()> {
        records.sort_by_key(|link| (link.from_lid(), link.from_port()));
        let row = |link: &LinkRecord| {
            Row(vec![
                ("from_lid", json!(link.from_lid().0)),
                ("from_port", json!(link.from_port())),
                ("to_lid", json!(link.to_lid().0)),
                ("to_port", json!(link.to_port())),
            ])
        };
        let shown = ["from_lid", "from_port", "to_lid", "to_port"];
        self.print(&records, row, ["FROM LID", "PORT", "TO LID", "PORT"], shown)
    }

    pub fn path(self, record: PathRecord) -> io::Result<()> {
        let row = |path: &PathRecord| {
            Row(vec![
                ("slid", json!(path.slid().0)),
                ("dlid", json!(path.dlid().0)),
                ("sgid", json!(Text(path.sgid()))),
                ("dgid", json!(Text(path.dgid()))),
                ("p_key", json!(path.p_key())),
                ("sl", json!(path.sl())),
                ("mtu", json!(path.mtu_bytes())),
                ("rate_mbps", json!(path.rate().mbps())),
                ("packet_lifetime", json!(path.lifetime())),
            ])
        };
        let headings = ["SLID", "DLID", "SGID", "DGID", "P_KEY", "SL", "MTU", "GB/S"];
        let shown = [
            "slid",
            "dlid",
            "sgid",
            "dgid",
            "p_key",
            "sl",
            "mtu",
            "rate_mbps",
        ];
        self.print(&[record], row, headings, shown)
    }

    pub fn services(self, mut records: Vec<ServiceRecord>) -> io::Result<()> {
        records.sort_by_key(|service| (service.service_id(), service.gid(), service.p_key()));
        let row = |service: &ServiceRecord| {
            let lease = Some(service.lease()).filter(|&lease| lease != ServiceRecord::FOR_EVER);
            Row(vec![
                ("id", json!(format!("{:#018x}", service.service_id()))),
                ("gid", json!(Text(service.gid()))),
                ("p_key", json!(service.p_key())),
                ("lease", json!(lease)),
                ("name", json!(Text(service.name()))),
                ("data", json!(hex::encode(service.data()))),
            ])
        };
        let shown = ["id", "gid", "p_key", "lease", "name"];
        let headings = ["ID", "GID", "P_KEY", "LEASE", "NAME"];
        self.print(&records, row, headings, shown)
    }
}
