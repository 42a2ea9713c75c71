//! Regions, windows, address handles and completion queues, as the object model sees them.

#![allow(unsafe_code)]

use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;

use madrigal_device::verbs::backend::{self, Result};
use madrigal_device::verbs::raw::{Token, WorkCompletion};
use madrigal_device::verbs::{Notify, VerbsError};
use nix::errno::Errno;
use nix::sys::epoll::Epoll;

use super::completions::Queue;
use super::context::check_entries;
use super::{Adapter, Id, Tables};

/// A program that polls in vain yields this often, in case its peer waits for the same processor.
const POLLS_PER_YIELD: u32 = 128;

/// A region or a window.
pub(super) struct SimMemory {
    pub adapter: Arc<Adapter>,
    pub key: u32,
}

impl backend::Region for SimMemory {
    fn keys(&self) -> (u32, u32) {
        (self.key, self.key)
    }

    fn token(&self) -> Token {
        self.key as Token
    }

    fn deregister(&mut self) -> Result<()> {
        if (self.adapter.tables().resources.regions).has_windows_on(self.key) {
            return Err(VerbsError::os("deregister memory")(Errno::EBUSY));
        }
        Ok(())
    }
}

impl backend::Window for SimMemory {
    fn first_key(&self) -> u32 {
        self.key
    }

    fn token(&self) -> Token {
        self.key as Token
    }
}

impl Drop for SimMemory {
    fn drop(&mut self) {
        self.adapter.tables().resources.regions.remove(self.key);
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
    pub(super) fn queue(&mut self, id: Id) -> &mut Queue {
        let queue = self.resources.queues.get_mut(&id);
        queue.expect("a handle has its queue")
    }

    /// Has the datagram queue pairs whose receives complete on a queue take in what has arrived.
    fn feed(&mut self, id: Id) -> Result<()> {
        self.take_in(|place| place.receive_queue == id)
    }

    /// Moves completions into `into`, and frees the places of their sends.
    fn take_entries(&mut self, id: Id, into: &mut [WorkCompletion]) -> usize {
        for (count, place) in into.iter_mut().enumerate() {
            let Some((completion, freed)) = self.queue(id).entries.pop_front() else {
                return count;
            };
            *place = completion;
            let datagram = self.pairs.get_mut(&completion.qp).map(|it| &mut it.work);
            let connected = self.connected.get_mut(&completion.qp);
            if let Some(work) = datagram.or(connected.map(|it| &mut it.work)) {
                work.sends_held = work.sends_held.saturating_sub(freed);
            }
        }
        into.len()
    }
}

// SAFETY: a request is taken off its queue, once, when it completes, and a queue's requests
// complete in order.
unsafe impl backend::Completions for SimCompletions {
    fn capacity(&self) -> u32 {
        self.adapter.tables().queue(self.id).capacity
    }

    fn poll(&self, into: &mut [WorkCompletion]) -> Result<usize> {
        let mut tables = self.adapter.tables_in_turn();
        tables.feed(self.id)?;
        tables.schedule.was_polled = true;
        let has_moved = tables.advance_for_caller();
        if tables.queue(self.id).has_overrun {
            return Err(VerbsError::Overrun);
        }
        let count = tables.take_entries(self.id, into);
        let idle_polls = &mut tables.queue(self.id).idle_polls;
        *idle_polls = if count != 0 || has_moved {
            0
        } else {
            *idle_polls + 1
        };
        if *idle_polls == POLLS_PER_YIELD {
            *idle_polls = 0;
            drop(tables);
            std::thread::yield_now();
        }
        Ok(count)
    }

    fn arm(&self, notify: Notify) -> Result<()> {
        let mut tables = self.adapter.tables();
        tables.feed(self.id)?;
        let armed = &mut tables.queue(self.id).armed;
        *armed = armed.filter(|it| *it == Notify::Next).or(Some(notify));
        tables.expect_sleep();
        tables.feed(self.id)
    }

    fn descriptor(&self) -> BorrowedFd<'_> {
        self.epoll.0.as_fd()
    }

    fn acknowledge(&self) -> Result<bool> {
        let mut tables = self.adapter.tables();
        let pairs = tables.pairs.values();
        pairs
            .filter(|pair| pair.work.place.receive_queue == self.id)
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
        self.adapter.tables().resources.queues.remove(&self.id);
    }
}
