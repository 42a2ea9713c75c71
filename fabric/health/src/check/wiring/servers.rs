//! Servers whose adapters are crossed or too few.

use std::collections::BTreeMap;

use foldhash::HashMap;
use madrigal_topology::{Node, NodeId, Port, Topology};

use super::{hides_peer, majority, name};
use crate::{Finding, Kind};

/// One of a server's cables: its adapter, by index or else by name, and the port on that.
type Slot<'a> = (Result<u32, &'a str>, u8);
/// The leaf of each of a server's cables.
type Pattern<'a> = BTreeMap<Slot<'a>, NodeId>;

struct Server<'a> {
    name: &'a str,
    ports: BTreeMap<Slot<'a>, Port<'a>>,
    pattern: Pattern<'a>,
}

/// One server, which stands for so many that are like it.
type Model<'s, 'a> = (&'s Server<'a>, usize);

/// What most servers have, on each leaf and among those whose names differ only in their digits.
struct Customs<'s, 'a> {
    topology: &'a Topology,
    on_leaf: HashMap<NodeId, Vec<&'s Server<'a>>>,
    patterns: HashMap<NodeId, Model<'s, 'a>>,
    slots_on_leaf: HashMap<NodeId, Model<'s, 'a>>,
    slots_of_series: HashMap<String, Model<'s, 'a>>,
}

pub(super) fn examine(topology: &Topology) -> Vec<Finding> {
    let servers = servers(topology);
    let customs = Customs::new(topology, &servers);
    let examine = |server| {
        customs
            .crossed(server)
            .into_iter()
            .chain(customs.short(server))
    };
    servers.iter().flat_map(examine).collect()
}

/// The hosts with several cables. A name that two hosts share is no server's.
fn servers(topology: &Topology) -> Vec<Server<'_>> {
    let mut cables = Vec::new();
    for adapter in topology.nodes().filter(|it| it.is_host()) {
        let Some(name) = adapter.short_name() else {
            continue;
        };
        for port in adapter.cabled_ports() {
            // The planes of one port are one cable.
            let is_first = port.planes().find(|it| it.is_cabled()).map(Port::id) == Some(port.id());
            let number = port.planes().map(Port::number).min().unwrap_or(0);
            let leaf = port
                .peer()
                .map(Port::node)
                .filter(|it| it.is_switch() && is_first);
            let slot = (name.adapter_index().ok_or(name.part), number);
            cables.extend(leaf.map(|leaf| (name.system, slot, port, leaf.id())));
        }
    }
    cables.sort_by_key(|&(host, ..)| host);
    let hosts = cables.chunk_by(|a, b| a.0 == b.0).filter(|it| it.len() > 1);
    let servers = hosts.filter_map(|cables| {
        let server = Server {
            name: cables[0].0,
            ports: cables
                .iter()
                .map(|&(_, slot, port, _)| (slot, port))
                .collect(),
            pattern: cables
                .iter()
                .map(|&(_, slot, _, leaf)| (slot, leaf))
                .collect(),
        };
        (server.ports.len() == cables.len()).then_some(server)
    });
    servers.collect()
}

impl<'a> Server<'a> {
    fn slots(&self) -> Vec<Slot<'a>> {
        self.pattern.keys().copied().collect()
    }

    fn leaves(&self) -> Vec<NodeId> {
        let mut leaves = Vec::from_iter(self.pattern.values().copied());
        leaves.sort();
        leaves.dedup();
        leaves
    }

    fn series(&self) -> String {
        self.name.replace(|it: char| it.is_ascii_digit(), "")
    }

    /// Whether it has most of the cables of `model`, and no other. One with half is of another kind.
    fn is_like(&self, model: &Server) -> bool {
        2 * self.pattern.len() > model.pattern.len()
            && self.pattern.keys().all(|it| model.pattern.contains_key(it))
    }

    fn cable_name(&self, slot: &Slot) -> String {
        let port = self.ports.iter().find(|it| it.0 == slot).map(|it| *it.1);
        let adapter = port
            .and_then(|it| it.node().short_name())
            .map_or("", |it| it.part);
        match (adapter, slot.1) {
            ("", number) => format!("port {number}"),
            (adapter, 1) => adapter.into(),
            (adapter, number) => format!("{adapter} port {number}"),
        }
    }
}

/// A server with the `feature` that most of the `servers` have.
fn model<'s, 'a, T: Ord>(
    servers: &[&'s Server<'a>],
    feature: impl Fn(&'s Server<'a>) -> T,
) -> Option<Model<'s, 'a>> {
    let (usual, count) = majority(servers.iter().map(|it| feature(it)))?;
    Some((servers.iter().find(|it| feature(it) == usual)?, count))
}

impl<'s, 'a> Customs<'s, 'a> {
    fn new(topology: &'a Topology, servers: &'s [Server<'a>]) -> Self {
        let (mut on_leaf, mut series) = (
            HashMap::<_, Vec<_>>::default(),
            HashMap::<_, Vec<_>>::default(),
        );
        for server in servers {
            series.entry(server.series()).or_default().push(server);
            for leaf in server.leaves() {
                on_leaf.entry(leaf).or_default().push(server);
            }
        }
        // Far from its neighbours a server is judged only by three in four of its series.
        let of_series = |(name, all): (String, Vec<_>)| {
            let usual = model(&all, Server::slots).filter(|it| 4 * it.1 >= 3 * all.len());
            Some((name, usual?))
        };
        let leaves = || on_leaf.iter();
        Customs {
            topology,
            patterns: leaves()
                .filter_map(|(&leaf, all)| Some((leaf, model(all, |it| &it.pattern)?)))
                .collect(),
            slots_on_leaf: leaves()
                .filter_map(|(&leaf, all)| Some((leaf, model(all, Server::slots)?)))
                .collect(),
            slots_of_series: series.into_iter().filter_map(of_series).collect(),
            on_leaf,
        }
    }

    /// Adapters on a leaf that is the rail of another adapter.
    fn crossed(&self, server: &Server<'a>) -> Option<Finding> {
        let models = server
            .pattern
            .values()
            .filter_map(|leaf| self.patterns.get(leaf));
        let shared = |model: &Server| {
            let own = server.pattern.iter();
            own.filter(|(slot, leaf)| model.pattern.get(slot) == Some(leaf))
                .count()
        };
        let &(home, count) = models.max_by_key(|(model, _)| shared(model))?;
        let is_astray = |(slot, leaf): &(&Slot<'a>, &NodeId)| {
            let is_other_rail = |(model, _): &Model<'s, 'a>| {
                model.pattern.get(slot).is_some_and(|usual| usual != *leaf)
            };
            home.pattern.get(slot) != Some(leaf)
                && self.patterns.get(leaf).is_some_and(is_other_rail)
        };
        let astray = Vec::from_iter(server.pattern.iter().filter(is_astray));
        let &(first, leaf) = astray.first().filter(|_| server.is_like(home))?;
        let twins = self.on_leaf[leaf]
            .iter()
            .filter(|it| it.pattern == server.pattern);
        if 3 * twins.count() > count {
            return None;
        }
        let leaf_name = |leaf: NodeId| name(self.topology.node(leaf));
        let moves = astray.iter().map(|&(slot, &leaf)| {
            let (cable, from, to) = (
                server.cable_name(slot),
                leaf_name(leaf),
                leaf_name(home.pattern[slot]),
            );
            format!("{cable} from {from} to {to}")
        });
        let moves = Vec::from_iter(moves).join(", and ");
        let message = format!(
            "{} has crossed rails; to match {count} neighbours, move {moves}",
            server.name
        );
        let finding = Finding::new(Kind::MISWIRED, server.ports[first], message);
        Some(finding.found(leaf_name(*leaf), leaf_name(home.pattern[first])))
    }

    /// Adapters that the servers like it have, and it has not.
    fn short(&self, server: &Server<'a>) -> Option<Finding> {
        let is_fuller = |(model, _): &&Model<'s, 'a>| {
            model.pattern.len() > server.pattern.len() && server.is_like(model)
        };
        let near = server
            .pattern
            .values()
            .filter_map(|it| self.slots_on_leaf.get(it))
            .find(is_fuller);
        let &(model, count) =
            near.or_else(|| self.slots_of_series.get(&server.series()).filter(is_fuller))?;
        let leaves = server.leaves();
        let mut neighbours = leaves.iter().flat_map(|leaf| &self.on_leaf[leaf]);
        let full = neighbours.find(|it| it.pattern.keys().eq(model.pattern.keys()));
        let lacking = Vec::from_iter(
            model
                .pattern
                .keys()
                .filter(|it| !server.pattern.contains_key(it)),
        );
        if self.may_have_more(full.copied().unwrap_or(server), full.is_some()) {
            return None;
        }
        let cable = |slot: &&Slot<'a>| match full {
            Some(full) => format!(
                "{}, which would be on {}",
                full.cable_name(slot),
                name(self.topology.node(full.pattern[*slot]))
            ),
            None => model.cable_name(slot),
        };
        let (has, usual) = (server.pattern.len(), model.pattern.len());
        let message = format!(
            "{} has {has} cables, where {count} servers like it have {usual}; it lacks {}",
            server.name,
            Vec::from_iter(lacking.iter().map(cable)).join(", and ")
        );
        let first = *server.ports.values().next()?;
        Some(Finding::new(Kind::MISWIRED, first, message).found(has, usual))
    }

    /// Whether what seems to be lacking may be on the leaves of `model`, silent or without its
    /// name. Whole servers that have no names yet explain nothing.
    fn may_have_more(&self, model: &Server, is_full: bool) -> bool {
        let leaves = model.leaves().into_iter().map(|it| self.topology.node(it));
        let ports = leaves.flat_map(Node::ports);
        let peers = ports.clone().filter_map(Port::peer).map(Port::node);
        let nameless = peers.filter(|it| it.is_host() && it.is_nameless()).count();
        ports.clone().any(|it| hides_peer(&it)) || (is_full && nameless % model.pattern.len() != 0)
    }
}
