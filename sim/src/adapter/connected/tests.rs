//! A queue pair against a peer that writes whatever it likes into their circuit.

#![allow(unsafe_code)]

use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use madrigal_device::verbs::backend::EventSink;
use madrigal_device::verbs::raw::{Segment, SendWork, flag, opcode};
use madrigal_device::verbs::{Access, Capacity, RemoteMemory, Transport, WindowKind};

use super::responder::rnr_pause;
use super::*;
use crate::adapter::completions::Queue;
use crate::adapter::engine::Alarm;
use crate::adapter::memory::{Extent, Regions};
use crate::adapter::requests::{Receive, Send};
use crate::circuit::{Circuit, Frame, Kind, Side, Stream, Writer};

const OPEN: std::ops::Range<usize> = 64..128;

struct Rig {
    pair: Connected,
    resources: Resources,
    circuit: Arc<Circuit>,
    doorbell: Option<UnixStream>,
    /// The part of `memory` that is registered.
    open: Segment,
    memory: Vec<u8>,
}

impl Rig {
    fn new(transport: Transport) -> Rig {
        let mut pair = Connected::new(Place {
            number: 9,
            transport,
            capacity: Capacity::new(4, 4),
            domain: 1,
            send_queue: 2,
            receive_queue: 2,
            shared_queue: None,
        });
        let (mut resources, mut memory) = (Resources::default(), vec![0u8; 192]);
        let queue = Queue::new(2, 64, EventSink::default()).unwrap();
        resources.queues.insert(2, queue);
        let address = memory.as_mut_ptr().expose_provenance() as u64 + OPEN.start as u64;
        let (access, length) = (Access::from_bits(15), OPEN.len() as u32);
        let extent = Extent {
            domain: 1,
            start: address,
            length: length.into(),
            access,
        };
        // SAFETY: the rig drops the memory last, and borrows it only between turns.
        let local_key = unsafe { resources.regions.add(extent) }.unwrap();

        let (shared, (ours, theirs)) = (Circuit::allocate().unwrap(), UnixStream::pair().unwrap());
        let circuit = Arc::new(Circuit::map(&shared).unwrap());
        (circuit.words(Side::First).is_open).store(1, Ordering::Release);
        let (sides, alarm) = ([Side::First, Side::Second], Alarm::new().unwrap());
        pair.end = Some(End::new(9, sides, [shared, ours.into()], &alarm).unwrap());
        pair.work.enter(QueuePairState::ReadyToSend, &mut resources);
        let attributes = pair.work.attributes.access(access).path_mtu(256);
        pair.work.attributes = attributes.responder_resources(1).ack_timeout(14).retries(7);
        Rig {
            pair,
            resources,
            circuit,
            doorbell: Some(theirs),
            open: Segment {
                address,
                length,
                local_key,
            },
            memory,
        }
    }

    fn post(&mut self, opcode: u32) {
        let segments = [self.open];
        let mut work = SendWork::new(0, opcode, &segments);
        (work.flags, work.target.memory) = (flag::SIGNALED, RemoteMemory::new(0, 0));
        // SAFETY: the request has its one segment.
        let send = unsafe { Send::read(&work, &self.pair.work.place.capacity) };
        self.pair.requester.post(send.unwrap());
        self.pair.advance(&mut self.resources);
    }

    fn expect(&mut self) {
        let segments = [self.open][..].into();
        let receive = Receive { id: 0, segments };
        (self.pair.work.post_receive(receive, &mut self.resources)).unwrap();
    }

    /// Writes the peer's frames, with bytes of 0xff, and lets the queue pair have them.
    fn take(&mut self, stream: Stream, frames: &[Frame]) {
        let mut writer = Writer::new(&self.circuit, Side::Second, stream);
        writer.refresh();
        for frame in frames {
            let room = writer.reserve(frame.length as usize).unwrap();
            room.fill(vec![0xff; room.len()][..].into());
            writer.commit(frame);
        }
        self.pair.advance(&mut self.resources);
    }

    fn statuses(&self) -> Vec<u32> {
        let entries = self.resources.queues[&2].entries.iter();
        entries.map(|(entry, _)| entry.status).collect()
    }

    /// Whether the queue pair fails after just this long, and no sooner.
    fn fails_after(&mut self, time: Duration) -> bool {
        let start = Instant::now();
        [Duration::ZERO, time - Duration::from_nanos(1), time].map(|time| {
            self.pair.keep_time(start + time, &mut self.resources);
            self.pair.work.state() == QueuePairState::Error
        }) == [false, false, true]
    }
}

#[test]
fn no_frames_reach_outside_the_registered_memory() {
    let (mut random, mut written) = (fastrand::Rng::with_seed(7), 0);
    for round in 0..3000 {
        let transports = [Transport::ReliableConnected, Transport::UnreliableConnected];
        let mut rig = Rig::new(transports[round / 2 % 2]);
        rig.expect();
        rig.post([opcode::READ, opcode::SEND][round / 4 % 2]);
        let (stream, kinds) =
            [(Stream::Requests, 0..11), (Stream::Responses, 0x0f..0x15)][round % 2].clone();
        let frames = [0, 1, 2].map(|psn| {
            let mut size = |most| random.choice([0, 0, 8, 8, 8, 64, 65, most]).unwrap();
            let (length, offset, total, shift) =
                (size(200), size(u32::MAX), size(1 << 31), size(u32::MAX));
            Frame {
                kind: random.u32(kinds.clone()),
                length,
                offset: offset * u32::from(random.bool()),
                total,
                psn,
                mtu: 256,
                immediate: random.u32(..16),
                key: rig.open.local_key,
                address: (rig.open.address).wrapping_add_signed((shift as i32).into()),
                compare_or_add: random.u64(..2),
                swap: u64::MAX,
                is_solicited: 0,
                rnr_retries: random.u32(..),
            }
        });
        rig.take(stream, &frames);
        written += usize::from(rig.memory.drain(OPEN).any(|byte| byte != 0));
        assert!(rig.memory.iter().all(|byte| *byte == 0), "{frames:?}");
        assert!(rig.statuses().len() <= 2, "{frames:?}");
    }
    assert!(written > 100, "only {written} rounds got as far as a write");
}

#[test]
fn a_response_that_fits_no_request_is_a_bad_response() {
    let frame = |kind, offset, length| Frame {
        kind,
        offset,
        length,
        ..Frame::default()
    };
    for (request, response) in [
        (opcode::READ, frame(Kind::ACK, 0, 0)),
        (opcode::READ, frame(Kind::DATA, 0, 65)),
        (opcode::READ, frame(Kind::DATA, 8, 8)),
        (opcode::SEND, frame(Kind::DATA, 0, 8)),
        (opcode::SEND, frame(Kind::NAK, 0, 0)),
    ] {
        let mut rig = Rig::new(Transport::ReliableConnected);
        rig.post(request);
        rig.take(Stream::Responses, &[response]);
        assert_eq!(rig.statuses(), [Fault::BadResponse as u32]);
        assert!(rig.memory.iter().all(|byte| *byte == 0));
    }
}

#[test]
fn a_closed_route_gets_the_adapters_retries_and_a_stopped_peer_10_seconds() {
    for (is_open, time) in [
        (0, Duration::from_nanos(8 * (4096 << 14))),
        (1, Duration::from_secs(10)),
    ] {
        let mut rig = Rig::new(Transport::ReliableConnected);
        rig.post(opcode::SEND);
        (rig.circuit.words(Side::First).is_open).store(is_open, Ordering::Release);
        assert!(rig.fails_after(time));
        assert_eq!(rig.statuses(), [Fault::RetriesExceeded as u32]);
    }
}

#[test]
fn a_dead_peer_fails_even_an_idle_queue_pair_within_10_seconds() {
    for has_left in [0, 1] {
        let mut rig = Rig::new(Transport::ReliableConnected);
        rig.pair.work.attributes.ack_timeout = Some(0);
        rig.expect();
        (rig.circuit.words(Side::Second).has_left).store(has_left, Ordering::Release);
        (rig.doorbell
            .take()
            .unwrap()
            .shutdown(std::net::Shutdown::Both))
        .unwrap();
        rig.pair.answer_doorbell();
        assert_eq!(rig.fails_after(Duration::from_secs(10)), has_left == 0);
        assert_eq!(rig.statuses() == [Fault::Flushed as u32], has_left == 0);
    }
}

#[test]
fn rnr_timers_have_the_times_of_the_specification() {
    let micros = [0, 1, 2, 3, 12, 13, 31].map(|code| rnr_pause(code).as_micros());
    assert_eq!(micros, [655_360, 10, 20, 30, 640, 960, 491_520]);
}

#[test]
fn a_context_has_1048576_regions_and_windows() {
    let mut regions = Regions::default();
    let mut add = || regions.add_window(1, WindowKind::Type1);
    assert_eq!(std::iter::from_fn(&mut add).count(), 1 << 20);
    regions.remove(0x100);
    assert!(regions.add_window(1, WindowKind::Type1).is_some());
}
