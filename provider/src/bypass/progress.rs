//! Notices a send queue that has stopped without an error.
//!
//! A send holds its slot of the ring, and every later one, until it completes. So one that never
//! does would stop the kernel path too.

#![forbid(unsafe_code)]

use std::time::Duration;

use madrigal_device::clock::{Nanos, nanos};

/// A datagram waits for no peer, and leaves within microseconds.
pub const STALL_LIMIT: Duration = Duration::from_secs(5);

/// The position of the oldest send, and when it was first seen to be that.
#[derive(Default)]
pub struct Progress(Option<(u32, Nanos)>);

impl Progress {
    /// `oldest` is what a poll that began after `now` has left.
    #[inline]
    pub fn has_stalled(&mut self, oldest: Option<u32>, now: Nanos) -> bool {
        let unchanged = self.0.filter(|(position, _)| Some(*position) == oldest);
        self.0 = unchanged.or(oldest.map(|position| (position, now)));
        unchanged.is_some_and(|(_, since)| now.saturating_sub(since) >= nanos(STALL_LIMIT))
    }
}

#[test]
fn only_the_same_send_for_five_seconds_is_a_stall() {
    let mut progress = Progress::default();
    let mut see = |oldest, ms| progress.has_stalled(oldest, nanos(Duration::from_millis(ms)));
    assert!(!see(None, 0) && !see(None, 60_000));
    assert!(!see(Some(1), 60_000) && !see(Some(2), 120_000));
    assert!(!see(Some(2), 124_999));
    assert!(see(Some(2), 125_000));
}
