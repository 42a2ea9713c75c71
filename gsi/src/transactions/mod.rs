//! The requests of one port, as a state machine with no clock and no I/O.
//!
//! After [`Transactions::submit`] or a `handle_` call, take
//! [`poll_transmit`](Transactions::poll_transmit) for as long as the ring has room, and call
//! [`handle_timeout`](Transactions::handle_timeout) once [`deadline`](Transactions::deadline)
//! has come. Every request reaches the [`Sink`] exactly once.

mod destinations;
mod ending;
mod fast_path;
mod redirects;
mod responses;
mod round_trip;
mod smps;
mod starting;
#[cfg(test)]
mod tests;
mod tids;
mod timeouts;
mod transaction;
mod window;

use std::collections::VecDeque;

use madrigal_device::Datagram;
pub(crate) use madrigal_device::clock::Nanos;

use self::destinations::DestinationWindows;
pub(crate) use self::fast_path::{HAS_FAST_PATH, Staged, Transmit};
use self::redirects::Redirects;
use self::round_trip::RoundTrip;
use self::tids::Tids;
use self::transaction::{Phase, Transaction};
use self::window::Window;
use crate::options::Limits;
use crate::{Options, Request, RequestError, Response};

/// Names a transaction. Once that has ended, it matches no other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Id {
    slot: u32,
    generation: u32,
}

impl Id {
    pub fn to_bits(self) -> u64 {
        u64::from(self.slot) << 32 | u64::from(self.generation)
    }

    pub fn from_bits(bits: u64) -> Id {
        Id {
            slot: (bits >> 32) as u32,
            generation: bits as u32,
        }
    }
}

/// Who gets a transaction's result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Owner {
    pub mailbox: u32,
    pub token: u32,
}

/// Takes the results.
pub(crate) trait Sink {
    /// Takes the response, and leaves a spare box in its place.
    fn succeed(&mut self, owner: Owner, response: &mut Box<Response>);
    fn fail(&mut self, owner: Owner, error: RequestError);
}

/// 0 for subnet management and 1 for the general services. Each has its own window and queue, so
/// that neither holds up the other.
#[inline]
pub(crate) fn qp(request: &Request) -> usize {
    usize::from(!request.mad.class().is_subnet_management())
}

struct Qp {
    window: Window,
    per_destination: u16,
    waiting: VecDeque<Id>,
}

pub(crate) struct Transactions {
    slots: Vec<Transaction>,
    free: Vec<u32>,
    qps: [Qp; 2],
    resending: VecDeque<Id>,
    /// SMPs that gave up their place in the window as lost, and need one for their next try.
    lost_smps: VecDeque<Id>,
    /// How many transactions have a TID.
    in_flight: usize,
    /// No timer is due before this. It may be early, since responses do not update it.
    earliest: Nanos,
    tids: Tids,
    destinations: DestinationWindows,
    redirects: Redirects,
    default_timeout_us: u32,
    is_timeout_fixed: bool,
    round_trip: RoundTrip,
    /// When each SMP that was given up in flight was sent, and stops counting against the window.
    unawaited_smps: Vec<(Nanos, Nanos)>,
    default_retries: u8,
    /// Requests that ended while an RMPP transfer of theirs might be open.
    abandoned: Vec<(Id, Datagram)>,
    /// How many tries have gone unanswered.
    pub timeouts: u64,
    /// How many of those were of requests that got an answer in the end.
    pub recovered: u64,
}

impl Transactions {
    /// For a port that can take `receive_depth` responses at once, and has these P_Keys.
    pub fn new(
        options: &Options,
        receive_depth: usize,
        keeps_wraps: bool,
        pkeys: Vec<u16>,
    ) -> Transactions {
        let qp = |mut limits: Limits, depth: usize, is_general| {
            limits.port = usize::from(limits.port).min(depth.max(1)) as u16;
            Qp {
                window: Window::new(limits, is_general),
                per_destination: limits.destination,
                waiting: VecDeque::new(),
            }
        };
        Transactions {
            slots: Vec::new(),
            free: Vec::new(),
            qps: [
                qp(options.smp, receive_depth / 2, false),
                qp(options.general, receive_depth, true),
            ],
            resending: VecDeque::new(),
            lost_smps: VecDeque::new(),
            in_flight: 0,
            earliest: Nanos::MAX,
            tids: Tids::new(keeps_wraps),
            destinations: DestinationWindows::new(),
            redirects: Redirects::new(pkeys),
            default_timeout_us: options.timeout_us,
            is_timeout_fixed: options.is_timeout_fixed,
            round_trip: RoundTrip::default(),
            unawaited_smps: Vec::new(),
            default_retries: options.retries,
            abandoned: Vec::new(),
            timeouts: 0,
            recovered: 0,
        }
    }

    #[inline(always)]
    fn phase(&self, id: Id) -> Phase {
        match self.slots.get(id.slot as usize) {
            Some(transaction) if transaction.generation == id.generation => transaction.phase,
            _ => Phase::Free,
        }
    }

    /// Whether [`Transactions::poll_transmit`] or [`Transactions::poll_abandoned`] may have something.
    #[inline]
    pub fn has_output(&self) -> bool {
        !(self.abandoned.is_empty() && self.resending.is_empty() && self.lost_smps.is_empty())
            || self.qps.iter().any(|qp| !qp.waiting.is_empty())
    }

    /// How many more requests of a QP could be sent at once. Negative if some already wait.
    #[inline]
    pub fn room(&self, qp: usize) -> isize {
        self.qps[qp].window.room() as isize - self.qps[qp].waiting.len() as isize
    }

    /// What a request's `timeout_us` stands for.
    #[inline(always)]
    fn timeout_us(&self, given: u32, qp: usize) -> u32 {
        match given {
            0 if qp == 1 || self.is_timeout_fixed => self.default_timeout_us,
            0 => self.round_trip.timeout_us(self.default_timeout_us),
            _ => given,
        }
    }

    #[inline]
    fn set_timer(&mut self, slot: u32, deadline: Nanos) {
        self.slots[slot as usize].deadline = deadline;
        self.earliest = self.earliest.min(deadline);
    }

    /// A request, as it was sent, whose RMPP transfers should be given up.
    #[inline]
    pub fn poll_abandoned(&mut self) -> Option<(Id, Datagram)> {
        self.abandoned.pop()
    }
}
