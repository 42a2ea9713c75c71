//! Remembers where walks through the forwarding tables ended.
//!
//! The cache is indexed by the sum of a walk's two LIDs. So the walks of one requester never
//! evict each other, and a request shares a cache line with its response.

use madrigal_topology::PortId;
use madrigal_wire::Lid;

use super::PacketKind;

/// Two kinds of packet, two directions, and every sum of two LIDs modulo 2^16.
const PLACES: usize = 4 << 16;
const NOWHERE: u32 = u32::MAX;

/// All that decides where a packet ends up.
#[derive(Clone, Copy)]
pub(super) struct Walk {
    pub from: PortId,
    pub from_lid: Lid,
    pub lid: Lid,
    pub kind: PacketKind,
}

impl Walk {
    #[inline]
    fn place(self) -> usize {
        let sum = usize::from(self.from_lid.0.wrapping_add(self.lid.0));
        (self.kind as usize) << 17 | sum << 1 | usize::from(self.from_lid < self.lid)
    }
}

#[derive(Default)]
pub(super) struct Walks {
    /// Generation, source, LID and end. Plain words, so that untouched pages cost nothing.
    places: Vec<[u32; 4]>,
    pub generation: u32,
}

impl Walks {
    #[inline]
    fn key(&self, walk: Walk) -> [u32; 3] {
        // The bit above the LID tells an entry from one that was never written.
        [
            self.generation,
            walk.from.index() as u32,
            1 << 16 | u32::from(walk.lid.0),
        ]
    }

    /// How `walk` ended, if that is known.
    #[inline]
    pub fn recall(&self, walk: Walk) -> Option<Option<PortId>> {
        let [key @ .., end] = *self.places.get(walk.place())?;
        (key == self.key(walk)).then(|| (end != NOWHERE).then(|| PortId::from_index(end as usize)))
    }

    pub fn remember(&mut self, walk: Walk, end: Option<PortId>) {
        if self.places.is_empty() {
            self.places = vec![[0; 4]; PLACES];
        }
        let [generation, from, lid] = self.key(walk);
        let end = end.map_or(NOWHERE, |port| port.index() as u32);
        self.places[walk.place()] = [generation, from, lid, end];
    }

    pub fn forget(&mut self) {
        match self.generation.checked_add(1) {
            Some(next) => self.generation = next,
            None => *self = Walks::default(),
        }
    }
}
