//! What goes on the wire, and which transfer a packet belongs to.

use madrigal_device::Grh;
use madrigal_wire::{Gid, Guid, Status};

use super::*;
use crate::rmpp::is_active;

#[test]
fn a_long_send_is_segmented_with_the_class_header_counted_in_each_segment() {
    for (length, payloads) in [(0, &[20][..]), (200, &[220]), (448, &[508, 0, 68])] {
        let mut endpoint = endpoint();
        let mut data = bytes(1, length);
        endpoint.send(
            NOW,
            TOKEN,
            &response(),
            data.clone(),
            SendOptions::default(),
        );
        endpoint.handle_datagram(NOW, &from_receiver(ack_header(0, 64)));
        let packets = transmitted(&mut endpoint, NOW);
        assert_eq!(packets.len(), payloads.len());
        data.resize(packets.len() * ROOM, 0);
        for (index, packet) in packets.iter().enumerate() {
            let header = data_header(
                index as u32 + 1,
                index + 1 == packets.len(),
                payloads[index],
            );
            assert_eq!(RmppHeader::parse(&packet.mad), header);
            assert_eq!(packet.mad.data(), &data[index * ROOM..][..ROOM]);
        }
    }
}

#[test]
fn a_request_is_reassembled_and_its_response_follows_the_turn_around() {
    let (mut requester, mut responder) = (endpoint(), endpoint());
    let options = SendOptions {
        expects_response: true,
        ..SendOptions::default()
    };
    requester.send(
        NOW,
        1,
        &headers(Method::GET_MULTI, 1),
        bytes(1, 448),
        options,
    );
    let mut last_ack = Datagram::default();
    for _ in 0..2 {
        for segment in transmitted(&mut requester, NOW) {
            responder.handle_datagram(NOW, &segment);
        }
        last_ack = transmitted(&mut responder, NOW)[0];
        requester.handle_datagram(NOW, &last_ack);
    }
    assert_eq!(delivery(&mut responder), bytes(1, 448));
    assert_eq!(events(&mut requester), [Event::Sent { token: 1 }]);

    let turn_around = |window| packet(headers(Method::GET_MULTI, 1), ack_header(0, window));
    assert_eq!(transmitted(&mut requester, NOW), [turn_around(1)]);
    assert!(requester.knows(NOW, &last_ack));
    requester.handle_datagram(NOW, &last_ack);
    assert_eq!(transmitted(&mut requester, NOW), [turn_around(1)]);

    responder.handle_datagram(NOW, &turn_around(4));
    let answer = headers(Method::GET_MULTI.answer(), 1);
    responder.send(NOW, 2, &answer, bytes(2, 2000), SendOptions::default());
    assert!(responder.is_answering(&turn_around(4)));
    assert_eq!(transmitted(&mut responder, NOW).len(), 4);
}

#[test]
fn a_response_stands_for_the_lost_last_ack_of_its_request() {
    let mut endpoint = endpoint();
    let request = headers(Method::GET_TABLE, 1);
    endpoint.send(NOW, TOKEN, &request, Vec::new(), SendOptions::default());
    transmitted(&mut endpoint, NOW);
    endpoint.handle_datagram(NOW, &segment(1, false, 0));
    assert_eq!(events(&mut endpoint), [Event::Sent { token: TOKEN }]);
}

#[test]
fn the_key_has_the_peer_its_queue_pair_the_class_and_the_direction() {
    let changes: [fn(&mut Datagram); 6] = [
        |d| d.address.lid = Lid(8),
        |d| d.address.qp = 2,
        |d| d.address.grh = Some(Grh::new(Gid::new(1, Guid(2)))),
        |d| d.mad.set_class(Class::DEVICE),
        |d| d.mad.set_method(Method::GET_TABLE),
        |d| d.mad.set_tid(2),
    ];
    for change in changes {
        let mut endpoint = receiving(Limits::default(), 0);
        let mut stranger = segment(2, true, 220);
        change(&mut stranger);
        assert!(!endpoint.knows(NOW, &stranger));
        endpoint.handle_datagram(NOW, &stranger);
        assert_eq!(events(&mut endpoint), []);
    }
}

#[test]
fn our_exchanges_match_on_half_of_the_id_and_others_on_all_of_it() {
    let high = 0xabcd << 32 | 1;
    let mut requester = endpoint();
    let request = headers(Method::GET_MULTI, 1);
    requester.send(NOW, TOKEN, &request, Vec::new(), SendOptions::default());
    transmitted(&mut requester, NOW);
    let ack = packet(headers(Method::GET_MULTI.answer(), high), ack_header(1, 1));
    requester.handle_datagram(NOW, &ack);
    assert_eq!(events(&mut requester), [Event::Sent { token: TOKEN }]);

    let mut responder = endpoint();
    for tid in [1, high] {
        let request = packet(headers(Method::GET_MULTI, tid), data_header(1, true, 20));
        responder.handle_datagram(NOW, &request);
    }
    assert_eq!(events(&mut responder).len(), 2);
}

#[test]
fn a_bad_status_in_any_segment_is_the_messages() {
    let mut endpoint = receiving(Limits::default(), 0);
    let mut failed = segment(2, false, 0);
    failed.mad.set_status(Status(0x0100));
    for segment in [failed, segment(3, true, 20), segment(1, false, 0)] {
        endpoint.handle_datagram(NOW, &segment);
    }
    let [Event::Received { first, .. }] = events(&mut endpoint)[..] else {
        panic!("no message")
    };
    assert_eq!(first.mad.status(), Status(0x0100));
    assert!(endpoint.deadline().is_none());
}

#[test]
fn classes_without_rmpp_are_left_alone() {
    let mut counters = segment(1, true, 100);
    assert!(is_active(&counters.mad));
    counters.mad.set_class(Class::PERFORMANCE);
    assert!(!is_active(&counters.mad));
    let mut endpoint = endpoint();
    endpoint.handle_datagram(NOW, &counters);
    assert!(endpoint.is_idle());
    endpoint.send(NOW, TOKEN, &counters, Vec::new(), SendOptions::default());
    let error = RmppError::UnsupportedClass(Class::PERFORMANCE);
    assert_eq!(failure(&mut endpoint), error);
}

#[test]
fn an_ack_keeps_the_oui_and_inverts_the_response_bit() {
    let mut first = segment(1, true, 4);
    first.mad.set_class(Class(0x33));
    first.mad.set_oui(0x1405);
    let mut endpoint = endpoint();
    endpoint.handle_datagram(NOW, &first);
    let ack = transmitted(&mut endpoint, NOW)[0].mad;
    assert_eq!((ack.oui(), ack.method()), (Some(0x1405), Method::GET_TABLE));
}

#[test]
fn a_delivered_message_is_acknowledged_again_but_not_delivered_again() {
    let mut endpoint = receiving(Limits::default(), 0);
    for _ in 0..2 {
        endpoint.handle_datagram(NOW, &segment(2, true, 21));
        assert_eq!(
            transmitted_headers(&mut endpoint, NOW),
            [ack_header(2, 258)]
        );
    }
    assert_eq!(delivery(&mut endpoint).len(), ROOM + 1);
    assert!(endpoint.is_idle());
}

#[test]
fn an_id_can_carry_another_message_while_the_last_lingers() {
    let mut endpoint = endpoint();
    for payload in [30, 40] {
        endpoint.handle_datagram(NOW, &segment(1, true, payload));
        assert_eq!(delivery(&mut endpoint).len(), payload as usize - 20);
    }
    endpoint.forget_response(&headers(Method::GET_TABLE, 1));
    endpoint.handle_datagram(NOW, &segment(1, true, 40));
    assert_eq!(delivery(&mut endpoint).len(), 20);
}

#[test]
fn a_second_send_under_an_open_id_fails_and_spares_the_first() {
    let mut endpoint = sending();
    endpoint.send(NOW, 1, &response(), Vec::new(), SendOptions::default());
    assert_eq!(failure(&mut endpoint), RmppError::Duplicate);
    endpoint.handle_datagram(NOW, &from_receiver(ack_header(1, 64)));
    assert_eq!(transmitted(&mut endpoint, NOW).len(), 9);
}

#[test]
fn a_full_ring_pauses_a_send_without_costing_retries() {
    let mut endpoint = sending();
    endpoint.handle_datagram(NOW, &from_receiver(ack_header(1, 64)));
    for second in 1..30 {
        endpoint.handle_timeout(Duration::from_secs(second));
    }
    assert_eq!(transmitted(&mut endpoint, Duration::from_secs(30)).len(), 9);
    assert_eq!(events(&mut endpoint), []);
}

#[test]
fn a_lost_segment_is_sent_again_without_a_timeout() {
    let (mut sender, mut receiver) = (endpoint(), endpoint());
    sender.send(
        NOW,
        TOKEN,
        &response(),
        bytes(3, 2000),
        SendOptions::default(),
    );
    let mut count = 0;
    while sender.wants_transmit() {
        for segment in transmitted(&mut sender, NOW) {
            count += 1;
            if count != 4 && count != 7 {
                receiver.handle_datagram(NOW, &segment);
            }
        }
        for ack in transmitted(&mut receiver, NOW) {
            sender.handle_datagram(NOW, &ack);
        }
    }
    assert_eq!((count, delivery(&mut receiver)), (12, bytes(3, 2000)));
}
