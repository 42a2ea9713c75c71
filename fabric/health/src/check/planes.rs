//! Aggregated ports that lack a plane, or whose planes disagree.

use madrigal_snapshot::{Part, Place, Snapshot};
use madrigal_topology::{Node, Port};

use crate::{Finding, Kind};

pub(super) fn examine(snapshot: &Snapshot) -> impl Iterator<Item = Finding> {
    let adapters = snapshot.topology().nodes().filter(|it| !it.is_switch());
    let ports = adapters.flat_map(Node::ports);
    ports.filter_map(|port| examine_plane(snapshot, port))
}

fn examine_plane(snapshot: &Snapshot, plane: Port) -> Option<Finding> {
    let working = plane.planes().filter(|it| it.has_link());
    let first = working.clone().next()?;
    let mut gaps = snapshot.gaps_of(plane.node()).iter();
    if gaps.any(|gap| gap.part == Part::Topology) {
        return None;
    }
    let place = Place::Port(plane);
    if !plane.has_link() {
        let (up, all) = (working.count(), plane.planes().count());
        let message = format!("this plane has no link, so the port has {up} of its {all} planes");
        return Some(Finding::new(Kind::PLANE_MISSING, place, message).found(up, all));
    }
    let (lid, usual) = (plane.lid(), first.lid());
    let message = || format!("this plane has LID {lid}, but its port has LID {usual}");
    let is_apart = lid != usual && lid.is_unicast() && usual.is_unicast();
    is_apart.then(|| Finding::new(Kind::PLANE_MISSING, place, message()).found(lid.0, usual.0))
}
