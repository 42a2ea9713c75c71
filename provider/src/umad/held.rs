//! Sends that the kernel has refused for now.
//!
//! The kernel refuses a MAD while it still has one with the same TID and class. So a retry
//! that comes just before the kernel's own timeout, or just after a "busy" response, has to
//! wait. Other causes give the same error, so each wait is bounded.

#![forbid(unsafe_code)]

use std::time::{Duration, Instant};

use madrigal_device::Datagram;
use madrigal_wire::{Kind, Mad};

/// The pause before a send is first tried again. Later pauses grow with the time waited,
/// since the kernel logs some refusals.
const FIRST_PAUSE: Duration = Duration::from_micros(200);

/// How long a send is held if nobody waits for a response to it.
const MAX_HOLD: Duration = Duration::from_millis(100);

/// Beyond this many, the refusals are taken to be permanent, and the sends are dropped.
const CAPACITY: usize = 4096;

/// A datagram on its way to the kernel.
#[derive(Clone, Copy, Default)]
pub struct Outgoing {
    pub datagram: Datagram,
    /// How long its response is awaited, or 0.
    pub timeout_ms: u16,
    /// When the kernel first refused it.
    pub held_since: Option<Instant>,
}

impl Outgoing {
    /// What is left of the timeout, so that the kernel's wait ends with the sender's.
    pub fn remaining_ms(&self) -> u16 {
        match self.held_since {
            Some(since) if self.timeout_ms != 0 => {
                let waited = u16::try_from(since.elapsed().as_millis()).unwrap_or(u16::MAX);
                self.timeout_ms.saturating_sub(waited).max(1)
            }
            _ => self.timeout_ms,
        }
    }

    /// Whether this is a request with the class and TID of `mad`, as far as a sender owns the TID.
    fn is_request_of(&self, mad: &Mad) -> bool {
        let own = &self.datagram.mad;
        own.kind() != Kind::Response
            && own.class() == mad.class()
            && own.tid() as u32 == mad.tid() as u32
    }
}

/// The held sends, each with the time of its next try.
#[derive(Default)]
pub struct Held(Vec<(Instant, Outgoing)>);

impl Held {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn hold(&mut self, mut refused: Outgoing, now: Instant) {
        let waited = now - *refused.held_since.get_or_insert(now);
        if self.0.len() < CAPACITY {
            self.0.push((now + FIRST_PAUSE.max(waited / 2), refused));
        }
    }

    /// Drops the held tries of a request that was answered or tried anew. Sent later, a Set
    /// could undo the one after it.
    pub fn forget(&mut self, mad: &Mad) {
        self.0.retain(|(_, held)| !held.is_request_of(mad));
    }

    /// The kernel has timed this request out, so its next try can go at once.
    pub fn release(&mut self, mad: &Mad, now: Instant) {
        for (due, _) in self
            .0
            .iter_mut()
            .filter(|(_, held)| held.is_request_of(mad))
        {
            *due = now;
        }
    }

    pub fn next_due(&self) -> Option<Instant> {
        self.0.iter().map(|(due, _)| *due).min()
    }

    /// Takes out the sends to try again. Those that their sender has given up on are dropped.
    pub fn take_due(&mut self, now: Instant) -> Vec<Outgoing> {
        let is_wanted = |held: &Outgoing| {
            let limit = match held.timeout_ms {
                0 => MAX_HOLD,
                timeout_ms => Duration::from_millis(timeout_ms.into()),
            };
            let is_wanted = held.held_since.is_some_and(|since| now < since + limit);
            if !is_wanted {
                let (mad, has_grh) = (&held.datagram.mad, held.datagram.address.grh.is_some());
                tracing::warn!(
                    ?mad,
                    has_grh,
                    "the kernel kept refusing a MAD; does it need a GRH?"
                );
            }
            is_wanted
        };
        let due = self.0.extract_if(.., |(due, _)| *due <= now);
        due.map(|(_, held)| held).filter(is_wanted).collect()
    }
}

#[test]
fn the_limit_on_held_retries_is_exact() {
    let (mut held, now) = (Held::default(), Instant::now());
    (0..4097).for_each(|_| held.hold(Outgoing::default(), now));
    assert_eq!(held.take_due(now + FIRST_PAUSE).len(), 4096);
}
