//! Byte layouts of InfiniBand management datagrams (MADs) and their attributes.
//!
//! "IBA" names a section of the InfiniBand Architecture Specification, volume 1, by the number that
//! OpenSM's `ib_types.h` or python-rdma's tables give it. Later fields follow rdma-core's libibmad.

#![forbid(unsafe_code)]

#[macro_use]
mod macros;

mod baseboard;
mod common;
mod field;
mod header;
mod ids;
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
    ComponentMask, ForwardingRecord, GuidInfoRecord, InformInfoRecord, LinkRecord,
    MulticastForwardingRecord, NodeRecord, PKeyRecord, PathRate, PathRecord, PortInfoRecord, Query,
    Record, SaHeader, SaStatus, ServiceName, ServiceRecord, SlToVlRecord, SmInfoRecord,
    SwitchInfoRecord, TableError, VlArbitrationRecord, append_record, parse_table,
};
pub use smp::{
    DirectedRoute, GuidInfo, LinearForwardingBlock, LinkSpeed, LinkWidth, MlnxExtPortInfo,
    MulticastForwardingBlock, NodeDescription, NodeInfo, NodeType, PKeyBlock, PhysicalState,
    PortCapabilities, PortInfo, PortState, SlToVlTable, SmInfo, SwitchInfo, VlArbitrationBlock,
};
pub use status::Status;
pub use text::{UnknownName, printable};
pub use vendor::{
    Bits, CrAccess, CrAttribute, CrMode, CrWords, GeneralCapabilities, GeneralInfo, MELLANOX_OUI,
    Register, is_modern_device,
};

/// What the expansion of [`layout!`] names, so that its users need depend on none of it.
#[doc(hidden)]
pub mod macro_support {
    pub use pastey::paste;
    pub use zerocopy;

    pub use crate::field::{Field, fits};
    pub use crate::macros::debug_layout;
}
