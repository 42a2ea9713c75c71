//! What the scheduler does about a request that gets no answer.

use madrigal_gsi::{Gsi, RequestError};
use madrigal_probes::Cause;

use super::{Question, Scheduler};
use crate::loss::{Loss, Silence};

/// The loss is measured over the last one or two runs of so many answers.
const ANSWERS_PER_MEASURE: u64 = 10_000;

impl Scheduler {
    /// Lets the measure of loss forget what is long past.
    pub(super) fn age_losses(&mut self, gsi: &Gsi) {
        let [older, newer] = self.losses.get_or_insert_with(|| [Loss::from_now(gsi); 2]);
        if newer.counts(gsi).1 >= ANSWERS_PER_MEASURE {
            *older = std::mem::replace(newer, Loss::from_now(gsi));
        }
    }

    /// Goes on with the measure of the discovery before it.
    pub fn set_loss(&mut self, loss: Loss) {
        self.losses = Some([loss; 2]);
    }

    /// Whether `question` will be sent again, in spite of `error`.
    #[cold]
    pub(super) fn tries_again(
        &mut self,
        gsi: &Gsi,
        mut question: Question,
        error: &RequestError,
    ) -> bool {
        let usual = u16::from(self.retries) + 1;
        // The dispatcher has repeated a request by LID itself.
        let is_by_route = self.is_by_route(&question);
        question.tries = (question.tries + 1).max(if is_by_route { 0 } else { usual });
        let Some(round) = &mut self.states[question.target as usize].round else {
            return false;
        };
        if error.is_refusal() || error.is_cancelled() {
            return false;
        }
        let Some(extra) = question.tries.checked_sub(usual) else {
            round.pending += 1;
            self.due.push_front(question);
            return true;
        };
        if !error.is_silence() {
            return false;
        }
        let share = self.losses.map_or(0.0, |[older, _]| older.share(gsi));
        match Silence::after(self.retries.saturating_add(1), extra as u8, share) {
            Silence::AskAgain => {
                round.is_gentle = true;
                round.held.push_front(question);
                return true;
            }
            Silence::Lost => round.excuse = Some(Cause::Lost),
            Silence::Proven => {}
        }
        if round.answers == question.answers_before {
            // Its other questions would fare no better.
            round.silence = Some(error.clone());
        }
        false
    }

    /// Once nothing else of a target's is on its way, sends one of the questions that are held.
    #[cold]
    pub(super) fn release_held(&mut self, target: u32) {
        while let Some(round) = &mut self.states[target as usize].round
            && round.pending == 0
            && let Some(question) = round.held.pop_back()
        {
            match round.silence.clone() {
                _ if !round.awaits(&question) => {}
                Some(error) => self.work(target, |work, _| work.absorb(question, Err(error), None)),
                None => {
                    round.pending += 1;
                    self.due.push_front(question);
                }
            }
        }
    }
}
