//! A snapshot that can be shown to others.

use foldhash::HashMap;
use madrigal_probes::probes::{advice, cable, firmware, label, serial};
use madrigal_probes::{Cause, Fact, Value};

use crate::Snapshot;

/// The texts that tell of a model, and not of one device. Any other is replaced.
const KEPT: [Fact; 6] = [
    serial::PART_NUMBER,
    firmware::PSID,
    label::LABEL,
    advice::ADVICE,
    cable::VENDOR,
    cable::PART_NUMBER,
];

impl Snapshot {
    /// Gives it made-up [names and GUIDs](madrigal_topology::Topology::anonymized) and serial numbers. It keeps its structure,
    /// its LIDs and every verdict. What only a later version can read is dropped, since it may hold anything.
    pub fn anonymize(&mut self) {
        let contents = self.contents();
        let guid;
        (contents.topology, guid) = contents.topology.anonymized();
        contents.tables.clear();
        contents.warnings.clear();
        let mut serials = HashMap::default();
        contents.facts.forget_foreign();
        contents.facts.for_each_mut(|facts| {
            let is_own = |(fact, value): &(&Fact, Value)| {
                matches!(value, Value::Text(_)) && !KEPT.contains(fact)
            };
            for (fact, value) in Vec::from_iter(facts.others().filter(is_own)) {
                let next = serials.len() + 1;
                let number = serials.entry(value.to_string()).or_insert(next);
                facts.set(fact, Value::text(format!("X{number:07}").as_bytes()));
            }
        });
        for gap in &mut contents.gaps {
            match &mut gap.cause {
                Cause::DuplicateGuid(claimed, _) => *claimed = guid(*claimed),
                Cause::Failed(words) => *words = "it failed".into(),
                _ => {}
            }
        }
    }
}
