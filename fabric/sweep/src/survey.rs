//! Taking a snapshot of a live fabric.

use std::fmt;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::SystemTime;

use foldhash::HashSet;
use madrigal_gsi::{Client, RequestError};
use madrigal_probes::{Cause, Fact, Model, Probe};
use madrigal_snapshot::{Filter, Gap, Part, Place, Snapshot};
use madrigal_topology::{Port, PortId, Topology};
use madrigal_wire::PortState;

use crate::discovery::discover_observed;
use crate::progress::Observer;
use crate::scheduler::{Reading, Scheduler};
use crate::{Discovery, Progress, Stage, SweepError};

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
}

impl Survey {
    /// A survey of every fact of every node, through `client`.
    pub fn new(client: &Client) -> Survey {
        Survey {
            client: client.clone(),
            filter: Filter::default(),
            probes: Probe::all().collect(),
            observer: Observer::default(),
        }
    }

    /// Reads only what is needed to judge the nodes that pass `filter`: both ends of their cables, and
    /// the other nodes of their models. Every node is still discovered, with the states of its links.
    #[must_use]
    pub fn filter(mut self, filter: Filter) -> Survey {
        self.filter = filter;
        self
    }

    /// Reads only the `wanted` facts, their totals, and those that come in the same answers.
    #[must_use]
    pub fn facts(mut self, wanted: impl Fn(&Fact) -> bool) -> Survey {
        let totals = Fact::all()
            .filter(|it| wanted(it))
            .flat_map(|it| it.part_of);
        let totals = Vec::from_iter(totals.copied().map(Fact::of_counter));
        let is_needed = |fact| wanted(fact) || totals.contains(&fact);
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
        self.client.gsi().ports()[0].check_directed()?;
        let found = discover_observed(&self.client, self.observer.clone());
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
        let mut snapshot = Snapshot::from(found);
        let chosen = self.filter.select(snapshot.topology())?;
        let (directed, routed) = self.probes.iter().partition(|probe| probe.is_directed);

        // An adapter's port is reached only through its own cable.
        let has_route = |it: Place| it.node().is_switch() || it.port().is_none_or(Port::has_link);
        self.read(&mut snapshot, Stage::Links, directed, None, has_route)?;

        let (models, left_out): (Vec<_>, Vec<_>) =
            snapshot.topology().nodes().partition(|&it| chosen.has(it));
        let models: HashSet<Model> = models.into_iter().map(Model::from).collect();
        let left_out = left_out.into_iter();
        let left_out =
            Vec::from_iter(left_out.map(|it| Gap::new(it, Part::Facts, Cause::NotAsked)));
        let is_wanted = |place: Place| match place {
            Place::Node(node) => models.contains(&node.into()),
            Place::Port(_) => place.touches(&chosen),
        };
        let in_service = match self.client.gsi().ports()[0].check_routed() {
            Ok(()) => in_service(&snapshot),
            Err(_) => HashSet::default(),
        };
        self.read(
            &mut snapshot,
            Stage::Facts,
            routed,
            Some(&in_service),
            is_wanted,
        )?;
        snapshot.add_gaps(left_out);
        Ok(snapshot)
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
        wanted: impl FnMut(Place) -> bool,
        each: impl FnMut(Place, &Reading) -> ControlFlow<()>,
    ) -> Result<(), RequestError> {
        let routed = self.probes.iter().copied().filter(|it| !it.is_directed);
        self.sweep(topology, Stage::Facts, routed.collect(), None, wanted, each)
    }

    fn read(
        &self,
        snapshot: &mut Snapshot,
        stage: Stage,
        probes: Vec<&'static Probe>,
        in_service: Option<&HashSet<PortId>>,
        wanted: impl FnMut(Place) -> bool,
    ) -> Result<(), SweepError> {
        let added = snapshot.add(&probes.clone(), |topology, record| {
            let mut gaps = Vec::new();
            self.sweep(
                topology,
                stage,
                probes,
                in_service,
                wanted,
                |place, reading| {
                    record(place, &reading.facts);
                    let failures = reading.failures.iter();
                    gaps.extend(
                        failures.map(|(probe, error)| Gap::new(place, *probe, error.cause())),
                    );
                    ControlFlow::Continue(())
                },
            )?;
            Ok(gaps)
        });
        added.map_err(SweepError::Request)
    }

    fn sweep(
        &self,
        topology: &Topology,
        stage: Stage,
        probes: Vec<&'static Probe>,
        in_service: Option<&HashSet<PortId>>,
        wanted: impl FnMut(Place) -> bool,
        mut each: impl FnMut(Place, &Reading) -> ControlFlow<()>,
    ) -> Result<(), RequestError> {
        let Some(origin) = topology.origin() else {
            return Ok(());
        };
        let mut scheduler = Scheduler::of_places(topology, origin.id(), true, probes, wanted);
        if let Some(in_service) = in_service {
            scheduler.adjust(topology, |target, port| {
                if !in_service.contains(&port.id()) {
                    target.obstacle = Some(Cause::Inactive);
                }
            });
        }
        let (total, mut reported) = (Some(scheduler.len()), 0);
        self.observer.report(stage, 0, total);
        scheduler.run_once(&self.client, topology, |place, reading, done| {
            if std::mem::replace(&mut reported, done) != done {
                self.observer.report(stage, done, total);
            }
            each(place, reading)
        })
    }
}

impl fmt::Debug for Survey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut survey = f.debug_struct("Survey");
        survey.field("filter", &self.filter).finish_non_exhaustive()
    }
}

/// The end ports that general services reach: those joined to the origin by Active links.
fn in_service(snapshot: &Snapshot) -> HashSet<PortId> {
    let is_active = |port: Port| {
        let link = snapshot.facts(port).link();
        link.is_none_or(|link| link.state == PortState::Active)
    };
    let mut frontier = Vec::from_iter(snapshot.topology().origin());
    let mut reached: HashSet<_> = frontier.iter().map(|port| port.id()).collect();
    while let Some(port) = frontier.pop() {
        let exits = port.node().ports();
        for exit in exits.filter(|&exit| exit.end_port().id() == port.id() && is_active(exit)) {
            let next = exit.peer().filter(|&peer| is_active(peer));
            let next = next.map(Port::end_port);
            frontier.extend(next.filter(|next| reached.insert(next.id())));
        }
    }
    reached
}
