//! Under any faults, each transfer ends exactly once, with its own data or a typed error.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::link::{End, Faults, run};
use super::*;

/// Answers each GetMulti with its data reversed, and keeps every event.
struct Node {
    endpoint: Endpoint,
    /// By token, whether the message was sent.
    sends: BTreeMap<u64, Option<bool>>,
    /// By token, the message if it arrived.
    receipts: BTreeMap<u64, Option<Vec<u8>>>,
}

fn token(mad: &Mad) -> u64 {
    mad.tid() << 1 | u64::from(mad.method().has_response_bit())
}

impl Node {
    fn new(window: u16) -> Node {
        let limits = Limits {
            window,
            ..Limits::default()
        };
        Node {
            endpoint: Endpoint::new(limits),
            sends: BTreeMap::new(),
            receipts: BTreeMap::new(),
        }
    }

    fn send(&mut self, now: Duration, headers: &Datagram, data: Vec<u8>) {
        let options = SendOptions {
            expects_response: headers.mad.method() == Method::GET_MULTI,
            ..SendOptions::default()
        };
        let token = token(&headers.mad);
        self.sends.insert(token, None);
        self.endpoint.send(now, token, headers, data, options);
    }

    fn record(&mut self, now: Duration, event: Event) {
        let is_repeat = match event {
            Event::Sent { token } => self.sends.insert(token, Some(true)) != Some(None),
            Event::SendFailed { token, .. } => self.sends.insert(token, Some(false)) != Some(None),
            Event::ReceiveFailed { first, .. } => {
                self.receipts.insert(token(&first.mad), None).is_some()
            }
            Event::Received { first, data } => {
                if first.mad.method() == Method::GET_MULTI {
                    let mut answer = first;
                    answer.mad.set_method(Method::GET_MULTI.answer());
                    self.send(now, &answer, data.iter().rev().copied().collect());
                }
                self.receipts
                    .insert(token(&first.mad), Some(data))
                    .is_some()
            }
        };
        assert!(!is_repeat, "a transfer ended twice");
    }
}

impl End for Node {
    fn receive(&mut self, now: Duration, datagram: &Datagram) {
        self.endpoint.handle_datagram(now, datagram);
    }

    fn step(&mut self, now: Duration) -> Vec<Datagram> {
        self.endpoint.handle_timeout(now);
        while let Some(event) = self.endpoint.poll_event() {
            self.record(now, event);
        }
        transmitted(&mut self.endpoint, now)
    }

    fn wake_at(&self) -> Option<Duration> {
        self.endpoint.deadline()
    }
}

/// Both ends make the same requests, under the same ids. Gives the number of failed sends.
fn exchange(seed: u64, faults: Faults, window: u16, lengths: &[usize]) -> usize {
    let message = |end: usize, tid: u64| bytes(tid << 1 | end as u64, lengths[tid as usize]);
    let mut nodes = [Node::new(window), Node::new(window)];
    for (end, node) in nodes.iter_mut().enumerate() {
        for tid in 0..lengths.len() as u64 {
            let mut request = headers(Method::GET_MULTI, tid);
            request
                .mad
                .set_class(Class([0x03, 0x06, 0x30][tid as usize % 3]));
            node.send(NOW, &request, message(end, tid));
        }
    }
    let [a, b] = &mut nodes;
    run(seed, faults, [a, b]);

    for (end, node) in nodes.iter().enumerate() {
        let peer = &nodes[1 - end];
        assert!(node.endpoint.is_idle());
        for (token, sent) in &node.sends {
            let sent = sent.expect("a send never ended");
            let expected = match token & 1 {
                0 => message(end, token >> 1),
                _ => message(1 - end, token >> 1).into_iter().rev().collect(),
            };
            match peer.receipts.get(token) {
                Some(Some(data)) => assert!(*data == expected, "wrong data in {token}"),
                _ => assert!(!sent, "{token} counts as sent, and never arrived"),
            }
        }
    }
    let sends = nodes.iter().flat_map(|node| node.sends.values());
    sends.filter(|sent| **sent == Some(false)).count()
}

fn faults(most_loss: u8) -> impl Strategy<Value = Faults> {
    (0..=most_loss, 0..30u8, 0..30u8).prop_map(|(loss, duplication, reordering)| Faults {
        loss,
        duplication,
        reordering,
    })
}

fn lengths() -> impl Strategy<Value = Vec<usize>> {
    let boundaries = prop::sample::select(vec![0, 192, 200, 216, 384, 400, 432]);
    prop::collection::vec(prop_oneof![boundaries, 0..12_000usize], 1..5)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 96,
        rng_seed: RngSeed::Fixed(13),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn each_transfer_ends_once_with_its_own_data_or_an_error(
        seed: u64, faults in faults(70), window in 1..80u16, lengths in lengths(),
    ) {
        exchange(seed, faults, window, &lengths);
    }

    #[test]
    fn every_transfer_survives_light_loss(
        seed: u64, faults in faults(5), window in 1..80u16, lengths in lengths(),
    ) {
        prop_assert_eq!(exchange(seed, faults, window, &lengths), 0);
    }

    #[test]
    fn any_sequence_of_headers_leaves_the_endpoint_sound(seed: u64) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut endpoint = sending();
        for _ in 0..300 {
            let numbers = [0, 1, 1, 2, 2, 3, 4, 10, 20, 220, 508, u32::MAX];
            let mut header = data_header(rng.choice(numbers).unwrap(), rng.bool(), rng.choice(numbers).unwrap());
            header.packet_type = RmppType(rng.choice([1, 1, 1, 1, 2, 2, 2, 3, 4, 5]).unwrap());
            let method = rng.choice([Method::GET_TABLE, Method::GET_TABLE_RESP]).unwrap();
            endpoint.handle_datagram(NOW, &packet(headers(method, rng.u64(..3)), header));
            endpoint.poll_transmit(NOW);
            if rng.u8(..10) == 0 {
                endpoint.send(NOW, TOKEN, &response(), bytes(0, 2000), SendOptions::default());
            }
        }
        endpoint.step(Limits::default().total_time);
        events(&mut endpoint);
        prop_assert!(endpoint.is_idle());
    }
}

#[test]
fn heavy_loss_does_make_transfers_fail() {
    let faults = Faults {
        loss: 70,
        ..Faults::default()
    };
    assert!(exchange(1, faults, 16, &[10_000; 4]) > 0);
}
