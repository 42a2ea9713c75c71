//! Endpoints: finding a peer's queue pair by its IP address and port.

use std::ffi::{c_char, c_void};
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsFd, AsRawFd};
use std::sync::Arc;

use madrigal::verbs::{ConnectParameters, DeviceAddress};
use madrigal_device::verbs::raw::{EndpointSummary, RawEndpoint};
use zerocopy::{FromZeros, Immutable, IntoBytes};

use super::pair::{MDG_QP_RC, MDG_QP_UD, mdg_qp};
use super::route::mdg_route;
use super::waiting::Awaited;
use crate::boundary::{In, Out};
use crate::native::provider::mdg_provider;
use crate::native::{
    Failure, Lookup, c_array, call, create, give, growable, handle, invalid, mdg_result, query,
    size, text,
};
use crate::verbs::{self, MAX_DATA};

/// One end of a reliable connection, one lookup of a datagram queue pair, or a listener for either.
///
/// An address is text such as "192.0.2.1:7174" or "[2001:db8::1]:7174"; a port that is left out
/// is 0. An endpoint makes progress only in a call with a timeout. After MDG_ERROR_TIMEOUT that
/// can be repeated, so with a timeout of 0 and the descriptor it fits an event loop.
pub struct mdg_endpoint;
handle!(mdg_endpoint => Arc<Awaited<RawEndpoint>>);

/// The local port and partition behind an IP address. It never grows.
#[derive(Clone, Copy, FromZeros, IntoBytes, Immutable)]
#[repr(C)]
pub struct mdg_place {
    pub node_guid: u64,
    pub pkey: u16,
    pub port: u8,
    pub reserved: [u8; 5],
}

impl From<DeviceAddress> for mdg_place {
    fn from(address: DeviceAddress) -> mdg_place {
        mdg_place {
            node_guid: address.guid.0,
            pkey: address.pkey,
            port: address.port,
            reserved: [0; 5],
        }
    }
}

/// What one end proposes. A datagram endpoint uses only the data.
#[derive(FromZeros)]
#[repr(C)]
pub struct mdg_offer {
    pub size: u32,
    /// At most how many of the peer's reads and atomics this end serves at once; 0 is 16.
    pub responder_resources: u8,
    /// At most how many of its own it has outstanding; 0 is 16.
    pub initiator_depth: u8,
    /// How often a packet is sent at most, up to 8; 0 is 8. The end that connects decides.
    pub tries: u8,
    /// How often the peer tries when this end has no receive posted, up to 7; 0 is for ever.
    pub rnr_tries: u8,
    /// Private data: up to 56 bytes to connect and 196 to accept, or for datagrams 180 and 136.
    pub data: In<c_void>,
    pub length: usize,
}
growable!(mdg_offer: responder_resources initiator_depth tries rnr_tries data length);

/// An endpoint at one moment. What is not known yet is zero.
#[derive(IntoBytes, Immutable)]
#[repr(C)]
pub struct mdg_endpoint_info {
    pub size: u32,
    /// Of the peer's private data, which comes padded with zeros.
    pub length: u32,
    /// Where its queue pair has to be made.
    pub place: mdg_place,
    /// What a lookup found.
    pub remote_qp: u32,
    pub qkey: u32,
    pub route: mdg_route,
    pub local: [c_char; 72],
    pub peer: [c_char; 72],
    /// Of the peer's request, answer or refusal.
    pub data: [u8; 256],
}

impl From<EndpointSummary> for mdg_endpoint_info {
    fn from(now: EndpointSummary) -> Self {
        let text =
            |address: Option<SocketAddr>| address.map_or([0; 72], |it| c_array(&it.to_string()));
        let found = now.found.as_ref();
        mdg_endpoint_info {
            size: size::<Self>(),
            length: now.data.len().min(MAX_DATA) as u32,
            place: now.device.map_or(FromZeros::new_zeroed(), Into::into),
            remote_qp: found.map_or(0, |it| it.qp),
            qkey: found.map_or(0, |it| it.qkey),
            route: found.map_or_else(FromZeros::new_zeroed, |it| mdg_route::of(&it.vector)),
            local: text(now.local),
            peer: text(now.peer),
            data: std::array::from_fn(|index| now.data.get(index).copied().unwrap_or(0)),
        }
    }
}

fn read_address(address: &In<c_char>) -> Result<SocketAddr, Failure> {
    let given = text(address, "address")?;
    let without_port = |_| given.parse().map(|ip: IpAddr| (ip, 0).into());
    let parsed = given.parse().or_else(without_port);
    parsed.map_err(|_| invalid(format!("{given:?} is not an address like 192.0.2.1:7174")))
}

fn read_data(data: &In<c_void>, length: usize) -> Result<&[u8], Failure> {
    if length > MAX_DATA {
        let message = format!("no message holds {length} bytes of private data");
        return Err(invalid(message));
    }
    data.bytes(length, "data")
}

fn read_offer(offer: &In<mdg_offer>) -> Result<ConnectParameters, Failure> {
    let given = offer.read_options()?;
    let mut it = ConnectParameters::with_data(read_data(&given.data, given.length)?);
    if given.tries > 8 || given.rnr_tries > 7 {
        return Err(invalid("`tries` may be at most 8, and `rnr_tries` 7"));
    }
    let or = |given, default| if given == 0 { default } else { given };
    it.responder_resources = or(given.responder_resources, it.responder_resources);
    it.initiator_depth = or(given.initiator_depth, it.initiator_depth);
    it.retries = given.tries.checked_sub(1).unwrap_or(it.retries);
    it.rnr_retries = given.rnr_tries.checked_sub(1).unwrap_or(it.rnr_retries);
    Ok(it)
}

/// The port that has a local IP address. MDG_ERROR_UNREACHABLE if none has.
///
/// Ownership: nothing is kept. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_provider_translate(
    provider: *mut mdg_provider,
    address: In<c_char>,
    place: Out<mdg_place>,
) -> mdg_result {
    give(place, "place", || {
        let address = read_address(&address)?;
        Ok(provider.get()?.translate_address(address)?.into())
    })
}

/// Makes an endpoint for MDG_QP_RC or MDG_QP_UD.
///
/// Ownership: free `*endpoint`. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_endpoint_new(
    provider: *mut mdg_provider,
    transport: u32,
    endpoint: Out<*mut mdg_endpoint>,
) -> mdg_result {
    create(endpoint, "endpoint", || {
        if ![MDG_QP_RC, MDG_QP_UD].contains(&transport) {
            return Err(invalid("an endpoint is for MDG_QP_RC or MDG_QP_UD"));
        }
        Awaited::new(verbs::endpoint(&provider.get()?, transport == MDG_QP_UD)?)
    })
}

/// Disconnects, or refuses a request. A wait on another thread gives MDG_ERROR_CANCELLED.
///
/// Ownership: ends the handle. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_endpoint_free(endpoint: *mut mdg_endpoint) -> mdg_result {
    Awaited::free(endpoint)
}

/// Ownership: nothing is kept. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_endpoint_query(
    endpoint: *mut mdg_endpoint,
    info: Out<mdg_endpoint_info>,
) -> mdg_result {
    query(info, "info", || Ok(endpoint.get()?.summary().into()))
}

/// A descriptor that turns readable when a call that timed out is worth repeating.
///
/// Ownership: the handle's; only poll it. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_endpoint_descriptor(
    endpoint: *mut mdg_endpoint,
    descriptor: Out<i32>,
) -> mdg_result {
    give(descriptor, "descriptor", || {
        Ok(endpoint.get()?.as_fd().as_raw_fd())
    })
}

/// Gives it a local address. Port 0 picks a free one, and "0.0.0.0" stands for every device.
///
/// Ownership: nothing is kept. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_endpoint_bind(
    endpoint: *mut mdg_endpoint,
    address: In<c_char>,
) -> mdg_result {
    call(|| Ok(endpoint.get()?.bind(read_address(&address)?)?))
}

/// Starts to take requests, of which `backlog` may be unread.
///
/// Ownership: nothing is kept. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_endpoint_listen(endpoint: *mut mdg_endpoint, backlog: u32) -> mdg_result {
    call(|| Ok(endpoint.get()?.listen(backlog)?))
}

/// Takes a listener's next request, as a new endpoint to accept or reject.
///
/// Ownership: free `*request`. Threads: any; it blocks.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_endpoint_next(
    listener: *mut mdg_endpoint,
    timeout_ms: u32,
    request: Out<*mut mdg_endpoint>,
) -> mdg_result {
    create(request, "request", || {
        let listener = listener.get()?;
        Awaited::new(listener.next_request(listener.within(timeout_ms))?)
    })
}

/// Finds the way to a peer, after which mdg_endpoint_query tells where to make the queue pair.
///
/// Ownership: nothing is kept. Threads: any; it blocks.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_endpoint_resolve(
    endpoint: *mut mdg_endpoint,
    address: In<c_char>,
    timeout_ms: u32,
) -> mdg_result {
    call(|| {
        let (address, endpoint) = (read_address(&address)?, endpoint.get()?);
        endpoint.resolve(address, endpoint.within(timeout_ms))?;
        Ok(())
    })
}

/// Takes a queue pair on its device out of MDG_QP_RESET, so that receives can be posted before
/// the connection is made. One for datagrams becomes ready to send.
///
/// Ownership: nothing is kept. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_endpoint_prepare(endpoint: *mut mdg_endpoint, qp: *mut mdg_qp) -> mdg_result {
    call(|| Ok(endpoint.get()?.prepare(&qp.get()?.verbs)?))
}

/// Starts to connect `qp` to a listener; or, for datagrams and with a NULL `qp`, to ask one for
/// its queue pair. Then call mdg_endpoint_wait. `offer` may be NULL.
///
/// Ownership: the endpoint keeps the queue pair until the connection ends. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_endpoint_connect(
    endpoint: *mut mdg_endpoint,
    qp: *mut mdg_qp,
    address: In<c_char>,
    offer: In<mdg_offer>,
) -> mdg_result {
    call(|| {
        let (address, offer) = (read_address(&address)?, read_offer(&offer)?);
        let pair = qp.optional()?;
        let pair = pair.as_ref().map(|it| &it.verbs);
        Ok(endpoint.get()?.connect(pair, address, &offer)?)
    })
}

/// Answers a request with `qp`. For a connection, then call mdg_endpoint_wait. `offer` may be NULL.
///
/// Ownership: as mdg_endpoint_connect. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_endpoint_accept(
    request: *mut mdg_endpoint,
    qp: *mut mdg_qp,
    offer: In<mdg_offer>,
) -> mdg_result {
    call(|| {
        let offer = read_offer(&offer)?;
        Ok(request.get()?.accept(&qp.get()?.verbs, &offer)?)
    })
}

/// Refuses a request, with up to 148 bytes of private data, or for datagrams 136.
///
/// Ownership: nothing is kept. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_endpoint_reject(
    request: *mut mdg_endpoint,
    data: In<c_void>,
    length: usize,
) -> mdg_result {
    call(|| Ok(request.get()?.reject(read_data(&data, length)?)?))
}

/// Waits until the connection is made or the lookup answered. MDG_ERROR_REFUSED if nobody listens,
/// or the listener refuses.
///
/// Ownership: nothing is kept. Threads: any; it blocks.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_endpoint_wait(endpoint: *mut mdg_endpoint, timeout_ms: u32) -> mdg_result {
    call(|| {
        let it = endpoint.get()?;
        Ok(it.wait_ready(it.within(timeout_ms))?)
    })
}

/// Ends the connection, which flushes the queue pair.
///
/// Ownership: nothing is kept. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_endpoint_disconnect(endpoint: *mut mdg_endpoint) -> mdg_result {
    call(|| Ok(endpoint.get()?.connection()?.disconnect()?))
}

/// Waits until either end has disconnected. Only then is the queue pair flushed.
///
/// Ownership: nothing is kept. Threads: any; it blocks.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_endpoint_wait_disconnected(
    endpoint: *mut mdg_endpoint,
    timeout_ms: u32,
) -> mdg_result {
    call(|| {
        let it = endpoint.get()?;
        Ok(it.connection()?.wait_disconnected(it.within(timeout_ms))?)
    })
}
