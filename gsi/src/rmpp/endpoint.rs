//! The transfers of one local port, in both directions.

use std::time::Duration;

use madrigal_device::Datagram;
use madrigal_wire::{RmppHeader, RmppStatus, RmppType};

use super::inbound::Inbound;
use super::key::{Key, Packet};
use super::outbound::Outbound;
use super::outbox::Outbox;
use super::sender::Sender;
use super::{Event, Limits, RmppError, SendOptions, is_active};

/// Cuts messages into segments and joins segments into messages, for one local port.
///
/// Time is a [`Duration`] since any origin, and never goes back. After any call of
/// [`send`](Self::send) or a `handle_` method:
///
/// 1. take [`poll_event`](Self::poll_event) until it gives `None`;
/// 2. take [`poll_transmit`](Self::poll_transmit) for as long as there is room to send;
/// 3. call [`handle_timeout`](Self::handle_timeout) when [`deadline`](Self::deadline) has come.
#[derive(Debug)]
pub struct Endpoint {
    inbound: Inbound,
    outbound: Outbound,
    outbox: Outbox,
    total_time: Duration,
    packet: Datagram,
}

impl Endpoint {
    /// An endpoint with no transfers. It allocates nothing until it has some.
    pub fn new(limits: Limits) -> Endpoint {
        Endpoint {
            inbound: Inbound::new(limits),
            outbound: Outbound::new(limits),
            outbox: Outbox::default(),
            total_time: limits.total_time,
            packet: Datagram::default(),
        }
    }

    /// Starts to send `data`. One [`Event::Sent`] or [`Event::SendFailed`] with `token` follows.
    ///
    /// `headers` gives the address, the common header and the class's header; its RMPP header and
    /// data area are ignored. A request that has arrived whole is not delivered a second time under
    /// the same transaction id, so a repeat of it needs a new one.
    pub fn send(
        &mut self,
        now: Duration,
        token: u64,
        headers: &Datagram,
        data: Vec<u8>,
        options: SendOptions,
    ) {
        let key = Key::of_sent(headers);
        if let Err(error) = self.outbound.admit(&key, headers, data.len()) {
            let failure = Event::SendFailed { token, error };
            return self.outbox.events.push_back(failure);
        }
        let window = self.inbound.response_window(now, &key);
        let deadline = now.saturating_add(self.total_time);
        let sender = Sender::new(token, headers, data, options, window, deadline);
        self.outbound.open(key, sender);
    }

    /// Gives up sending the message `token`, with no event. Tells whether it was still open.
    pub fn cancel(&mut self, token: u64) -> bool {
        self.outbound.cancel(token, &mut self.outbox)
    }

    /// Takes a received packet. One that is not [active](is_active) is ignored.
    #[inline]
    pub fn handle_datagram(&mut self, now: Duration, datagram: &Datagram) {
        if !is_active(&datagram.mad) {
            return;
        }
        let packet @ &Packet { key, header, .. } = &Packet {
            now,
            key: &Key::of_received(datagram),
            datagram,
            header: &RmppHeader::parse(&datagram.mad),
        };
        if header.packet_type != RmppType::DATA {
            return self.handle_control(packet);
        }
        let outbox = &mut self.outbox;
        if let Some(status) = violation(header) {
            return self.inbound.reject(packet, status, outbox);
        }
        if header.first && key.started_here {
            self.outbound.handle_response(now, key, outbox);
        }
        self.inbound.handle_segment(packet, outbox);
    }

    fn handle_control(&mut self, packet: &Packet) {
        let (now, key, header) = (packet.now, packet.key, packet.header);
        match (header.packet_type, violation(header)) {
            // These two are never answered, however wrong: two peers could go on for ever.
            (RmppType::STOP, _) => self.fail(now, key, RmppError::Stopped(header.status)),
            (RmppType::ABORT, _) => self.fail(now, key, RmppError::Aborted(header.status)),
            (_, Some(status)) => self.fail(now, key, RmppError::Violation(status)),
            (_, None) => {
                if header.segment == 0 && !key.started_here {
                    self.inbound
                        .set_response_window(now, key, header.length_or_window);
                }
                self.outbound.handle_ack(packet, &mut self.outbox);
            }
        }
    }

    /// Ends whatever is open of an exchange. A stray packet thus gets no answer.
    fn fail(&mut self, now: Duration, key: &Key, error: RmppError) {
        self.outbound.fail(key, error, &mut self.outbox);
        self.inbound.fail(now, key, error, &mut self.outbox);
    }

    /// Whether a received packet belongs to a transfer that is open or has lately ended.
    ///
    /// Such a packet should be handled even if nobody awaits it: its sender may be missing an
    /// acknowledgement. Any other could open a new transfer.
    #[inline]
    pub fn knows(&self, now: Duration, received: &Datagram) -> bool {
        let key = Key::of_received(received);
        match RmppHeader::parse(&received.mad).packet_type {
            RmppType::DATA => self.inbound.knows(now, &key, received),
            _ => self.outbound.knows(now, &key) || self.inbound.knows(now, &key, received),
        }
    }

    /// Aborts the transfer that a received segment belongs to or would open, with no event.
    pub fn refuse(&mut self, received: &Datagram) {
        let header = RmppHeader::parse(&received.mad);
        if !is_active(&received.mad) || header.packet_type != RmppType::DATA {
            return;
        }
        let key = Key::of_received(received);
        if !self.inbound.discard(&key, &mut self.outbox) && header.first {
            self.outbox.refuse(received, RmppStatus::UNSPECIFIED);
        }
    }

    /// When a segment of the response to `request` last came, if that response is still arriving.
    pub fn response_heard(&self, request: &Datagram) -> Option<Duration> {
        self.inbound.heard(&Key::of_sent(request))
    }

    /// Aborts the response to `request` if it is arriving, with no event, and forgets it if it has
    /// ended. Call this before a transaction id is used again.
    pub fn forget_response(&mut self, request: &Datagram) {
        self.inbound
            .discard(&Key::of_sent(request), &mut self.outbox);
    }

    /// Whether a response to the received `request` is still being sent.
    pub fn is_answering(&self, request: &Datagram) -> bool {
        self.outbound.is_open(&Key::of_received(request))
    }

    /// Sends again what was not acknowledged, and ends what took too long. Cheap if nothing is due.
    pub fn handle_timeout(&mut self, now: Duration) {
        self.outbound.handle_timeout(now, &mut self.outbox);
        self.inbound.handle_timeout(now, &mut self.outbox);
    }

    /// The next packet to send. It counts as sent, so ask only when there is room for it.
    #[inline]
    pub fn poll_transmit(&mut self, now: Duration) -> Option<&Datagram> {
        match self.outbox.control.pop_front() {
            Some(control) => self.packet = control,
            None if self.outbound.transmit(now, &mut self.packet) => {}
            None => return None,
        }
        Some(&self.packet)
    }

    /// Whether [`poll_transmit`](Self::poll_transmit) may have a packet.
    #[inline]
    pub fn wants_transmit(&self) -> bool {
        !self.outbox.control.is_empty() || self.outbound.has_segments()
    }

    /// The next transfer that has ended.
    #[inline]
    pub fn poll_event(&mut self) -> Option<Event> {
        self.outbox.events.pop_front()
    }

    /// When to call [`handle_timeout`](Self::handle_timeout). It may be early, but never late.
    #[inline]
    pub fn deadline(&self) -> Option<Duration> {
        let deadlines = [self.inbound.deadline(), self.outbound.deadline()];
        deadlines.into_iter().flatten().min()
    }

    /// Whether there is nothing to poll and no timer to watch.
    #[inline]
    pub fn is_idle(&self) -> bool {
        self.inbound.deadline().is_none()
            && self.outbound.deadline().is_none()
            && self.outbox.control.is_empty()
            && self.outbox.events.is_empty()
    }
}

/// What is wrong with a packet that should be DATA or an ACK, whatever its transfer's state.
#[inline]
fn violation(header: &RmppHeader) -> Option<RmppStatus> {
    let is_data = header.packet_type == RmppType::DATA;
    if header.version != RmppHeader::VERSION {
        Some(RmppStatus::UNSUPPORTED_VERSION)
    } else if !is_data && header.packet_type != RmppType::ACK {
        Some(RmppStatus::BAD_TYPE)
    } else if header.status != RmppStatus::NORMAL {
        Some(RmppStatus::ILLEGAL_STATUS)
    } else if is_data && (header.segment == 0 || header.first != (header.segment == 1)) {
        Some(RmppStatus::INCONSISTENT_FIRST)
    } else {
        None
    }
}
