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

pub(super) fn examine<'a>(snapshot: &'a Snapshot, thresholds: &[Threshold]) -> Vec<Weighed> {
    let limit = |fact: &'static Fact| {
        let mut limit = fact.limit.unwrap_or(Limit::errors(0.0));
        match thresholds.iter().rfind(|it| it.covers(fact)) {
            Some(threshold) => {
                (limit.most, limit.levels) = (threshold.most?, None);
                limit.is_excused = |_, _, _| false;
            }
            None => _ = fact.limit?,
        }
        Some((fact, limit))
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
            .filter_map(move |it| excess(snapshot, place, it.0, it.1))
    };
    snapshot.places().flat_map(excesses).collect()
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
    let value = facts.get(fact).filter(|it| it.as_count() != Some(0))?;
    let (least, most, is_own) = range(limit, facts);
    let beyond = |item: &Value| {
        item.as_number()
            .map_or(0.0, |it| (it - most).max(least - it))
    };
    let bad = value
        .items()
        .iter()
        .zip(1..)
        .filter(|it| beyond(it.0) > 0.0 || facts.is_saturated(fact));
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
        Value::Count(_) => Value::Count(level as u64),
        Value::Code(_, codes) => codes.value(0),
        _ => Value::Number(level),
    };
    let whose = if is_own { "its own level of " } else { "" };
    let mut message = match (fact.value_type, worst) {
        _ if facts.is_saturated(fact) => format!("{name} has stopped at its maximum, {value}"),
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
