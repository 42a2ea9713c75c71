//! Facts that are over their limits.

use std::str::FromStr;

use madrigal_probes::{Fact, Facts, Limit, OnChange, Scope, Type, Value};
use madrigal_snapshot::{Place, Snapshot};
use madrigal_wire::printable;

use super::Weighed;
use crate::{Finding, Kind};

/// Another limit for a fact. It parses from `NAME=N` or `NAME=off`, where the name `errors` stands for
/// every standard error counter.
#[derive(Clone, Copy, Debug)]
pub struct Threshold {
    fact: Option<&'static Fact>,
    most: Option<f64>,
}

/// Why text is not a [`Threshold`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", printable(.0.as_bytes()))]
pub struct ThresholdError(String);

impl FromStr for Threshold {
    type Err = ThresholdError;

    fn from_str(text: &str) -> Result<Threshold, ThresholdError> {
        let wrong_form = || ThresholdError("give it as NAME=N or NAME=off".into());
        let (name, most) = text.split_once('=').ok_or_else(wrong_form)?;
        let (name, most) = (name.trim(), most.trim());
        let is_number = |fact: &&Fact| {
            matches!(fact.value_type, Type::Count | Type::Number)
                || (fact.limit.is_some() && most == "off")
        };
        let fact = Fact::named(name).filter(is_number);
        if fact.is_none() && name != "errors" {
            let names = Vec::from_iter(Fact::all().filter(is_number).map(|fact| fact.name));
            let names = names.join(", ");
            let cause = format!("{name:?} is not a counter; the choices are {names}");
            return Err(ThresholdError(cause));
        }
        let value_type = fact.map_or(Type::Count, |fact| fact.value_type);
        let value = value_type.parse(most);
        if value.is_none() && most != "off" {
            let cause = format!("{most:?} is neither {value_type} nor off");
            return Err(ThresholdError(cause));
        }
        let most = value.and_then(|value| value.as_number());
        Ok(Threshold { fact, most })
    }
}

impl Threshold {
    /// Whether it sets a limit on `fact` by its name.
    pub(super) fn names(&self, fact: &Fact) -> bool {
        self.most.is_some() && self.fact == Some(fact)
    }

    fn covers(&self, fact: &Fact) -> bool {
        let is_error = fact.counter.is_some() && fact.on_change == OnChange::ErrorsGrown;
        self.fact.map_or(is_error, |own| own == fact)
    }
}

/// The other snapshots that counts are compared with.
#[derive(Clone, Debug, Default)]
pub(super) struct Samples {
    pub baseline: Option<Snapshot>,
    pub second: Option<Snapshot>,
}

/// One fact's limit, and whether the user has set it.
type Rule = (&'static Fact, Limit, bool);

pub(super) fn examine<'a>(
    snapshot: &'a Snapshot,
    thresholds: &[Threshold],
    samples: &Samples,
) -> Vec<Weighed> {
    let limit = |fact: &'static Fact| {
        let mut limit = fact.limit.unwrap_or(Limit::errors(0.0));
        let threshold = thresholds.iter().rfind(|it| it.covers(fact));
        match threshold {
            Some(threshold) => {
                (limit.most, limit.levels) = (threshold.most?, None);
                limit.is_excused = |_, _, _| false;
            }
            None => _ = fact.limit?,
        }
        Some((fact, limit, threshold.is_some()))
    };
    let limits = Vec::from_iter(Fact::all().filter_map(limit));
    let (of_nodes, of_ports): (Vec<_>, Vec<_>) = limits
        .into_iter()
        .partition(|it| it.0.scope() == Scope::Node);
    let excesses = |place: Place<'a>| {
        place
            .port()
            .map_or(&of_nodes, |_| &of_ports)
            .iter()
            .filter_map(move |it| match it.0.value_type {
                Type::Count => count_excess(snapshot, samples, place, *it),
                _ => excess(snapshot, place, it.0, it.1),
            })
    };
    snapshot.places().flat_map(excesses).collect()
}

/// A counter that still grows ranks before all old totals.
const GROWING: f64 = 1e30;
/// The counters with such a limit count a link's own errors, which a sound link has next to never.
const STRICT: f64 = 10.0;

fn count_excess(
    snapshot: &Snapshot,
    samples: &Samples,
    place: Place,
    (fact, limit, is_set): Rule,
) -> Option<Weighed> {
    let (facts, name, most) = (snapshot.facts(place), fact.name, limit.most as u64);
    let count = facts.get(fact)?.as_count().filter(|&it| it != 0)?;
    // The errors of a link that is gone are in its own finding.
    if place
        .port()
        .is_some_and(|it| it.number() != 0 && !it.has_link())
        || (limit.is_excused)(place.node(), place.port(), facts)
    {
        return None;
    }
    let sample = |other: &Option<Snapshot>| {
        let other = other.as_ref()?;
        other.facts(other.counterpart(place)?).get(fact)?.as_count()
    };
    // A count that has fallen was reset, so all of it is new.
    let before = sample(&samples.baseline).filter(|&it| it <= count);
    let (new, growth) = (
        count - before.unwrap_or(0),
        sample(&samples.second).map_or(0, |it| it.saturating_sub(count)),
    );
    let mut message = match before {
        _ if facts.is_saturated(fact) => format!("{name} has stopped at its maximum, {count}"),
        Some(1..) if new > most => {
            format!("{name} has grown by {new} since the baseline, over {most}")
        }
        _ if new > most => format!("{name} is {count}, over {most}"),
        _ if growth != 0 && !is_set && limit.most <= STRICT => format!("{name} is {count}"),
        _ => return None,
    };
    if growth != 0 {
        message += &format!(", and still grows: by {growth} while it was checked");
    }
    let mut finding = Finding::new(Kind::of_limit(limit), place, message)
        .of_fact(fact)
        .found(new, most);
    finding.detail.growing = growth != 0;
    Some((
        finding,
        (growth as f64 * GROWING + new as f64) / limit.most.max(1.0),
    ))
}

/// The least and the most that are healthy, and whether those are the device's own.
fn range(limit: Limit, facts: &Facts) -> (f64, f64, bool) {
    let levels = limit.levels.and_then(Fact::named);
    match levels.map(|it| facts.numbers(it)).as_deref() {
        Some(&[least, most]) => (least, most, true),
        Some(&[most]) => (f64::NEG_INFINITY, most, true),
        _ => (f64::NEG_INFINITY, limit.most, false),
    }
}

fn excess(snapshot: &Snapshot, place: Place, fact: &Fact, limit: Limit) -> Option<Weighed> {
    let (facts, name) = (snapshot.facts(place), fact.name);
    let value = facts.get(fact)?;
    let (least, most, is_own) = range(limit, facts);
    let beyond = |item: &Value| {
        item.as_number()
            .map_or(0.0, |it| (it - most).max(least - it))
    };
    let bad = value
        .items()
        .iter()
        .zip(1..)
        .filter(|it| beyond(it.0) > 0.0);
    let (worst, position) = bad
        .clone()
        .min_by(|a, b| beyond(b.0).total_cmp(&beyond(a.0)))?;
    if (limit.is_excused)(place.node(), place.port(), facts) {
        return None;
    }
    let number = worst.as_number()?;
    let (side, level) = if number < least {
        ("under", least)
    } else {
        ("over", most)
    };
    let level = match worst {
        Value::Code(_, codes) => codes.value(0),
        _ => Value::Number(level),
    };
    let whose = if is_own { "its own level of " } else { "" };
    let mut message = match (fact.value_type, worst) {
        (Type::List(_, member, _), Value::Code(..)) => format!("{member} {position}: {worst}"),
        (Type::List(_, member, _), _) => {
            format!("{name} is {worst} on {member} {position}, {side} {whose}{level}")
        }
        _ => format!("{name} is {value}, {side} {whose}{level}"),
    };
    if let more @ 1.. = bad.count() - 1 {
        message += &format!(" (and {more} more)");
    }
    let finding = Finding::new(Kind::of_limit(limit), place, message).of_fact(fact);
    let weight = if is_own {
        beyond(worst)
    } else {
        number / if most > 0.0 { most } else { 1.0 }
    };
    Some((finding.found(worst, level), weight))
}
