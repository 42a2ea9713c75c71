//! Taking a snapshot of a live fabric.

mod links;
mod management;
mod pass;
mod routes;
mod samples;
mod silence;

use std::fmt;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::SystemTime;

use foldhash::HashSet;
use madrigal_gsi::{Client, RequestError, Via};
use madrigal_probes::probes::{firmware, forwarding, link};
use madrigal_probes::{Cause, Fact, Probe, ProbeSet};
use madrigal_snapshot::{Filter, Gap, Part, Place, Selection, Snapshot};
use madrigal_topology::{Node, Topology};
use madrigal_wire::Lid;

use crate::discovery::Search;
use crate::progress::Observer;
use crate::reach::Reach;
use crate::revision::Revision;
use crate::scheduler::{Reading, Scheduler};
use crate::{Discovery, Progress, SweepError};
use pass::Pass;

/// Takes snapshots of a live fabric. It only reads.
///
/// To end one early, [stop](Client::stop) its client from another thread. It then gives what it has,
/// with a gap for the rest.
///
/// ```
/// use madrigal_snapshot::FactState;
/// use madrigal_sweep::Survey;
/// # let fabric = madrigal_sim::Simulator::start("fat-tree:4")?;
/// # let client = madrigal_gsi::Gsi::open(&fabric.port()?)?.client()?;
///
/// let snapshot = Survey::new(&client).on_progress(|it| println!("{it:?}")).take()?;
/// let leaf = snapshot.topology().find("leaf001")?;
/// assert!(matches!(snapshot.fact(leaf, "serial"), FactState::Known(_)));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Survey {
    client: Client,
    filter: Filter,
    probes: Vec<&'static Probe>,
    observer: Observer,
    destinations: Option<Vec<Lid>>,
    is_alone: bool,
    is_in_background: bool,
}

impl Survey {
    /// A survey of every fact of every node, through `client`.
    pub fn new(client: &Client) -> Survey {
        Survey {
            client: client.clone(),
            filter: Filter::default(),
            probes: Probe::all().collect(),
            observer: Observer::default(),
            destinations: None,
            is_alone: false,
            is_in_background: false,
        }
    }

    /// Reads only what is needed to judge the nodes that pass `filter`: both ends of their cables, and
    /// the other nodes of their models. Every node is still discovered, with the states of its links.
    #[must_use]
    pub fn filter(mut self, filter: Filter) -> Survey {
        self.filter = filter;
        self
    }

    /// Reads nothing of the nodes that do not pass the filter, but for the states of their links.
    #[must_use]
    pub fn alone(mut self) -> Survey {
        self.is_alone = true;
        self
    }

    /// Of the forwarding tables, reads only the blocks that hold these LIDs. The other entries read as empty, so the
    /// snapshot is of use only for [tracing](madrigal_health::Tracer) paths to them.
    #[must_use]
    pub fn routes_to(mut self, lids: impl IntoIterator<Item = Lid>) -> Survey {
        self.destinations = Some(lids.into_iter().collect());
        self
    }

    /// Leaves a slow node alone for a while, whenever another is asking it too.
    pub(crate) fn in_background(mut self) -> Survey {
        self.is_in_background = true;
        self
    }

    /// Reads only the `wanted` facts, their totals, and those that come in the same answers.
    #[must_use]
    pub fn facts(mut self, wanted: impl Fn(&Fact) -> bool) -> Survey {
        let totals = Fact::all()
            .filter(|it| wanted(it))
            .flat_map(|it| it.part_of);
        let totals = Vec::from_iter(totals.copied().map(Fact::of_counter));
        // Only an Active link is part of a route.
        let is_needed = |fact| {
            wanted(fact)
                || totals.contains(&fact)
                || (*fact == link::STATE && wanted(&forwarding::TABLE))
        };
        self.probes.retain(|it| it.facts.iter().any(is_needed));
        self
    }

    /// Calls `observer` as the work goes on. It is called often, so it must be quick.
    #[must_use]
    pub fn on_progress(mut self, observer: impl Fn(Progress) + Send + Sync + 'static) -> Survey {
        self.observer = Observer(Some(Arc::new(observer)));
        self
    }

    /// Discovers the fabric, and reads its facts.
    ///
    /// # Errors
    ///
    /// If the local port has no link or fails, or if the filter does not fit the fabric.
    pub fn take(&self) -> Result<Snapshot, SweepError> {
        let began = SystemTime::now();
        self.client.gsi().check_discovery()?;
        let search = Search {
            observer: self.observer.clone(),
            ..Search::default()
        };
        let found = search.run(&self.client);
        let mut snapshot = self.complete(found.map_err(SweepError::Discovery)?)?;
        snapshot.set_taken(began);
        Ok(snapshot)
    }

    /// Like [`take`](Self::take), on another thread, for any runtime. It uses a client of its own, and
    /// dropping the future stops that.
    ///
    /// # Errors
    ///
    /// Those of [`take`](Self::take).
    pub async fn take_async(&self) -> Result<Snapshot, SweepError> {
        let client = self.client.gsi().client()?;
        let _stop = scopeguard::guard(client.clone(), |client| client.stop());
        let survey = Survey {
            client,
            ..self.clone()
        };
        blocking::unblock(move || survey.take()).await
    }

    /// Reads the facts of a fabric that the client's port has just discovered.
    ///
    /// # Errors
    ///
    /// If the local port fails, or if the filter does not fit the fabric.
    pub fn complete(&self, found: Discovery) -> Result<Snapshot, SweepError> {
        let chosen = self.filter.select(&found.topology)?;
        let mut snapshot = self.revise(found, &chosen, None, None)?;
        self.excuse_silence(&mut snapshot);
        Ok(snapshot)
    }

    /// Like [`complete`](Self::complete), but keeps what still holds of an earlier snapshot.
    pub(crate) fn revise(
        &self,
        mut found: Discovery,
        chosen: &Selection,
        reach: Option<&Reach>,
        revision: Option<&Revision>,
    ) -> Result<Snapshot, SweepError> {
        let (states, loss) = (std::mem::take(&mut found.states), found.loss);
        let mut snapshot = Snapshot::from(found);
        snapshot.set_taken(SystemTime::now());
        self.read_links(&mut snapshot, (&states, revision), loss)?;
        self.read_managers(&mut snapshot, &states, loss)?;
        self.read_partitions(&mut snapshot, chosen, (&states, revision), loss)?;
        self.read_routes(&mut snapshot, chosen, loss)?;

        let model = |node: Node| (node.vendor_id(), node.device_id());
        let (models, left_out): (Vec<_>, Vec<_>) =
            snapshot.topology().nodes().partition(|&it| chosen.has(it));
        let models: HashSet<_> = models.into_iter().map(model).collect();
        let left_out = left_out.into_iter();
        let left_out =
            Vec::from_iter(left_out.map(|it| Gap::new(it, Part::Facts, Cause::NotAsked)));
        let kept = |place: Place| {
            let old = revision?.unchanged(place, &states)?;
            Some((old, revision?.kept(old)))
        };
        if let Some(revision) = revision {
            snapshot.add(&[], |topology, record| {
                let mut gaps = Vec::new();
                for place in Place::all(topology) {
                    if let Some((old, kept)) = kept(place) {
                        record(place, &revision.carry((old, place), kept, &mut gaps));
                    }
                }
                Ok::<_, SweepError>(gaps)
            })?;
        }
        let but_firmware = ProbeSet::of(|probe| *probe != firmware::PROBE);
        let skipped = |place: Place| {
            let kept = || kept(place).map_or_else(ProbeSet::default, |it| it.1);
            match place {
                Place::Node(node) if chosen.has(node) => Some(kept()),
                Place::Port(port) if self.is_alone => chosen.has_port(port).then(kept),
                Place::Port(_) => place.touches(chosen).then(kept),
                Place::Node(node) => {
                    (!self.is_alone && models.contains(&model(node))).then(|| kept() | but_firmware)
                }
            }
        };
        let in_service = match self.client.gsi().ports()[0].check_routed() {
            Ok(()) => links::in_service(&snapshot),
            Err(_) => HashSet::default(),
        };
        let (cut_off, nowhere) = (self.cut_off(&snapshot), Reach::default());
        let prepare = |scheduler: &mut Scheduler, topology: &Topology| {
            scheduler.adjust(topology, |target, _, port| {
                if !in_service.contains(&port.id()) {
                    target.obstacle = Some(Cause::Inactive);
                } else if cut_off.contains(&port.id()) {
                    target.obstacle.get_or_insert(Cause::NoPath);
                }
            });
        };
        let pass = Pass {
            probes: self.routed_probes(),
            loss: Some(loss),
            reach: reach.or(in_service.is_empty().then_some(&nowhere)),
            prepare: &prepare,
        };
        self.read(&mut snapshot, pass, skipped)?;
        snapshot.add_gaps(left_out);
        let mut conditions = snapshot.conditions();
        conditions.loss = conditions.loss.max(loss.share(self.client.gsi()));
        snapshot.set_conditions(conditions);
        Ok(snapshot)
    }

    fn wants(&self, probe: &Probe) -> bool {
        self.probes.contains(&probe)
    }

    fn routed_probes(&self) -> Vec<&'static Probe> {
        self.probes
            .iter()
            .copied()
            .filter(|it| !it.is_directed)
            .collect()
    }

    fn may_send_smps(&self) -> bool {
        self.client.gsi().options().topology_source() == Via::Smp
    }

    /// Reads the `wanted` nodes and ports of a fabric that the client's port has just discovered, and
    /// keeps nothing: each reading goes to `each`, in the topology's order, until that breaks. It does
    /// not read the states of links, and does not use the filter.
    ///
    /// # Errors
    ///
    /// Only if the local port fails.
    pub fn stream(
        &self,
        topology: &Topology,
        mut wanted: impl FnMut(Place) -> bool,
        each: impl FnMut(Place, &Reading) -> ControlFlow<()>,
    ) -> Result<(), RequestError> {
        let pass = Pass::new(self.routed_probes());
        self.sweep(
            topology,
            pass,
            |it| wanted(it).then(ProbeSet::default),
            each,
        )
    }
}

impl fmt::Debug for Survey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut survey = f.debug_struct("Survey");
        survey.field("filter", &self.filter).finish_non_exhaustive()
    }
}
