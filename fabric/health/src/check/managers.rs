//! A fabric with no master subnet manager or with two, and ports that name another.

use std::collections::BTreeMap;

use madrigal_probes::Cause;
use madrigal_probes::probes::manager::{self, MASTER_LID, STATE};
use madrigal_snapshot::{Gap, Place, Snapshot};
use madrigal_topology::Port;

use super::links::is_active;
use crate::{Finding, Kind};

pub(super) fn is_of_manager(gap: &Gap) -> bool {
    gap.part.probe() == Some(&manager::PROBE)
}

pub(super) fn examine(snapshot: &Snapshot) -> Vec<Finding> {
    let ports = || snapshot.places().filter_map(Place::port);
    let masters = Vec::from_iter(ports().filter(|&port| snapshot.facts(port).has_master()));
    let Some((&master, others)) = masters.split_first() else {
        return no_master(snapshot).into_iter().collect();
    };
    let second = others
        .iter()
        .filter(|other| !master.shares_address_with(**other));
    let mut findings = Vec::from_iter(second.map(|&other| {
        Finding::of_two(
            Kind::TWO_MASTERS,
            master,
            other,
            "both subnet managers say that they are the master".into(),
        )
    }));
    let mut astray: BTreeMap<u16, Vec<Port>> = BTreeMap::new();
    for port in ports().filter(|&port| port.number() == 0 || is_active(snapshot, port)) {
        let named = snapshot
            .facts(port)
            .number(&MASTER_LID)
            .map(|lid| lid as u16);
        // A port that no manager has reached names none, and has a finding for that.
        let is_other = |&lid: &u16| {
            lid != 0
                && masters
                    .iter()
                    .all(|it| lid.wrapping_sub(it.lid().0) >> it.lmc() != 0)
        };
        if let Some(lid) = named.filter(is_other).filter(|_| master.lid().is_unicast()) {
            astray.entry(lid).or_default().push(port);
        }
    }
    findings.extend(astray.into_iter().map(|(lid, ports)| {
        let more = Some(ports.len() - 1)
            .filter(|&it| it != 0)
            .map(|it| format!(", as do {it} more ports"));
        let message = format!(
            "takes LID {lid} for its subnet manager{}, but the master is \"{}\" at LID {}",
            more.unwrap_or_default(),
            master.node().description(),
            master.lid()
        );
        Finding::new(Kind::OTHER_MANAGER, ports[0], message).found(lid, master.lid().0)
    }));
    findings
}

/// It takes the whole fabric to know that there is none.
fn no_master(snapshot: &Snapshot) -> Option<Finding> {
    let (topology, gaps) = (snapshot.topology(), snapshot.gaps());
    let may_hide =
        |gap: &Gap| gap.is_in_topology() || (is_of_manager(gap) && gap.cause != Cause::Silent);
    let origin = topology
        .origin()
        .filter(|it| it.has_link() || it.node().is_switch())?;
    if !snapshot.has_run(&manager::PROBE) || gaps.iter().any(may_hide) {
        return None;
    }
    let state = |place: Place<'_>| snapshot.facts(place).get(&STATE);
    let idle = snapshot
        .places()
        .find_map(|place| Some((place, state(place)?)));
    let (place, message) = match (gaps.iter().find(|gap| is_of_manager(gap)), idle) {
        (Some(gap), _) => (
            Place::of_gap(topology, gap),
            "no master subnet manager answers, and the one here is silent".into(),
        ),
        (None, Some((place, state))) => (
            place,
            format!("no subnet manager is the master; the one here is {state}"),
        ),
        (None, None) => (
            Place::Node(origin.node()),
            "no subnet manager runs, so no change of the fabric will be dealt with".into(),
        ),
    };
    Some(Finding::new(Kind::NO_MANAGER, place, message))
}
