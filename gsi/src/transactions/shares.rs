//! Each destination's limit on requests in flight.

use std::collections::VecDeque;
use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::quality::RandomState;
use madrigal_wire::Class;
use zerocopy::FromZeros;

use super::Id;
use crate::Request;

/// The shares of LIDs come first, by lane and then by LID. Those of paths follow.
const LID_SHARES: usize = 2 << 16;

/// What one destination holds. Its subnet-management agent has a share of its own. It is
/// small, since a sweep touches one for every node.
#[derive(Clone, Copy, FromZeros)]
pub struct Share {
    /// Requests that are in flight, or wait only for the port.
    pub admitted: u16,
    /// Tries that timed out with nothing heard since they were sent, since the last answer.
    pub silences: u16,
    /// Counts answers, wrapping.
    pub answers: u32,
    /// One more than the index of its queue, while requests wait for it.
    queue: u32,
}

pub struct Shares {
    /// Only the pages that are used take memory.
    by_lid: Box<[Share; LID_SHARES]>,
    /// The shares of directed routes and GIDs while in use, each with its hash.
    paths: Vec<(Share, u64)>,
    free_paths: Vec<u32>,
    by_hash: HashMap<u64, u32>,
    hasher: RandomState,
    /// Blocked requests, of which some may have been cancelled.
    queues: Vec<VecDeque<Id>>,
    free_queues: Vec<u32>,
}

impl Shares {
    pub fn new() -> Shares {
        Shares {
            by_lid: FromZeros::new_box_zeroed().expect("there is no memory for a table"),
            paths: Vec::new(),
            free_paths: Vec::new(),
            by_hash: HashMap::default(),
            hasher: RandomState::default(),
            queues: Vec::new(),
            free_queues: Vec::new(),
        }
    }

    #[inline(always)]
    pub fn find(&mut self, request: &Request, lane: usize) -> u32 {
        if request.mad.class() == Class::SUBNET_DIRECTED || request.address.grh.is_some() {
            return LID_SHARES as u32 + self.find_path(request);
        }
        (lane as u32) << 16 | u32::from(request.address.lid.0)
    }

    fn find_path(&mut self, request: &Request) -> u32 {
        let hash = match request.address.grh {
            Some(grh) => self.hasher.hash_one((grh.gid, request.address.qp == 0)),
            None => self
                .hasher
                .hash_one((request.address.lid, request.mad.route().hops())),
        };
        *self.by_hash.entry(hash).or_insert_with(|| {
            let fresh = (Share::new_zeroed(), hash);
            let index = self.free_paths.pop().unwrap_or(self.paths.len() as u32);
            match self.paths.get_mut(index as usize) {
                Some(place) => *place = fresh,
                None => self.paths.push(fresh),
            }
            index
        })
    }

    #[inline(always)]
    pub fn get(&mut self, index: u32) -> &mut Share {
        match self.by_lid.get_mut(index as usize) {
            Some(share) => share,
            None => &mut self.paths[index as usize - LID_SHARES].0,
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

    /// Takes one request off a share that has none blocked.
    #[inline(always)]
    pub fn leave(&mut self, index: u32) {
        let share = self.get(index);
        share.admitted -= 1;
        if let (0, Some(path)) = (share.admitted, index.checked_sub(LID_SHARES as u32)) {
            self.free_path(path);
        }
    }

    fn free_path(&mut self, path: u32) {
        self.by_hash.remove(&self.paths[path as usize].1);
        self.free_paths.push(path);
    }
}
