//! Completion queues and their notifications.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use madrigal_device::verbs::backend::{EventSink, Result};
use madrigal_device::verbs::raw::WorkCompletion;
use madrigal_device::verbs::{Event, Notify, VerbsError};
use nix::sys::epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags};
use nix::sys::eventfd::{EfdFlags, EventFd};

use super::Id;

pub type Queues = BTreeMap<Id, Queue>;

/// A completion, and how many places in its send queue are free once it is polled.
pub type Entry = (WorkCompletion, u32);

pub struct Queue {
    pub entries: VecDeque<Entry>,
    pub capacity: u32,
    pub armed: Option<Notify>,
    /// Holds `bell`, and the doorbells of the queue pairs whose receives complete here.
    pub epoll: Arc<Epoll>,
    bell: EventFd,
    has_overrun: bool,
    id: Id,
    sink: EventSink,
}

impl Queue {
    pub fn new(id: Id, capacity: u32, sink: EventSink) -> nix::Result<Queue> {
        let epoll = Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC)?;
        let bell = EventFd::from_flags(EfdFlags::EFD_CLOEXEC | EfdFlags::EFD_NONBLOCK)?;
        epoll.add(&bell, EpollEvent::new(EpollFlags::EPOLLIN, 0))?;
        Ok(Queue {
            entries: VecDeque::new(),
            capacity,
            armed: None,
            epoll: Arc::new(epoll),
            bell,
            has_overrun: false,
            id,
            sink,
        })
    }

    pub fn push(&mut self, entry: Entry, is_solicited: bool) {
        if self.entries.len() >= self.capacity as usize {
            self.has_overrun = true;
            return self
                .sink
                .report(Event::CompletionQueueError(self.id.into()));
        }
        self.entries.push_back(entry);
        let is_urgent = is_solicited || entry.0.status != 0;
        let is_wanted = |notify: &mut Notify| is_urgent || *notify == Notify::Next;
        if self.armed.take_if(is_wanted).is_some() {
            let _ = self.bell.write(1);
        }
    }

    pub fn check(&self) -> Result<()> {
        if self.has_overrun {
            Err(VerbsError::Overrun)
        } else {
            Ok(())
        }
    }

    /// Whether there has been a notification since the last call.
    pub fn take_notification(&self) -> bool {
        self.bell.read().is_ok()
    }
}
