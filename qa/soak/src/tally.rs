//! Named counts, as the processes of a run tell them to each other.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex};

/// Prints as `name=value` words on one line.
#[derive(Clone, Debug, Default)]
pub struct Tally(BTreeMap<String, u64>);

impl Tally {
    pub fn parse(text: &str) -> Tally {
        let count = |word: &str| {
            let (name, value) = word.split_once('=')?;
            Some((name.to_owned(), value.parse().ok()?))
        };
        Tally(text.split_whitespace().filter_map(count).collect())
    }

    pub fn get(&self, name: &str) -> u64 {
        self.0.get(name).copied().unwrap_or(0)
    }

    pub fn add(&mut self, name: &str, count: u64) {
        *self.0.entry(name.to_owned()).or_default() += count;
    }

    pub fn merge(&mut self, other: &Tally) {
        for (name, &count) in &other.0 {
            self.add(name, count);
        }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut counts = self.0.iter();
        counts.try_for_each(|(name, count)| write!(f, "{name}={count} "))
    }
}

/// A tally that several threads add to.
#[derive(Clone, Default)]
pub struct SharedTally(Arc<Mutex<Tally>>);

impl SharedTally {
    pub fn add(&self, name: &str, count: u64) {
        self.0.lock().unwrap().add(name, count);
    }

    pub fn read(&self) -> Tally {
        self.0.lock().unwrap().clone()
    }
}
