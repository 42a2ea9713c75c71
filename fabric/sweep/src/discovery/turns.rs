//! Taking turns among targets, with a few requests in flight to each.

use std::collections::VecDeque;

#[derive(Clone, Copy, Default)]
struct State {
    in_flight: u16,
    queued: bool,
    answers: u16,
}

/// One request's claim on its target, to be handed back with the result.
#[derive(Clone, Copy)]
pub(super) struct Turn {
    target: u32,
    answers_before: u16,
}

impl Turn {
    pub fn target(self) -> usize {
        self.target as usize
    }
}

/// The targets, by dense index, that may have a request to send. Each may have `WINDOW` in flight.
#[derive(Default)]
pub(super) struct Turns<const WINDOW: u16> {
    states: Vec<State>,
    ready: VecDeque<u32>,
}

impl<const WINDOW: u16> Turns<WINDOW> {
    /// Puts `target` in line, unless it is there or has its window full.
    #[inline]
    pub fn wake(&mut self, target: usize) {
        if self.states.len() <= target {
            self.states.resize(target + 1, State::default());
        }
        let state = &mut self.states[target];
        if !state.queued && state.in_flight < WINDOW {
            state.queued = true;
            self.ready.push_back(target as u32);
        }
    }

    /// The next in line. It comes again only after `begin`, `end` or `wake`.
    #[inline]
    pub fn next(&mut self) -> Option<usize> {
        loop {
            let target = self.ready.pop_front()? as usize;
            self.states[target].queued = false;
            if self.states[target].in_flight < WINDOW {
                return Some(target);
            }
        }
    }

    /// Counts a request against a target that has been woken before.
    #[inline]
    pub fn begin(&mut self, target: usize) -> Turn {
        let state = &mut self.states[target];
        state.in_flight += 1;
        let turn = Turn {
            target: target as u32,
            answers_before: state.answers,
        };
        self.wake(target);
        turn
    }

    /// Counts a request's end, and tells whether the target is silent: it has answered neither
    /// this request nor any other since this one was sent. Then asking on would only add timeouts.
    #[inline]
    pub fn end(&mut self, turn: Turn, timed_out: bool) -> bool {
        self.release(turn);
        let state = &mut self.states[turn.target()];
        state.answers = state.answers.wrapping_add(u16::from(!timed_out));
        state.answers == turn.answers_before
    }

    /// Stops counting a request whose fate says nothing of the target.
    #[inline]
    pub fn release(&mut self, turn: Turn) {
        self.states[turn.target()].in_flight -= 1;
        self.wake(turn.target());
    }
}
