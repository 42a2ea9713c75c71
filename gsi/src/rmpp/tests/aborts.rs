//! Every status that ends a transfer, sent and received.

use super::*;

#[track_caller]
fn assert_aborted(mut endpoint: Endpoint, status: u8, error: RmppError) {
    let abort = ending(RmppType::ABORT, RmppStatus(status));
    assert_eq!(transmitted_headers(&mut endpoint, NOW), [abort]);
    assert_eq!(failure(&mut endpoint), error);
    assert!(endpoint.is_idle());
}

#[track_caller]
fn assert_violation(mut endpoint: Endpoint, packet: Datagram, status: u8) {
    endpoint.handle_datagram(NOW, &packet);
    assert_aborted(endpoint, status, RmppError::Violation(RmppStatus(status)));
}

fn open(announced: u32) -> Endpoint {
    receiving(Limits::default(), announced)
}

#[test]
fn stop_1_refuses_an_announced_length_over_the_limit() {
    let mut endpoint = endpoint();
    endpoint.handle_datagram(NOW, &segment(1, false, u32::MAX));
    let stop = ending(RmppType::STOP, RmppStatus(1));
    assert_eq!(transmitted_headers(&mut endpoint, NOW), [stop]);
    let limit = Limits::default().message_bytes;
    assert_eq!(failure(&mut endpoint), RmppError::TooLarge { limit });
}

#[test]
fn abort_118_ends_a_sender_that_trickles() {
    let mut endpoint = open(0);
    for second in 1..40 {
        let now = Duration::from_secs(second);
        endpoint.handle_datagram(now, &segment(second as u32 + 1, false, 0));
        endpoint.handle_timeout(now);
    }
    assert_eq!(events(&mut endpoint), []);
    endpoint.handle_timeout(Duration::from_secs(40));
    assert_aborted(endpoint, 118, RmppError::TooSlow);
}

#[test]
fn abort_118_ends_a_send_that_takes_too_long() {
    let mut endpoint = sending();
    endpoint.handle_timeout(Duration::from_secs(40));
    assert_aborted(endpoint, 118, RmppError::TooSlow);
}

#[test]
fn abort_119_answers_lengths_that_disagree_with_the_last_flag() {
    for payload in [0, 19, 221] {
        assert_violation(endpoint(), segment(1, true, payload), 119);
        assert_violation(open(0), segment(2, true, payload), 119);
    }
    for announced in [1, 220, 230] {
        assert_violation(endpoint(), segment(1, false, announced), 119);
    }
    assert_violation(open(508), segment(2, true, 68), 119);
    assert_violation(open(508), segment(3, false, 0), 119);
    assert_violation(open(508), segment(3, true, 69), 119);
}

#[test]
fn abort_119_answers_a_segment_past_the_last_in_either_order() {
    let (last, beyond) = (segment(3, true, 68), segment(4, false, 0));
    for (early, late) in [(last, beyond), (beyond, last)] {
        let mut endpoint = open(0);
        endpoint.handle_datagram(NOW, &early);
        transmitted(&mut endpoint, NOW);
        assert_violation(endpoint, late, 119);
    }
}

#[test]
fn abort_120_answers_a_first_flag_that_disagrees_with_the_number() {
    for (number, first) in [(1, false), (2, true), (0, false)] {
        let header = RmppHeader {
            first,
            ..data_header(number, false, 0)
        };
        assert_violation(endpoint(), packet(response(), header), 120);
        assert_violation(open(0), packet(response(), header), 120);
    }
}

#[test]
fn abort_121_answers_an_unknown_type() {
    let header = RmppHeader::new(RmppType(9));
    assert_violation(sending(), from_receiver(header), 121);
    assert_violation(open(0), packet(response(), header), 121);
}

#[test]
fn abort_122_answers_a_window_below_the_acknowledged_segment() {
    assert_violation(sending(), from_receiver(ack_header(1, 0)), 122);
}

#[test]
fn abort_123_answers_an_ack_of_a_segment_not_sent() {
    assert_violation(sending(), from_receiver(ack_header(2, 64)), 123);
    assert_violation(sending(), from_receiver(ack_header(11, 64)), 123);
}

#[test]
fn abort_124_answers_data_or_an_ack_with_a_status() {
    let spoil = |header| RmppHeader {
        status: RmppStatus(1),
        ..header
    };
    assert_violation(sending(), from_receiver(spoil(ack_header(1, 9))), 124);
    let data = packet(response(), spoil(data_header(2, false, 0)));
    assert_violation(open(0), data, 124);
}

#[test]
fn abort_125_answers_another_version() {
    let spoil = |header| RmppHeader {
        version: 2,
        ..header
    };
    assert_violation(sending(), from_receiver(spoil(ack_header(1, 9))), 125);
    let data = packet(response(), spoil(data_header(1, true, 20)));
    assert_violation(endpoint(), data, 125);
}

#[test]
fn abort_126_follows_the_last_retry() {
    let mut endpoint = sending();
    for _ in 0..SendOptions::default().retries {
        let now = endpoint.deadline().unwrap();
        endpoint.handle_timeout(now);
        let first = data_header(1, false, 2200);
        assert_eq!(transmitted_headers(&mut endpoint, now), [first]);
    }
    endpoint.handle_timeout(endpoint.deadline().unwrap());
    let error = RmppError::Unacknowledged {
        segment: 1,
        tries: 8,
    };
    assert_aborted(endpoint, 126, error);
}

#[test]
fn abort_127_tells_the_peer_that_the_caller_gave_up() {
    let (mut cancelled, mut forgotten, mut refused) = (sending(), open(0), endpoint());
    assert!(cancelled.cancel(TOKEN));
    assert!(!cancelled.cancel(TOKEN));
    forgotten.forget_response(&headers(Method::GET_TABLE, 1));
    refused.refuse(&segment(1, false, 0));
    for mut endpoint in [cancelled, forgotten, refused] {
        let abort = ending(RmppType::ABORT, RmppStatus(127));
        assert_eq!(transmitted_headers(&mut endpoint, NOW), [abort]);
        assert!(endpoint.is_idle());
    }
}

#[test]
fn abort_127_keeps_two_messages_under_one_id_from_being_joined() {
    let mut endpoint = open(0);
    let mut other = segment(1, false, 0);
    other.mad.data_mut()[0] = 99;
    endpoint.handle_datagram(NOW, &other);
    assert_aborted(endpoint, 127, RmppError::Restarted);
}

#[test]
fn stop_and_abort_end_a_transfer_and_are_never_answered() {
    for status in (0..=255).map(RmppStatus) {
        for (packet_type, error) in [
            (RmppType::STOP, RmppError::Stopped(status)),
            (RmppType::ABORT, RmppError::Aborted(status)),
        ] {
            let header = ending(packet_type, status);
            let (sender, receiver) = (sending(), open(0));
            let (to_sender, to_receiver) = (from_receiver(header), packet(response(), header));
            for (mut endpoint, packet) in [(sender, to_sender), (receiver, to_receiver)] {
                endpoint.handle_datagram(NOW, &packet);
                assert_eq!(failure(&mut endpoint), error);
                assert!(endpoint.is_idle());
            }
        }
    }
}

#[test]
fn stray_packets_are_dropped_unanswered() {
    let mut endpoint = endpoint();
    for header in [
        ack_header(1, 64),
        ack_header(1, 0),
        data_header(2, false, 0),
        ending(RmppType::STOP, RmppStatus(1)),
        ending(RmppType::ABORT, RmppStatus(121)),
        ending(RmppType::ABORT, RmppStatus(0)),
    ] {
        for stray in [from_receiver(header), packet(response(), header)] {
            assert!(!endpoint.knows(NOW, &stray));
            endpoint.handle_datagram(NOW, &stray);
            assert!(endpoint.is_idle());
        }
    }
}
