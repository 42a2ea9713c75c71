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
