//! How a transaction gives back what it holds, and how it fails.

use super::{Id, Nanos, Owner, Phase, Sink, Transactions};
use crate::{ErrorKind, RequestError, Response};

impl Transactions {
    /// Takes back a transaction's TID, timer and place in the window. The TID goes into
    /// quarantine unless its only try was answered.
    #[inline(always)]
    pub(super) fn retire_tid(&mut self, now: Nanos, slot: u32, is_answered: bool) {
        let transaction = &mut self.slots[slot as usize];
        let deadline = std::mem::replace(&mut transaction.deadline, Nanos::MAX);
        self.in_flight -= 1;
        self.tids.release(transaction.tid);
        if !is_answered || transaction.progress.is_repeated {
            self.tids.quarantine(now, transaction.tid);
        }
        let window = &mut self.qps[transaction.qp()].window;
        let is_out = transaction.phase == Phase::InFlight && !is_answered && now < deadline;
        if is_out && !transaction.is_general && transaction.epoch == window.epoch() {
            // It is still in the fabric, though nobody waits for it.
            let end = deadline.min(now + self.round_trip.patience());
            self.unawaited_smps.push((transaction.first_sent, end));
            self.earliest = self.earliest.min(end);
        } else {
            window.leave(transaction.epoch);
        }
        let may_be_open = !is_answered || transaction.request.payload.is_some();
        if may_be_open && transaction.request.mad.class().has_rmpp() {
            self.abandoned
                .push((transaction.id(slot), transaction.datagram()));
        }
    }

    /// Frees a slot that holds no TID, and gives its place in the destination's window to the next.
    #[inline(always)]
    pub(super) fn release(&mut self, slot: u32) {
        let transaction = &mut self.slots[slot as usize];
        let was_admitted = transaction.phase != Phase::Blocked;
        let (destination, qp) = (transaction.destination, transaction.qp());
        transaction.phase = Phase::Free;
        transaction.generation = transaction.generation.wrapping_add(1);
        transaction.request.payload = None;
        self.free.push(slot);
        if !was_admitted {
            return;
        }
        let largest = self.qps[qp].per_destination;
        self.destinations.get(destination).admitted -= 1;
        while self.destinations.get(destination).has_room(largest)
            && let Some(next) = self.destinations.unblock(destination)
        {
            if self.phase(next) == Phase::Blocked {
                self.slots[next.slot as usize].phase = Phase::Waiting;
                self.qps[qp].waiting.push_back(next);
                self.destinations.get(destination).admitted += 1;
            }
        }
        self.destinations.free_if_idle(destination);
    }

    /// Ends a transaction with an error. `response` is the answer that caused it, if one did.
    #[cold]
    pub(super) fn end_in_error(
        &mut self,
        now: Nanos,
        slot: u32,
        kind: ErrorKind,
        response: Option<Response>,
        sink: &mut impl Sink,
    ) {
        let it = &self.slots[slot as usize];
        let (owner, has_tid, is_answered) = (it.owner, it.phase.has_tid(), response.is_some());
        let is_out = matches!(it.phase, Phase::InFlight | Phase::Transferring);
        let has_unanswered_try = it.progress.timeouts > 0 || is_out && !is_answered;
        let tries = it.progress.tries.into();
        let error = RequestError::new(kind, &it.request, tries, has_unanswered_try, response);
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
        mut is_chosen: impl FnMut(u8, Owner) -> bool,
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
}
