//! What waits to leave an endpoint: control packets for peers, and events for the caller.

use std::collections::VecDeque;

use madrigal_device::Datagram;
use madrigal_wire::{Method, RmppHeader, RmppStatus, RmppType};

use super::RmppError;

/// The end of a transfer. Each ends with one event, unless the caller ended it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// A whole message arrived.
    Received {
        /// Its first segment, which gives the sender and the headers. If a later segment has a bad
        /// MAD status, so does this.
        first: Datagram,
        /// The data of all segments, without headers or padding.
        data: Vec<u8>,
    },
    /// The peer has the whole message.
    Sent {
        /// The caller's name for the message.
        token: u64,
    },
    /// The peer is not known to have the message.
    SendFailed {
        /// The caller's name for the message.
        token: u64,
        /// Why.
        error: RmppError,
    },
    /// A message began to arrive and will not be delivered.
    ReceiveFailed {
        /// The first packet of it that arrived.
        first: Datagram,
        /// Why.
        error: RmppError,
    },
}

/// Past this many, control packets are dropped as the fabric might drop them.
const MAX_CONTROL_PACKETS: usize = 8192;

#[derive(Debug, Default)]
pub(super) struct Outbox {
    pub control: VecDeque<Datagram>,
    pub events: VecDeque<Event>,
}

impl Outbox {
    /// Acknowledges the transfer that `received` is part of.
    pub fn ack(&mut self, received: &Datagram, segment: u32, window: u32) {
        self.push(ack_packet(received, segment, window));
    }

    /// Like [`Outbox::ack`], but a burst of repeated segments gets a single answer.
    pub fn ack_repeat(&mut self, received: &Datagram, segment: u32, window: u32) {
        let ack = ack_packet(received, segment, window);
        if self.control.back() != Some(&ack) {
            self.push(ack);
        }
    }

    /// Tells the sender of `received` that its transfer is over.
    pub fn refuse(&mut self, received: &Datagram, status: RmppStatus) {
        let packet_type = match status {
            RmppStatus::RESOURCES_EXHAUSTED => RmppType::STOP,
            _ => RmppType::ABORT,
        };
        self.push(answer(received, ending(packet_type, status)));
    }

    /// Tells the receiver of the message with these `headers` that no more of it will come.
    pub fn give_up(&mut self, headers: &Datagram, status: RmppStatus) {
        self.push(control_packet(headers, ending(RmppType::ABORT, status)));
    }

    fn push(&mut self, packet: Datagram) {
        if self.control.len() < MAX_CONTROL_PACKETS {
            self.control.push_back(packet);
        }
    }
}

fn ending(packet_type: RmppType, status: RmppStatus) -> RmppHeader {
    RmppHeader {
        status,
        ..RmppHeader::new(packet_type)
    }
}

fn ack_packet(received: &Datagram, segment: u32, window: u32) -> Datagram {
    let header = RmppHeader {
        segment,
        length_or_window: window,
        ..RmppHeader::new(RmppType::ACK)
    };
    answer(received, header)
}

fn answer(received: &Datagram, header: RmppHeader) -> Datagram {
    let mut packet = control_packet(received, header);
    packet
        .mad
        .set_method(Method(received.mad.method().0 ^ 0x80));
    packet
}

/// Keeps the class's header, since Linux routes vendor classes by the OUI in it.
fn control_packet(headers: &Datagram, header: RmppHeader) -> Datagram {
    let mut packet = *headers;
    packet.mad.data_mut().fill(0);
    header.emit(&mut packet.mad);
    packet
}
