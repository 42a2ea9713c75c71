//! The structures of endpoints.

#![forbid(unsafe_code)]

use std::net::SocketAddr;

use libc::{AF_INET, AF_INET6};
use madrigal::Provider;
use madrigal::verbs::{ConnectParameters, DeviceAddress};
use madrigal_device::verbs::raw::EndpointSummary;
use zerocopy::transmute;

use super::route::Vector;
use super::status::Status;

/// The room for private data.
const DATA: usize = 56;

/// `WV_DEVICE_ADDRESS`.
#[derive(Default)]
#[repr(C)]
pub struct Place {
    guid: u64,
    pkey: u16,
    port: u8,
}

impl From<DeviceAddress> for Place {
    fn from(address: DeviceAddress) -> Place {
        Place {
            guid: address.guid.0.to_be(),
            pkey: address.pkey.to_be(),
            port: address.port,
        }
    }
}

/// `WV_SOCKADDR`: a `sockaddr_in` or a `sockaddr_in6`.
fn socket_address(address: Option<SocketAddr>) -> [u32; 7] {
    let Some(address) = address else {
        return [0; 7];
    };
    // An IPv4 address lies where the flow label would.
    let (family, flow, ip, scope) = match address {
        SocketAddr::V4(v4) => (AF_INET, v4.ip().to_bits().to_be(), [0; 16], 0),
        SocketAddr::V6(v6) => (AF_INET6, v6.flowinfo(), v6.ip().octets(), v6.scope_id()),
    };
    let head = transmute!([family as u16, address.port().to_be()]);
    let ip: [u32; 4] = transmute!(ip);
    [head, flow, ip[0], ip[1], ip[2], ip[3], scope]
}

/// What the attributes of both kinds begin with.
#[repr(C)]
pub struct Attributes<Parameters> {
    local: [u32; 7],
    peer: [u32; 7],
    device: Place,
    parameters: Parameters,
}

impl<Parameters> Attributes<Parameters> {
    pub fn of(summary: &EndpointSummary, parameters: Parameters) -> Self {
        Attributes {
            local: socket_address(summary.local),
            peer: socket_address(summary.peer),
            device: summary.device.map(Place::from).unwrap_or_default(),
            parameters,
        }
    }
}

fn private_data(summary: &EndpointSummary) -> (usize, [u8; DATA]) {
    let byte = |index| summary.data.get(index).copied().unwrap_or(0);
    (summary.data.len().min(DATA), std::array::from_fn(byte))
}

/// `WV_CONNECT_PARAM`.
#[repr(C)]
pub struct Connection {
    length: usize,
    responder_resources: usize,
    initiator_depth: usize,
    retries: u8,
    rnr_retries: u8,
    reserved: [u8; 2],
    data: [u8; DATA],
}

impl Connection {
    pub fn of(summary: &EndpointSummary) -> Connection {
        let (length, data) = private_data(summary);
        let proposed = summary.parameters.as_ref();
        Connection {
            length,
            responder_resources: proposed.map_or(0, |it| it.responder_resources.into()),
            initiator_depth: proposed.map_or(0, |it| it.initiator_depth.into()),
            retries: proposed.map_or(0, |it| it.retries),
            rnr_retries: proposed.map_or(0, |it| it.rnr_retries),
            reserved: [0; 2],
            data,
        }
    }

    /// From the argument at `position`. The depths are upper bounds, so any will do.
    pub fn parameters(&self, position: u32) -> Result<ConnectParameters, Status> {
        let data = self.data.get(..self.length);
        let mut it = ConnectParameters::with_data(data.ok_or(Status::parameter(position))?);
        it.responder_resources = self.responder_resources.try_into().unwrap_or(u8::MAX);
        it.initiator_depth = self.initiator_depth.try_into().unwrap_or(u8::MAX);
        it.retries = self.retries;
        it.rnr_retries = self.rnr_retries;
        Ok(it)
    }
}

/// `WV_DATAGRAM_PARAM`.
#[derive(derive_more::Constructor)]
#[repr(C)]
pub struct Answer {
    length: usize,
    vector: Vector,
    pub qp: u32,
    qkey: u32,
    data: [u8; DATA],
}

impl Answer {
    pub fn of(summary: &EndpointSummary, provider: &Provider) -> Result<Answer, Status> {
        let (length, data) = private_data(summary);
        let found = summary.found.as_ref().zip(summary.device);
        let vector = match found {
            Some((found, place)) => Vector::of(&found.vector, &provider.open_device(place.guid)?),
            None => Vector::default(),
        };
        let (qp, qkey) = found.map_or((0, 0), |(it, _)| (it.qp.to_be(), it.qkey.to_be()));
        Ok(Answer::new(length, vector, qp, qkey, data))
    }

    pub fn data(&self) -> Option<&[u8]> {
        self.data.get(..self.length)
    }
}

#[test]
fn both_structures_hold_56_bytes_of_private_data() {
    let data = Vec::from_iter(1..=57);
    for length in [56, 57] {
        let heard = EndpointSummary {
            data: data[..length].into(),
            ..EndpointSummary::default()
        };
        let mut connection = Connection::of(&heard);
        let mut answer = Answer::of(&heard, &Provider::local()).ok().unwrap();
        assert_eq!(connection.parameters(1).ok().unwrap().data, data[..56]);
        assert_eq!(answer.data(), Some(&data[..56]));

        (connection.length, answer.length) = (length, length);
        let taken = [connection.parameters(1).is_ok(), answer.data().is_some()];
        assert_eq!(taken, [length == 56; 2]);
    }
}
