//! Regions, address handles, completion queues and queue pairs, as the object model sees them.

#![allow(unsafe_code)]

use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;

use madrigal_device::Address;
use madrigal_device::driver::DeviceDriver;
use madrigal_device::verbs::backend::{self, Result};
use madrigal_device::verbs::raw::{
    PostError, PostResult, ReceiveWork, Segment, SendWork, Token, WorkCompletion, flag, opcode,
};
use madrigal_device::verbs::{Capacity, Notify, QueuePairAttributes, QueuePairState, VerbsError};
use nix::errno::Errno;
use nix::sys::epoll::Epoll;

use super::completions::Queue;
use super::context::check_entries;
use super::memory::{Fault, gather_inline, total_length};
use super::packet::{Packet, SOLICITED};
use super::pair::{CONTROLLED_QKEY, PairState, Place, PortTables};
use super::{Adapter, Id, Tables};
use crate::device::SimPort;

pub(super) struct SimRegion {
    pub adapter: Arc<Adapter>,
    pub key: u32,
}

impl backend::Region for SimRegion {
    fn keys(&self) -> (u32, u32) {
        (self.key, self.key)
    }
}

impl Drop for SimRegion {
    fn drop(&mut self) {
        self.adapter.tables().regions.remove(self.key);
    }
}

pub(super) struct SimHandle {
    pub adapter: Arc<Adapter>,
    pub token: Token,
}

impl backend::Handle for SimHandle {
    fn token(&self) -> Token {
        self.token
    }
}

impl Drop for SimHandle {
    fn drop(&mut self) {
        self.adapter.tables().handles.remove(&self.token);
    }
}

pub(super) struct SimCompletions {
    pub adapter: Arc<Adapter>,
    pub id: Id,
    pub epoll: Arc<Epoll>,
}

impl Tables {
    fn queue(&mut self, id: Id) -> &mut Queue {
        self.queues.get_mut(&id).expect("a handle has its queue")
    }

    /// Has the queue pairs whose receives complete on a queue take in what has arrived.
    fn feed(&mut self, id: Id) -> Result<()> {
        let pairs = self.pairs.values_mut();
        pairs
            .filter(|pair| pair.place.receive_queue == id)
            .try_for_each(|pair| pair.take_in(&self.regions, &mut self.queues))
    }
}

// SAFETY: a send is copied before it completes, and a receive is taken off its queue, once,
// before it is filled and completed.
unsafe impl backend::Completions for SimCompletions {
    fn capacity(&self) -> u32 {
        self.adapter.tables().queue(self.id).capacity
    }

    fn poll(&self, into: &mut [WorkCompletion]) -> Result<usize> {
        let mut tables = self.adapter.tables();
        tables.feed(self.id)?;
        if tables.queue(self.id).has_overrun {
            return Err(VerbsError::Overrun);
        }
        for (count, place) in into.iter_mut().enumerate() {
            let Some((completion, freed)) = tables.queue(self.id).entries.pop_front() else {
                return Ok(count);
            };
            *place = completion;
            if let Some(pair) = tables.pairs.get_mut(&completion.qp) {
                pair.sends_held = pair.sends_held.saturating_sub(freed);
            }
        }
        Ok(into.len())
    }

    fn arm(&self, notify: Notify) -> Result<()> {
        let mut tables = self.adapter.tables();
        tables.feed(self.id)?;
        let armed = &mut tables.queue(self.id).armed;
        *armed = armed.filter(|it| *it == Notify::Next).or(Some(notify));
        tables.feed(self.id)
    }

    fn descriptor(&self) -> BorrowedFd<'_> {
        self.epoll.0.as_fd()
    }

    fn acknowledge(&self) -> Result<bool> {
        let mut tables = self.adapter.tables();
        let pairs = tables.pairs.values();
        pairs
            .filter(|pair| pair.place.receive_queue == self.id)
            .try_for_each(|pair| pair.rings.driver.woken())?;
        tables.feed(self.id)?;
        Ok(tables.queue(self.id).take_notification())
    }

    fn resize(&self, entries: u32) -> Result<()> {
        check_entries(entries)?;
        let mut tables = self.adapter.tables();
        tables.feed(self.id)?;
        let queue = tables.queue(self.id);
        if queue.entries.len() > entries as usize {
            return Err(VerbsError::invalid(format!(
                "the completion queue already holds more than {entries} entries"
            )));
        }
        queue.capacity = entries.max(1);
        Ok(())
    }

    fn id(&self) -> u64 {
        self.id.into()
    }
}

impl Drop for SimCompletions {
    fn drop(&mut self) {
        self.adapter.tables().queues.remove(&self.id);
    }
}

pub(super) struct SimPair {
    pub adapter: Arc<Adapter>,
    pub place: Place,
    pub capacity: Capacity,
    pub port: Arc<SimPort>,
}

impl SimPair {
    /// Runs a verb, after the arrivals that came before it.
    fn with<T>(&self, verb: impl FnOnce(&mut PairState, &mut Tables) -> T) -> Result<T> {
        let tables = &mut *self.adapter.tables();
        let pair = tables.pairs.remove(&self.place.number);
        let mut pair = pair.expect("a handle has its queue pair");
        let taken_in = pair.take_in(&tables.regions, &mut tables.queues);
        let result = taken_in.map(|()| verb(&mut pair, tables));
        tables.pairs.insert(self.place.number, pair);
        result
    }

    fn port_tables(&self, port: u8, pkey_index: u16) -> Result<PortTables> {
        let node = &self.adapter.node;
        let (gids, pkeys) = (node.gids(port)?, node.pkeys(port)?);
        if usize::from(pkey_index) >= pkeys.len() {
            return Err(VerbsError::invalid(format!(
                "the P_Key table has no entry {pkey_index}; it has {}",
                pkeys.len()
            )));
        }
        self.port.bind(port)?;
        Ok(PortTables { gids, pkeys })
    }

    /// # Safety
    /// As [`backend::Pair::post_send`].
    unsafe fn send(
        &self,
        work: &SendWork,
        pair: &mut PairState,
        tables: &mut Tables,
    ) -> Result<()> {
        use QueuePairState::{Error, ReadyToSend, SendError};
        if !matches!(pair.state(), ReadyToSend | SendError | Error) {
            return Err(wrong_state("send", pair));
        }
        if pair.sends_held >= self.capacity.sends {
            return Err(VerbsError::QueueFull);
        }
        let immediate = match work.opcode {
            opcode::SEND => None,
            opcode::SEND_WITH_IMMEDIATE => Some(work.immediate),
            _ => return Err(VerbsError::invalid("a datagram queue pair can only send")),
        };
        let most = self.capacity.send_segments;
        // SAFETY: a posted request points to that many segments until its post returns.
        let segments = unsafe { segments(work.segments, work.segment_count, most) }?;
        let address = self.destination(work, tables)?;
        let bytes = if pair.state() != ReadyToSend {
            Err(Fault::Flushed)
        } else if work.flags & flag::INLINE == 0 {
            tables.regions.gather(self.place.domain, segments)
        } else if total_length(segments) > self.capacity.inline_bytes.into() {
            return Err(VerbsError::invalid("the message is too long to be inline"));
        } else {
            // SAFETY: `post_send` requires the segments of an inline send to be readable.
            unsafe { gather_inline(segments) }
        };
        let fault = bytes.as_ref().err().copied();
        if let Ok(bytes) = bytes {
            pair.send(Packet {
                address,
                bytes,
                immediate,
            })?;
        }
        let is_signaled = work.flags & flag::SIGNALED != 0;
        pair.end_send(work.id, fault, is_signaled, &mut tables.queues);
        Ok(())
    }

    fn destination(&self, work: &SendWork, tables: &Tables) -> Result<Address> {
        // SAFETY: every field of the union is made of integers, and this one counts here.
        let target = unsafe { work.target.datagram };
        let handle = tables.handles.get(&target.handle);
        let (_, vector) = handle
            .filter(|(domain, _)| *domain == self.place.domain)
            .ok_or_else(|| VerbsError::invalid("the send has no address handle of this domain"))?;
        let is_solicited = work.flags & flag::SOLICITED != 0;
        let mut address = Address::gsi(vector.lid);
        address.qp = target.qp & 0xff_ffff;
        address.qkey = target.qkey;
        address.sl = vector.sl | if is_solicited { SOLICITED } else { 0 };
        address.path_bits = vector.path_bits;
        address.grh = vector.grh;
        Ok(address)
    }

    /// # Safety
    /// As [`backend::Pair::post_receive`].
    unsafe fn receive(
        &self,
        work: &ReceiveWork,
        pair: &mut PairState,
        tables: &mut Tables,
    ) -> Result<()> {
        let most = self.capacity.receive_segments;
        // SAFETY: a posted request points to that many segments until its post returns.
        let segments = unsafe { segments(work.segments, work.segment_count, most) }?;
        match pair.state() {
            QueuePairState::Reset => return Err(wrong_state("take receives", pair)),
            QueuePairState::Error => pair.fail_receive(work.id, Fault::Flushed, &mut tables.queues),
            _ if pair.receives.len() >= self.capacity.receives as usize => {
                return Err(VerbsError::QueueFull);
            }
            _ => pair.receives.push_back((work.id, segments.into())),
        }
        Ok(())
    }
}

// SAFETY: a send is copied while it is posted. A receive is used only while it is in the
// queue, which a reset empties and a drop removes, both under the lock that its use holds.
unsafe impl backend::Pair for SimPair {
    fn number(&self) -> u32 {
        self.place.number
    }

    fn capacity(&self) -> Capacity {
        self.capacity
    }

    fn query(&self) -> Result<QueuePairAttributes> {
        self.with(|pair, _| pair.attributes)
    }

    fn modify(&self, change: &QueuePairAttributes) -> Result<()> {
        let is_controlled = change.qkey.is_some_and(|key| key & CONTROLLED_QKEY != 0);
        if is_controlled && !self.adapter.node.is_privileged()? {
            return Err(VerbsError::os("change a queue pair")(Errno::EPERM));
        }
        self.with(|pair, tables| {
            let mut next = pair.attributes;
            next.port = change.port.or(next.port);
            next.pkey_index = change.pkey_index.or(next.pkey_index);
            next.qkey = change.qkey.or(next.qkey);
            next.send_psn = change.send_psn.or(next.send_psn);
            if let (Some(port), Some(pkey_index)) = (next.port, next.pkey_index)
                && (change.port.is_some() || change.pkey_index.is_some())
            {
                pair.port = self.port_tables(port, pkey_index)?;
            }
            pair.attributes = next;
            pair.enter(change.state.unwrap_or(pair.state()), &mut tables.queues);
            Ok(())
        })?
    }

    unsafe fn post_send(&self, chain: &mut [SendWork]) -> PostResult {
        self.with(|pair, tables| {
            // SAFETY: `send` requires of each request what this method does of the chain.
            let posted = post_each(chain, |work| unsafe { self.send(work, pair, tables) });
            // A simulator that has ended says so at the next poll.
            let _ = pair.publish();
            posted
        })?
    }

    unsafe fn post_receive(&self, chain: &mut [ReceiveWork]) -> PostResult {
        self.with(|pair, tables| {
            // SAFETY: `receive` requires of each request what this method does of the chain.
            post_each(chain, |work| unsafe { self.receive(work, pair, tables) })
        })?
    }
}

impl Drop for SimPair {
    fn drop(&mut self) {
        let mut tables = self.adapter.tables();
        if let Some(pair) = tables.pairs.remove(&self.place.number) {
            // Closing is not enough: a child between fork and exec may hold the doorbell.
            let epoll = &tables.queue(self.place.receive_queue).epoll;
            let driver = &pair.rings.driver;
            driver.descriptors(&mut |doorbell| _ = epoll.delete(doorbell));
        }
    }
}

fn post_each<W>(chain: &[W], mut post: impl FnMut(&W) -> Result<()>) -> PostResult {
    let mut chain = chain.iter().enumerate();
    chain.try_for_each(|(posted, work)| post(work).map_err(|error| PostError { posted, error }))
}

fn wrong_state(action: &str, pair: &PairState) -> VerbsError {
    let state = pair.state();
    VerbsError::invalid(format!("a queue pair in state {state:?} cannot {action}"))
}

/// # Safety
/// `first` points to `count` segments, which outlive the result.
unsafe fn segments<'a>(first: *const Segment, count: u32, most: u32) -> Result<&'a [Segment]> {
    match count {
        0 => Ok(&[]),
        _ if count > most => Err(VerbsError::invalid(format!(
            "the request has {count} segments, and its queue takes {most}"
        ))),
        // SAFETY: `first` points to `count` segments, and so is not null when there are any.
        _ => Ok(unsafe { std::slice::from_raw_parts(first, count as usize) }),
    }
}
