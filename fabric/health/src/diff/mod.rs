//! What differs between two states of a fabric. Each change is named once: what merely follows
//! from it, such as the cables of a node that has gone, is not.

mod cables;
mod facts;
mod matching;
mod names;
mod nodes;
mod places;
mod plan;
mod services;

use madrigal_probes::Cause;
use madrigal_snapshot::{Filter, Gap, Place, Selection, Snapshot};
use madrigal_topology::{Node, Port, Topology};
use serde::{Deserialize, Serialize};

use crate::{Change, Kind};
use matching::{Counterparts, Matching};

/// What has changed between two snapshots. It serializes as `madrigal diff --json` does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Comparison {
    /// Whether no gap, and no counter that has stopped, may hide a change.
    pub complete: bool,
    /// How many gaps both snapshots have.
    pub common_gaps: usize,
    /// How many nodes of a plan have no name or GUID to be found by, and were found by their place.
    #[serde(default)]
    pub matched_by_place: usize,
    /// The rows of a cabling plan that could not be compared, each with the reason.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unplaced: Vec<String>,
    /// The changes, by kind.
    pub changes: Vec<Change>,
}

/// Compares two snapshots, either of which may be a [plan](Snapshot::plan).
pub fn diff(old: &Snapshot, new: &Snapshot) -> Comparison {
    Diff::default().run(old, new)
}

/// What a comparison of snapshots looks at.
///
/// ```
/// use madrigal_health::{Diff, Kind};
/// use madrigal_snapshot::Snapshot;
///
/// let (old, new) = (Snapshot::load("fat-tree:4")?, Snapshot::load("fat-tree:5")?);
/// let comparison = Diff::default().ignore(Kind::ERRORS_GROWN).run(&old, &new);
/// assert!(comparison.changes.iter().any(|change| change.kind == Kind::NODE_NEW));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Diff {
    ignored: Vec<Kind>,
    filter: Filter,
}

impl Diff {
    /// Leaves out the changes of this kind.
    pub fn ignore(mut self, kind: Kind) -> Diff {
        self.ignored.push(kind);
        self
    }

    /// Compares only the nodes that pass `filter` in either snapshot, and their cables.
    pub fn filter(mut self, filter: Filter) -> Diff {
        self.filter = filter;
        self
    }

    /// Says what differs in `new` from `old`.
    pub fn run(&self, old: &Snapshot, new: &Snapshot) -> Comparison {
        let mut unplaced = Vec::new();
        let old = &plan::fitted(old, new, &mut unplaced);
        let new = &plan::fitted(new, old, &mut unplaced);
        let [old, new] = [old, new].map(|snapshot| Side {
            snapshot,
            topology: snapshot.topology(),
            chosen: self.filter.matching(snapshot.topology()),
        });
        let matching = Matching::new(&old, &new);
        let forward = View::new(&old, &new, &matching.in_new);
        let backward = View::new(&new, &old, &matching.in_old);
        let mut changes = nodes::lost(forward, [Kind::NODE_GONE, Kind::NODE_SILENT]);
        changes.extend(nodes::lost(backward, [Kind::NODE_NEW, Kind::NODE_ANSWERS]));
        changes.extend(nodes::altered(backward, matching.trusts_guids));
        changes.extend(cables::moved(forward, backward));
        changes.extend(cables::altered(backward));
        changes.extend(services::changed(backward));
        changes.retain(|change| !self.ignored.contains(&change.kind));
        for change in &mut changes {
            plan::locate([forward, backward], change);
            change.location.add_signs(new.snapshot);
            change.location.add_signs(old.snapshot);
        }
        let kinds = Kind::of_changes();
        changes.sort_by_key(|change| kinds.iter().position(|&kind| kind == change.kind));

        let gaps = [forward, backward].into_iter().flat_map(|view| {
            let gaps = view.here.snapshot.gaps().iter();
            gaps.filter(move |gap| hinders(view, gap))
                .map(move |gap| is_in_both(view, gap))
        });
        Comparison {
            complete: unplaced.is_empty()
                && gaps.clone().next().is_none()
                && (self.ignored.contains(&Kind::ERRORS_GROWN) || !hides_growth(backward)),
            common_gaps: gaps.filter(|&is_common| is_common).count().div_ceil(2),
            matched_by_place: matching.by_place,
            unplaced,
            changes,
        }
    }

    /// Like [`run`](Self::run), on another thread, for any runtime.
    pub async fn run_async(&self, old: &Snapshot, new: &Snapshot) -> Comparison {
        let (diff, old, new) = (self.clone(), old.clone(), new.clone());
        blocking::unblock(move || diff.run(&old, &new)).await
    }
}

/// One of the two states.
struct Side<'a> {
    snapshot: &'a Snapshot,
    topology: &'a Topology,
    chosen: Selection,
}

impl<'a> Side<'a> {
    fn is_plan(&self) -> bool {
        self.snapshot.is_plan()
    }

    fn gaps(&self, node: Node) -> std::slice::Iter<'a, Gap> {
        self.snapshot.gaps_of(node).iter()
    }

    /// Why it is not known what is behind `port`, if it is not.
    fn gap_hiding_peer(&self, port: Port) -> Option<&'a Gap> {
        let covers =
            |gap: &&Gap| gap.is_in_topology() && gap.port.is_none_or(|at| at == port.number());
        let gap = self.gaps(port.node()).find(covers);
        gap.filter(|_| !port.is_cabled())
    }
}

/// The two states, seen from one of them.
#[derive(Clone, Copy, derive_more::Constructor)]
struct View<'s, 'a> {
    here: &'s Side<'a>,
    there: &'s Side<'a>,
    counterparts: &'s Counterparts,
}

impl<'a> View<'_, 'a> {
    fn node_there(self, node: Node) -> Option<Node<'a>> {
        let id = self.counterparts[node.id().index()]?;
        Some(self.there.topology.node(id))
    }

    fn port_there(self, port: Port) -> Option<Port<'a>> {
        self.node_there(port.node())?.port(port.number())
    }

    /// Whether the filter passes `node`, as it is in either state.
    fn is_chosen(self, node: Node) -> bool {
        let is_chosen_there = |it| self.there.chosen.has(it);
        self.here.chosen.has(node) || self.node_there(node).is_some_and(is_chosen_there)
    }

    fn concerns(self, place: Place) -> bool {
        self.is_chosen(place.node()) || place.peer().is_some_and(|it| self.is_chosen(it.node()))
    }
}

/// Whether the comparison could have said more without `gap`.
fn hinders(view: View, gap: &Gap) -> bool {
    let place = Place::of_gap(view.here.topology, gap);
    if gap.is_in_topology() {
        return view.concerns(place) || view.here.chosen.may_grow();
    }
    !view.there.is_plan() && view.concerns(place) && view.node_there(place.node()).is_some()
}

/// Whether an error counter is at its maximum in both.
fn hides_growth(view: View) -> bool {
    let ports = view.here.topology.nodes().flat_map(Node::ports);
    ports
        .filter(|&it| it.has_link() && view.concerns(it.into()))
        .any(|port| {
            let was_so = |fact| {
                view.port_there(port)
                    .is_some_and(|old| view.there.snapshot.facts(old).is_saturated(fact))
            };
            view.here
                .snapshot
                .facts(port)
                .saturated()
                .any(|fact| fact.limit.is_some() && was_so(fact))
        })
}

fn is_in_both(view: View, gap: &Gap) -> bool {
    let node = view.node_there(view.here.topology.node(gap.node));
    let is_same = |other: &Gap| (other.port, &other.part) == (gap.port, &gap.part);
    gap.cause != Cause::Stopped && node.is_some_and(|node| view.there.gaps(node).any(is_same))
}
