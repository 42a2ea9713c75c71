//! Taking a snapshot of a live fabric.

use std::fmt;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::SystemTime;

use foldhash::HashSet;
use madrigal_gsi::{Client, RequestError, Via};
use madrigal_probes::probes::firmware;
use madrigal_probes::probes::link::{self, needs_vendor_attribute};
use madrigal_probes::{Cause, Fact, Facts, Probe, ProbeSet};
use madrigal_snapshot::{Filter, Gap, Part, Place, Selection, Snapshot};
use madrigal_topology::{Node, Port, PortId, Topology};
use madrigal_wire::PortState;

use crate::discovery::{PortStates, Search};
use crate::loss::Loss;
use crate::progress::Observer;
use crate::reach::Reach;
use crate::revision::Revision;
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
        self.revise(found, &chosen, None, None)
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
        let (directed, routed) = self.probes.iter().partition(|probe| probe.is_directed);
        self.read_links(&mut snapshot, directed, (&states, revision), loss)?;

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
            Ok(()) => in_service(&snapshot),
            Err(_) => HashSet::default(),
        };
        let pass = Pass {
            stage: Stage::Facts,
            probes: routed,
            in_service: Some(&in_service),
            loss: Some(loss),
            reach,
        };
        self.read(&mut snapshot, pass, skipped)?;
        snapshot.add_gaps(left_out);
        let mut conditions = snapshot.conditions();
        conditions.loss = conditions.loss.max(loss.share(self.client.gsi()));
        snapshot.set_conditions(conditions);
        Ok(snapshot)
    }

    /// Discovery has seen the states of nearly all links, and only the others are asked.
    fn read_links(
        &self,
        snapshot: &mut Snapshot,
        probes: Vec<&'static Probe>,
        (states, revision): (&PortStates, Option<&Revision>),
        loss: Loss,
    ) -> Result<(), SweepError> {
        if probes.is_empty() {
            return Ok(());
        }
        let options = self.client.gsi().options();
        let may_ask = options.topology_source() == Via::Smp;
        let lacks_fdr10 = |port: Port| {
            options.allows_vendor_smps() && needs_vendor_attribute(&port.into(), port.node().into())
        };
        let earlier = |port: Port| {
            let old = revision?.unchanged(port.into(), states)?;
            revision?.earlier.facts(old).link()
        };
        // An adapter's port is reached only through its own cable.
        let is_lacking = |port: Port| match states.link(port) {
            Some(_) => may_ask && lacks_fdr10(port) && earlier(port).is_none(),
            None => port.node().is_switch() || port.has_link(),
        };
        snapshot.add(&[], |topology, record| {
            let (mut facts, mut gaps) = (Facts::default(), Vec::new());
            for port in topology.nodes().flat_map(|node| node.ports()) {
                match (states.link(port), is_lacking(port)) {
                    (Some(link), false) => {
                        facts.set_link(
                            lacks_fdr10(port)
                                .then(|| earlier(port))
                                .flatten()
                                .unwrap_or(link),
                        );
                        record(Place::Port(port), &facts);
                    }
                    (_, true) if !may_ask => {
                        gaps.push(Gap::new(port, &link::PROBE, Cause::NotAsked))
                    }
                    _ => {}
                }
            }
            Ok::<_, SweepError>(gaps)
        })?;
        let pass = Pass {
            stage: Stage::Links,
            probes,
            in_service: None,
            loss: Some(loss),
            reach: None,
        };
        self.read(snapshot, pass, |place| {
            (may_ask && place.port().is_some_and(is_lacking)).then(ProbeSet::default)
        })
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
        let routed = self.probes.iter().copied().filter(|it| !it.is_directed);
        let pass = Pass {
            stage: Stage::Facts,
            probes: routed.collect(),
            in_service: None,
            loss: None,
            reach: None,
        };
        self.sweep(
            topology,
            pass,
            |it| wanted(it).then(ProbeSet::default),
            each,
        )
    }

    fn read(
        &self,
        snapshot: &mut Snapshot,
        pass: Pass,
        wanted: impl FnMut(Place) -> Option<ProbeSet>,
    ) -> Result<(), SweepError> {
        let added = snapshot.add(&pass.probes.clone(), |topology, record| {
            let mut gaps = Vec::new();
            self.sweep(topology, pass, wanted, |place, reading| {
                record(place, &reading.facts);
                let failures = reading.failures.iter();
                gaps.extend(failures.map(|(probe, error)| Gap::new(place, *probe, error.cause())));
                ControlFlow::Continue(())
            })?;
            Ok(gaps)
        });
        added.map_err(SweepError::Request)
    }

    fn sweep(
        &self,
        topology: &Topology,
        pass: Pass,
        wanted: impl FnMut(Place) -> Option<ProbeSet>,
        mut each: impl FnMut(Place, &Reading) -> ControlFlow<()>,
    ) -> Result<(), RequestError> {
        let Some(origin) = topology.origin() else {
            return Ok(());
        };
        let (stage, origin) = (pass.stage, origin.id());
        let is_in_service = pass.in_service.is_none_or(|it| !it.is_empty());
        let reach = match stage == Stage::Facts && is_in_service && !pass.probes.is_empty() {
            true => (pass.reach.cloned())
                .unwrap_or_else(|| Reach::learn(&self.client, topology, origin)),
            false => Reach::default(),
        };
        let mut scheduler =
            Scheduler::of_places(topology, (origin, &reach), true, pass.probes, wanted);
        pass.loss
            .into_iter()
            .for_each(|loss| scheduler.set_loss(loss));
        if let Some(in_service) = pass.in_service {
            scheduler.adjust(topology, |target, port| {
                if !in_service.contains(&port.id()) {
                    target.obstacle = Some(Cause::Inactive);
                }
            });
        }
        scheduler.yields = self.is_in_background;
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

/// One run of the scheduler.
struct Pass<'a> {
    stage: Stage,
    probes: Vec<&'static Probe>,
    /// The end ports that general services reach, if that is known.
    in_service: Option<&'a HashSet<PortId>>,
    loss: Option<Loss>,
    /// Which ports the partition reaches, if that is known.
    reach: Option<&'a Reach>,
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
    let mut frontier = Vec::from_iter(
        snapshot
            .topology()
            .origin()
            .into_iter()
            .flat_map(Port::planes),
    );
    let mut reached: HashSet<_> = frontier.iter().map(|port| port.id()).collect();
    let own = frontier.first().map(|port| port.node().id());
    while let Some(port) = frontier.pop() {
        // An aggregated port answers for all its planes, but passes nothing from one to another.
        reached.extend(port.planes().map(Port::id));
        let exits = port
            .node()
            .ports()
            .filter(|it| it.node().is_switch() || Some(it.node().id()) == own);
        for exit in exits.filter(|&exit| exit.end_port().id() == port.id() && is_active(exit)) {
            let next = exit.peer().filter(|&peer| is_active(peer));
            let next = next.map(Port::end_port);
            frontier.extend(next.filter(|next| reached.insert(next.id())));
        }
    }
    reached
}
