//! One port's counters.

use madrigal_wire::{Counter, CounterSet, PerfCapabilities as Can};

/// The counters that a port offers, with their values.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Counters {
    capabilities: Can,
    values: [u64; Counter::COUNT],
}

impl Counters {
    /// Zero for each counter of an agent with these `capabilities`.
    pub fn new(capabilities: Can) -> Counters {
        Counters {
            capabilities,
            values: [0; Counter::COUNT],
        }
    }

    /// From the `values` of a port that has the `wide` ones at 64 bits.
    pub fn from_values(
        values: impl Iterator<Item = (Counter, u64)> + Clone,
        wide: CounterSet,
    ) -> Counters {
        let offered: CounterSet = values.clone().map(|(counter, _)| counter).collect();
        let casts = wide.contains(Counter::PortUnicastXmitPkts);
        let signs = [
            (casts, Can::EXTENDED),
            (!casts && !wide.is_empty(), Can::EXTENDED_NO_CASTS),
            (
                wide.contains(Counter::SymbolErrorCounter),
                Can::ADDITIONAL_EXTENDED,
            ),
            (offered.contains(Counter::PortXmitWait), Can::XMIT_WAIT),
            (offered.contains(Counter::Qp1Dropped), Can::QP1_DROPPED),
        ];
        let shown = signs.into_iter().filter(|sign| sign.0);
        let mut counters = Counters::new(shown.fold(Can(0), |all, sign| all | sign.1));
        for (counter, value) in values {
            counters.set(counter, value);
        }
        counters
    }

    /// The bits of the agent's capabilities that say which counters it has, and how wide.
    pub fn capabilities(&self) -> Can {
        self.capabilities
    }

    /// The value at which `counter` stops, unless the port lacks it.
    pub fn maximum(&self, counter: Counter) -> Option<u64> {
        if self.capabilities.extended_counters().contains(counter) {
            return Some(u64::MAX);
        }
        let is_offered = self.capabilities.narrow_counters().contains(counter);
        counter.narrow_max().filter(|_| is_offered)
    }

    /// The value of `counter`, unless the port lacks it.
    pub fn get(&self, counter: Counter) -> Option<u64> {
        self.maximum(counter).map(|_| self.values[counter.index()])
    }

    /// Sets `counter`. False, with nothing changed, if the port's counter cannot hold `value`.
    pub fn set(&mut self, counter: Counter, value: u64) -> bool {
        let fits = self.maximum(counter).is_some_and(|most| value <= most);
        if fits {
            self.values[counter.index()] = value;
        }
        fits
    }

    /// Each counter that is not zero.
    pub fn nonzero(&self) -> impl Iterator<Item = (Counter, u64)> + Clone {
        let all = Counter::ALL.iter().copied().zip(self.values);
        all.filter(|&(_, value)| value != 0)
    }
}
