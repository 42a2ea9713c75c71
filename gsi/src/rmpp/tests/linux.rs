//! Against models of the Linux kernel's sender and receiver, which are stricter and slower.

use super::link::{End, Faults, LATENCY, run};
use super::*;

const SEGMENTS: u32 = 700;
const KERNEL_WINDOW: u32 = 64;

fn message() -> Vec<u8> {
    (1..=SEGMENTS).flat_map(|n| [n as u8; ROOM]).collect()
}

fn conditions() -> impl Iterator<Item = (u64, Faults)> {
    (0..8).map(|seed| {
        let percent = seed as u8 % 4;
        let faults = Faults {
            loss: percent,
            duplication: percent,
            reordering: percent,
        };
        (seed, faults)
    })
}

/// Resends only on a timeout, and aborts on an acknowledgement outside its window.
#[derive(Default)]
struct KernelSender {
    sent: u32,
    acked: u32,
    window: u32,
    deadline: Option<Duration>,
}

impl End for KernelSender {
    fn receive(&mut self, _: Duration, datagram: &Datagram) {
        let ack = RmppHeader::parse(&datagram.mad);
        assert_eq!((ack.packet_type, ack.status.0), (RmppType::ACK, 0));
        assert!(ack.segment <= ack.length_or_window.min(self.window).min(SEGMENTS));
        if ack.length_or_window >= self.window && ack.segment >= self.acked {
            (self.acked, self.window) = (ack.segment, ack.length_or_window);
        }
    }

    fn step(&mut self, now: Duration) -> Vec<Datagram> {
        if self.wake_at().is_some_and(|at| at <= now) {
            self.sent = self.acked;
        }
        let numbers = self.sent + 1..=self.window.min(SEGMENTS);
        let packets = numbers.map(|number| {
            self.sent = number;
            self.deadline = Some(now + Duration::from_millis(200));
            match number {
                1 => segment(1, false, SEGMENTS * 220),
                SEGMENTS => segment(SEGMENTS, true, 220),
                _ => segment(number, false, 0),
            }
        });
        packets.collect()
    }

    fn wake_at(&self) -> Option<Duration> {
        self.deadline.filter(|_| self.acked < SEGMENTS)
    }
}

/// Acknowledges only at the end of its window, at the last segment, and for old segments.
#[derive(Default)]
struct KernelReceiver {
    stored: std::collections::BTreeMap<u32, Datagram>,
    contiguous: u32,
    acked: u32,
    window: u32,
    acks: Vec<Datagram>,
}

impl End for KernelReceiver {
    fn receive(&mut self, _: Duration, datagram: &Datagram) {
        let header = RmppHeader::parse(&datagram.mad);
        assert_eq!(header.packet_type, RmppType::DATA);
        assert!(header.segment <= self.window);
        self.stored.insert(header.segment, *datagram);
        while self.stored.contains_key(&(self.contiguous + 1)) {
            self.contiguous += 1;
        }
        if self.contiguous == self.window {
            self.window += KERNEL_WINDOW;
        } else if header.segment > self.acked && self.contiguous < SEGMENTS {
            return;
        }
        self.acked = self.contiguous;
        self.acks
            .push(from_receiver(ack_header(self.acked, self.window)));
    }

    fn step(&mut self, _: Duration) -> Vec<Datagram> {
        std::mem::take(&mut self.acks)
    }

    fn wake_at(&self) -> Option<Duration> {
        None
    }
}

#[test]
fn we_receive_from_a_sender_like_the_kernels() {
    for (seed, faults) in conditions() {
        let mut kernel = KernelSender {
            window: 1,
            ..KernelSender::default()
        };
        let mut ours = endpoint();
        let took = run(seed, faults, [&mut kernel, &mut ours]);
        assert!(delivery(&mut ours) == message());
        // The first segment alone, then three windows.
        assert!(faults.loss > 0 || took == 4 * 2 * LATENCY, "{took:?}");
    }
}

#[test]
fn we_send_to_a_receiver_like_the_kernels() {
    for (seed, faults) in conditions() {
        let mut kernel = KernelReceiver {
            window: 1,
            ..KernelReceiver::default()
        };
        let mut ours = endpoint();
        ours.send(NOW, TOKEN, &response(), message(), SendOptions::default());
        run(seed, faults, [&mut ours, &mut kernel]);
        assert_eq!(events(&mut ours), [Event::Sent { token: TOKEN }]);
        let segments = kernel.stored.values().flat_map(|s| s.mad.data());
        assert!(segments.eq(&message()));
    }
}
