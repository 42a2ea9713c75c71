//! How the paths are spread over the links between switches.

use std::collections::BTreeMap;

use madrigal_topology::Port;
use serde::Serialize;

use super::graph::{Behind, Graph};
use super::tally::Load;
use crate::Location;

/// The paths that leave a switch by one port, for another switch.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct LinkPaths {
    /// The port, and the other end of its cable.
    #[serde(flatten)]
    pub location: Location,
    /// How many paths.
    pub paths: u64,
    /// How many LIDs they lead to.
    pub destinations: u32,
    /// How many transfers can meet here though no host is in two: the lesser of the sources and the
    /// destinations.
    pub collisions: u32,
    /// Its paths over the mean of its switch's ports that lead the same way: up, down or across.
    pub imbalance: f64,
}

/// The paths through the links between switches, each direction apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Balance {
    /// How many there are.
    pub links: usize,
    /// Those that no path takes.
    pub idle: usize,
    /// The fewest paths through one.
    pub least: u64,
    /// The mean.
    pub mean: f64,
    /// The most.
    pub most: u64,
    /// The greatest [imbalance](LinkPaths::imbalance), which at best is 1.
    pub imbalance: f64,
}

/// The links for which `is_wanted` holds, with the most paths first.
pub(super) fn links(
    graph: &Graph,
    loads: &[Load],
    is_wanted: impl Fn(Port) -> bool,
) -> Vec<LinkPaths> {
    let switches = || (0..).zip(&graph.switches);
    let levels = graph.distances(switches().filter(|it| it.1.hosts != 0).map(|it| it.0));
    let mut links = Vec::new();
    for (index, switch) in switches() {
        let mut groups: BTreeMap<u32, Vec<Port>> = BTreeMap::new();
        for (port, behind) in switch.node.ports().zip(&graph.behind(index)[1..]) {
            if let (&Behind::Switch(next), true) = (behind, is_wanted(port)) {
                groups.entry(levels[next as usize]).or_default().push(port);
            }
        }
        for ports in groups.values() {
            let load = |port: &Port| loads[port.id().index()];
            let mean =
                ports.iter().map(|it| load(it).paths).sum::<u64>() as f64 / ports.len() as f64;
            links.extend(ports.iter().map(|port| LinkPaths {
                location: Location::of((*port).into()),
                paths: load(port).paths,
                destinations: load(port).destinations,
                collisions: load(port).destinations.min(load(port).sources),
                imbalance: if mean > 0.0 {
                    (load(port).paths as f64 / mean * 100.0).round() / 100.0
                } else {
                    1.0
                },
            }));
        }
    }
    links.sort_by_key(|it| std::cmp::Reverse(it.paths));
    links
}

impl Balance {
    /// The balance of these `links`.
    pub fn of(links: &[LinkPaths]) -> Balance {
        let paths = links.iter().map(|it| it.paths);
        Balance {
            links: links.len(),
            idle: paths.clone().filter(|&it| it == 0).count(),
            least: paths.clone().min().unwrap_or(0),
            mean: (paths.clone().sum::<u64>() as f64 / links.len().max(1) as f64 * 10.0).round()
                / 10.0,
            most: paths.max().unwrap_or(0),
            imbalance: links.iter().map(|it| it.imbalance).fold(1.0, f64::max),
        }
    }
}
