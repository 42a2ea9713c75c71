//! The timer queue. Events of one moment run in the order in which they were scheduled.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Duration;

use madrigal_device::Datagram;
use madrigal_wire::Mad;
use slab::Slab;

use super::traps::TrapId;
use super::{ClientId, QueuePair, is_response};

/// Room for more events than this is given back once the queue has emptied.
const KEPT: usize = 4096;

pub(super) enum Event {
    /// A datagram that was held up reaches its destination.
    Arrive(QueuePair, Datagram),
    /// A management processor is done with a request.
    Serve(QueuePair, Datagram),
    /// A trap is sent, unless it has been repressed.
    Trap(TrapId),
    /// The scenario has steps that are due.
    Script,
}

impl Event {
    pub fn mad(&self) -> Option<&Mad> {
        match self {
            Event::Arrive(_, datagram) | Event::Serve(_, datagram) => Some(&datagram.mad),
            Event::Trap(_) | Event::Script => None,
        }
    }
}

#[derive(Default)]
pub(super) struct Events {
    /// Time, serial number and index in `places`. Events are too large to move about in a heap.
    order: BinaryHeap<Reverse<(Duration, u64, usize)>>,
    places: Slab<(Option<ClientId>, Event)>,
    serial: u64,
}

impl Events {
    pub fn push(&mut self, time: Duration, cause: Option<ClientId>, event: Event) {
        let place = self.places.insert((cause, event));
        self.serial += 1;
        self.order.push(Reverse((time, self.serial, place)));
    }

    #[inline]
    pub fn next_time(&self) -> Option<Duration> {
        self.order.peek().map(|Reverse((time, ..))| *time)
    }

    pub fn pop_due(&mut self, now: Duration) -> Option<(Duration, Option<ClientId>, Event)> {
        self.next_time().filter(|time| *time <= now)?;
        let Reverse((time, _, place)) = self.order.pop()?;
        let (cause, event) = self.places.remove(place);
        self.shrink();
        Some((time, cause, event))
    }

    /// Drops the responses that are on their way to a client that has gone.
    pub fn forget_answers_to(&mut self, client: ClientId) {
        self.places.retain(|_, (_, event)| {
            !matches!(event, Event::Arrive(_, Datagram { mad, .. })
                if is_response(mad) && ClientId::of_tid(mad.tid()) == Some(client))
        });
        let is_kept = |Reverse((.., place)): &Reverse<(_, _, usize)>| self.places.contains(*place);
        self.order.retain(is_kept);
        self.shrink();
    }

    fn shrink(&mut self) {
        if self.order.is_empty() && self.places.capacity() > KEPT {
            *self = Events::default();
        }
    }
}
