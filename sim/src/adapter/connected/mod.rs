//! Reliable and unreliable connected queue pairs.
//!
//! A circuit loses nothing, so nothing is ever sent twice. Where an adapter would try again, a
//! request waits instead, and fails once those tries would have been used up.

mod end;
mod object;
mod requester;
mod responder;
#[cfg(test)]
mod tests;

use std::time::{Duration, Instant};

use madrigal_device::verbs::{QueuePairEvent, QueuePairState};

use self::end::End;
use self::requester::Requester;
use self::responder::Responder;
use super::Resources;
use super::work::{Fault, Place, WorkQueues};
use crate::circuit::Attention;

pub(super) use object::SimConnected;

/// The longest message, in bytes.
pub const MAX_MESSAGE: u32 = 1 << 31;
/// A real adapter answers however busy its host is, so a peer that is alive gets this long.
const PATIENCE: Duration = Duration::from_secs(10);

/// What one turn has done.
#[derive(Clone, Copy, Default, derive_more::BitOr)]
pub struct Progress {
    pub has_moved: bool,
    /// Another turn may find work, though no doorbell is rung.
    pub is_unfinished: bool,
}

/// What both halves of a queue pair work with during a turn.
struct Turn<'a> {
    work: &'a mut WorkQueues,
    resources: &'a mut Resources,
    has_moved: bool,
    /// The peer has something to read, or room that it may be waiting for.
    has_news: bool,
    is_one_sided: bool,
}

pub struct Connected {
    pub work: WorkQueues,
    /// From ReadyToReceive on, until it fails or is reset.
    end: Option<End>,
    requester: Requester,
    responder: Responder,
}

impl Connected {
    fn new(place: Place) -> Connected {
        Connected {
            work: WorkQueues::new(place),
            end: None,
            requester: Requester::default(),
            responder: Responder::default(),
        }
    }

    /// Takes responses, serves requests and sends its own, up to a ring of each.
    pub fn advance(&mut self, resources: &mut Resources) -> Progress {
        let Some(end) = &mut self.end else {
            return Progress::default();
        };
        let mut turn = Turn {
            work: &mut self.work,
            resources,
            has_moved: false,
            has_news: false,
            is_one_sided: false,
        };
        let sent = self.requester.advance(end, &mut turn);
        let served = self.responder.advance(end, &mut turn);
        if turn.has_news {
            end.notify(turn.is_one_sided);
        }
        let is_full = end.requests_out.is_full || end.responses_out.is_full;
        let progress = Progress {
            has_moved: turn.has_moved,
            is_unfinished: turn.has_moved && (is_full || end.is_loopback()),
        };
        if let Err(fault) = sent {
            self.fail_send(fault, resources);
        }
        if served.is_err() {
            self.enter(QueuePairState::Error, resources);
        }
        progress
    }

    fn fail_send(&mut self, fault: Fault, resources: &mut Resources) {
        if !self
            .requester
            .end_oldest(Some(fault), &mut self.work, resources)
        {
            self.work.report(QueuePairEvent::Fatal, resources);
        }
        let state = match self.work.is_reliable() {
            true => QueuePairState::Error,
            false => QueuePairState::SendError,
        };
        self.enter(state, resources);
    }

    fn enter(&mut self, state: QueuePairState, resources: &mut Resources) {
        use QueuePairState::{Error, Reset, SendDrained, SendError};
        match state {
            Reset => *self = Connected::new(self.work.place),
            Error | SendError => self.requester.flush(&mut self.work, resources),
            _ => {}
        }
        if state == Error {
            self.end = None;
            self.responder.flush(&self.work, resources);
        }
        if state != self.work.state() {
            self.requester.is_draining = state == SendDrained;
        }
        self.work.enter(state, resources);
    }

    /// Ends what has waited too long. Each wait starts at the first call that finds it.
    pub fn keep_time(&mut self, now: Instant, resources: &mut Resources) {
        let Some(end) = &self.end else { return };
        self.responder.keep_time(now, &self.work);
        let (retries, is_reliable) = (self.retry_time(), self.work.is_reliable());
        let limit = match retries {
            _ if is_reliable && end.has_peer_died() => retries.min(PATIENCE),
            _ if !self.requester.has_work(&self.work) => Duration::MAX,
            _ if !is_reliable => PATIENCE,
            _ if !end.reaches_peer() => retries,
            _ if self.requester.is_held => Duration::MAX,
            _ => retries.max(PATIENCE),
        };
        let since = &mut self.requester.waiting_since;
        if limit == Duration::MAX {
            *since = None;
        } else if now - *since.get_or_insert(now) >= limit {
            // The last response may have come just now.
            if !self.advance(resources).has_moved || self.requester.waiting_since.is_some() {
                self.give_up(resources);
            }
        }
    }

    fn give_up(&mut self, resources: &mut Resources) {
        match &mut self.end {
            Some(_) if self.work.is_reliable() => self.fail_send(Fault::RetriesExceeded, resources),
            Some(_) => self.requester.is_unheard = true,
            None => {}
        }
    }

    /// How long an adapter would try for (IBA volume 1, 9.7.6.1.3).
    fn retry_time(&self) -> Duration {
        let attributes = &self.work.attributes;
        match (attributes.ack_timeout, attributes.retries) {
            (Some(code @ 1..), Some(retries)) => {
                Duration::from_nanos(4096 << code) * (u32::from(retries) + 1)
            }
            _ => Duration::MAX,
        }
    }

    pub fn attend(&self, attention: Attention) {
        self.end.iter().for_each(|end| end.attend(attention));
    }

    pub fn answer_doorbell(&mut self) {
        self.end.iter_mut().for_each(End::answer_doorbell);
    }
}
