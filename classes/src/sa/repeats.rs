//! Telling a new event from another Report of the same one.

use std::time::{Duration, Instant};

use foldhash::HashMap;
use hashlink::LinkedHashMap;
use madrigal_wire::{Lid, Notice};

/// How many Reports are remembered.
const MEMORY: usize = 16_384;
/// How long a Report is remembered. This outlasts any retry, but is not for ever, since an
/// administrator that restarts uses its TIDs again.
const LIFETIME: Duration = Duration::from_secs(60);
/// How long the Reports of one event for overlapping subscriptions may lie apart.
const SPREAD: Duration = Duration::from_secs(5);

/// A Report, by the local port that it came to, its sender, its TID and its notice.
pub(super) type ReportKey = (u16, Lid, u64, Notice);

#[derive(Default)]
pub(super) struct Repeats {
    /// Oldest first, each with the time at which it came.
    seen: LinkedHashMap<ReportKey, Instant>,
    /// How many more Reports of a notice are expected on a port, and until when.
    expected: HashMap<(u16, Notice), (usize, Instant)>,
}

impl Repeats {
    /// Whether `report` brings news. The administrator repeats a Report under its TID until it is
    /// answered, and sends `copies` of it under different TIDs: one for each subscription.
    pub fn is_new(&mut self, now: Instant, report: ReportKey, copies: usize) -> bool {
        while let Some((_, &came)) = self.seen.front()
            && came + LIFETIME <= now
        {
            self.seen.pop_front();
        }
        if self.seen.contains_key(&report) {
            return false;
        }
        self.seen.insert(report, now);
        if self.seen.len() > MEMORY {
            self.seen.pop_front();
        }
        let (port, _, _, notice) = report;
        copies <= 1 || self.is_first_copy(now, (port, notice), copies)
    }

    fn is_first_copy(&mut self, now: Instant, event: (u16, Notice), copies: usize) -> bool {
        if let Some((left @ 1.., until)) = self.expected.get_mut(&event)
            && now < *until
        {
            *left -= 1;
            return false;
        }
        if self.expected.len() >= MEMORY {
            self.forget_copies();
        }
        self.expected.insert(event, (copies - 1, now + SPREAD));
        true
    }

    /// Expects no more copies: when in doubt, an event is better told twice than not at all.
    pub fn forget_copies(&mut self) {
        self.expected.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn report(tid: u64) -> ReportKey {
        (0, Lid(1), tid, Notice::generic(1, 2, 128, Lid(9)))
    }

    #[test]
    fn a_report_is_forgotten_after_a_minute() {
        let (mut repeats, start) = (Repeats::default(), Instant::now());
        let times = [0, 59_999, 60_000].map(|ms| start + Duration::from_millis(ms));
        let news = times.map(|now| repeats.is_new(now, report(1), 1));
        assert_eq!(news, [true, false, true]);
    }

    #[test]
    fn a_repeat_is_old_and_the_same_notice_under_another_id_is_new() {
        let (mut repeats, now) = (Repeats::default(), Instant::now());
        let news = [1, 1, 2, 1].map(|tid| repeats.is_new(now, report(tid), 1));
        assert_eq!(news, [true, false, true, false]);
    }

    #[test]
    fn overlapping_subscriptions_give_each_event_once() {
        let (mut repeats, now) = (Repeats::default(), Instant::now());
        let news = [1, 2, 3, 4, 5].map(|tid| repeats.is_new(now, report(tid), 2));
        assert_eq!(news, [true, false, true, false, true]);
        assert!(repeats.is_new(now + SPREAD, report(6), 2));
    }

    #[test]
    fn the_memory_is_bounded() {
        let (mut repeats, now) = (Repeats::default(), Instant::now());
        assert!((0..16_384).all(|tid| repeats.is_new(now, report(tid), 1)));
        let news = [0, 16_384, 1, 0].map(|tid| repeats.is_new(now, report(tid), 1));
        assert_eq!(news, [false, true, false, true]);
    }

    #[test]
    fn the_copies_of_an_event_may_lie_5_seconds_apart() {
        let news = [4999, 5000].map(|apart| {
            let (mut repeats, now) = (Repeats::default(), Instant::now());
            repeats.is_new(now, report(1), 2);
            repeats.is_new(now + Duration::from_millis(apart), report(2), 2)
        });
        assert_eq!(news, [false, true]);
    }
}
