//! One port's rings and protocol state, and the sending half of a turn.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use madrigal_device::clock::{Clock, nanos};
use madrigal_device::driver::{OpenRings, PortDriver};
use madrigal_device::ring::Consumer;
use madrigal_device::{DeviceError, Port};
use madrigal_wire::{Class, Kind, Mad, RmppHeader, RmppType};
use slab::Slab;

use super::posting::Posted;
use super::send_ring::SendRing;
use super::{Mail, SharedPort, Work};
use crate::access::Access;
use crate::rmpp::{self, SendOptions};
use crate::transactions::{HAS_FAST_PATH, Id, Nanos, Owner, Staged, Transactions};
use crate::{ErrorKind, GsiStatistics, Options, Request, Response};

/// A full ring has no doorbell, so it is tried again this often.
const FULL_RING_PAUSE: Nanos = 1_000_000;

pub struct PortState {
    pub(super) index: u16,
    pub send: SendRing,
    pub(super) receive_ring: Consumer,
    /// The buffer that each received datagram is copied into.
    pub(super) arrival: Option<Box<Response>>,
    pub(super) driver: Arc<dyn PortDriver>,
    pub(super) transactions: Transactions,
    pub(super) rmpp: rmpp::Endpoint,
    pub(super) posted: VecDeque<Posted>,
    pub(super) posted_transfers: Slab<Posted>,
    /// When to try again, if the ring was full.
    retry_at: Nanos,
    pub(super) default_wait: Nanos,
    /// The longest that any RMPP request has been willing to wait for its response.
    pub(super) transfer_wait: Nanos,
    pub(super) statistics: GsiStatistics,
    pub failure: Option<DeviceError>,
    pub access: Access,
    pub(super) has_timed_out: Arc<AtomicBool>,
    is_dead: Arc<AtomicBool>,
}

impl PortState {
    pub(super) fn open(
        index: u16,
        port: &Port,
        options: &Options,
        has_timed_out: &Arc<AtomicBool>,
    ) -> Result<(PortState, SharedPort), DeviceError> {
        let (rings, pkeys) = (port.open_rings()?, port.pkeys()?);
        let driver = rings.driver;
        let is_dead = Arc::new(AtomicBool::new(false));
        let bypass = Arc::clone(&driver).bypass();
        let bypass_index = bypass.as_ref().map_or(0, |it| it.pkey_index());
        let shared = SharedPort {
            port: port.clone(),
            driver: Arc::clone(&driver),
            bypass,
            bypass_pkey: pkeys.get(usize::from(bypass_index)).copied().unwrap_or(0),
            watch: rings.receive.watch(),
            is_dead: Arc::clone(&is_dead),
        };
        let tries = Nanos::from(options.retries) + 1;
        let (depth, keeps_wraps) = (driver.receive_depth(), driver.keeps_tid_wraps());
        let state = PortState {
            index,
            send: SendRing::new(rings.send),
            receive_ring: rings.receive,
            arrival: None,
            transactions: Transactions::new(options, depth, keeps_wraps, pkeys),
            driver,
            rmpp: rmpp::Endpoint::new(options.rmpp),
            posted: VecDeque::new(),
            posted_transfers: Slab::new(),
            retry_at: Nanos::MAX,
            default_wait: Nanos::from(options.timeout_us) * 1000 * tries,
            transfer_wait: 0,
            statistics: GsiStatistics::default(),
            failure: None,
            access: Access::default(),
            has_timed_out: Arc::clone(has_timed_out),
            is_dead,
        };
        Ok((state, shared))
    }

    pub fn add_statistics(&self, total: &mut GsiStatistics) {
        total.sent += self.send.sent;
        total.received += self.statistics.received;
        total.timeouts += self.transactions.timeouts;
        total.recovered += self.transactions.recovered;
        total.stray += self.statistics.stray;
        total.malformed += self.statistics.malformed + self.receive_ring.malformed();
    }

    /// How many more requests of a QP could be sent at once. Negative if some already wait.
    #[inline]
    pub fn room(&self, qp: usize) -> isize {
        self.transactions.room(qp)
    }

    /// Starts a transaction, straight into the ring if it can go at once as one packet.
    #[inline(always)]
    pub(super) fn submit(
        &mut self,
        now: Nanos,
        client: u8,
        request: &mut Box<Request>,
        owner: Owner,
    ) -> Id {
        let may_leave = !request.mad.class().has_rmpp() && self.send.ring.has_room();
        let (id, leaving) = self
            .transactions
            .submit(now, client, request, owner, may_leave);
        if let Some(it) = leaving {
            self.send
                .push(it.target(), &it.request.mad, it.tid, it.timeout());
        }
        id
    }

    /// Only the slow path records a capture.
    #[inline(always)]
    pub(super) fn has_fast_path(&self) -> bool {
        HAS_FAST_PATH && self.send.capture.is_none()
    }

    /// Sends the leading requests that can take the fast path, and tells how many.
    #[inline(never)]
    pub(super) fn start_run(
        &mut self,
        now: Nanos,
        client: u8,
        mailbox: u32,
        staged: &mut [Staged],
    ) -> usize {
        if self.failure.is_some() || !self.has_fast_path() {
            return 0;
        }
        let ring = &mut self.send.ring;
        let fitting = ring.room_for(staged.len());
        let staged = &mut staged[..fitting];
        let table = &mut self.transactions;
        let started = match staged.first().map(|(_, first)| first.mad.class()) {
            // Most runs are counter sweeps, so their class gets a copy of the code to itself.
            Some(Class::PERFORMANCE) => {
                table.start_run(now, client, mailbox, Class::PERFORMANCE, staged, ring)
            }
            Some(class) => table.start_run(now, client, mailbox, class, staged, ring),
            None => 0,
        };
        self.send.sent += started as u64;
        started
    }

    #[inline]
    fn has_output(&self) -> bool {
        self.transactions.has_output() || !self.posted.is_empty() || self.rmpp.wants_transmit()
    }

    #[inline]
    pub(super) fn deadline(&self) -> Nanos {
        if self.failure.is_some() {
            return Nanos::MAX;
        }
        let rmpp = self.rmpp.deadline().map_or(Nanos::MAX, nanos);
        let timers = self.transactions.deadline().min(rmpp);
        if self.has_output() {
            return timers.min(self.retry_at);
        }
        timers
    }

    /// Fills the send ring as far as there is something to send, and publishes it.
    #[inline]
    pub(super) fn transmit(&mut self, clock: &Clock, mail: &mut Mail) {
        if self.failure.is_some() {
            return;
        }
        if self.has_output() {
            self.fill_ring(clock.now(), mail);
        }
        if self.send.ring.unpublished() != 0
            && let Err(error) = self.driver.transmit(self.send.ring.publish())
        {
            self.fail(clock.now(), error, mail);
        }
    }

    fn fill_ring(&mut self, now: Nanos, mail: &mut Mail) {
        self.give_up_transfers();
        self.transmit_posted(now, mail);
        self.transmit_requests(now);
        // A transfer that fails at once frees a place in the window for another request.
        while !self.rmpp.is_idle() && self.handle_rmpp_events(now, mail) {
            self.transmit_requests(now);
        }
        self.transmit_segments(now);
        // The ring may have gained room since it refused something, which then has no timer.
        let was_full = std::mem::take(&mut self.send.has_refused) || !self.posted.is_empty();
        let retry_at = was_full.then_some(now + FULL_RING_PAUSE);
        self.retry_at = retry_at.unwrap_or(Nanos::MAX);
    }

    #[inline]
    fn give_up_transfers(&mut self) {
        while let Some((id, request)) = self.transactions.poll_abandoned() {
            self.rmpp.cancel(id.to_bits());
            if self.rmpp.response_heard(&request).is_some() {
                self.rmpp.forget_response(&request);
            }
        }
    }

    #[inline]
    fn transmit_requests(&mut self, now: Nanos) {
        while self.send.accepts(now)
            && let Some((id, it)) = self.transactions.poll_transmit(now)
        {
            let request = &it.request;
            if request.mad.class().has_rmpp() {
                // An ended transfer that lingers under this TID would swallow the response.
                self.rmpp.forget_response(&it.datagram());
            }
            match &request.payload {
                None => self
                    .send
                    .push(it.target(), &request.mad, it.tid, it.timeout()),
                Some(data) => {
                    self.transfer_wait = self.transfer_wait.max(it.total_timeout());
                    let (now, headers) = (Duration::from_nanos(now), it.datagram());
                    self.rmpp
                        .send(now, id.to_bits(), &headers, data.to_vec(), options(request));
                }
            }
        }
    }

    #[inline]
    fn transmit_segments(&mut self, now: Nanos) {
        while self.rmpp.wants_transmit()
            && self.send.accepts(now)
            && let Some(packet) = self.rmpp.poll_transmit(Duration::from_nanos(now))
        {
            // The kernel hands over a single-packet response only while its request waits.
            let wait = if ends_request(&packet.mad) {
                self.transfer_wait.max(self.default_wait)
            } else {
                0
            };
            self.send
                .push(&packet.address, &packet.mad, packet.mad.tid(), wait);
        }
    }

    /// Ends all that waits on a dead port, and tells the registrations why.
    #[cold]
    pub(super) fn fail(&mut self, now: Nanos, error: DeviceError, mail: &mut Mail) {
        if self.failure.is_some() {
            return;
        }
        tracing::debug!(port = self.index, %error, "port failed");
        self.is_dead.store(true, Ordering::Relaxed);
        let kind = ErrorKind::Port(error.clone());
        self.transactions.fail_where(now, |_, _| true, &kind, mail);
        for posted in self.posted.drain(..).chain(self.posted_transfers.drain()) {
            posted.end(Err(kind.clone()), mail);
        }
        for entry in Vec::from_iter(mail.registry.entries().cloned()) {
            mail.add_work(Work::PortLost(entry, self.index, Box::new(error.clone())));
        }
        self.rmpp = rmpp::Endpoint::new(rmpp::Limits::default());
        self.failure = Some(error);
    }
}

pub(super) fn options(request: &Request) -> SendOptions {
    let defaults = SendOptions::default();
    SendOptions {
        timeout: match request.timeout_us {
            0 => defaults.timeout,
            timeout_us => Duration::from_micros(timeout_us.into()),
        },
        retries: request.retries.map_or(defaults.retries, u32::from),
        expects_response: request.mad.kind() == Kind::Request,
    }
}

fn ends_request(segment: &Mad) -> bool {
    let header = RmppHeader::parse(segment);
    segment.kind() == Kind::Request && header.packet_type == RmppType::DATA && header.last
}
