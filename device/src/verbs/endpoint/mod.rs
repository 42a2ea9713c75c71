//! Endpoints: finding a peer's queue pair by its IP address and port.

#![forbid(unsafe_code)]

mod connect;
mod datagram;
mod machine;

use std::sync::Arc;

use madrigal_wire::Guid;

pub use connect::{ConnectEndpoint, ConnectParameters};
pub use datagram::{DatagramEndpoint, DatagramPeer};

pub(super) use machine::Machine;

use super::{Transport, VerbsError};
use crate::driver::Driver;
use crate::{Device, DeviceError};

/// Opens a device by its GUID.
pub type Opener = Arc<dyn Fn(Guid) -> Result<Device, DeviceError> + Send + Sync>;

/// A new endpoint of `driver` for reliable connections.
///
/// # Errors
/// If the driver has no connection manager, or cannot reach it.
pub fn connect_endpoint(driver: &dyn Driver, open: Opener) -> Result<ConnectEndpoint, VerbsError> {
    let transport = Transport::ReliableConnected;
    Machine::new(driver.endpoint(transport)?, transport, open).map(ConnectEndpoint)
}

/// Like [`connect_endpoint`], errors included, for finding datagram queue pairs.
pub fn datagram_endpoint(
    driver: &dyn Driver,
    open: Opener,
) -> Result<DatagramEndpoint, VerbsError> {
    let transport = Transport::Datagram;
    Machine::new(driver.endpoint(transport)?, transport, open).map(DatagramEndpoint)
}

/// The local port and partition behind an IP address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeviceAddress {
    /// The device's node GUID.
    pub guid: Guid,
    /// The port's number.
    pub port: u8,
    /// The partition's key.
    pub pkey: u16,
}

impl DeviceAddress {
    /// The place that a driver has found.
    pub fn new(guid: Guid, port: u8, pkey: u16) -> DeviceAddress {
        DeviceAddress { guid, port, pkey }
    }
}

/// What all kinds of endpoint do alike.
macro_rules! common_methods {
    ($endpoint:ident) => {
        impl $endpoint {
            /// Gives it a local address. Port 0 picks a free port, and an unspecified address
            /// stands for every device.
            ///
            /// # Errors
            /// If it is already in use, or the address is taken or belongs to no RDMA device.
            pub fn bind(&self, address: SocketAddr) -> Result<(), VerbsError> {
                self.0.bind(address)
            }

            /// Starts to take requests, of which `backlog` may be unread.
            ///
            /// # Errors
            /// If it is already in use, or the kernel refuses.
            pub fn listen(&self, backlog: u32) -> Result<(), VerbsError> {
                self.0.listen(backlog)
            }

            /// The next request, as a new endpoint to accept or reject. Dropping that rejects it.
            ///
            /// # Errors
            /// If it does not listen, or the wait times out or is cancelled.
            pub fn next_request<'a>(&self, wait: impl Into<Wait<'a>>) -> Result<Self, VerbsError> {
                self.0.next_request(wait.into()).map(Self)
            }

            /// Finds the way to `peer`, and so the device on which to make the queue pair.
            /// After a wait that timed out, call it again.
            ///
            /// # Errors
            /// If no RDMA device reaches `peer`, or the wait times out or is cancelled.
            pub fn resolve<'a>(
                &self,
                peer: SocketAddr,
                wait: impl Into<Wait<'a>>,
            ) -> Result<DeviceAddress, VerbsError> {
                self.0.resolve(peer, wait.into())
            }

            /// Its address, once it is bound, resolved or requested.
            ///
            /// # Errors
            /// If it has none yet.
            pub fn local_address(&self) -> Result<SocketAddr, VerbsError> {
                self.0.address("local address", |all| all.local)
            }

            /// The other end's address.
            ///
            /// # Errors
            /// If it has none yet.
            pub fn peer_address(&self) -> Result<SocketAddr, VerbsError> {
                self.0.address("peer", |all| all.peer)
            }

            /// Its device, once it is bound to one, resolved or requested.
            ///
            /// # Errors
            /// If it has none yet.
            pub fn device_address(&self) -> Result<DeviceAddress, VerbsError> {
                self.0.address("device", |all| all.device)
            }
        }

        impl std::os::fd::AsFd for $endpoint {
            fn as_fd(&self) -> std::os::fd::BorrowedFd<'_> {
                self.0.descriptor()
            }
        }

        impl std::fmt::Debug for $endpoint {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                let (local, peer) = (self.local_address().ok(), self.peer_address().ok());
                write!(f, "{}({local:?}, {peer:?})", stringify!($endpoint))
            }
        }
    };
}

pub(super) use common_methods;
