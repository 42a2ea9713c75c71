//! The simulator's answers to the control requests of one connection.

use std::collections::BTreeSet;
use std::os::fd::OwnedFd;
use std::sync::{Arc, Weak};

use madrigal_device::DeviceError;
use madrigal_device::ring::{Channel, Doorbell};
use madrigal_topology::{Node, NodeId, Port};
use madrigal_wire::{Counter, NodeType, PortState};
use zerocopy::IntoBytes;

use super::Multiplexer;
use crate::fabric::{ClientId, Fabric};
use crate::identity::DEVICE_NAME;
use crate::protocol::{EndpointRequest, NodeReply, PairRequest, PortReply, Request, encode_reply};
use crate::{host, syntax};

type Result<T> = std::result::Result<T, DeviceError>;

/// The port that a connection has open.
pub(crate) struct Opened {
    pub client: ClientId,
    /// It is weak, since an evicted client learns of its end when the doorbell closes.
    pub doorbell: Weak<Doorbell>,
    node: u32,
}

#[derive(Default)]
pub(crate) struct Session {
    pub opened: Option<Opened>,
    /// The numbers of its connected queue pairs.
    pairs: BTreeSet<u32>,
    /// Its address in the switchboard, if it is an endpoint.
    binding: Option<usize>,
}

impl Session {
    /// Gives the body of the reply, and the descriptors that go with it.
    pub fn answer(&mut self, mux: &mut Multiplexer, request: Request) -> (Vec<u8>, Vec<OwnedFd>) {
        mux.circuits.count(&mut mux.fabric);
        let (fabric, mut handoff) = (&mux.fabric, Vec::new());
        let body = match request {
            Request::Attach(name) => encode_reply(attach(fabric, name)),
            Request::Node { node } => encode_reply(describe_node(fabric, node)),
            Request::Port { node, port } => encode_reply(describe_port(fabric, node, port)),
            Request::Gids { node, port } => encode_reply(gids(fabric, node, port)),
            Request::Pkeys { node, port } => encode_reply(pkeys(fabric, node, port)),
            Request::Privilege { node } => {
                encode_reply(find_node(fabric, node).map(|node| fabric.is_privileged(node.id())))
            }
            Request::Open { node, port } => {
                encode_reply(self.open(mux, node, port).map(|it| handoff.extend(it)))
            }
            Request::Listen(listen) => {
                let client = self.port().map(|port| port.client);
                encode_reply(client.and_then(|client| mux.fabric.listen(client, listen)))
            }
            Request::Capabilities { bits, on } => {
                mux.tick();
                let set = |port: &mut Opened| mux.fabric.set_capabilities(port.client, bits, on);
                encode_reply(self.port().map(set))
            }
            Request::Host { node } => encode_reply(describe_host(fabric, node)),
            Request::Counters { node, port } => {
                mux.tick();
                encode_reply(counters(&mut mux.fabric, node, port))
            }
            Request::Bind { port } => encode_reply(self.bind(mux, port)),
            Request::Command(words) => {
                let printed = syntax::parse(&words).and_then(|command| mux.execute(&command));
                encode_reply(printed.map_err(refusal))
            }
            Request::Pair(request) => {
                let reply = self.answer_pair(mux, request, &mut handoff);
                reply.unwrap_or_else(|error| encode_reply(Err::<(), _>(error)))
            }
            Request::Endpoint(request) => {
                let reply = self.answer_endpoint(mux, request, &mut handoff);
                reply.unwrap_or_else(|error| encode_reply(Err::<(), _>(error)))
            }
        };
        (body, handoff)
    }

    fn answer_pair(
        &mut self,
        mux: &mut Multiplexer,
        request: PairRequest,
        handoff: &mut Vec<OwnedFd>,
    ) -> Result<Vec<u8>> {
        let (circuits, fabric) = (&mut mux.circuits, &mut mux.fabric);
        match request {
            PairRequest::Create => {
                let number = circuits.create(fabric)?;
                self.pairs.insert(number);
                return Ok(encode_reply(Ok(number)));
            }
            PairRequest::Join { qp, to } if self.pairs.contains(&qp) => {
                let port = find_port(fabric, to.node, to.port)?.id();
                let (sides, descriptors) = circuits.join(fabric, qp, port, to)?;
                handoff.extend(descriptors);
                return Ok(encode_reply(Ok(sides)));
            }
            PairRequest::Redirect { qp, to } if self.pairs.contains(&qp) => {
                circuits.redirect(fabric, qp, find_port(fabric, to.node, to.port)?.id(), to);
            }
            PairRequest::Part { qp } if self.pairs.contains(&qp) => circuits.part(qp),
            PairRequest::Destroy { qp } if self.pairs.remove(&qp) => circuits.destroy(fabric, qp),
            _ => return Err(refusal("the connection has no such queue pair")),
        }
        Ok(encode_reply(Ok(())))
    }

    fn answer_endpoint(
        &mut self,
        mux: &mut Multiplexer,
        request: EndpointRequest,
        handoff: &mut Vec<OwnedFd>,
    ) -> Result<Vec<u8>> {
        let (board, subnet) = (&mut mux.switchboard, mux.fabric.subnet());
        Ok(match (request, self.binding) {
            (
                EndpointRequest::Bind {
                    nodes,
                    address,
                    is_datagram,
                },
                None,
            ) => {
                let bound = board.bind(subnet, &nodes, address, is_datagram);
                self.binding = bound.ok().map(|(binding, _)| binding);
                encode_reply(Ok(bound
                    .map(|(_, reply)| reply)
                    .map_err(|errno| errno as i32)))
            }
            (EndpointRequest::Listen, Some(binding)) => {
                encode_reply(board.listen(binding).map(|socket| handoff.push(socket)))
            }
            (EndpointRequest::Resolve(peer), Some(binding)) => {
                encode_reply(Ok(board.resolve(subnet, binding, peer)))
            }
            (EndpointRequest::Call(peer, greeting), Some(binding)) => {
                let (ringing, socket) = board.call(subnet, binding, peer, greeting)?;
                handoff.extend(socket);
                encode_reply(Ok(ringing))
            }
            _ => return Err(refusal("an endpoint must be bound first, and only once")),
        })
    }

    /// Frees its connected queue pairs and its address.
    pub fn release(&mut self, mux: &mut Multiplexer) {
        if !self.pairs.is_empty() {
            mux.circuits.count(&mut mux.fabric);
        }
        for number in std::mem::take(&mut self.pairs) {
            mux.circuits.destroy(&mut mux.fabric, number);
        }
        if let Some(binding) = self.binding.take() {
            mux.switchboard.unbind(binding);
        }
    }

    fn port(&mut self) -> Result<&mut Opened> {
        let opened = self.opened.as_mut();
        opened.ok_or_else(|| refusal("the connection has no port open"))
    }

    fn open(&mut self, mux: &mut Multiplexer, node: u32, port: u8) -> Result<[OwnedFd; 2]> {
        if self.opened.is_some() {
            return Err(refusal("the connection already has a port open"));
        }
        let port = find_port(&mux.fabric, node, port)?.id();
        let (rings, handoff) = Channel::create()?;
        self.opened = Some(Opened {
            doorbell: Arc::downgrade(&rings.doorbell),
            client: mux.connect(port, rings)?,
            node,
        });
        Ok([handoff.memory, handoff.doorbell])
    }

    fn bind(&mut self, mux: &mut Multiplexer, port: u8) -> Result<u32> {
        let opened = self.port()?;
        let port = find_port(&mux.fabric, opened.node, port)?.id();
        mux.bind_pair(opened.client, port)
    }
}

fn refusal(cause: impl ToString) -> DeviceError {
    DeviceError::Protocol(cause.to_string())
}

pub(super) fn attach(fabric: &Fabric, name: Option<String>) -> Result<(u32, u8)> {
    let port = match name {
        Some(name) => fabric.subnet().find(&name).or_else(|error| {
            let adapters = host::adapters_of(fabric.subnet().topology(), &name);
            let first = adapters.first().map(|(node, _)| node.main_port().id());
            first.ok_or(error.to_string())
        }),
        None => (fabric.subnet().origin()).ok_or("the fabric has no nodes".into()),
    };
    let port = port.map_err(DeviceError::Unusable)?;
    let port = fabric.subnet().topology().port(port);
    Ok((port.node().id().index() as u32, port.number()))
}

pub(super) fn numbered_node(fabric: &Fabric, number: u32) -> Result<Node<'_>> {
    let topology = fabric.subnet().topology();
    if number as usize >= topology.node_count() {
        return Err(refusal(format!("the fabric has no node {number}")));
    }
    Ok(topology.node(NodeId::from_index(number as usize)))
}

/// The node that a client means by `number`, unless it has been removed.
fn find_node(fabric: &Fabric, number: u32) -> Result<Node<'_>> {
    let node = numbered_node(fabric, number)?;
    if fabric.subnet().is_removed(node.main_port().id()) {
        return Err(DeviceError::Removed);
    }
    Ok(node)
}

/// A port that carries MADs: port 0 of a switch, or any port of another node.
fn find_port(fabric: &Fabric, node: u32, number: u8) -> Result<Port<'_>> {
    let node = find_node(fabric, node)?;
    let carries_mads = (number == 0) == (node.node_type() == NodeType::Switch);
    let port = node.port(number).filter(|_| carries_mads);
    port.ok_or_else(|| refusal(format!("{DEVICE_NAME} has no port {number}")))
}

pub(super) fn describe_host(fabric: &Fabric, node: u32) -> Result<Vec<(u32, u8, String)>> {
    let devices = host::devices(fabric.subnet().topology(), numbered_node(fabric, node)?);
    let numbered =
        |(node, name): (Node, _)| (node.id().index() as u32, node.main_port().number(), name);
    Ok(devices.into_iter().map(numbered).collect())
}

pub(super) fn counters(fabric: &mut Fabric, node: u32, port: u8) -> Result<[u64; Counter::COUNT]> {
    let port = find_port(fabric, node, port)?.id();
    Ok(fabric.host_counters(port))
}

pub(super) fn describe_node(fabric: &Fabric, node: u32) -> Result<NodeReply> {
    let node = find_node(fabric, node)?;
    Ok(NodeReply {
        node_type: node.node_type().into(),
        guid: node.guid().0,
        system_guid: node.system_guid().0,
        description: node.description_bytes().into(),
        vendor_id: node.vendor_id(),
        device_id: node.device_id(),
        firmware: fabric.agents.firmware(node).to_string(),
        port_count: node.port_count(),
    })
}

pub(super) fn describe_port(fabric: &Fabric, node: u32, port: u8) -> Result<PortReply> {
    let port = find_port(fabric, node, port)?;
    let planes = Vec::from_iter(port.planes().map(Port::number));
    // An aggregated port is up for as long as any of its planes is.
    let has_link = |plane: &Port| fabric.subnet().live_peer(plane.id()).is_some();
    let port = port.planes().find(has_link).unwrap_or(port);
    let info = fabric.subnet().port_info(port.id());
    let is_up = info.state() != PortState::Down;
    let rate = is_up.then(|| fabric.subnet().width_and_speed(port.id()));
    Ok(PortReply {
        guid: port.guid().0,
        info: info.as_bytes().into(),
        rate: rate.map(|(width, speed)| (width.into(), speed.to_string())),
        is_virtual_function: fabric.is_virtual_function(port.id()),
        planes: if planes.len() > 1 { planes } else { Vec::new() },
    })
}

pub(super) fn gids(fabric: &Fabric, node: u32, port: u8) -> Result<Vec<[u8; 16]>> {
    let gids = fabric.subnet().gids(find_port(fabric, node, port)?.id());
    Ok(gids.iter().map(|gid| gid.0).collect())
}

pub(super) fn pkeys(fabric: &Fabric, node: u32, port: u8) -> Result<Vec<u16>> {
    let (subnet, port) = (fabric.subnet(), find_port(fabric, node, port)?.id());
    let mut pkeys = subnet.pkeys(port).to_vec();
    pkeys.resize(subnet.pkey_cap(port).into(), 0);
    Ok(pkeys)
}
