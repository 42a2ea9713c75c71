//! What is known of one node or port.

use std::collections::VecDeque;
use std::sync::Arc;

use madrigal_classes::CounterReading;
use madrigal_wire::{Counter, CounterSet, Register};
use serde::{Serialize, Serializer};

use crate::{Fact, Probe, Value};

/// The known facts of one node or port. It serializes as a map from their names.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Facts {
    /// The standard counters are read far more often than the rest, so they are kept in an array.
    counters: CounterReading,
    /// Copies share them. They are never empty.
    others: Option<Arc<List>>,
}

/// Values by their facts' places in [`Fact::all`], in that order.
type List = Vec<(u8, Value)>;

/// The last few distinct lists of facts. Most ports have the same as a neighbour, and need no copy.
#[derive(Debug, Default)]
pub struct RecentFacts(VecDeque<Arc<List>>);

impl RecentFacts {
    const KEPT: usize = 8;

    /// Has `facts` share the memory of an equal list, if there is one.
    pub fn share(&mut self, facts: &mut Facts) {
        let Some(own) = &mut facts.others else {
            return;
        };
        match (self.0.iter()).find(|known| Arc::ptr_eq(known, own) || *known == own) {
            Some(known) => *own = Arc::clone(known),
            None => {
                self.0.truncate(Self::KEPT - 1);
                self.0.push_front(Arc::clone(own));
            }
        }
    }
}

impl Facts {
    /// The value of `fact`, if it is known.
    #[inline]
    pub fn get(&self, fact: &Fact) -> Option<Value> {
        match fact.counter {
            Some(counter) => self.counters.get(counter).map(Value::Count),
            None if self.others.is_none() => None,
            None => self
                .position(fact.index())
                .ok()
                .map(|at| self.list()[at].1.clone()),
        }
    }

    /// The value of `fact`, if it is known and is [a number](Value::as_number).
    pub fn number(&self, fact: &Fact) -> Option<f64> {
        self.get(fact)?.as_number()
    }

    /// The numbers of a fact that is a list. There are none if it is not known.
    pub fn numbers(&self, fact: &Fact) -> Vec<f64> {
        let value = self.get(fact);
        value
            .iter()
            .flat_map(Value::items)
            .filter_map(Value::as_number)
            .collect()
    }

    /// The bytes of a fact that is a table, if it is known.
    pub fn table(&self, fact: &Fact) -> Option<&[u8]> {
        match &self.list()[self.position(fact.index()).ok()?].1 {
            Value::Table(bytes) => Some(bytes),
            _ => None,
        }
    }

    /// Sets a fact that is a table.
    pub fn set_table(&mut self, fact: &Fact, bytes: &[u8]) {
        self.set(fact, Value::Table(bytes.into()));
    }

    /// Sets a fact to a device's text, unless that is empty.
    pub(crate) fn set_text(&mut self, fact: &Fact, text: &[u8]) {
        if text.first().is_some_and(|&byte| byte != 0) {
            self.set(fact, Value::text(text));
        }
    }

    /// Copies the text of `fact`, if it is known, to the byte `offset` of a register.
    pub(crate) fn put_text(&self, fact: &Fact, register: &mut Register, offset: usize) {
        if let Some(Value::Text(text)) = self.get(fact) {
            register.put(offset, &text);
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
        self.insert(fact.index(), value);
        true
    }

    fn insert(&mut self, index: u8, value: Value) {
        match self.position(index) {
            Ok(at) if self.list()[at].1 == value => {}
            Ok(at) => self.list_mut()[at].1 = value,
            Err(at) => self.list_mut().insert(at, (index, value)),
        }
    }

    #[inline]
    fn list(&self) -> &[(u8, Value)] {
        self.others.as_ref().map_or(&[], |list| list)
    }

    fn list_mut(&mut self) -> &mut List {
        Arc::make_mut(self.others.get_or_insert_default())
    }

    /// Each known fact with its value, in the order of [`Fact::all`].
    pub fn iter(&self) -> impl Iterator<Item = (&'static Fact, Value)> {
        let counters = self
            .counters
            .iter()
            .map(|(it, count)| (Fact::of_counter(it), Value::Count(count)));
        let first_counter = Fact::of_counter(Counter::ALL[0]).index();
        let before = self.list().partition_point(|it| it.0 < first_counter);
        self.others()
            .take(before)
            .chain(counters)
            .chain(self.others().skip(before))
    }

    /// Like [`iter`](Self::iter), without the standard counters.
    #[inline]
    pub fn others(&self) -> impl Iterator<Item = (&'static Fact, Value)> {
        self.list()
            .iter()
            .map(|(index, value)| (Fact::at(*index), value.clone()))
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

    /// Each standard error counter that is not 0, with its count.
    #[inline]
    pub fn errors(&self) -> impl Iterator<Item = (Counter, u64)> {
        let nonzero = self.counters.nonzero_errors().iter();
        nonzero.filter_map(|counter| Some((counter, self.counters.get(counter)?)))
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
        if self.others.is_none() {
            self.others.clone_from(&newer.others);
        } else if let news @ [_, ..] = newer.list() {
            self.list_mut().reserve_exact(news.len());
            (news.iter()).for_each(|(index, value)| self.insert(*index, value.clone()));
        }
    }

    /// Forgets what `probe` has read.
    pub fn forget(&mut self, probe: &Probe) {
        if probe.facts.iter().any(|fact| fact.counter.is_some()) {
            self.counters = CounterReading::default();
        }
        let is_its = |it: &(u8, Value)| probe.facts.contains(Fact::at(it.0));
        if self.list().iter().all(is_its) {
            self.others = None;
        } else if self.list().iter().any(is_its) {
            self.list_mut().retain(|it| !is_its(it));
        }
    }

    /// Whether any fact of `probe` is known.
    pub fn has_any_of(&self, probe: &Probe) -> bool {
        probe.facts.iter().any(|fact| self.get(fact).is_some())
    }

    fn position(&self, index: u8) -> Result<usize, usize> {
        self.list().binary_search_by_key(&index, |it| it.0)
    }
}

impl Serialize for Facts {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter().map(|(fact, value)| (fact.name, value)))
    }
}

#[test]
fn equal_facts_share_one_list_until_one_of_them_changes() {
    let (fact, mut recent) = (&crate::probes::serial::SERIAL, RecentFacts::default());
    let [mut first, other, same] = ["a", "b", "a"].map(|text| {
        let mut facts = Facts::default();
        facts.set(fact, Value::text(text.as_bytes()));
        recent.share(&mut facts);
        facts
    });
    let place = |facts: &Facts| facts.list().as_ptr();
    assert!(place(&first) == place(&same) && place(&first) != place(&other));
    first.set(fact, Value::text(b"b"));
    assert!(first == other && first != same);
}
