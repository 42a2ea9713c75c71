//! Counters kept in memory.

use std::ops::RangeInclusive;

use madrigal_wire::{Counter, CounterSet, PerfCapabilities};

use super::CounterSource;

type Values = [u64; Counter::COUNT];

const ZEROS: Values = [0; Counter::COUNT];

/// The counters of one node's ports. They start at zero, and only a port that has been given a
/// value takes memory.
#[derive(Clone, Debug)]
pub struct CounterTable {
    ports: RangeInclusive<u8>,
    capabilities: PerfCapabilities,
    /// Sorted by port.
    rows: Vec<(u8, Values)>,
}

impl CounterTable {
    /// The counters of `ports`, all offered at 64 bits.
    pub const fn new(ports: RangeInclusive<u8>) -> CounterTable {
        CounterTable {
            ports,
            capabilities: PerfCapabilities::FULL,
            rows: Vec::new(),
        }
    }

    /// Offers only what `capabilities` announce, as older hardware does.
    #[must_use]
    pub fn with_capabilities(mut self, capabilities: PerfCapabilities) -> CounterTable {
        self.capabilities = capabilities;
        self
    }

    /// Sets a counter. Returns false, and does nothing, if there is no such port.
    pub fn set(&mut self, port: u8, counter: Counter, value: u64) -> bool {
        if !self.ports.contains(&port) {
            return false;
        }
        let row = self.find(port).unwrap_or_else(|place| {
            self.rows.reserve_exact(1);
            self.rows.insert(place, (port, ZEROS));
            place
        });
        self.rows[row].1[counter.index()] = value;
        true
    }

    /// Adds to a counter, which stops at its maximum. Returns false if there is no such port.
    pub fn add(&mut self, port: u8, counter: Counter, amount: u64) -> bool {
        let value = self.read(port)[counter.index()];
        self.set(port, counter, value.saturating_add(amount))
    }

    #[inline]
    fn find(&self, port: u8) -> Result<usize, usize> {
        self.rows.binary_search_by_key(&port, |row| row.0)
    }
}

impl CounterSource for CounterTable {
    #[inline(always)]
    fn ports(&self) -> RangeInclusive<u8> {
        self.ports.clone()
    }

    #[inline(always)]
    fn read(&self, port: u8) -> Values {
        *self.find(port).map_or(&ZEROS, |row| &self.rows[row].1)
    }

    fn clear(&mut self, port: u8, counters: CounterSet) {
        if let Ok(row) = self.find(port) {
            for counter in counters.iter() {
                self.rows[row].1[counter.index()] = 0;
            }
        }
    }

    #[inline(always)]
    fn capabilities(&self) -> PerfCapabilities {
        self.capabilities
    }
}
