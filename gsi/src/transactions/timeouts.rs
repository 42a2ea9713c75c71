//! What the passing of time does to transactions.

use madrigal_device::Datagram;

use super::{Nanos, Phase, Sink, Transaction, Transactions};
use crate::ErrorKind;

/// When a timer is due, all slots are searched. To bound that cost, searches are at least this
/// far apart, and further where there are many slots.
const TIMER_SLACK: Nanos = 250_000;
const TIMER_SLACK_PER_SLOT: Nanos = 100;

/// After this many tries in a row with nothing heard, a destination is taken for dead.
const SILENT_TRIES_UNTIL_DEAD: u8 = 8;

impl Transactions {
    /// Whether [`Transactions::handle_timeout`] has work at `now`.
    #[inline]
    pub fn is_due(&self, now: Nanos) -> bool {
        now >= self.earliest.min(self.tids.period_end())
    }

    /// When something may happen without a response. It may be early, but never late.
    pub fn deadline(&self) -> Nanos {
        let has_timers = self.in_flight != 0 || !self.unawaited_smps.is_empty();
        let timer = has_timers.then_some(self.earliest);
        let mut deadline = timer.unwrap_or(Nanos::MAX);
        for qp in self.qps.iter().filter(|qp| !qp.waiting.is_empty()) {
            if self.tids.is_exhausted() {
                deadline = deadline.min(self.tids.period_end());
            } else if qp.window.room() == 0 {
                deadline = deadline.min(qp.window.epoch_end());
            }
        }
        deadline
    }

    /// Retries or ends what is overdue. `last_segment` tells when a segment of the
    /// multi-packet response to a request last came, if one is arriving.
    pub fn handle_timeout(
        &mut self,
        now: Nanos,
        last_segment: impl Fn(&Datagram) -> Option<Nanos>,
        sink: &mut impl Sink,
    ) {
        self.tids.handle_timeout(now);
        let next_look = self.release_lost_smps(now);
        for slot in 0..self.slots.len() as u32 {
            let transaction = &self.slots[slot as usize];
            if transaction.due() > now {
                continue;
            }
            let has_rmpp = transaction.request.mad.class().has_rmpp();
            let heard = has_rmpp
                .then(|| last_segment(&transaction.datagram()))
                .flatten();
            match heard.map(|heard| heard + transaction.total_timeout()) {
                Some(deadline) if deadline > now => self.set_timer(slot, deadline),
                Some(_) => self.end_in_error(now, slot, ErrorKind::TimedOut, None, sink),
                None if transaction.phase == Phase::BackingOff => self.send_again(now, slot, true),
                None => self.handle_silence(now, slot, sink),
            }
        }
        let earliest = self.slots.iter().map(Transaction::due).min();
        let slack = TIMER_SLACK.max(self.slots.len() as Nanos * TIMER_SLACK_PER_SLOT);
        self.earliest = earliest
            .unwrap_or(Nanos::MAX)
            .min(next_look)
            .max(now + slack);
    }

    fn send_again(&mut self, now: Nanos, slot: u32, is_answered: bool) {
        let transaction = &mut self.slots[slot as usize];
        if transaction.request.payload.is_some() {
            return self.restart(now, slot, is_answered);
        }
        transaction.phase = Phase::Resending;
        if transaction.is_general || transaction.epoch == self.qps[0].window.epoch() {
            self.resending.push_back(transaction.id(slot));
        } else {
            self.lost_smps.push_back(transaction.id(slot));
        }
        self.set_timer(slot, Nanos::MAX);
    }

    fn handle_silence(&mut self, now: Nanos, slot: u32, sink: &mut impl Sink) {
        self.timeouts += 1;
        let transaction = &mut self.slots[slot as usize];
        transaction.progress.timeouts += 1;
        let destination = self.destinations.get(transaction.destination);
        if destination.answers == transaction.answers_seen {
            destination.silences = destination.silences.saturating_add(1);
        } else {
            let last_sent = transaction.deadline.saturating_sub(transaction.timeout());
            let qp = &mut self.qps[transaction.qp()];
            qp.window.shrink(now, last_sent);
            destination.narrow(qp.per_destination);
        }
        let is_dead = destination.silences >= SILENT_TRIES_UNTIL_DEAD;
        if transaction.redirected_to.is_some() {
            self.redirects.forget(&transaction.request);
        }

        let is_last = transaction.progress.timeouts > transaction.retries();
        if is_last || transaction.request.payload.is_some() {
            if is_dead {
                self.fail_blocked_like(now, slot, sink);
            }
            self.end_in_error(now, slot, ErrorKind::TimedOut, None, sink);
        } else if transaction.redirected_to.is_some()
            && (transaction.progress.redirects == 0
                || transaction.progress.timeouts == transaction.retries())
        {
            // A remembered redirect may be stale, and even a fresh one may lead to a queue pair
            // that has just ended. So the next try, or at least the last, asks the agent itself.
            transaction.progress.redirects = 0;
            self.restart(now, slot, false);
            self.slots[slot as usize].redirected_to = None;
        } else {
            self.send_again(now, slot, false);
        }
    }

    /// Fails the requests queued for a dead destination, so that each need not time out. It takes
    /// only those of the same kind, since an agent may ignore one attribute and answer another.
    fn fail_blocked_like(&mut self, now: Nanos, slot: u32, sink: &mut impl Sink) {
        let kind = |Transaction { request, .. }: &Transaction| {
            let mad = &request.mad;
            (mad.class(), mad.method(), mad.attribute_id())
        };
        let transaction = &self.slots[slot as usize];
        let (ignored, destination) = (kind(transaction), transaction.destination);
        let mut blocked = std::mem::take(self.destinations.blocked(destination));
        blocked.retain(|&id| {
            if self.phase(id) == Phase::Blocked && kind(&self.slots[id.slot as usize]) == ignored {
                self.end_in_error(now, id.slot, ErrorKind::Unreachable, None, sink);
            }
            self.phase(id) == Phase::Blocked
        });
        *self.destinations.blocked(destination) = blocked;
    }
}
