//! Cables that have come, gone or moved, and what has become of the links over the others.

use std::collections::HashSet;
use std::fmt::Display;

use madrigal_probes::Rate;
use madrigal_snapshot::Place;
use madrigal_topology::{Port, PortId};
use madrigal_wire::PortState;

use super::nodes::is_replaced;
use super::{Side, View, facts, plan};
use crate::{Change, Kind};

type Cable<'a> = [Port<'a>; 2];

/// The same cable there, if it is there.
fn kept<'a>(view: View<'_, 'a>, [a, b]: Cable) -> Option<Cable<'a>> {
    let (a, b) = (view.port_there(a)?, view.port_there(b)?);
    (a.peer()?.id() == b.id()).then_some([a, b])
}

/// The cables that are here and surely not there. An adapter's end comes first.
fn missing<'a>(view: View<'_, 'a>) -> Vec<Cable<'a>> {
    let hides_peer = |end: Port| view.there.gap_hiding_peer(end).is_some();
    let is_unseen = |&end: &Port| view.port_there(end).is_some_and(hides_peer);
    let is_missing = |cable: &Cable| kept(view, *cable).is_none() && !cable.iter().any(is_unseen);
    let mut cables = Vec::from_iter(
        view.here
            .topology
            .links()
            .map(Cable::from)
            .filter(is_missing),
    );
    for cable in &mut cables {
        cable.sort_by_key(|end| end.node().is_switch());
    }
    cables
}

pub(super) fn moved<'a>(forward: View<'_, 'a>, backward: View<'_, 'a>) -> Vec<Change> {
    let (mut gone, mut added) = (missing(forward), missing(backward));
    let mut moves = Moves {
        forward,
        backward,
        free: added.iter().flatten().map(|end| end.id()).collect(),
        changes: Vec::new(),
    };
    // The surest sign first: one end has stayed, an adapter's above all, since it is the switch
    // ports that change hands when two cables are swapped.
    gone.retain(|&[a, b]| !moves.stayed(a, b));
    gone.retain(|&[a, b]| !moves.stayed(b, a));
    gone.retain(|&[a, b]| !moves.joins_same_nodes(a, b));

    added.retain(|&[a, _]| moves.is_free(a));
    let mut changes = moves.changes;
    for (view, cables, kind, message) in [
        (forward, gone, Kind::CABLE_GONE, "gone"),
        (backward, added, Kind::CABLE_ADDED, "added"),
    ] {
        // The others came or went with their node.
        let stays = |end: Port| view.node_there(end.node()).is_some();
        for [a, b] in cables {
            if stays(a) && stays(b) && view.concerns(a.into()) {
                changes.push(Change::of(kind, a, message));
            }
        }
    }
    changes
}

/// Explains cables that have gone by cables that were added.
struct Moves<'s, 'a> {
    forward: View<'s, 'a>,
    backward: View<'s, 'a>,
    /// The ends of the added cables that explain nothing yet.
    free: HashSet<PortId>,
    changes: Vec<Change>,
}

impl<'a> Moves<'_, 'a> {
    fn is_free(&self, end: Port) -> bool {
        self.free.contains(&end.id())
    }

    /// Whether the old cable's end `fixed` now has a new cable.
    fn stayed(&mut self, fixed: Port<'a>, loose: Port<'a>) -> bool {
        let on_switch = |end: Port| end.node().is_switch();
        // A switch port that an adapter has left and another taken does not make one cable.
        let is_one_cable = |now: Port| {
            !on_switch(fixed) || (on_switch(loose) && now.peer().is_some_and(on_switch))
        };
        let now = self.forward.port_there(fixed);
        let now = now.filter(|&now| self.is_free(now) && is_one_cable(now));
        now.map(|now| self.record([fixed, loose], now)).is_some()
    }

    fn joins_same_nodes(&mut self, a: Port<'a>, b: Port<'a>) -> bool {
        let [Some(near), Some(far)] = [a, b].map(|end| self.forward.node_there(end.node())) else {
            return false;
        };
        let leads_there = |end: Port| end.peer().is_some_and(|peer| peer.node().id() == far.id());
        let now = near.ports().find(|&it| leads_there(it) && self.is_free(it));
        now.map(|now| self.record([a, b], now)).is_some()
    }

    fn record(&mut self, [fixed, loose]: Cable<'a>, now: Port<'a>) {
        let ends = [now, now.peer().unwrap_or(now)];
        ends.iter().for_each(|end| _ = self.free.remove(&end.id()));
        let (before, after) = (Place::Port(fixed), Place::Port(now));
        let wanted = |old: Port<'a>| match self.forward.port_there(old) {
            Some(port) => plan::to_find(self.backward, port),
            None => plan::to_find(self.forward, old),
        };
        let is_in =
            |&(is, was): &(Port, Port)| self.forward.port_there(was).map(Port::id) == Some(is.id());
        let astray = ends.into_iter().zip([fixed, loose]).filter(|it| !is_in(it));
        let order = |(is, was)| {
            format!(
                "the end in {} to {}",
                plan::to_find(self.backward, is),
                wanted(was)
            )
        };
        let message = format!("move {}", Vec::from_iter(astray.map(order)).join(", and "));
        if self.forward.concerns(before) || after.touches(&self.forward.there.chosen) {
            let change = Change::of(Kind::CABLE_MOVED, after, message);
            self.changes.push(change.between_texts(before, after));
        }
    }
}

/// What has become of the links that are in both. The view is from the new fabric.
pub(super) fn altered(view: View) -> Vec<Change> {
    let mut changes = Vec::new();
    for (a, b) in view.here.topology.links() {
        let Some(old) = kept(view, [a, b]).filter(|_| view.concerns(a.into())) else {
            continue;
        };
        let new = [a, b];
        changes.extend(rate_changed(old, new));
        changes.extend(state_changed(view, old, new));
        // New hardware brings its own counts, and the link went down to let it in.
        if !(0..2).any(|end| is_replaced(view, old[end].node(), new[end].node())) {
            let ends = if a.id() == b.id() { 0..1 } else { 0..2 };
            let mut found = Vec::from_iter(
                ends.flat_map(|end| facts::changed(view, old[end].into(), new[end].into())),
            );
            // So does a new cable, and both its ends have the same serial number.
            if found.iter().any(|it| it.kind.name() == "cable_replaced") {
                found.retain(|it| it.kind.name() == "cable_replaced");
                found.dedup_by(|a, b| a.detail == b.detail);
            }
            changes.extend(found);
        }
    }
    changes
}

/// A rate that a file does not state is neither short of another nor above it.
fn rate_changed(old: Cable, new: Cable) -> Option<Change> {
    let rates = (0..2).map(|end| (Rate::of(old[end]), Rate::of(new[end])));
    let fell = rates.clone().find(|(was, is)| is.falls_short_of(*was));
    let rose = || rates.clone().find(|(was, is)| was.falls_short_of(*is));
    let (was, is) = fell.or_else(rose)?;
    Some(link_changed(new, fell.is_some(), "runs at", was, is))
}

fn state_changed(view: View, old: Cable, new: Cable) -> Option<Change> {
    let state = |side: &Side, cable: Cable| {
        let state = |end: &Port| Some(side.snapshot.facts(*end).link()?.state);
        let states = cable.iter().filter_map(state);
        states.min_by_key(|&state| u8::from(state))
    };
    let (was, is) = (state(view.there, old)?, state(view.here, new)?);
    let (was_active, is_active) = (was == PortState::Active, is == PortState::Active);
    (was_active != is_active).then(|| link_changed(new, was_active, "in state", was, is))
}

fn link_changed<T: Display>(cable: Cable, is_worse: bool, verb: &str, was: T, is: T) -> Change {
    let kind = if is_worse {
        Kind::LINK_DEGRADED
    } else {
        Kind::LINK_IMPROVED
    };
    Change::of(kind, cable[0], format!("{verb} {is}, was {was}")).between_texts(was, is)
}
