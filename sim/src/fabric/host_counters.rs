//! A port's counters as its own server reads them, with no datagram.

use madrigal_classes::CounterSource;
use madrigal_topology::PortId;
use madrigal_wire::{Counter, CounterSet};

use super::Fabric;

impl Fabric {
    /// As in Linux, only the counters of data and packets have 64 bits.
    pub fn host_counters(&mut self, port: PortId) -> [u64; Counter::COUNT] {
        self.count_cable(port);
        let port = self.subnet.topology().port(port);
        let Some(agents) = self.agents.get(port.node().id()) else {
            return [0; Counter::COUNT];
        };
        let mut values = agents.performance.source().read(port.number());
        for counter in CounterSet::NARROW.without(CounterSet::TRAFFIC).iter() {
            let value = &mut values[counter.index()];
            *value = (*value).min(counter.narrow_max().unwrap_or(u64::MAX));
        }
        values
    }
}
