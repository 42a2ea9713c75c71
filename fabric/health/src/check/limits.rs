//! Facts that are over their limits.

use std::str::FromStr;

use madrigal_probes::{Fact, Limit, OnChange, Type, Value};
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
        let is_number = |fact: &&Fact| matches!(fact.value_type, Type::Count | Type::Number);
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

pub(super) fn examine(snapshot: &Snapshot, thresholds: &[Threshold]) -> Vec<Weighed> {
    let limit = |fact: &'static Fact| {
        let mut limit = fact.limit.unwrap_or(Limit::errors(0.0));
        limit.most = match thresholds.iter().rfind(|it| it.covers(fact)) {
            Some(threshold) => threshold.most?,
            None => fact.limit?.most,
        };
        Some((fact, limit))
    };
    let limits = Vec::from_iter(Fact::all().filter_map(limit));
    let excesses = |place| {
        limits
            .iter()
            .filter_map(move |it| excess(snapshot, place, it.0, it.1))
    };
    snapshot.places().flat_map(excesses).collect()
}

fn excess(snapshot: &Snapshot, place: Place, fact: &Fact, limit: Limit) -> Option<Weighed> {
    let (facts, name) = (snapshot.facts(place), fact.name);
    let value = facts.get(fact)?;
    let number = value.as_number()?;
    let most = match value {
        Value::Count(_) => Value::Count(limit.most as u64),
        _ => Value::Number(limit.most),
    };
    let message = if number != 0.0 && facts.is_saturated(fact) {
        format!("{name} has stopped at its maximum, {value}")
    } else if number > limit.most {
        format!("{name} is {value}, over {most}")
    } else {
        return None;
    };
    let finding = Finding::new(Kind::of_limit(limit), place, message).of_fact(fact);
    let scale = if limit.most > 0.0 { limit.most } else { 1.0 };
    Some((finding.found(value, most), number / scale))
}
