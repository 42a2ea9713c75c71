//! The queue pairs that clients make for themselves.
//!
//! The fabric only routes their packets, which need not be MADs. A client's own adapter checks
//! the keys, so a packet keeps the Q_Key that it was sent with.

use std::collections::HashMap;

use madrigal_device::{Address, Datagram, DeviceError};
use madrigal_topology::{NodeId, PortId};

use super::traffic::{RECEIVED, SENT};
use super::{ClientId, Fabric, QueuePair, is_response, is_well_formed};
use crate::adapter::{FRAGMENT, SOLICITED};

/// The lowest number of a client's queue pair. Those below are the nodes' own.
pub(super) const FIRST_PAIR: u32 = 0x100;
/// The next number stands for multicast.
const LAST_PAIR: u32 = 0xff_fffe;

/// The numbers that are in use. That of a datagram queue pair names its client.
#[derive(Default)]
pub(crate) struct PairNumbers {
    owners: HashMap<u32, Option<ClientId>>,
    last: u32,
}

impl PairNumbers {
    /// Numbers are given out in turn, so that a late packet does not reach a new owner.
    fn unused_number(&mut self) -> u32 {
        loop {
            self.last = match self.last {
                last @ FIRST_PAIR..LAST_PAIR => last + 1,
                _ => FIRST_PAIR,
            };
            if !self.owners.contains_key(&self.last) {
                return self.last;
            }
        }
    }

    /// A number for a connected queue pair, which takes no datagrams.
    pub fn reserve(&mut self) -> u32 {
        let number = self.unused_number();
        self.owners.insert(number, None);
        number
    }

    pub fn free(&mut self, number: u32) {
        self.owners.remove(&number);
    }
}

impl Fabric {
    /// Makes a client a queue pair on `port`, or moves the one that it is, and gives its number.
    pub fn bind_pair(
        &mut self,
        client: ClientId,
        number: Option<u32>,
        port: PortId,
    ) -> Result<u32, DeviceError> {
        self.clients.move_to(client, port)?;
        let number = number.unwrap_or_else(|| self.pairs.unused_number());
        self.pairs.owners.insert(number, Some(client));
        Ok(number)
    }

    /// Counts traffic at both ends of each link on a route, given by the ports that it leaves by.
    pub fn count_route(&mut self, route: &[PortId], packets: u64, words: u64) {
        let amounts = [words, packets, packets];
        for port in route.iter().map(|&port| self.subnet.topology().port(port)) {
            self.agents.add_counts(port, SENT.into_iter().zip(amounts));
            if let Some(peer) = port.peer() {
                self.agents
                    .add_counts(peer, RECEIVED.into_iter().zip(amounts));
            }
        }
    }

    /// Whether the programs on `node` count as having CAP_NET_RAW.
    pub fn is_privileged(&self, node: NodeId) -> bool {
        !self.agents.faults(node).is_unprivileged
    }

    /// [`Fabric::send`] for a client that is queue pair `qp`.
    #[inline(never)]
    pub fn send_from_pair(&mut self, client: ClientId, qp: u32, datagram: &mut Datagram) -> bool {
        self.statistics.sent += 1;
        if datagram.address.qp < FIRST_PAIR {
            datagram.address.sl &= !SOLICITED;
            if !is_for_services(datagram) {
                self.statistics.malformed += 1;
                return false;
            }
        }
        let port = self.clients.port(client);
        self.launch(client, QueuePair { port, qp }, datagram)
    }

    /// The client whose queue pair a datagram has reached.
    #[cold]
    pub(super) fn reach_pair(&mut self, at: QueuePair, datagram: &Datagram) -> Option<ClientId> {
        let is_silent = self
            .agents
            .faults(self.subnet.node(at.port))
            .services_are_silent;
        if is_silent && !is_response(&datagram.mad) {
            self.statistics.silenced += 1;
            return None;
        }
        match self.pairs.owners.get(&at.qp) {
            Some(&Some(client)) if self.is_at(client, at.port) => Some(client),
            _ => self.unclaimed(),
        }
    }

    /// A node that knows only QP 1 carries out any request, and sends its answer there.
    #[cold]
    pub(super) fn force_source_qp(&self, at: QueuePair, source: &mut Address) {
        if self
            .agents
            .faults(self.subnet.node(at.port))
            .answers_only_qp1
        {
            source.qp = 1;
        }
    }
}

/// Whether a node's own queue pair for general services would take a packet.
fn is_for_services(Datagram { mad, address, .. }: &Datagram) -> bool {
    address.qp != 0
        && address.qkey == Address::GSI_QKEY
        && address.sl & FRAGMENT == 0
        && is_well_formed(mad)
        && !mad.class().is_subnet_management()
}
