//! How a request gets through the windows and goes out.

use super::fast_path::{ExpectedResponse, HAS_FAST_PATH};
use super::tids::MAX_IN_FLIGHT;
use super::transaction::Progress;
use super::{Id, Nanos, Owner, Phase, Transaction, Transactions, qp};
use crate::Request;

impl Transactions {
    /// Takes a valid request of the client `client`, and leaves a spare box in its place.
    ///
    /// If it `may_leave` and nothing is in its way, it counts as sent at once and is given
    /// back for the ring. Otherwise [`Transactions::poll_transmit`] will have it.
    #[inline(always)]
    pub fn submit(
        &mut self,
        now: Nanos,
        client: u8,
        request: &mut Box<Request>,
        owner: Owner,
        may_leave: bool,
    ) -> (Id, Option<&Transaction>) {
        let slot = self.free.pop().unwrap_or_else(|| self.add_slot(owner));
        let qp = qp(request);
        let index = self.destinations.find(request, request.mad.class());
        request.retries.get_or_insert(self.default_retries);
        request.timeout_us = self.timeout_us(request.timeout_us, qp);
        let transaction = &mut self.slots[slot as usize];
        std::mem::swap(&mut transaction.request, request);
        transaction.tid = client.into();
        transaction.is_general = qp == 1;
        transaction.owner = owner;
        transaction.destination = index;
        transaction.redirected_to = None;
        transaction.progress = Progress::default();
        transaction.deadline = Nanos::MAX;
        let id = transaction.id(slot);

        self.qps[qp].window.handle_time(now);
        let destination = self.destinations.get(index);
        if !destination.has_room(self.qps[qp].per_destination) {
            transaction.phase = Phase::Blocked;
            self.destinations.blocked(index).push_back(id);
            return (id, None);
        }
        destination.admitted += 1;
        if may_leave && self.qps[qp].waiting.is_empty() && self.has_room(qp, now) {
            self.start(slot, now);
            return (id, Some(self.count_as_sent(slot, now)));
        }
        self.slots[slot as usize].phase = Phase::Waiting;
        self.qps[qp].waiting.push_back(id);
        (id, None)
    }

    #[cold]
    fn add_slot(&mut self, owner: Owner) -> u32 {
        self.slots.push(Transaction {
            request: Box::new(Request::blank()),
            tid: 0,
            expected: ExpectedResponse::NONE,
            redirected_to: None,
            owner,
            generation: 0,
            destination: 0,
            phase: Phase::Free,
            is_general: false,
            first_sent: 0,
            epoch: 0,
            answers_seen: 0,
            deadline: Nanos::MAX,
            progress: Progress::default(),
        });
        self.slots.len() as u32 - 1
    }

    /// The next request to send, which now counts as sent. One with a payload must go by
    /// RMPP, and [`Transactions::handle_transferred`] be told when it has.
    #[inline(always)]
    pub fn poll_transmit(&mut self, now: Nanos) -> Option<(Id, &Transaction)> {
        let id = match self.next_resend() {
            Some(id) => id,
            None => {
                let id = self.next_waiting(now)?;
                self.start(id.slot, now);
                id
            }
        };
        Some((id, self.count_as_sent(id.slot, now)))
    }

    #[inline(always)]
    fn next_resend(&mut self) -> Option<Id> {
        loop {
            let id = (self.resending.pop_front()).or_else(|| self.next_smp_to_resend())?;
            if self.phase(id) == Phase::Resending {
                self.slots[id.slot as usize].progress.is_repeated = true;
                return Some(id);
            }
        }
    }

    #[inline(always)]
    fn next_waiting(&mut self, now: Nanos) -> Option<Id> {
        for qp in 0..self.qps.len() {
            while !self.qps[qp].waiting.is_empty() && self.has_room(qp, now) {
                let id = self.qps[qp].waiting.pop_front()?;
                if self.phase(id) == Phase::Waiting {
                    return Some(id);
                }
            }
        }
        None
    }

    #[inline(always)]
    fn has_room(&mut self, qp: usize, now: Nanos) -> bool {
        let is_behind_retries = qp == 0 && !self.lost_smps.is_empty();
        let window = &mut self.qps[qp].window;
        window.handle_time(now);
        window.room() != 0
            && !is_behind_retries
            && self.in_flight < MAX_IN_FLIGHT
            && !self.tids.is_exhausted()
    }

    /// Gives a request its TID and its place in the window.
    #[inline(always)]
    fn start(&mut self, slot: u32, now: Nanos) {
        let transaction = &mut self.slots[slot as usize];
        transaction.tid = self.tids.take(slot) | transaction.tid & 0xff;
        let window = &mut self.qps[transaction.qp()].window;
        window.enter(1);
        transaction.epoch = window.epoch();
        transaction.progress.is_repeated = false;
        self.in_flight += 1;
        if transaction.progress.tries == 0 {
            transaction.first_sent = now;
            if !self.redirects.is_empty() {
                transaction.redirected_to = self.redirects.recall(&transaction.request);
            }
        }
    }

    #[inline(always)]
    fn count_as_sent(&mut self, slot: u32, now: Nanos) -> &Transaction {
        let transaction = &mut self.slots[slot as usize];
        (transaction.phase, transaction.deadline) = match transaction.request.payload {
            None => (Phase::InFlight, now + transaction.timeout()),
            Some(_) => (Phase::Transferring, Nanos::MAX),
        };
        transaction.expected = match (transaction.progress.tries, &transaction.redirected_to) {
            (0, None) if HAS_FAST_PATH => ExpectedResponse::to(&transaction.request),
            _ => ExpectedResponse::NONE,
        };
        transaction.progress.tries = transaction.progress.tries.saturating_add(1);
        transaction.answers_seen = self.destinations.get(transaction.destination).answers;
        let (timeout, qp) = (transaction.deadline - now, transaction.qp());
        self.earliest = self.earliest.min(self.first_look(now, timeout, qp));
        &self.slots[slot as usize]
    }
}
