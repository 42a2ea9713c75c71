//! Every element, pool and registration, and who holds each element now.
//!
//! A pointer from C is looked up before it is followed, and all that matters is kept where C
//! cannot write. No callback runs, and no registration is dropped, under the store's lock.

#![forbid(unsafe_code)]

use std::collections::HashMap;
use std::ptr;
use std::sync::MutexGuard;

use foldhash::fast::FixedState;
use slab::Slab;

use super::abi::{Dgrm, Status};
use super::client::Service;
use super::element::{Element, Shape};
use crate::boundary::ProcessMutex;

/// The most received datagrams that wait for reuse.
const MAX_SPARE: usize = 1024;

/// The most received datagrams that clients hold: 1.1 GiB. Later ones are dropped.
const MAX_RECEIVED: usize = 1 << 19;

/// By handle or address.
type Map<T> = HashMap<usize, T, FixedState>;

const fn map<T>() -> Map<T> {
    HashMap::with_hasher(FixedState::with_seed(0))
}

#[derive(Default)]
pub struct Store {
    pub slots: Slab<Slot>,
    by_address: Map<usize>,
    pub pools: Map<Pool>,
    pub services: Map<Service>,
    /// The slots of the list that was last claimed.
    pub claimed: Vec<usize>,
    spare: Vec<usize>,
    received: usize,
    loans: u64,
}

pub struct Pool {
    pub shape: Shape,
    pub can_grow: bool,
    pub free: Vec<usize>,
    pub total: u32,
}

/// An element's place in a posted list, by slots.
#[derive(Clone, Copy)]
pub struct Posted {
    pub service: usize,
    pub head: usize,
    pub next: Option<usize>,
    /// In the head: how many of the list's elements have not ended.
    pub unfinished: usize,
}

pub struct Slot {
    pub element: Element,
    pub origin: Origin,
    pub state: State,
}

impl Slot {
    /// Makes it the client's, in a list that goes on with `next`.
    #[inline(always)]
    pub fn mark_held(&mut self, next: *mut Dgrm) {
        self.state = State::Held { loan: 0 };
        let header = self.element.header();
        (header.next, header.flags) = (next, Dgrm::ALLOCATED);
    }
}

#[derive(Clone, Copy)]
pub enum Origin {
    Pool(usize),
    Received { is_segment: bool },
}

#[derive(Clone, Copy)]
pub enum State {
    Free,
    /// The client's. A received datagram has the number of the callback that lent it.
    Held {
        loan: u64,
    },
    /// In the list of the call that has the lock.
    Claimed {
        loan: u64,
    },
    Posted(Posted),
}

#[inline]
pub fn store() -> MutexGuard<'static, Store> {
    static STORE: ProcessMutex<Store> = ProcessMutex::new(Store::new(0));
    STORE.lock()
}

impl Store {
    const fn new(loans: u64) -> Store {
        Store {
            slots: Slab::new(),
            by_address: map(),
            pools: map(),
            services: map(),
            claimed: Vec::new(),
            spare: Vec::new(),
            received: 0,
            loans,
        }
    }

    /// Makes a free element. `None` without memory.
    pub fn add(&mut self, shape: &Shape, origin: Origin) -> Option<usize> {
        let (element, state) = (Element::new(shape)?, State::Free);
        let address = element.pointer().addr();
        let index = self.slots.insert(Slot {
            element,
            origin,
            state,
        });
        self.by_address.insert(address, index);
        Some(index)
    }

    pub fn remove(&mut self, index: usize) {
        let address = self.slots.remove(index).element.pointer().addr();
        self.by_address.remove(&address);
    }

    /// Frees what nobody can ask for any more.
    #[inline(always)]
    pub fn tidy(&mut self) {
        if self.services.is_empty() {
            self.free_spares();
        }
    }

    #[cold]
    fn free_spares(&mut self) {
        while let Some(index) = self.spare.pop() {
            self.free_received(index);
        }
        if self.slots.is_empty() && self.pools.is_empty() {
            *self = Store::new(self.loans);
        }
    }

    #[inline(never)]
    fn free_received(&mut self, index: usize) {
        self.remove(index);
        self.received -= 1;
    }

    /// The slot of a list of one element that the client holds. That is the usual list, and
    /// needs no [claim](Store::claim).
    #[inline(always)]
    pub fn lone(&self, list: *const Dgrm) -> Option<usize> {
        let (index, _) = self.held(list)?;
        let is_lone = self.slots[index].element.fields().next.is_null();
        is_lone.then_some(index)
    }

    /// The slot of an element that the client holds, and the loan that it is under.
    #[inline(always)]
    pub fn held(&self, element: *const Dgrm) -> Option<(usize, u64)> {
        let index = *self.by_address.get(&element.addr())?;
        match self.slots[index].state {
            State::Held { loan } => Some((index, loan)),
            _ => None,
        }
    }

    /// Takes a whole list from the client into `claimed`, or none of it. A list that leads in a
    /// circle meets an element that is no longer held.
    pub fn claim(&mut self, list: *mut Dgrm) -> Result<(), Status> {
        self.claimed.clear();
        let mut next = list;
        while let Some((index, loan)) = self.held(next) {
            let slot = &mut self.slots[index];
            slot.state = State::Claimed { loan };
            self.claimed.push(index);
            next = slot.element.header().next;
            if next.is_null() {
                return Ok(());
            }
        }
        self.unclaim();
        Err(Status::INVALID_PARAMETER)
    }

    /// Gives the claimed list back to the client.
    #[cold]
    pub fn unclaim(&mut self) {
        for &index in &self.claimed {
            let state = &mut self.slots[index].state;
            if let State::Claimed { loan } = *state {
                *state = State::Held { loan };
            }
        }
    }

    #[inline]
    pub fn put(&mut self, list: *mut Dgrm) -> Result<(), Status> {
        match self.lone(list) {
            Some(index) => self.release(index),
            None => self.put_list(list)?,
        }
        self.tidy();
        Ok(())
    }

    #[inline(never)]
    fn put_list(&mut self, list: *mut Dgrm) -> Result<(), Status> {
        self.claim(list)?;
        while let Some(index) = self.claimed.pop() {
            self.release(index);
        }
        Ok(())
    }

    /// Returns one element to its pool, or to the spare received ones.
    #[inline(always)]
    pub fn release(&mut self, index: usize) {
        let slot = &mut self.slots[index];
        slot.state = State::Free;
        let header = slot.element.header();
        (header.next, header.flags) = (ptr::null_mut(), 0);
        match slot.origin {
            Origin::Pool(handle) => {
                let pool = self.pools.get_mut(&handle);
                pool.expect("a pool outlives its elements").free.push(index);
            }
            Origin::Received { .. } if self.spare.len() < MAX_SPARE => self.spare.push(index),
            Origin::Received { .. } => self.free_received(index),
        }
    }

    #[inline]
    pub fn new_loan(&mut self) -> u64 {
        self.loans += 1;
        self.loans
    }

    /// A blank received datagram. `None` if clients hold too many, or without memory.
    #[inline(always)]
    pub fn lend(&mut self, loan: u64, is_segment: bool) -> Option<(usize, &mut Element)> {
        let index = self.spare.pop().or_else(|| self.add_received())?;
        let slot = &mut self.slots[index];
        (slot.origin, slot.state) = (Origin::Received { is_segment }, State::Held { loan });
        slot.element.reset_received();
        Some((index, &mut slot.element))
    }

    #[inline(never)]
    fn add_received(&mut self) -> Option<usize> {
        if self.received >= MAX_RECEIVED {
            return None;
        }
        let index = self.add(&Shape::received(), Origin::Received { is_segment: false })?;
        self.received += 1;
        Some(index)
    }

    /// The slot, if it is still lent under `loan`.
    #[inline]
    pub fn lent(&mut self, index: usize, loan: u64) -> Option<&mut Slot> {
        let slot = self.slots.get_mut(index)?;
        matches!(slot.state, State::Held { loan: held } if held == loan).then_some(slot)
    }

    /// Takes back those of a chain's elements that the client has neither put nor posted.
    #[inline(always)]
    pub fn recall(&mut self, chain: &[usize], loan: u64) {
        for &index in chain {
            if self.lent(index, loan).is_some() {
                self.release(index);
            }
        }
        self.tidy();
    }
}
