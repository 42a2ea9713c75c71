//! Which TIDs are in use, and which are in quarantine because a late response may still come.
//!
//! From its lowest byte up, a TID is the client id, 24 bits of sequence, and the wrap count of the
//! sequence, from 1 to 255. The kernel overwrites the wrap count; other drivers return it.

use super::Nanos;

const SEQUENCE_MASK: u32 = (1 << 24) - 1;
const FIRST_WRAP: u32 = 1 << 24;
const WRAP_BITS: u64 = 0xff << 32;
const LOWER_HALF: u64 = u32::MAX as u64;

#[inline(always)]
fn sequence(tid: u64) -> u32 {
    tid as u32 >> 8
}

/// The most transactions that hold a TID at once.
pub const MAX_IN_FLIGHT: usize = 8192;

/// Sparse enough that the next sequence number nearly always finds its entry free.
const TABLE_SIZE: usize = 4 * MAX_IN_FLIGHT;

/// A quarantine lasts at least this long, and at most twice it.
pub const QUARANTINE: Nanos = 30_000_000_000;

/// With this many TIDs in quarantine, a free one takes too long to find, so new requests wait.
const MAX_QUARANTINED: u32 = 3 << 22;

/// Hands out sequence numbers in order, so that each comes round as late as it can.
pub struct Tids {
    /// The wrap count and the sequence number.
    next: u32,
    /// The bits of a TID that come back.
    kept: u64,
    /// One more than the slot that holds a sequence number, by its low bits.
    holders: Box<[u32; TABLE_SIZE]>,
    /// Those whose quarantine began in this period and in the one before.
    quarantined: [SequenceSet; 2],
    period_end: Nanos,
}

/// A set of sequence numbers. They lie close together, so only a few pages of it exist. As one
/// block it would be 2 MiB, which the allocator would keep for every thread that ever made one.
#[derive(Default)]
struct SequenceSet {
    pages: Vec<Option<Box<[u64; PAGE_WORDS]>>>,
    count: u32,
}

const PAGE_WORDS: usize = 512;

/// The page, the word and the bit of a sequence number.
#[inline]
fn place(sequence: u32) -> (usize, usize, u64) {
    let word = sequence as usize / 64;
    (word / PAGE_WORDS, word % PAGE_WORDS, 1 << (sequence % 64))
}

impl SequenceSet {
    #[inline]
    fn contains(&self, sequence: u32) -> bool {
        let (page, word, bit) = place(sequence);
        matches!(self.pages.get(page), Some(Some(page)) if page[word] & bit != 0)
    }

    fn insert(&mut self, sequence: u32) {
        let (page, word, bit) = place(sequence);
        if self.pages.len() <= page {
            self.pages.resize(page + 1, None);
        }
        self.pages[page].get_or_insert_with(|| Box::new([0; PAGE_WORDS]))[word] |= bit;
        self.count += 1;
    }
}

impl Tids {
    pub fn new(keeps_wraps: bool) -> Tids {
        let holders = vec![0; TABLE_SIZE].try_into().expect("the length is right");
        Tids {
            next: FIRST_WRAP + 1,
            kept: LOWER_HALF | if keeps_wraps { WRAP_BITS } else { 0 },
            holders,
            quarantined: Default::default(),
            period_end: Nanos::MAX,
        }
    }

    #[inline]
    pub fn is_exhausted(&self) -> bool {
        self.quarantined[0].count + self.quarantined[1].count >= MAX_QUARANTINED
    }

    /// The next free TID, without a client id, now held by `slot`.
    #[inline(always)]
    pub fn take(&mut self, slot: u32) -> u64 {
        loop {
            let count = self.next;
            self.next = count.checked_add(1).unwrap_or(FIRST_WRAP);
            let holder = &mut self.holders[count as usize % TABLE_SIZE];
            let has_it = |period: &SequenceSet| period.contains(count & SEQUENCE_MASK);
            // While no period runs, nothing is in quarantine.
            if *holder == 0
                && (self.period_end == Nanos::MAX || !self.quarantined.iter().any(has_it))
            {
                *holder = slot + 1;
                return u64::from(count) << 8;
            }
        }
    }

    /// The only slot that could hold `tid`.
    #[inline(always)]
    pub fn holder(&self, tid: u64) -> Option<u32> {
        self.holders[sequence(tid) as usize % TABLE_SIZE].checked_sub(1)
    }

    /// Whether `got` is `sent` in all the bits that come back.
    #[inline(always)]
    pub fn is_surely(&self, sent: u64, got: u64) -> bool {
        (sent ^ got) & self.kept == 0
    }

    /// The same, but also if the driver has lost the wrap count, and left zero.
    #[inline(always)]
    pub fn may_be(&self, sent: u64, got: u64) -> bool {
        self.is_surely(sent, got) || self.is_surely(sent & !WRAP_BITS, got)
    }

    #[inline(always)]
    pub fn release(&mut self, tid: u64) {
        self.holders[sequence(tid) as usize % TABLE_SIZE] = 0;
    }

    /// Keeps a released TID's sequence number out of use until no answer to it can be expected.
    #[cold]
    pub fn quarantine(&mut self, now: Nanos, tid: u64) {
        self.handle_timeout(now);
        self.period_end = self.period_end.min(now + QUARANTINE);
        self.quarantined[0].insert(sequence(tid));
    }

    /// As if the count had come round to `sequence`, after one more wrap.
    #[cfg(test)]
    pub fn wind_to(&mut self, sequence: u32) {
        self.next = ((self.next & !SEQUENCE_MASK) + FIRST_WRAP) | sequence;
    }

    /// When the next quarantines end.
    pub fn period_end(&self) -> Nanos {
        self.period_end
    }

    pub fn handle_timeout(&mut self, now: Nanos) {
        if now >= self.period_end {
            self.quarantined[1] = std::mem::take(&mut self.quarantined[0]);
            let next = (self.quarantined[1].count != 0).then_some(now + QUARANTINE);
            self.period_end = next.unwrap_or(Nanos::MAX);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn next_from(tids: &mut Tids, position: u32) -> u32 {
        tids.wind_to(position);
        let tid = tids.take(0);
        tids.release(tid);
        sequence(tid)
    }

    #[test]
    fn a_held_sequence_number_is_skipped_when_the_count_wraps() {
        let mut tids = Tids::new(false);
        assert_eq!(next_from(&mut tids, SEQUENCE_MASK), SEQUENCE_MASK);
        assert_eq!(sequence(tids.take(5)), 0);
        assert_eq!(next_from(&mut tids, 0), 1);
        assert_eq!(tids.holder(0), Some(5));
    }

    #[test]
    fn the_wrap_count_is_never_zero() {
        let mut tids = Tids::new(true);
        tids.next = u32::MAX;
        assert_eq!([tids.take(0), tids.take(1)], [0xff_ffff_ff00, 1 << 32]);
    }

    #[test]
    fn a_sequence_number_returns_only_after_its_quarantine() {
        let mut tids = Tids::new(false);
        tids.quarantine(0, 7 << 8);
        tids.quarantine(QUARANTINE - 1, 8 << 8);
        tids.handle_timeout(QUARANTINE);
        assert_eq!(next_from(&mut tids, 7), 9);
        tids.handle_timeout(2 * QUARANTINE - 1);
        assert_eq!(next_from(&mut tids, 7), 9);
        tids.handle_timeout(2 * QUARANTINE);
        assert_eq!(next_from(&mut tids, 7), 7);
    }

    #[test]
    fn a_set_takes_memory_only_where_it_has_numbers() {
        let (mut set, last) = (SequenceSet::default(), SEQUENCE_MASK);
        let members = [0, 63, 64, 32_767, 32_768, last];
        members.iter().for_each(|&number| set.insert(number));
        let tried = (0..70_000).chain(last - 70_000..=last);
        assert!(tried.filter(|&number| set.contains(number)).eq(members));
        assert_eq!(set.pages.iter().flatten().count(), 3);
    }

    #[test]
    fn tids_run_out_only_while_three_quarters_are_in_quarantine() {
        let mut tids = Tids::new(false);
        (1..12_582_912).for_each(|sequence| tids.quarantine(0, sequence << 8));
        assert!(!tids.is_exhausted());
        tids.quarantine(0, 0);
        assert!(tids.is_exhausted());
        tids.handle_timeout(QUARANTINE);
        tids.handle_timeout(2 * QUARANTINE);
        assert!(!tids.is_exhausted());
    }
}
