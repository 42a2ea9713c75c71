//! What differs between two states of a fabric. Each change is named once: what merely follows
//! from it, such as the cables of a node that has gone, is not.

mod cables;
mod matching;
mod nodes;

use std::collections::HashMap;

use madrigal::topology::{Node, NodeId, Port, Topology};
use madrigal_snapshot::{Cause, Gap, Part, Snapshot};
use serde::Serialize;
use serde_json::Value;

use crate::filter::{Filter, Selection};
use crate::report::Place;
use matching::{Counterparts, Matching};

/// What a change is about, in the order in which they are listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
#[value(rename_all = "snake_case")]
pub enum Kind {
    NodeGone,
    NodeSilent,
    NodeReplaced,
    NodeNew,
    NodeAnswers,
    CableGone,
    CableMoved,
    CableAdded,
    LinkDegraded,
    LinkImproved,
    ErrorsGrown,
    FirmwareChanged,
    NodeRenamed,
}

pub struct Change<'a> {
    pub kind: Kind,
    /// In the new fabric, unless it is only in the old.
    pub place: Place<'a>,
    pub message: String,
    pub detail: Detail,
}

/// What a change's message says, for programs.
#[derive(Default, Serialize)]
pub struct Detail {
    counter: Option<&'static str>,
    old: Value,
    new: Value,
}

impl<'a> Change<'a> {
    fn new(kind: Kind, place: Place<'a>, message: impl Into<String>) -> Change<'a> {
        Change {
            kind,
            place,
            message: message.into(),
            detail: Detail::default(),
        }
    }

    fn between(mut self, old: impl Into<Value>, new: impl Into<Value>) -> Self {
        (self.detail.old, self.detail.new) = (old.into(), new.into());
        self
    }
}

/// One of the two states.
pub struct Side<'a> {
    snapshot: &'a Snapshot,
    topology: &'a Topology,
    /// It is from a topology file, which may have been written by hand.
    is_plan: bool,
    chosen: Selection,
    gaps: HashMap<NodeId, Vec<&'a Gap>>,
}

impl<'a> Side<'a> {
    pub fn new(snapshot: &'a Snapshot, is_plan: bool, filter: &Filter) -> Side<'a> {
        let mut gaps: HashMap<_, Vec<_>> = HashMap::new();
        for gap in &snapshot.gaps {
            gaps.entry(gap.node).or_default().push(gap);
        }
        let topology = snapshot.topology();
        Side {
            snapshot,
            topology,
            is_plan,
            chosen: filter.matching(topology),
            gaps,
        }
    }

    fn gaps(&self, node: Node) -> impl Iterator<Item = &'a Gap> {
        self.gaps.get(&node.id()).into_iter().flatten().copied()
    }

    /// Why it is not known what is behind `port`, if it is not.
    fn blindness(&self, port: Port) -> Option<&'a Gap> {
        let covers = |gap: &&Gap| {
            matches!(gap.part, Part::Peer | Part::Topology)
                && gap.port.is_none_or(|at| at == port.number())
        };
        self.gaps(port.node())
            .find(covers)
            .filter(|_| !port.is_cabled())
    }
}

/// The two states, seen from one of them.
#[derive(Clone, Copy)]
struct View<'s, 'a> {
    here: &'s Side<'a>,
    there: &'s Side<'a>,
    counterparts: &'s Counterparts,
}

impl<'a> View<'_, 'a> {
    fn node_there(self, node: Node) -> Option<Node<'a>> {
        Some(
            self.there
                .topology
                .node(self.counterparts[node.id().index()]?),
        )
    }

    fn port_there(self, port: Port) -> Option<Port<'a>> {
        self.node_there(port.node())?.port(port.number())
    }

    /// Whether the filter passes `node`, as it is in either state.
    fn is_chosen(self, node: Node) -> bool {
        self.here.chosen.has(node)
            || self
                .node_there(node)
                .is_some_and(|it| self.there.chosen.has(it))
    }

    fn concerns(self, place: Place) -> bool {
        self.is_chosen(place.node()) || place.other().is_some_and(|it| self.is_chosen(it.node()))
    }
}

pub struct Comparison<'a> {
    pub changes: Vec<Change<'a>>,
    /// The gaps that keep something from being compared, which one state knows.
    pub fresh_gaps: usize,
    /// The gaps that both states have.
    pub lasting_gaps: usize,
}

pub fn compare<'a>(old: &Side<'a>, new: &Side<'a>) -> Comparison<'a> {
    let matching = Matching::new(old, new);
    let forward = View {
        here: old,
        there: new,
        counterparts: &matching.in_new,
    };
    let backward = View {
        here: new,
        there: old,
        counterparts: &matching.in_old,
    };
    let mut changes = nodes::lost(forward, [Kind::NodeGone, Kind::NodeSilent]);
    changes.extend(nodes::lost(backward, [Kind::NodeNew, Kind::NodeAnswers]));
    changes.extend(nodes::altered(backward, matching.trusts_guids));
    changes.extend(cables::recabled(forward, backward));
    changes.extend(cables::altered(backward));
    changes.sort_by_key(|change| change.kind);

    let (mut fresh_gaps, mut lasting_gaps) = (0, 0);
    for view in [forward, backward] {
        for gap in view
            .here
            .snapshot
            .gaps
            .iter()
            .filter(|gap| hinders(view, gap))
        {
            *(if is_in_both(view, gap) {
                &mut lasting_gaps
            } else {
                &mut fresh_gaps
            }) += 1;
        }
    }
    Comparison {
        changes,
        fresh_gaps,
        lasting_gaps,
    }
}

/// Whether the comparison could have said more without `gap`.
fn hinders(view: View, gap: &Gap) -> bool {
    let place = Place::of_gap(view.here.topology, gap);
    match gap.part {
        Part::Peer | Part::Topology => view.concerns(place) || view.here.chosen.may_grow(),
        _ => !view.there.is_plan && view.concerns(place) && view.node_there(place.node()).is_some(),
    }
}

fn is_in_both(view: View, gap: &Gap) -> bool {
    let node = view.node_there(view.here.topology.node(gap.node));
    let is_same = |other: &Gap| (other.port, other.part) == (gap.port, gap.part);
    gap.cause != Cause::Stopped && node.is_some_and(|node| view.there.gaps(node).any(is_same))
}
