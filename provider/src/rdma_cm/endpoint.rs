//! One identifier of the connection manager, on a channel of its own.

#![forbid(unsafe_code)]

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};

use madrigal_device::verbs::backend::{Addresses, Endpoint, EndpointEvent, Offer, Result};
use madrigal_device::verbs::{
    DatagramPeer, DeviceAddress, QueuePairAttributes, QueuePairState, Transport, VerbsError,
};
use madrigal_wire::Guid;

use super::bindings::*;
use super::channel::{Channel, Command, parameters};
use super::values;
use crate::ibverbs;

/// How long the kernel looks for a neighbour, and then for a path.
const RESOLVE_MS: u32 = 5000;
/// The kernel drops the events of an identifier whose user's value is 0.
const USER_VALUE: u64 = 1;
/// The Q_Key with which it answers a lookup by IP address, whatever it is told.
const LOOKUP_QKEY: u32 = 0x0123_4567;

// The kernel's `rdma_cm_event_type`, which its exported headers leave out.
const ADDRESS_RESOLVED: u32 = 0;
const ADDRESS_ERROR: u32 = 1;
const ROUTE_RESOLVED: u32 = 2;
const ROUTE_ERROR: u32 = 3;
const REQUEST: u32 = 4;
const RESPONSE: u32 = 5;
const CONNECT_ERROR: u32 = 6;
const UNREACHABLE: u32 = 7;
const REJECTED: u32 = 8;
const ESTABLISHED: u32 = 9;
const DISCONNECTED: u32 = 10;
const DEVICE_REMOVAL: u32 = 11;

// The statuses of a refused lookup.
const LOOKUP_UNSUPPORTED: i32 = 1;
const LOOKUP_REJECTED: i32 = 2;

/// A new endpoint for queue pairs of `transport`.
pub fn open(transport: Transport) -> Result<Box<dyn Endpoint>> {
    let (channel, is_datagram) = (Channel::open()?, transport == Transport::Datagram);
    let ps = match transport {
        Transport::Datagram => RDMA_PS_UDP,
        _ => RDMA_PS_TCP,
    };
    let created = channel.run(rdma_ucm_create_id {
        uid: USER_VALUE,
        ps: ps as u16,
        ..Default::default()
    });
    let id = created.map_err(VerbsError::os("create an endpoint"))?.id;
    Ok(Box::new(Identifier::new(channel, id, is_datagram)))
}

#[derive(derive_more::Constructor)]
struct Identifier {
    channel: Channel,
    id: u32,
    is_datagram: bool,
}

impl Identifier {
    fn run<C: Command>(&self, action: &str, command: C) -> Result<C::Answer> {
        let answer = self.channel.run(command);
        answer.map_err(|error| match error.raw_os_error() {
            Some(libc::EIO) => VerbsError::Removed,
            _ => VerbsError::os(action)(error),
        })
    }

    /// Moves a request's new identifier to a channel of its own, or else refuses it.
    fn adopt(&self, id: u32) -> Result<Box<dyn Endpoint>> {
        let adopted = Channel::open().and_then(|channel| {
            let new = Identifier::new(channel, id, self.is_datagram);
            let (fd, response) = (self.descriptor().as_raw_fd() as u32, 0);
            new.run("take a request", rdma_ucm_migrate_id { response, id, fd })?;
            Ok(Box::new(new) as _)
        });
        adopted.inspect_err(|_| self.destroy(id))
    }

    fn destroy(&self, id: u32) {
        // It fails only if this channel has no such identifier.
        let _ = self.channel.run(rdma_ucm_destroy_id {
            id,
            ..Default::default()
        });
    }

    fn translate(&self, event: &rdma_ucm_event_resp) -> Result<Option<EndpointEvent>> {
        let (connected, datagram) = parameters(event);
        let mut offered = values::parameters_from(&connected);
        if self.is_datagram {
            offered.data = datagram.private_data[..datagram.private_data_len.into()].to_vec();
        }
        let status = event.status as i32;
        let unreachable = |what: &str| {
            let cause = io::Error::from_raw_os_error(status.saturating_abs());
            EndpointEvent::Failed(VerbsError::Unreachable(format!("{what}: {cause}")))
        };
        let rejected = |reason| EndpointEvent::Failed(VerbsError::rejected(reason, &offered.data));
        Ok(Some(match (event.event, status) {
            (ADDRESS_RESOLVED, _) => EndpointEvent::AddressResolved,
            (ROUTE_RESOLVED, _) => EndpointEvent::RouteResolved,
            (REQUEST, _) => EndpointEvent::Request(self.adopt(event.id)?, offered),
            (RESPONSE, _) => EndpointEvent::Response(offered),
            (ESTABLISHED, _) if self.is_datagram => {
                let vector = values::vector_from(&datagram.ah_attr);
                let (qp, qkey) = (datagram.qp_num, datagram.qkey);
                EndpointEvent::Found(DatagramPeer::new(vector, qp, qkey, offered.data))
            }
            (ESTABLISHED, _) => EndpointEvent::Established,
            (DISCONNECTED, _) => EndpointEvent::Disconnected,
            (DEVICE_REMOVAL, _) => EndpointEvent::Failed(VerbsError::Removed),
            (REJECTED, _) => rejected(event.status),
            (UNREACHABLE, LOOKUP_UNSUPPORTED) => rejected(VerbsError::NOBODY_LISTENS),
            (UNREACHABLE, LOOKUP_REJECTED..) => rejected(VerbsError::LISTENER_REFUSED),
            (UNREACHABLE, _) => unreachable("the peer does not answer"),
            (ADDRESS_ERROR, _) => unreachable("no RDMA device reaches the address"),
            (ROUTE_ERROR, _) => unreachable("there is no path to the peer"),
            (CONNECT_ERROR, _) => unreachable("the connection could not be made"),
            _ => return Ok(None),
        }))
    }
}

impl Drop for Identifier {
    /// Closing the channel would not tell the peer while a forked child has it open too.
    fn drop(&mut self) {
        self.destroy(self.id);
    }
}

impl Endpoint for Identifier {
    fn descriptor(&self) -> BorrowedFd<'_> {
        self.channel.as_fd()
    }

    fn next_event(&self) -> Result<Option<EndpointEvent>> {
        loop {
            match self.channel.run(rdma_ucm_get_event::default()) {
                Ok(event) => match self.translate(&event)? {
                    None => {}
                    known => return Ok(known),
                },
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(None),
                Err(error) => return Err(VerbsError::os("read an endpoint's event")(error)),
            }
        }
    }

    fn bind(&self, address: SocketAddr) -> Result<()> {
        let (id, addr, response) = (self.id, values::socket_to(address), 0);
        let command = rdma_ucm_bind_ip { response, addr, id };
        self.run(&format!("bind an endpoint to {address}"), command)
    }

    fn listen(&self, backlog: u32) -> Result<()> {
        let id = self.id;
        self.run("listen", rdma_ucm_listen { id, backlog })
    }

    fn resolve_address(&self, to: SocketAddr) -> Result<()> {
        let command = rdma_ucm_resolve_ip {
            dst_addr: values::socket_to(to),
            id: self.id,
            timeout_ms: RESOLVE_MS,
            ..Default::default()
        };
        self.run(&format!("resolve {to}"), command)
    }

    fn resolve_route(&self) -> Result<()> {
        let (id, timeout_ms) = (self.id, RESOLVE_MS);
        let command = rdma_ucm_resolve_route { id, timeout_ms };
        self.run("find a path to the peer", command)
    }

    fn addresses(&self) -> Result<Addresses> {
        let command = rdma_ucm_query {
            id: self.id,
            ..Default::default()
        };
        let route = self.run("query an endpoint", command)?;
        let guid = u64::from_be(route.node_guid);
        let pkey = u16::from_be(route.ib_route[0].pkey);
        Ok(Addresses {
            local: values::socket_from(&route.src_addr),
            // Binding gives the peer a family, and nothing else.
            peer: values::socket_from(&route.dst_addr).filter(|peer| !peer.ip().is_unspecified()),
            device: (guid != 0).then(|| DeviceAddress::new(Guid(guid), route.port_num, pkey)),
        })
    }

    fn attributes(&self, state: QueuePairState) -> Result<QueuePairAttributes> {
        let command = rdma_ucm_init_qp_attr {
            response: 0,
            id: self.id,
            qp_state: ibverbs::state_code(state),
        };
        let raw = self.run("learn a connection's attributes", command)?;
        Ok(values::attributes_from(&raw))
    }

    fn connect(&self, offer: &Offer) -> Result<()> {
        let command = rdma_ucm_connect {
            conn_param: values::offer_to(offer),
            id: self.id,
            ..Default::default()
        };
        self.run("connect", command)
    }

    fn accept(&self, offer: Option<&Offer>) -> Result<()> {
        if let Some(Offer { qkey, .. }) = offer
            && ![0, LOOKUP_QKEY].contains(qkey)
        {
            tracing::warn!("the peer is told Q_Key {LOOKUP_QKEY:#x}, not {qkey:#x}");
        }
        let command = rdma_ucm_accept {
            uid: USER_VALUE,
            conn_param: offer.map(values::offer_to).unwrap_or_default(),
            id: self.id,
            ..Default::default()
        };
        self.run("accept", command)
    }

    fn reject(&self, data: &[u8]) -> Result<()> {
        let (id, (private_data, private_data_len)) = (self.id, values::padded(data));
        let command = rdma_ucm_reject {
            id,
            private_data_len,
            private_data,
            ..Default::default()
        };
        self.run("reject", command)
    }

    fn disconnect(&self) -> Result<()> {
        self.run("disconnect", rdma_ucm_disconnect { id: self.id })
    }
}
