//! What the passing of time does to transactions.

use madrigal_device::Datagram;

use super::{Id, Nanos, Phase, Sink, Transaction, Transactions};
use crate::ErrorKind;

/// Timers cost nothing until one is due, and then all slots are searched. That happens at
/// most this often, or less often where it takes long.
const TIMER_SLACK: Nanos = 250_000;
const TIMER_SLACK_PER_SLOT: Nanos = 100;

/// After this many tries in a row with nothing heard, a destination is taken for dead.
const SILENCES_OF_THE_DEAD: u16 = 8;

impl Transactions {
    /// Whether [`Transactions::handle_timeout`] has work at `now`.
    #[inline]
    pub fn is_due(&self, now: Nanos) -> bool {
        now >= self.earliest.min(self.tids.period_end())
    }

    /// When something may happen without a response. It may be early, but never late.
    pub fn deadline(&self) -> Nanos {
        let mut deadline = if self.in_flight == 0 {
            Nanos::MAX
        } else {
            self.earliest
        };
        for lane in self.lanes.iter().filter(|lane| !lane.waiting.is_empty()) {
            if self.tids.is_exhausted() {
                deadline = deadline.min(self.tids.period_end());
            } else if lane.window.room() == 0 {
                deadline = deadline.min(lane.window.epoch_end());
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
        for slot in 0..self.slots.len() as u32 {
            let transaction = &self.slots[slot as usize];
            if transaction.due() > now {
                continue;
            }
            let has_rmpp = transaction.request.mad.class().has_rmpp();
            let heard = has_rmpp
                .then(|| last_segment(&transaction.datagram()))
                .flatten();
            match heard.map(|heard| heard + transaction.patience()) {
                Some(deadline) if deadline > now => self.set_timer(slot, deadline),
                Some(_) => self.end_in_error(now, slot, ErrorKind::TimedOut, None, sink),
                None if transaction.phase == Phase::BackingOff => self.send_again(now, slot, true),
                None => self.handle_silence(now, slot, sink),
            }
        }
        let earliest = self.slots.iter().map(Transaction::due).min();
        let slack = TIMER_SLACK.max(self.slots.len() as Nanos * TIMER_SLACK_PER_SLOT);
        self.earliest = earliest.unwrap_or(Nanos::MAX).max(now + slack);
    }

    fn send_again(&mut self, now: Nanos, slot: u32, is_answered: bool) {
        let transaction = &mut self.slots[slot as usize];
        if transaction.request.payload.is_some() {
            return self.restart(now, slot, is_answered);
        }
        transaction.phase = Phase::Resending;
        self.resending.push_back(Id {
            slot,
            generation: transaction.generation,
        });
        self.set_timer(slot, Nanos::MAX);
    }

    fn handle_silence(&mut self, now: Nanos, slot: u32, sink: &mut impl Sink) {
        self.timeouts += 1;
        let transaction = &mut self.slots[slot as usize];
        transaction.progress.timeouts += 1;
        let share = self.shares.get(transaction.share);
        if share.answers == transaction.answers_seen {
            share.silences = share.silences.saturating_add(1);
        } else {
            let last_sent = transaction.deadline.saturating_sub(transaction.timeout());
            self.lanes[transaction.lane()].window.shrink(now, last_sent);
        }
        let is_dead = share.silences >= SILENCES_OF_THE_DEAD;
        if transaction.detour.is_some() {
            self.redirects.forget(&transaction.request);
        }

        let is_last = transaction.progress.timeouts > transaction.retries();
        if is_last || transaction.request.payload.is_some() {
            if is_dead {
                self.fail_blocked_like(now, slot, sink);
            }
            self.end_in_error(now, slot, ErrorKind::TimedOut, None, sink);
        } else if transaction.detour.is_some()
            && (transaction.progress.redirects == 0
                || transaction.progress.timeouts == transaction.retries())
        {
            // A remembered redirect may be stale, and even a fresh one may lead to a queue pair
            // that has just ended. So the next try, or at least the last, asks the agent itself.
            transaction.progress.redirects = 0;
            self.restart(now, slot, false);
            self.slots[slot as usize].detour = None;
        } else {
            self.send_again(now, slot, false);
        }
    }

    /// Spares the requests queued for a dead destination a round of timeouts each. Only
    /// those of the same kind, since an agent may ignore one attribute and answer another.
    fn fail_blocked_like(&mut self, now: Nanos, slot: u32, sink: &mut impl Sink) {
        let kind = |Transaction { request, .. }: &Transaction| {
            (
                request.mad.class(),
                request.mad.method(),
                request.mad.attribute_id(),
            )
        };
        let (ignored, share) = (
            kind(&self.slots[slot as usize]),
            self.slots[slot as usize].share,
        );
        let mut blocked = std::mem::take(self.shares.blocked(share));
        blocked.retain(|&id| {
            if self.phase(id) == Phase::Blocked && kind(&self.slots[id.slot as usize]) == ignored {
                self.end_in_error(now, id.slot, ErrorKind::Unreachable, None, sink);
            }
            self.phase(id) == Phase::Blocked
        });
        *self.shares.blocked(share) = blocked;
    }
}
