//! Facts that have other values, and what the table of facts makes of that.

use madrigal_probes::{Fact, Facts, OnChange, Value};
use madrigal_snapshot::Place;
use madrigal_topology::Node;

use super::View;
use crate::{Change, Kind};

/// A rate with no errors counts as this, so that a single error in days is no change.
const LEAST_RATE: f64 = 1e-15;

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
            OnChange::Tenfold(kind) => {
                let least = 10.0 * was.as_ref()?.as_number()?.max(LEAST_RATE);
                // Ten times 3e-9 is not quite 3e-8.
                (is.as_number()? >= least * 0.999).then_some(())?;
                (
                    Kind::of_change(kind),
                    format!("{} {is}, was {}", fact.name, was.as_ref()?),
                )
            }
            OnChange::Restarted => (Kind::NODE_REBOOTED, restart(view, was.as_ref()?, &is)?),
            _ => return None,
        };
        let change = Change::of(kind, place, message);
        Some(change.of_fact(fact).between(was, is))
    };
    after.iter().filter_map(change).collect()
}

/// A node has started anew if its uptime has fallen, or is shorter than the time between the snapshots.
fn restart(view: View, was: &Value, is: &Value) -> Option<String> {
    let (was, is) = (was.as_count()?, is.as_count()?);
    let between = match (view.there.snapshot.time(), view.here.snapshot.time()) {
        (Some(old), Some(new)) => new.duration_since(old).ok()?.as_secs(),
        _ => 0,
    };
    // An uptime that stands still is a replay's.
    (is != was && is < was.max(between)).then(|| format!("up for {is} s, and was up for {was} s"))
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
