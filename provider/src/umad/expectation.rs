//! Which of a port's descriptors are worth a system call.

#![forbid(unsafe_code)]

use madrigal_wire::{Kind, Mad};

/// A pass that brings fewer than this shows that we are faster than the other end.
const SMALL_BATCH: usize = 16;

/// What may still come to queue pairs 0 and 1. It errs towards too much.
#[derive(Default)]
pub struct Expectation {
    queue_pairs: [Due; 2],
    was_woken: bool,
    has_just_written: bool,
    /// Whether the last pass brought something, but little.
    was_small_batch: bool,
}

#[derive(Clone, Copy, Default)]
struct Due {
    /// The kernel ends each of these with one record: its response, or its timeout.
    requests: usize,
    /// It has listened, or taken part in RMPP, so records come that no count foretells.
    is_open: bool,
    /// The first read finds out whether the descriptor takes batches.
    was_read: bool,
}

/// One pass over the descriptors.
#[derive(Clone, Copy)]
pub struct Pass {
    pub was_woken: bool,
    is_idle: [bool; 2],
}

impl Pass {
    /// The queue pairs that may have something.
    pub fn busy(self) -> impl Iterator<Item = usize> {
        (0..2).filter(move |&qp| !self.is_idle[qp])
    }

    /// Those to read next, once the busy ones have `brought` so many datagrams. A removal, or
    /// a record that nothing foretold, may be what woke the port.
    pub fn unexplained(self, brought: usize) -> impl Iterator<Item = usize> {
        (0..2).filter(move |&qp| self.was_woken && brought == 0 && self.is_idle[qp])
    }
}

impl Expectation {
    pub fn note_listening(&mut self, qp: usize) {
        self.queue_pairs[qp].is_open = true;
    }

    #[inline]
    pub fn note_queued(&mut self, qp: usize, mad: &Mad) {
        let due = &mut self.queue_pairs[qp];
        due.requests += usize::from(mad.kind() == Kind::Request);
        due.is_open |= mad.class().has_rmpp();
    }

    pub fn note_written(&mut self) {
        self.has_just_written = true;
    }

    pub fn note_woken(&mut self) {
        self.was_woken = true;
    }

    /// How many records to ask for. The kernel would look once more for each further one.
    pub fn begin_read(&mut self, qp: usize) -> usize {
        let due = &mut self.queue_pairs[qp];
        let was_read = std::mem::replace(&mut due.was_read, true);
        match due.requests {
            requests @ 1.. if was_read && !due.is_open => requests,
            _ => usize::MAX,
        }
    }

    /// A response or a timeout has been read.
    #[inline]
    pub fn note_ended(&mut self, qp: usize) {
        let due = &mut self.queue_pairs[qp];
        due.requests = due.requests.saturating_sub(1);
    }

    /// `None` spares the pass: while answers come few at a time, none is there just after a write.
    /// Should one be, the caller is woken at once, or collects again.
    pub fn begin_pass(&mut self) -> Option<Pass> {
        let was_woken = std::mem::take(&mut self.was_woken);
        let has_just_written = std::mem::take(&mut self.has_just_written);
        let was_small_batch = std::mem::take(&mut self.was_small_batch);
        let is_futile = has_just_written && was_small_batch && !was_woken;
        let is_idle = |due: Due| due.requests == 0 && !due.is_open && due.was_read;
        (!is_futile).then(|| Pass {
            was_woken,
            is_idle: self.queue_pairs.map(is_idle),
        })
    }

    pub fn end_pass(&mut self, brought: usize) {
        self.was_small_batch = (1..SMALL_BATCH).contains(&brought);
    }
}
