//! The open ports of clients, and what each holds.

use std::collections::VecDeque;

use madrigal_device::DeviceError;
use madrigal_device::driver::Listen;
use madrigal_topology::{NodeId, PortId};
use madrigal_wire::PortCapabilities;

use super::Fabric;

const INDEX_BITS: u32 = 14;
const NUMBER_BITS: u32 = 24;
const TID_SHIFT: u32 = u64::BITS - NUMBER_BITS;
/// Index 0 stands for the simulator itself.
const MAX_CLIENTS: usize = (1 << INDEX_BITS) - 1;
/// An index is reused only when this many others are free, so that a late response does not
/// reach a new client.
const QUARANTINE: usize = 64;

/// The top 24 bits of a client's TIDs: its index, and above that how often it has been used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ClientId(pub u32);

impl ClientId {
    /// Whoever sent the request that has `tid`. `None` if that was the simulator.
    #[inline]
    pub fn of_tid(tid: u64) -> Option<ClientId> {
        Some(ClientId((tid >> TID_SHIFT) as u32)).filter(|client| client.0 != 0)
    }

    #[inline]
    pub fn stamp(self, tid: u64) -> u64 {
        u64::from(self.0) << TID_SHIFT | tid & ((1 << TID_SHIFT) - 1)
    }

    /// A small number that no other open client has.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize & MAX_CLIENTS
    }

    fn successor(self) -> ClientId {
        ClientId((self.0 + (1 << INDEX_BITS)) % (1 << NUMBER_BITS))
    }
}

struct Client {
    id: ClientId,
    port: PortId,
    capabilities: u32,
    /// The datagrams that wait in the fabric because of it.
    waiting: usize,
    /// Its SMPs, and the answers to them, that wait in the fabric.
    held_smps: u64,
}

#[derive(Default)]
pub(super) struct Clients {
    open: Vec<Option<Client>>,
    closed: VecDeque<ClientId>,
}

impl Clients {
    #[inline]
    fn get(&self, id: ClientId) -> Option<&Client> {
        self.open
            .get(id.index())?
            .as_ref()
            .filter(|client| client.id == id)
    }

    fn get_mut(&mut self, id: ClientId) -> Option<&mut Client> {
        self.open
            .get_mut(id.index())?
            .as_mut()
            .filter(|client| client.id == id)
    }

    /// The end port of a client that is open.
    #[inline]
    pub fn port(&self, id: ClientId) -> PortId {
        self.get(id).expect("only open clients send").port
    }

    /// Moves a client to another port of its node, unless it holds something of its own port's.
    pub fn move_to(&mut self, id: ClientId, port: PortId) -> Result<(), DeviceError> {
        let client = self.get_mut(id).ok_or(DeviceError::Removed)?;
        if client.capabilities != 0 {
            let cause = "a client that sets capabilities cannot become a queue pair";
            return Err(DeviceError::Unusable(cause.into()));
        }
        client.port = port;
        Ok(())
    }

    pub fn hold(&mut self, id: Option<ClientId>) {
        if let Some(client) = id.and_then(|id| self.get_mut(id)) {
            client.waiting += 1;
        }
    }

    pub fn release(&mut self, id: Option<ClientId>) {
        if let Some(client) = id.and_then(|id| self.get_mut(id)) {
            client.waiting = client.waiting.saturating_sub(1);
        }
    }

    #[inline]
    pub fn held_smps(&self, id: ClientId) -> u64 {
        self.get(id).map_or(0, |client| client.held_smps)
    }

    pub fn add_held_smps(&mut self, id: ClientId, change: i64) {
        if let Some(client) = self.get_mut(id) {
            client.held_smps = client.held_smps.saturating_add_signed(change);
        }
    }

    fn next_id(&mut self) -> Option<ClientId> {
        let index = self.open.len().max(1);
        if self.closed.len() > QUARANTINE || index > MAX_CLIENTS {
            return self.closed.pop_front().map(ClientId::successor);
        }
        self.open.resize_with(index + 1, || None);
        Some(ClientId(index as u32))
    }

    fn iter(&self) -> impl Iterator<Item = &Client> {
        self.open.iter().flatten()
    }
}

impl Fabric {
    /// Takes on a client of the end port `port`.
    pub fn open(&mut self, port: PortId) -> Result<ClientId, DeviceError> {
        let id = self.clients.next_id().ok_or_else(|| {
            DeviceError::Unusable(format!(
                "the simulator already has {MAX_CLIENTS} open ports"
            ))
        })?;
        self.clients.open[id.index()] = Some(Client {
            id,
            port,
            capabilities: 0,
            waiting: 0,
            held_smps: 0,
        });
        self.statistics.clients += 1;
        Ok(id)
    }

    /// Whether a client is open at the end port `port`, or at another plane of it.
    #[inline]
    pub(super) fn is_at(&self, id: ClientId, port: PortId) -> bool {
        let client = self.clients.get(id);
        client.is_some_and(|it| self.subnet.share_address(it.port, port))
    }

    /// Frees all that a client holds.
    pub fn close(&mut self, id: ClientId) {
        let Some(&Client { port, waiting, .. }) = self.clients.get(id) else {
            return;
        };
        self.set_capabilities(id, u32::MAX, false);
        if let Some(agents) = self.agents.get_mut(self.subnet.node(port)) {
            agents.listeners.forget(id);
        }
        if waiting != 0 {
            self.events.forget_answers_to(id);
        }
        self.clients.open[id.index()] = None;
        self.clients.closed.push_back(id);
        self.statistics.clients -= 1;
    }

    /// Replaces the methods that a client wants for one class, version and OUI.
    pub fn listen(&mut self, id: ClientId, listen: Listen) -> Result<(), DeviceError> {
        let port = self.clients.get(id).ok_or(DeviceError::Removed)?.port;
        self.agents_mut(self.subnet.node(port))
            .listeners
            .listen(id, port, listen)
    }

    /// Sets or clears bits that a client holds in its port's CapabilityMask.
    pub fn set_capabilities(&mut self, id: ClientId, bits: u32, on: bool) {
        let Some(client) = self.clients.get_mut(id) else {
            return;
        };
        let held = client.capabilities & !bits | if on { bits } else { 0 };
        if std::mem::replace(&mut client.capabilities, held) == held {
            return;
        }
        let port = client.port;
        let neighbours = self.clients.iter().filter(|client| client.port == port);
        let claimed = neighbours.fold(0, |bits, client| bits | client.capabilities);
        self.subnet.claim_capabilities(port, claimed);
        let is_manager = |client: &Client| {
            PortCapabilities(client.capabilities.into()).contains(PortCapabilities::IS_SM)
        };
        let is_replaced = self.clients.iter().any(is_manager);
        self.manager.set_replaced(is_replaced);
        self.settle();
    }

    /// How many datagrams wait in the fabric because of a client.
    #[inline]
    pub fn waiting(&self, id: ClientId) -> usize {
        self.clients.get(id).map_or(0, |client| client.waiting)
    }

    pub(super) fn clients_on(&self, node: NodeId) -> Vec<ClientId> {
        let here = self
            .clients
            .iter()
            .filter(|client| self.subnet.node(client.port) == node);
        here.map(|client| client.id).collect()
    }
}

#[test]
fn the_limit_on_open_ports_is_exact() {
    let subnet = crate::subnet::Subnet::configured(madrigal_topology::fat_tree(4).unwrap());
    let port = subnet.origin().unwrap();
    let mut fabric = Fabric::new(subnet, 0);
    let open = Vec::from_iter((0..16_383).map(|_| fabric.open(port).unwrap()));
    let error = fabric.open(port).unwrap_err();
    assert!(error.to_string().contains("16383 open ports"));
    fabric.close(open[7]);
    assert!(!open.contains(&fabric.open(port).unwrap()));
}
