//! The verbs of a simulated node.

#![allow(unsafe_code)]

use std::time::Duration;

use madrigal_device::verbs::raw::{
    DatagramTarget, RawCompletionQueue, RawDomain, ReceiveWork, Segment, SendWork, WorkCompletion,
    flag, opcode,
};
use madrigal_device::verbs::{
    Access, AddressVector, Capacity, Completion, CompletionQueue, CompletionStatus, Event,
    GRH_BYTES, Notify, PortEvent, ProtectionDomain, QueuePair, QueuePairState, SendRequest,
    Transport, VerbsError,
};
use madrigal_device::{Address, Grh, Port};
use madrigal_sim::Simulator;
use madrigal_wire::{AttributeId, Class, Lid, Mad, Method};

const QKEY: u32 = 0x1234;
const PATIENCE: Duration = Duration::from_secs(60);

/// On virtual time a packet has arrived, or been dropped, when its post returns.
fn fabric() -> Simulator {
    let builder = Simulator::builder().virtual_time();
    builder.start("fat-tree:4").unwrap()
}

struct End {
    port: Port,
    domain: ProtectionDomain,
    sent: CompletionQueue,
    received: CompletionQueue,
    pair: QueuePair,
}

impl End {
    fn idle(fabric: &Simulator, lid: u16) -> End {
        let port = fabric.port_on(lid).unwrap();
        let context = port.device().verbs().unwrap();
        let domain = context.protection_domain().unwrap();
        let [sent, received] = [8, 8].map(|size| context.completion_queue(size).unwrap());
        let pair = domain.queue_pair(Transport::Datagram, Capacity::new(4, 4), &sent, &received);
        End {
            pair: pair.unwrap(),
            port,
            domain,
            sent,
            received,
        }
    }

    fn new(fabric: &Simulator, lid: u16, qkey: u32) -> End {
        let end = End::idle(fabric, lid);
        end.pair.activate_datagram(1, 0, qkey).unwrap();
        end
    }

    fn address(&self) -> Address {
        let mut address = Address::gsi(self.port.query().unwrap().lid);
        (address.qp, address.qkey) = (self.pair.number(), QKEY);
        address
    }

    fn request(&self, to: Address, bytes: &[u8]) -> SendRequest {
        let handle = self.domain.address_handle(&AddressVector::new(1, &to));
        let mut buffer = self.domain.buffer(bytes.len().max(1)).unwrap();
        buffer.set(bytes);
        SendRequest::datagram(1, buffer, &handle.unwrap(), to.qp, to.qkey)
    }

    fn post(&self, request: SendRequest) -> CompletionStatus {
        self.pair.post_send(request).unwrap();
        next(&self.sent).unwrap().status()
    }

    fn send(&self, to: Address, bytes: &[u8]) {
        assert_eq!(
            self.post(self.request(to, bytes)),
            CompletionStatus::Success
        );
    }

    fn expect(&self, length: usize) {
        let buffer = self.domain.buffer(GRH_BYTES + length).unwrap();
        self.pair.post_receive(2, buffer).unwrap();
    }
}

fn next(queue: &CompletionQueue) -> Option<Completion> {
    let mut completions = Vec::new();
    queue.poll(&mut completions, 1).unwrap();
    completions.pop()
}

#[test]
fn a_datagram_of_any_length_lands_behind_the_room_for_a_grh() {
    let fabric = fabric();
    let [near, far] = [1, 2].map(|lid| End::new(&fabric, lid, QKEY));
    for length in [0, 5, 256, 257, 4096] {
        // At 256 bytes these would be a directed-route SMP, if the fabric looked.
        let bytes: Vec<_> = (0..length)
            .map(|at| (at * 128 + 1 + at / 9) as u8)
            .collect();
        far.expect(4096);
        near.send(far.address(), &bytes);
        let arrived = next(&far.received).unwrap();
        assert_eq!(arrived.bytes().len(), GRH_BYTES + length);
        assert_eq!(arrived.datagram(), bytes);
        let (back, qp) = arrived.sender(1).unwrap();
        assert_eq!((back.lid, back.grh, qp), (Lid(1), None, near.pair.number()));
    }
    let too_long = near.request(far.address(), &[0; 4097]);
    assert_eq!(near.post(too_long), CompletionStatus::LocalLength);
    assert_eq!(near.pair.state().unwrap(), QueuePairState::SendError);
}

#[test]
fn a_global_route_and_immediate_data_arrive_too() {
    let fabric = fabric();
    let [near, far] = [1, 2].map(|lid| End::new(&fabric, lid, QKEY));
    let [own, other] = [&near, &far].map(|end| end.port.gid(0).unwrap());
    let mut to = far.address();
    to.grh = Some(Grh::new(other));
    far.expect(256);
    near.post(near.request(to, &[7; 256]).with_immediate(0x0102_0304));
    let arrived = next(&far.received).unwrap();
    assert_eq!(arrived.immediate(), Some(0x0102_0304));
    assert_eq!(arrived.bytes()[8..40], [own.0, other.0].concat());
    assert_eq!(arrived.sender(1).unwrap().0.grh, Some(Grh::new(own)));
}

#[test]
fn a_datagram_is_dropped_without_the_state_the_key_or_a_receive() {
    let fabric = fabric();
    let (near, far) = (End::new(&fabric, 1, QKEY), End::idle(&fabric, 2));
    let early = far.pair.post_receive(0, far.domain.buffer(64).unwrap());
    assert!(early.unwrap_err().to_string().contains("Reset"));
    near.send(far.address(), b"not active");
    far.pair.activate_datagram(1, 0, QKEY).unwrap();
    near.send(far.address(), b"no receive");
    far.expect(64);
    let mut wrong = far.address();
    wrong.qkey += 1;
    near.send(wrong, b"wrong key");
    near.send(far.address(), b"right");
    assert_eq!(next(&far.received).unwrap().datagram(), b"right");
    let limits = far.domain.context().port_limits(1).unwrap();
    assert_eq!(limits.qkey_violations, 1);
}

#[test]
fn a_datagram_that_does_not_fit_stops_the_queue_pair() {
    let fabric = fabric();
    let [near, far] = [1, 2].map(|lid| End::new(&fabric, lid, QKEY));
    far.expect(8);
    far.expect(64);
    near.send(far.address(), &[1; 9]);
    let statuses = [(); 2].map(|()| next(&far.received).unwrap().status());
    assert_eq!(
        statuses,
        [CompletionStatus::LocalLength, CompletionStatus::Flushed]
    );
    assert_eq!(far.pair.state().unwrap(), QueuePairState::Error);
}

#[test]
fn memory_is_reached_only_within_a_region_of_the_domain_that_allows_it() {
    let fabric = fabric();
    let mut memory = [0_u8; 128];
    let start = memory.as_mut_ptr();
    // The offset and length of a segment, whether its key is of another domain, and the status.
    for (offset, length, is_foreign, status) in [
        (0, 64, false, 0),
        (1, 64, false, 4),
        (-1, 8, false, 4),
        (0, 8, true, 4),
    ] {
        let context = fabric.port_on(1).unwrap().device().verbs().unwrap();
        let [own, other] = [(); 2].map(|()| RawDomain::new(&context).unwrap());
        let [sent, received] = [8, 8].map(|size| RawCompletionQueue::new(&context, size).unwrap());
        let pair = own
            .queue_pair(
                Transport::Datagram,
                Capacity::new(4, 4),
                [&sent, &received],
                None,
            )
            .unwrap();
        pair.activate_datagram(1, 0, QKEY).unwrap();
        let domain = if is_foreign { &other } else { &own };
        // SAFETY: the memory outlives the region, and nothing else uses it.
        let region = unsafe { domain.register(start, 64, Access::NONE) }.unwrap();
        let segments = [Segment {
            address: start.wrapping_offset(offset).expose_provenance() as u64,
            length,
            local_key: region.local_key(),
        }];
        let handle = own.address_handle(&AddressVector::new(1, &Address::gsi(Lid(1))));
        let (handle, mut work) = (handle.unwrap(), SendWork::new(9, opcode::SEND, &segments));
        work.flags = flag::SIGNALED;
        work.target.datagram = DatagramTarget {
            handle: handle.token(),
            qp: pair.number(),
            qkey: QKEY,
        };
        // SAFETY: the segments and the handle outlive the requests, which complete at once.
        unsafe {
            pair.post_receive(&mut [ReceiveWork::new(8, &segments)])
                .unwrap();
            pair.post_send(&mut [work]).unwrap();
        }
        let mut entry = [WorkCompletion::default()];
        assert_eq!(sent.poll(&mut entry).unwrap(), 1);
        assert_eq!((entry[0].id, entry[0].status), (9, status));
        // What was sent has come to a region that may not be written.
        if received.poll(&mut entry).unwrap() == 1 || status == 0 {
            assert_eq!((entry[0].id, entry[0].status, status), (8, 4, 0));
        }
    }
}

#[test]
fn qp_1_answers_only_its_own_key_which_takes_a_privilege() {
    let fabric = fabric();
    let mut mad = Mad::ZERO;
    mad.bytes_mut()[..4].copy_from_slice(&[1, Class::PERFORMANCE.0, 1, Method::GET.0]);
    mad.set_attribute_id(AttributeId::CLASS_PORT_INFO);
    for (qkey, is_answered) in [(QKEY, false), (Address::GSI_QKEY, true)] {
        let end = End::new(&fabric, 1, qkey);
        end.expect(256);
        end.send(Address::gsi(Lid(2)), mad.bytes());
        let method = next(&end.received).map(|answer| answer.datagram()[3]);
        assert_eq!(method, is_answered.then_some(Method::GET_RESP.0));
    }
    fabric.control(&["deny-raw", "1"]).unwrap();
    let refused = End::idle(&fabric, 1)
        .pair
        .activate_datagram(1, 0, Address::GSI_QKEY);
    assert_eq!(refused.unwrap_err().errno(), Some(1));
}

#[test]
fn a_sleeper_is_woken_by_a_datagram_a_port_event_and_the_removal() {
    let fabric = Simulator::start("fat-tree:4").unwrap();
    let [near, far] = [1, 2].map(|lid| End::new(&fabric, lid, QKEY));
    far.expect(8);
    far.received.arm(Notify::Solicited).unwrap();
    near.post(near.request(far.address(), b"wake").solicited());
    far.received.wait_notified(PATIENCE).unwrap();
    assert_eq!(next(&far.received).unwrap().datagram(), b"wake");

    let events = far.domain.context().events().unwrap();
    fabric.link_down(2, 1).unwrap();
    assert_eq!(
        events.wait(PATIENCE).unwrap(),
        Event::Port(1, PortEvent::Down)
    );
    fabric.remove_device(1).unwrap();
    for queue in [&near.received, &near.sent] {
        let ended = queue.wait(&mut Vec::new(), 1, PATIENCE);
        assert!(matches!(ended, Err(VerbsError::Removed)), "{ended:?}");
    }
}

#[test]
fn the_limits_of_queues_hold() {
    let End { domain, sent, .. } = End::idle(&fabric(), 1);
    let pair = |transport, size| domain.queue_pair(transport, Capacity::new(size, 1), &sent, &sent);
    let limits = domain.context().limits().unwrap();
    assert_eq!(
        (limits.max_requests, limits.max_completions),
        (32_768, 1 << 20)
    );
    for (segments, inline_bytes, fits) in [(32, 512, true), (33, 512, false), (32, 513, false)] {
        let mut capacity = Capacity::new(1, 1);
        (capacity.send_segments, capacity.inline_bytes) = (segments, inline_bytes);
        let pair = domain.queue_pair(Transport::Datagram, capacity, &sent, &sent);
        assert_eq!(pair.is_ok(), fits);
    }
    assert!(pair(Transport::Datagram, limits.max_requests).is_ok());
    assert!(pair(Transport::Datagram, limits.max_requests + 1).is_err());
    assert!(
        domain
            .context()
            .completion_queue(limits.max_completions)
            .is_ok()
    );
    assert!(
        domain
            .context()
            .completion_queue(limits.max_completions + 1)
            .is_err()
    );
}
