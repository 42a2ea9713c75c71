//! A port's send ring.

use std::sync::Arc;

use madrigal_device::Address;
use madrigal_device::ring::{self, Producer};
use madrigal_wire::{Lid, Mad};

use crate::Request;
use crate::capture::{Capture, Direction};
use crate::transactions::{Nanos, Transmit};

/// A ring that stays full for this long is stuck: its simulator is stopped, or its adapter hangs.
const STUCK_AFTER: Nanos = 1_000_000_000;

/// The ring, with the capture and the count of what is sent through it.
pub struct SendRing {
    pub ring: Producer,
    pub lid: Lid,
    pub capture: Option<Arc<Capture>>,
    pub sent: u64,
    /// The count of datagrams sent when the ring was last found full, and since when it has been.
    full: (u64, Nanos),
    /// Whether it has had no room for something since this was last cleared.
    pub has_refused: bool,
}

impl SendRing {
    pub fn new(ring: Producer) -> SendRing {
        SendRing {
            ring,
            lid: Lid(0),
            capture: None,
            sent: 0,
            full: (0, 0),
            has_refused: false,
        }
    }

    /// Whether to send. A stuck ring counts as a wire that loses everything, since only what has
    /// been sent has a timer, and all else would wait for ever.
    #[inline]
    pub fn accepts(&mut self, now: Nanos) -> bool {
        self.ring.has_room() || self.is_stuck(now)
    }

    #[cold]
    fn is_stuck(&mut self, now: Nanos) -> bool {
        if self.full.0 != self.sent {
            self.full = (self.sent, now);
        }
        self.has_refused = true;
        now.saturating_sub(self.full.1) >= STUCK_AFTER
    }

    /// Sends `mad` under `tid`. It is lost if there is no room.
    #[inline(always)]
    pub fn push(&mut self, address: &Address, mad: &Mad, tid: u64, wait: Nanos) {
        let (is_half, wait) = (ring::is_half(mad), milliseconds(wait));
        self.sent += u64::from(self.ring.push_with_tid(address, mad, is_half, tid, wait));
        if self.capture.is_some() {
            self.record(address, *mad, tid);
        }
    }

    #[cold]
    fn record(&self, address: &Address, mut mad: Mad, tid: u64) {
        mad.set_tid(tid);
        if let Some(capture) = &self.capture {
            capture.record(Direction::Sent, self.lid, address, &mad);
        }
    }
}

impl Transmit for Producer {
    #[inline(always)]
    fn expect(&self, first: &Request, count: usize) {
        // The slots of a single request, or of a batch's later runs, are prefetched already.
        if count > 1 && self.unpublished() == 0 {
            self.expect_pushes(count, first.is_half());
        }
    }

    #[inline(always)]
    fn send(&mut self, request: &Request, tid: u64, wait: Nanos) {
        let (is_half, wait) = (request.is_half(), milliseconds(wait));
        let is_sent = self.push_with_tid(&request.address, &request.mad, is_half, tid, wait);
        debug_assert!(is_sent);
    }
}

#[inline(always)]
fn milliseconds(wait: Nanos) -> u16 {
    wait.div_ceil(1_000_000).min(u16::MAX.into()) as u16
}

#[test]
fn the_kernels_wait_ends_at_65_seconds() {
    let waits = [65_534, 65_535, 65_536].map(|wait| milliseconds(wait * 1_000_000));
    assert_eq!(waits, [65_534, 65_535, 65_535]);
}
