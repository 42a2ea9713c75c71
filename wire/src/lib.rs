//! Byte layouts of InfiniBand management datagrams (MADs) and their attributes.

#![forbid(unsafe_code)]

mod baseboard;
mod common;
mod field;
mod header;
mod ids;
mod macros;
mod mad;
mod perf;
mod rmpp;
mod sa;
mod smp;
mod status;
mod text;
mod vendor;

pub use baseboard::{
    BKeyInfo, ChassisRecord, Completion, Dialect, FirmwareVersion, ModuleRecord, SerialNumber,
    VpdCommand, VpdDevice, VpdRecord, VpdReply,
};
pub use common::{ClassPortInfo, InformInfo, Notice};
pub use header::{AttributeId, Class, Kind, Method};
pub use ids::{Gid, Guid, Lid};
pub use mad::{Attribute, Layout, Mad};
pub use perf::{Counter, CounterSet, PerfCapabilities, PortCounters, PortCountersExtended};
pub use rmpp::{RmppHeader, RmppStatus, RmppType};
pub use sa::{
    ComponentMask, ForwardingRecord, GuidInfoRecord, InformInfoRecord, LinkRecord, NodeRecord,
    PKeyRecord, PathRate, PathRecord, PortInfoRecord, Query, Record, SaHeader, SaStatus,
    ServiceName, ServiceRecord, SmInfoRecord, SwitchInfoRecord, TableError, append_record,
    parse_table,
};
pub use smp::{
    DirectedRoute, GuidInfo, LinearForwardingBlock, LinkSpeed, LinkWidth, MlnxExtPortInfo,
    MulticastForwardingBlock, NodeDescription, NodeInfo, NodeType, PKeyBlock, PhysicalState,
    PortCapabilities, PortInfo, PortState, SlToVlTable, SmInfo, SwitchInfo, VlArbitrationBlock,
};
pub use status::Status;
pub use text::{UnknownName, printable};
pub use vendor::{CrAccess, CrAttribute, CrMode, CrWords, GeneralInfo};
