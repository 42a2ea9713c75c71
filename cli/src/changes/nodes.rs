//! Nodes that have come, gone or changed.

use std::collections::HashMap;

use madrigal::topology::{Node, Port};
use madrigal_snapshot::{Cause, Gap, Part};

use super::matching::{has_real_guid, short_name};
use super::{Change, Kind, Side, View};
use crate::report::{Place, counted};

/// The nodes that are here and not there, as the first kind; or as the second, if they are hidden
/// behind links that are up. A node that is reached only through such a one goes with it.
pub fn lost<'a>(view: View<'_, 'a>, kinds: [Kind; 2]) -> Vec<Change<'a>> {
    let topology = view.here.topology;
    let mut is_named: Vec<bool> = view.counterparts.iter().map(Option::is_some).collect();
    let lost = || {
        topology
            .nodes()
            .filter(|&node| view.node_there(node).is_none())
    };
    let at_the_edge: Vec<Node> = lost()
        .filter(|&node| ties(view, node).next().is_some())
        .collect();
    at_the_edge
        .iter()
        .for_each(|node| is_named[node.id().index()] = true);
    let mut groups: Vec<_> = at_the_edge
        .into_iter()
        .map(|head| gather(head, &mut is_named))
        .collect();
    for head in lost().filter(|node| node.is_switch()).chain(lost()) {
        if !std::mem::replace(&mut is_named[head.id().index()], true) {
            groups.push(gather(head, &mut is_named));
        }
    }
    let concerns = |group: &&Vec<Node>| {
        group
            .iter()
            .any(|&node| view.concerns(Place::of_node(node)))
    };
    groups
        .iter()
        .filter(concerns)
        .filter_map(|group| describe(view, group, kinds))
        .collect()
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
        group.extend(
            peers.filter(|peer| !std::mem::replace(&mut is_named[peer.id().index()], true)),
        );
        next += 1;
    }
    group
}

fn describe<'a>(
    view: View<'_, 'a>,
    group: &[Node<'a>],
    [absent, hidden]: [Kind; 2],
) -> Option<Change<'a>> {
    let gap = ties(view, group[0]).find_map(|port| view.there.blindness(port));
    let (kind, what) = match (
        gap.map(|gap| (gap.part, &gap.cause)),
        absent == Kind::NodeGone,
    ) {
        // Nobody looked, so it may well be there.
        (Some((Part::Topology, _) | (_, Cause::Stopped)), _) => return None,
        (None, true) => (absent, "gone".into()),
        (None, false) => (absent, "new".into()),
        (Some((_, cause)), true) => (
            hidden,
            format!("its link is up, but it cannot be identified ({cause})"),
        ),
        (Some(_), false) => (
            hidden,
            "identified now, where only its link was seen".into(),
        ),
    };
    let message = match group.len() - 1 {
        0 => what,
        more => format!("{what}, with {} behind it", counted(more, "node")),
    };
    Some(Change::new(kind, Place::of_node(group[0]), message))
}

/// What has become of the nodes that are in both. The view is from the new fabric.
pub fn altered<'a>(view: View<'_, 'a>, trusts_guids: bool) -> Vec<Change<'a>> {
    let mut namesakes: HashMap<_, usize> = HashMap::new();
    for node in [view.here, view.there]
        .iter()
        .filter(|side| !side.is_plan)
        .flat_map(|side| side.topology.nodes())
    {
        *namesakes.entry(node.description_bytes()).or_default() += 1;
    }
    let mut changes = Vec::new();
    for new in view
        .here
        .topology
        .nodes()
        .filter(|&node| view.concerns(Place::of_node(node)))
    {
        let Some(old) = view.node_there(new) else {
            continue;
        };
        let is_identified = trusts_guids && has_real_guid(old) && has_real_guid(new);
        if let Some(change) = replaced(view, old, new, is_identified) {
            changes.push(change);
            continue;
        }
        // A plan's own name for a node is no match for a maker's default, which many nodes share.
        let is_default = |node: Node| {
            namesakes
                .get(node.description_bytes())
                .is_some_and(|&n| n > 1)
        };
        let is_as_planned = (view.here.is_plan || view.there.is_plan)
            && !is_identified
            && (short_name(old) == short_name(new) || is_default(old) || is_default(new));
        changes.extend(renamed(view, old, new).filter(|_| !is_as_planned));
        changes.extend(reflashed(view, old, new));
        changes.extend(services(view, old, new));
    }
    changes
}

/// Whether these two, which stand in one place, are different hardware.
pub fn is_replaced(view: View, old: Node, new: Node) -> bool {
    let serials = (view.there.snapshot.identity(old.id()).serial)
        .zip(view.here.snapshot.identity(new.id()).serial);
    old.guid() != new.guid() || serials.is_some_and(|(old, new)| old.text() != new.text())
}

fn replaced<'a>(
    view: View<'_, 'a>,
    old: Node,
    new: Node<'a>,
    is_identified: bool,
) -> Option<Change<'a>> {
    if !is_replaced(view, old, new) {
        return None;
    }
    let place = Place::of_node(new);
    if old.guid() != new.guid() {
        let change = Change::new(Kind::NodeReplaced, place, format!("in place of {old}"));
        return is_identified
            .then(|| change.between(old.guid().to_string(), new.guid().to_string()));
    }
    let serial =
        |side: &Side, node: Node| Some(side.snapshot.identity(node.id()).serial?.to_string());
    let (old, new) = (serial(view.there, old)?, serial(view.here, new)?);
    let message = format!("the same GUID, but serial number \"{new}\", was \"{old}\"");
    Some(Change::new(Kind::NodeReplaced, place, message).between(old, new))
}

fn renamed<'a>(view: View<'_, 'a>, old: Node, new: Node<'a>) -> Option<Change<'a>> {
    let is_known = |side: &Side, node| !side.gaps(node).any(|gap| gap.part == Part::Topology);
    let own = |node: Node| madrigal::wire::printable(node.description_bytes()).into_owned();
    // A topology file may have been written with the name map that is in use.
    let is_same = |old: Node| {
        old.description_bytes() == new.description_bytes()
            || (view.there.is_plan && own(old) == new.description())
            || (view.here.is_plan && own(new) == old.description())
    };
    if is_same(old) || !is_known(view.there, old) || !is_known(view.here, new) {
        return None;
    }
    let message = format!("described as \"{}\", was \"{}\"", own(new), own(old));
    Some(Change::new(Kind::NodeRenamed, Place::of_node(new), message).between(own(old), own(new)))
}

fn reflashed<'a>(view: View<'_, 'a>, old: Node, new: Node<'a>) -> Option<Change<'a>> {
    let was = view.there.snapshot.identity(old.id()).firmware?;
    let is = view
        .here
        .snapshot
        .identity(new.id())
        .firmware
        .filter(|&is| is != was)?;
    let change = Change::new(
        Kind::FirmwareChanged,
        Place::of_node(new),
        format!("firmware {is}, was {was}"),
    );
    Some(change.between(was.to_string(), is.to_string()))
}

/// A node that is still discovered may stop answering all else, or start again.
fn services<'a>(view: View<'_, 'a>, old: Node, new: Node<'a>) -> Option<Change<'a>> {
    let is_silence = |gap: &Gap| gap.part == Part::Counters && gap.cause == Cause::Silent;
    let answers = |side: &Side, node: Node| match side.gaps(node).any(is_silence) {
        true => Some(false),
        false => node
            .ports()
            .find_map(|port| side.snapshot.counters(port.id()))
            .map(|_| true),
    };
    let (kind, message) = match (answers(view.there, old)?, answers(view.here, new)?) {
        (true, false) => (Kind::NodeSilent, "no longer answers for its counters"),
        (false, true) => (Kind::NodeAnswers, "answers for its counters again"),
        _ => return None,
    };
    Some(Change::new(kind, Place::of_node(new), message))
}
