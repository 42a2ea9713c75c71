//! Error counters that have passed their thresholds.

use std::str::FromStr;

use madrigal::Counter;
use madrigal::topology::{Node, Port};
use madrigal_snapshot::{Counters, Snapshot};

use super::{Finding, Kind};
use crate::report::Place;

/// A few of these come with every reboot or pulled cable; more point to the link itself.
const OF_THE_LINK: (u64, &[Counter]) = (
    10,
    &[
        Counter::SymbolErrorCounter,
        Counter::LinkErrorRecoveryCounter,
        Counter::LinkDownedCounter,
        Counter::PortRcvErrors,
        Counter::LocalLinkIntegrityErrors,
        Counter::ExcessiveBufferOverrunErrors,
    ],
);

/// These also count the effects of what happens elsewhere.
const OF_THE_TRAFFIC: (u64, &[Counter]) = (
    100,
    &[
        Counter::PortRcvRemotePhysicalErrors,
        Counter::PortRcvSwitchRelayErrors,
        Counter::PortXmitDiscards,
        Counter::PortXmitConstraintErrors,
        Counter::PortRcvConstraintErrors,
        Counter::Vl15Dropped,
        Counter::Qp1Dropped,
    ],
);

/// A user's setting: `NAME=N` or `NAME=off`, where the name `errors` is every error counter.
#[derive(Clone, Copy, Debug)]
pub struct Threshold {
    counter: Option<Counter>,
    most: Option<u64>,
}

impl FromStr for Threshold {
    type Err = String;

    fn from_str(text: &str) -> Result<Threshold, String> {
        let (name, most) = text
            .split_once('=')
            .ok_or("give it as NAME=N or NAME=off")?;
        let counter = match name.trim() {
            "errors" => None,
            name => Some(Counter::from_str(name).map_err(|error| error.to_string())?),
        };
        let most = match most.trim() {
            "off" => None,
            most => Some(crate::options::number(most)?),
        };
        Ok(Threshold { counter, most })
    }
}

/// The most that each counter may show.
pub struct Thresholds([Option<u64>; Counter::COUNT]);

impl Thresholds {
    /// The defaults, changed by each of `settings` in turn.
    pub fn new(settings: &[Threshold]) -> Thresholds {
        let mut all = [None; Counter::COUNT];
        for (most, counters) in [OF_THE_LINK, OF_THE_TRAFFIC] {
            counters
                .iter()
                .for_each(|counter| all[counter.index()] = Some(most));
        }
        for setting in settings {
            let counters = setting
                .counter
                .map_or(madrigal::CounterSet::ERRORS, Into::into);
            counters
                .iter()
                .for_each(|counter| all[counter.index()] = setting.most);
        }
        Thresholds(all)
    }

    pub(super) fn examine<'a>(&self, snapshot: &'a Snapshot) -> Vec<Finding<'a>> {
        let mut findings = Vec::new();
        for port in snapshot.topology().nodes().flat_map(Node::ports) {
            if let Some(counters) = snapshot.counters(port.id()) {
                let values = counters.nonzero();
                findings.extend(values.filter_map(|value| self.excess(port, counters, value)));
            }
        }
        findings
    }

    fn excess<'a>(
        &self,
        port: Port<'a>,
        counters: &Counters,
        (counter, value): (Counter, u64),
    ) -> Option<Finding<'a>> {
        let most = self.0[counter.index()]?;
        let message = match (counters.maximum(counter) == Some(value), value > most) {
            (true, _) => format!("{counter} has stopped at its maximum, {value}"),
            (false, true) => format!("{counter} is {value}, over {most}"),
            (false, false) => return None,
        };
        let finding = Finding::new(Kind::Errors, Place::Port(port), message).of_counter(counter);
        Some(
            finding
                .found(value, most)
                .weighing(value as f64 / most.max(1) as f64),
        )
    }
}
