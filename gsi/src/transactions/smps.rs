//! Which SMPs count against the port's window.
//!
//! SMPs have no flow control, so the window must hold however slow the fabric is. An SMP therefore
//! keeps its place until its try times out, unless answers to later ones show that it is lost.

use super::{Id, Nanos, Phase, Transaction, Transactions};

/// The most lost SMPs that wait for their timeouts outside the window. A kernel with flow control
/// lets an agent await 128, and holds further ones back while our timers run.
const MAX_LOST: usize = 112;

impl Transactions {
    /// When to look at a try that is sent `now`.
    #[inline(always)]
    pub(super) fn first_look(&self, now: Nanos, timeout: Nanos, qp: usize) -> Nanos {
        match qp {
            0 => now + timeout.min(self.round_trip.patience()),
            _ => now + timeout,
        }
    }

    /// Frees the places of the SMPs that have left the fabric. Gives the time to look again.
    pub(super) fn release_lost_smps(&mut self, now: Nanos) -> Nanos {
        let window = &mut self.qps[0].window;
        let has_left = |&mut (sent, end): &mut _| end <= now || self.round_trip.is_lost(now, sent);
        for _ in self.unawaited_smps.extract_if(.., has_left) {
            window.leave(window.epoch());
        }
        let mut next = Nanos::MAX;
        let (patience, epoch) = (self.round_trip.patience(), window.epoch());
        let is_out = |it: &Transaction| !it.is_general && it.phase == Phase::InFlight;
        let is_lost = |it: &&Transaction| is_out(it) && it.epoch != epoch;
        let mut lost = self.slots.iter().filter(is_lost).count();
        for it in self
            .slots
            .iter_mut()
            .filter(|it| is_out(it) && it.epoch == epoch)
        {
            let sent = it.deadline.saturating_sub(it.timeout());
            if lost < MAX_LOST && self.round_trip.is_lost(now, sent) {
                lost += 1;
                window.leave(epoch);
                it.epoch = window.past_epoch();
                if it.request.is_impatient {
                    it.deadline = now;
                }
            } else if now < sent + patience {
                next = next.min(sent + patience);
            } else if it.request.is_impatient {
                self.unawaited_smps.push((sent, it.deadline));
                (it.epoch, it.deadline) = (window.past_epoch(), now);
            } else {
                next = next.min(now + patience / 2);
            }
        }
        let looks = self
            .unawaited_smps
            .iter()
            .map(|&(_, end)| end.min(now + patience / 2));
        looks.fold(next, Nanos::min)
    }

    /// Whether the window is full, and the last SMP was answered within `time`.
    #[inline]
    pub fn awaits_smps_within(&self, time: Nanos) -> bool {
        self.qps[0].window.room() == 0 && self.round_trip.latest <= time
    }

    pub fn note_stray_smp(&mut self) {
        self.round_trip.note_stray_answer(self.default_timeout_us);
    }

    /// A lost SMP whose next try has just got a place in the window.
    #[inline]
    pub(super) fn next_smp_to_resend(&mut self) -> Option<Id> {
        loop {
            let id = *self.lost_smps.front()?;
            let is_wanted = self.phase(id) == Phase::Resending;
            let window = &mut self.qps[0].window;
            if is_wanted && window.room() == 0 {
                return None;
            }
            self.lost_smps.pop_front();
            if is_wanted {
                window.enter(1);
                self.slots[id.slot as usize].epoch = window.epoch();
                return Some(id);
            }
        }
    }
}
