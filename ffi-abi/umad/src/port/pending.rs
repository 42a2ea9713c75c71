//! The requests that await a response.

use std::collections::hash_map::Entry;

use madrigal_device::umad::Header;
use madrigal_wire::Mad;

use crate::system::{MILLISECOND, NEVER, Nanos};

/// The simulator owns a request's top 24 TID bits and the program the low 32. The byte
/// between names the agent.
const AGENT_BYTE: usize = 11;

/// Marks `mad` as sent by `agent`, so that its response finds the way back.
#[inline]
pub fn mark(mad: &mut Mad, agent: u8) {
    mad.set_tid(mad.tid() & 0xffff_ffff | u64::from(agent) << 32);
}

/// The agent that sent the request to which `response` belongs.
#[inline]
pub fn requester(response: &Mad) -> u8 {
    response.bytes()[AGENT_BYTE]
}

/// What a marked request and its response have in common: class, agent and TID.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Key(u64);

impl Key {
    #[inline]
    pub fn of(mad: &Mad) -> Key {
        Key(mad.tid() & 0xff_ffff_ffff | u64::from(mad.class().0) << 40)
    }
}

pub struct Request {
    /// As the program sent it.
    pub header: Header,
    pub mad: Mad,
    pub retries_left: u32,
    deadline: Nanos,
}

impl Request {
    #[inline]
    pub fn timeout(&self) -> Nanos {
        Nanos::from(self.header.timeout_ms) * MILLISECOND
    }
}

/// Nearly every request is answered, so deadlines are not kept in order. Only the earliest
/// is remembered, and when it comes all are looked at.
#[derive(Default)]
pub struct Pending {
    places: foldhash::HashMap<Key, usize>,
    requests: Vec<Request>,
    free: Vec<usize>,
    /// No request is due before this.
    pub earliest: Nanos,
}

impl Pending {
    /// False if a request with the same key is already there.
    #[inline]
    pub fn insert(&mut self, header: &Header, mad: &Mad, deadline: Nanos) -> bool {
        let Entry::Vacant(entry) = self.places.entry(Key::of(mad)) else {
            return false;
        };
        let place = self.free.pop().unwrap_or_else(|| {
            self.requests.push(Request {
                header: *header,
                mad: Mad::ZERO,
                retries_left: 0,
                deadline,
            });
            self.requests.len() - 1
        });
        // Field by field, since a whole request would be built first and then moved.
        let request = &mut self.requests[*entry.insert(place)];
        request.header = *header;
        request.mad = *mad;
        request.retries_left = header.retries;
        request.deadline = deadline;
        self.earliest = self.earliest.min(deadline);
        true
    }

    /// Ends a request. It can still be read until the next is inserted.
    #[inline]
    pub fn remove(&mut self, key: Key) -> Option<&Request> {
        let place = self.places.remove(&key)?;
        self.free.push(place);
        Some(&self.requests[place])
    }

    pub fn get_mut(&mut self, key: Key) -> Option<&mut Request> {
        Some(&mut self.requests[*self.places.get(&key)?])
    }

    pub fn reschedule(&mut self, key: Key, deadline: Nanos) {
        if let Some(request) = self.get_mut(key) {
            request.deadline = deadline;
            self.earliest = self.earliest.min(deadline);
        }
    }

    pub fn forget_agent(&mut self, agent: u8) {
        let of_agent = |_: &Key, place: &mut usize| requester(&self.requests[*place].mad) == agent;
        self.free
            .extend(self.places.extract_if(of_agent).map(|(_, place)| place));
    }

    pub fn is_empty(&self) -> bool {
        self.places.is_empty()
    }

    /// The requests whose time has come, oldest first. Each must be removed or rescheduled.
    pub fn due(&mut self, now: Nanos) -> Vec<Key> {
        let mut due = Vec::new();
        self.earliest = NEVER;
        for (&key, &place) in &self.places {
            match self.requests[place].deadline {
                deadline if deadline <= now => due.push((deadline, key)),
                deadline => self.earliest = self.earliest.min(deadline),
            }
        }
        due.sort_unstable_by_key(|&(deadline, _)| deadline);
        due.into_iter().map(|(_, key)| key).collect()
    }
}
