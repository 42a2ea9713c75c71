//! The InfiniBand management stack for Linux.

pub use madrigal_device::{
    Address, Datagram, Device, DeviceError, DeviceInfo, Grh, LinkLayer, Port, PortAttributes,
};
pub use madrigal_gsi::rmpp::RmppError;
pub use madrigal_gsi::{
    Agent, Batch, Binding, Client, Controller, Destination, Disposition, ErrorKind, Gsi,
    GsiStatistics, Incoming, Options, Pending, Pool, PoolError, Pooled, RegisterError, Registrar,
    Registration, Request, RequestError, Response, ResponseFuture, Sent, Verdict,
};
pub use madrigal_gsi::{
    BaseboardAgent, BaseboardClient, ClassError, ClassErrorKind, CounterReading, CounterSource,
    CounterTable, PerfAgent, PerfClient, VendorAgent, VendorClient, VpdProbe,
};
pub use madrigal_provider::{DeviceEntry, Provider};
pub use madrigal_sim::{
    ControlError, SimulatedNode, Simulator, SimulatorBuilder, StartError, Statistics,
};
pub use madrigal_wire::{
    Attribute, AttributeId, Class, Gid, Guid, Kind, Layout, Lid, Mad, Method, Status,
};
pub use madrigal_wire::{
    BKeyInfo, ChassisRecord, ClassPortInfo, Completion, Counter, CounterSet, CrAttribute, Dialect,
    DirectedRoute, FirmwareVersion, GeneralInfo, GuidInfo, InformInfo, LinearForwardingBlock,
    LinkSpeed, LinkWidth, MlnxExtPortInfo, ModuleRecord, MulticastForwardingBlock, NodeDescription,
    NodeInfo, NodeType, Notice, PKeyBlock, PerfCapabilities, PhysicalState, PortCapabilities,
    PortCounters, PortCountersExtended, PortInfo, PortState, SerialNumber, SlToVlTable, SmInfo,
    SwitchInfo, UnknownName, VlArbitrationBlock, VpdCommand, VpdDevice, VpdRecord, VpdReply,
    printable,
};

pub mod sweep {
    //! Whole-fabric jobs with typed results: discovery, inventory and counters.
    //!
    //! A target that fails is reported, and the job goes on.

    pub use madrigal_sweep::{
        CounterRow, CounterSweep, Discovery, DiscoveryError, InventoryRow, Problem, ProblemKind,
        TargetError, discover, inventory,
    };
}

pub mod topology {
    //! A fabric as a graph, loaded from a file, generated or discovered.

    pub use madrigal_topology::{
        BuildError, FatTreeError, FindError, LidChange, LoadError, Loaded, Node, NodeId, NodeName,
        NodeSpec, OutOfLids, Port, PortId, Topology, TopologyBuilder, Warning, fat_tree, load,
        parse,
    };
}

pub use madrigal_gsi::{SaClient, SaError, Subscription};
pub use madrigal_wire::{
    ComponentMask, ForwardingRecord, GuidInfoRecord, InformInfoRecord, LinkRecord, NodeRecord,
    PKeyRecord, PathRate, PathRecord, PortInfoRecord, Query, Record, RmppStatus, SaHeader,
    SaStatus, ServiceName, ServiceRecord, SmInfoRecord, SwitchInfoRecord, TableError,
};
