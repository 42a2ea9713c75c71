//! The facts that a node gives by the probes' own rules, and those that it withholds.

use std::collections::BTreeMap;

use madrigal_gsi::Verdict;
use madrigal_probes::probes::optics;
use madrigal_probes::{Fact, Facts, Probe, ProbeSet, Scope, Type, Value};
use madrigal_topology::Node;
use madrigal_wire::{Class, Kind, Mad, Method, PortCounters, Status};

use crate::command::Feature;
use crate::hardware;

#[derive(Default)]
pub(super) struct NodeFacts {
    /// By port, with those of the node at 0.
    known: BTreeMap<u8, Facts>,
    /// The requests that get this status in place of an answer, or with none are ignored.
    withheld: Vec<(&'static Probe, u8, Option<Status>)>,
    /// The probes whose facts are a snapshot's, so that none of them is made up.
    pub replayed: ProbeSet,
    pub lacking: Vec<Feature>,
}

/// What a port would say, or with port 0 the node, but for the facts that have been `set`.
pub(super) fn usual(node: Node, port: u8, set: Option<&Facts>) -> Facts {
    let measured = [optics::TEMPERATURE, optics::RECEIVED, optics::SENT];
    let is_optical = set.is_some_and(|set| measured.iter().any(|it| set.get(it).is_some()));
    match node.port(port).filter(|_| port != 0) {
        Some(port) => hardware::of_port(port, is_optical),
        None => hardware::of_node(node),
    }
}

impl NodeFacts {
    pub fn withholds_nothing(&self) -> bool {
        self.withheld.is_empty()
    }

    pub fn set(&mut self, port: u8, fact: &Fact, value: Value) {
        self.known.entry(port).or_default().set(fact, value);
    }

    /// All the facts of a port, or with port 0 of the node.
    pub fn of(&self, node: Node, port: u8) -> Facts {
        let set = self.known.get(&port);
        let mut facts = usual(node, port, set);
        Probe::all()
            .filter(|it| self.is_replayed(it))
            .for_each(|it| facts.forget(it));
        set.into_iter().for_each(|set| facts.merge(set));
        facts
    }

    pub fn is_replayed(&self, probe: &Probe) -> bool {
        self.replayed.contains(probe)
    }

    /// How the requests of `probe` fail, if they do.
    pub fn withheld(&self, probe: &Probe, port: u8) -> Option<Option<Status>> {
        let found = self
            .withheld
            .iter()
            .find(|it| (it.0, it.1) == (probe, port));
        found.map(|it| it.2)
    }

    pub fn withhold(&mut self, probe: &'static Probe, port: u8, status: Option<Status>) {
        self.withheld.push((probe, port, status));
    }

    /// Lets a fact that has been set be read, though a snapshot lacked it.
    pub fn offer(&mut self, probe: &Probe, port: u8) {
        self.withheld.retain(|it| (it.0, it.1) != (probe, port));
    }

    /// Answers a request that is withheld, or that a probe serves. Any other is passed on.
    pub fn answer(&mut self, node: Node, mad: &mut Mad) -> Verdict {
        let mut withheld = self.withheld.iter();
        if let Some(&(.., status)) = withheld.find(|it| (it.0.recognise)(mad) == Some(it.1)) {
            return match status.filter(|_| mad.kind() == Kind::Request) {
                Some(status) => reply(mad, status),
                None => Verdict::Ignore,
            };
        }
        let served = |probe: &Probe| Some((probe.scope, probe.serve?, (probe.recognise)(mad)?));
        let is_known_request =
            mad.class_version() == 1 && [Method::GET, Method::SET].contains(&mad.method());
        let Some((scope, serve, port)) = Probe::all().find_map(served).filter(|_| is_known_request)
        else {
            return Verdict::Pass;
        };
        if mad.class() == Class::PERFORMANCE && port == PortCounters::ALL_PORTS {
            // A Set is for each port, and the answer has their sums.
            for facts in self.known.values_mut() {
                serve(&mut mad.clone(), facts);
            }
            serve(mad, &mut self.sums());
        } else if scope == Scope::Port && node.port(port).is_none() {
            return reply(mad, Status::INVALID_VALUE);
        } else {
            serve(mad, self.known.entry(port).or_default());
        }
        reply(mad, Status::OK)
    }

    fn sums(&self) -> Facts {
        let mut sums = Facts::default();
        for fact in Fact::all().filter(|fact| fact.value_type == Type::Count) {
            let counts = self
                .known
                .values()
                .filter_map(|it| it.get(fact)?.as_count());
            let sum = counts.fold(0, u64::saturating_add);
            sums.set(fact, Value::Count(sum.min(fact.maximum.unwrap_or(sum))));
        }
        sums
    }
}

fn reply(mad: &mut Mad, status: Status) -> Verdict {
    mad.make_response(status);
    Verdict::Reply
}
