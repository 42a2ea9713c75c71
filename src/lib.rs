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
pub use madrigal_provider::{DeviceEntry, Provider};
pub use madrigal_sim::{
    ControlError, SimulatedNode, Simulator, SimulatorBuilder, StartError, Statistics,
};
pub use madrigal_wire::{
    Attribute, AttributeId, Class, Gid, Guid, Kind, Layout, Lid, Mad, Method, Status,
};
pub use madrigal_wire::{LinkSpeed, LinkWidth, NodeInfo, NodeType, PhysicalState, PortState};

pub mod sweep {
    //! Whole-fabric jobs with typed results: discovery, inventory and counters.
    //!
    //! A target that fails is reported, and the job goes on.

    pub use madrigal_sweep::{Discovery, DiscoveryError, Problem, ProblemKind, discover};
}

pub mod topology {
    //! A fabric as a graph, loaded from a file, generated or discovered.

    pub use madrigal_topology::{
        BuildError, FatTreeError, FindError, LoadError, Loaded, Node, NodeId, NodeName, NodeSpec,
        Port, PortId, Topology, TopologyBuilder, Warning, fat_tree, load, parse,
    };
}
