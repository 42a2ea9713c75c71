//! The receiving half of a turn: each datagram to its transaction, transfer or audience.

use std::sync::atomic::Ordering;
use std::time::Duration;

use madrigal_device::clock::{Clock, nanos};
use madrigal_device::{Datagram, DeviceError};
use madrigal_wire::{Kind, Mad, RmppHeader, RmppType};

use super::posting::POSTED;
use super::{Audience, Mail, PortState};
use crate::capture::Direction;
use crate::rmpp::{self, Event};
use crate::transactions::{Id, Nanos, Sink};
use crate::{ErrorKind, Response};

/// The most datagrams taken in one turn. Small turns let the caller refill the window
/// while the other end of the ring is still at work.
const TURN: usize = 32;

/// Before timers run, the ring is emptied up to this often: an answer that is already
/// here must not be timed out, yet a flood must not stop the timers.
const ROUNDS_BEFORE_TIMERS: usize = 16;

impl PortState {
    #[inline]
    pub(super) fn receive(&mut self, clock: &Clock, mail: &mut Mail) {
        if self.failure.is_none()
            && let Err(error) = self.try_receive(clock, mail)
        {
            self.fail(clock.now(), error, mail);
        }
    }

    fn try_receive(&mut self, clock: &Clock, mail: &mut Mail) -> Result<(), DeviceError> {
        let waiting = self.refresh()?;
        if waiting != 0 {
            // A response is usually followed by a request, so its slot is prefetched.
            self.send.ring.expect_pushes(1, true);
        }
        let now = clock.now();
        if waiting != 0 {
            self.drain(now, TURN, mail);
        }
        let is_rmpp_due = self.rmpp.deadline().is_some_and(|at| nanos(at) <= now);
        if self.transactions.is_due(now) || is_rmpp_due {
            self.run_timers(now, mail)?;
        }
        Ok(())
    }

    #[inline]
    fn refresh(&mut self) -> Result<usize, DeviceError> {
        self.driver.collect()?;
        self.receive_ring.refresh()
    }

    #[inline(never)]
    fn drain(&mut self, now: Nanos, most: usize, mail: &mut Mail) {
        let mut arrival = self.arrival.take().unwrap_or_else(Response::blank);
        let is_fast = self.has_fast_path();
        for _ in 0..most {
            let Response {
                datagram, is_half, ..
            } = &mut *arrival;
            if !self.receive_ring.pop_over(datagram, is_half) {
                break;
            }
            self.statistics.received += 1;
            if is_fast && let Some(owner) = self.transactions.finish_expected(now, &mut arrival) {
                mail.succeed(owner, &mut arrival);
            } else {
                std::hint::cold_path();
                self.route(now, &mut arrival, mail);
            }
        }
        self.arrival = Some(arrival);
        self.receive_ring.release();
    }

    #[cold]
    fn run_timers(&mut self, now: Nanos, mail: &mut Mail) -> Result<(), DeviceError> {
        for _ in 0..ROUNDS_BEFORE_TIMERS {
            match self.refresh()? {
                0 => break,
                waiting => self.drain(now, waiting, mail),
            }
        }
        self.rmpp.handle_timeout(Duration::from_nanos(now));
        self.handle_rmpp_events(now, mail);
        let last_segment = |request: &Datagram| self.rmpp.response_heard(request).map(nanos);
        let before = self.transactions.timeouts;
        self.transactions.handle_timeout(now, last_segment, mail);
        if self.transactions.timeouts != before {
            self.has_timed_out.store(true, Ordering::Relaxed);
        }
        Ok(())
    }

    #[inline(never)]
    fn route(&mut self, now: Nanos, arrival: &mut Box<Response>, mail: &mut Mail) {
        let Datagram { mad, address, .. } = &arrival.datagram;
        if let Some(capture) = &self.send.capture {
            capture.record(Direction::Received, self.send.lid, address, mad);
        }
        if mad.base_version() != Mad::BASE_VERSION && mad.kind() == Kind::Response {
            self.statistics.malformed += 1;
        } else if rmpp::is_active(mad) {
            self.route_rmpp_packet(now, arrival, mail);
        } else {
            self.route_message(now, arrival, mail);
        }
    }

    #[inline(always)]
    fn route_message(&mut self, now: Nanos, message: &mut Box<Response>, mail: &mut Mail) {
        match self.awaiting(&message.datagram) {
            Some(id) => self.transactions.handle_response(now, id, message, mail),
            None => self.deliver(message, mail),
        }
    }

    #[inline(always)]
    fn awaiting(&self, datagram: &Datagram) -> Option<Id> {
        match datagram.mad.kind() {
            Kind::Response => self.transactions.find(datagram),
            _ => None,
        }
    }

    #[inline(always)]
    fn deliver(&mut self, message: &mut Box<Response>, mail: &mut Mail) {
        if !mail.deliver(self.index, message) {
            self.statistics.stray += 1;
            if message.mad().class().is_subnet_management() {
                self.transactions.note_stray_smp();
            }
        }
    }

    #[inline(never)]
    fn route_rmpp_packet(&mut self, now: Nanos, arrival: &mut Box<Response>, mail: &mut Mail) {
        let packet = &arrival.datagram;
        let time = Duration::from_nanos(now);
        if !self.rmpp.knows(time, packet) {
            let is_data = RmppHeader::parse(&packet.mad).packet_type == RmppType::DATA;
            if !is_data || self.awaiting(packet).is_none() {
                let audience = mail.registry.audience(&packet.mad);
                if !audience.iter().any(Audience::wants_whole_messages) {
                    return self.deliver(arrival, mail);
                }
            }
        }
        self.rmpp.handle_datagram(time, packet);
        self.handle_rmpp_events(now, mail);
    }

    /// Passes on the ends of transfers, and tells whether there were any.
    #[inline]
    pub(super) fn handle_rmpp_events(&mut self, now: Nanos, mail: &mut Mail) -> bool {
        let mut has_events = false;
        while let Some(event) = self.rmpp.poll_event() {
            has_events = true;
            match event {
                Event::Received { first, data } => {
                    let mut message = Response::blank();
                    (message.datagram, message.payload) = (first, Some(data));
                    self.route_message(now, &mut message, mail);
                }
                Event::ReceiveFailed { first, error } => {
                    if let Some(id) = self.awaiting(&first) {
                        self.transactions
                            .fail(now, id, ErrorKind::Rmpp(error), mail);
                    }
                }
                Event::Sent { token } => self.end_transfer(now, token, Ok(()), mail),
                Event::SendFailed { token, error } => {
                    self.end_transfer(now, token, Err(ErrorKind::Rmpp(error)), mail);
                }
            }
        }
        has_events
    }

    fn end_transfer(
        &mut self,
        now: Nanos,
        token: u64,
        result: Result<(), ErrorKind>,
        mail: &mut Mail,
    ) {
        let id = Id::from_bits(token);
        match result {
            _ if token & POSTED != 0 => {
                let posted = self.posted_transfers.remove((token & !POSTED) as usize);
                posted.end(result, mail);
            }
            Ok(()) => self.transactions.handle_transferred(now, id),
            Err(kind) => self.transactions.fail(now, id, kind, mail),
        }
    }
}
