//! The migration from version 1, which has a key of its own for each kind of fact.

use serde::Deserialize;
use serde_json::{Map, Value as Json};

use super::records::NodeRecord;

/// What every file of version 1 was taken with.
pub(super) const PROBES: [&str; 4] = ["link", "serial", "firmware", "counters"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct LinkRecord {
    state: Json,
    physical_state: Json,
    supported: Json,
    /// It is left out if it is all that is supported.
    enabled: Option<Json>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct CountersRecord {
    capabilities: u64,
    nonzero: Map<String, Json>,
}

/// Moves the keys of version 1 to where version 2 has them.
pub(super) fn migrate(node: &mut NodeRecord) {
    let identity = [
        ("serial", node.serial.take()),
        ("firmware", node.firmware.take()),
    ];
    let named = |(name, value): (&str, Option<Json>)| Some((name.into(), value?));
    node.facts.extend(identity.into_iter().filter_map(named));
    for port in &mut node.ports {
        if let Some(link) = port.link.take() {
            port.facts.extend([
                ("state".into(), link.state),
                ("physical_state".into(), link.physical_state),
                ("supported".into(), link.supported),
            ]);
            port.facts
                .extend(link.enabled.map(|it| ("enabled".into(), it)));
        }
        if let Some(counters) = port.counters.take() {
            port.capabilities = Some(counters.capabilities);
            port.facts.extend(
                counters
                    .nonzero
                    .into_iter()
                    .map(|(name, count)| (name.as_str().into(), count)),
            );
        }
    }
}
