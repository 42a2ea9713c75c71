//! Nodes that have come, gone or changed.

use foldhash::HashMap;
use madrigal_probes::Cause;
use madrigal_probes::probes::counters;
use madrigal_snapshot::{Gap, Part, Place};
use madrigal_topology::{Node, Port};

use super::matching::{has_real_guid, share_a_guid};
use super::{Side, View, facts, names, plan};
use crate::{Change, Kind};

/// The nodes that are here and not there, as the first kind; or as the second, if they are hidden
/// behind links that are up. A node that is reached only through such a one goes with it.
pub(super) fn lost(view: View, kinds: [Kind; 2]) -> Vec<Change> {
    let mut is_named: Vec<bool> = view.counterparts.iter().map(Option::is_some).collect();
    let is_built_in = plan::built_in(view);
    for node in view.here.topology.nodes() {
        let is_named = &mut is_named[node.id().index()];
        *is_named = *is_named || is_built_in(node);
    }
    let is_accounted_for = is_named.clone();
    let is_lost = |node: &Node| !is_accounted_for[node.id().index()];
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
        (Some(_), _) if view.there.is_plan() => return None,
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
    let (is_default_here, is_default_there) = (is_default(view.here), is_default(view.there));
    let has_plan = view.here.is_plan() || view.there.is_plan();
    let has_short_names =
        view.here.topology.is_cabling_plan() || view.there.topology.is_cabling_plan();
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
        // A plan's own name for a node is no match for a maker's default.
        let is_as_planned = || {
            (has_short_names || (has_plan && !is_identified))
                && (names::agree(old, new) || is_default_there(old) || is_default_here(new))
        };
        if old.description_bytes() != new.description_bytes() && !is_as_planned() {
            changes.extend(renamed(view, old, new));
        }
        changes.extend(facts::changed(view, old.into(), new.into()));
        changes.extend(services(view, old, new));
    }
    changes
}

/// A test for the nodes of `side` that nobody has named. Switches that share a description have
/// their maker's, but hosts that do are a fault.
fn is_default<'a>(side: &Side<'a>) -> impl Fn(Node<'a>) -> bool {
    let mut namesakes: HashMap<_, usize> = HashMap::default();
    for switch in side.topology.nodes().filter(|node| node.is_switch()) {
        *namesakes.entry(switch.description()).or_default() += 1;
    }
    move |node| node.is_nameless() || (node.is_switch() && namesakes[&node.description()] > 1)
}

/// A file may lack node GUIDs, so there those of the ports count too.
fn has_same_guid(view: View, old: Node, new: Node) -> bool {
    let has_plan = view.here.is_plan() || view.there.is_plan();
    old.guid() == new.guid() || (has_plan && share_a_guid(old, new))
}

/// Whether these two, which stand in one place, are different hardware.
pub(super) fn is_replaced(view: View, old: Node, new: Node) -> bool {
    !has_same_guid(view, old, new) || facts::other_hardware(view, old, new).is_some()
}

fn replaced(view: View, old: Node, new: Node, is_identified: bool) -> Option<Change> {
    let place = Place::to_find(new);
    if !has_same_guid(view, old, new) {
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
    // A file may have been written with the name map that is in use, or without outer spaces.
    let is_as_written = |written: Node, other: Node| {
        [own(other).trim(), other.description().trim()].contains(&own(written).trim())
    };
    let is_same = (view.there.is_plan() && is_as_written(old, new))
        || (view.here.is_plan() && is_as_written(new, old));
    if is_same || !is_known(view.there, old) || !is_known(view.here, new) {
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
