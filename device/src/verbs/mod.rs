//! The verbs object model.
//!
//! Each handle wraps a [`backend`] object and holds its parents. In every such struct the back
//! end's object is the first field, so that it is dropped before what it depends on.

pub mod backend;
mod chain;
mod completion;
mod completion_queue;
mod context;
mod domain;
pub(crate) mod endpoint;
mod error;
mod events;
mod memory;
mod polling;
mod posting;
mod queue_pair;
pub mod raw;
mod request;
mod shared_queue;
mod slot;
mod states;
#[cfg(test)]
mod tests;
mod tracker;
mod values;
mod wait;
mod window;

pub use completion::{Completion, CompletionStatus, Operation};
pub use completion_queue::CompletionQueue;
pub use context::Context;
pub(crate) use context::ContextSlot;
pub use domain::{AddressHandle, ProtectionDomain};
pub use endpoint::{
    ConnectEndpoint, ConnectParameters, DatagramEndpoint, DatagramPeer, DeviceAddress,
};
pub use error::{Refused, VerbsError};
pub use events::{Event, Events, PortEvent, QueuePairEvent};
pub use memory::{Buffer, MemoryRegion, RemoteMemory};
pub use queue_pair::QueuePair;
pub use request::SendRequest;
pub use shared_queue::SharedReceiveQueue;
pub use states::{QueuePairAttributes, QueuePairState};
pub use values::{
    Access, AddressVector, Atomicity, Capacity, DeviceLimits, GRH_BYTES, Notify, PortLimits,
    SharedCapacity, Transport, WindowKind,
};
pub use wait::{Canceller, Wait};
pub use window::MemoryWindow;

static_assertions::assert_impl_all!((QueuePair, MemoryWindow, Events, Completion, SendRequest): Send, Sync);
