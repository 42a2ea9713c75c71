//! Endless, oversized and abandoned transfers end in bounded time and memory.

use super::*;

fn with_tid(mut datagram: Datagram, tid: u64) -> Datagram {
    datagram.mad.set_tid(tid);
    datagram
}

fn stop() -> RmppHeader {
    ending(RmppType::STOP, RmppStatus::RESOURCES_EXHAUSTED)
}

fn of_ten_segments() -> Limits {
    Limits {
        message_bytes: 10 * ROOM,
        ..Limits::default()
    }
}

#[test]
fn an_endless_transfer_of_no_announced_length_is_stopped_at_the_limit() {
    let mut endpoint = receiving(of_ten_segments(), 0);
    for number in 2..1000 {
        endpoint.handle_datagram(NOW, &segment(number, false, 0));
        assert_eq!(endpoint.deadline().is_some(), number <= 10);
    }
    assert_eq!(transmitted_headers(&mut endpoint, NOW), [stop()]);
    assert_eq!(failure(&mut endpoint), RmppError::TooLarge { limit: 2000 });
}

#[test]
fn a_message_of_exactly_the_limit_is_received() {
    let mut endpoint = receiving(of_ten_segments(), 2200);
    for number in 2..=10 {
        endpoint.handle_datagram(NOW, &segment(number, number == 10, 220));
    }
    assert_eq!(delivery(&mut endpoint).len(), 2000);
}

#[test]
fn an_oversized_send_fails_before_anything_is_sent() {
    let mut endpoint = Endpoint::new(of_ten_segments());
    endpoint.send(
        NOW,
        TOKEN,
        &response(),
        vec![0; 2001],
        SendOptions::default(),
    );
    assert_eq!(failure(&mut endpoint), RmppError::TooLarge { limit: 2000 });
    assert!(endpoint.is_idle());
}

#[test]
fn open_transfers_are_limited_in_each_direction() {
    let mut endpoint = Endpoint::new(Limits {
        transfers: 2,
        ..Limits::default()
    });
    let error = RmppError::TooManyTransfers { limit: 2 };
    for tid in 0..3 {
        endpoint.handle_datagram(NOW, &with_tid(segment(1, false, 0), tid));
    }
    assert_eq!(transmitted_headers(&mut endpoint, NOW)[2], stop());
    assert_eq!(failure(&mut endpoint), error);
    for tid in 0..3 {
        let headers = with_tid(response(), tid);
        endpoint.send(NOW, tid, &headers, Vec::new(), SendOptions::default());
    }
    assert_eq!(
        events(&mut endpoint),
        [Event::SendFailed { token: 2, error }]
    );
}

#[test]
fn the_bytes_of_all_open_transfers_are_limited_and_given_back() {
    let mut endpoint = Endpoint::new(Limits {
        buffered_bytes: 2 * ROOM,
        ..Limits::default()
    });
    for tid in 0..3 {
        endpoint.handle_datagram(NOW, &with_tid(segment(1, false, 0), tid));
    }
    assert_eq!(
        failure(&mut endpoint),
        RmppError::BuffersFull { limit: 400 }
    );
    endpoint.forget_response(&headers(Method::GET_TABLE, 0));
    endpoint.handle_datagram(NOW, &with_tid(segment(1, false, 0), 3));
    assert_eq!(events(&mut endpoint), []);
}

#[test]
fn an_abandoned_transfer_is_reported_once() {
    let mut endpoint = receiving(Limits::default(), 0);
    let heard = Duration::from_secs(3);
    endpoint.handle_datagram(heard, &segment(2, false, 0));
    let request = headers(Method::GET_TABLE, 1);
    assert_eq!(endpoint.response_heard(&request), Some(heard));
    let mut now = heard;
    while let Some(deadline) = endpoint.deadline() {
        now = deadline;
        endpoint.handle_timeout(now);
    }
    assert_eq!(now, Duration::from_secs(13));
    assert_eq!(endpoint.response_heard(&request), None);
    endpoint.handle_datagram(now, &segment(1, false, 0));
    assert_eq!(failure(&mut endpoint), RmppError::Stalled { segments: 2 });
}

#[test]
fn lingering_is_bounded_in_number_and_time() {
    let limits = Limits {
        lingering: 2,
        ..Limits::default()
    };
    let mut endpoint = Endpoint::new(limits);
    let messages = [0, 1, 2].map(|tid| with_tid(segment(1, true, 30), tid));
    for message in &messages {
        endpoint.handle_datagram(NOW, message);
    }
    let known = |now| messages.map(|message| endpoint.knows(now, &message));
    assert_eq!(known(NOW), [false, true, true]);
    assert_eq!(known(limits.linger_time), [false; 3]);
}

#[test]
fn a_segment_beyond_the_window_is_dropped() {
    let mut endpoint = receiving(Limits::default(), 0);
    endpoint.handle_datagram(NOW, &segment(u32::MAX, true, 20));
    endpoint.handle_datagram(NOW, &segment(2, true, 20));
    assert_eq!(delivery(&mut endpoint), [1; ROOM]);
}
