//! The choices made before a simulator starts.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use madrigal_snapshot::Snapshot;
use madrigal_topology::{LoadError, Node, Port, Topology, TopologyBuilder};
use madrigal_wire::{LinkSpeed, LinkWidth};

use crate::command::{Chance, Command, Processor};
use crate::fabric::{Fabric, with_stand_ins};
use crate::server::{Clock, Lockstep, Multiplexer, ServerThread};
use crate::simulator::Engine;
use crate::subnet::Subnet;
use crate::{Scenario, Simulator, StartError};

/// The most ports whose new LID gets a warning of its own.
const CLASHES_LISTED: usize = 8;

/// Sets up a [`Simulator`].
///
/// ```
/// let builder = madrigal_sim::Simulator::builder().virtual_time().seed(7);
/// let fabric = builder.traffic(0.3).start("fat-tree:36")?;
/// # Ok::<(), madrigal_sim::StartError>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct SimulatorBuilder {
    seed: u64,
    blank: bool,
    virtual_time: bool,
    processor: Option<(Duration, u32)>,
    traffic: f64,
    scenario: Scenario,
    socket: Option<PathBuf>,
}

impl SimulatorBuilder {
    /// The seed of the random faults and of the traffic. The default is 0.
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = seed;
        self
    }

    /// Starts as after power-on, for a subnet manager to bring up: no LIDs, no routes, and
    /// every link in Initialize.
    pub fn blank(mut self) -> Self {
        self.blank = true;
        self
    }

    /// As [`Simulator::set_processor`], but in force before the first client can attach.
    pub fn processor(mut self, service_time: Duration, depth: u32) -> Self {
        self.processor = Some((service_time, depth));
        self
    }

    /// As [`Simulator::set_traffic`], from the start.
    pub fn traffic(mut self, load: f64) -> Self {
        self.traffic = load;
        self
    }

    /// Plays `scenario`. The start fails if a step names a node or port that the fabric lacks.
    pub fn scenario(mut self, scenario: Scenario) -> Self {
        self.scenario = scenario;
        self
    }

    /// Runs the fabric inside its clients' calls, on a clock that jumps ahead whenever they
    /// wait. Timeouts then cost no real time, and a run on one thread repeats exactly.
    pub fn virtual_time(mut self) -> Self {
        self.virtual_time = true;
        self
    }

    /// Also serves other processes, at a unix socket that only its owner can use. A socket
    /// that a killed simulator left there is replaced; anything else there is an error.
    pub fn socket(mut self, path: impl Into<PathBuf>) -> Self {
        self.socket = Some(path.into());
        self
    }

    /// Starts on `source`: the path of a topology file or a snapshot, or a generator such as
    /// `fat-tree:HOSTS`.
    ///
    /// # Errors
    /// The source cannot be read, or as [`start_topology`](Self::start_topology).
    pub fn start(self, source: impl AsRef<OsStr>) -> Result<Simulator, StartError> {
        let snapshot = Snapshot::load(&source)?;
        if snapshot.is_plan() {
            let warnings = Vec::from_iter(snapshot.warnings().iter().map(ToString::to_string));
            return self.launch(snapshot.into_topology(), None, warnings);
        }
        let topology = with_stand_ins(&snapshot)
            .map_err(|error| LoadError::new(source.as_ref().as_ref(), 0, error.to_string()))?;
        self.launch(topology, Some(&snapshot), Vec::new())
    }

    /// Starts on a topology that is already in memory.
    ///
    /// # Errors
    /// The fabric is empty or too large, a setting does not fit it, or the socket cannot be made.
    pub fn start_topology(self, topology: Topology) -> Result<Simulator, StartError> {
        self.launch(topology, None, Vec::new())
    }

    fn launch(
        self,
        mut topology: Topology,
        snapshot: Option<&Snapshot>,
        mut warnings: Vec<String>,
    ) -> Result<Simulator, StartError> {
        if topology.node_count() == 0 {
            return Err(StartError::Empty);
        }
        if snapshot.is_none() {
            topology = with_rates(topology);
        }
        let subnet = if self.blank {
            Subnet::blank(topology)
        } else {
            warnings.extend(assign_lids(&mut topology)?);
            Subnet::configured(topology)
        };
        let mut fabric = Fabric::new(subnet, self.seed);
        if let Some(snapshot) = snapshot {
            // The ports that shared a LID go back to sharing it.
            warnings.clear();
            fabric.replay(snapshot);
        }
        if let Some((service_time, depth)) = self.processor {
            fabric.execute(&Command::Processor(Processor::new(service_time, depth)?))?;
        }
        fabric.execute(&Command::Traffic(Chance::new(self.traffic)?))?;
        fabric.play(self.scenario)?;
        let engine = match (self.virtual_time, self.socket.as_deref()) {
            (true, Some(_)) => return Err(StartError::VirtualTimeWithSocket),
            (true, None) => {
                Engine::Lockstep(Lockstep::new(Multiplexer::new(fabric, Clock::Virtual)))
            }
            (false, socket) => {
                let mux = Multiplexer::new(fabric, Clock::Real(Instant::now()));
                Engine::Thread(ServerThread::start(mux, socket)?)
            }
        };
        Ok(Simulator::new(engine, warnings))
    }
}

/// A link whose rate the file does not state runs at 4xSDR, as in ibsim.
fn with_rates(topology: Topology) -> Topology {
    let is_unstated =
        |it: &Port| (it.width(), it.speed()) == (LinkWidth::Unknown(0), LinkSpeed::Unknown);
    let unstated = Vec::from_iter(
        topology
            .nodes()
            .flat_map(Node::cabled_ports)
            .filter(is_unstated)
            .map(Port::id),
    );
    if unstated.is_empty() {
        return topology;
    }
    let mut builder = TopologyBuilder::resume(topology);
    for port in unstated {
        builder.set_rate(port, LinkWidth::X4, LinkSpeed::Sdr);
    }
    builder.finish()
}

/// Gives every port a LID of its own, and warns of those that had another port's or none.
fn assign_lids(topology: &mut Topology) -> Result<Vec<String>, StartError> {
    let changes = topology.assign_lids()?;
    let mut clashes = changes.iter().filter(|change| change.old.is_unicast());
    let listed = clashes.by_ref().take(CLASHES_LISTED).map(|change| {
        let port = topology.port(change.port);
        format!(
            "{port} cannot keep LID {}, and gets LID {}",
            change.old, change.new
        )
    });
    let mut warnings: Vec<_> = listed.collect();
    if let more @ 1.. = clashes.count() {
        warnings.push(format!("{more} more ports get a new LID"));
    }
    let mut lacking = changes.iter().filter(|change| !change.old.is_unicast());
    if let Some(first) = lacking.next() {
        let others = Some(lacking.count())
            .filter(|&it| it != 0)
            .map(|it| format!(", and so do {it} more ports"));
        warnings.push(format!(
            "{} has no LID, and gets an invented one{}",
            topology.port(first.port),
            others.unwrap_or_default()
        ));
    }
    Ok(warnings)
}
