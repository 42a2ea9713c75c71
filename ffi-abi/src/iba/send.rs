//! Posted lists, from the call to the callback.

#![forbid(unsafe_code)]

use std::ptr;

use madrigal::Sent;
use madrigal_device::BiasedGuard;

use super::abi::{Dgrm, Status};
use super::client::{Client, Service};
use super::element::Element;
use super::failure::{self, fail};
use super::packet;
use super::store::{Posted, Slot, State, Store, store};

impl Slot {
    #[inline(always)]
    fn mark_posted(&mut self, place: Posted) {
        self.state = State::Posted(place);
        self.element.header().flags |= Dgrm::ON_SEND_QUEUE;
    }

    #[inline(always)]
    fn posted(&mut self) -> &mut Posted {
        match &mut self.state {
            State::Posted(posted) => posted,
            _ => unreachable!("an element stays posted until its list has ended"),
        }
    }
}

impl Store {
    /// Holding the lock throughout, this has seen every element before the first can end.
    #[inline]
    pub fn post(&mut self, handle: usize, list: *mut Dgrm) -> Result<(), Status> {
        let (Some(index), Some(service)) = (self.single(list), self.services.get_mut(&handle))
        else {
            return self.post_list(handle, list);
        };
        let slot = &mut self.slots[index];
        if !start(service, &mut slot.element, index) {
            return Err(Status::INVALID_STATE);
        }
        slot.mark_posted(Posted {
            service: handle,
            head: index,
            next: None,
            unfinished: 1,
        });
        Ok(())
    }

    #[inline(never)]
    fn post_list(&mut self, handle: usize, list: *mut Dgrm) -> Result<(), Status> {
        let read = self.read_list(list);
        read.map_err(|status| fail(status, "the caller does not hold all of the list"))?;
        let Some(service) = self.services.get_mut(&handle) else {
            return Err(fail(Status::INVALID_PARAMETER, "no such registration"));
        };
        let mut unfinished = 0;
        for &index in &self.list {
            unfinished += usize::from(start(service, &mut self.slots[index].element, index));
        }
        if unfinished == 0 {
            return Err(Status::INVALID_STATE);
        }
        let (head, mut next) = (self.list[0], None);
        for &index in self.list.iter().rev() {
            self.slots[index].mark_posted(Posted::new(handle, head, next, unfinished));
            next = Some(index);
        }
        Ok(())
    }

    /// Ends one element, and gives its list if that was the last.
    #[inline]
    fn end_posted(&mut self, index: usize, status: Status) -> Option<*mut Dgrm> {
        let slot = &mut self.slots[index];
        slot.element.header().status = status;
        let Posted { head, next, .. } = *slot.posted();
        if head == index && next.is_none() {
            slot.mark_held(ptr::null_mut());
            return Some(slot.element.pointer());
        }
        let unfinished = &mut self.slots[head].posted().unfinished;
        *unfinished -= 1;
        (*unfinished == 0).then(|| self.unpost(head))
    }

    /// Makes a list the client's again, linked as it was posted.
    fn unpost(&mut self, head: usize) -> *mut Dgrm {
        let mut at = Some(head);
        while let Some(index) = at {
            at = self.slots[index].posted().next;
            let next = at.map_or(ptr::null_mut(), |next| self.slots[next].element.pointer());
            self.slots[index].mark_held(next);
        }
        self.slots[head].element.pointer()
    }

    /// The lists of a service that will hear of no more ends.
    pub fn cancel_posted(&mut self, service: usize) -> Vec<*mut Dgrm> {
        let slots = self.slots.iter();
        let heads = slots.filter_map(|(index, slot)| match slot.state {
            State::Posted(it) if it.service == service && it.head == index => Some(index),
            _ => None,
        });
        let heads: Vec<usize> = heads.collect();
        heads.into_iter().map(|head| self.unpost(head)).collect()
    }
}

/// The dispatcher's callback for an element that has left.
#[inline]
pub fn end(client: &Client, sent: &Sent) {
    let error = sent.result.as_ref().err();
    let status = error.map_or(Status::SUCCESS, failure::of_send);
    let mut locked = store();
    if let Some(list) = locked.end_posted(sent.token as usize, status) {
        give_back(client, list, locked);
    }
}

/// Gives a list that has left to the send callback, or else to its pools.
#[inline]
pub fn give_back(client: &Client, list: *mut Dgrm, mut locked: BiasedGuard<Store>) {
    if let Some(callback) = client.on_sent {
        drop(locked);
        return callback(client.context.pointer(), list);
    }
    // The store has just linked the list, so it takes it.
    let _ = locked.put(list);
}

/// Sends an element, sets its status, and says whether its end will be told.
#[inline(always)]
fn start(service: &mut Service, element: &mut Element, index: usize) -> bool {
    let result = packet::send(service, element, index as u64);
    // It stays cancelled if the client deregisters before its end is known.
    element.header().status = result.err().unwrap_or(Status::CANCELED);
    result.is_ok()
}
