//! What a comparison takes from a plan, and what it does not expect of one.

use foldhash::HashSet;
use madrigal_probes::Cause;
use madrigal_snapshot::{Gap, Part, Snapshot};
use madrigal_topology::{Node, Port};

use super::View;
use crate::{Change, Kind};

/// `snapshot` as it reads beside the `other`. Its rows that cannot be placed go to `unplaced`, and
/// leave gaps at their other ends.
pub(super) fn fitted(
    snapshot: &Snapshot,
    other: &Snapshot,
    unplaced: &mut Vec<String>,
) -> Snapshot {
    let Some(fitted) = snapshot.topology().fitted_to(other.topology()) else {
        return snapshot.clone();
    };
    let gap = |&port| Gap::new(fitted.topology.port(port), Part::Peer, Cause::NotAsked);
    let gaps = Vec::from_iter(fitted.loose.iter().map(gap));
    let mut plan = Snapshot::plan(fitted.topology);
    plan.add_gaps(gaps);
    unplaced.extend(fitted.unplaced);
    plan
}

fn director(node: Node<'_>) -> Option<&str> {
    let name = node.is_switch().then(|| node.short_name())??;
    name.is_on_blade().then_some(name.system)
}

fn is_inside_director((a, b): (Port, Port)) -> bool {
    director(a.node()).is_some() && director(a.node()) == director(b.node())
}

/// A test for the nodes here that nobody cables, and that a plan there would therefore leave out:
/// aggregation nodes, and the inner chips of a director that it has.
pub(super) fn built_in<'a>(view: View<'_, 'a>) -> impl Fn(Node<'a>) -> bool {
    let (here, there) = (view.here.topology, view.there.topology);
    let planned = here
        .nodes()
        .filter(|&it| there.is_cabling_plan() && view.node_there(it).is_some());
    let mut directors = HashSet::from_iter(planned.filter_map(director));
    if !directors.is_empty() && there.links().any(is_inside_director) {
        directors.clear();
    }
    let has_plan = view.here.is_plan() || view.there.is_plan();
    move |node| {
        let is_inner = |port: Port| {
            port.peer().is_none_or(|peer| {
                is_inside_director((port, peer)) || peer.node().is_aggregation_node()
            })
        };
        let is_planned = director(node).is_some_and(|name| directors.contains(name));
        (has_plan && node.is_aggregation_node()) || (is_planned && node.ports().all(is_inner))
    }
}

/// What a plan on either side adds to the name of `node` and its `port`, in brackets.
fn whereabouts(view: View, node: Node, port: Option<Port>) -> String {
    let there = view.node_there(node).map(|it| (view.there.topology, it));
    let mut sides = [(view.here.topology, node)].into_iter().chain(there);
    let Some((plan, planned)) = sides.find(|(topology, _)| topology.is_cabling_plan()) else {
        return String::new();
    };
    let name = (node.is_nameless() && !planned.is_nameless()).then(|| planned.description().into());
    let label = port.and_then(|it| plan.front_label(planned.port(it.number())?));
    let parts = [
        name,
        plan.location(planned).map(Into::into),
        label.map(|it| format!("port {it}")),
    ];
    Vec::from_iter(parts.into_iter().flatten()).join(", ")
}

/// A port here, as someone in the machine room looks for it.
pub(super) fn to_find(view: View, port: Port) -> String {
    match whereabouts(view, port.node(), Some(port)) {
        more if more.is_empty() => port.to_string(),
        more => format!("{port} ({more})"),
    }
}

/// Adds to a change where the plan has its ends. A move already says so.
pub(super) fn locate([forward, backward]: [View; 2], change: &mut Change) {
    let is_old = [Kind::NODE_GONE, Kind::CABLE_GONE].contains(&change.kind);
    let is_hidden =
        change.kind == Kind::NODE_SILENT && change.location.place(backward.here.topology).is_none();
    let view = if is_old || is_hidden {
        forward
    } else {
        backward
    };
    let place = change.location.place(view.here.topology);
    let Some(place) = place.filter(|_| change.kind != Kind::CABLE_MOVED) else {
        return;
    };
    let peer = place.peer().map(|port| (port.node(), Some(port)));
    let ends = [(place.node(), place.port())].into_iter().chain(peer);
    let told = ends.filter_map(|(node, port)| {
        let more = whereabouts(view, node, port);
        let name = node
            .short_name()
            .map_or_else(|| node.guid().to_string(), |it| it.to_string());
        (!more.is_empty()).then(|| format!("{name}: {more}"))
    });
    let told = Vec::from_iter(told);
    if !told.is_empty() {
        change.message += &format!(" ({})", told.join("; "));
    }
}
