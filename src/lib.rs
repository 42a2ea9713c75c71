//! The InfiniBand management stack for Linux.
//!
//! A [`Provider`] opens a [`Device`], and a [`Gsi`] on its [`Port`] routes management datagrams
//! (MADs) to a [`Client`] or an [`Agent`]. [`SmpClient`], [`PerfClient`], [`BaseboardClient`],
//! [`VendorClient`], [`RegisterClient`] and [`SaClient`] make the usual requests of one node, and [`sweep`] of a whole
//! fabric. [`snapshot`] records a fabric, [`health`] judges it, and [`monitor`] watches it. A
//! [`Simulator`] lets all of it run without hardware.
//!
//! ```
//! use madrigal::{Counter, Gsi, Lid, PerfClient, Simulator};
//!
//! let fabric = Simulator::start("fat-tree:36")?;
//! fabric.set_counter(Lid(7), 1, Counter::SymbolErrorCounter, 3)?;
//!
//! let client = Gsi::open(&fabric.port()?)?.client()?;
//! let counters = PerfClient::new(&client).counters(Lid(7), 1)?;
//! assert_eq!(counters.get(Counter::SymbolErrorCounter), Some(3));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! What is documented here keeps working in later releases, unless the changelog gives an upgrade
//! step. The `madrigal-*` packages that it comes from are internal, and make no such promise.

#![forbid(unsafe_code)]

pub use madrigal_classes::{
    BaseboardAgent, BaseboardClient, ClassError, ClassErrorKind, CounterReading, CounterSource,
    CounterTable, PerfAgent, PerfClient, RegisterAgent, RegisterClient, RegisterRefusal, SaClient,
    SaError, SmpClient, Subscription, VendorAgent, VendorClient, VpdProbe,
};
pub use madrigal_device::{
    Address, Datagram, Device, DeviceError, DeviceInfo, Grh, LinkLayer, Port, PortAttributes,
};
pub use madrigal_gsi::rmpp::RmppError;
pub use madrigal_gsi::{
    Agent, Batch, Binding, Client, Controller, Destination, DiagsConfig, Disposition, ErrorKind,
    Gsi, GsiStatistics, Incoming, KeyFileError, Keys, Options, Peer, Pending, Pool, PoolError,
    Pooled, RegisterError, Registrar, Registration, Request, RequestBuilder, RequestError,
    Response, ResponseFuture, Sent, Verdict, Via,
};
pub use madrigal_provider::{DeviceEntry, DriverChoice, FabricChoice, Provider};
pub use madrigal_sim::Simulator;
pub use madrigal_wire::{
    AttributeId, Class, Counter, CounterSet, Gid, Guid, Lid, Mad, Method, Status,
};

pub mod wire {
    //! The byte layouts of attributes and records, and the values of their fields.

    pub use madrigal_wire::{
        Attribute, BKeyInfo, Bits, ChassisRecord, ClassPortInfo, Completion, ComponentMask,
        CrAttribute, Dialect, DirectedRoute, FirmwareVersion, ForwardingRecord,
        GeneralCapabilities, GeneralInfo, GuidInfo, GuidInfoRecord, InformInfo, InformInfoRecord,
        Kind, Layout, LinearForwardingBlock, LinkRecord, LinkSpeed, LinkWidth, MELLANOX_OUI,
        MlnxExtPortInfo, ModuleRecord, MulticastForwardingBlock, NodeDescription, NodeInfo,
        NodeRecord, NodeType, Notice, PKeyBlock, PKeyRecord, PathRate, PathRecord,
        PerfCapabilities, PhysicalState, PortCapabilities, PortCounters, PortCountersExtended,
        PortInfo, PortInfoRecord, PortState, Query, Record, Register, RmppStatus, SaHeader,
        SaStatus, SerialNumber, ServiceName, ServiceRecord, SlToVlTable, SmInfo, SmInfoRecord,
        SwitchInfo, SwitchInfoRecord, TableError, UnknownName, VlArbitrationBlock, VpdCommand,
        VpdDevice, VpdRecord, VpdReply, is_modern_device, layout, printable,
    };
    pub use madrigal_wire::{MulticastForwardingRecord, SlToVlRecord, VlArbitrationRecord};
}

pub mod file {
    //! Writing a file that a user names, without losing what is there.

    pub use madrigal_snapshot::{create, is_stream, replace, replace_unless};
}

pub mod health {
    //! Judging a [`Snapshot`](crate::snapshot::Snapshot), and comparing two. Nothing here sends a MAD.

    pub use madrigal_health::{
        Accepted, Balance, Change, Changed, Check, Comparison, Diff, Ending, ExpectedFirmware,
        Finding, Flaw, Hop, Judged, Kind, LinkPaths, Location, Report, RouteFault, RouteReport,
        Routes, Threshold, ThresholdError, Tracer, Wanted, check, diff,
    };
    pub use madrigal_probes::Severity;
}

pub mod monitor {
    //! Watching a fabric: a [`Frame`] of every port's counters and rates after each sweep.

    pub use madrigal_sweep::monitor::{
        DiscoveryStatus, End, Examination, Frame, Frames, KnownLinks, LinkState, Measurement,
        Monitor, MonitorBuilder, Row, Sample, Stop, Throughput, WatchedPort, WatchedPorts,
    };
}

pub mod snapshot {
    //! All that is known of a fabric at one time: its topology, its facts and the gaps in them.
    //!
    //! A [`Survey`] takes a [`Snapshot`], which can be saved and loaded.

    pub use madrigal_probes::{
        Cause, Codes, Fact, Facts, Limit, Metric, OnChange, Period, Probe, Rate, RateSet, Scope,
        Type, Value, probes::link::Link,
    };
    pub use madrigal_snapshot::{
        Conditions, FactState, Filter, FilterError, Gap, HostList, HostListError, Part, Place,
        Selection, Snapshot,
    };
    pub use madrigal_sweep::{Progress, Reading, Stage, Survey, SweepError, local_ports};
}

pub mod sim {
    //! What goes with a [`Simulator`](crate::Simulator).

    pub use madrigal_sim::{
        ControlError, Scenario, SimulatedNode, SimulatorBuilder, StartError, Statistics, Sysfs,
    };
}

pub mod sweep {
    //! Whole-fabric jobs with typed results: discovery, inventory and counters.
    //!
    //! A target that fails is reported, and the job goes on.

    pub use madrigal_sweep::{
        CounterRow, CounterSweep, DirectedRoutes, Discovery, DiscoveryError, InventoryRow, Problem,
        ProblemKind, TargetError, discover, inventory, inventory_of, learn_path, reset_errors,
    };
}

pub mod topology {
    //! A fabric as a graph, loaded from a file, generated or discovered.

    pub use madrigal_topology::{
        BuildError, Columns, ColumnsError, FatTreeError, FindError, Fitted, ForwardingDump, Levels,
        LidChange, LoadError, Loaded, NameMap, Node, NodeId, NodeName, NodeSpec, OutOfLids, Port,
        PortId, ShortName, Topology, TopologyBuilder, Warning, fat_tree, files_of, load,
        load_tables, name_and_chip, natural_order, parse, parse_tables,
    };
}

pub mod verbs {
    //! RDMA verbs as safe, reference-counted objects, starting at
    //! [`Device::verbs`](crate::Device::verbs).
    //!
    //! Every object keeps alive what it was made from, so no order of drops is wrong. A
    //! [`Buffer`] moves into a post and comes back in its [`Completion`], so safe code cannot
    //! touch memory that the adapter owns.

    pub use madrigal_device::verbs::{
        Access, AddressHandle, AddressVector, Atomicity, Buffer, Canceller, Capacity, Completion,
        CompletionQueue, CompletionStatus, ConnectEndpoint, ConnectParameters, Context,
        DatagramEndpoint, DatagramPeer, DeviceAddress, DeviceLimits, Event, Events, GRH_BYTES,
        MemoryRegion, MemoryWindow, Notify, Operation, PortEvent, PortLimits, ProtectionDomain,
        QueuePair, QueuePairAttributes, QueuePairEvent, QueuePairState, Refused, RemoteMemory,
        SendRequest, SharedCapacity, SharedReceiveQueue, Transport, VerbsError, Wait, WindowKind,
    };
}

/// The Rust in the manual is tested too.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../README.md")]
    struct Readme;

    #[doc = include_str!("../docs/rust.md")]
    struct Rust;

    #[doc = include_str!("../docs/simulator.md")]
    struct Simulator;

    #[doc = include_str!("../docs/subnet-administration.md")]
    struct SubnetAdministration;

    #[doc = include_str!("../docs/verbs.md")]
    struct Verbs;
}
