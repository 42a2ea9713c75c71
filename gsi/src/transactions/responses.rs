//! What a response does to its transaction: it completes, delays or redirects it.

use madrigal_device::Datagram;
use madrigal_wire::Status;

use super::transaction::Progress;
use super::{Id, Nanos, Phase, Sink, Transactions, redirects};
use crate::{ErrorKind, Response};

const FIRST_BACK_OFF: Nanos = 1_000_000;

impl Transactions {
    /// The transaction that `response` answers.
    #[inline(always)]
    pub fn find(&self, response: &Datagram) -> Option<Id> {
        let tid = response.mad.tid();
        let slot = self.tids.holder(tid)?;
        let transaction = &self.slots[slot as usize];
        let id = transaction.id(slot);
        (self.tids.may_be(transaction.tid, tid) && transaction.is_answered_by(response))
            .then_some(id)
    }

    /// Takes a response for the transaction that [`Transactions::find`] just named.
    #[inline(always)]
    pub fn handle_response(
        &mut self,
        now: Nanos,
        Id { slot, .. }: Id,
        response: &mut Box<Response>,
        sink: &mut impl Sink,
    ) {
        let transaction = &self.slots[slot as usize];
        let (owner, first_sent) = (transaction.owner, transaction.first_sent);
        let Progress {
            tries, timeouts, ..
        } = transaction.progress;
        let destination = self.destinations.get(transaction.destination);
        destination.note_answer();
        destination.widen_now_and_then();
        let window = &mut self.qps[transaction.qp()].window;
        match timeouts {
            0 => window.grow(),
            _ => window.shrink(now, first_sent),
        }
        match tries {
            _ if transaction.is_general => {}
            1 => self.round_trip.note_answer(now, first_sent),
            _ => self.round_trip.note_late_answer(now, first_sent),
        }
        // A busy agent or a redirect brings further answers, which must not count the loss again.
        if !(response.mad().status().is_busy() || response.mad().status().is_redirect()) {
            self.recovered += u64::from(timeouts);
        }

        response.elapsed_ns = now.saturating_sub(first_sent);
        if !response.mad().status().is_ok() {
            return self.handle_refusal(now, slot, response, sink);
        }
        self.retire_tid(now, slot, true);
        self.release(slot);
        sink.succeed(owner, response);
    }

    #[cold]
    fn handle_refusal(&mut self, now: Nanos, slot: u32, response: &Response, sink: &mut impl Sink) {
        let status = response.mad().status();
        let outcome = if status.is_busy() {
            self.back_off(now, slot, status)
        } else if status.is_redirect() && !response.mad().class().is_subnet_management() {
            self.redirect(now, slot, response)
                .map_err(ErrorKind::Redirect)
        } else {
            Err(ErrorKind::Status(status))
        };
        if let Err(kind) = outcome {
            self.end_in_error(now, slot, kind, Some(response.clone()), sink);
        }
    }

    /// Waits twice as long after each "busy", for as long as all tries may take together.
    fn back_off(&mut self, now: Nanos, slot: u32, status: Status) -> Result<(), ErrorKind> {
        let transaction = &mut self.slots[slot as usize];
        if transaction.phase == Phase::BackingOff {
            return Ok(());
        }
        let doublings = transaction.progress.busy_answers.min(30);
        let pause = (FIRST_BACK_OFF << doublings).min(transaction.timeout().div_ceil(4));
        if now + pause > transaction.first_sent + transaction.total_timeout() {
            return Err(ErrorKind::Status(status));
        }
        transaction.phase = Phase::BackingOff;
        transaction.progress.busy_answers = doublings + 1;
        self.set_timer(slot, now + pause);
        Ok(())
    }

    fn redirect(&mut self, now: Nanos, slot: u32, response: &Response) -> Result<(), &'static str> {
        let transaction = &mut self.slots[slot as usize];
        self.redirects.forget(&transaction.request);
        if transaction.progress.redirects == redirects::MAX_HOPS {
            return Err("too many in a row");
        }
        let target = self
            .redirects
            .target(transaction.target(), response.mad().data_as())?;
        self.redirects.remember(&transaction.request, target);
        transaction.progress.redirects += 1;
        self.restart(now, slot, true);
        self.slots[slot as usize].redirected_to = Some(target);
        Ok(())
    }

    /// Sends a request again as a new exchange, which no earlier response can answer.
    pub(super) fn restart(&mut self, now: Nanos, slot: u32, is_answered: bool) {
        self.retire_tid(now, slot, is_answered);
        let transaction = &mut self.slots[slot as usize];
        transaction.phase = Phase::Waiting;
        let id = transaction.id(slot);
        self.qps[transaction.qp()].waiting.push_front(id);
    }

    /// The destination has the request's whole payload. Since it will not take it a
    /// second time, one long wait stands for all the tries.
    pub fn handle_transferred(&mut self, now: Nanos, id: Id) {
        if self.phase(id) == Phase::Transferring {
            let transaction = &mut self.slots[id.slot as usize];
            transaction.phase = Phase::InFlight;
            let deadline = now + transaction.total_timeout();
            self.set_timer(id.slot, deadline);
        }
    }
}
