//! What has become of the subnet managers and of the routes.

use madrigal_probes::probes::manager::{self, PRIORITY, STATE};
use madrigal_probes::probes::{forwarding, partitions};
use madrigal_snapshot::{Place, Snapshot};
use madrigal_topology::Port;

use super::{Side, View, facts};
use crate::{Change, Kind, RouteFault, Routes};

/// The view is from the new fabric.
pub(super) fn changed(view: View) -> Vec<Change> {
    let have_run = |probe| {
        [view.here, view.there]
            .iter()
            .all(|it| it.snapshot.has_run(probe))
    };
    let mut changes = Vec::new();
    let ports = view.here.snapshot.places().filter_map(Place::port);
    for new in ports.filter(|&it| it.end_port().id() == it.id() && view.concerns(it.into())) {
        let Some(old) = view.port_there(new) else {
            continue;
        };
        if have_run(&manager::PROBE) {
            changes.extend(manager_changed([(view.there, old), (view.here, new)], new));
        }
        // The other ports' facts are compared with their cables.
        if new.number() == 0 && have_run(&partitions::PROBE) {
            changes.extend(facts::changed(view, old.into(), new.into()));
        }
    }
    if have_run(&forwarding::PROBE) {
        changes.extend(routes_changed(view));
    }
    changes
}

fn manager_changed(ends: [(&Side, Port); 2], place: Port) -> Option<Change> {
    let [was, is] = ends.map(|(side, port)| {
        let facts = side.snapshot.facts(port);
        let manager = facts.get(&STATE).zip(facts.get(&PRIORITY));
        let words = manager.map_or("none".into(), |(state, priority)| {
            format!("{state} with priority {priority}")
        });
        facts.has_any_of(&manager::PROBE).then_some(words)
    });
    let (was, is) = was.zip(is).filter(|(was, is)| was != is)?;
    Some(
        Change::of(
            Kind::MANAGER_CHANGED,
            place,
            format!("its subnet manager is {is}, was {was}"),
        )
        .between(was, is),
    )
}

/// A manager routes anew at every change, so only entries that have gone wrong or come right are told.
fn routes_changed(view: View) -> Vec<Change> {
    let faults = |snapshot: &Snapshot| Routes::default().one_lane(true).run(snapshot);
    let (old, new) = (faults(view.there.snapshot), faults(view.here.snapshot));
    let mut changes = Vec::new();
    for (own, other, kind) in [
        (&new, &old, Kind::ROUTE_BROKEN),
        (&old, &new, Kind::ROUTE_MENDED),
    ] {
        let is_same = |a: &RouteFault, b: &RouteFault| {
            (a.guid, a.flaw, a.entries) == (b.guid, b.flaw, b.entries)
        };
        for (fault, finding) in own.faults.iter().zip(&own.findings) {
            let switch = view
                .here
                .topology
                .node_by_guid(fault.guid)
                .filter(|&it| view.is_chosen(it));
            // With pairs that cannot be followed, a fault may only be out of sight.
            if let (Some(switch), 0, false) = (
                switch,
                other.unexamined,
                other.faults.iter().any(|it| is_same(it, fault)),
            ) {
                let tense = if kind == Kind::ROUTE_MENDED {
                    "no longer "
                } else {
                    ""
                };
                changes.push(Change::of(
                    kind,
                    switch,
                    format!("{tense}{}", finding.message),
                ));
            }
        }
    }
    changes
}
