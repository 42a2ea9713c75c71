//! The simulator's part in endpoints: IP addresses, and who listens at them.
//!
//! A request gives its two endpoints a socket to each other, over which they settle the rest.

use std::collections::BTreeSet;
use std::net::{IpAddr, SocketAddr};
use std::ops::RangeInclusive;
use std::os::fd::{AsFd, OwnedFd};

use madrigal_device::DeviceError;
use madrigal_topology::PortId;
use madrigal_wire::{Guid, Lid};
use nix::errno::Errno;
use slab::Slab;

use crate::protocol::{Arrival, MAX_GREETING, Ringing, Site, Way, encode};
use crate::socket::{self, transport};
use crate::subnet::Subnet;

/// A port's address is this and its LID. It is on the loopback network, so that programs can
/// reach each other by TCP at the same addresses.
const NETWORK: [u8; 2] = [127, 1];
/// The port numbers for those who ask for any.
const EPHEMERAL: RangeInclusive<u16> = 32768..=60999;
/// More adapters than any server has.
const MAX_NODES: usize = 256;

struct Binding {
    /// The one port that has its address, or all those of its server.
    ports: Vec<PortId>,
    number: u16,
    is_datagram: bool,
    listener: Option<OwnedFd>,
}

#[derive(Default)]
pub(super) struct Switchboard {
    bindings: Slab<Binding>,
    turn: usize,
}

impl Switchboard {
    /// Gives the binding, and what its endpoint is told of it.
    pub fn bind(
        &mut self,
        subnet: &Subnet,
        nodes: &[u64],
        address: SocketAddr,
        is_datagram: bool,
    ) -> Result<(usize, (u16, Option<Site>)), Errno> {
        let mut ports = ports_of(subnet, nodes);
        let mut own_site = None;
        if !address.ip().is_unspecified() {
            let port = port_at(subnet, address.ip()).filter(|port| ports.contains(port));
            let port = port.ok_or(Errno::EADDRNOTAVAIL)?;
            (ports, own_site) = (vec![port], Some(site(subnet, port)));
        }
        let rivals = self.bindings.iter().map(|(_, it)| it).filter(|it| {
            it.is_datagram == is_datagram && it.ports.iter().any(|port| ports.contains(port))
        });
        let taken = BTreeSet::from_iter(rivals.map(|it| it.number));
        let is_free = |number: &u16| !taken.contains(number);
        self.turn = (self.turn + 1) % EPHEMERAL.len();
        let number = match address.port() {
            0 => EPHEMERAL.skip(self.turn).chain(EPHEMERAL).find(is_free),
            wanted => Some(wanted).filter(is_free),
        };
        let number = number.ok_or(Errno::EADDRINUSE)?;
        let binding = Binding {
            ports,
            number,
            is_datagram,
            listener: None,
        };
        Ok((self.bindings.insert(binding), (number, own_site)))
    }

    pub fn unbind(&mut self, binding: usize) {
        self.bindings.remove(binding);
    }

    pub fn listen(&mut self, binding: usize) -> Result<OwnedFd, DeviceError> {
        let (ours, theirs) = socket::pair().map_err(DeviceError::os("make a listener"))?;
        self.bindings[binding].listener = Some(ours);
        Ok(theirs)
    }

    pub fn resolve(&self, subnet: &Subnet, binding: usize, peer: SocketAddr) -> Option<Way> {
        let (_, [way, _]) = self.ways(subnet, binding, peer)?;
        Some(way)
    }

    /// The port at `peer`, and the ways there and back, from the binding's best port.
    fn ways(
        &self,
        subnet: &Subnet,
        binding: usize,
        peer: SocketAddr,
    ) -> Option<(PortId, [Way; 2])> {
        let (own, to) = (&self.bindings[binding], port_at(subnet, peer.ip())?);
        let reaches = |from, to| subnet.trace(from, subnet.lid(to), |_| ()).is_some();
        let candidates = own
            .ports
            .iter()
            .filter(|port| **port == to)
            .chain(&own.ports);
        let from = (candidates.copied()).find(|&from| reaches(from, to) && reaches(to, from))?;
        let [high, low] = subnet.lid(from).0.to_be_bytes();
        let local = SocketAddr::new([NETWORK[0], NETWORK[1], high, low].into(), own.number);
        let way = |local, peer, from, to| Way {
            local,
            peer,
            site: site(subnet, from),
            lid: subnet.lid(to).0,
            sl: subnet.path_sl(to),
        };
        Some((to, [way(local, peer, from, to), way(peer, local, to, from)]))
    }

    /// Passes a request to its listener. The caller gets the socket on which the answer comes.
    pub fn call(
        &self,
        subnet: &Subnet,
        binding: usize,
        peer: SocketAddr,
        greeting: Vec<u8>,
    ) -> Result<(Ringing, Option<OwnedFd>), DeviceError> {
        let Some((to, [_, way])) = self.ways(subnet, binding, peer) else {
            return Ok((Ringing::Unreachable, None));
        };
        let service = (peer.port(), self.bindings[binding].is_datagram);
        let mut bindings = self.bindings.iter().map(|(_, it)| it);
        let called =
            bindings.find(|it| (it.number, it.is_datagram) == service && it.ports.contains(&to));
        let Some(listener) = called.and_then(|it| it.listener.as_ref()) else {
            return Ok((Ringing::NobodyListens, None));
        };
        let message = (greeting.len() <= MAX_GREETING).then(|| encode(&Arrival { way, greeting }));
        let too_long = || DeviceError::Protocol("an endpoint's request is too long".into());
        let message = message.flatten().ok_or_else(too_long)?;
        let (callers, callees) = socket::pair().map_err(DeviceError::os("join two endpoints"))?;
        Ok(
            match transport::send(listener, &message, &[callees.as_fd()]) {
                Ok(()) => (Ringing::Delivered, Some(callers)),
                Err(Errno::EPIPE | Errno::ECONNRESET) => (Ringing::NobodyListens, None),
                // A listener with too many unread requests drops the next, as the kernel's does.
                Err(_) => (Ringing::Unreachable, None),
            },
        )
    }
}

/// The ports that can have an address, of the nodes that have these GUIDs.
fn ports_of(subnet: &Subnet, nodes: &[u64]) -> Vec<PortId> {
    let guids = nodes.iter().take(MAX_NODES);
    let found = guids.filter_map(|guid| subnet.find(&Guid(*guid).to_string()).ok());
    let nodes = found.map(|port| subnet.topology().port(port).node());
    let ports = nodes.flat_map(|node| (0..=node.port_count()).filter_map(move |it| node.port(it)));
    let ports = ports.map(|port| port.id());
    ports
        .filter(|&port| subnet.end_port(port) == port)
        .collect()
}

fn port_at(subnet: &Subnet, address: IpAddr) -> Option<PortId> {
    let IpAddr::V4(address) = address.to_canonical() else {
        return None;
    };
    let [first, second, high, low] = address.octets();
    let lid = ([first, second] == NETWORK).then(|| Lid(u16::from_be_bytes([high, low])))?;
    subnet
        .port_by_lid(lid)
        .filter(|&port| subnet.lid(port) == lid)
}

fn site(subnet: &Subnet, port: PortId) -> Site {
    let own = subnet.topology().port(port);
    Site {
        guid: own.node().guid().0,
        port: own.number(),
        pkey: subnet.pkeys(port).first().copied().unwrap_or(0),
    }
}
