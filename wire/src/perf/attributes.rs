//! Reading, filling and selecting the counters of PortCounters and PortCountersExtended.

use crate::field::Field;

use super::{Counter, CounterSet, PortCounters, PortCountersExtended};

impl PortCounters {
    /// The port number that stands for the sum over all ports.
    pub const ALL_PORTS: u8 = 0xff;

    /// The value of `counter`, unless only the extended attribute has it.
    #[inline]
    pub fn get(&self, counter: Counter) -> Option<u64> {
        let (offset, width) = counter.narrow_field()?;
        Some(Field::read(self.bytes(), offset, width))
    }

    /// Every counter, by [`Counter::index`]; zero for those that it has no room for.
    #[inline]
    pub fn values(&self) -> [u64; Counter::COUNT] {
        let mut values = [0; Counter::COUNT];
        Counter::for_each(
            #[inline(always)]
            |counter| values[counter.index()] = self.get(counter).unwrap_or(0),
        );
        values
    }

    /// Sets each counter that it has room for to `value(counter)`, or to its maximum if that is less.
    #[inline(always)]
    pub fn fill(&mut self, value: impl Fn(Counter) -> u64) {
        Counter::for_each(
            #[inline(always)]
            |counter| {
                if let Some((offset, width)) = counter.narrow_field() {
                    let clamped = value(counter).min((1 << width) - 1);
                    clamped.write(self.bytes_mut(), offset, width);
                }
            },
        );
    }

    /// The counters that a Set clears.
    #[inline]
    pub fn selected(&self) -> CounterSet {
        let bits = u32::from(self.counter_select2()) << 16 | u32::from(self.counter_select());
        CounterSet(bits) & CounterSet::NARROW
    }

    /// Selects those of `counters` that it has room for.
    #[inline]
    pub fn select(&mut self, counters: CounterSet) {
        let bits = (counters & CounterSet::NARROW).0;
        self.set_counter_select(bits as u16);
        self.set_counter_select2((bits >> 16) as u8);
    }
}

/// The counters that come before the additional ones, and that CounterSelect chooses among.
const BASIC_PLACES: usize = 8;

impl PortCountersExtended {
    /// The value of `counter`.
    #[inline]
    pub fn get(&self, counter: Counter) -> u64 {
        Field::read(self.bytes(), 64 + counter.extended_place() * 64, 64)
    }

    /// Every counter, by [`Counter::index`].
    #[inline]
    pub fn values(&self) -> [u64; Counter::COUNT] {
        let mut values = [0; Counter::COUNT];
        Counter::for_each(
            #[inline(always)]
            |counter| values[counter.index()] = self.get(counter),
        );
        values
    }

    /// Sets each counter to `value(counter)`.
    #[inline(always)]
    pub fn fill(&mut self, value: impl Fn(Counter) -> u64) {
        Counter::for_each(
            #[inline(always)]
            |counter| {
                value(counter).write(self.bytes_mut(), 64 + counter.extended_place() * 64, 64)
            },
        );
    }

    /// The counters that a Set clears.
    pub fn selected(&self) -> CounterSet {
        let places =
            self.counter_select2() << BASIC_PLACES | u32::from(self.counter_select() as u8);
        let chosen = |counter: &Counter| places >> counter.extended_place() & 1 == 1;
        CounterSet::ALL.iter().filter(chosen).collect()
    }

    /// Selects `counters`.
    pub fn select(&mut self, counters: CounterSet) {
        let places: u32 = counters.iter().map(|it| 1 << it.extended_place()).sum();
        self.set_counter_select((places as u8).into());
        self.set_counter_select2(places >> BASIC_PLACES);
    }
}
