//! Nodes that have come, gone or changed.

use std::collections::HashMap;

use madrigal_probes::Cause;
use madrigal_probes::probes::counters;
use madrigal_snapshot::{Gap, Part, Place};
use madrigal_topology::{Node, Port};

use super::matching::{has_real_guid, short_name};
use super::{Side, View, facts};
use crate::{Change, Kind};

/// The nodes that are here and not there, as the first kind; or as the second, if they are hidden
/// behind links that are up. A node that is reached only through such a one goes with it.
pub(super) fn lost(view: View, kinds: [Kind; 2]) -> Vec<Change> {
    let mut is_named: Vec<bool> = view.counterparts.iter().map(Option::is_some).collect();
    let is_lost = |node: &Node| view.node_there(*node).is_none();
    let lost = || view.here.topology.nodes().filter(is_lost);
    let at_the_edge = lost().filter(|&node| ties(view, node).next().is_some());
    for node in at_the_edge.clone() {
        is_named[node.id().index()] = true;
    }
    let mut groups = Vec::from_iter(at_the_edge.map(|head| gather(head, &mut is_named)));
    for head in lost().filter(|node| node.is_switch()).chain(lost()) {
        if !std::mem::replace(&mut is_named[head.id().index()], true) {
            groups.push(gather(head, &mut is_named));
        }
    }
    groups.retain(|group| group.iter().any(|&it| view.concerns(Place::to_find(it))));
    let change = |group: Vec<Node>| describe(view, &group, kinds);
    groups.into_iter().filter_map(change).collect()
}

/// The ports, there, to which `node` is cabled here.
fn ties<'a>(view: View<'_, 'a>, node: Node<'a>) -> impl Iterator<Item = Port<'a>> {
    node.ports()
        .filter_map(move |port| view.port_there(port.peer()?))
}

/// `head`, and the nodes not yet named that lie behind it.
fn gather<'a>(head: Node<'a>, is_named: &mut [bool]) -> Vec<Node<'a>> {
    let (mut group, mut next) = (vec![head], 0);
    while let Some(&node) = group.get(next) {
        let peers = node.ports().filter_map(Port::peer).map(Port::node);
        group.extend(peers.filter(|it| !std::mem::replace(&mut is_named[it.id().index()], true)));
        next += 1;
    }
    group
}

fn describe(view: View, group: &[Node], [absent, hidden]: [Kind; 2]) -> Option<Change> {
    let gap = ties(view, group[0]).find_map(|port| view.there.gap_hiding_peer(port));
    let kind = if gap.is_some() { hidden } else { absent };
    let what = match (gap, absent == Kind::NODE_GONE) {
        // Nobody looked, so it may well be there.
        (Some(gap), _) if gap.part == Part::Topology || gap.cause == Cause::Stopped => return None,
        (None, true) => "gone".into(),
        (None, false) => "new".into(),
        (Some(it), true) => format!("its link is up, but it cannot be identified ({})", it.cause),
        (Some(_), false) => "identified now, where only its link was seen".into(),
    };
    let message = match group.len() - 1 {
        0 => what,
        1 => format!("{what}, with 1 node behind it"),
        more => format!("{what}, with {more} nodes behind it"),
    };
    Some(Change::of(kind, Place::to_find(group[0]), message))
}

/// What has become of the nodes that are in both. The view is from the new fabric.
pub(super) fn altered(view: View, trusts_guids: bool) -> Vec<Change> {
    let mut namesakes: HashMap<_, usize> = HashMap::new();
    let live = [view.here, view.there]
        .into_iter()
        .filter(|it| !it.is_plan());
    for node in live.flat_map(|side| side.topology.nodes()) {
        *namesakes.entry(node.description_bytes()).or_default() += 1;
    }
    let mut changes = Vec::new();
    let is_wanted = |node: &Node| view.concerns(Place::to_find(*node));
    for new in view.here.topology.nodes().filter(is_wanted) {
        let Some(old) = view.node_there(new) else {
            continue;
        };
        let is_identified = trusts_guids && has_real_guid(old) && has_real_guid(new);
        if let Some(change) = replaced(view, old, new, is_identified) {
            changes.push(change);
            continue;
        }
        // A plan's own name for a node is no match for a maker's default, which many nodes share.
        let is_default = |node: Node| namesakes.get(node.description_bytes()) > Some(&1);
        let is_as_planned = (view.here.is_plan() || view.there.is_plan())
            && !is_identified
            && (short_name(old) == short_name(new) || is_default(old) || is_default(new));
        changes.extend(renamed(view, old, new).filter(|_| !is_as_planned));
        changes.extend(facts::changed(view, old.into(), new.into()));
        changes.extend(services(view, old, new));
    }
    changes
}

/// Whether these two, which stand in one place, are different hardware.
pub(super) fn is_replaced(view: View, old: Node, new: Node) -> bool {
    old.guid() != new.guid() || facts::other_hardware(view, old, new).is_some()
}

fn replaced(view: View, old: Node, new: Node, is_identified: bool) -> Option<Change> {
    let place = Place::to_find(new);
    if old.guid() != new.guid() {
        let change = Change::of(Kind::NODE_REPLACED, place, format!("in place of {old}"));
        return is_identified.then(|| change.between(old.guid(), new.guid()));
    }
    let (fact, was, is) = facts::other_hardware(view, old, new)?;
    let noun = fact.probe().noun;
    let message = format!("the same GUID, but {noun} \"{is}\", was \"{was}\"");
    Some(Change::of(Kind::NODE_REPLACED, place, message).between(was, is))
}

fn renamed(view: View, old: Node, new: Node) -> Option<Change> {
    let is_known = |side: &Side, node| !side.gaps(node).any(|gap| gap.part == Part::Topology);
    let own = |node: Node| madrigal_wire::printable(node.description_bytes()).into_owned();
    // A topology file may have been written with the name map that is in use.
    let is_same = |old: Node| {
        old.description_bytes() == new.description_bytes()
            || (view.there.is_plan() && own(old) == new.description())
            || (view.here.is_plan() && own(new) == old.description())
    };
    if is_same(old) || !is_known(view.there, old) || !is_known(view.here, new) {
        return None;
    }
    let message = format!("described as \"{}\", was \"{}\"", own(new), own(old));
    Some(Change::of(Kind::NODE_RENAMED, Place::to_find(new), message).between(own(old), own(new)))
}

/// A node that is still discovered may stop answering all else, or start again.
fn services(view: View, old: Node, new: Node) -> Option<Change> {
    let is_silence =
        |gap: &Gap| gap.part.probe() == Some(&counters::PROBE) && gap.cause == Cause::Silent;
    let answers = |side: &Side, node: Node| {
        let is_silent = side.gaps(node).any(is_silence);
        let has_counters = |port| side.snapshot.facts(port).counters().is_some();
        (is_silent || node.ports().any(has_counters)).then_some(!is_silent)
    };
    let (kind, message) = match (answers(view.there, old)?, answers(view.here, new)?) {
        (true, false) => (Kind::NODE_SILENT, "no longer answers for its counters"),
        (false, true) => (Kind::NODE_ANSWERS, "answers for its counters again"),
        _ => return None,
    };
    Some(Change::of(kind, Place::to_find(new), message))
}
