//! What a monitor knows of one port.

use std::time::Instant;

use madrigal_probes::{Cause, Fact};
use madrigal_snapshot::FactState;
use madrigal_wire::{Counter, CounterSet};

use super::throughput::{Doubt, Rates};
use super::{Measurement, Throughput, WatchedPort};

/// The state of one port.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Sample {
    /// The last good measurement, however old.
    pub last: Option<Measurement>,
    /// Whether it was read since the frame before.
    pub is_fresh: bool,
    rates: Rates,
    /// Few ports have this or the next, so the others spend no memory on them.
    failure: Option<Box<Cause>>,
    errors: Option<Box<Errors>>,
}

#[derive(Clone, Debug, Default)]
struct Errors {
    new: u64,
    last_grown: Option<Instant>,
    nonzero: CounterSet,
    growth: [u32; Counter::COUNT],
}

impl Sample {
    pub(super) fn pending() -> Sample {
        Sample {
            failure: Some(Box::new(Cause::Pending)),
            last: None,
            rates: Rates::UNKNOWN,
            is_fresh: false,
            errors: None,
        }
    }

    /// Why the last try brought no counters.
    #[inline]
    pub fn failure(&self) -> Option<&Cause> {
        self.failure.as_deref()
    }

    /// The rates between its last two tries, if both succeeded and it is fresh.
    #[inline]
    pub fn throughput(&self) -> Throughput {
        self.rates.into()
    }

    /// Makes it that of the next frame, in which it has not been read yet.
    #[inline]
    pub(super) fn expire(&mut self) {
        (self.is_fresh, self.rates) = (false, Rates::UNKNOWN);
    }

    /// Its facts, unless the last try failed.
    #[inline]
    pub fn current(&self) -> Option<&Measurement> {
        self.last.as_ref().filter(|_| self.failure.is_none())
    }

    /// What the last try says of the fact with this `name`. A monitor asks only for the facts that
    /// change all the time.
    pub fn fact(&self, name: &str) -> FactState {
        let Some(now) = self.current() else {
            return FactState::Unknown(self.failure().cloned().unwrap_or(Cause::Pending));
        };
        match Fact::named(name).map(|fact| (fact.counter, now.facts.get(fact))) {
            Some((_, Some(value))) => FactState::Known(value),
            Some((Some(_), None)) => FactState::NotOffered,
            _ => FactState::Unknown(Cause::NotAsked),
        }
    }

    /// Its errors of all kinds since it was first read. No reset lowers this.
    #[inline]
    pub fn new_errors(&self) -> u64 {
        self.errors.as_ref().map_or(0, |errors| errors.new)
    }

    /// When they last grew.
    pub fn last_error(&self) -> Option<Instant> {
        self.errors.as_ref()?.last_grown
    }

    /// The standard error counters that have been seen above zero.
    #[inline]
    pub fn nonzero_errors(&self) -> CounterSet {
        self.errors
            .as_ref()
            .map_or(CounterSet::EMPTY, |it| it.nonzero)
    }

    /// The standard error counters that have grown since the frame before, and by how much.
    pub fn growth(&self) -> impl Iterator<Item = (Counter, u32)> {
        let errors = self.errors.iter().filter(|_| self.is_fresh);
        let growth = errors.flat_map(|it| Counter::ALL.iter().copied().zip(it.growth));
        growth.filter(|&(_, count)| count != 0)
    }

    /// Whether `result` might be another port's, or its failure be due to a new LID.
    #[inline]
    pub(super) fn doubt(&self, port: &WatchedPort, result: &Result<Measurement, Cause>) -> Doubt {
        match (result, self.current()) {
            (Ok(now), Some(before)) => now.doubt(before, port.capacity()),
            (Ok(_), None) => Doubt::Strong,
            (Err(Cause::Silent), _) if self.failure() != Some(&Cause::Silent) => Doubt::Strong,
            (Err(_), _) => Doubt::None,
        }
    }

    /// Takes in the result of a try, and says whether it hints at a change of the topology.
    #[inline]
    pub(super) fn update(
        &mut self,
        port: &WatchedPort,
        result: Result<Measurement, Cause>,
    ) -> bool {
        let failure = result.as_ref().err().cloned().map(Box::new);
        let before = std::mem::replace(&mut self.failure, failure);
        let is_first =
            before.as_deref() == Some(&Cause::Pending) && self.failure() != Some(&Cause::Moved);
        let has_changed = !is_first && before != self.failure;
        let Ok(now) = result else {
            self.rates = Rates::UNKNOWN;
            return has_changed;
        };
        if !std::mem::replace(&mut self.is_fresh, true)
            && let Some(errors) = &mut self.errors
        {
            errors.growth.fill(0);
        }
        let mut has_flapped = false;
        let nonzero = now.facts.errors().map(|(counter, _)| counter);
        for counter in nonzero.filter(|&it| now.counter(it).is_some()) {
            let errors = self.errors.get_or_insert_default();
            errors.nonzero = errors.nonzero | counter.into();
            if let count @ 1.. = self.last.as_ref().map_or(0, |it| now.growth(it, counter)) {
                let growth = &mut errors.growth[counter.index()];
                *growth = growth.saturating_add(count.try_into().unwrap_or(u32::MAX));
                errors.new = errors.new.saturating_add(count);
                errors.last_grown = Some(now.at);
                has_flapped |= counter == Counter::LinkDownedCounter;
            }
        }
        // After a gap, an average over all of it would pass for the present rate.
        if let (Some(last), None) = (&self.last, before) {
            self.rates = now.throughput(last, port.capacity()).into();
        }
        self.last = Some(now);
        has_changed || has_flapped
    }
}
