//! The values of one port's counters, in little memory. A monitor holds several for every port.

use madrigal_wire::{Counter, CounterSet};

const OTHERS: CounterSet = CounterSet::ALL.without(CounterSet::ERRORS);

/// A value for each counter, which starts at 0.
#[derive(Clone, Default, PartialEq, Eq)]
pub(super) struct Values {
    /// Those that are no errors, in their order.
    others: [u64; 9],
    /// By index. Most ports have only zeros here, and then there is none.
    errors: Option<Box<[u64; Counter::COUNT]>>,
}

/// Its place among the [`OTHERS`], if it is one.
#[inline(always)]
fn place(counter: Counter) -> Option<usize> {
    let after_gap = usize::from(counter.index() > Counter::Qp1Dropped.index());
    (OTHERS.contains(counter)).then(|| counter.index() - Counter::PortXmitData.index() - after_gap)
}

impl Values {
    #[inline(always)]
    pub fn get(&self, counter: Counter) -> u64 {
        match place(counter) {
            Some(place) => self.others[place],
            None => self.errors.as_ref().map_or(0, |it| it[counter.index()]),
        }
    }

    #[inline(always)]
    pub fn set(&mut self, counter: Counter, value: u64) {
        match place(counter) {
            Some(place) => self.others[place] = value,
            None if value == 0 && self.errors.is_none() => {}
            None => self.set_error(counter, value),
        }
    }

    #[cold]
    fn set_error(&mut self, counter: Counter, value: u64) {
        self.errors.get_or_insert_default()[counter.index()] = value;
        self.errors
            .take_if(|errors| **errors == [0; Counter::COUNT]);
    }

    #[inline]
    pub fn has_errors(&self) -> bool {
        self.errors.is_some()
    }

    #[inline]
    pub fn contains(&self, value: u64) -> bool {
        self.others.contains(&value) || self.errors.as_ref().is_some_and(|it| it.contains(&value))
    }
}

#[test]
fn each_counter_has_a_value_of_its_own_and_zeros_equal_the_default() {
    let mut values = Values::default();
    let own = |counter: Counter| counter.index() as u64 + 1;
    Counter::ALL.iter().for_each(|&it| values.set(it, own(it)));
    assert!(Counter::ALL.iter().all(|&it| values.get(it) == own(it)));
    Counter::ALL.iter().for_each(|&it| values.set(it, 0));
    assert!(values == Values::default());
}
