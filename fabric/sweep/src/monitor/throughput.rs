//! A port's facts at one moment, and the rates that two such moments give.

use std::time::{Duration, Instant};

use madrigal_classes::CounterReading;
use madrigal_probes::probes::counters::{self, BYTES_PER_WORD};
use madrigal_probes::{Cause, Fact, Facts, Value};
use madrigal_wire::{Counter, CounterSet};

use crate::Reading;

/// Twelve XDR lanes, for a link whose own rate is not known.
const FASTEST_LINK: f64 = 300e9;
/// A packet has headers of at least this many bytes.
const SMALLEST_PACKET: f64 = 12.0;
/// An agent may read its counters well before it answers, so a full link can seem overfull.
const TIMING_SLACK: f64 = 1.5;

/// A port's facts at one moment.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Measurement {
    /// Its counters, and the other facts that change all the time.
    pub facts: Facts,
    /// The standard counters that have stopped at their maximum.
    pub saturated: CounterSet,
    /// When the counters came.
    pub at: Instant,
    /// How long their request took, in seconds. They are of some moment in that time.
    latency: f32,
}

/// What a port moved in a second. A rate that cannot be known is `None`, never a guess.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Throughput {
    /// Bytes sent.
    #[serde(rename = "transmit_bytes_per_second")]
    pub transmit_bytes: Option<f32>,
    /// Bytes received.
    #[serde(rename = "receive_bytes_per_second")]
    pub receive_bytes: Option<f32>,
    /// Packets sent.
    #[serde(rename = "transmit_packets_per_second")]
    pub transmit_packets: Option<f32>,
    /// Packets received.
    #[serde(rename = "receive_packets_per_second")]
    pub receive_packets: Option<f32>,
    /// Ticks in which it had data but could not send.
    #[serde(rename = "wait_ticks_per_second")]
    pub wait_ticks: Option<f32>,
}

impl From<&Reading> for Result<Measurement, Cause> {
    #[inline]
    fn from(reading: &Reading) -> Self {
        match (reading.error(&counters::PROBE), reading.timing) {
            (Some(error), _) => Err(error.cause()),
            (None, Some((at, latency))) => Ok(Measurement::new(reading.facts.clone(), at, latency)),
            (None, None) => Err(Cause::Pending),
        }
    }
}

impl Measurement {
    #[inline]
    pub(super) fn new(facts: Facts, at: Instant, latency: Duration) -> Measurement {
        Measurement {
            saturated: facts
                .counters()
                .map_or(CounterSet::EMPTY, |it| it.saturated()),
            facts,
            at,
            latency: latency.as_secs_f32(),
        }
    }

    /// The value of a standard counter, unless the port lacks it or it has stopped and says nothing.
    /// A full error counter is still a lower bound, but full traffic would read as an idle link.
    #[inline]
    pub fn counter(&self, counter: Counter) -> Option<u64> {
        let value = self.facts.counters()?.get(counter)?;
        let is_bound = || value != u64::MAX && CounterSet::ERRORS.contains(counter);
        (!self.saturated.contains(counter) || is_bound()).then_some(value)
    }

    /// Like [`counter`](Self::counter), for any fact.
    #[inline]
    pub fn get(&self, fact: &Fact) -> Option<Value> {
        match fact.counter {
            Some(counter) => self.counter(counter).map(Value::Count),
            None => self.facts.get(fact),
        }
    }

    /// Each standard error counter that the port has, with its value.
    #[inline]
    pub fn errors(&self) -> impl Iterator<Item = (Counter, u64)> {
        let errors = CounterSet::ERRORS.iter();
        errors.filter_map(|counter| Some((counter, self.counter(counter)?)))
    }

    /// Both values, if they can be compared.
    #[inline]
    fn pair(&self, before: &Measurement, counter: Counter) -> Option<(u64, u64)> {
        let is_wide = |it: &CounterReading| it.wide().contains(counter);
        let widths = [before, self].map(|it| it.facts.counters().map(is_wide));
        let pair = before.counter(counter).zip(self.counter(counter));
        pair.filter(|_| widths[0] == widths[1])
    }

    /// How much an error counter has grown at least. After a reset, all that it holds is new.
    #[inline]
    pub(super) fn growth(&self, before: &Measurement, counter: Counter) -> u64 {
        let pair = self.pair(before, counter);
        pair.map_or(0, |(old, new)| new.checked_sub(old).unwrap_or(new))
    }

    /// The rates since `before`, on a link that carries `capacity` bytes a second.
    pub(super) fn throughput(&self, before: &Measurement, capacity: Option<f64>) -> Throughput {
        // The others may have been reset with it, and have passed their old values since.
        let has_fallen = |counter| match self.pair(before, counter) {
            Some((old, new)) => new < old,
            None => before.saturated.contains(counter) && !self.saturated.contains(counter),
        };
        if CounterSet::TRAFFIC.iter().any(has_fallen) {
            return Throughput::default();
        }
        let seconds = self.at.saturating_duration_since(before.at).as_secs_f64();
        // After an answer that was held up, the next can follow at once and yet be much newer.
        let is_timed = f64::from((self.latency - before.latency).abs()) <= seconds / 2.0;
        let rate = |counter, scale: u64, most: f64| {
            let pair = self.pair(before, counter);
            let (old, new) = pair.filter(|(old, new)| is_timed || old == new)?;
            let rate = new.checked_sub(old)? as f64 * scale as f64 / seconds;
            (rate <= most * TIMING_SLACK).then(|| rate.min(most) as f32)
        };
        let bytes = capacity.unwrap_or(FASTEST_LINK);
        Throughput {
            transmit_bytes: rate(Counter::PortXmitData, BYTES_PER_WORD, bytes),
            receive_bytes: rate(Counter::PortRcvData, BYTES_PER_WORD, bytes),
            transmit_packets: rate(Counter::PortXmitPkts, 1, bytes / SMALLEST_PACKET),
            receive_packets: rate(Counter::PortRcvPkts, 1, bytes / SMALLEST_PACKET),
            // No tick is shorter than the time of one byte.
            wait_ticks: rate(Counter::PortXmitWait, 1, bytes),
        }
    }
}
