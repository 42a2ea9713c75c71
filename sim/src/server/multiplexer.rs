//! Moves datagrams between the core and every connection, a fair share at a time.

use std::time::{Duration, Instant};

use madrigal_device::DeviceError;
use madrigal_device::ring::{Channel, SLOTS};
use madrigal_topology::PortId;

use super::Mirror;
use super::circuits::Circuits;
use super::connection::{Batch, Connection, TURN};
use super::switchboard::Switchboard;
use crate::ControlError;
use crate::command::Command;
use crate::fabric::{ClientId, Fabric};

/// A connection that has been quiet for this long is no longer polled.
const QUIET: Duration = Duration::from_millis(1);
/// The bounds on how often a full ring is looked at for room.
const SOONEST_RETRY: Duration = Duration::from_micros(50);
const LATEST_RETRY: Duration = Duration::from_millis(20);

#[derive(Clone, Copy)]
pub(crate) enum Clock {
    /// The time since this instant.
    Real(Instant),
    /// The core's own, which moves only when it is told to.
    Virtual,
}

impl Clock {
    #[inline]
    pub(super) fn read(self, fabric: &Fabric) -> Duration {
        match self {
            Clock::Real(start) => start.elapsed(),
            Clock::Virtual => fabric.now(),
        }
    }
}

pub(crate) struct Multiplexer {
    pub fabric: Fabric,
    pub(super) circuits: Circuits,
    pub(super) switchboard: Switchboard,
    clock: Clock,
    /// By [`ClientId::index`].
    connections: Vec<Option<Box<Connection>>>,
    batch: Box<Batch>,
    /// The connections that are polled. All others have been asked to ring.
    active: Vec<usize>,
    /// Clients that were evicted, whose control connections must be ended.
    pub(super) evicted: Vec<ClientId>,
    pub sysfs: Option<Mirror>,
}

impl Multiplexer {
    pub fn new(fabric: Fabric, clock: Clock) -> Multiplexer {
        Multiplexer {
            fabric,
            circuits: Circuits::default(),
            switchboard: Switchboard::default(),
            clock,
            connections: Vec::new(),
            batch: Box::default(),
            active: Vec::new(),
            evicted: Vec::new(),
            sysfs: None,
        }
    }

    #[inline]
    pub fn now(&self) -> Duration {
        self.clock.read(&self.fabric)
    }

    /// Tells the core the time, and hands out what that brings.
    #[inline]
    pub fn tick(&mut self) {
        self.fabric.advance(self.now());
        self.circuits.follow_routes(&mut self.fabric);
        while let Some(client) = self.fabric.evicted.pop() {
            self.evict(client);
        }
        self.distribute();
    }

    /// Gives each active connection one turn, and says whether anything moved.
    #[inline]
    pub(super) fn round(&mut self) -> bool {
        let (mut moved, mut turn) = (false, 0);
        while let Some(&index) = self.active.get(turn) {
            moved |= self.serve(index);
            turn += 1;
        }
        // The clock is read while the clients are busy with their answers.
        self.tick();
        moved
    }

    #[inline]
    fn serve(&mut self, index: usize) -> bool {
        let Some(connection) = &mut self.connections[index] else {
            return false;
        };
        match connection.serve(
            &mut self.fabric,
            &mut self.circuits,
            self.clock,
            &mut self.batch,
        ) {
            Ok(false) => return false,
            Ok(true) => connection.active_at = Some(self.fabric.now()),
            Err(error) => {
                let client = connection.client;
                tracing::warn!("dropped a client of the simulator: {error}");
                self.evict(client);
            }
        }
        self.distribute();
        true
    }

    #[inline]
    fn distribute(&mut self) {
        if !self.fabric.outbox.is_empty() {
            self.empty_outbox();
        }
    }

    fn empty_outbox(&mut self) {
        let mut outbox = std::mem::take(&mut self.fabric.outbox);
        for run in outbox.chunk_by(|(one, _), (other, _)| one == other) {
            let client = run[0].0;
            // Whoever is given something is likely to send something soon.
            self.activate(client);
            let Some(connection) = find(&mut self.connections, client) else {
                continue;
            };
            for (_, datagram) in run {
                connection.deliver(datagram, &mut self.fabric.statistics);
            }
            connection.publish();
        }
        outbox.clear();
        self.fabric.outbox = outbox;
    }

    /// Starts polling a client. False if it is gone.
    pub fn activate(&mut self, client: ClientId) -> bool {
        let Some(connection) = find(&mut self.connections, client) else {
            return false;
        };
        connection.disarm();
        if connection.active_at.replace(self.fabric.now()).is_none() {
            self.active.push(client.index());
        }
        true
    }

    /// Stops polling the connections that have been quiet, and spares the others their doorbell.
    pub(super) fn retire_quiet(&mut self) {
        let fabric = &self.fabric;
        self.active.retain(|&index| {
            let Some(connection) = &mut self.connections[index] else {
                return false;
            };
            let is_quiet = connection
                .active_at
                .is_none_or(|time| time + QUIET < fabric.now());
            if is_quiet && connection.can_sleep(fabric) && connection.arm(fabric) {
                connection.active_at = None;
                return false;
            }
            connection.disarm();
            true
        });
    }

    /// Whether `test` holds for an active connection. It is asked of none after that.
    #[inline]
    fn any_active(&mut self, test: impl Fn(&mut Connection, &Fabric) -> bool) -> bool {
        self.active.iter().any(|&index| {
            let connection = self.connections[index].as_deref_mut();
            connection.is_some_and(|connection| test(connection, &self.fabric))
        })
    }

    /// Whether an active connection has sent something.
    #[inline]
    pub(super) fn is_ready(&mut self) -> bool {
        self.any_active(Connection::is_ready)
    }

    fn active(&self) -> impl Iterator<Item = &Connection> {
        self.active
            .iter()
            .filter_map(|&index| self.connections[index].as_deref())
    }

    pub(super) fn has_active(&self) -> bool {
        !self.active.is_empty()
    }

    /// Whether an active client last ran on this processor, where spinning only delays it.
    #[inline]
    pub(super) fn shares_cpu(&self) -> bool {
        self.active()
            .any(|connection| connection.watch.shares_cpu())
    }

    /// Asks every active client to ring. False if one has sent something already.
    pub(super) fn arm(&mut self) -> bool {
        !self.any_active(|connection, fabric| !connection.arm(fabric))
    }

    /// How soon to look at full rings again: the longer they have been full, the later.
    pub(super) fn retry_in(&self) -> Option<Duration> {
        let stuck = self.active().filter(|connection| connection.has_backlog());
        let newest = stuck.filter_map(|connection| connection.active_at).max()?;
        Some((self.fabric.now().saturating_sub(newest) / 8).clamp(SOONEST_RETRY, LATEST_RETRY))
    }

    pub(super) fn connect(
        &mut self,
        port: PortId,
        rings: Channel,
    ) -> Result<ClientId, DeviceError> {
        let client = self.fabric.open(port)?;
        if self.connections.len() <= client.index() {
            self.connections.resize_with(client.index() + 1, || None);
        }
        self.connections[client.index()] = Some(Box::new(Connection::new(client, rings)));
        self.activate(client);
        Ok(client)
    }

    pub(super) fn bind_pair(&mut self, client: ClientId, port: PortId) -> Result<u32, DeviceError> {
        let connection = find(&mut self.connections, client).ok_or(DeviceError::Removed)?;
        let number = self.fabric.bind_pair(client, connection.pair, port)?;
        Ok(*connection.pair.insert(number))
    }

    /// Sends what a client left in its ring, such as a last answer, and then frees all it held.
    pub fn hang_up(&mut self, client: ClientId) {
        self.tick();
        if self.activate(client) {
            let last = self.fabric.statistics.sent + SLOTS as u64;
            // Enough for a full ring, but not for a ring full of searches.
            for _ in 0..2 * SLOTS / TURN {
                if self.fabric.statistics.sent >= last || !self.serve(client.index()) {
                    break;
                }
            }
        }
        self.remove(client);
        // A script looks at sysfs as soon as a program such as OpenSM has ended.
        self.refresh_sysfs();
    }

    /// Does what [`tick`](Self::tick) does, and shows the result in sysfs, if that is written.
    pub fn refresh_sysfs(&mut self) {
        self.tick();
        self.circuits.count(&mut self.fabric);
        if let Some(Err(error)) = self.sysfs.as_mut().map(|it| it.refresh(&mut self.fabric)) {
            tracing::warn!("cannot write the simulated sysfs: {error}");
        }
    }

    fn evict(&mut self, client: ClientId) {
        self.remove(client);
        self.evicted.push(client);
    }

    fn remove(&mut self, client: ClientId) {
        if let Some(connection) = find(&mut self.connections, client) {
            if let Some(number) = connection.pair {
                self.fabric.pairs.free(number);
            }
            self.connections[client.index()] = None;
            self.active.retain(|&index| index != client.index());
            self.fabric.close(client);
        }
    }

    /// Carries out a command, and gives what it prints.
    pub fn execute(&mut self, command: &Command) -> Result<String, ControlError> {
        self.tick();
        self.circuits.count(&mut self.fabric);
        for client in self.fabric.execute(command)? {
            self.evict(client);
        }
        self.refresh_sysfs();
        Ok(match command {
            Command::Statistics => self.fabric.statistics.to_string(),
            _ => String::new(),
        })
    }
}

fn find(connections: &mut [Option<Box<Connection>>], client: ClientId) -> Option<&mut Connection> {
    connections
        .get_mut(client.index())?
        .as_deref_mut()
        .filter(|connection| connection.client == client)
}

#[cfg(test)]
mod tests;
