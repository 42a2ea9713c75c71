//! What is known of a fabric.

use std::borrow::Cow;
use std::convert::Infallible;
use std::sync::{Arc, LazyLock};
use std::time::SystemTime;

use madrigal_probes::probes::forwarding;
use madrigal_probes::{Cause, Fact, Facts, Probe, RecentFacts, Value};
use madrigal_topology::{ForwardingDump, NameMap, Node, Topology, Warning};
use serde_json::{Map, Value as Json};

use crate::store::FactStore;
use crate::{Conditions, Gap, Part, Place};

/// A topology, facts about its nodes and ports, and what could not be learnt. Clones are cheap.
///
/// ```
/// use madrigal_snapshot::{FactState, Snapshot};
///
/// let plan = Snapshot::load("fat-tree:4")?;
/// let leaf = plan.topology().find("leaf001")?;
/// assert_eq!(plan.fact(leaf, "firmware"), FactState::NotOffered);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Snapshot(pub(crate) Arc<Contents>);

#[derive(Clone, Debug, Default)]
pub(crate) struct Contents {
    pub topology: Topology,
    pub facts: FactStore,
    /// In their own order, so that those of a node can be found.
    pub gaps: Vec<Gap>,
    /// The names of the probes that have run.
    pub probes: Vec<Cow<'static, str>>,
    /// Kept as the file has them.
    pub tables: Map<String, Json>,
    pub taken: Option<String>,
    pub is_plan: bool,
    pub conditions: Conditions,
    pub warnings: Vec<Warning>,
}

/// What a snapshot says of one fact.
#[derive(Clone, Debug, PartialEq)]
pub enum FactState {
    /// It has this value.
    Known(Value),
    /// The device or the file does not have it, which is no error.
    NotOffered,
    /// It could not be read, or was not.
    Unknown(Cause),
}

impl Snapshot {
    /// A snapshot that knows the topology of a live fabric, and nothing else yet.
    pub fn new(topology: Topology) -> Snapshot {
        Snapshot(Arc::new(Contents {
            topology,
            ..Contents::default()
        }))
    }

    /// A topology from a file, which may have been written by hand. It offers no facts, and its
    /// GUIDs and rates may be made up.
    pub fn plan(topology: Topology) -> Snapshot {
        let mut snapshot = Snapshot::new(topology);
        snapshot.contents().is_plan = true;
        snapshot
    }

    /// Whether it is a [plan](Self::plan).
    pub fn is_plan(&self) -> bool {
        self.0.is_plan
    }

    /// The nodes and cables.
    pub fn topology(&self) -> &Topology {
        &self.0.topology
    }

    /// Takes its topology.
    pub fn into_topology(self) -> Topology {
        Arc::unwrap_or_clone(self.0).topology
    }

    /// What was odd in the topology file that it was loaded from.
    pub fn warnings(&self) -> &[Warning] {
        &self.0.warnings
    }

    /// When its sweep began, in the form of RFC 3339.
    pub fn taken(&self) -> Option<&str> {
        self.0.taken.as_deref()
    }

    /// The same, as a time.
    pub fn time(&self) -> Option<SystemTime> {
        humantime::parse_rfc3339(self.taken()?).ok()
    }

    /// How its sweep went.
    pub fn conditions(&self) -> Conditions {
        self.0.conditions
    }

    /// Records how its sweep went.
    pub fn set_conditions(&mut self, conditions: Conditions) {
        self.contents().conditions = conditions;
    }

    /// What it says of the fact with this `name`, at a node or a port of its topology.
    pub fn fact<'a>(&self, place: impl Into<Place<'a>>, name: &str) -> FactState {
        let place = place.into();
        let Some(fact) = Fact::named(name) else {
            let foreign = self.0.facts.foreign(place).and_then(|it| it.get(name));
            let known = foreign.map(|json| FactState::Known(foreign_value(json)));
            return known.unwrap_or(FactState::Unknown(Cause::NotAsked));
        };
        if let Some(value) = self.facts(place).get(fact) {
            return FactState::Known(value);
        }
        let (probe, port) = (fact.probe(), place.port());
        let covers = |gap: &&Gap| {
            let is_here = gap.port == port.map(|port| port.number());
            gap.part == Part::Facts || (is_here && gap.part == probe.into())
        };
        let subject = place.subject();
        if !(probe.is_offered)(&subject) {
            return FactState::NotOffered;
        }
        // Older snapshots lack the counters of the ports with no link.
        let lacks_all = fact.counter.is_some() && self.facts(place).counters().is_none();
        let was_asked = self.has_run(probe)
            && probe.is_for(&subject, self.facts(place))
            && (subject.has_link || !lacks_all);
        match self.gaps_of(place.node()).iter().find(covers) {
            Some(gap) => FactState::Unknown(gap.cause.clone()),
            None if was_asked || self.is_plan() => FactState::NotOffered,
            None => FactState::Unknown(Cause::NotAsked),
        }
    }

    /// The known facts of a node or a port of its topology.
    pub fn facts<'a>(&self, place: impl Into<Place<'a>>) -> &Facts {
        static NONE: LazyLock<Facts> = LazyLock::new(Facts::default);
        self.0.facts.get(place.into()).unwrap_or(&NONE)
    }

    /// Each known fact of a node or a port, by name, with those that only a later version can read.
    pub fn known<'a>(&self, place: impl Into<Place<'a>>) -> impl Iterator<Item = (&str, Value)> {
        let place = place.into();
        let own = self.facts(place).iter();
        let foreign = self.0.facts.foreign(place).into_iter().flatten();
        own.map(|(fact, value)| (fact.name, value))
            .chain(foreign.map(|(name, json)| (name.as_str(), foreign_value(json))))
    }

    /// The node or port of its topology that has the GUID and the number of a `place` in another.
    pub fn counterpart(&self, place: Place) -> Option<Place<'_>> {
        let node = self.topology().node_by_guid(place.node().guid())?;
        place.port().map_or(Some(node.into()), |it| {
            node.port(it.number()).map(Place::Port)
        })
    }

    /// Every node, each followed by its ports.
    pub fn places(&self) -> impl Iterator<Item = Place<'_>> {
        Place::all(self.topology())
    }

    /// What could not be learnt, in the order of the nodes.
    pub fn gaps(&self) -> &[Gap] {
        &self.0.gaps
    }

    /// The gaps at `node` and its ports.
    pub fn gaps_of(&self, node: Node) -> &[Gap] {
        let gaps = self.gaps();
        let rest = &gaps[gaps.partition_point(|gap| gap.node < node.id())..];
        &rest[..rest.partition_point(|gap| gap.node == node.id())]
    }

    /// Says what is missing, where, and why.
    pub fn describe(&self, gap: &Gap) -> String {
        let place = Place::of_gap(self.topology(), gap);
        format!("the {} of {place}: {}", gap.part, gap.cause)
    }

    /// Whether `probe` was among those that took it.
    pub fn has_run(&self, probe: &Probe) -> bool {
        self.0.probes.iter().any(|name| name == probe.name)
    }

    /// Shows its nodes under these names. A saved snapshot has their own descriptions all the same.
    pub fn apply_names(&mut self, names: &NameMap) {
        names.apply(&mut self.contents().topology);
    }

    /// Records when its sweep began.
    pub fn set_taken(&mut self, time: SystemTime) {
        self.contents().taken = Some(humantime::format_rfc3339_seconds(time).to_string());
    }

    /// Records what `probes` have read. `read` is given the topology, and a function that takes the
    /// facts of a place, and gives the gaps.
    ///
    /// # Errors
    ///
    /// Those of `read`.
    pub fn add<E>(
        &mut self,
        probes: &[&'static Probe],
        read: impl FnOnce(&Topology, &mut dyn FnMut(Place, &Facts)) -> Result<Vec<Gap>, E>,
    ) -> Result<(), E> {
        let contents = self.contents();
        let (topology, store) = (&contents.topology, &mut contents.facts);
        let mut recent = RecentFacts::default();
        let gaps = read(topology, &mut |place, facts| {
            if *facts != Facts::default() {
                let known = store.entry(place);
                known.merge(facts);
                recent.share(known);
            }
        })?;
        for name in probes.iter().map(|it| it.name.into()) {
            if !contents.probes.contains(&name) {
                contents.probes.push(name);
            }
        }
        self.add_gaps(gaps);
        Ok(())
    }

    /// Gives its switches the forwarding tables of a `dump`, and says how many have one there.
    pub fn set_tables(&mut self, dump: &ForwardingDump) -> usize {
        let mut placed = 0;
        let Ok(()) = self.add::<Infallible>(&[&forwarding::PROBE], |topology, record| {
            for (guid, table) in dump {
                if let Some(switch) = topology.node_by_guid(*guid).filter(|it| it.is_switch()) {
                    let mut facts = Facts::default();
                    facts.set_table(&forwarding::TABLE, table);
                    record(switch.into(), &facts);
                    placed += 1;
                }
            }
            Ok(Vec::new())
        });
        placed
    }

    /// Whether the forwarding tables were read.
    pub fn has_tables(&self) -> bool {
        self.has_run(&forwarding::PROBE)
    }

    /// Forgets what `probe` has read, and leaves a gap with this `cause` in each place.
    pub fn withdraw(&mut self, probe: &Probe, cause: &Cause) {
        let Contents {
            topology, facts, ..
        } = self.contents();
        let mut gaps = Vec::new();
        for place in Place::all(topology) {
            if let Some(known) = facts.get_mut(place)
                && known.has_any_of(probe)
            {
                known.forget(probe);
                gaps.push(Gap::new(place, probe, cause.clone()));
            }
        }
        self.add_gaps(gaps);
    }

    /// Gives another `cause` to the gaps that are `meant`.
    pub fn excuse(&mut self, is_meant: impl Fn(&Gap) -> bool, cause: &Cause) {
        let gaps = self.contents().gaps.iter_mut();
        gaps.filter(|gap| is_meant(gap))
            .for_each(|gap| gap.cause = cause.clone());
        self.add_gaps([]);
    }

    /// Records gaps at nodes and ports of its topology.
    pub fn add_gaps(&mut self, gaps: impl IntoIterator<Item = Gap>) {
        let all = &mut self.contents().gaps;
        all.extend(gaps);
        all.sort();
    }

    pub(crate) fn contents(&mut self) -> &mut Contents {
        Arc::make_mut(&mut self.0)
    }
}

fn foreign_value(json: &Json) -> Value {
    let number = json.as_f64().map(Value::Number);
    let text = || json.as_str().map(|text| Value::text(text.as_bytes()));
    let simple = json.as_u64().map(Value::Count).or(number).or_else(text);
    simple.unwrap_or_else(|| Value::Json(json.clone().into()))
}
