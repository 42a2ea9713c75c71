//! Endpoints driven packet by packet, and joined by a faulty link on virtual time.

mod aborts;
mod faults;
mod limits;
mod link;
mod linux;
mod transfers;

use std::time::Duration;

use madrigal_device::{Address, Datagram};
use madrigal_wire::{AttributeId, Class, Lid, Mad, Method, RmppHeader, RmppStatus, RmppType};

use super::{Endpoint, Event, Limits, RmppError, SendOptions};

const NOW: Duration = Duration::ZERO;
const PEER: Lid = Lid(7);
const TOKEN: u64 = 42;
/// The data in a segment of subnet administration.
const ROOM: usize = 200;

fn endpoint() -> Endpoint {
    Endpoint::new(Limits::default())
}

fn headers(method: Method, tid: u64) -> Datagram {
    let mut mad = Mad::new(Class::SUBNET_ADMIN, method, AttributeId(0x11));
    mad.set_tid(tid);
    Datagram::new(Address::gsi(PEER), mad)
}

fn response() -> Datagram {
    headers(Method::GET_TABLE_RESP, 1)
}

fn bytes(seed: u64, length: usize) -> Vec<u8> {
    let mut data = vec![0; length];
    fastrand::Rng::with_seed(seed).fill(&mut data);
    data
}

fn packet(mut datagram: Datagram, header: RmppHeader) -> Datagram {
    header.emit(&mut datagram.mad);
    datagram
}

fn data_header(segment: u32, last: bool, payload: u32) -> RmppHeader {
    RmppHeader {
        first: segment == 1,
        last,
        segment,
        length_or_window: payload,
        ..RmppHeader::new(RmppType::DATA)
    }
}

/// A segment of [`response`], filled with its number.
fn segment(number: u32, last: bool, payload: u32) -> Datagram {
    let mut segment = packet(response(), data_header(number, last, payload));
    segment.mad.data_mut().fill(number as u8);
    segment
}

fn ack_header(segment: u32, window: u32) -> RmppHeader {
    RmppHeader {
        segment,
        length_or_window: window,
        ..RmppHeader::new(RmppType::ACK)
    }
}

/// A packet from the receiver of [`response`].
fn from_receiver(header: RmppHeader) -> Datagram {
    packet(headers(Method::GET_TABLE, 1), header)
}

fn ending(packet_type: RmppType, status: RmppStatus) -> RmppHeader {
    RmppHeader {
        status,
        ..RmppHeader::new(packet_type)
    }
}

fn transmitted(endpoint: &mut Endpoint, now: Duration) -> Vec<Datagram> {
    std::iter::from_fn(|| endpoint.poll_transmit(now).copied()).collect()
}

fn transmitted_headers(endpoint: &mut Endpoint, now: Duration) -> Vec<RmppHeader> {
    let packets = transmitted(endpoint, now);
    packets.iter().map(|p| RmppHeader::parse(&p.mad)).collect()
}

fn events(endpoint: &mut Endpoint) -> Vec<Event> {
    std::iter::from_fn(|| endpoint.poll_event()).collect()
}

/// An endpoint that has sent the first segment of a [`response`] of ten.
fn sending() -> Endpoint {
    let mut endpoint = endpoint();
    let data = bytes(0, 10 * ROOM);
    endpoint.send(NOW, TOKEN, &response(), data, SendOptions::default());
    assert_eq!(transmitted(&mut endpoint, NOW).len(), 1);
    endpoint
}

/// An endpoint that has acknowledged the first segment of a [`response`].
fn receiving(limits: Limits, announced: u32) -> Endpoint {
    let mut endpoint = Endpoint::new(limits);
    endpoint.handle_datagram(NOW, &segment(1, false, announced));
    let ack = ack_header(1, 1 + u32::from(limits.window));
    assert_eq!(transmitted_headers(&mut endpoint, NOW), [ack]);
    endpoint
}

/// The error of the only event.
#[track_caller]
fn failure(endpoint: &mut Endpoint) -> RmppError {
    match events(endpoint)[..] {
        [Event::SendFailed { error, .. } | Event::ReceiveFailed { error, .. }] => error,
        ref other => panic!("expected one failure, got {other:?}"),
    }
}

/// The data of the only event.
#[track_caller]
fn delivery(endpoint: &mut Endpoint) -> Vec<u8> {
    match &events(endpoint)[..] {
        [Event::Received { data, .. }] => data.clone(),
        other => panic!("expected one message, got {other:?}"),
    }
}
