//! Each destination's window: its limit on requests in flight.
//!
//! The window of a LID is in an array. That of a path, which is a directed route or a GID, is in
//! the bucket of its hash, or in an overflow entry if another path is using that bucket.

use std::collections::VecDeque;
use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::quality::RandomState;
use madrigal_wire::{Class, DirectedRoute};
use zerocopy::FromZeros;

use super::Id;
use crate::Request;

/// The windows of LIDs have the first indexes, by QP and then by LID. Those of paths follow.
const LID_WINDOWS: usize = 2 << 16;

/// With this many, most paths find their bucket free and need no overflow entry.
const BUCKETS: usize = 2048;

/// The window of one destination and QP. It is small, since a sweep touches one for every node.
#[derive(Clone, Copy, FromZeros)]
pub struct DestinationWindow {
    /// Requests that are in flight, or wait only for the port.
    pub admitted: u16,
    /// Tries in a row that timed out while the destination answered nothing else.
    pub silences: u8,
    /// How often its limit has been halved, because it dropped requests.
    halvings: u8,
    /// Counts answers, wrapping.
    pub answers: u32,
    /// One more than the index of its queue, while requests wait for it.
    queue: u32,
}

/// This takes the default limits down to 1. A wide one keeps its use under random loss.
const MAX_HALVINGS: u8 = 3;

/// A destination's limit doubles again after about so many answers.
const ANSWERS_TO_RECOVER: u32 = 64;

impl DestinationWindow {
    #[inline(always)]
    pub fn has_room(&self, largest: u16) -> bool {
        self.admitted < (largest >> self.halvings).max(1)
    }

    /// It has dropped a request, though it answers others.
    pub fn narrow(&mut self, largest: u16) {
        self.halvings += u8::from(largest >> self.halvings > 1 && self.halvings < MAX_HALVINGS);
    }

    /// Only an answer that others have waited for shows that a wider limit would be of use.
    pub fn widen_now_and_then(&mut self) {
        if self.queue != 0 && self.answers.is_multiple_of(ANSWERS_TO_RECOVER) {
            self.halvings = self.halvings.saturating_sub(1);
        }
    }

    #[inline(always)]
    pub fn note_answer(&mut self) {
        self.answers = self.answers.wrapping_add(1);
        self.silences = 0;
    }
}

/// The window of a path, while requests are admitted to it.
#[derive(Clone, Copy, FromZeros)]
struct Path {
    window: DestinationWindow,
    hash: u64,
    /// How many paths of this bucket are in overflow entries.
    overflow: u32,
}

#[inline]
fn bucket_of(hash: u64) -> usize {
    hash as usize % BUCKETS
}

/// A route of up to seven hops and its length in one word, which is quicker to hash than a slice.
#[inline]
fn packed(route: &DirectedRoute) -> Option<u64> {
    let count = u64::from(route.hop_count());
    let hops = u64::from_le_bytes(*route.initial_path().first_chunk()?) >> 8;
    (count < 8).then(|| (hops & ((1 << (8 * count)) - 1)) << 8 | count)
}

pub struct DestinationWindows {
    /// Only the pages that are used take memory.
    by_lid: Box<[DestinationWindow; LID_WINDOWS]>,
    /// The buckets, and after them the overflow entries.
    paths: Vec<Path>,
    free_paths: Vec<u32>,
    overflow: HashMap<u64, u32>,
    hasher: RandomState,
    /// Blocked requests, of which some may have been cancelled.
    queues: Vec<VecDeque<Id>>,
    free_queues: Vec<u32>,
}

impl DestinationWindows {
    pub fn new() -> DestinationWindows {
        DestinationWindows {
            by_lid: FromZeros::new_box_zeroed().expect("there is no memory for a table"),
            paths: Vec::new(),
            free_paths: Vec::new(),
            overflow: HashMap::default(),
            hasher: RandomState::default(),
            queues: Vec::new(),
            free_queues: Vec::new(),
        }
    }

    /// The index of the window of `request`, whose class is `class`.
    #[inline(always)]
    pub fn find(&mut self, request: &Request, class: Class) -> u32 {
        if class == Class::SUBNET_DIRECTED || request.address.grh.is_some() {
            return LID_WINDOWS as u32 + self.find_path(request);
        }
        u32::from(!class.is_subnet_management()) << 16 | u32::from(request.address.lid.0)
    }

    fn find_path(&mut self, request: &Request) -> u32 {
        let (lid, route) = (request.address.lid, request.mad.route());
        let hash = match (request.address.grh, packed(route)) {
            (Some(grh), _) => self.hasher.hash_one((grh.gid, request.address.qp == 0)),
            (None, Some(hops)) => self.hasher.hash_one((lid, hops)),
            (None, None) => self.hasher.hash_one((lid, route.hops())),
        };
        if self.paths.is_empty() {
            self.paths.resize(BUCKETS, Path::new_zeroed());
        }
        let bucket = &mut self.paths[bucket_of(hash)];
        if bucket.overflow != 0
            && let Some(&index) = self.overflow.get(&hash)
        {
            return index;
        }
        let is_held = bucket.window.admitted != 0;
        if is_held & (bucket.hash != hash) {
            return self.add_overflow(hash);
        }
        // A free bucket starts with no silences. A branch here would often be mispredicted.
        bucket.window.silences *= u8::from(is_held);
        bucket.window.halvings *= u8::from(bucket.hash == hash);
        bucket.hash = hash;
        bucket_of(hash) as u32
    }

    /// Makes an overflow entry for a path whose bucket is in use.
    fn add_overflow(&mut self, hash: u64) -> u32 {
        self.paths[bucket_of(hash)].overflow += 1;
        let index = self.free_paths.pop().unwrap_or_else(|| {
            self.paths.push(Path::new_zeroed());
            self.paths.len() as u32 - 1
        });
        let path = &mut self.paths[index as usize];
        path.window = DestinationWindow::new_zeroed();
        path.hash = hash;
        self.overflow.insert(hash, index);
        index
    }

    #[inline(always)]
    pub fn get(&mut self, index: u32) -> &mut DestinationWindow {
        match self.by_lid.get_mut(index as usize) {
            Some(window) => window,
            None => &mut self.paths[index as usize - LID_WINDOWS].window,
        }
    }

    /// The requests that wait for a destination.
    pub fn blocked(&mut self, index: u32) -> &mut VecDeque<Id> {
        if self.get(index).queue == 0 {
            let queue = self.free_queues.pop().unwrap_or_else(|| {
                self.queues.push(VecDeque::new());
                self.queues.len() as u32 - 1
            });
            self.get(index).queue = queue + 1;
        }
        let queue = self.get(index).queue - 1;
        &mut self.queues[queue as usize]
    }

    /// Takes the request that has waited longest.
    #[inline(always)]
    pub fn unblock(&mut self, index: u32) -> Option<Id> {
        let queue = self.get(index).queue.checked_sub(1)?;
        let id = self.queues[queue as usize].pop_front();
        if id.is_none() {
            self.get(index).queue = 0;
            self.free_queues.push(queue);
        }
        id
    }

    /// Frees the overflow entry of a path that has no request left.
    #[inline(always)]
    pub fn free_if_idle(&mut self, index: u32) {
        if index as usize >= LID_WINDOWS + BUCKETS && self.get(index).admitted == 0 {
            self.free_overflow(index - LID_WINDOWS as u32);
        }
    }

    /// Takes an answered request out of its window. If others wait for it, does nothing and is false.
    #[inline(always)]
    pub fn leave_answered(&mut self, index: u32) -> bool {
        let window = self.get(index);
        let is_free = window.queue == 0;
        if is_free {
            window.note_answer();
            window.admitted -= 1;
            self.free_if_idle(index);
        }
        is_free
    }

    #[inline(never)]
    fn free_overflow(&mut self, index: u32) {
        let hash = self.paths[index as usize].hash;
        self.paths[bucket_of(hash)].overflow -= 1;
        self.overflow.remove(&hash);
        self.free_paths.push(index);
    }
}

#[cfg(test)]
mod tests {
    use madrigal_wire::NodeInfo;

    use super::*;
    use crate::Destination;

    #[test]
    fn a_route_is_packed_without_the_bytes_around_it() {
        let pack = |hops: &[u8]| {
            let mut request = Request::get::<NodeInfo>(Destination::directed(hops).unwrap());
            let path = request.mad.route_mut().initial_path_mut();
            path[0] = 0xff;
            path[hops.len() + 1..].fill(0xff);
            packed(request.mad.route())
        };
        assert_eq!(
            [pack(&[]), pack(&[0]), pack(&[9, 8])],
            [0, 1, 0x080902].map(Some)
        );
        assert_eq!(
            [pack(&[7; 7]), pack(&[7; 8])],
            [Some(0x0707_0707_0707_0707), None]
        );
    }

    #[test]
    fn paths_that_meet_in_a_bucket_keep_windows_of_their_own() {
        let mut windows = DestinationWindows::new();
        let find = |windows: &mut DestinationWindows, path: u16| {
            let request =
                Request::get::<NodeInfo>(Destination::directed(&path.to_be_bytes()).unwrap());
            windows.find(&request, request.mad.class())
        };
        let mut held = Vec::new();
        for path in 0..3 * BUCKETS as u16 {
            let index = find(&mut windows, path);
            assert_eq!(windows.get(index).admitted, 0);
            windows.get(index).admitted += 1;
            held.push((path, index));
        }
        while let Some(&(_, index)) = held.first() {
            windows.get(index).admitted -= 1;
            windows.free_if_idle(index);
            held.swap_remove(0);
            for &(path, index) in held.iter().step_by(997) {
                assert_eq!(find(&mut windows, path), index);
            }
        }
        assert!(windows.overflow.is_empty());
    }
}
