//! Whether a queue pair's descriptors are worth a system call.

#![forbid(unsafe_code)]

use madrigal_wire::Kind;

use super::held::Outgoing;

/// What may still come to one queue pair. It errs towards too much.
#[derive(Clone, Copy, Default)]
pub struct Expectation {
    /// The kernel ends each of these with one record: its response, or its timeout.
    requests: usize,
    /// It has listened, or taken part in RMPP, so records come that no count foretells.
    is_open: bool,
    /// The first read finds out whether the descriptor takes batches.
    was_read: bool,
}

impl Expectation {
    pub fn note_listening(&mut self) {
        self.is_open = true;
    }

    #[inline]
    pub fn note_sent(&mut self, outgoing: &Outgoing) {
        let mad = &outgoing.datagram.mad;
        self.requests += usize::from(mad.kind() == Kind::Request);
        self.is_open |= mad.class().has_rmpp();
    }

    #[inline]
    pub fn note_read(&mut self) {
        self.was_read = true;
    }

    #[inline]
    pub fn note_record(&mut self) {
        self.requests = self.requests.saturating_sub(1);
    }

    #[inline]
    pub fn is_idle(&self) -> bool {
        self.requests == 0 && !self.is_open && self.was_read
    }
}
