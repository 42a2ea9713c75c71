//! Facts that have other values, and what the table of facts makes of that.

use madrigal_probes::{Fact, Facts, OnChange, Value};
use madrigal_snapshot::Place;
use madrigal_topology::Node;

use super::View;
use crate::{Change, Kind};

/// The changes of one node's or port's facts. The view is from the new fabric.
pub(super) fn changed(view: View, old: Place, new: Place) -> Vec<Change> {
    let before = view.there.snapshot.facts(old);
    let after = view.here.snapshot.facts(new);
    let place = new.port().map_or(Place::to_find(new.node()), Place::Port);
    let change = |(fact, is): (&Fact, Value)| {
        let was = before.get(fact);
        let (kind, message) = match fact.on_change {
            OnChange::ErrorsGrown => (Kind::ERRORS_GROWN, growth(fact, before, after)?),
            OnChange::Report(kind) => {
                let was = was.as_ref().filter(|was| differ(was, &is))?;
                let message = format!("{} {is}, was {was}", fact.name);
                (Kind::of_change(kind), message)
            }
            _ => return None,
        };
        let change = Change::of(kind, place, message);
        Some(change.of_fact(fact).between(was, is))
    };
    after.iter().filter_map(change).collect()
}

fn growth(fact: &Fact, before: &Facts, after: &Facts) -> Option<String> {
    let count = |facts: &Facts| facts.get(fact)?.as_count();
    let (name, is) = (fact.name, count(after).filter(|&is| is != 0)?);
    let totals = |facts: &Facts| {
        let counters = facts.counters()?;
        let totals = fact.part_of.iter().map(|&total| counters.get(total));
        Some(Vec::from_iter(totals))
    };
    Some(match count(before) {
        Some(was) if was < is => format!("{name} grew by {}, to {is}", is - was),
        Some(was) if was > is => format!("{name} was reset from {was}, and has grown to {is}"),
        // A part is not read while its totals are 0, so it first shows when they have grown.
        None if totals(before)? != totals(after)? => format!("{name} is {is}, and was not read"),
        _ => return None,
    })
}

/// A fact that shows two nodes to be different hardware, with its old value and its new.
pub(super) fn other_hardware(
    view: View,
    old: Node,
    new: Node,
) -> Option<(&'static Fact, Value, Value)> {
    let mut identities = Fact::all().filter(|fact| fact.on_change == OnChange::Replaced);
    identities.find_map(|fact| {
        let was = view.there.snapshot.facts(old).get(fact)?;
        let is = view.here.snapshot.facts(new).get(fact)?;
        differ(&was, &is).then_some((fact, was, is))
    })
}

/// Text that differs only in its padding is the same.
fn differ(old: &Value, new: &Value) -> bool {
    old != new && old.to_string() != new.to_string()
}
