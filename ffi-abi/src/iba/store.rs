//! Every element, pool and registration, and who holds each element now.
//!
//! A pointer from C is looked up before it is followed, and all that matters is kept where C
//! cannot write. No callback runs, and no registration is dropped, under the store's lock.

#![forbid(unsafe_code)]

use std::collections::HashMap;
use std::ptr;

use foldhash::fast::FixedState;
use madrigal_device::{BiasedGuard, BiasedMutex};
use slab::Slab;

use super::abi::{Dgrm, Status};
use super::client::Service;
use super::element::{Element, Shape};
use crate::boundary::PerProcess;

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
    /// The slots of the list that was last [read](Store::read_list).
    pub list: Vec<usize>,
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
#[derive(Clone, Copy, derive_more::Constructor)]
pub struct Posted {
    pub service: usize,
    pub head: usize,
    pub next: Option<usize>,
    /// In the head: how many of the list's elements have not ended.
    pub unfinished: usize,
}

#[derive(derive_more::Constructor)]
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
        header.next = next;
        header.flags = Dgrm::ALLOCATED;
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
    Posted(Posted),
}

#[inline(always)]
pub fn store() -> BiasedGuard<'static, Store> {
    static STORE: PerProcess<BiasedMutex<Store>> = PerProcess::new(BiasedMutex::new(Store::new(0)));
    STORE.get().lock()
}

impl Store {
    const fn new(loans: u64) -> Store {
        Store {
            slots: Slab::new(),
            by_address: map(),
            pools: map(),
            services: map(),
            list: Vec::new(),
            spare: Vec::new(),
            received: 0,
            loans,
        }
    }

    /// Adds a free element.
    pub fn add(&mut self, element: Element, origin: Origin) -> usize {
        let address = element.pointer().addr();
        let index = self.slots.insert(Slot::new(element, origin, State::Free));
        self.by_address.insert(address, index);
        index
    }

    pub fn remove(&mut self, index: usize) {
        let address = self.slots.remove(index).element.pointer().addr();
        self.by_address.remove(&address);
    }

    /// Frees what nobody can ask for any more.
    #[inline(always)]
    pub fn free_unused(&mut self) {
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

    /// The fast path of [`Store::read_list`]: the slot of a list of one element.
    #[inline(always)]
    pub fn single(&self, list: *const Dgrm) -> Option<usize> {
        let is_last = |index: &usize| self.slots[*index].element.fields().next.is_null();
        self.held(list).filter(is_last)
    }

    /// The slot of an element that the client holds.
    #[inline(always)]
    pub fn held(&self, element: *const Dgrm) -> Option<usize> {
        let index = *self.by_address.get(&element.addr())?;
        matches!(self.slots[index].state, State::Held { .. }).then_some(index)
    }

    /// Reads the slots of a list into `list`, and fails unless the client holds all of it. One that
    /// is longer than the store leads in a circle.
    pub fn read_list(&mut self, mut next: *mut Dgrm) -> Result<(), Status> {
        self.list.clear();
        while self.list.len() < self.slots.len()
            && let Some(index) = self.held(next)
        {
            self.list.push(index);
            next = self.slots[index].element.fields().next;
            if next.is_null() {
                return Ok(());
            }
        }
        Err(Status::INVALID_PARAMETER)
    }

    #[inline]
    pub fn put(&mut self, list: *mut Dgrm) -> Result<(), Status> {
        match self.single(list) {
            Some(index) => self.release(index),
            None => self.put_list(list)?,
        }
        self.free_unused();
        Ok(())
    }

    #[inline(never)]
    fn put_list(&mut self, list: *mut Dgrm) -> Result<(), Status> {
        self.read_list(list)?;
        while let Some(index) = self.list.pop() {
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
        header.next = ptr::null_mut();
        header.flags = 0;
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
        slot.origin = Origin::Received { is_segment };
        slot.state = State::Held { loan };
        slot.element.reset_received();
        Some((index, &mut slot.element))
    }

    #[inline(never)]
    fn add_received(&mut self) -> Option<usize> {
        if self.received >= MAX_RECEIVED {
            return None;
        }
        let element = Element::new(&Shape::received())?;
        self.received += 1;
        Some(self.add(element, Origin::Received { is_segment: false }))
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
        self.free_unused();
    }
}
