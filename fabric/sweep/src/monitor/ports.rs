//! The ports to watch: those that have a link, and those that had one.

use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashSet;
use madrigal_probes::{Cause, Period, Probe, Rate, Subject};
use madrigal_topology::{Node, Port, PortId, Topology};
use madrigal_wire::{Guid, Lid, LinkSpeed, LinkWidth, NodeType};

use crate::reach::Reach;
use crate::scheduler::{Scheduler, Target, Targets};
use crate::{Problem, ProblemKind};

/// A fabric that keeps inventing nodes must not fill the memory with ports that have gone.
const MAX_REMEMBERED: usize = 262_144;

/// One end of a cable.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct End {
    /// Its node's GUID.
    pub guid: Guid,
    /// The port's number.
    pub port: u8,
    /// Its node's name, safe for a terminal.
    pub name: Arc<str>,
    /// Its node's type.
    pub node_type: NodeType,
}

impl End {
    /// What tells a port from all others, whatever its LID or name.
    pub fn key(&self) -> (Guid, u8) {
        (self.guid, self.port)
    }
}

/// The state of a port's link at the last discovery.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum LinkState {
    /// It has a link.
    Up,
    /// It has none.
    Down,
}

/// A port that is watched. Without a link, it is described as it last was.
#[derive(Clone, Debug, PartialEq)]
pub struct WatchedPort {
    /// Which port it is.
    pub end: End,
    /// The other end of its cable, unless that has never said who it is.
    pub peer: Option<End>,
    /// Whether its link is up, unless neither end could be asked.
    pub link: Option<LinkState>,
    /// The link's width.
    pub width: LinkWidth,
    /// The link's speed.
    pub speed: LinkSpeed,
    /// The ports of a switch share it.
    pub(super) target: Arc<Target>,
    /// Few ports have it, so it takes little room in the others.
    pub(super) missing_since: Option<Box<Instant>>,
}

impl WatchedPort {
    /// The LID that it is asked by.
    pub fn lid(&self) -> Lid {
        self.target.lid
    }

    /// The bytes a second that the link carries each way.
    pub fn capacity(&self) -> Option<f64> {
        self.speed.data_rate(self.width).map(|bytes| bytes as f64)
    }
}

/// The ports that a monitor watches, as a slice in the order of their [keys](End::key).
#[derive(Debug, Default)]
pub struct WatchedPorts {
    pub(super) ports: Vec<WatchedPort>,
    /// The discovery that they are from, in which second routes are looked for.
    pub(super) topology: Topology,
    pub(super) reach: Reach,
}

impl std::ops::Deref for WatchedPorts {
    type Target = [WatchedPort];

    fn deref(&self) -> &[WatchedPort] {
        &self.ports
    }
}

impl WatchedPorts {
    /// The place of the port that has this [key](End::key).
    pub fn position(&self, key: (Guid, u8)) -> Option<usize> {
        self.binary_search_by_key(&key, |it| it.end.key()).ok()
    }

    /// The list after a discovery. A port that is watched stays so, `wanted` or not, until its cable
    /// leads elsewhere or it has been missing for longer than `memory`.
    pub(super) fn revised(
        &self,
        (topology, reach): (Topology, Reach),
        problems: &[Problem],
        wanted: impl Fn(Port) -> bool,
        memory: Duration,
    ) -> WatchedPorts {
        let found = Found::new(&topology, &reach, problems, self);
        let mut ports = Vec::with_capacity(2 * topology.link_count());
        for node in topology.nodes() {
            for port in node.ports().filter(|port| port.has_link()) {
                let old = self.position((node.guid(), port.number()));
                if wanted(port) || old.is_some() {
                    ports.push(found.linked(port, old.map(|it| &self[it])));
                }
            }
        }
        let missing = self.iter().filter_map(|old| found.missing(old));
        let is_recent = |it: &WatchedPort| {
            it.missing_since
                .as_ref()
                .is_none_or(|at| at.elapsed() <= memory)
        };
        ports.extend(missing.filter(is_recent).take(MAX_REMEMBERED));
        ports.sort_unstable_by_key(|port| port.end.key());
        drop(found);
        WatchedPorts {
            ports,
            topology,
            reach,
        }
    }

    /// A scheduler whose subjects are these ports, in their order.
    pub(super) fn scheduler(&self) -> Scheduler {
        let probes = Probe::all().filter(|it| it.period == Period::Always && !it.is_directed);
        let mut scheduler = Scheduler::new(probes.collect(), origin(&self.topology), &self.reach);
        scheduler.check_on_demand();
        for ports in self.chunk_by(|a, b| a.target == b.target) {
            let subjects = ports.iter().map(|it| {
                let (width, speed) = (it.width, it.speed);
                Subject::port(it.target.model, it.end.port, Some(Rate { width, speed }))
            });
            scheduler.add(subjects, || Target::clone(&ports[0].target));
        }
        scheduler
    }
}

fn origin(topology: &Topology) -> PortId {
    topology.origin().map_or(PortId::from_index(0), Port::id)
}

/// What a discovery says of one port.
#[derive(Clone, Copy, PartialEq)]
enum Seen {
    Cabled,
    /// It has a link to something that did not say who it is.
    Linked,
    Down,
    Unseen,
}

/// One discovery, with the gaps in it.
struct Found<'a> {
    topology: &'a Topology,
    /// By node: its name, or the one it had if it gave none this time.
    names: Vec<Arc<str>>,
    /// By port, for the end ports.
    targets: Vec<Option<Arc<Target>>>,
    /// The ports, and with no number the whole nodes, that did not answer.
    gaps: HashSet<(Guid, Option<u8>)>,
    is_cut_short: bool,
    now: Instant,
}

impl<'a> Found<'a> {
    fn new(
        topology: &'a Topology,
        reach: &Reach,
        problems: &[Problem],
        old: &WatchedPorts,
    ) -> Self {
        let name = |node: Node| {
            let first = old.partition_point(|it| it.end.guid < node.guid());
            let old = old.get(first).map(|port| &port.end);
            match (node.description(), old.filter(|it| it.guid == node.guid())) {
                (new, Some(old)) if new.is_empty() || *new == *old.name => Arc::clone(&old.name),
                (new, _) => new.into(),
            }
        };
        let gaps = problems.iter().filter_map(|problem| match &problem.kind {
            ProblemKind::Unanswered(error) if problem.port.is_some() || error.is_silence() => {
                Some((problem.node, problem.port))
            }
            ProblemKind::Unexamined(_) => Some((problem.node, problem.port)),
            _ => None,
        });
        let is_limit = |problem: &Problem| matches!(problem.kind, ProblemKind::TooLarge(_));
        let mut targets = vec![None; topology.port_slots()];
        if topology.origin().is_some() {
            let maker = Targets::new(topology, origin(topology), reach);
            let has_target = |port: &Port| port.node().is_switch() || port.has_link();
            for port in topology.nodes().flat_map(Node::ports).filter(has_target) {
                let slot = &mut targets[port.end_port().id().index()];
                slot.get_or_insert_with(|| Arc::new(maker.of(port)));
            }
        }
        Found {
            topology,
            names: topology.nodes().map(name).collect(),
            targets,
            gaps: gaps.collect(),
            is_cut_short: problems.iter().any(is_limit),
            now: Instant::now(),
        }
    }

    fn end(&self, port: Port) -> End {
        let node = port.node();
        End {
            guid: node.guid(),
            port: port.number(),
            name: Arc::clone(&self.names[node.id().index()]),
            node_type: node.node_type(),
        }
    }

    fn find(&self, end: &End) -> Option<Port<'a>> {
        self.topology.node_by_guid(end.guid)?.port(end.port)
    }

    fn has_gap(&self, port: Port) -> bool {
        let has = |number| self.gaps.contains(&(port.node().guid(), number));
        self.is_cut_short || has(None) || has(Some(port.number()))
    }

    fn look_at(&self, end: &End) -> Seen {
        match self.find(end) {
            Some(port) if port.is_cabled() => Seen::Cabled,
            Some(port) if port.has_link() => Seen::Linked,
            // An adapter's port is asked only through its own cable.
            Some(port) if port.node().is_switch() && !self.has_gap(port) => Seen::Down,
            _ => Seen::Unseen,
        }
    }

    /// What answers for `port`, if it has a link or is a switch's. Where its LID was not learnt, the
    /// `old` one will do, since each sweep checks who has it.
    fn target(&self, port: Port, old: Option<&WatchedPort>) -> Arc<Target> {
        let port = port.end_port();
        let new = self.targets[port.id().index()].clone();
        let new = new.expect("each switch and linked port has one");
        match old {
            Some(old) if !new.lid.is_unicast() && self.has_gap(port) => {
                self.with_lid(&new, old.lid())
            }
            _ => new,
        }
    }

    fn with_lid(&self, target: &Target, lid: Lid) -> Arc<Target> {
        let is_taken = self.topology.port_by_lid(lid).map(|_| Cause::Moved);
        Arc::new(Target {
            lid,
            obstacle: (!lid.is_unicast()).then_some(Cause::NoLid).or(is_taken),
            ..target.clone()
        })
    }

    fn linked(&self, port: Port, old: Option<&WatchedPort>) -> WatchedPort {
        let old_peer = || old?.peer.clone();
        let silent_peer = || old_peer().filter(|peer| self.look_at(peer) != Seen::Cabled);
        let (width, speed) = match old {
            Some(old) if port.speed() == LinkSpeed::Unknown => (old.width, old.speed),
            _ => (port.width(), port.speed()),
        };
        WatchedPort {
            end: self.end(port),
            peer: port.peer().map(|peer| self.end(peer)).or_else(silent_peer),
            link: Some(LinkState::Up),
            width,
            speed,
            target: self.target(port, old),
            missing_since: None,
        }
    }

    /// What has become of `old`, if it was not found with a link and its cable is still its own.
    fn missing(&self, old: &WatchedPort) -> Option<WatchedPort> {
        let here = self.look_at(&old.end);
        if matches!(here, Seen::Cabled | Seen::Linked) {
            return None;
        }
        let there = old.peer.as_ref().map(|peer| self.look_at(peer));
        let link = match (here, there) {
            (_, Some(Seen::Cabled)) => return None,
            (Seen::Down, _) | (_, Some(Seen::Down)) => Some(LinkState::Down),
            (_, Some(Seen::Linked)) => Some(LinkState::Up),
            _ => None,
        };
        let of_switch = self.find(&old.end).filter(|it| it.node().is_switch());
        let target = match (of_switch, link) {
            (Some(port), _) => self.target(port, Some(old)),
            (None, Some(LinkState::Down)) if !old.target.model.is_switch => Arc::new(Target {
                obstacle: Some(Cause::LinkDown),
                ..Target::clone(&old.target)
            }),
            // Its old route may still lead to it, as through a switch that is silent itself.
            (None, _) => self.with_lid(&old.target, old.lid()),
        };
        let is_missing = link != Some(LinkState::Up);
        Some(WatchedPort {
            link,
            target,
            missing_since: is_missing.then(|| old.missing_since.clone().unwrap_or(self.now.into())),
            ..old.clone()
        })
    }
}
