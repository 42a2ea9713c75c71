//! Which node of the old fabric is which of the new: by GUID, then by name, then by its cables.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::hash::Hash;
use std::ops::Range;

use madrigal_topology::{Node, NodeId, Port, Topology, name_and_chip};

use super::Side;

/// Where the GUIDs of a topology file that gives none count up from, and as far as they get.
const MADE_UP_GUIDS: Range<u64> = 0x10_0000..0x30_0000;

/// By node: the same node in the other fabric.
pub(super) type Counterparts = Vec<Option<NodeId>>;

pub(super) struct Matching {
    pub(super) in_new: Counterparts,
    pub(super) in_old: Counterparts,
    /// False for a plan that shares no GUID with the fabric, and so has none of the real ones.
    pub(super) trusts_guids: bool,
}

pub(super) fn has_real_guid(node: Node) -> bool {
    !MADE_UP_GUIDS.contains(&node.guid().0)
}

/// `gpu07` of `gpu07 HCA-1`, and `leaf3` of `MF0;leaf3:MQM8700/U1`: what a plan would call it.
pub(super) fn short_name(node: Node) -> String {
    let description = node.description();
    let (name, _) = name_and_chip(&description);
    name.split_whitespace().next().unwrap_or("").to_owned()
}

fn named(name: &str) -> Option<String> {
    (!name.is_empty()).then(|| name.to_owned())
}

impl Matching {
    pub(super) fn new(old_side: &Side, new_side: &Side) -> Matching {
        let (old, new) = (old_side.topology, new_side.topology);
        let mut matching = Matching {
            in_new: vec![None; old.node_count()],
            in_old: vec![None; new.node_count()],
            trusts_guids: true,
        };
        let has_plan = old_side.is_plan() || new_side.is_plan();
        matching.pair_by(old, new, |node| has_real_guid(node).then_some(node.guid()));
        matching.trusts_guids = !(has_plan && matching.is_empty());
        matching.pair_by(old, new, |node| named(node.description().trim()));
        if has_plan {
            matching.pair_by(old, new, |node| named(&short_name(node)));
            if let (true, Some(a), Some(b)) = (matching.is_empty(), old.origin(), new.origin()) {
                matching.pair(a.node(), b.node());
            }
        }
        matching.pair_by_cables(old, new);
        matching.pair_by(old, new, |node| {
            Some((node.guid(), node.description().into_owned()))
        });
        matching
    }

    fn is_empty(&self) -> bool {
        self.in_new.iter().all(Option::is_none)
    }

    fn can_pair(&self, old: Node, new: Node) -> bool {
        let are_free =
            self.in_new[old.id().index()].is_none() && self.in_old[new.id().index()].is_none();
        are_free && old.node_type() == new.node_type()
    }

    fn pair(&mut self, old: Node, new: Node) {
        if self.can_pair(old, new) {
            self.in_new[old.id().index()] = Some(new.id());
            self.in_old[new.id().index()] = Some(old.id());
        }
    }

    /// Pairs the nodes whose `key` no other node of their fabric has.
    fn pair_by<K: Eq + Hash>(
        &mut self,
        old: &Topology,
        new: &Topology,
        key: fn(Node) -> Option<K>,
    ) {
        let owners = |topology: &Topology| {
            let mut owners = HashMap::new();
            for (key, id) in topology.nodes().filter_map(|it| Some((key(it)?, it.id()))) {
                let owner = owners.entry(key).and_modify(|owner| *owner = None);
                owner.or_insert(Some(id));
            }
            owners
        };
        let in_new = owners(new);
        for (key, owner) in owners(old) {
            if let (Some(a), Some(&Some(b))) = (owner, in_new.get(&key)) {
                self.pair(old.node(a), new.node(b));
            }
        }
    }

    /// Works outwards from the paired nodes, pairing those that stand in one place.
    fn pair_by_cables(&mut self, old: &Topology, new: &Topology) {
        let mut waiting: VecDeque<Node> = old.nodes().collect();
        while let Some(node) = waiting.pop_front() {
            if let Some(successor) = self.in_place_of(node, new) {
                self.pair(node, successor);
                waiting.extend(node.ports().filter_map(Port::peer).map(Port::node));
            }
        }
    }

    /// The unpaired node that has the most of the cables that `node` had to paired ones.
    fn in_place_of<'a>(&self, node: Node, new: &'a Topology) -> Option<Node<'a>> {
        if self.in_new[node.id().index()].is_some() {
            return None;
        }
        let mut votes: BTreeMap<NodeId, usize> = BTreeMap::new();
        for far in node.ports().filter_map(Port::peer) {
            let far =
                self.in_new[far.node().id().index()].and_then(|id| new.node(id).port(far.number()));
            let candidate = far.and_then(Port::peer).map(Port::node);
            if let Some(candidate) = candidate.filter(|&it| self.can_pair(node, it)) {
                *votes.entry(candidate.id()).or_default() += 1;
            }
        }
        let (winner, _) = votes.into_iter().max_by_key(|&(_, count)| count)?;
        Some(new.node(winner))
    }
}
