//! The queue pairs that clients make for themselves.
//!
//! The fabric only routes their packets, which need not be MADs. A client's own adapter checks
//! the keys, so a packet keeps the Q_Key that it was sent with.

use madrigal_device::{Address, Datagram, DeviceError};
use madrigal_topology::{NodeId, PortId};

use super::faults::Ailments;
use super::{ClientId, Fabric, Terminal, is_response, is_well_formed};
use crate::adapter::{FRAGMENT, SOLICITED};

/// The lowest number of a client's queue pair. Those below are the nodes' own.
pub(super) const FIRST_PAIR: u32 = 0x100;
/// The next number stands for multicast.
const LAST_PAIR: u32 = 0xff_fffe;

impl Fabric {
    /// Makes a client a queue pair on `port`, or moves the one that it is, and gives its number.
    pub fn bind_pair(
        &mut self,
        client: ClientId,
        number: Option<u32>,
        port: PortId,
    ) -> Result<u32, DeviceError> {
        self.clients.move_to(client, port)?;
        let number = number.unwrap_or_else(|| self.unused_number());
        self.pairs.insert(number, client);
        Ok(number)
    }

    /// Numbers go round, so that a late packet finds no stranger.
    fn unused_number(&mut self) -> u32 {
        loop {
            self.last_pair = match self.last_pair {
                last @ FIRST_PAIR..LAST_PAIR => last + 1,
                _ => FIRST_PAIR,
            };
            if !self.pairs.contains_key(&self.last_pair) {
                return self.last_pair;
            }
        }
    }

    pub fn free_pair(&mut self, number: u32) {
        self.pairs.remove(&number);
    }

    /// Whether the programs on `node` count as having CAP_NET_RAW.
    pub fn is_privileged(&self, node: NodeId) -> bool {
        !self.ailments(node).is_unprivileged
    }

    #[inline]
    pub(super) fn ailments(&self, node: NodeId) -> Ailments {
        let station = self.stations[node.index()].as_ref();
        station.map_or_else(Ailments::default, |station| station.ailments)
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
        self.launch(client, Terminal { port, qp }, datagram)
    }

    /// The client whose queue pair a datagram has reached.
    #[cold]
    pub(super) fn reach_pair(&mut self, at: Terminal, datagram: &Datagram) -> Option<ClientId> {
        let is_silent = self.ailments(self.subnet.node(at.port)).services_are_silent;
        if is_silent && !is_response(&datagram.mad) {
            self.statistics.silenced += 1;
            return None;
        }
        match self.pairs.get(&at.qp) {
            Some(&client) if self.clients.is_at(client, at.port) => Some(client),
            _ => self.unclaimed(),
        }
    }

    /// A node that knows only QP 1 carries out any request, and sends its answer there.
    #[cold]
    pub(super) fn mistake_source(&self, at: Terminal, source: &mut Address) {
        if self.ailments(self.subnet.node(at.port)).answers_only_qp1 {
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
