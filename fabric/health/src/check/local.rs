//! The verdict on one host's own ports, of which nothing but their own ends is known.

use madrigal_probes::Rate;
use madrigal_snapshot::{Place, Snapshot};
use madrigal_topology::{Node, Port};

use super::links::is_active;
use super::{Check, Report, addresses, firmware, limits, links, lost, rates};
use crate::{Finding, Kind};

impl Check {
    /// Judges the `host` that `local_ports` has read, which should have at least `expected_ports` Active ports.
    ///
    /// Its adapters may be on several fabrics, so they are compared with what is expected, and not with each other.
    pub fn run_local(&self, host: &Snapshot, expected_ports: usize) -> Report {
        let ports = host.topology().nodes().flat_map(Node::ports);
        let ports = Vec::from_iter(ports.filter(|&it| host.facts(it).link().is_some()));
        let (up, down): (Vec<Port>, Vec<Port>) = ports.iter().partition(|it| it.has_link());

        let mut findings = links::examine(host);
        findings.extend(
            down.iter()
                .filter_map(|&it| lost::lost(host, it, self.samples.baseline.as_ref())),
        );
        findings.extend(
            up.iter()
                .filter_map(|&it| rates::below_expected(it, Rate::of(it), &self.rates)),
        );
        findings.extend(limits::examine(host, &self.thresholds, &self.samples));
        let without_lid = addresses::examine(host)
            .into_iter()
            .filter(|it| it.kind == Kind::NO_LID);
        let (of_firmware, stray_firmware) = firmware::examine(host, &self.firmware, false);
        let others = without_lid
            .chain(of_firmware)
            .chain(too_few(host, &ports, expected_ports));
        findings.extend(others.map(|it| (it, 0.0)));
        let (findings, accepted) = self.sift(None, findings, host);

        let lacks_counters = ports.iter().any(|&it| host.facts(it).counters().is_none());
        let uncovered = [
            ("counters", lacks_counters),
            ("rates", self.rates.is_empty()),
        ];
        let unexamined = stray_firmware.map(firmware::for_no_node);
        Report {
            healthy: unexamined.is_none() && findings.is_empty(),
            complete: unexamined.is_none(),
            unexamined,
            not_covered: uncovered
                .iter()
                .filter(|it| it.1)
                .map(|it| it.0.into())
                .collect(),
            accepted,
            via_sa: false,
            findings,
        }
    }
}

fn too_few(host: &Snapshot, ports: &[Port], expected: usize) -> Option<Finding> {
    let idle = Vec::from_iter(ports.iter().filter(|&&it| !is_active(host, it)));
    let active = ports.len() - idle.len();
    let mut message =
        format!("{active} of the host's ports are Active, but it should have {expected}");
    let names = Vec::from_iter(
        idle.iter()
            .map(|it| format!("{} port {}", it.node().description(), it.number())),
    );
    message += &match names.is_empty() {
        true => "; an adapter may be missing".into(),
        false => format!("; not Active: {}", names.join(", ")),
    };
    let place = idle
        .first()
        .map_or(Place::Node(ports.first()?.node()), |&&it| it.into());
    (active < expected)
        .then(|| Finding::new(Kind::PORTS_MISSING, place, message).found(active, expected))
}
