//! Completion queues and their notifications.

use std::collections::{BTreeMap, VecDeque};
use std::os::fd::AsFd;
use std::sync::Arc;

use madrigal_device::poll;
use madrigal_device::verbs::backend::EventSink;
use madrigal_device::verbs::raw::WorkCompletion;
use madrigal_device::verbs::{Event, Notify};
use nix::sys::epoll::Epoll;
use nix::sys::eventfd::EventFd;

use super::Id;

pub type Queues = BTreeMap<Id, Queue>;

/// A completion, and how many places in its send queue are free once it is polled.
pub type Entry = (WorkCompletion, u32);

pub struct Queue {
    pub entries: VecDeque<Entry>,
    pub capacity: u32,
    pub armed: Option<Notify>,
    /// Holds `notification`, and the doorbells of the queue pairs whose receives complete here.
    pub epoll: Arc<Epoll>,
    notification: EventFd,
    pub has_overrun: bool,
    /// How many polls in a row have found nothing.
    pub idle_polls: u32,
    id: Id,
    sink: EventSink,
}

impl Queue {
    pub fn new(id: Id, capacity: u32, sink: EventSink) -> nix::Result<Queue> {
        let notification = poll::event()?;
        Ok(Queue {
            entries: VecDeque::new(),
            capacity,
            armed: None,
            epoll: Arc::new(poll::any_of([notification.as_fd()])?),
            notification,
            has_overrun: false,
            idle_polls: 0,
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
            let _ = self.notification.write(1);
        }
    }

    /// Whether there has been a notification since the last call.
    pub fn take_notification(&self) -> bool {
        self.notification.read().is_ok()
    }
}
