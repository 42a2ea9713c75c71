//! A port's limit on requests in flight.

use super::Nanos;
use crate::options::Limits;

/// A general-services request stops counting after one to two epochs. By then it is lost, or
/// queued at its destination, where the destination's own limit applies.
const EPOCH: Nanos = 2_000_000;

/// Grows while answers come, and halves on loss.
#[derive(Default)]
pub struct Window {
    size: u32,
    smallest: u32,
    largest: u32,
    /// Past this size it grows by one for each windowful, not for each answer.
    threshold: u32,
    answers: u32,
    shrunk_at: Option<Nanos>,
    epoch: u32,
    epoch_end: Nanos,
    /// The requests in flight from this epoch and from the one before.
    counted: [u32; 2],
}

impl Window {
    /// If its requests `age`, those to dead nodes soon stop counting, so that they cannot fill it.
    /// Otherwise there is only one epoch, and it needs its first size, so that answers can overtake what
    /// is lost.
    pub fn new(limits: Limits, age: bool) -> Window {
        let largest = u32::from(limits.port);
        let size = u32::from(limits.first_window).min(largest);
        Window {
            size,
            smallest: if age { size.div_ceil(4) } else { size },
            largest,
            threshold: largest,
            epoch_end: if age { 0 } else { Nanos::MAX },
            ..Window::default()
        }
    }

    #[inline]
    pub fn room(&self) -> u32 {
        self.size.saturating_sub(self.counted[0] + self.counted[1])
    }

    /// Counts requests. Give [`Window::leave`] the present epoch for each.
    #[inline]
    pub fn enter(&mut self, requests: u32) {
        self.counted[0] += requests;
    }

    #[inline]
    pub fn epoch(&self) -> u32 {
        self.epoch
    }

    #[inline]
    pub fn leave(&mut self, epoch: u32) {
        let age = self.epoch.wrapping_sub(epoch);
        if let Some(count) = self.counted.get_mut(age as usize) {
            *count -= 1;
        }
    }

    /// The epoch to give a request that has left early, so that leaving again does nothing.
    pub fn past_epoch(&self) -> u32 {
        self.epoch.wrapping_sub(2)
    }

    /// When the oldest requests stop counting.
    pub fn epoch_end(&self) -> Nanos {
        self.epoch_end
    }

    #[inline]
    pub fn handle_time(&mut self, now: Nanos) {
        if now >= self.epoch_end {
            self.epoch = self.epoch.wrapping_add(1);
            self.counted = [0, self.counted[0]];
            self.epoch_end = now + EPOCH;
        }
    }

    #[inline]
    pub fn grow(&mut self) {
        if self.size < self.largest {
            self.answers += 1;
            if self.size < self.threshold || self.answers >= self.size {
                self.size += 1;
                self.answers = 0;
            }
        }
    }

    /// A request first sent at `sent_at` was lost on the way to a live destination. All
    /// the losses of one windowful shrink it once.
    pub fn shrink(&mut self, now: Nanos, sent_at: Nanos) {
        if self.shrunk_at.is_none_or(|shrunk_at| sent_at >= shrunk_at) {
            self.size = (self.size / 2).max(self.smallest);
            self.threshold = self.size;
            self.answers = 0;
            self.shrunk_at = Some(now);
        }
    }
}
