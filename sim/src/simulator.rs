//! The handle of a running simulator.

use std::ffi::OsStr;
use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use madrigal_device::fork::ProcessBound;
use madrigal_device::{DeviceError, Port};
use madrigal_gsi::Agent;
use madrigal_probes::{Fact, Value};
use madrigal_wire::{Class, Counter};

use crate::command::{Chance, Command, NodeCommand, Processor, Span};
use crate::device::Connection;
use crate::protocol::{Request, shown};
use crate::server::{Lockstep, Multiplexer, ServerThread};
use crate::socket::Client;
use crate::{ControlError, SimulatedNode, SimulatorBuilder, StartError, Statistics, syntax};

type Controlled = Result<(), ControlError>;

pub(crate) enum Engine {
    Thread(ProcessBound<ServerThread>),
    Lockstep(Lockstep),
}

/// A simulated fabric. It runs as long as a clone of this, or a device opened on it, exists.
///
/// A `node` is anything that prints as a LID, a GUID or a description that only one node has.
/// A change has taken effect when its call returns.
///
/// ```
/// # use madrigal_sim::Simulator;
/// let fabric = Simulator::start("fat-tree:36")?;
/// let port = fabric.port_on("host00007 HCA-1")?;
/// assert_eq!(port.query()?.lid.0, 7);
/// fabric.link_down("leaf001", 7)?;
/// assert_eq!(port.query()?.state.to_string(), "Down");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, derive_more::Debug)]
#[debug("Simulator {{ .. }}")]
pub struct Simulator(Arc<(Engine, Vec<String>)>);

/// Starting, attaching and watching.
impl Simulator {
    /// Starts `source`, a topology file, a snapshot or a generator such as `fat-tree:HOSTS`, up
    /// and routed, on its own thread.
    ///
    /// # Errors
    /// The source cannot be read, has no nodes, or has more ports than a subnet has LIDs.
    pub fn start(source: impl AsRef<OsStr>) -> Result<Simulator, StartError> {
        Simulator::builder().start(source)
    }

    /// For a seed, virtual time, a blank fabric or a socket.
    pub fn builder() -> SimulatorBuilder {
        SimulatorBuilder::default()
    }

    pub(crate) fn new(engine: Engine, warnings: Vec<String>) -> Simulator {
        Simulator(Arc::new((engine, warnings)))
    }

    fn engine(&self) -> &Engine {
        &self.0.0
    }

    /// What was odd about the topology, such as nodes that cannot be reached.
    pub fn warnings(&self) -> &[String] {
        &self.0.1
    }

    /// Opens the default port: of the node that `MADRIGAL_NODE` names, else the one that the
    /// topology was captured from, else the first adapter's.
    ///
    /// # Errors
    /// The name does not lead to one node, or that node has been removed.
    pub fn port(&self) -> Result<Port, DeviceError> {
        self.driver().port()
    }

    /// Opens the port that has this LID or GUID, or else the node's first that is in use.
    ///
    /// # Errors
    /// The name does not lead to one node, or that node has been removed.
    pub fn port_on(&self, node: impl Display) -> Result<Port, DeviceError> {
        self.driver_on(node).port()
    }

    /// The default node, for a `Provider`.
    pub fn driver(&self) -> SimulatedNode {
        let simulator = self.clone();
        SimulatedNode::new(Arc::new(move || match simulator.engine() {
            Engine::Thread(thread) => Ok(Arc::new(thread.owned()?.connector.connect()?)),
            Engine::Lockstep(lockstep) => Ok(Arc::new(lockstep.connect())),
        }))
    }

    /// A node, for a `Provider`. It is looked up when it is used.
    pub fn driver_on(&self, node: impl Display) -> SimulatedNode {
        self.driver().named(node)
    }

    /// Puts `agent` on a node. It is asked after the agents added earlier, and before the
    /// built-in one. It runs inside the simulator, so it must neither block nor call into it.
    ///
    /// # Errors
    /// The name does not lead to one node, or the class is subnet management.
    pub fn add_agent(
        &self,
        node: impl Display,
        class: Class,
        agent: impl Agent + 'static,
    ) -> Controlled {
        let node = node.to_string();
        self.with(move |mux| mux.fabric.add_agent(&node, class, Box::new(agent)))?
    }

    /// What has happened to the datagrams so far.
    ///
    /// # Errors
    /// The caller is an agent inside the simulator.
    pub fn statistics(&self) -> Result<Statistics, ControlError> {
        Ok(self.with(|mux| mux.fabric.statistics)?)
    }

    /// The time since the start, on the fabric's clock.
    ///
    /// # Errors
    /// The caller is an agent inside the simulator.
    pub fn elapsed(&self) -> Result<Duration, ControlError> {
        Ok(self.with(|mux| mux.now())?)
    }

    /// Waits for `time` to pass on the fabric's clock, which on virtual time is no wait.
    pub fn sleep(&self, time: Duration) {
        match self.engine() {
            Engine::Thread(_) => std::thread::sleep(time),
            Engine::Lockstep(lockstep) => lockstep.pass(time),
        }
    }

    pub(crate) fn with<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Multiplexer) -> T + Send + 'static,
    ) -> Result<T, DeviceError> {
        match self.engine() {
            Engine::Thread(thread) => thread.owned()?.with(job),
            Engine::Lockstep(lockstep) => Ok(lockstep.with(job)),
        }
    }

    fn execute(&self, command: Command) -> Controlled {
        self.with(move |mux| mux.execute(&command))?.map(drop)
    }

    fn execute_on(&self, node: impl Display, command: NodeCommand) -> Controlled {
        self.execute(Command::Node(node.to_string(), command))
    }
}

/// Faults of the whole fabric. A probability is from 0 to 1, and a time at most an hour; zero
/// ends the fault.
///
/// # Errors
/// Each gives [`ControlError::Usage`] for a value out of range.
impl Simulator {
    /// Drops each request, and each response, with this probability.
    pub fn set_loss(&self, probability: f64) -> Controlled {
        self.execute(Command::Loss(Chance::new(probability)?))
    }

    /// Delivers each request, and each response, twice with this probability.
    pub fn set_duplication(&self, probability: f64) -> Controlled {
        self.execute(Command::Duplication(Chance::new(probability)?))
    }

    /// Holds each datagram back with this probability, for a random time up to `longest`.
    pub fn set_reordering(&self, probability: f64, longest: Duration) -> Controlled {
        self.execute(Command::Reordering(
            Chance::new(probability)?,
            Span::new(longest)?,
        ))
    }

    /// Makes every response, and so every round trip, this much later.
    pub fn set_delay(&self, delay: Duration) -> Controlled {
        self.execute(Command::Delay(Span::new(delay)?))
    }

    /// Answers each general-services request with busy, with this probability.
    pub fn set_busy(&self, probability: f64) -> Controlled {
        self.execute(Command::Busy(Chance::new(probability)?))
    }

    /// Makes each node serve one request at a time, taking `service_time` over it. A node that
    /// holds `depth` requests, the one being served included, drops further ones.
    pub fn set_processor(&self, service_time: Duration, depth: u32) -> Controlled {
        self.execute(Command::Processor(Processor::new(service_time, depth)?))
    }

    /// Moves the traffic counters as if the links were this busy on average, from 0 to 1. It is
    /// no fault, so [`heal`](Self::heal) leaves it.
    pub fn set_traffic(&self, load: f64) -> Controlled {
        self.execute(Command::Traffic(Chance::new(load)?))
    }

    /// Ends every fault, of nodes too, and puts back every cable and device.
    pub fn heal(&self) -> Controlled {
        self.execute(Command::Heal)
    }
}

/// Faults of one node.
///
/// # Errors
/// Each gives [`ControlError::Node`] if the name does not lead to one node, and
/// [`ControlError::Port`] if the node has no such port or cable.
impl Simulator {
    /// Pulls the cable at a port.
    pub fn link_down(&self, node: impl Display, port: u8) -> Controlled {
        self.execute_on(node, NodeCommand::LinkDown(port))
    }

    /// Puts the cable at a port back.
    pub fn link_up(&self, node: impl Display, port: u8) -> Controlled {
        self.execute_on(node, NodeCommand::LinkUp(port))
    }

    /// Sets one of a port's counters.
    pub fn set_counter(
        &self,
        node: impl Display,
        port: u8,
        counter: Counter,
        value: u64,
    ) -> Controlled {
        let fact = Fact::of_counter(counter);
        self.execute_on(node, NodeCommand::SetFact(port, fact, Value::Count(value)))
    }

    /// Makes a node ignore every request. A switch still forwards.
    pub fn silence(&self, node: impl Display) -> Controlled {
        self.execute_on(node, NodeCommand::Silence)
    }

    /// Makes a node ignore every request but those of subnet management.
    pub fn silence_services(&self, node: impl Display) -> Controlled {
        self.execute_on(node, NodeCommand::SilenceServices)
    }

    /// Answers the next `count` general-services requests to a node with busy.
    pub fn make_busy(&self, node: impl Display, count: u32) -> Controlled {
        self.execute_on(node, NodeCommand::Busy(count))
    }

    /// Redirects a node's general services, but for subnet administration, to QP 1 of `target`.
    /// If that is the node itself, it redirects to another queue pair and answers there.
    pub fn redirect(&self, node: impl Display, target: impl Display) -> Controlled {
        self.execute_on(node, NodeCommand::Redirect(target.to_string()))
    }

    /// Removes a node. Its links go down, and its clients fail with [`DeviceError::Removed`].
    pub fn remove_device(&self, node: impl Display) -> Controlled {
        self.execute_on(node, NodeCommand::Remove)
    }

    /// Ends a node's silence, busyness, redirection and removal.
    pub fn restore(&self, node: impl Display) -> Controlled {
        self.execute_on(node, NodeCommand::Restore)
    }
}

/// The same by the words of `madrigal sim ctl`.
impl Simulator {
    /// Carries out a command, such as `["loss", "5"]`, and gives what it prints.
    ///
    /// # Errors
    /// The words are not a command, or name a node or port that the fabric lacks.
    pub fn control(&self, words: &[impl AsRef<str>]) -> Result<String, ControlError> {
        let command = syntax::parse(words)?;
        self.with(move |mux| mux.execute(&command))?
    }

    /// Carries out a command on the simulator that serves `socket`.
    ///
    /// # Errors
    /// As [`control`](Self::control), or no simulator of this release listens there.
    pub fn control_at(
        socket: impl AsRef<Path>,
        words: &[impl AsRef<str>],
    ) -> Result<String, ControlError> {
        syntax::parse(words)?;
        let words = words.iter().map(|word| word.as_ref().into()).collect();
        let client: &dyn Connection = &Client::connect(socket.as_ref())?;
        let printed: String = client.call(Request::Command(words))?;
        Ok(Vec::from_iter(printed.split('\n').map(shown)).join("\n"))
    }

    /// A line of help for each command.
    pub fn verbs() -> String {
        syntax::help()
    }
}
