//! Data traffic, as far as the counters show it.
//!
//! Each direction of a cable carries a flow whose total is a formula of the time. So nothing
//! happens between two readings, and how often a port is read changes none of its values.

use std::f64::consts::TAU;
use std::ops::RangeInclusive;
use std::time::Duration;

use madrigal_topology::{NodeId, PortId};
use madrigal_wire::{Attribute, Counter, Mad, PortCounters, PortCountersExtended};

use super::Fabric;
use crate::command::Chance;

/// The seconds in which a flow rises and falls once.
const PERIODS: RangeInclusive<u32> = 20..=120;
/// How much of its room, up to the link's rate and down to nothing, a flow swings through.
const SWING: f64 = 0.8;
/// A flow that takes more of its link than this also waits for credits.
const CONGESTED: f64 = 0.8;

pub(super) const SENT: [Counter; 3] = [
    Counter::PortXmitData,
    Counter::PortXmitPkts,
    Counter::PortUnicastXmitPkts,
];
pub(super) const RECEIVED: [Counter; 3] = [
    Counter::PortRcvData,
    Counter::PortRcvPkts,
    Counter::PortUnicastRcvPkts,
];

#[derive(Default)]
pub(super) struct Traffic {
    seed: u64,
    /// The mean share of a link's rate that is in use.
    load: f64,
    /// By the port that sends. Empty while there is no traffic.
    flows: Vec<Flow>,
}

/// What one port has sent since its link or the load last changed.
#[derive(Clone, Copy, Default)]
struct Flow {
    /// The link's rate in words a second; 0 unless it is active.
    capacity: f64,
    /// Of the capacity, on average.
    share: f64,
    start: Duration,
    period: f64,
    phase: f64,
    packet_words: u64,
    /// The words that the counters already show.
    counted: u64,
}

impl Traffic {
    pub fn new(seed: u64) -> Traffic {
        Traffic {
            seed,
            ..Traffic::default()
        }
    }

    #[inline]
    pub fn is_on(&self) -> bool {
        !self.flows.is_empty()
    }

    /// A port's flow has the same random parameters each time it starts.
    fn flow(&self, port: PortId, capacity: f64, start: Duration) -> Flow {
        let mut random = fastrand::Rng::with_seed(self.seed ^ (port.index() as u64) << 32);
        Flow {
            capacity,
            // The mean of this power of a uniform number is the load.
            share: random.f64().powf(1.0 / self.load - 1.0),
            start,
            period: random.u32(PERIODS).into(),
            phase: TAU * random.f64(),
            packet_words: random.u64(64..=1024),
            counted: 0,
        }
    }
}

impl Flow {
    /// The integral of a rate that swings about its mean as a cosine.
    fn words_by(&self, now: Duration) -> u64 {
        let seconds = now.saturating_sub(self.start).as_secs_f64();
        let swing = SWING * self.share.min(1.0 - self.share);
        let wave = (TAU * seconds / self.period + self.phase).sin() - self.phase.sin();
        (self.capacity * (self.share * seconds + swing * wave * self.period / TAU)) as u64
    }

    fn waits(&self, words: u64) -> u64 {
        (words as f64 * (self.share - CONGESTED).max(0.0)) as u64
    }
}

impl Fabric {
    pub(super) fn set_traffic(&mut self, load: Chance) {
        self.count_all_traffic();
        let ports = if load.is_possible() {
            self.subnet.topology().port_slots()
        } else {
            0
        };
        self.traffic.load = load.get();
        self.traffic.flows = vec![Flow::default(); ports];
        self.faults.set_traffic(load.is_possible());
        self.count_all_traffic();
    }

    /// Counts what every link has carried, and restarts the flows whose rate has changed.
    fn count_all_traffic(&mut self) {
        (0..self.traffic.flows.len()).for_each(|port| self.count_flow(PortId::from_index(port)));
    }

    /// Brings the counters up to date that `request` reads or clears.
    #[inline(never)]
    pub(super) fn count_traffic_for(&mut self, node: NodeId, request: &Mad) {
        let number = match request.attribute_id() {
            PortCounters::ID => request.attribute::<PortCounters>().port_select(),
            PortCountersExtended::ID => request.attribute::<PortCountersExtended>().port_select(),
            _ => return,
        };
        match number {
            PortCounters::ALL_PORTS => self.count_traffic_of(node),
            _ => self.count_traffic_at(node, number),
        }
    }

    /// Does for the links of one node what [`count_all_traffic`](Self::count_all_traffic) does for all.
    pub(super) fn count_traffic_of(&mut self, node: NodeId) {
        if self.traffic.is_on() {
            let last = self.subnet.topology().node(node).port_count();
            (1..=last).for_each(|number| self.count_traffic_at(node, number));
        }
    }

    fn count_traffic_at(&mut self, node: NodeId, number: u8) {
        if let Some(port) = self.subnet.topology().node(node).port(number) {
            self.count_cable(port.id());
        }
    }

    /// Likewise, for one link.
    pub(super) fn count_cable(&mut self, port: PortId) {
        if let Some(peer) = self.far_end(port).filter(|_| self.traffic.is_on()) {
            self.count_flow(port);
            self.count_flow(peer);
        }
    }

    fn far_end(&self, port: PortId) -> Option<PortId> {
        Some(self.subnet.topology().port(port).peer()?.id())
    }

    /// Adds what `port` has sent since the last call to both ends of its cable.
    fn count_flow(&mut self, port: PortId) {
        let flow = self.traffic.flows[port.index()];
        let (before, words) = (flow.counted, flow.words_by(self.now).max(flow.counted));
        if let Some(peer) = self.far_end(port).filter(|_| words != before) {
            let packets = words / flow.packet_words - before / flow.packet_words;
            let amounts = [words - before, packets, packets];
            let waits = (
                Counter::PortXmitWait,
                flow.waits(words) - flow.waits(before),
            );
            let (topology, agents) = (self.subnet.topology(), &mut self.agents);
            agents.add_counts(
                topology.port(port),
                SENT.into_iter().zip(amounts).chain([waits]),
            );
            agents.add_counts(topology.port(peer), RECEIVED.into_iter().zip(amounts));
        }
        let capacity = self.subnet.data_rate(port) as f64 / 4.0;
        self.traffic.flows[port.index()].counted = words;
        if capacity != flow.capacity {
            self.traffic.flows[port.index()] = self.traffic.flow(port, capacity, self.now);
        }
    }
}
