//! Two RMPP endpoints, on a link whose every loss, repeat, delay and forgery the input chooses.
//!
//! An input is a row of moves, of four bytes each.

use std::collections::HashSet;
use std::time::Duration;

use madrigal::{Address, AttributeId, Class, Datagram, Lid, Mad, Method};
use madrigal_gsi::rmpp::{Endpoint, Event, Limits, SendOptions};

use crate::input::Input;
use crate::{Target, assert_printable};

pub const TARGET: Target = Target {
    name: "rmpp",
    check,
    seeds,
    // Forgeries of the type, the flags, the segment number and the length.
    words: "\x05\0\x19\x03|\x05\0\x19\x04|\x05\0\x1a\x07|\x05\0\x1f\x02|\x05\0\x20\x7f",
};

const LARGEST_MESSAGE: usize = 3000;
/// Two endpoints that exchange more packets than this are answering each other for ever.
const MOST_PACKETS: usize = 100_000;
const CLASSES: [Class; 3] = [Class::SUBNET_ADMIN, Class::DEVICE, Class(0x30)];

struct Link {
    ends: [Endpoint; 2],
    now: Duration,
    /// With the end that each is going to.
    packets: Vec<(usize, Datagram)>,
    carried: usize,
    /// By token, which is also the TID unless the message answers another.
    messages: Vec<(Mad, Vec<u8>)>,
    open: HashSet<u64>,
    received: HashSet<usize>,
    is_forged: bool,
}

impl Link {
    fn new() -> Link {
        let mut limits = Limits::default();
        (limits.message_bytes, limits.buffered_bytes) = (LARGEST_MESSAGE, 2 * LARGEST_MESSAGE);
        (limits.transfers, limits.lingering, limits.window) = (3, 4, 4);
        Link {
            ends: [(); 2].map(|()| Endpoint::new(limits)),
            now: Duration::ZERO,
            packets: Vec::new(),
            carried: 0,
            messages: Vec::new(),
            open: HashSet::new(),
            received: HashSet::new(),
            is_forged: false,
        }
    }

    fn play(&mut self, [kind, which, place, value]: [u8; 4]) {
        let packet = usize::from(which).checked_rem(self.packets.len());
        match (kind % 8, packet) {
            (0, _) => self.send(which, place, value),
            (1, Some(packet)) => self.deliver(packet),
            (2, Some(packet)) => drop(self.packets.remove(packet)),
            (3, Some(packet)) => self.packets.push(self.packets[packet]),
            (4, _) => self.now += Duration::from_millis(u16::from_be_bytes([which, place]).into()),
            (5, Some(packet)) => {
                self.packets[packet].1.mad.bytes_mut()[usize::from(place % 64)] = value;
                self.is_forged = true;
            }
            (6, Some(_)) => self.flush(which.into()),
            (7, _) if self.ends[usize::from(place % 2)].cancel(which.into()) => {
                assert!(self.open.remove(&which.into()));
            }
            _ => {}
        }
        self.poll();
    }

    /// The attribute modifier names the message. A response has the TID of an earlier one.
    fn send(&mut self, flags: u8, earlier: u8, size: u8) {
        let token = self.messages.len() as u64;
        let (method, tid) = match flags & 2 {
            0 => (Method::GET_TABLE, token),
            _ => (Method::GET_TABLE_RESP, earlier.into()),
        };
        let mut mad = Mad::new(CLASSES[usize::from(flags >> 3) % 3], method, AttributeId(1));
        mad.set_tid(tid);
        let is_reused = |(other, _): &(Mad, _)| (other.tid(), other.method()) == (tid, method);
        // The same TID for two messages is as good as a forgery: their segments can mix.
        self.is_forged |= self.messages.iter().any(is_reused);
        mad.set_modifier(token as u32);
        let data: Vec<u8> = (0..u64::from(size) * 13)
            .map(|place| ((place + token) % 251) as u8)
            .collect();
        let options = SendOptions {
            expects_response: flags & 4 != 0,
            ..SendOptions::default()
        };
        let headers = Datagram::new(Address::gsi(Lid(1)), mad);
        self.ends[usize::from(flags % 2)].send(self.now, token, &headers, data.clone(), options);
        self.messages.push((mad, data));
        self.open.insert(token);
    }

    fn deliver(&mut self, packet: usize) {
        let (to, packet) = self.packets.remove(packet);
        self.ends[to].handle_datagram(self.now, &packet);
        self.carried += 1;
        assert!(self.carried < MOST_PACKETS, "the ends never come to rest");
    }

    /// Delivers up to `most` packets, in order.
    fn flush(&mut self, most: usize) {
        for _ in 0..most {
            if self.packets.is_empty() {
                return;
            }
            self.deliver(0);
            self.poll();
        }
    }

    fn poll(&mut self) {
        for side in 0..2 {
            self.ends[side].handle_timeout(self.now);
            while let Some(packet) = self.ends[side].poll_transmit(self.now) {
                self.packets.push((1 - side, *packet));
            }
            while let Some(event) = self.ends[side].poll_event() {
                self.judge(event);
            }
        }
    }

    fn judge(&mut self, event: Event) {
        match event {
            Event::Received { first, data } => {
                let token = first.mad.modifier() as usize;
                assert!(data.len() <= LARGEST_MESSAGE);
                assert!(self.is_forged || data == self.messages[token].1);
                self.received.insert(token);
            }
            Event::Sent { token } => {
                assert!(self.open.remove(&token), "a message ends once");
                // The first segment of a response acknowledges its request, truly or not.
                let is_answer = |(mad, _): &(Mad, _)| mad.tid() == token && mad.method().0 > 0x80;
                let is_vouched_for = self.is_forged || self.messages.iter().any(is_answer);
                assert!(is_vouched_for || self.received.contains(&(token as usize)));
            }
            Event::SendFailed { token, error } => {
                assert!(self.open.remove(&token), "a message ends once");
                assert_printable(error);
            }
            Event::ReceiveFailed { error, .. } => assert_printable(error),
        }
    }

    /// On a perfect link from here on, everything ends and nothing is kept.
    fn settle(mut self) {
        for _ in 0..10_000 {
            self.flush(usize::MAX);
            let Some(deadline) = self.ends.iter().filter_map(Endpoint::deadline).min() else {
                assert!(self.open.is_empty() && self.ends.iter().all(Endpoint::is_idle));
                return;
            };
            self.now = self.now.max(deadline);
            self.poll();
        }
        panic!("the timers never end");
    }
}

fn check(input: &[u8]) {
    let (mut input, mut link) = (Input(input), Link::new());
    while !input.is_empty() {
        link.play(input.array());
    }
    link.settle();
}

fn seeds() -> Vec<Vec<u8>> {
    let (request, response) = ([0, 4, 0, 90], [0, 3, 0, 200]);
    let (some, all) = ([6, 3, 0, 0], [6, 200, 0, 0]);
    let (lose, repeat, wait) = ([2, 1, 0, 0], [3, 0, 0, 0], [4, 1, 0, 0]);
    vec![
        [request, all, response].concat(),
        [response, some, lose, repeat, wait, all].concat(),
        [request, some, [5, 0, 31, 9], some, [7, 0, 0, 0]].concat(),
    ]
}
