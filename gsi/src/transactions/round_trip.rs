//! How long SMPs take, and so when one that has no answer can be taken for lost.

use super::Nanos;

/// No SMP is taken for lost sooner, since a busy switch answers slowly now and then.
const SHORTEST_PATIENCE: Nanos = 10_000_000;

#[derive(Default)]
pub struct RoundTrip {
    /// The longest of the recent round trips.
    peak: Nanos,
    pub latest: Nanos,
    /// What answers that came too late to be timed suggest, until one comes in time.
    guess: Nanos,
    /// When the newest of the answered SMPs was sent.
    newest_answered: Option<Nanos>,
}

impl RoundTrip {
    /// Takes in an answer to the only try of a request.
    #[inline]
    pub fn note_answer(&mut self, now: Nanos, sent: Nanos) {
        self.latest = now.saturating_sub(sent);
        self.peak = self.latest.max(self.peak - self.peak / 128);
        self.guess = 0;
        self.newest_answered = self.newest_answered.max(Some(sent));
    }

    /// Takes in an answer that may be to any of several tries. It shows that SMPs have become slow
    /// only if no other was answered meanwhile.
    pub fn note_late_answer(&mut self, now: Nanos, first_sent: Nanos) {
        if self.newest_answered < Some(first_sent) {
            self.guess = self.guess.max(now.saturating_sub(first_sent));
        }
    }

    /// Takes in an answer that nobody waits for any more, and that may have outlasted its timeout.
    pub fn note_stray_answer(&mut self, usual_us: u32) {
        self.guess = Nanos::from(self.timeout_us(usual_us)) * 1000;
    }

    /// How long an answer may take, unless the whole fabric has slowed down.
    #[inline]
    pub fn patience(&self) -> Nanos {
        SHORTEST_PATIENCE.max(4 * self.peak.max(self.guess))
    }

    /// Whether an SMP that was `sent` then has left the fabric without an answer. Time alone cannot
    /// show that, so one that was sent no sooner must have overtaken it.
    pub fn is_lost(&self, now: Nanos, sent: Nanos) -> bool {
        self.newest_answered >= Some(sent) && now >= sent + self.patience()
    }

    /// A timeout that the answers have room in, and that is no shorter than `usual_us`.
    #[inline]
    pub fn timeout_us(&self, usual_us: u32) -> u32 {
        let wanted = (self.peak.max(self.guess) / 500).min(8 * Nanos::from(usual_us));
        usual_us.max(wanted as u32)
    }
}
