//! Reading the counters of every port that has a link.

use std::ops::{ControlFlow, Range};

use madrigal_classes::{CounterReading, PerfClient};
use madrigal_gsi::{Batch, Client, RequestError};
use madrigal_topology::{Port, PortId, Topology};
use madrigal_wire::{Lid, PerfCapabilities};

use crate::job::{self, Answer, Job};
use crate::target::{Addresses, TargetError};
use crate::turns::{Turn, Turns};

/// Enough requests to keep an agent busy, and few enough for the shortest of their queues.
const SHARE: u16 = 4;

/// The counters of one port, or why there are none.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CounterRow {
    /// The port, in the topology that the sweep was made for.
    pub port: PortId,
    /// Its counters, 64 bits wide where the port offers that.
    pub counters: Result<CounterReading, TargetError>,
}

/// One performance agent: a switch, or one port of an adapter.
#[derive(Debug)]
struct Agent {
    lid: Result<Lid, TargetError>,
    /// Its ports, as indices into the sweep's.
    ports: Range<usize>,
    capabilities: Option<PerfCapabilities>,
}

/// A sweep of the counters of a known topology, to be run any number of times.
///
/// It only reads, so it resets nothing. It remembers what each agent offers, so a later run takes
/// one request for each modern port. A silent node costs one request's timeouts, whatever its
/// number of ports, and the others are read meanwhile.
#[derive(Debug)]
pub struct CounterSweep {
    agents: Vec<Agent>,
    ports: Vec<(PortId, u8)>,
}

impl CounterSweep {
    /// A sweep of every port of `topology` that [has a link](Port::has_link).
    pub fn new(topology: &Topology) -> CounterSweep {
        CounterSweep::of_ports(topology, |port| port.has_link())
    }

    /// A sweep of the ports that are `wanted`.
    pub fn of_ports(topology: &Topology, mut wanted: impl FnMut(Port) -> bool) -> CounterSweep {
        let addresses = Addresses::of(topology);
        let mut agents: Vec<Agent> = Vec::with_capacity(topology.node_count());
        let mut ports = Vec::with_capacity(2 * topology.link_count());
        let mut last = None;
        for port in topology
            .nodes()
            .flat_map(|node| node.ports())
            .filter(|&port| wanted(port))
        {
            let owner = Some(port.end_port().id());
            match agents.last_mut() {
                Some(agent) if owner == last => agent.ports.end += 1,
                _ => agents.push(Agent {
                    lid: addresses.lid(port),
                    ports: ports.len()..ports.len() + 1,
                    capabilities: None,
                }),
            }
            ports.push((port.id(), port.number()));
            last = owner;
        }
        CounterSweep { agents, ports }
    }

    /// Reads every port once. The rows are in the topology's order.
    pub fn run(&mut self, client: &Client) -> Result<Vec<CounterRow>, RequestError> {
        let mut rows = Vec::with_capacity(self.ports.len());
        self.stream(client, |row| {
            rows.push(row.clone());
            ControlFlow::Continue(())
        })?;
        Ok(rows)
    }

    /// Like [`run`](Self::run), but hands each row to `each` as soon as all before it are done.
    /// `Break` ends the sweep early.
    pub fn stream(
        &mut self,
        client: &Client,
        each: impl FnMut(&CounterRow) -> ControlFlow<()>,
    ) -> Result<(), RequestError> {
        let mut run = Run {
            sweep: self,
            each,
            turns: Turns::default(),
            begun: Vec::new(),
            undelivered: (0, 0),
            stopped: false,
        };
        job::run(client, &mut run)?;
        run.deliver();
        Ok(())
    }
}

/// An agent's part of one run.
struct Begun {
    /// One for each of its ports. They are freed once delivered, so later agents use the same memory.
    slots: Vec<Slot>,
    /// How many of them have been asked for.
    asked: usize,
    capabilities_asked: bool,
}

struct Slot {
    row: CounterRow,
    done: bool,
}

struct Run<'a, F> {
    sweep: &'a mut CounterSweep,
    each: F,
    turns: Turns<SHARE>,
    /// Agents begin in order, so that few rows wait to be delivered.
    begun: Vec<Begun>,
    /// The agent and slot of the first row not yet delivered.
    undelivered: (usize, usize),
    stopped: bool,
}

impl<F: FnMut(&CounterRow) -> ControlFlow<()>> Job for Run<'_, F> {
    /// With the index of the slot, or none for the agent's capabilities.
    type Tag = (Turn, Option<u32>);

    #[inline]
    fn ask(&mut self, batch: &mut Batch<Self::Tag>) -> bool {
        loop {
            match self.turns.next() {
                Some(agent) if self.ask_agent(agent, batch) => return true,
                Some(_) => {}
                None if self.begun.len() == self.sweep.agents.len() => return false,
                None => self.begin_agent(),
            }
        }
    }

    #[inline]
    fn absorb(&mut self, (turn, slot): Self::Tag, answer: Answer) {
        let agent = turn.target();
        let silent = self
            .turns
            .end(turn, answer.as_ref().is_err_and(RequestError::is_silence));
        match (slot, answer) {
            (None, answer) => match PerfClient::capabilities_from(answer) {
                Ok(capabilities) => self.sweep.agents[agent].capabilities = Some(capabilities),
                Err(error) => self.give_up(agent, &error.into()),
            },
            (Some(slot), Ok(response)) => {
                if let Some(Slot { row, done }) = self.open_slot(agent, slot as usize)
                    && let Ok(reading) = &mut row.counters
                {
                    reading.absorb(response);
                    *done = reading.is_complete();
                }
            }
            (Some(slot), Err(error)) => self.fail(agent, slot as usize, error.into(), silent),
        }
        self.deliver();
    }

    #[inline]
    fn is_over(&self) -> bool {
        self.stopped
    }
}

impl<F: FnMut(&CounterRow) -> ControlFlow<()>> Run<'_, F> {
    fn begin_agent(&mut self) {
        let index = self.begun.len();
        let agent = &self.sweep.agents[index];
        let slot = |&(port, _): &(PortId, u8)| Slot {
            row: CounterRow {
                port,
                counters: Err(TargetError::NoLid),
            },
            done: false,
        };
        let ports = &self.sweep.ports[agent.ports.clone()];
        self.begun.push(Begun {
            slots: ports.iter().map(slot).collect(),
            asked: 0,
            capabilities_asked: false,
        });
        match agent.lid.clone() {
            Ok(_) => self.turns.wake(index),
            Err(error) => self.give_up(index, &error),
        }
    }

    #[inline]
    fn ask_agent(&mut self, index: usize, batch: &mut Batch<(Turn, Option<u32>)>) -> bool {
        let (agent, begun) = (&self.sweep.agents[index], &mut self.begun[index]);
        let (&Ok(lid), Some(slot)) = (&agent.lid, begun.slots.get_mut(begun.asked)) else {
            return false;
        };
        let Some(capabilities) = agent.capabilities else {
            if std::mem::replace(&mut begun.capabilities_asked, true) {
                return false;
            }
            batch.push(
                (self.turns.begin(index), None),
                &PerfClient::capabilities_request(lid),
            );
            return true;
        };
        slot.row.counters = Ok(CounterReading::new(capabilities));
        let (_, number) = self.sweep.ports[agent.ports.start + begun.asked];
        let tag = || (self.turns.begin(index), Some(begun.asked as u32));
        CounterReading::push_requests(batch, lid, number, capabilities, tag);
        begun.asked += 1;
        true
    }

    #[inline]
    fn open_slot(&mut self, agent: usize, slot: usize) -> Option<&mut Slot> {
        let slot = self.begun[agent].slots.get_mut(slot)?;
        (!slot.done).then_some(slot)
    }

    #[cold]
    fn fail(&mut self, agent: usize, slot: usize, error: TargetError, silent: bool) {
        // Something else may have its LID by now, so the agent is asked afresh what it offers.
        self.sweep.agents[agent].capabilities = None;
        self.begun[agent].capabilities_asked = false;
        if silent {
            self.give_up(agent, &error);
        }
        self.close(agent, slot, error);
    }

    /// Fails the ports of `agent` that have not been asked for yet.
    #[cold]
    fn give_up(&mut self, agent: usize, error: &TargetError) {
        let end = self.sweep.agents[agent].ports.len();
        for slot in std::mem::replace(&mut self.begun[agent].asked, end)..end {
            self.close(agent, slot, error.clone());
        }
    }

    fn close(&mut self, agent: usize, slot: usize, error: TargetError) {
        if let Some(slot) = self.open_slot(agent, slot) {
            (slot.row.counters, slot.done) = (Err(error), true);
        }
    }

    #[inline]
    fn deliver(&mut self) {
        let (agent, slot) = &mut self.undelivered;
        while let Some(Begun { slots, .. }) = self.begun.get_mut(*agent)
            && slots[*slot].done
            && !self.stopped
        {
            self.stopped = (self.each)(&slots[*slot].row).is_break();
            *slot += 1;
            if *slot == slots.len() {
                (*slots, *agent, *slot) = (Vec::new(), *agent + 1, 0);
            }
        }
    }
}
