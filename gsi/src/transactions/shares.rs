//! Each destination's limit on requests in flight.

use std::collections::VecDeque;
use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::quality::RandomState;
use madrigal_wire::Class;

use super::Id;
use crate::Request;

/// What one destination holds. Its subnet-management agent has a share of its own.
#[derive(Default)]
pub struct Share {
    /// Requests that are in flight, or wait only for the port.
    pub admitted: u16,
    /// Tries that timed out with nothing heard since they were sent, since the last answer.
    pub silences: u16,
    /// Counts answers, wrapping.
    pub answers: u32,
    /// Requests that wait for this destination. Some may have been cancelled.
    pub blocked: VecDeque<Id>,
    /// Its key in `by_path`, if it is there.
    path: Option<u64>,
}

#[derive(Default)]
pub struct Shares {
    all: Vec<Share>,
    free: Vec<u32>,
    /// One more than the share, by twice the LID plus the lane. These are never freed.
    by_lid: Vec<u32>,
    /// By the hash of a directed route or a GID, while in use.
    by_path: HashMap<u64, u32>,
    hasher: RandomState,
}

impl Shares {
    #[inline]
    pub fn find(&mut self, request: &Request, lane: usize) -> u32 {
        if request.mad.class() == Class::SUBNET_DIRECTED || request.address.grh.is_some() {
            return self.find_by_path(request);
        }
        let key = usize::from(request.address.lid.0) * 2 + lane;
        match self.by_lid.get(key) {
            Some(&entry) if entry != 0 => entry - 1,
            _ => self.add_lid(key),
        }
    }

    fn add_lid(&mut self, key: usize) -> u32 {
        if key >= self.by_lid.len() {
            self.by_lid.resize(key + 1, 0);
        }
        let index = self.allocate(None);
        self.by_lid[key] = index + 1;
        index
    }

    fn find_by_path(&mut self, request: &Request) -> u32 {
        let path = match request.address.grh {
            Some(grh) => self.hasher.hash_one((grh.gid, request.address.qp == 0)),
            None => self
                .hasher
                .hash_one((request.address.lid, request.mad.route().hops())),
        };
        if let Some(&index) = self.by_path.get(&path) {
            return index;
        }
        let index = self.allocate(Some(path));
        self.by_path.insert(path, index);
        index
    }

    fn allocate(&mut self, path: Option<u64>) -> u32 {
        let index = self.free.pop().unwrap_or_else(|| {
            self.all.push(Share::default());
            self.all.len() as u32 - 1
        });
        let share = &mut self.all[index as usize];
        (share.path, share.silences) = (path, 0);
        index
    }

    #[inline]
    pub fn get(&mut self, index: u32) -> &mut Share {
        &mut self.all[index as usize]
    }

    /// Takes one request off a share that has none blocked.
    #[inline(always)]
    pub fn leave(&mut self, index: u32) {
        let share = &mut self.all[index as usize];
        share.admitted -= 1;
        if share.admitted == 0 && share.path.is_some() {
            self.free_path(index);
        }
    }

    fn free_path(&mut self, index: u32) {
        if let Some(path) = self.all[index as usize].path.take() {
            self.by_path.remove(&path);
            self.free.push(index);
        }
    }
}
