//! A row of the table of facts.

use std::sync::LazyLock;

use madrigal_topology::{Node, Port};
use madrigal_wire::Counter;
use serde::{Deserialize, Serialize};

use crate::probes::counters;
use crate::{Facts, Probe, Type};

/// Something that can be known of a node or a port, and what is done with it.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Fact {
    /// Its name in snapshots, outputs and options.
    pub name: &'static str,
    /// A hash of the name, by which it is looked up.
    pub(crate) key: u64,
    /// What its values are.
    pub value_type: Type,
    /// What it is measured in, or nothing.
    pub unit: &'static str,
    /// Which of the 22 standard counters it is. Those are kept together, in one array.
    pub counter: Option<Counter>,
    /// The value at which a count stops, if that is the same on every device.
    pub maximum: Option<u64>,
    /// The counters that already include what it counts.
    pub part_of: &'static [Counter],
    /// How the exporter shows it.
    pub metric: Option<Metric>,
    /// The most that a healthy node or port shows, unless the user sets another limit.
    pub limit: Option<Limit>,
    /// What a comparison of two snapshots makes of another value.
    pub on_change: OnChange,
}

/// Whose fact it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scope {
    /// A node's.
    Node,
    /// A port's.
    Port,
}

/// How often a fact changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Period {
    /// All the time, so a monitor reads it in every sweep.
    Always,
    /// All the time, but it is worth reading only about once a minute.
    Slowly,
    /// When a link goes down or comes up.
    WithLink,
    /// When hardware or firmware is replaced.
    Rarely,
}

/// A fact as a Prometheus metric.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Metric {
    /// The metric's whole name.
    pub name: &'static str,
    /// Its line of help.
    pub help: &'static str,
    /// What a count is multiplied by.
    pub scale: u64,
    /// Whether several facts share the metric, each with its name in the label `counter`.
    pub is_shared: bool,
}

/// The most that a fact may show.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Limit {
    /// The greatest healthy value.
    pub most: f64,
    /// The kind of finding that a greater one is.
    pub kind: &'static str,
    /// How bad that is.
    pub severity: Severity,
    /// The fact in which a device gives its own high level, or its low and its high. Those come first.
    pub levels: Option<&'static str>,
    /// Whether any value is all right at this node or port.
    pub is_excused: fn(Node, Option<Port>, &Facts) -> bool,
}

/// How bad a finding is, from the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Severity {
    /// Something is out of service.
    Critical,
    /// Traffic suffers.
    Error,
    /// It deserves a look.
    Warning,
}

/// What it means when a fact has another value than before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OnChange {
    /// Nothing, or nothing by itself.
    Nothing,
    /// There have been new errors.
    ErrorsGrown,
    /// The node is another piece of hardware.
    Replaced,
    /// A change of this kind.
    Report(&'static str),
    /// A change of this kind, if it has grown tenfold.
    Tenfold(&'static str),
    /// It is the time since the node started, which may have been since then.
    Restarted,
}

impl Fact {
    /// A fact that is only shown. A probe fills in the rest.
    pub(crate) const fn new(name: &'static str, value_type: Type) -> Fact {
        Fact {
            name,
            key: key_of(name),
            value_type,
            unit: "",
            counter: None,
            maximum: None,
            part_of: &[],
            metric: None,
            limit: None,
            on_change: OnChange::Nothing,
        }
    }

    pub(crate) const fn with_metric(mut self, name: &'static str, help: &'static str) -> Fact {
        self.metric = Some(Metric::new(name, help));
        self
    }

    /// Every fact that this version can read, in the order in which they are shown.
    pub fn all() -> impl Iterator<Item = &'static Fact> + Clone {
        Probe::all().flat_map(|probe| probe.facts)
    }

    /// The fact that has this name, in any letter case.
    pub fn named(name: &str) -> Option<&'static Fact> {
        let exact = Entry::find(key_of(name))
            .map(|it| it.fact)
            .filter(|it| it.name == name);
        exact.or_else(|| Fact::all().find(|fact| fact.name.eq_ignore_ascii_case(name)))
    }

    /// The fact that is this standard counter.
    pub fn of_counter(counter: Counter) -> &'static Fact {
        &counters::PROBE.facts[counter.index()]
    }

    /// Whether it is a node's or a port's.
    pub fn scope(&self) -> Scope {
        self.probe().scope
    }

    /// How often it changes.
    pub fn period(&self) -> Period {
        self.probe().period
    }

    /// The probe that reads it.
    pub fn probe(&self) -> &'static Probe {
        self.entry().probe
    }

    /// Its place in [`Fact::all`].
    #[inline]
    pub(crate) fn index(&self) -> u8 {
        self.entry().index
    }

    #[inline]
    fn entry(&self) -> &'static Entry {
        Entry::find(self.key).expect("every fact is a probe's")
    }

    #[inline]
    pub(crate) fn at(index: u8) -> &'static Fact {
        static ALL: LazyLock<Vec<&Fact>> = LazyLock::new(|| Fact::all().collect());
        ALL[usize::from(index)]
    }
}

struct Entry {
    key: u64,
    fact: &'static Fact,
    probe: &'static Probe,
    index: u8,
}

impl Entry {
    #[inline]
    fn find(key: u64) -> Option<&'static Entry> {
        // Valgrind would take a hash map that is never freed for a leak of the C program.
        static BY_KEY: LazyLock<Vec<Entry>> = LazyLock::new(|| {
            let facts =
                Probe::all().flat_map(|probe| probe.facts.iter().map(move |fact| (fact, probe)));
            let entry = |((fact, probe), index): ((&'static Fact, _), _)| Entry {
                key: fact.key,
                fact,
                probe,
                index,
            };
            let mut entries = Vec::from_iter(facts.zip(0..).map(entry));
            entries.sort_by_key(|it| it.key);
            entries
        });
        BY_KEY
            .binary_search_by_key(&key, |it| it.key)
            .ok()
            .map(|at| &BY_KEY[at])
    }
}

/// The compiler works these out, since facts are looked up for every port of a fabric.
const fn key_of(name: &str) -> u64 {
    let (mut key, mut rest) = (0u64, name.as_bytes());
    while let [byte, others @ ..] = rest {
        (key, rest) = (key.wrapping_mul(31).wrapping_add(*byte as u64), others);
    }
    key
}

/// No two facts have one name.
impl PartialEq for Fact {
    fn eq(&self, other: &Fact) -> bool {
        self.name == other.name
    }
}

impl Metric {
    pub(crate) const fn new(name: &'static str, help: &'static str) -> Metric {
        Metric {
            name,
            help,
            scale: 1,
            is_shared: false,
        }
    }
}

impl Limit {
    pub(crate) const fn new(most: f64, kind: &'static str, severity: Severity) -> Limit {
        Limit {
            most,
            kind,
            severity,
            levels: None,
            is_excused: |_, _, _| false,
        }
    }

    /// The limit on a count of errors.
    pub const fn errors(most: f64) -> Limit {
        Limit::new(most, "errors", Severity::Error)
    }
}

impl Severity {
    /// Its name in outputs.
    pub fn name(self) -> &'static str {
        match self {
            Severity::Critical => "critical",
            Severity::Error => "error",
            Severity::Warning => "warning",
        }
    }
}

#[test]
fn every_fact_and_probe_has_a_name_of_its_own() {
    let facts = Fact::all().map(|fact| fact.name.to_lowercase());
    let facts: std::collections::HashSet<_> = facts.collect();
    assert_eq!(facts.len(), Fact::all().count());
    assert!(Fact::all().all(|it| Fact::at(it.index()) == it));
    for probe in Probe::all() {
        assert!(std::ptr::eq(Probe::named(probe.name).unwrap(), probe));
    }
}
