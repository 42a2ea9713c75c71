//! What a verdict says nothing of.

use madrigal_probes::Probe;
use madrigal_probes::probes::{counters, forwarding};
use madrigal_snapshot::{Selection, Snapshot};
use madrigal_topology::{Node, Port};

use super::Check;

impl Check {
    /// The names of what is not covered, and in words anything that should have been and is missing.
    pub(super) fn coverage(
        &self,
        snapshot: &Snapshot,
        chosen: &Selection,
        needed: &[&Probe],
    ) -> (Vec<String>, Option<String>) {
        let topology = snapshot.topology();
        let is_offered = |probe: &Probe| {
            snapshot
                .places()
                .map(|it| it.subject())
                .any(|it| it.scope == probe.scope && (probe.is_offered)(&it))
        };
        let ports = || {
            topology
                .nodes()
                .flat_map(Node::ports)
                .filter(|&it| chosen.has_port(it))
        };
        let has_pair = ports()
            .filter(|it| !it.node().is_switch() && it.has_link())
            .nth(1)
            .is_some();
        let is_without_routes = self.skips_routes || !(has_pair || chosen.is_all());

        let is_wanted = |probe: &&&Probe| !(is_without_routes && ***probe == forwarding::PROBE);
        let unread = Vec::from_iter(
            needed
                .iter()
                .filter(is_wanted)
                .filter(|it| !snapshot.has_run(it) && is_offered(it)),
        );
        let is_file = self.is_as_it_stands || snapshot.is_plan();
        let mut names = Vec::from_iter(unread.iter().filter(|_| is_file).map(|it| it.name));
        names.extend(is_without_routes.then_some(forwarding::PROBE.name));
        let down = Vec::from_iter(ports().filter(|it| it.node().is_switch() && !it.has_link()));
        let is_unread = |port: &Port| {
            snapshot.facts(*port).counters().is_none() && snapshot.gaps_of(port.node()).is_empty()
        };
        if snapshot.has_run(&counters::PROBE) && !down.is_empty() && down.iter().all(is_unread) {
            names.push("down_ports");
        }

        let lacking = unread
            .first()
            .filter(|_| !is_file)
            .map(|probe| format!("the {}, which the snapshot lacks", probe.noun));
        let missing = self.filter.missing_hosts(topology);
        let host = missing.first().map(|name| {
            format!(
                "the host \"{}\", for which no adapter is named ({} of the list in all)",
                madrigal_wire::printable(name.as_bytes()),
                missing.len()
            )
        });
        let unchosen = (!topology.nodes().any(|node| chosen.has(node)))
            .then(|| "any node, since none passes the filter".into());
        (
            names.into_iter().map(Into::into).collect(),
            lacking.or(host).or(unchosen),
        )
    }
}
