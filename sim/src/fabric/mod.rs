//! The simulator's core. It has no clock and does no I/O.
//!
//! Its caller tells it the time by [`Fabric::advance`], gives it each datagram that a client
//! sent by [`Fabric::send`], then empties [`Fabric::outbox`], and calls `advance` again no later
//! than [`Fabric::next_deadline`].

mod agents;
mod arrival;
mod clients;
mod control;
mod demands;
mod events;
mod facts;
mod fast_path;
mod faults;
mod fec;
mod host_counters;
mod listeners;
mod manager;
mod pairs;
mod port_registers;
mod registers;
mod replay;
mod script;
mod smps;
mod traffic;
mod transit;
mod traps;

use std::time::Duration;

use madrigal_device::Datagram;
use madrigal_gsi::rmpp;
use madrigal_topology::{NodeId, PortId};
use madrigal_wire::{Class, DirectedRoute, Kind, Mad};

use agents::{AgentTable, NodeAgents};
pub(crate) use clients::ClientId;
use clients::Clients;
use events::{Event, Events};
use faults::Faults;
use manager::Manager;
use pairs::PairNumbers;
pub(crate) use replay::with_stand_ins;
use script::Script;
use traffic::Traffic;
use traps::Traps;

use crate::Statistics;
use crate::subnet::Subnet;

/// The most events that one call of [`Fabric::advance`] runs, so that clients get their turn.
const EVENT_BUDGET: usize = 256;

/// One end of an exchange: a queue pair, and the port by which it is reached.
#[derive(Clone, Copy, Debug)]
struct QueuePair {
    port: PortId,
    qp: u32,
}

impl QueuePair {
    /// The well-known queue pair of `class` at `port`.
    #[inline]
    fn of(port: PortId, class: Class) -> QueuePair {
        QueuePair {
            port,
            qp: (!class.is_subnet_management()).into(),
        }
    }
}

pub(crate) struct Fabric {
    subnet: Subnet,
    pub agents: AgentTable,
    clients: Clients,
    pub pairs: PairNumbers,
    faults: Faults,
    events: Events,
    traps: Traps,
    script: Script,
    traffic: Traffic,
    manager: Manager,
    now: Duration,
    /// The client whose datagram is being delivered. Events that it causes count against its limit.
    cause: Option<ClientId>,
    /// Datagrams for clients, in order.
    pub outbox: Vec<(ClientId, Datagram)>,
    /// Clients whose device a scenario has removed.
    pub evicted: Vec<ClientId>,
    pub statistics: Statistics,
}

impl Fabric {
    pub fn new(subnet: Subnet, seed: u64) -> Fabric {
        Fabric {
            agents: AgentTable::new(subnet.topology().node_count()),
            subnet,
            clients: Clients::default(),
            pairs: PairNumbers::default(),
            faults: Faults::new(seed),
            events: Events::default(),
            traps: Traps::default(),
            script: Script::default(),
            traffic: Traffic::new(seed),
            manager: Manager::default(),
            now: Duration::ZERO,
            cause: None,
            outbox: Vec::new(),
            evicted: Vec::new(),
            statistics: Statistics::default(),
        }
    }

    pub fn subnet(&self) -> &Subnet {
        &self.subnet
    }

    #[inline]
    pub fn now(&self) -> Duration {
        self.now
    }

    /// Takes a datagram from an open client. True if `datagram` has been overwritten with one for
    /// that same client, usually its response.
    #[inline(always)]
    pub fn send(&mut self, client: ClientId, datagram: &mut Datagram) -> bool {
        self.statistics.sent += 1;
        let has_fast_path = cfg!(not(feature = "no-fast-paths"));
        (has_fast_path && self.send_by_fast_path(client, datagram))
            || self.send_by_slow_path(client, datagram)
    }

    #[inline(never)]
    fn send_by_slow_path(&mut self, client: ClientId, datagram: &mut Datagram) -> bool {
        if !is_well_formed(&datagram.mad) {
            self.statistics.malformed += 1;
            return false;
        }
        let mad = &mut datagram.mad;
        if !is_response(mad) {
            mad.set_tid(client.stamp(mad.tid()));
            if mad.class().is_subnet_management() {
                self.count_smp(client, mad.class() == Class::SUBNET);
            }
        }
        let from = QueuePair::of(self.clients.port(client), mad.class());
        self.launch(client, from, datagram)
    }

    #[inline]
    fn launch(&mut self, client: ClientId, from: QueuePair, datagram: &mut Datagram) -> bool {
        if self.faults.has_demands && !self.may_send(from.port, datagram) {
            self.statistics.malformed += 1;
            return false;
        }
        self.cause = Some(client);
        let receiver = self.carry(from, datagram);
        if receiver == Some(client) {
            return true;
        }
        self.post(receiver, datagram);
        self.send_for_manager();
        false
    }

    /// Moves on to `now`, and runs what has come due.
    #[inline]
    pub fn advance(&mut self, now: Duration) {
        if self.next_deadline().is_some_and(|deadline| deadline <= now) {
            self.run_due(now);
        }
        self.now = self.now.max(now);
    }

    /// When something will happen by itself.
    #[inline]
    pub fn next_deadline(&self) -> Option<Duration> {
        match (self.events.next_time(), self.manager.deadline) {
            (Some(event), Some(manager)) => Some(event.min(manager)),
            (event, manager) => event.or(manager),
        }
    }

    /// Whether faults or traffic depend on the time, which must then be fresh at each `send`.
    #[inline]
    pub fn is_timed(&self) -> bool {
        !self.faults.is_quiet()
    }

    fn run_due(&mut self, now: Duration) {
        for _ in 0..EVENT_BUDGET {
            let Some((time, cause, event)) = self.events.pop_due(now) else {
                break;
            };
            self.now = self.now.max(time);
            self.cause = cause;
            self.clients.release(cause);
            self.run(event);
        }
        self.now = self.now.max(now);
        if self.manager.deadline.is_some_and(|time| time <= self.now) {
            self.manager.handle_timeout(&self.subnet, self.now);
            self.cause = None;
            self.send_for_manager();
        }
    }

    /// Sends what the built-in manager has ready. What that causes waits for the next call.
    fn send_for_manager(&mut self) {
        if self.manager.out.is_empty() {
            return;
        }
        let mut out = std::mem::take(&mut self.manager.out);
        if let Some(port) = self.subnet.manager() {
            for datagram in &mut out {
                self.emit(port, datagram);
            }
        }
        // The buffer is kept, since a large table fills it again and again.
        out.clear();
        out.append(&mut self.manager.out);
        self.manager.out = out;
        self.manager.update_deadline();
    }

    fn run(&mut self, event: Event) {
        if let Some(mad) = event.mad() {
            self.count_held_smp(mad, -1);
        }
        match event {
            Event::Arrive(at, mut datagram) => {
                let receiver = self.arrive(at, &mut datagram);
                self.post(receiver, &datagram);
            }
            Event::Serve(at, mut datagram) => {
                let receiver = self.serve(at, &mut datagram);
                self.post(receiver, &datagram);
            }
            Event::Trap(trap) => self.send_trap(trap),
            Event::Script => self.run_script(),
        }
    }

    fn schedule(&mut self, time: Duration, event: Event) {
        if let Some(mad) = event.mad() {
            self.count_held_smp(mad, 1);
        }
        self.clients.hold(self.cause);
        self.events.push(time, self.cause, event);
    }

    /// Sends a datagram of the fabric's own.
    fn emit(&mut self, from: PortId, datagram: &mut Datagram) {
        let receiver = self.carry(QueuePair::of(from, datagram.mad.class()), datagram);
        self.post(receiver, datagram);
    }

    /// Follows a datagram as far as it gets now, and names the client that it is then for.
    fn carry(&mut self, from: QueuePair, datagram: &mut Datagram) -> Option<ClientId> {
        let at = self.transit(from, datagram)?;
        self.arrive(at, datagram)
    }

    fn post(&mut self, receiver: Option<ClientId>, datagram: &Datagram) {
        self.outbox
            .extend(receiver.map(|client| (client, *datagram)));
    }

    fn agents_mut(&mut self, node: NodeId) -> &mut NodeAgents {
        self.agents.get_or_make(self.subnet.topology().node(node))
    }
}

/// Whether `mad` finds its receiver by its TID. Every packet of an RMPP transfer does so if
/// its R bit is set, whatever its method.
#[inline]
pub fn is_response(mad: &Mad) -> bool {
    match mad.kind() {
        Kind::Request => false,
        Kind::Response => true,
        Kind::Message => mad.method().has_response_bit() && rmpp::is_active(mad),
    }
}

/// What the kernel checks before it sends.
#[inline]
fn is_well_formed(mad: &Mad) -> bool {
    let route = mad.route();
    let has_valid_route = || {
        usize::from(route.hop_count()) <= DirectedRoute::MAX_HOPS
            && (route.returning() || route.hop_pointer() == 0)
    };
    mad.base_version() == Mad::BASE_VERSION
        && (mad.class() != Class::SUBNET_DIRECTED || has_valid_route())
}
