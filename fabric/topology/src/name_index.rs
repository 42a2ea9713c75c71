//! The nodes that a name may mean, so that finding one does not read them all.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;

use crate::{Node, NodeId, Topology};

/// The key of each name that a node goes by, in order.
#[derive(Clone)]
pub(crate) struct NameIndex(Vec<(u64, NodeId)>);

/// The same for names that differ only in case, or in the spaces around them.
fn key(name: &[u8]) -> u64 {
    FixedState::default().hash_one(String::from_utf8_lossy(name).trim().to_ascii_lowercase())
}

impl NameIndex {
    fn of(topology: &Topology) -> NameIndex {
        let mut keys = Vec::new();
        for node in topology.nodes() {
            let mut add = |name: &[u8]| keys.push((key(name), node.id()));
            add(node.description_bytes());
            add(node.shown_bytes());
            add(node.description().as_bytes());
            if let Some(short) = node.short_name() {
                add(short.system.as_bytes());
                add(short.host().as_bytes());
                add(short.to_string().as_bytes());
            }
        }
        keys.sort_unstable();
        keys.dedup();
        keys.shrink_to_fit();
        NameIndex(keys)
    }
}

impl Topology {
    /// Every node that has `name` as a description or a short name, and perhaps others, in order.
    pub(crate) fn perhaps_called(&self, name: &[u8]) -> impl Iterator<Item = Node<'_>> + use<'_> {
        let (keys, wanted) = (
            &self.by_name.get_or_init(|| NameIndex::of(self)).0,
            key(name),
        );
        let from = &keys[keys.partition_point(|&(key, _)| key < wanted)..];
        let same = from.iter().take_while(move |&&(key, _)| key == wanted);
        same.map(|&(_, node)| self.node(node))
    }
}
