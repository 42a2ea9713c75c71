//! The 24 bits of a TID that are ours: which are in use, and which must rest.

use super::Nanos;

const SEQUENCE_MASK: u32 = (1 << 24) - 1;

/// The most transactions that hold a TID at once.
pub const MAX_IN_FLIGHT: usize = 8192;

/// Sparse enough that the next sequence number nearly always finds its entry free.
const TABLE_SIZE: usize = 4 * MAX_IN_FLIGHT;

/// A TID that may still be answered rests for at least this long, and at most twice it.
pub const REST: Nanos = 30_000_000_000;

/// With this many resting, new requests wait rather than search ever longer.
const MAX_RESTING: u32 = 3 << 22;

/// Hands out sequence numbers in order, so that each comes round as late as it can.
pub struct Tids {
    next: u32,
    /// One more than the slot that holds a sequence number, by its low bits.
    holders: Box<[u32; TABLE_SIZE]>,
    /// Those that began to rest in this period and in the one before.
    resting: [Resting; 2],
    period_end: Nanos,
}

#[derive(Default)]
struct Resting {
    bits: Vec<u64>,
    count: u32,
}

impl Resting {
    #[inline]
    fn contains(&self, sequence: u32) -> bool {
        let word = self.bits.get(sequence as usize / 64);
        word.is_some_and(|word| word >> (sequence % 64) & 1 != 0)
    }
}

impl Tids {
    pub fn new() -> Tids {
        let holders = vec![0; TABLE_SIZE].try_into().expect("the length is right");
        Tids {
            next: 1,
            holders,
            resting: Default::default(),
            period_end: Nanos::MAX,
        }
    }

    #[inline]
    pub fn is_exhausted(&self) -> bool {
        self.resting[0].count + self.resting[1].count >= MAX_RESTING
    }

    /// The next free sequence number, now held by `slot`.
    #[inline]
    pub fn take(&mut self, slot: u32) -> u32 {
        loop {
            let sequence = self.next;
            self.next = (sequence + 1) & SEQUENCE_MASK;
            let holder = &mut self.holders[sequence as usize % TABLE_SIZE];
            if *holder == 0 && !self.resting.iter().any(|period| period.contains(sequence)) {
                *holder = slot + 1;
                return sequence;
            }
        }
    }

    /// The only slot that could hold `sequence`. The caller compares the whole TID.
    #[inline]
    pub fn holder(&self, sequence: u32) -> Option<u32> {
        self.holders[sequence as usize % TABLE_SIZE].checked_sub(1)
    }

    #[inline]
    pub fn release(&mut self, sequence: u32) {
        self.holders[sequence as usize % TABLE_SIZE] = 0;
    }

    /// Keeps a released sequence number out of use until no answer to it can be expected.
    #[cold]
    pub fn rest(&mut self, now: Nanos, sequence: u32) {
        self.handle_timeout(now);
        let period = &mut self.resting[0];
        if period.bits.is_empty() {
            period.bits = vec![0; (SEQUENCE_MASK as usize + 1) / 64];
            self.period_end = self.period_end.min(now + REST);
        }
        period.bits[sequence as usize / 64] |= 1 << (sequence % 64);
        period.count += 1;
    }

    /// As if the count had come round to `sequence`.
    #[cfg(test)]
    pub fn wind_to(&mut self, sequence: u32) {
        self.next = sequence;
    }

    /// When some will have rested enough.
    pub fn period_end(&self) -> Nanos {
        self.period_end
    }

    pub fn handle_timeout(&mut self, now: Nanos) {
        if now >= self.period_end {
            self.resting[1] = std::mem::take(&mut self.resting[0]);
            self.period_end = if self.resting[1].count == 0 {
                Nanos::MAX
            } else {
                now + REST
            };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn next_from(tids: &mut Tids, position: u32) -> u32 {
        tids.wind_to(position);
        let sequence = tids.take(0);
        tids.release(sequence);
        sequence
    }

    #[test]
    fn a_held_sequence_number_is_skipped_when_the_count_wraps() {
        let mut tids = Tids::new();
        assert_eq!(next_from(&mut tids, SEQUENCE_MASK), SEQUENCE_MASK);
        assert_eq!(tids.take(5), 0);
        assert_eq!(next_from(&mut tids, 0), 1);
        assert_eq!(tids.holder(0), Some(5));
    }

    #[test]
    fn a_resting_sequence_number_returns_only_after_its_rest() {
        let mut tids = Tids::new();
        tids.rest(0, 7);
        tids.rest(REST - 1, 8);
        tids.handle_timeout(REST);
        assert_eq!(next_from(&mut tids, 7), 9);
        tids.handle_timeout(2 * REST - 1);
        assert_eq!(next_from(&mut tids, 7), 9);
        tids.handle_timeout(2 * REST);
        assert_eq!(next_from(&mut tids, 7), 7);
    }
}
