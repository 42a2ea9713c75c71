//! The requests of one port, as a state machine with no clock and no I/O.
//!
//! After [`Transactions::submit`] or a `handle_` call, take
//! [`poll_transmit`](Transactions::poll_transmit) for as long as the ring has room, and call
//! [`handle_timeout`](Transactions::handle_timeout) once [`deadline`](Transactions::deadline)
//! has come. Every request reaches the [`Sink`] exactly once.

mod redirects;
mod responses;
mod shares;
#[cfg(test)]
mod tests;
mod tids;
mod timeouts;
mod transaction;
mod window;

use std::collections::VecDeque;

use madrigal_device::Datagram;

use self::redirects::Redirects;
use self::shares::Shares;
use self::tids::{MAX_IN_FLIGHT, Tids};
use self::transaction::{Phase, Progress, Transaction};
use self::window::Window;
use crate::options::Limits;
use crate::{ErrorKind, Options, Request, RequestError, Response};

/// Nanoseconds since any origin.
pub(crate) type Nanos = u64;

/// Names a transaction, and nothing once that has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Id {
    slot: u32,
    generation: u32,
}

impl Id {
    pub fn to_bits(self) -> u64 {
        u64::from(self.slot) << 32 | u64::from(self.generation)
    }

    pub fn from_bits(bits: u64) -> Id {
        Id {
            slot: (bits >> 32) as u32,
            generation: bits as u32,
        }
    }
}

/// Who gets a transaction's result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Owner {
    pub mailbox: u32,
    pub token: u32,
}

/// Takes the results.
pub(crate) trait Sink {
    /// Takes the response, and leaves a spare box in its place.
    fn succeed(&mut self, owner: Owner, response: &mut Box<Response>);
    fn fail(&mut self, owner: Owner, error: RequestError);
}

/// Subnet management and the general services do not hold each other up.
#[inline]
pub(crate) fn lane(request: &Request) -> usize {
    usize::from(!request.mad.class().is_subnet_management())
}

struct Lane {
    window: Window,
    share_limit: u16,
    waiting: VecDeque<Id>,
}

pub(crate) struct Transactions {
    slots: Vec<Transaction>,
    free: Vec<u32>,
    lanes: [Lane; 2],
    resending: VecDeque<Id>,
    /// How many transactions have a TID.
    in_flight: usize,
    /// No timer is due before this. Answers do not move it, so they cost no upkeep.
    earliest: Nanos,
    tids: Tids,
    shares: Shares,
    redirects: Redirects,
    default_timeout_us: u32,
    default_retries: u8,
    /// Requests that ended while an RMPP transfer of theirs might be open.
    abandoned: Vec<(Id, Datagram)>,
    timeouts: u64,
}

impl Transactions {
    /// For a port that can take `receive_depth` responses at once, and has these P_Keys.
    pub fn new(options: &Options, receive_depth: usize, pkeys: Vec<u16>) -> Transactions {
        let lane = |limits: Limits, depth: usize| Lane {
            window: Window::new(Limits {
                port: usize::from(limits.port).min(depth.max(1)) as u16,
                ..limits
            }),
            share_limit: limits.destination,
            waiting: VecDeque::new(),
        };
        Transactions {
            slots: Vec::new(),
            free: Vec::new(),
            lanes: [
                lane(options.smp, receive_depth / 2),
                lane(options.general, receive_depth),
            ],
            resending: VecDeque::new(),
            in_flight: 0,
            earliest: Nanos::MAX,
            tids: Tids::new(),
            shares: Shares::default(),
            redirects: Redirects::new(pkeys),
            default_timeout_us: options.timeout_us,
            default_retries: options.retries,
            abandoned: Vec::new(),
            timeouts: 0,
        }
    }

    /// Takes a flawless request of the client `client`, and leaves a spare box in its place.
    #[inline(always)]
    pub fn submit(&mut self, client: u8, request: &mut Box<Request>, owner: Owner) -> Id {
        let slot = self.free.pop().unwrap_or_else(|| self.add_slot(owner));
        let lane = lane(request);
        let share_index = self.shares.find(request, lane);
        request.retries.get_or_insert(self.default_retries);
        if request.timeout_us == 0 {
            request.timeout_us = self.default_timeout_us;
        }
        let transaction = &mut self.slots[slot as usize];
        std::mem::swap(&mut transaction.request, request);
        (transaction.tid, transaction.is_general) = (client.into(), lane == 1);
        (transaction.owner, transaction.share) = (owner, share_index);
        (transaction.detour, transaction.progress) = (None, Progress::default());

        let id = Id {
            slot,
            generation: transaction.generation,
        };
        let (share, lane) = (self.shares.get(share_index), &mut self.lanes[lane]);
        if share.admitted < lane.share_limit {
            share.admitted += 1;
            transaction.phase = Phase::Waiting;
            lane.waiting.push_back(id);
        } else {
            transaction.phase = Phase::Blocked;
            share.blocked.push_back(id);
        }
        id
    }

    #[cold]
    fn add_slot(&mut self, owner: Owner) -> u32 {
        self.slots.push(Transaction {
            request: Box::new(Request::blank()),
            tid: 0,
            detour: None,
            owner,
            generation: 0,
            share: 0,
            phase: Phase::Free,
            is_general: false,
            deadline: Nanos::MAX,
            progress: Progress::default(),
        });
        self.slots.len() as u32 - 1
    }

    #[inline(always)]
    fn phase(&self, id: Id) -> Phase {
        match self.slots.get(id.slot as usize) {
            Some(transaction) if transaction.generation == id.generation => transaction.phase,
            _ => Phase::Free,
        }
    }

    /// Whether [`Transactions::poll_transmit`] or its like may have something.
    #[inline]
    pub fn has_output(&self) -> bool {
        !self.abandoned.is_empty()
            || !self.resending.is_empty()
            || self.lanes.iter().any(|lane| !lane.waiting.is_empty())
    }

    /// How many more requests the lane could send at once. Negative if some already wait.
    #[inline]
    pub fn room(&self, lane: usize) -> isize {
        self.lanes[lane].window.room() as isize - self.lanes[lane].waiting.len() as isize
    }

    /// The next request to send, which now counts as sent. One with a payload must go by
    /// RMPP, and [`Transactions::handle_transferred`] be told when it has.
    #[inline(always)]
    pub fn poll_transmit(&mut self, now: Nanos) -> Option<(Id, &Transaction)> {
        let id = match self.next_resend() {
            Some(id) => id,
            None => self.start_next(now)?,
        };
        let transaction = &mut self.slots[id.slot as usize];
        let (phase, deadline) = match transaction.request.payload {
            None => (Phase::InFlight, now + transaction.timeout()),
            Some(_) => (Phase::Transferring, Nanos::MAX),
        };
        transaction.phase = phase;
        transaction.progress.tries += 1;
        transaction.progress.last_sent = now;
        transaction.progress.answers_seen = self.shares.get(transaction.share).answers;
        self.set_timer(id.slot, deadline);
        Some((id, &self.slots[id.slot as usize]))
    }

    #[inline(always)]
    fn next_resend(&mut self) -> Option<Id> {
        loop {
            let id = self.resending.pop_front()?;
            if self.phase(id) == Phase::Resending {
                self.slots[id.slot as usize].progress.is_repeated = true;
                return Some(id);
            }
        }
    }

    #[inline]
    fn can_start(&self) -> bool {
        self.in_flight < MAX_IN_FLIGHT && !self.tids.is_exhausted()
    }

    /// Gives the next waiting request its TID and its place in the window.
    #[inline(always)]
    fn start_next(&mut self, now: Nanos) -> Option<Id> {
        let id = match self.next_waiting(0, now) {
            Some(id) => id,
            None => self.next_waiting(1, now)?,
        };
        let transaction = &mut self.slots[id.slot as usize];
        transaction.tid = self.tids.take(id.slot) << 8 | transaction.tid & 0xff;
        transaction.progress.epoch = self.lanes[transaction.lane()].window.enter();
        transaction.progress.is_repeated = false;
        self.in_flight += 1;
        if transaction.progress.tries == 0 {
            transaction.progress.first_sent = now;
            if !self.redirects.is_empty() {
                transaction.detour = self.redirects.recall(&transaction.request);
            }
        }
        Some(id)
    }

    #[inline(always)]
    fn next_waiting(&mut self, lane: usize, now: Nanos) -> Option<Id> {
        while !self.lanes[lane].waiting.is_empty() {
            self.lanes[lane].window.handle_time(now);
            if self.lanes[lane].window.room() == 0 || !self.can_start() {
                break;
            }
            let id = self.lanes[lane].waiting.pop_front()?;
            if self.phase(id) == Phase::Waiting {
                return Some(id);
            }
        }
        None
    }

    #[inline]
    fn set_timer(&mut self, slot: u32, deadline: Nanos) {
        self.slots[slot as usize].deadline = deadline;
        self.earliest = self.earliest.min(deadline);
    }

    /// Takes back a transaction's TID, timer and place in the window. The TID rests
    /// unless its only try was answered.
    #[inline(always)]
    fn retire_tid(&mut self, now: Nanos, slot: u32, is_answered: bool) {
        let transaction = &mut self.slots[slot as usize];
        let sequence = transaction.tid >> 8;
        transaction.deadline = Nanos::MAX;
        self.in_flight -= 1;
        self.tids.release(sequence);
        if !is_answered || transaction.progress.is_repeated {
            self.tids.rest(now, sequence);
        }
        self.lanes[transaction.lane()]
            .window
            .leave(transaction.progress.epoch);
        let may_be_open = !is_answered || transaction.request.payload.is_some();
        if may_be_open && transaction.request.mad.class().has_rmpp() {
            let id = Id {
                slot,
                generation: transaction.generation,
            };
            self.abandoned.push((id, transaction.datagram()));
        }
    }

    /// Frees a slot that holds no TID, and passes its part of the share on.
    #[inline(always)]
    fn release(&mut self, slot: u32) {
        let transaction = &mut self.slots[slot as usize];
        let was_admitted = transaction.phase != Phase::Blocked;
        let (share, lane) = (transaction.share, transaction.lane());
        transaction.phase = Phase::Free;
        transaction.generation = transaction.generation.wrapping_add(1);
        transaction.request.payload = None;
        self.free.push(slot);
        if !was_admitted {
            return;
        }
        while let Some(next) = self.shares.get(share).blocked.pop_front() {
            if self.phase(next) == Phase::Blocked {
                self.slots[next.slot as usize].phase = Phase::Waiting;
                return self.lanes[lane].waiting.push_back(next);
            }
        }
        self.shares.leave(share);
    }

    /// Ends a transaction with an error. `response` is the answer that caused it, if one did.
    #[cold]
    fn end_in_error(
        &mut self,
        now: Nanos,
        slot: u32,
        kind: ErrorKind,
        response: Option<Response>,
        sink: &mut impl Sink,
    ) {
        let Transaction {
            request,
            progress,
            phase,
            owner,
            ..
        } = &self.slots[slot as usize];
        let (owner, has_tid, is_answered) = (*owner, phase.has_tid(), response.is_some());
        let is_out = matches!(phase, Phase::InFlight | Phase::Transferring);
        let has_unanswered_try = progress.timeouts > 0 || is_out && !is_answered;
        let error = RequestError::new(kind, request, progress.tries, has_unanswered_try, response);
        if has_tid {
            self.retire_tid(now, slot, is_answered);
        }
        self.release(slot);
        sink.fail(owner, error);
    }

    /// Ends a transaction with an error, unless it has ended.
    pub fn fail(&mut self, now: Nanos, id: Id, kind: ErrorKind, sink: &mut impl Sink) {
        if self.phase(id) != Phase::Free {
            self.end_in_error(now, id.slot, kind, None, sink);
        }
    }

    /// Ends with an error every transaction for whose client and owner `is_chosen` holds.
    pub fn fail_where(
        &mut self,
        now: Nanos,
        is_chosen: impl Fn(u8, Owner) -> bool,
        kind: &ErrorKind,
        sink: &mut impl Sink,
    ) {
        for slot in 0..self.slots.len() as u32 {
            let transaction = &self.slots[slot as usize];
            let client = transaction.tid as u8;
            if transaction.phase != Phase::Free && is_chosen(client, transaction.owner) {
                self.end_in_error(now, slot, kind.clone(), None, sink);
            }
        }
    }

    /// A request, as it was sent, whose RMPP transfers should be given up.
    #[inline]
    pub fn poll_abandoned(&mut self) -> Option<(Id, Datagram)> {
        self.abandoned.pop()
    }

    /// How many tries have gone unanswered.
    pub fn timeouts(&self) -> u64 {
        self.timeouts
    }
}
