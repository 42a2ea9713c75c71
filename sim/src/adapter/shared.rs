//! Shared receive queues.

#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::sync::Arc;

use madrigal_device::verbs::backend::{self, EventSink, Result};
use madrigal_device::verbs::raw::{PostResult, ReceiveWork};
use madrigal_device::verbs::{Event, SharedCapacity, VerbsError};

use super::context::{MAX_REQUESTS, MAX_SEGMENTS, check_limit};
use super::requests::{Receive, post_each};
use super::{Adapter, Id, Tables};

pub struct SharedQueue {
    id: Id,
    capacity: SharedCapacity,
    receives: VecDeque<Receive>,
}

impl SharedQueue {
    /// The oldest receive. Falling below the limit raises an event, and clears the limit.
    pub fn take(&mut self, sink: &EventSink) -> Option<Receive> {
        let receive = self.receives.pop_front()?;
        if self.receives.len() < self.capacity.limit as usize {
            self.capacity.limit = 0;
            sink.report(Event::SharedQueueLow(self.id.into()));
        }
        Some(receive)
    }
}

fn check_capacity(wanted: &SharedCapacity) -> Result<()> {
    check_limit("a shared queue's requests", wanted.receives, MAX_REQUESTS)?;
    check_limit("a request's segments", wanted.segments, MAX_SEGMENTS)?;
    check_limit("a shared queue's limit", wanted.limit, wanted.receives)
}

pub(super) struct SimShared {
    adapter: Arc<Adapter>,
    pub id: Id,
}

impl SimShared {
    pub fn new(adapter: &Arc<Adapter>, capacity: SharedCapacity) -> Result<SimShared> {
        check_capacity(&capacity)?;
        let mut tables = adapter.tables();
        let (id, receives) = (tables.new_id(), VecDeque::new());
        let queue = SharedQueue {
            id,
            capacity,
            receives,
        };
        tables.resources.shared.insert(id, queue);
        let adapter = Arc::clone(adapter);
        Ok(SimShared { adapter, id })
    }

    /// Runs a verb, after the datagrams that came before it, and before the messages that wait.
    fn with<T>(&self, verb: impl FnOnce(&mut SharedQueue) -> T) -> Result<T> {
        let tables: &mut Tables = &mut self.adapter.tables();
        tables.take_in(|place| place.shared_queue == Some(self.id))?;
        let queue = tables.resources.shared.get_mut(&self.id);
        let result = verb(queue.expect("a handle has its queue"));
        tables.advance_for_caller();
        Ok(result)
    }
}

// SAFETY: a receive is used only while it is in the queue, which a drop removes, or held by a
// queue pair, all of which are dropped first.
unsafe impl backend::SharedQueue for SimShared {
    fn query(&self) -> Result<SharedCapacity> {
        self.with(|queue| queue.capacity)
    }

    fn modify(&self, requests: Option<u32>, limit: Option<u32>) -> Result<()> {
        self.with(|queue| {
            let mut next = queue.capacity;
            next.receives = requests.unwrap_or(next.receives);
            next.limit = limit.unwrap_or(next.limit);
            check_capacity(&next)?;
            if queue.receives.len() > next.receives as usize {
                let why = format!(
                    "the shared queue holds more than {} receives",
                    next.receives
                );
                return Err(VerbsError::Invalid(why));
            }
            queue.capacity = next;
            Ok(())
        })?
    }

    unsafe fn post_receive(&self, chain: &mut [ReceiveWork]) -> PostResult {
        self.with(|queue| {
            post_each(chain, |work| {
                // SAFETY: a posted request points to its segments until its post returns.
                let receive = unsafe { Receive::read(work, queue.capacity.segments) }?;
                if queue.receives.len() >= queue.capacity.receives as usize {
                    return Err(VerbsError::QueueFull);
                }
                queue.receives.push_back(receive);
                Ok(())
            })
        })?
    }

    fn id(&self) -> u64 {
        self.id.into()
    }
}

impl Drop for SimShared {
    fn drop(&mut self) {
        self.adapter.tables().resources.shared.remove(&self.id);
    }
}
