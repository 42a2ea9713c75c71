//! The connection manager of a simulated host.
//!
//! The simulator keeps the addresses, and gives the two ends of a request a socket to each other.
//! So each end learns at once when the other is dropped, or its process killed.

mod messages;

use std::collections::VecDeque;
use std::net::{Ipv4Addr, SocketAddr};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::sync::{Arc, Mutex};

use madrigal_device::driver::Found;
use madrigal_device::verbs::backend::{Addresses, Endpoint, EndpointEvent, Offer, Result};
use madrigal_device::verbs::{
    Access, AddressVector, DatagramPeer, DeviceAddress, QueuePairAttributes, QueuePairState,
    Transport, VerbsError,
};
use madrigal_device::{lock, poll};
use madrigal_wire::{Guid, Lid};
use nix::errno::Errno;
use nix::sys::epoll::Epoll;
use nix::sys::eventfd::EventFd;
use nix::sys::socket::{Shutdown, shutdown};
use serde::de::DeserializeOwned;

use self::messages::{Lengths, Message, Terms};
use super::packet::MTU;
use crate::device::Connection;
use crate::protocol::{
    Arrival, EndpointRequest, MAX_GREETING, Request, Ringing, Site, Way, decode, encode, malformed,
};
use crate::socket::transport;

/// The Q_Key that Linux gives to queue pairs that are looked up by IP address.
const LOOKUP_QKEY: u32 = 0x0123_4567;
/// 268 ms for each try.
const ACK_TIMEOUT: u8 = 16;

/// A new endpoint of the host that has `devices`.
pub fn open_endpoint(
    simulator: Arc<dyn Connection>,
    devices: Vec<Found>,
    transport: Transport,
) -> Result<Box<dyn Endpoint>> {
    let known = devices.into_iter().filter_map(|found| found.info.ok());
    let mut endpoint = SimEndpoint::new(transport == Transport::Datagram)?;
    endpoint.nodes = known.map(|info| info.node_guid.0).collect();
    endpoint.simulator = Some(simulator);
    Ok(Box::new(endpoint))
}

struct SimEndpoint {
    /// It holds the address. An endpoint that a request has made uses its listener's.
    simulator: Option<Arc<dyn Connection>>,
    nodes: Vec<u64>,
    is_datagram: bool,
    psn: u32,
    /// Holds `has_events` and the socket.
    epoll: Epoll,
    has_events: EventFd,
    state: Mutex<State>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Stage {
    #[default]
    Idle,
    Listening,
    /// It has sent a request.
    Calling,
    /// It has a request or a reply to answer.
    Asked,
    /// It has sent a reply.
    Replied,
    Connected,
}

#[derive(Default)]
struct State {
    stage: Stage,
    local: Option<SocketAddr>,
    site: Option<Site>,
    way: Option<Way>,
    /// To the peer, or for a listener from the simulator.
    socket: Option<OwnedFd>,
    /// The peer's terms, mirrored.
    terms: Option<Terms>,
    /// How often requests are tried again. The end that calls chooses for both.
    retries: u8,
    events: VecDeque<EndpointEvent>,
}

impl State {
    fn follow(&mut self, way: Way) {
        (self.local, self.site, self.way) = (Some(way.local), Some(way.site), Some(way));
    }

    fn way(&self) -> Result<Way> {
        (self.way).ok_or_else(|| VerbsError::invalid("the endpoint has no peer"))
    }

    fn path(&self) -> Result<AddressVector> {
        let (way, mut path) = (self.way()?, AddressVector::default());
        (path.port, path.lid, path.sl) = (way.site.port, Lid(way.lid), way.sl);
        Ok(path)
    }

    /// A peer that is gone makes the socket readable, which is when that is reported.
    fn send(&self, message: &Message) {
        if let Some((socket, bytes)) = self.socket.as_ref().zip(encode(message)) {
            let _ = transport::send(socket, &bytes, &[]);
        }
    }
}

impl SimEndpoint {
    fn new(is_datagram: bool) -> Result<SimEndpoint> {
        let has_events = poll::event().map_err(VerbsError::os("create an endpoint"))?;
        let epoll = poll::any_of([has_events.as_fd()]);
        Ok(SimEndpoint {
            simulator: None,
            nodes: Vec::new(),
            is_datagram,
            psn: fastrand::u32(..1 << 24),
            epoll: epoll.map_err(VerbsError::os("create an endpoint"))?,
            has_events,
            state: Mutex::default(),
        })
    }

    fn ask<T: DeserializeOwned>(&self, request: EndpointRequest) -> Result<(T, Option<OwnedFd>)> {
        let in_use = || VerbsError::invalid("the endpoint already has a peer");
        let simulator = self.simulator.as_ref().ok_or_else(in_use)?;
        let (reply, mut descriptors) = simulator.fetch(Request::Endpoint(request))?;
        Ok((reply, descriptors.pop()))
    }

    fn raise(&self, state: &mut State, event: EndpointEvent) {
        state.events.push_back(event);
        let _ = self.has_events.write(1);
    }

    fn adopt(&self, state: &mut State, socket: Option<OwnedFd>, stage: Stage) -> Result<()> {
        let socket = socket.ok_or_else(malformed)?;
        let watched = self.epoll.add(&socket, poll::readable(0));
        watched.map_err(VerbsError::os("watch an endpoint"))?;
        (state.socket, state.stage) = (Some(socket), stage);
        Ok(())
    }

    /// Closing the socket would not tell the peer while a forked child has it open too.
    fn hang_up(&self, state: &mut State) {
        if let Some(socket) = state.socket.take() {
            let _ = self.epoll.delete(&socket);
            let _ = shutdown(socket.as_raw_fd(), Shutdown::Both);
        }
    }

    fn bind_to(&self, state: &mut State, mut address: SocketAddr) -> Result<()> {
        let failure = VerbsError::os(format!("bind an endpoint to {address}"));
        if state.local.is_some() {
            return Err(failure(Errno::EINVAL));
        }
        let request = EndpointRequest::Bind {
            nodes: self.nodes.clone(),
            address,
            is_datagram: self.is_datagram,
        };
        let bound: Result<_, i32> = self.ask(request)?.0;
        let (port, site) = bound.map_err(|errno| failure(Errno::from_raw(errno)))?;
        address.set_port(port);
        (state.local, state.site) = (Some(address), site);
        Ok(())
    }

    fn bind_if_unbound(&self, state: &mut State) -> Result<()> {
        match state.local {
            Some(_) => Ok(()),
            None => self.bind_to(state, (Ipv4Addr::UNSPECIFIED, 0).into()),
        }
    }

    /// The event of a request that has come to this listener, unless that is malformed.
    fn take_request(&self, bytes: &[u8], socket: Option<OwnedFd>) -> Result<Option<EndpointEvent>> {
        let Arrival { way, greeting } = decode(bytes).ok_or_else(malformed)?;
        let Some(terms) = decode::<Terms>(&greeting) else {
            return Ok(None);
        };
        let terms = terms.mirrored(Lengths::of(self.is_datagram).request);
        let (new, parameters) = (SimEndpoint::new(self.is_datagram)?, terms.parameters());
        {
            let state = &mut *lock(&new.state);
            new.adopt(state, socket, Stage::Asked)?;
            state.follow(way);
            (state.retries, state.terms) = (terms.retries, Some(terms));
        }
        Ok(Some(EndpointEvent::Request(Box::new(new), parameters)))
    }

    /// The event of the peer's message. Anything out of turn counts as its end.
    fn take_message(&self, state: &mut State, message: Option<Message>) -> Result<EndpointEvent> {
        let lengths = Lengths::of(self.is_datagram);
        let mut data = match (state.stage, message) {
            (Stage::Calling, Some(Message::Reply(terms))) => {
                let terms = terms.mirrored(lengths.reply);
                if self.is_datagram {
                    self.hang_up(state);
                    let peer = DatagramPeer::new(state.path()?, terms.qp, LOOKUP_QKEY, terms.data);
                    return Ok(EndpointEvent::Found(peer));
                }
                state.stage = Stage::Asked;
                return Ok(EndpointEvent::Response(
                    state.terms.insert(terms).parameters(),
                ));
            }
            (Stage::Replied, Some(Message::ReadyToUse)) => {
                state.stage = Stage::Connected;
                return Ok(EndpointEvent::Established);
            }
            (_, Some(Message::Reject(data))) => data,
            _ => Vec::new(),
        };
        self.hang_up(state);
        if state.stage == Stage::Connected {
            return Ok(EndpointEvent::Disconnected);
        }
        data.resize(lengths.rejection, 0);
        let rejection = VerbsError::rejected(VerbsError::LISTENER_REFUSED, &data);
        Ok(EndpointEvent::Failed(rejection))
    }
}

fn unreachable(why: &str) -> EndpointEvent {
    EndpointEvent::Failed(VerbsError::Unreachable(why.into()))
}

impl Endpoint for SimEndpoint {
    fn descriptor(&self) -> BorrowedFd<'_> {
        self.epoll.0.as_fd()
    }

    fn next_event(&self) -> Result<Option<EndpointEvent>> {
        let state = &mut *lock(&self.state);
        if let Some(event) = state.events.pop_front() {
            if state.events.is_empty() {
                let _ = self.has_events.read();
            }
            return Ok(Some(event));
        }
        let mut buffer = [0; 2 * MAX_GREETING];
        while let Some(socket) = &state.socket {
            match (state.stage, transport::receive(socket, &mut buffer)) {
                (_, Err(Errno::EAGAIN)) => break,
                (_, Err(Errno::EINTR)) => {}
                (Stage::Listening, Ok((length, mut sockets))) => {
                    if let Some(event) = self.take_request(&buffer[..length], sockets.pop())? {
                        return Ok(Some(event));
                    }
                }
                (Stage::Listening, Err(Errno::ECONNRESET)) => return Err(VerbsError::Removed),
                (Stage::Listening, Err(errno)) => {
                    return Err(VerbsError::os("take a request")(errno));
                }
                (_, received) => {
                    let message = received
                        .ok()
                        .and_then(|(length, _)| decode(&buffer[..length]));
                    return self.take_message(state, message).map(Some);
                }
            }
        }
        Ok(None)
    }

    fn bind(&self, address: SocketAddr) -> Result<()> {
        self.bind_to(&mut lock(&self.state), address)
    }

    fn listen(&self, _backlog: u32) -> Result<()> {
        let state = &mut *lock(&self.state);
        self.bind_if_unbound(state)?;
        let ((), socket) = self.ask(EndpointRequest::Listen)?;
        self.adopt(state, socket, Stage::Listening)
    }

    fn resolve_address(&self, to: SocketAddr) -> Result<()> {
        let state = &mut *lock(&self.state);
        self.bind_if_unbound(state)?;
        let event = match self.ask(EndpointRequest::Resolve(to))?.0 {
            Some(way) => {
                state.follow(way);
                EndpointEvent::AddressResolved
            }
            None => unreachable("no RDMA device reaches the address"),
        };
        self.raise(state, event);
        Ok(())
    }

    fn resolve_route(&self) -> Result<()> {
        self.raise(&mut lock(&self.state), EndpointEvent::RouteResolved);
        Ok(())
    }

    fn addresses(&self) -> Result<Addresses> {
        let state = lock(&self.state);
        let device = |site: Site| DeviceAddress::new(Guid(site.guid), site.port, site.pkey);
        Ok(Addresses {
            local: state.local,
            peer: state.way.map(|way| way.peer),
            device: state.site.map(device),
        })
    }

    fn attributes(&self, to: QueuePairState) -> Result<QueuePairAttributes> {
        let (state, change) = (lock(&self.state), QueuePairAttributes::to(to));
        if let (QueuePairState::Init, Some(site)) = (to, state.site) {
            let change = change.port(site.port).pkey_index(0);
            let fetches = Access::REMOTE_READ | Access::REMOTE_ATOMIC;
            return Ok(match &state.terms {
                _ if self.is_datagram => change.qkey(LOOKUP_QKEY),
                None => change.access(Access::NONE),
                Some(terms) if terms.responder_resources == 0 => {
                    change.access(Access::REMOTE_WRITE)
                }
                Some(_) => change.access(Access::REMOTE_WRITE | fetches),
            });
        }
        match (to, &state.terms) {
            (QueuePairState::ReadyToReceive, Some(terms)) => Ok(change
                .path(state.path()?)
                .path_mtu(MTU as u32)
                .remote_qp(terms.qp)
                .receive_psn(terms.psn)
                .responder_resources(terms.responder_resources)
                .min_rnr_timer(0)),
            (QueuePairState::ReadyToSend, Some(terms)) => Ok(change
                .send_psn(self.psn)
                .initiator_depth(terms.initiator_depth)
                .ack_timeout(ACK_TIMEOUT)
                .retries(state.retries)
                .rnr_retries(terms.rnr_retries)),
            _ => Err(VerbsError::invalid("the endpoint has no peer")),
        }
    }

    fn connect(&self, offer: &Offer) -> Result<()> {
        let state = &mut *lock(&self.state);
        let greeting = encode(&Terms::new(offer, self.psn)).unwrap_or_default();
        state.retries = offer.parameters.retries;
        let event = match self.ask(EndpointRequest::Call(state.way()?.peer, greeting))? {
            (Ringing::Delivered, socket) => return self.adopt(state, socket, Stage::Calling),
            (Ringing::NobodyListens, _) => {
                EndpointEvent::Failed(VerbsError::rejected(VerbsError::NOBODY_LISTENS, &[]))
            }
            (Ringing::Unreachable, _) => unreachable("the peer does not answer"),
        };
        self.raise(state, event);
        Ok(())
    }

    fn accept(&self, offer: Option<&Offer>) -> Result<()> {
        let state = &mut *lock(&self.state);
        let (message, stage) = match offer {
            Some(offer) => (Message::Reply(Terms::new(offer, self.psn)), Stage::Replied),
            None => (Message::ReadyToUse, Stage::Connected),
        };
        state.send(&message);
        state.stage = stage;
        if self.is_datagram {
            self.hang_up(state);
        }
        Ok(())
    }

    fn reject(&self, data: &[u8]) -> Result<()> {
        let state = &mut *lock(&self.state);
        state.send(&Message::Reject(data.into()));
        self.hang_up(state);
        Ok(())
    }

    fn disconnect(&self) -> Result<()> {
        self.hang_up(&mut lock(&self.state));
        Ok(())
    }
}

impl Drop for SimEndpoint {
    fn drop(&mut self) {
        self.hang_up(&mut lock(&self.state));
    }
}
