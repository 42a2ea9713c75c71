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
/// A rate is left out if the time between its two readings may be wrong by more than this share.
const TIMING_ERROR: f64 = 0.045;

/// How much cause a reading gives to confirm whose it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Doubt {
    None,
    /// It would accuse the port of errors.
    Slight,
    /// It does not follow from the one before.
    Strong,
}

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
    /// The part of that which every request spends on the way.
    least_latency: f32,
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

/// A [`Throughput`] in half of its memory, with NaN for what is not known.
#[derive(Clone, Copy, Debug)]
pub(super) struct Rates([f32; 5]);

impl Rates {
    pub const UNKNOWN: Rates = Rates([f32::NAN; 5]);
}

impl From<Throughput> for Rates {
    #[inline]
    fn from(it: Throughput) -> Rates {
        let rates = [
            it.transmit_bytes,
            it.receive_bytes,
            it.transmit_packets,
            it.receive_packets,
            it.wait_ticks,
        ];
        Rates(rates.map(|rate| rate.unwrap_or(f32::NAN)))
    }
}

impl From<Rates> for Throughput {
    #[inline]
    fn from(Rates(rates): Rates) -> Throughput {
        let rate = |index: usize| Some(rates[index]).filter(|it| !it.is_nan());
        Throughput {
            transmit_bytes: rate(0),
            receive_bytes: rate(1),
            transmit_packets: rate(2),
            receive_packets: rate(3),
            wait_ticks: rate(4),
        }
    }
}

impl Measurement {
    #[inline]
    pub(crate) fn of(reading: &Reading, least_latency: Duration) -> Result<Measurement, Cause> {
        match (reading.error(&counters::PROBE), reading.timing) {
            (Some(error), _) => Err(error.cause()),
            (None, Some((at, latency))) => Ok(Measurement::new(
                reading.facts.clone(),
                at,
                [least_latency, latency],
            )),
            (None, None) => Err(Cause::Pending),
        }
    }

    #[inline]
    pub(super) fn new(facts: Facts, at: Instant, [least, latency]: [Duration; 2]) -> Measurement {
        Measurement {
            saturated: facts
                .counters()
                .map_or(CounterSet::EMPTY, |it| it.saturated()),
            facts,
            at,
            latency: latency.as_secs_f32(),
            least_latency: least.as_secs_f32(),
        }
    }

    /// The value of a standard counter, unless the port lacks it or it has stopped and says nothing.
    /// A full error counter is still a lower bound, but full traffic would read as an idle link.
    #[inline(always)]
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
    #[inline(always)]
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

    /// How far it looks like another port's, after `before` on a link of this `capacity`.
    #[inline]
    pub(super) fn doubt(&self, before: &Measurement, capacity: Option<f64>) -> Doubt {
        let (Some(old), Some(new)) = (before.facts.counters(), self.facts.counters()) else {
            return Doubt::Strong;
        };
        let seconds = (self.at - before.at).as_secs_f64() + f64::from(before.latency);
        let most_words = capacity.unwrap_or(FASTEST_LINK) * seconds / BYTES_PER_WORD as f64;
        let doubt = |counter: Counter| match (old.get(counter), new.get(counter)) {
            (Some(old), Some(new)) if new > old => match counter {
                _ if CounterSet::ERRORS.contains(counter) => Doubt::Slight,
                // Anything would follow from a counter that has never moved.
                _ if old == 0 => Doubt::Strong,
                Counter::PortXmitWait => Doubt::None,
                _ if (new - old) as f64 <= most_words * TIMING_SLACK => Doubt::None,
                _ => Doubt::Strong,
            },
            _ => Doubt::Strong,
        };
        old.differences(new)
            .iter()
            .map(doubt)
            .fold(Doubt::None, Doubt::max)
    }

    /// The rates since `before`, on a link that carries `capacity` bytes a second.
    pub(crate) fn throughput(&self, before: &Measurement, capacity: Option<f64>) -> Throughput {
        // The others may have been reset with it, and have passed their old values since.
        let has_fallen = |counter| match self.pair(before, counter) {
            Some((old, new)) => new < old,
            None => before.saturated.contains(counter) && !self.saturated.contains(counter),
        };
        if CounterSet::TRAFFIC.iter().any(has_fallen) {
            return Throughput::default();
        }
        // Each was read in the middle of its round trip, give or take half of any time that it was held up.
        let (old, new) = (f64::from(before.latency), f64::from(self.latency));
        let seconds =
            self.at.saturating_duration_since(before.at).as_secs_f64() + (old - new) / 2.0;
        let least = f64::from(self.least_latency).min(old).min(new);
        let is_timed = (old + new) / 2.0 - least <= seconds * TIMING_ERROR;
        let rate = |counter, scale: u64, most: f64| {
            let pair = self.pair(before, counter);
            let (old, new) = pair.filter(|(old, new)| is_timed || old == new)?;
            let rate = new.checked_sub(old)? as f64 * scale as f64 / seconds.max(f64::MIN_POSITIVE);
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
