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
    let mut endpoint = endpoint();
    let error = RmppError::TooManyTransfers { limit: 4096 };
    for tid in 0..=4096 {
        endpoint.handle_datagram(NOW, &with_tid(segment(1, false, 0), tid));
    }
    assert_eq!(transmitted_headers(&mut endpoint, NOW)[4096], stop());
    assert_eq!(failure(&mut endpoint), error);
    for tid in 0..=4096 {
        let headers = with_tid(response(), tid);
        endpoint.send(NOW, tid, &headers, Vec::new(), SendOptions::default());
    }
    assert_eq!(
        events(&mut endpoint),
        [Event::SendFailed { token: 4096, error }]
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
    let mut endpoint = endpoint();
    let message = |tid| with_tid(segment(1, true, 30), tid);
    (0..=16_384).for_each(|tid| endpoint.handle_datagram(NOW, &message(tid)));
    let known = |now| [0, 1, 16_384].map(|tid| endpoint.knows(now, &message(tid)));
    assert_eq!(known(Duration::from_millis(9999)), [false, true, true]);
    assert_eq!(known(Duration::from_secs(10)), [false; 3]);
}

#[test]
fn a_segment_beyond_the_window_is_dropped() {
    let mut endpoint = receiving(Limits::default(), 0);
    endpoint.handle_datagram(NOW, &segment(u32::MAX, true, 20));
    endpoint.handle_datagram(NOW, &segment(2, true, 20));
    assert_eq!(delivery(&mut endpoint), [1; ROOM]);
}

/// Feeds `endpoint` the first `length` bytes of a message whose length is not announced.
fn feed(endpoint: &mut Endpoint, tid: u64, length: usize, is_whole: bool) {
    let count = length.div_ceil(ROOM);
    let mut datagram = with_tid(response(), tid);
    for number in 1..=count {
        let last = is_whole && number == count;
        let payload = if last {
            220 - (count * ROOM - length)
        } else {
            0
        };
        data_header(number as u32, last, payload as u32).emit(&mut datagram.mad);
        endpoint.handle_datagram(NOW, &datagram);
        while endpoint.poll_transmit(NOW).is_some() {}
    }
}

#[test]
fn by_default_a_message_holds_256_mib() {
    let (mut endpoint, limit) = (endpoint(), 256 << 20);
    feed(&mut endpoint, 1, limit, true);
    assert_eq!(delivery(&mut endpoint).len(), limit);
    feed(&mut endpoint, 2, limit + 1, true);
    assert_eq!(failure(&mut endpoint), RmppError::TooLarge { limit });

    let options = SendOptions::default();
    endpoint.send(NOW, 3, &with_tid(response(), 3), vec![0; limit], options);
    assert_eq!(events(&mut endpoint), []);
    endpoint.send(
        NOW,
        4,
        &with_tid(response(), 4),
        vec![0; limit + 1],
        options,
    );
    assert_eq!(failure(&mut endpoint), RmppError::TooLarge { limit });
}

#[test]
fn by_default_unfinished_messages_hold_1_gib() {
    let (mut endpoint, limit) = (endpoint(), 1 << 30);
    let segments = limit / ROOM;
    for tid in 0..5 {
        feed(
            &mut endpoint,
            tid as u64,
            (segments + tid) / 5 * ROOM,
            false,
        );
    }
    assert_eq!(events(&mut endpoint), []);
    feed(&mut endpoint, 5, ROOM, false);
    assert_eq!(failure(&mut endpoint), RmppError::BuffersFull { limit });
}

#[test]
fn past_8192_waiting_acknowledgements_more_are_dropped() {
    let mut endpoint = endpoint();
    (0..=8192).for_each(|tid| endpoint.handle_datagram(NOW, &with_tid(segment(1, true, 30), tid)));
    assert_eq!(transmitted(&mut endpoint, NOW).len(), 8192);
}

#[test]
fn no_options_let_a_message_of_more_than_3_gib_be_sent() {
    let limit = 3 << 30;
    let mut endpoint = Endpoint::new(Limits {
        message_bytes: usize::MAX,
        ..Limits::default()
    });
    let options = SendOptions::default();
    endpoint.send(NOW, 1, &response(), vec![0; limit + 1], options);
    assert_eq!(failure(&mut endpoint), RmppError::TooLarge { limit });
    endpoint.send(NOW, 2, &response(), vec![0; limit], options);
    let announced = transmitted_headers(&mut endpoint, NOW)[0].length_or_window;
    assert_eq!(announced as usize, limit + 20 * limit.div_ceil(ROOM));
}

#[test]
fn an_acknowledgement_is_awaited_for_at_most_2_seconds() {
    let waits = [1999, 2000, 2001].map(|milliseconds| {
        let options = SendOptions {
            timeout: Duration::from_millis(milliseconds),
            ..SendOptions::default()
        };
        let mut endpoint = endpoint();
        endpoint.send(NOW, TOKEN, &response(), vec![0; ROOM], options);
        transmitted(&mut endpoint, NOW);
        (endpoint.deadline().unwrap() - NOW).as_millis()
    });
    assert_eq!(waits, [1999, 2000, 2000]);
}
