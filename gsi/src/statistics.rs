//! What a dispatcher has counted.

/// Totals since the [`Gsi`](crate::Gsi) was opened, over all its ports.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct GsiStatistics {
    /// Datagrams sent.
    pub sent: u64,
    /// Datagrams received.
    pub received: u64,
    /// Tries that went unanswered.
    pub timeouts: u64,
    /// Of those, the tries whose request was answered after all: loss on the way.
    pub recovered: u64,
    /// Responses that nobody awaited: late, repeated or wrongly addressed.
    pub stray: u64,
    /// Datagrams dropped as short or malformed.
    pub malformed: u64,
    /// Datagrams dropped because the callbacks fell too far behind.
    pub overflowed: u64,
    /// Callbacks that panicked.
    pub panics: u64,
    /// Of the datagrams sent, those that left by the bypass driver's queue pair.
    pub sent_by_bypass: u64,
    /// Of the datagrams received, those that came to it.
    pub received_by_bypass: u64,
}
