//! What is known of one node or port.

use madrigal_classes::CounterReading;
use madrigal_wire::CounterSet;
use serde::{Serialize, Serializer};

use crate::{Fact, Probe, Value};

/// The known facts of one node or port. It serializes as a map from their names.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Facts {
    /// The standard counters are read far more often than the rest, so they are kept in an array.
    counters: CounterReading,
    others: Vec<(&'static str, Value)>,
}

impl Facts {
    /// The value of `fact`, if it is known.
    #[inline]
    pub fn get(&self, fact: &Fact) -> Option<Value> {
        match fact.counter {
            Some(counter) => self.counters.get(counter).map(Value::Count),
            None => self.position(fact).map(|at| self.others[at].1.clone()),
        }
    }

    /// Sets `fact`. Returns false, and changes nothing, for a count that the port cannot hold.
    pub fn set(&mut self, fact: &Fact, value: Value) -> bool {
        let count = value.as_count();
        if let Some(counter) = fact.counter {
            return count.is_some_and(|count| self.counters.set(counter, count));
        }
        if fact.maximum.is_some() && count > fact.maximum {
            return false;
        }
        match self.position(fact) {
            Some(at) => self.others[at].1 = value,
            None => self.others.push((fact.name, value)),
        }
        true
    }

    /// Each known fact with its value, in the order of [`Fact::all`].
    pub fn iter(&self) -> impl Iterator<Item = (&'static Fact, Value)> {
        Fact::all().filter_map(|fact| Some((fact, self.get(fact)?)))
    }

    /// Like [`iter`](Self::iter), without the standard counters.
    #[inline]
    pub fn others(&self) -> impl Iterator<Item = (&'static Fact, Value)> {
        let known = Fact::all().filter(|fact| fact.counter.is_none());
        let known = known.filter_map(|fact| Some((fact, self.get(fact)?)));
        known.take(self.others.len())
    }

    /// Whether `fact` is a count that has stopped at its maximum.
    pub fn is_saturated(&self, fact: &Fact) -> bool {
        let maximum = match fact.counter {
            Some(counter) => self.counters.maximum(counter),
            None => fact.maximum,
        };
        maximum.is_some() && self.get(fact) == maximum.map(Value::Count)
    }

    /// Each count that has stopped at its maximum.
    #[inline]
    pub fn saturated(&self) -> impl Iterator<Item = &'static Fact> {
        let standard = Some(self.counters.saturated()).filter(|set| !set.is_empty());
        let standard = standard.into_iter().flat_map(CounterSet::iter);
        let standard = standard.map(Fact::of_counter);
        let others = self.others().map(|(fact, _)| fact);
        standard.chain(others.filter(|fact| self.is_saturated(fact)))
    }

    /// The standard counters, if they were read.
    #[inline]
    pub fn counters(&self) -> Option<&CounterReading> {
        Some(&self.counters).filter(|counters| !counters.is_empty())
    }

    /// The standard counters, to change.
    #[inline]
    pub fn counters_mut(&mut self) -> &mut CounterReading {
        &mut self.counters
    }

    /// Takes on all that `newer` knows.
    pub fn merge(&mut self, newer: &Facts) {
        if let Some(counters) = newer.counters() {
            self.counters = counters.clone();
        }
        for (fact, value) in newer.others() {
            self.set(fact, value);
        }
    }

    /// Forgets what `probe` has read.
    pub fn forget(&mut self, probe: &Probe) {
        if probe.facts.iter().any(|fact| fact.counter.is_some()) {
            self.counters = CounterReading::default();
        }
        let is_its = |name| probe.facts.iter().any(|fact| fact.name == name);
        self.others.retain(|&(name, _)| !is_its(name));
    }

    fn position(&self, fact: &Fact) -> Option<usize> {
        self.others.iter().position(|(name, _)| *name == fact.name)
    }
}

impl Serialize for Facts {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter().map(|(fact, value)| (fact.name, value)))
    }
}
