//! Cables that have come, gone or moved, and what has become of the links over the others.

use std::collections::HashSet;

use madrigal_probes::Rate;
use madrigal_snapshot::Place;
use madrigal_topology::{Port, PortId};
use madrigal_wire::{LinkSpeed, LinkWidth, PortState};

use super::nodes::is_replaced;
use super::{Side, View, facts};
use crate::{Change, Kind};

/// What a topology file's link runs at when the file does not say.
const UNSTATED: Rate = Rate {
    width: LinkWidth::X4,
    speed: LinkSpeed::Sdr,
};

type Cable<'a> = [Port<'a>; 2];

/// The same cable there, if it is there.
fn kept<'a>(view: View<'_, 'a>, [a, b]: Cable) -> Option<Cable<'a>> {
    let (a, b) = (view.port_there(a)?, view.port_there(b)?);
    (a.peer()?.id() == b.id()).then_some([a, b])
}

/// The cables that are here and surely not there. An adapter's end comes first.
fn missing<'a>(view: View<'_, 'a>) -> Vec<Cable<'a>> {
    let is_unseen = |end: &Port| {
        view.port_there(*end)
            .is_some_and(|it| view.there.gap_hiding_peer(it).is_some())
    };
    let cables = view.here.topology.links();
    let cables = cables.map(|(a, b)| {
        if a.node().is_switch() && !b.node().is_switch() {
            [b, a]
        } else {
            [a, b]
        }
    });
    cables
        .filter(|&cable| kept(view, cable).is_none() && !cable.iter().any(is_unseen))
        .collect()
}

pub(super) fn moved<'a>(forward: View<'_, 'a>, backward: View<'_, 'a>) -> Vec<Change> {
    let mut moves = Moves::new(forward, missing(backward));
    let mut gone = missing(forward);
    // The surest sign first: one end has stayed, an adapter's above all, since it is the switch
    // ports that change hands when two cables are swapped.
    gone.retain(|&[a, b]| !moves.stayed(a, b));
    gone.retain(|&[a, b]| !moves.stayed(b, a));
    gone.retain(|&[a, b]| !moves.joins_same_nodes(a, b));

    let added: Vec<Cable> = moves
        .added
        .iter()
        .copied()
        .filter(|[a, _]| moves.is_free(*a))
        .collect();
    let mut changes = moves.changes;
    for (view, cables, kind, message) in [
        (forward, gone, Kind::CABLE_GONE, "gone"),
        (backward, added, Kind::CABLE_ADDED, "added"),
    ] {
        // The others came or went with their node.
        let stands_alone = |cable: &Cable| {
            cable
                .iter()
                .all(|end| view.node_there(end.node()).is_some())
        };
        let places = cables
            .into_iter()
            .filter(stands_alone)
            .map(|[a, _]| Place::Port(a));
        changes.extend(
            places
                .filter(|&place| view.concerns(place))
                .map(|place| Change::of(kind, place, message)),
        );
    }
    changes
}

/// Explains cables that have gone by cables that were added.
struct Moves<'s, 'a> {
    forward: View<'s, 'a>,
    added: Vec<Cable<'a>>,
    /// The ends of the added cables that explain nothing yet.
    free: HashSet<PortId>,
    changes: Vec<Change>,
}

impl<'s, 'a> Moves<'s, 'a> {
    fn new(forward: View<'s, 'a>, added: Vec<Cable<'a>>) -> Self {
        let free = added.iter().flatten().map(|end| end.id()).collect();
        Moves {
            forward,
            added,
            free,
            changes: Vec::new(),
        }
    }

    fn is_free(&self, end: Port) -> bool {
        self.free.contains(&end.id())
    }

    /// Whether the old cable's end `fixed` now has a new cable.
    fn stayed(&mut self, fixed: Port<'a>, loose: Port<'a>) -> bool {
        let now = self
            .forward
            .port_there(fixed)
            .filter(|&end| self.is_free(end));
        // A switch port that an adapter has left and another taken does not make one cable.
        let is_one_cable = |now: &Port| {
            let kinds =
                [Some(loose), now.peer()].map(|end| end.is_some_and(|end| end.node().is_switch()));
            !fixed.node().is_switch() || kinds == [true; 2]
        };
        now.filter(is_one_cable)
            .map(|now| self.record([fixed, loose], now))
            .is_some()
    }

    fn joins_same_nodes(&mut self, a: Port<'a>, b: Port<'a>) -> bool {
        let Some((near, far)) = self
            .forward
            .node_there(a.node())
            .zip(self.forward.node_there(b.node()))
        else {
            return false;
        };
        let leads_there = |end: &Port| end.peer().is_some_and(|peer| peer.node().id() == far.id());
        let now = near
            .ports()
            .filter(leads_there)
            .find(|&end| self.is_free(end));
        now.map(|now| self.record([a, b], now)).is_some()
    }

    fn record(&mut self, [fixed, loose]: Cable<'a>, now: Port<'a>) {
        let ends = [now, now.peer().unwrap_or(now)];
        ends.iter().for_each(|end| _ = self.free.remove(&end.id()));
        let (before, after) = (Place::Port(fixed), Place::Port(now));
        let message = if fixed.number() == now.number() {
            format!("moved from {loose}")
        } else {
            format!("moved from {before}")
        };
        if self.forward.concerns(before) || after.touches(&self.forward.there.chosen) {
            let change = Change::of(Kind::CABLE_MOVED, after, message);
            self.changes
                .push(change.between(before.to_string(), after.to_string()));
        }
    }
}

/// What has become of the links that are in both. The view is from the new fabric.
pub(super) fn altered(view: View) -> Vec<Change> {
    let mut changes = Vec::new();
    for (a, b) in view
        .here
        .topology
        .links()
        .filter(|&(a, _)| view.concerns(Place::Port(a)))
    {
        let Some(old) = kept(view, [a, b]) else {
            continue;
        };
        let new = [a, b];
        changes.extend(rate_changed(view, old, new));
        changes.extend(state_changed(view, old, new));
        // New hardware brings its own counts, and the link went down to let it in.
        if !(0..2).any(|end| is_replaced(view, old[end].node(), new[end].node())) {
            let ends = if a.id() == b.id() { 0..1 } else { 0..2 };
            changes.extend(
                ends.flat_map(|end| facts::changed(view, old[end].into(), new[end].into())),
            );
        }
    }
    changes
}

fn rate_changed(view: View, old: Cable, new: Cable) -> Option<Change> {
    let stated = |side: &Side, port| {
        Some(Rate::of(port)).filter(|&rate| !side.is_plan() || rate != UNSTATED)
    };
    let rates = |end: usize| Some((Rate::of(old[end]), stated(view.here, new[end])?));
    let rates = (0..2)
        .filter(|&end| stated(view.there, old[end]).is_some())
        .filter_map(rates);
    let fell = rates.clone().find(|(was, is)| is.falls_short_of(*was));
    let rose = || rates.clone().find(|(was, is)| was.falls_short_of(*is));
    let (was, is) = fell.or_else(rose)?;
    let kind = if fell.is_some() {
        Kind::LINK_DEGRADED
    } else {
        Kind::LINK_IMPROVED
    };
    let change = Change::of(
        kind,
        Place::Port(new[0]),
        format!("runs at {is}, was {was}"),
    );
    Some(change.between(was.to_string(), is.to_string()))
}

fn state_changed(view: View, old: Cable, new: Cable) -> Option<Change> {
    let state = |side: &Side, cable: Cable| {
        let states = cable
            .iter()
            .filter_map(|end| side.snapshot.facts(*end).link());
        states
            .map(|link| link.state)
            .min_by_key(|&state| u8::from(state))
    };
    let (was, is) = (state(view.there, old)?, state(view.here, new)?);
    let kind = match (was == PortState::Active, is == PortState::Active) {
        (true, false) => Kind::LINK_DEGRADED,
        (false, true) => Kind::LINK_IMPROVED,
        _ => return None,
    };
    let change = Change::of(
        kind,
        Place::Port(new[0]),
        format!("in state {is}, was {was}"),
    );
    Some(change.between(was.to_string(), is.to_string()))
}
