//! The fast path, for a Get or Set that leaves at once and whose first try succeeds.
//!
//! What a run of requests has in common is checked once. All else takes the slow path, which
//! leaves the same state.

use std::hint::cold_path;

use madrigal_device::Datagram;
use madrigal_wire::{Class, Lid, Mad, Method};

use super::tids::MAX_IN_FLIGHT;
use super::transaction::{Progress, Transaction};
use super::{Nanos, Owner, Phase, Transactions};
use crate::{Request, Response};

/// The benchmark turns it off, to measure what it gains.
pub(crate) const HAS_FAST_PATH: bool = !cfg!(feature = "no-fast-paths");

/// A request that the engine has not seen yet, and its token.
pub(crate) type Staged = (u32, Box<Request>);

/// Takes the requests of a run, and has room for them all.
pub(crate) trait Transmit {
    /// Hints that up to `count` requests like `first` follow.
    fn expect(&self, _first: &Request, _count: usize) {}
    fn send(&mut self, request: &Request, tid: u64, wait: Nanos);
}

/// The fields of a successful response to a request, packed into two words. Matching a response
/// against them does not load the request into the cache.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct ExpectedResponse {
    /// The MAD's [`header`] in the lower six bytes, and the source LID in the upper two.
    header: u64,
    /// The attribute id and modifier. The two reserved bytes between them hold the offset and the
    /// value of a byte that the response must repeat.
    attribute: u64,
}

/// The first six bytes of a MAD: the versions, class, method and status.
#[inline(always)]
fn header(mad: &Mad) -> u64 {
    u64::from_le_bytes(mad.bytes().as_chunks().0[0]) & 0xffff_ffff_ffff
}

/// The header of a successful response to `asked`, if the fast path takes such requests.
#[inline(always)]
fn response_header(asked: &Mad) -> Option<u64> {
    let class = asked.class();
    let direction = u8::from(class == Class::SUBNET_DIRECTED) << 7;
    let (version, method) = (asked.class_version(), Method::GET_RESP.0);
    let bytes = [Mad::BASE_VERSION, class.0, version, method, direction];
    let is_simple = !class.has_rmpp() && matches!(asked.method(), Method::GET | Method::SET);
    is_simple.then(|| {
        bytes
            .iter()
            .rfold(0, |word, &byte| word << 8 | u64::from(byte))
    })
}

impl ExpectedResponse {
    /// Matches no MAD: its header says that the first byte is 1, and its repeated byte that it is 0.
    pub const NONE: ExpectedResponse = ExpectedResponse {
        header: 1,
        attribute: 0,
    };

    #[inline(always)]
    fn new(header: u64, lid: Lid, mad: &Mad, echoed: u8) -> ExpectedResponse {
        let attribute = u64::from_le_bytes(mad.bytes().as_chunks().0[2]) & !0xffff_0000;
        let echo = u64::from(echoed) | u64::from(mad.bytes()[usize::from(echoed)]) << 8;
        ExpectedResponse {
            header: header | u64::from(lid.0) << 48,
            attribute: attribute | echo << 16,
        }
    }

    pub fn to(request: &Request) -> ExpectedResponse {
        match (response_header(&request.mad), request.echo.only_byte()) {
            (Some(header), Some(echoed)) if request.address.grh.is_none() => {
                ExpectedResponse::new(header, request.address.lid, &request.mad, echoed)
            }
            _ => ExpectedResponse::NONE,
        }
    }

    #[inline(always)]
    fn is(self, Datagram { mad, address, .. }: &Datagram) -> bool {
        self == ExpectedResponse::new(header(mad), address.lid, mad, (self.attribute >> 16) as u8)
    }
}

impl Transactions {
    /// Starts the leading requests that are like the first and have nothing in their way, gives
    /// each to `ring`, and leaves spare boxes in their places. Tells how many.
    /// `class` is that of the first. If it is a constant, the compiler drops most checks.
    #[inline(always)]
    pub fn start_run(
        &mut self,
        now: Nanos,
        client: u8,
        mailbox: u32,
        class: Class,
        staged: &mut [Staged],
        ring: &mut impl Transmit,
    ) -> usize {
        let Some((_, first)) = staged.first() else {
            return 0;
        };
        let asked = header(&first.mad);
        let qp = usize::from(!class.is_subnet_management());
        let (port, timeout_us) = (first.local_port, first.timeout_us);
        let most = self.room_for_run(qp, now).min(staged.len());
        let Some(answer) = response_header(&first.mad) else {
            return 0;
        };
        ring.expect(first, most);
        let is_alike = |request: &Request| {
            header(&request.mad) == asked
                && request.address.grh.is_none()
                && (request.local_port, request.timeout_us) == (port, timeout_us)
                && request.flaw_as(class).is_none()
        };
        let timeout_us = self.timeout_us(timeout_us, qp);
        let timeout = Nanos::from(timeout_us) * 1000;
        let per_destination = self.qps[qp].per_destination;
        let epoch = self.qps[qp].window.epoch();

        let mut started = 0;
        for (token, request) in &mut staged[..most] {
            let (true, Some(echoed)) = (is_alike(request), request.echo.only_byte()) else {
                cold_path();
                break;
            };
            let index = self.destinations.find(request, class);
            let destination = self.destinations.get(index);
            let (true, Some(&slot)) = (destination.has_room(per_destination), self.free.last())
            else {
                cold_path();
                break;
            };
            self.free.pop();
            destination.admitted += 1;
            request.timeout_us = timeout_us;
            request.retries.get_or_insert(self.default_retries);
            let tid = self.tids.take(slot) | u64::from(client);
            ring.send(request, tid, timeout);

            let it = &mut self.slots[slot as usize];
            it.expected = ExpectedResponse::new(answer, request.address.lid, &request.mad, echoed);
            std::mem::swap(&mut it.request, request);
            let token = *token;
            it.owner = Owner { mailbox, token };
            it.tid = tid;
            it.destination = index;
            it.is_general = qp == 1;
            it.phase = Phase::InFlight;
            it.deadline = now + timeout;
            it.first_sent = now;
            it.epoch = epoch;
            it.answers_seen = destination.answers;
            it.redirected_to = None;
            it.progress = Progress {
                tries: 1,
                ..Progress::default()
            };
            started += 1;
        }
        if started != 0 {
            self.qps[qp].window.enter(started as u32);
            self.in_flight += started;
            self.earliest = self.earliest.min(self.first_look(now, timeout, qp));
        }
        started
    }

    #[inline(always)]
    fn room_for_run(&mut self, qp: usize, now: Nanos) -> usize {
        let is_behind_retries = qp == 0 && !self.lost_smps.is_empty();
        let qp = &mut self.qps[qp];
        if !qp.waiting.is_empty()
            || is_behind_retries
            || !self.redirects.is_empty()
            || self.tids.is_exhausted()
        {
            return 0;
        }
        qp.window.handle_time(now);
        (qp.window.room() as usize).min(MAX_IN_FLIGHT - self.in_flight)
    }

    /// Ends the transaction that expects exactly `response`, and gives its owner. If there is
    /// none, nothing has changed and the response must take the slow path.
    #[inline(always)]
    pub fn finish_expected(&mut self, now: Nanos, response: &mut Response) -> Option<Owner> {
        let tid = response.mad().tid();
        let slot = self.tids.holder(tid)?;
        let it = self.slots.get_mut(slot as usize)?;
        if !(self.tids.is_surely(it.tid, tid) && it.expects(&response.datagram)) {
            cold_path();
            return None;
        }
        if !self.destinations.leave_answered(it.destination) {
            return None;
        }
        let window = &mut self.qps[it.qp()].window;
        window.grow();
        window.leave(it.epoch);
        if !it.is_general {
            self.round_trip.note_answer(now, it.first_sent);
        }
        self.tids.release(tid);
        self.in_flight -= 1;
        it.phase = Phase::Free;
        it.generation = it.generation.wrapping_add(1);
        self.free.push(slot);
        response.elapsed_ns = now.saturating_sub(it.first_sent);
        Some(it.owner)
    }
}

impl Transaction {
    /// Implies [`Transaction::is_answered_by`].
    #[inline(always)]
    fn expects(&self, response: &Datagram) -> bool {
        let is_same_route = || {
            let (asked, got) = (self.request.mad.route(), response.mad.route());
            asked.hop_count() == got.hop_count() && asked.initial_path() == got.initial_path()
        };
        self.phase == Phase::InFlight
            && self.expected.is(response)
            && (response.mad.class() != Class::SUBNET_DIRECTED || is_same_route())
    }
}
