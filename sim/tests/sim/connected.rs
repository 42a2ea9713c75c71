//! Connected queue pairs on a simulated fabric: routes, counters, and every way to fail.
//!
//! What an adapter must do alike is in the conformance suite.

#![allow(unsafe_code)]

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use madrigal_device::driver::connect_endpoint;
use madrigal_device::verbs::CompletionStatus::{self, *};
use madrigal_device::verbs::QueuePairState::{self, Init, ReadyToReceive, ReadyToSend};
use madrigal_device::verbs::raw::{
    RawCompletionQueue, RawDomain, ReceiveWork, Segment, SendWork, WorkCompletion, flag, opcode,
};
use madrigal_device::verbs::{
    Access, AddressVector, Buffer, Capacity, Completion, CompletionQueue, ConnectParameters, Event,
    Events, GRH_BYTES, ProtectionDomain, QueuePair, QueuePairAttributes, QueuePairEvent,
    RemoteMemory, SendRequest, Transport, VerbsError, WindowKind,
};
use madrigal_device::{Address, DeviceError};
use madrigal_sim::Simulator;
use madrigal_wire::Counter::{PortRcvData, PortXmitData, PortXmitPkts};
use madrigal_wire::{Lid, PortCountersExtended};

use crate::probe::{Probe, To, control, get};

/// Only a failure takes this long.
const PATIENCE: Duration = Duration::from_secs(120);
/// Hosts on two leaves of `fat-tree:40`, whose leaves have LIDs 41 to 43 and spines 44 and 45.
const HOSTS: [u16; 2] = [1, 30];

fn everything() -> Access {
    Access::REMOTE_READ | Access::REMOTE_WRITE | Access::REMOTE_ATOMIC
}

fn fabric() -> Simulator {
    let builder = Simulator::builder().virtual_time();
    builder.start("fat-tree:40").unwrap()
}

/// The three changes that connect a queue pair. One that reaches nobody gives up in a millisecond.
fn steps(lid: u16, qp: u32) -> [QueuePairAttributes; 3] {
    let (to, path) = (
        QueuePairAttributes::to,
        AddressVector::new(1, &Address::gsi(Lid(lid))),
    );
    let receive = to(ReadyToReceive).path(path).path_mtu(1024).remote_qp(qp);
    let send = to(ReadyToSend).send_psn(0xff_fffe).initiator_depth(2);
    [
        to(Init).port(1).pkey_index(0).access(everything()),
        receive
            .receive_psn(0xff_fffe)
            .responder_resources(2)
            .min_rnr_timer(1),
        send.ack_timeout(5).retries(7).rnr_retries(7),
    ]
}

struct End {
    domain: ProtectionDomain,
    completions: CompletionQueue,
    events: Events,
    pair: QueuePair,
}

impl End {
    fn new(fabric: &Simulator, lid: u16, transport: Transport) -> End {
        let context = fabric.port_on(lid).unwrap().device().verbs().unwrap();
        let (domain, completions) = (
            context.protection_domain().unwrap(),
            context.completion_queue(256).unwrap(),
        );
        let pair = domain.queue_pair(transport, Capacity::new(64, 64), &completions, &completions);
        End {
            pair: pair.unwrap(),
            events: context.events().unwrap(),
            domain,
            completions,
        }
    }

    fn connect(&self, steps: [QueuePairAttributes; 3]) {
        steps.iter().for_each(|it| self.pair.modify(it).unwrap());
    }

    fn buffer(&self, size: usize) -> Buffer {
        self.domain.buffer(size).unwrap()
    }

    fn expect(&self, size: usize) {
        self.pair.post_receive(0, self.buffer(size)).unwrap();
    }

    fn post(&self, size: usize) {
        (self.pair.post_send(SendRequest::send(0, self.buffer(size)))).unwrap();
    }

    fn next(&self) -> Completion {
        let mut done = Vec::new();
        self.completions.wait(&mut done, 1, PATIENCE).unwrap();
        done.remove(0)
    }

    fn perform(&self, request: SendRequest) -> CompletionStatus {
        self.pair.post_send(request).unwrap();
        self.next().status()
    }

    fn send(&self, size: usize) -> CompletionStatus {
        self.post(size);
        self.next().status()
    }

    fn hear(&self, what: QueuePairEvent) {
        let wanted = Event::QueuePair(self.pair.number(), what);
        while self.events.wait(PATIENCE).unwrap() != wanted {}
    }

    fn state(&self) -> QueuePairState {
        self.pair.state().unwrap()
    }
}

/// A connection, of whose two ends `adjust` may change the steps.
fn connection_with(
    fabric: &Simulator,
    adjust: impl FnOnce(&mut [[QueuePairAttributes; 3]; 2]),
) -> [End; 2] {
    let [a, b] = HOSTS.map(|lid| End::new(fabric, lid, Transport::ReliableConnected));
    let mut both = [
        steps(HOSTS[1], b.pair.number()),
        steps(HOSTS[0], a.pair.number()),
    ];
    adjust(&mut both);
    a.connect(both[0]);
    b.connect(both[1]);
    [a, b]
}

fn connection(fabric: &Simulator) -> [End; 2] {
    connection_with(fabric, |_| ())
}

fn counters(probe: &mut Probe, lid: u16, port: u8) -> [u64; 3] {
    let mut request = get::<PortCountersExtended>(To::Lid(lid), 0);
    (request.mad.attribute_mut::<PortCountersExtended>()).set_port_select(port);
    let all = probe.fetch::<PortCountersExtended>(&request);
    [PortXmitPkts, PortXmitData, PortRcvData].map(|it| all.get(it))
}

#[test]
fn traffic_moves_the_counters_of_its_route_and_takes_another_round_a_broken_link() {
    let fabric = fabric();
    let ([a, b], mut probe) = (connection(&fabric), Probe::on(&fabric, 2));
    let region = b.domain.region(1 << 20, everything()).unwrap();
    let write = || a.perform(SendRequest::write(0, a.buffer(1 << 20), region.remote()));
    // 1,024 packets with 24 bytes of headers each go there, and one acknowledgement comes back.
    let words = 1024 * (1024 + 24) / 4;
    let used_uplinks = |probe: &mut Probe| {
        Vec::from_iter((19..=36).filter(|&port| counters(probe, 41, port)[..2] == [1024, words]))
    };
    assert_eq!(write(), Success);
    assert_eq!(counters(&mut probe, 1, 1), [1024, words, 6]);
    assert_eq!(counters(&mut probe, 41, 1), [1, 6, words]);
    assert_eq!(counters(&mut probe, 30, 1), [1, 6, words]);
    assert_eq!(counters(&mut probe, 3, 1), [0; 3]);
    let [uplink] = used_uplinks(&mut probe)[..] else {
        panic!("it did not take just one uplink");
    };

    fabric.link_down(41, uplink).unwrap();
    assert_eq!(write(), Success);
    drop((a, b));
    assert_eq!(used_uplinks(&mut probe).len(), 2);
    assert_eq!(counters(&mut probe, 30, 1)[2], 2 * words);
}

#[test]
fn a_link_that_goes_down_ends_in_the_retry_error() {
    for host in HOSTS {
        let fabric = fabric();
        let [a, b] = connection(&fabric);
        a.expect(8);
        b.expect(8);
        fabric.link_down(host, 1).unwrap();
        let sends = (0..2).map(|id| SendRequest::send(id, a.buffer(8)));
        a.pair.post_sends(&mut sends.collect()).unwrap();
        assert_eq!(
            [(); 3].map(|()| a.next().status()),
            [RetriesExceeded, Flushed, Flushed]
        );
        assert_eq!([a.state(), b.state()], [QueuePairState::Error, ReadyToSend]);
        assert_eq!(b.completions.poll(&mut Vec::new(), 1).unwrap(), 0);
    }
}

#[test]
fn a_request_outlasts_a_short_outage_and_a_peer_that_is_late() {
    let fabric = fabric();
    let [a, b] = HOSTS.map(|lid| End::new(&fabric, lid, Transport::ReliableConnected));
    let mut patient = steps(HOSTS[1], b.pair.number());
    patient[2].ack_timeout = Some(0);
    a.connect(patient);
    a.post(8);
    b.connect(steps(HOSTS[0], a.pair.number()));
    b.expect(8);
    assert_eq!([a.next().status(), b.next().status()], [Success; 2]);

    b.expect(8);
    control(&fabric, "link-down 42 12");
    a.post(8);
    assert!(
        b.completions
            .wait(&mut Vec::new(), 1, Duration::from_millis(50))
            .is_err()
    );
    control(&fabric, "link-up 42 12");
    assert_eq!([a.next().status(), b.next().status()], [Success; 2]);
}

#[test]
fn a_peer_that_would_not_hear_or_answer_gives_the_retry_error() {
    type Steps = [[QueuePairAttributes; 3]; 2];
    let mistakes: [fn(&mut Steps); 7] = [
        |both| both[0][1].remote_qp = Some(0x7777),
        |both| both[1][1].remote_qp = Some(0x7777),
        |both| both[0][1].path.as_mut().unwrap().lid = Lid(31),
        |both| both[1][1].path.as_mut().unwrap().lid = Lid(999),
        |both| both[0][0].pkey_index = Some(1),
        |both| both[0][2].send_psn = Some(5),
        |both| both[1][1..].fill(QueuePairAttributes::default()),
    ];
    let fabric = fabric();
    for (number, mistake) in mistakes.into_iter().enumerate() {
        let [a, b] = connection_with(&fabric, mistake);
        b.expect(8);
        assert_eq!(a.send(8), RetriesExceeded, "mistake {number}");
        assert_eq!(b.completions.poll(&mut Vec::new(), 1).unwrap(), 0);
    }
    for state in [QueuePairState::Error, QueuePairState::Reset] {
        let [a, b] = connection(&fabric);
        b.pair.modify(&QueuePairAttributes::to(state)).unwrap();
        assert_eq!(a.send(8), RetriesExceeded);
    }
    let [a, _] = connection(&fabric);
    assert_eq!(a.send(8), RetriesExceeded);
}

#[test]
fn both_ends_can_be_reset_and_connected_again() {
    let fabric = fabric();
    let [a, b] = connection(&fabric);
    for (end, peer, lid) in [(&b, &a, HOSTS[0]), (&a, &b, HOSTS[1])] {
        let reset = QueuePairAttributes::to(QueuePairState::Reset);
        end.pair.modify(&reset).unwrap();
        end.connect(steps(lid, peer.pair.number()));
    }
    b.expect(8);
    assert_eq!(a.send(8), Success);
}

#[test]
fn a_send_waits_for_a_receive_as_long_as_its_rnr_retries_last() {
    let fabric = fabric();
    for retries in [0, 3] {
        let [a, b] = connection_with(&fabric, |both| both[0][2].rnr_retries = Some(retries));
        assert_eq!(a.send(8), RnrRetriesExceeded);
        assert_eq!(b.state(), ReadyToSend);
    }
    let [a, b] = connection(&fabric);
    a.post(3 << 20);
    assert!(
        a.completions
            .wait(&mut Vec::new(), 1, Duration::from_millis(50))
            .is_err()
    );
    // The other direction is not held up meanwhile.
    a.expect(8);
    assert_eq!([b.send(8), a.next().status()], [Success; 2]);
    b.expect(3 << 20);
    assert_eq!(
        (a.next().status(), b.next().bytes().len()),
        (Success, 3 << 20)
    );
}

#[test]
fn a_peer_reaches_only_what_was_registered_for_it() {
    let fabric = fabric();
    type Make = fn(&End, RemoteMemory) -> SendRequest;
    let requests: [(Make, Access); 3] = [
        (
            |a, at| {
                let mut ones = a.buffer(8);
                ones.fill(1);
                SendRequest::write(0, ones, at)
            },
            Access::REMOTE_WRITE,
        ),
        (
            |a, at| SendRequest::read(0, a.buffer(8), at),
            Access::REMOTE_READ,
        ),
        (
            |a, at| SendRequest::fetch_add(0, a.buffer(8), at, 1),
            Access::REMOTE_ATOMIC,
        ),
    ];
    for (request, needed) in requests {
        for mistake in 0..7 {
            let [a, b] = connection(&fabric);
            let stranger = b.domain.context().protection_domain().unwrap();
            let region = match mistake {
                0 => stranger.region(16, needed),
                1 => b
                    .domain
                    .region(16, Access::from_bits(everything().bits() ^ needed.bits())),
                _ => b.domain.region(16, needed),
            };
            let region = region.unwrap();
            let RemoteMemory { address, key, .. } = region.remote();
            let at = match mistake {
                2 => RemoteMemory::new(address + 16, key),
                3 => RemoteMemory::new(address - 8, key),
                4 => RemoteMemory::new(u64::MAX - 7, key),
                5 => RemoteMemory::new(address, key + 1),
                6 => b.domain.region(16, needed).unwrap().remote(),
                _ => region.remote(),
            };
            assert_eq!(
                a.perform(request(&a, at)),
                RemoteAccess,
                "{needed:?} {mistake}"
            );
            b.hear(QueuePairEvent::AccessViolation);
            assert_eq!([a.state(), b.state()], [QueuePairState::Error; 2]);
            assert!(
                region
                    .words()
                    .iter()
                    .all(|it| it.load(Ordering::Acquire) == 0)
            );
        }
        // The queue pair must allow it too.
        let [a, b] = connection_with(&fabric, |both| both[1][0].access = Some(Access::NONE));
        let region = b.domain.region(8, needed).unwrap();
        assert_eq!(
            a.perform(request(&a, region.remote())),
            RemoteInvalidRequest
        );
        b.hear(QueuePairEvent::InvalidRequest);
    }
}

#[test]
fn a_write_that_ends_past_its_region_changes_none_of_it() {
    let [a, b] = connection(&fabric());
    let (region, mut ones) = (
        b.domain.region(1 << 20, everything()).unwrap(),
        a.buffer(1 << 20),
    );
    ones.fill(1);
    assert_eq!(
        a.perform(SendRequest::write(0, ones, region.remote().offset(1))),
        RemoteAccess
    );
    assert!(
        region
            .words()
            .iter()
            .all(|it| it.load(Ordering::Acquire) == 0)
    );
}

#[test]
fn a_type_2_window_is_closed_to_other_queue_pairs() {
    let fabric = fabric();
    let [_peer, b] = connection(&fabric);
    let (region, window) = (
        b.domain.region(8, Access::BIND_WINDOW).unwrap(),
        b.domain.window(WindowKind::Type2).unwrap(),
    );
    let at = b
        .pair
        .bind_window(0, &window, &region, 0..8, everything())
        .unwrap();
    assert_eq!(b.next().status(), Success);

    let (other, queue) = (
        End::new(&fabric, 2, Transport::ReliableConnected),
        &b.completions,
    );
    let second = b
        .domain
        .queue_pair(
            Transport::ReliableConnected,
            Capacity::new(1, 1),
            queue,
            queue,
        )
        .unwrap();
    other.connect(steps(HOSTS[1], second.number()));
    steps(2, other.pair.number())
        .iter()
        .for_each(|it| second.modify(it).unwrap());
    assert_eq!(
        other.perform(SendRequest::read(0, other.buffer(8), at)),
        RemoteAccess
    );

    // It must be invalidated before it is bound again.
    b.pair
        .bind_window(0, &window, &region, 0..8, everything())
        .unwrap();
    assert_eq!(b.next().status(), WindowBind);
}

#[test]
fn wrong_lengths_fail_at_both_ends() {
    let fabric = fabric();
    let [a, b] = connection(&fabric);
    b.expect(8);
    b.expect(64);
    assert_eq!(a.send(9), RemoteInvalidRequest);
    assert_eq!(
        [b.next().status(), b.next().status()],
        [LocalLength, Flushed]
    );

    let [a, b] = connection_with(&fabric, |both| both[1][1].path_mtu = Some(512));
    b.expect(600);
    b.expect(600);
    assert_eq!([a.send(512), a.send(513)], [Success, RemoteInvalidRequest]);
}

/// The statuses of a raw request and of the receive that waits for it, on a queue pair that is
/// connected to itself. `spoil` changes the request and the segments of both.
fn raw_outcome(spoil: impl FnOnce(&mut SendWork, &mut [Segment; 2])) -> [CompletionStatus; 2] {
    let context = fabric().port_on(1).unwrap().device().verbs().unwrap();
    let (domain, mut memory) = (RawDomain::new(&context).unwrap(), [0u64; 4]);
    let start = memory.as_mut_ptr().cast::<u8>();
    // SAFETY: the memory outlives the registration, and is not borrowed again.
    let region = unsafe { domain.register(start, 32, everything() | Access::LOCAL_WRITE) }.unwrap();
    let queues = [(); 2].map(|()| RawCompletionQueue::new(&context, 4).unwrap());
    let pair = domain
        .queue_pair(
            Transport::ReliableConnected,
            Capacity::new(1, 1),
            queues.each_ref(),
            None,
        )
        .unwrap();
    steps(1, pair.number())
        .iter()
        .for_each(|it| pair.modify(it).unwrap());
    let mut segments = [0, 16].map(|offset| Segment {
        address: start as u64 + offset,
        length: 8,
        local_key: region.local_key(),
    });
    let mut send = SendWork::new(0, opcode::SEND, &segments[..1]);
    send.flags = flag::SIGNALED;
    send.target.atomic.address = segments[1].address;
    send.target.atomic.key = region.remote_key();
    spoil(&mut send, &mut segments);
    send.segments = segments.as_ptr();
    // SAFETY: the adapter checks each segment against its region, which outlives the queue pair.
    unsafe {
        (pair.post_receive(&mut [ReceiveWork::new(0, &segments[1..])])).unwrap();
        pair.post_send(&mut [send]).unwrap();
    }
    queues.each_ref().map(|queue| {
        let mut entry = [WorkCompletion::default()];
        while queue.poll(&mut entry).unwrap() == 0 {}
        entry[0].status()
    })
}

#[test]
fn a_bad_segment_or_operand_gives_the_status_of_the_specification() {
    assert_eq!(raw_outcome(|_, _| ()), [Success; 2]);
    assert_eq!(
        raw_outcome(|_, it| it[0].local_key += 256),
        [LocalProtection, Flushed]
    );
    assert_eq!(
        raw_outcome(|_, it| it[0].length = 33),
        [LocalProtection, Flushed]
    );
    assert_eq!(
        raw_outcome(|_, it| it[1].address += 9),
        [Flushed, LocalProtection]
    );
    assert_eq!(
        raw_outcome(|_, it| it[0].length = (1 << 31) + 1),
        [LocalLength, Flushed]
    );
    let short = |send: &mut SendWork, it: &mut [Segment; 2]| {
        (send.opcode, it[0].length) = (opcode::FETCH_ADD, 4)
    };
    assert_eq!(raw_outcome(short), [LocalLength, Flushed]);
    assert_eq!(
        raw_outcome(|send, _| send.opcode = opcode::INVALIDATE),
        [WindowBind, Flushed]
    );
}

#[test]
fn long_messages_cross_in_both_directions_at_once_and_in_order() {
    let (ends, size) = (connection(&fabric()), 1_500_001);
    let regions = ends
        .each_ref()
        .map(|end| end.domain.region(size, everything()).unwrap());
    let patterns = [1, 2].map(|seed| {
        let mut bytes = vec![0; size];
        fastrand::Rng::with_seed(seed).fill(&mut bytes);
        bytes
    });
    for ((end, pattern), far) in ends.iter().zip(&patterns).zip(regions.iter().rev()) {
        let mut message = end.buffer(size);
        message.set(pattern);
        let mut requests = vec![SendRequest::write(0, message, far.remote())];
        requests.extend((1..4).map(|id| SendRequest::read(id, end.buffer(size), far.remote())));
        requests.push(SendRequest::write(4, end.buffer(size), far.remote()).fenced());
        end.pair.post_sends(&mut requests).unwrap();
    }
    for (end, pattern) in ends.iter().zip(&patterns) {
        for id in 0..5 {
            let done = end.next();
            assert_eq!((done.id(), done.status()), (id, Success));
            assert!(id == 4 || done.bytes() == pattern);
        }
    }
}

#[test]
fn a_drained_queue_starts_nothing_until_it_is_ready_again() {
    let [a, b] = connection(&fabric());
    b.expect(8);
    (a.pair
        .modify(&QueuePairAttributes::to(QueuePairState::SendDrained)))
    .unwrap();
    a.hear(QueuePairEvent::Drained);
    a.post(8);
    assert!(
        b.completions
            .wait(&mut Vec::new(), 1, Duration::from_millis(50))
            .is_err()
    );
    a.pair
        .modify(&QueuePairAttributes::to(ReadyToSend))
        .unwrap();
    assert_eq!([a.next().status(), b.next().status()], [Success; 2]);
}

#[test]
fn an_unreliable_connection_loses_what_it_cannot_deliver() {
    let fabric = fabric();
    let [a, b] = HOSTS.map(|lid| End::new(&fabric, lid, Transport::UnreliableConnected));
    for (end, peer, lid) in [(&a, &b, HOSTS[1]), (&b, &a, HOSTS[0])] {
        let [init, mut receive, _] = steps(lid, peer.pair.number());
        (receive.responder_resources, receive.min_rnr_timer) = (None, None);
        end.connect([
            init,
            receive,
            QueuePairAttributes::to(ReadyToSend).send_psn(0),
        ]);
    }
    b.expect(2 << 20);
    let nowhere = RemoteMemory::new(0, 0);
    assert_eq!(
        a.perform(SendRequest::write(0, a.buffer(1 << 20), nowhere)),
        Success
    );
    control(&fabric, "link-down 42 12");
    assert_eq!(a.send(1 << 20), Success);
    control(&fabric, "link-up 42 12");
    assert_eq!(a.send(700_000), Success);
    assert_eq!(b.next().bytes().len(), 700_000);
}

#[test]
fn datagram_queue_pairs_share_a_receive_queue_too() {
    let End {
        domain,
        completions,
        pair,
        ..
    } = End::new(&fabric(), 1, Transport::Datagram);
    let shared = domain.shared_receive_queue(2).unwrap();
    let receiver = domain
        .queue_pair_shared(
            Transport::Datagram,
            Capacity::new(1, 0),
            &completions,
            &completions,
            &shared,
        )
        .unwrap();
    [&pair, &receiver]
        .iter()
        .for_each(|it| it.activate_datagram(1, 0, 7).unwrap());
    shared
        .post_receive(9, domain.buffer(GRH_BYTES + 8).unwrap())
        .unwrap();
    let itself = domain
        .address_handle(&AddressVector::new(1, &Address::gsi(Lid(1))))
        .unwrap();
    let request =
        SendRequest::datagram(0, domain.buffer(8).unwrap(), &itself, receiver.number(), 7);
    pair.post_send(request).unwrap();
    let mut done = Vec::new();
    completions.poll(&mut done, 2).unwrap();
    assert_eq!(
        (done[1].id(), done[1].queue_pair(), done[1].is_ok()),
        (9, receiver.number(), true)
    );
}

#[test]
fn the_limits_of_connected_queue_pairs_hold() {
    let fabric = fabric();
    let end = End::new(&fabric, 1, Transport::ReliableConnected);
    let [init, receive, _] = steps(1, end.pair.number());
    end.pair.modify(&init).unwrap();
    assert!(end.pair.modify(&receive.responder_resources(17)).is_err());
    end.pair.modify(&receive.responder_resources(16)).unwrap();
    assert!(end.domain.shared_receive_queue(32_769).is_err());
    end.domain.shared_receive_queue(32_768).unwrap();

    let (domain, queue) = (&end.domain, &end.completions);
    let make = || {
        domain.queue_pair(
            Transport::ReliableConnected,
            Capacity::new(1, 1),
            queue,
            queue,
        )
    };
    let mut others = Vec::from_iter((1..16_383).map(|_| make().unwrap()));
    assert!(
        make()
            .unwrap_err()
            .to_string()
            .contains("16383 connected queue pairs")
    );
    others.pop();
    make().unwrap();
}

#[test]
fn a_message_holds_2_gib() {
    let context = fabric().port_on(1).unwrap().device().verbs().unwrap();
    let (domain, mut memory) = (RawDomain::new(&context).unwrap(), vec![0u8; 64 << 20]);
    // SAFETY: the memory outlives the registration, and is not borrowed again.
    let region =
        unsafe { domain.register(memory.as_mut_ptr(), 64 << 20, Access::LOCAL_WRITE) }.unwrap();
    let (queue, mut capacity) = (
        RawCompletionQueue::new(&context, 4).unwrap(),
        Capacity::new(1, 1),
    );
    (capacity.send_segments, capacity.receive_segments) = (32, 32);
    let pair = domain
        .queue_pair(Transport::ReliableConnected, capacity, [&queue; 2], None)
        .unwrap();
    steps(1, pair.number())
        .iter()
        .for_each(|it| pair.modify(it).unwrap());
    let segments = [Segment {
        address: memory.as_ptr() as u64,
        length: 64 << 20,
        local_key: region.local_key(),
    }; 32];
    // SAFETY: the segments lie in the region, which outlives the queue pair.
    unsafe {
        pair.post_receive(&mut [ReceiveWork::new(0, &segments)])
            .unwrap();
        pair.post_send(&mut [SendWork::new(0, opcode::SEND, &segments)])
            .unwrap();
    }
    let mut entry = [WorkCompletion::default()];
    while queue.poll(&mut entry).unwrap() == 0 {}
    assert_eq!((entry[0].status(), entry[0].length), (Success, 1 << 31));
}

#[test]
fn endpoints_have_their_own_hosts_addresses_and_need_a_route() {
    let fabric = fabric();
    let endpoint = |lid: u16| {
        let no_devices = Arc::new(|_| Err(DeviceError::Removed));
        connect_endpoint(&fabric.driver_on(lid), no_devices).unwrap()
    };
    let (there, anywhere) = (
        "127.1.0.30:7471".parse().unwrap(),
        "0.0.0.0:7471".parse().unwrap(),
    );
    assert!(endpoint(1).bind(there).is_err());
    let listeners = HOSTS.map(endpoint);
    for listener in &listeners {
        listener.bind(anywhere).unwrap();
        listener.listen(1).unwrap();
    }

    let ([a, b], caller) = (
        HOSTS.map(|lid| End::new(&fabric, lid, Transport::ReliableConnected)),
        endpoint(1),
    );
    caller.resolve(there, PATIENCE).unwrap();
    caller
        .connect(&a.pair, there, &ConnectParameters::default())
        .unwrap();
    let callee = listeners[1].next_request(PATIENCE).unwrap();
    assert_eq!(callee.peer_address().unwrap().ip().to_string(), "127.1.0.1");
    callee
        .accept(&b.pair, &ConnectParameters::default())
        .unwrap();
    caller.wait_connected(PATIENCE).unwrap();
    b.expect(8);
    assert_eq!(a.send(8), Success);

    drop(listeners);
    endpoint(30).bind(there).unwrap();
    fabric.link_down(30, 1).unwrap();
    assert!(matches!(
        endpoint(1).resolve(there, PATIENCE),
        Err(VerbsError::Unreachable(_))
    ));
}
