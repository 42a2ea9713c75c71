//! The timer queue. Events of one moment run in the order in which they were scheduled.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Duration;

use madrigal_device::Datagram;

use super::traps::TrapId;
use super::{ClientId, Terminal, is_response};

/// Room for more events than this is given back once the queue has emptied.
const KEPT: usize = 4096;

pub(super) enum Event {
    /// A datagram that was held up reaches its destination.
    Arrive(Terminal, Datagram),
    /// A management processor is done with a request.
    Serve(Terminal, Datagram),
    /// A trap is sent, unless it has been repressed.
    Trap(TrapId),
    /// The scenario has steps that are due.
    Script,
}

#[derive(Default)]
pub(super) struct Events {
    /// Time, serial number and place: small, since the heap moves them about.
    order: BinaryHeap<Reverse<(Duration, u64, usize)>>,
    places: Vec<Option<(Option<ClientId>, Event)>>,
    free: Vec<usize>,
    serial: u64,
}

impl Events {
    pub fn push(&mut self, time: Duration, cause: Option<ClientId>, event: Event) {
        let place = self.free.pop().unwrap_or_else(|| {
            self.places.push(None);
            self.places.len() - 1
        });
        self.places[place] = Some((cause, event));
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
        let (cause, event) = self.places[place].take()?;
        self.free.push(place);
        self.shrink();
        Some((time, cause, event))
    }

    /// Drops the responses that are on their way to a client that has gone.
    pub fn forget_answers_to(&mut self, client: ClientId) {
        let is_answer = |(_, event): &mut (_, Event)| {
            matches!(event, Event::Arrive(_, Datagram { mad, .. })
                if is_response(mad) && ClientId::of_tid(mad.tid()) == Some(client))
        };
        self.order.retain(|&Reverse((.., place))| {
            let dropped = self.places[place].take_if(is_answer).map(|_| place);
            self.free.extend(dropped);
            dropped.is_none()
        });
        self.shrink();
    }

    fn shrink(&mut self) {
        if self.order.is_empty() && self.places.len() > KEPT {
            *self = Events::default();
        }
    }
}
