//! The facts of a snapshot, by place.

use std::collections::BTreeMap;

use madrigal_probes::Facts;
use serde_json::{Map, Value as Json};

use crate::Place;

/// The facts that only a later version knows, as the file has them.
pub(crate) type Foreign = Map<String, Json>;

/// Marks a place that has no facts.
const NONE: u32 = u32::MAX;

/// The facts are in one allocation, which goes back to the system whole when a monitor drops a snapshot.
#[derive(Clone, Debug, Default)]
pub(crate) struct FactStore {
    /// The position in `facts` of each node's, and of each port's.
    positions: [Vec<u32>; 2],
    facts: Vec<Facts>,
    /// By the same positions.
    foreign: BTreeMap<u32, Foreign>,
}

fn index(place: Place) -> (usize, usize) {
    match place {
        Place::Node(node) => (0, node.id().index()),
        Place::Port(port) => (1, port.id().index()),
    }
}

impl FactStore {
    #[inline]
    fn position(&self, place: Place) -> u32 {
        let (kind, index) = index(place);
        self.positions[kind].get(index).copied().unwrap_or(NONE)
    }

    #[inline]
    pub fn get(&self, place: Place) -> Option<&Facts> {
        self.facts.get(self.position(place) as usize)
    }

    pub fn get_mut(&mut self, place: Place) -> Option<&mut Facts> {
        let position = self.position(place);
        self.facts.get_mut(position as usize)
    }

    /// The facts of `place`, which start empty.
    pub fn entry(&mut self, place: Place) -> &mut Facts {
        let (kind, index) = index(place);
        let positions = &mut self.positions[kind];
        if positions.len() <= index {
            positions.resize(index + 1, NONE);
        }
        if positions[index] == NONE {
            positions[index] = self.facts.len() as u32;
            self.facts.push(Facts::default());
        }
        &mut self.facts[positions[index] as usize]
    }

    pub fn insert(&mut self, place: Place, facts: Facts, foreign: Foreign) {
        *self.entry(place) = facts;
        match foreign.is_empty() {
            true => self.foreign.remove(&self.position(place)),
            false => self.foreign.insert(self.position(place), foreign),
        };
    }

    pub fn foreign(&self, place: Place) -> Option<&Foreign> {
        self.foreign.get(&self.position(place))
    }

    pub fn forget_foreign(&mut self) {
        self.foreign.clear();
    }

    /// Visits the nodes and then the ports, in the order of their ids.
    pub fn for_each_mut(&mut self, mut visit: impl FnMut(&mut Facts)) {
        for &position in self.positions.iter().flatten().filter(|&&it| it != NONE) {
            visit(&mut self.facts[position as usize]);
        }
    }
}
