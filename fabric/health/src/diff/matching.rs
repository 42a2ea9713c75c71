//! Which node of the old fabric is which of the new: by GUID, then by name, then by its place.

use std::borrow::Cow;
use std::hash::Hash;
use std::ops::Range;

use foldhash::HashMap;
use madrigal_topology::{Node, NodeId, Port, Topology};
use madrigal_wire::Guid;

use super::Side;
use super::names::{self, Caseless, first_word};

/// Where the GUIDs of a topology file that gives none count up from, and as far as they get.
const MADE_UP_GUIDS: Range<u64> = 0x10_0000..0x30_0000;

/// By node: the same node in the other fabric.
pub(super) type Counterparts = Vec<Option<NodeId>>;

#[derive(Clone)]
pub(super) struct Matching<'a> {
    pub(super) old: &'a Topology,
    pub(super) new: &'a Topology,
    pub(super) in_new: Counterparts,
    pub(super) in_old: Counterparts,
    /// False for a plan that shares no GUID with the fabric, and so has none of the real ones.
    pub(super) trusts_guids: bool,
    /// How many nodes of a plan were found by nothing but their place.
    pub(super) by_place: usize,
}

pub(super) fn has_real_guid(node: Node) -> bool {
    is_real(&node.guid())
}

fn is_real(guid: &Guid) -> bool {
    guid.0 != 0 && !MADE_UP_GUIDS.contains(&guid.0)
}

/// Its node GUID and those of its cabled ports. Some files have only the latter, and give one of
/// them for the former.
fn guids(node: Node<'_>) -> impl Iterator<Item = Guid> {
    let ports = node.cabled_ports().filter(move |_| !node.is_switch());
    let ports = ports.chain(node.port(0)).map(Port::guid);
    [node.guid()].into_iter().chain(ports).filter(is_real)
}

pub(super) fn share_a_guid(a: Node, b: Node) -> bool {
    a.guid() == b.guid() || guids(a).any(|guid| guids(b).any(|other| other == guid))
}

impl<'a> Matching<'a> {
    pub(super) fn new(old_side: &Side<'a>, new_side: &Side<'a>) -> Matching<'a> {
        let (old, new) = (old_side.topology, new_side.topology);
        let mut matching = Matching {
            old,
            new,
            in_new: vec![None; old.node_count()],
            in_old: vec![None; new.node_count()],
            trusts_guids: true,
            by_place: 0,
        };
        let has_plan = old_side.is_plan() || new_side.is_plan();
        matching.pair_by_guids(has_plan);
        matching.trusts_guids = !(has_plan && matching.count() == 0);
        matching.pair_by(|node| {
            let description = match node.description() {
                Cow::Borrowed(text) => text.trim().into(),
                escaped => escaped,
            };
            (!description.is_empty()).then_some(description)
        });
        if has_plan {
            matching.pair_by_names();
            matching.pair_plan_by_places();
        } else {
            matching.pair_by_places(|_, _| true);
        }
        matching.pair_by(|node| Some((node.guid(), node.description_bytes())));
        matching
    }

    pub(super) fn count(&self) -> usize {
        self.in_new.iter().flatten().count()
    }

    pub(super) fn can_pair(&self, old: Node, new: Node) -> bool {
        let are_free =
            self.in_new[old.id().index()].is_none() && self.in_old[new.id().index()].is_none();
        // Not every format tells a router from an adapter.
        are_free && old.is_switch() == new.is_switch()
    }

    pub(super) fn pair(&mut self, old: Node, new: Node) {
        if self.can_pair(old, new) {
            self.in_new[old.id().index()] = Some(new.id());
            self.in_old[new.id().index()] = Some(old.id());
        }
    }

    fn pair_by_guids(&mut self, has_plan: bool) {
        let (old, new) = (self.old, self.new);
        for node in old.nodes().filter(|&node| has_real_guid(node)) {
            if let Some(same) = new.node_by_guid(node.guid()) {
                self.pair(node, same);
            }
        }
        for node in old.nodes().filter(|_| has_plan) {
            if self.in_new[node.id().index()].is_none() {
                let owner = |guid| {
                    new.port_by_guid(guid)
                        .map(Port::node)
                        .or(new.node_by_guid(guid))
                };
                let same = guids(node)
                    .filter_map(owner)
                    .find(|&it| share_a_guid(node, it));
                same.into_iter().for_each(|same| self.pair(node, same));
            }
        }
    }

    /// From the whole name down to what a plan would call it: `gpu07` for `gpu07 HCA-1`, and
    /// `leaf3` for `MF0;leaf3:MQM8700/U1`.
    fn pair_by_names(&mut self) {
        self.pair_by(|node| {
            node.short_name()
                .map(|it| (Caseless(it.system), Caseless(it.part)))
        });
        self.pair_by(|node| {
            node.short_name()
                .map(|it| (first_word(it), Caseless(it.part)))
        });
        self.pair_by(|node| {
            node.short_name()
                .and_then(|it| Some((first_word(it), it.adapter_index()?)))
        });
        self.pair_by(|node| {
            node.short_name()
                .filter(|it| !it.is_on_blade())
                .map(first_word)
        });
    }

    fn pair_plan_by_places(&mut self) {
        self.pair_by_places(|a, b| a.is_switch() || names::agree(a, b));
        // The last adapter of a host is the last that the plan has for it, wherever it is cabled.
        let [in_new, in_old] = [self.in_new.clone(), self.in_old.clone()];
        let host = |node: Node<'a>, paired: &Counterparts| {
            let is_left = !node.is_switch() && paired[node.id().index()].is_none();
            is_left.then(|| node.short_name().map(first_word))?
        };
        self.pair_by_each(|it| host(it, &in_new), |it| host(it, &in_old));
        if self.count() == 0 {
            self.pair_by_shape();
        }
        self.pair_by_places(|_, _| true);
    }

    /// Pairs the nodes whose `key` no other node of their fabric has.
    fn pair_by<K: Eq + Hash>(&mut self, key: impl Fn(Node<'a>) -> Option<K>) {
        self.pair_by_each(&key, &key);
    }

    fn pair_by_each<K: Eq + Hash>(
        &mut self,
        old_key: impl Fn(Node<'a>) -> Option<K>,
        new_key: impl Fn(Node<'a>) -> Option<K>,
    ) {
        /// The nodes with one key: how many, and the last.
        type Owners = (usize, Option<NodeId>);
        if !self.in_new.contains(&None) || !self.in_old.contains(&None) {
            return;
        }
        let (old, new) = (self.old, self.new);
        let mut owners: HashMap<(bool, K), [Owners; 2]> = HashMap::default();
        let is_free = |node: &Node| self.in_new[node.id().index()].is_none();
        owners.reserve(old.nodes().filter(is_free).count());
        // Only the keys of nodes that are still free are kept, so a late pass hashes but stores little.
        let (free, paired): (Vec<_>, Vec<_>) = old.nodes().partition(is_free);
        for (key, node) in free.into_iter().filter_map(|it| Some((old_key(it)?, it))) {
            let [(count, last), _] = owners.entry((node.is_switch(), key)).or_default();
            (*count, *last) = (*count + 1, Some(node.id()));
        }
        if owners.is_empty() {
            return;
        }
        let paired = paired
            .into_iter()
            .filter_map(|it| Some((0, old_key(it)?, it)));
        for (side, key, node) in
            paired.chain(new.nodes().filter_map(|it| Some((1, new_key(it)?, it))))
        {
            if let Some(both) = owners.get_mut(&(node.is_switch(), key)) {
                both[side] = (both[side].0 + 1, Some(node.id()));
            }
        }
        for both in owners.into_values() {
            if let [(1, Some(a)), (1, Some(b))] = both {
                self.pair(old.node(a), new.node(b));
            }
        }
    }
}
