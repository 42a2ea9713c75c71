//! Subnet administration (IBA volume 1, chapter 15): its header, its records and queries for them.

mod header;
mod inform;
mod path;
mod port_tables;
mod query;
mod records;
mod service;
mod table;

pub use header::{SaHeader, SaStatus};
pub use path::{PathRate, PathRecord};
pub use port_tables::{MulticastForwardingRecord, SlToVlRecord, VlArbitrationRecord};
pub use query::{ComponentMask, Query, Record};
pub use records::{
    ForwardingRecord, GuidInfoRecord, InformInfoRecord, LinkRecord, NodeRecord, PKeyRecord,
    PortInfoRecord, SmInfoRecord, SwitchInfoRecord,
};
pub use service::{ServiceName, ServiceRecord};
pub use table::{TableError, append_record, parse_table};
