//! Finding the tree in a fabric: which switches are leaves, and which stand above them.

use std::collections::VecDeque;

use crate::{Node, NodeId, Port, Topology};

/// A switch with a few hosts is no leaf beside one that has this many times more.
const LEAF_RATIO: usize = 4;

/// How far above the leaves each switch of a topology stands.
#[derive(Clone, Debug)]
pub struct Levels {
    by_node: Vec<usize>,
    is_tree: bool,
}

impl Levels {
    /// The level of a switch, from 0 for a leaf. Any other node has 0.
    pub fn of(&self, node: Node) -> usize {
        self.by_node[node.id().index()]
    }

    /// Whether there are three switches or more, and four in five of the cables between them join
    /// one level to the next.
    pub fn is_tree(&self) -> bool {
        self.is_tree
    }
}

/// The switches and their cables. Each vector is by node.
struct Graph {
    switches: Vec<usize>,
    hosts: Vec<usize>,
    /// The other switch of each cable.
    cables: Vec<Vec<usize>>,
    /// The same, sorted and each once.
    neighbours: Vec<Vec<usize>>,
}

impl Topology {
    /// The level of each switch. A few wrong cables, empty racks and hosts on a spine do not
    /// change it.
    pub fn levels(&self) -> Levels {
        let graph = Graph::of(self);
        let mut leaves = Vec::from_iter(graph.switches.iter().copied());
        leaves.retain(|&switch| graph.is_busy(switch));
        let mut by_node = graph.distances(&leaves);
        let raised = graph.raised(&by_node);
        // A torus can be coloured like a tree, but then half of its hosts are on the spines.
        let hosts = |switch: &usize| graph.hosts[*switch];
        let aloft = leaves.iter().filter(|&&leaf| raised[leaf] > 0);
        let is_sound = 4 * aloft.map(hosts).sum::<usize>() <= leaves.iter().map(hosts).sum();
        if is_sound {
            leaves.retain(|&leaf| raised[leaf] == 0);
            by_node = graph.raised(&graph.distances(&leaves));
        }
        graph.lower_spares(&mut by_node);
        let (mut all, mut upright) = (0, 0);
        for &switch in &graph.switches {
            let is_next = |other: &&usize| by_node[**other].abs_diff(by_node[switch]) == 1;
            all += graph.cables[switch].len();
            upright += graph.cables[switch].iter().filter(is_next).count();
        }
        let is_tree = is_sound && graph.switches.len() > 2 && upright > 0 && 5 * upright >= 4 * all;
        Levels { by_node, is_tree }
    }
}

impl Graph {
    fn of(topology: &Topology) -> Graph {
        let mut graph = Graph {
            switches: Vec::new(),
            hosts: vec![0; topology.node_count()],
            cables: vec![Vec::new(); topology.node_count()],
            neighbours: Vec::new(),
        };
        for switch in topology.nodes().filter(|node| node.is_switch()) {
            let index = switch.id().index();
            let peers = switch.ports().filter_map(Port::peer).map(Port::node);
            graph.switches.push(index);
            graph.hosts[index] = peers.clone().filter(|peer| peer.is_host()).count();
            let others = peers.filter(|peer| peer.is_switch() && peer.id() != switch.id());
            graph.cables[index].extend(others.map(Node::id).map(NodeId::index));
        }
        graph.neighbours = graph.cables.clone();
        for neighbours in &mut graph.neighbours {
            neighbours.sort_unstable();
            neighbours.dedup();
        }
        graph
    }

    fn is_busy(&self, switch: usize) -> bool {
        let (hosts, neighbours) = (self.hosts[switch], &self.neighbours[switch]);
        let dwarfs_it = |other: &usize| self.hosts[*other] >= LEAF_RATIO * hosts;
        hosts > 0 && !(neighbours.len() > 1 && neighbours.iter().any(dwarfs_it))
    }

    /// Each switch's distance from the nearest of the `leaves`. A part with none starts anywhere.
    fn distances(&self, leaves: &[usize]) -> Vec<usize> {
        let mut levels = vec![None; self.hosts.len()];
        for starts in [leaves].into_iter().chain(self.switches.chunks(1)) {
            let mut queue = VecDeque::from_iter(starts.iter().copied());
            queue.retain(|&start| levels[start].is_none());
            queue.iter().for_each(|&start| levels[start] = Some(0));
            while let Some(switch) = queue.pop_front() {
                for &next in &self.neighbours[switch] {
                    if levels[next].is_none() {
                        levels[next] = levels[switch].map(|level| level + 1);
                        queue.push_back(next);
                    }
                }
            }
        }
        levels.into_iter().map(Option::unwrap_or_default).collect()
    }

    /// A switch with most of its cables on its own level belongs on the next. It was pulled down
    /// by a wrong cable, or by its hosts.
    fn raised(&self, levels: &[usize]) -> Vec<usize> {
        let beside = |switch: usize, levels: &[usize]| {
            let cables = self.cables[switch].iter();
            cables.filter(|&&it| levels[it] == levels[switch]).count()
        };
        let mut order = self.switches.clone();
        order.sort_by_cached_key(|&switch| {
            (usize::MAX - beside(switch, levels), self.hosts[switch])
        });
        let mut levels = levels.to_vec();
        for switch in order {
            if 2 * beside(switch, &levels) > self.cables[switch].len() {
                levels[switch] += 1;
            }
        }
        levels
    }

    /// The leaf of an empty rack and a spare line card seem to stand two levels above their like,
    /// which have all of their neighbours.
    fn lower_spares(&self, levels: &mut [usize]) {
        for &switch in &self.switches {
            let (own, level) = (&self.neighbours[switch], levels[switch]);
            if level < 2 || own.iter().any(|&it| levels[it] >= level) {
                continue;
            }
            // One stray cable of its own, or one that its like lacks, makes no difference.
            let is_like = |other: &usize| {
                let lacks = |it: &&usize| self.neighbours[*other].binary_search(it).is_err();
                levels[*other] == level - 2 && own.iter().filter(lacks).nth(own.len() / 8).is_none()
            };
            if (own.iter().take(1)).any(|&first| self.neighbours[first].iter().any(is_like)) {
                levels[switch] -= 2;
            }
        }
    }
}
