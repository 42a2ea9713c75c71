//! The performance agent.

use std::ops::RangeInclusive;

use madrigal_gsi::{Agent, Verdict};
use madrigal_wire::{
    Attribute, AttributeId, Class, Counter, CounterSet, Mad, Method, PerfCapabilities,
    PortCounters, PortCountersExtended, Status,
};

use crate::answering::{reply, screen};

/// Where a [`PerfAgent`] gets its numbers. [`CounterTable`](crate::CounterTable) is one.
pub trait CounterSource {
    /// The ports that have counters. The other methods are called with these alone.
    fn ports(&self) -> RangeInclusive<u8>;

    /// The counters of `port`, by [`Counter::index`].
    fn read(&self, port: u8) -> [u64; Counter::COUNT];

    /// Sets these counters of `port` to zero.
    fn clear(&mut self, port: u8, counters: CounterSet);

    /// What the agent announces, and keeps to.
    fn capabilities(&self) -> PerfCapabilities {
        PerfCapabilities::FULL
    }
}

/// Serves ClassPortInfo, PortCounters and PortCountersExtended from a [`CounterSource`].
///
/// The two attributes show one count: PortCounters stops at each field's maximum, and a Set of
/// either clears the selected counters in both. The agent has no state but its source.
#[derive(Clone, Debug)]
pub struct PerfAgent<S> {
    source: S,
}

impl<S: CounterSource> PerfAgent<S> {
    /// An agent that answers from `source`.
    #[inline]
    pub fn new(source: S) -> PerfAgent<S> {
        PerfAgent { source }
    }

    /// The source.
    #[inline]
    pub fn source(&self) -> &S {
        &self.source
    }

    /// The source, to change.
    #[inline]
    pub fn source_mut(&mut self) -> &mut S {
        &mut self.source
    }

    #[inline(always)]
    fn narrow(&mut self, is_set: bool, counters: &mut PortCounters) -> Result<(), Status> {
        let offered = self.source.capabilities().narrow_counters();
        let clear = is_set.then(|| counters.selected() & offered);
        let values = self.access(counters.port_select(), clear)?;
        counters.fill(shown(&values, offered));
        Ok(())
    }

    #[inline(always)]
    fn extended(
        &mut self,
        is_set: bool,
        counters: &mut PortCountersExtended,
    ) -> Result<(), Status> {
        let offered = self.source.capabilities().extended_counters();
        if offered.is_empty() {
            return Err(Status::UNSUPPORTED_ATTRIBUTE);
        }
        let clear = is_set.then(|| counters.selected() & offered);
        let values = self.access(counters.port_select(), clear)?;
        counters.fill(shown(&values, offered));
        Ok(())
    }

    #[inline(always)]
    fn access(
        &mut self,
        port: u8,
        clear: Option<CounterSet>,
    ) -> Result<[u64; Counter::COUNT], Status> {
        if port == PortCounters::ALL_PORTS {
            return self.access_all(clear);
        }
        if !self.source.ports().contains(&port) {
            return Err(Status::INVALID_VALUE);
        }
        if let Some(counters) = clear {
            self.source.clear(port, counters);
        }
        Ok(self.source.read(port))
    }

    #[cold]
    fn access_all(&mut self, clear: Option<CounterSet>) -> Result<[u64; Counter::COUNT], Status> {
        if !self
            .source
            .capabilities()
            .contains(PerfCapabilities::ALL_PORT_SELECT)
        {
            return Err(Status::INVALID_VALUE);
        }
        let mut sums = [0u64; Counter::COUNT];
        for port in self.source.ports() {
            if let Some(counters) = clear {
                self.source.clear(port, counters);
            }
            for (sum, value) in sums.iter_mut().zip(self.source.read(port)) {
                *sum = sum.saturating_add(value);
            }
        }
        Ok(sums)
    }
}

#[inline(always)]
fn shown(values: &[u64; Counter::COUNT], offered: CounterSet) -> impl Fn(Counter) -> u64 {
    move |counter| {
        if offered.contains(counter) {
            values[counter.index()]
        } else {
            0
        }
    }
}

impl<S: CounterSource + Send> Agent for PerfAgent<S> {
    #[inline(always)]
    fn answer(&mut self, mad: &mut Mad) -> Verdict {
        if let Some(verdict) = screen(mad, &[Class::PERFORMANCE]) {
            return verdict;
        }
        let is_set = mad.method() == Method::SET;
        let outcome = match mad.attribute_id() {
            PortCounters::ID => self.narrow(is_set, mad.attribute_mut()),
            PortCountersExtended::ID => self.extended(is_set, mad.attribute_mut()),
            AttributeId::CLASS_PORT_INFO if !is_set => {
                self.source
                    .capabilities()
                    .announce(mad.make_class_port_info());
                Ok(())
            }
            _ => Err(Status::UNSUPPORTED_ATTRIBUTE),
        };
        reply(mad, outcome)
    }
}
