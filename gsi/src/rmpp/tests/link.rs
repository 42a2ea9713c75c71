//! Two ends joined by a link that loses, repeats and reorders, on virtual time.

use std::collections::BTreeMap;

use super::*;

/// Anything that speaks the protocol.
pub trait End {
    fn receive(&mut self, now: Duration, datagram: &Datagram);
    /// Runs its timers, and gives what it has to send.
    fn step(&mut self, now: Duration) -> Vec<Datagram>;
    fn wake_at(&self) -> Option<Duration>;
}

impl End for Endpoint {
    fn receive(&mut self, now: Duration, datagram: &Datagram) {
        self.handle_datagram(now, datagram);
    }

    fn step(&mut self, now: Duration) -> Vec<Datagram> {
        self.handle_timeout(now);
        transmitted(self, now)
    }

    fn wake_at(&self) -> Option<Duration> {
        self.deadline()
    }
}

/// How often, in percent, each fault strikes a packet.
#[derive(Clone, Copy, Debug, Default)]
pub struct Faults {
    pub loss: u8,
    pub duplication: u8,
    pub reordering: u8,
}

pub const LATENCY: Duration = Duration::from_micros(10);
const MAX_STEPS: usize = 1_000_000;

/// Runs until both ends are at rest, and gives the time at which the last packet arrived.
pub fn run(seed: u64, faults: Faults, mut ends: [&mut dyn End; 2]) -> Duration {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut in_flight = BTreeMap::new();
    let (mut now, mut last_arrival, mut serial) = (NOW, NOW, 0);
    for _ in 0..MAX_STEPS {
        for (from, end) in ends.iter_mut().enumerate() {
            for packet in end.step(now) {
                for _ in 0..1 + u8::from(rng.u8(..100) < faults.duplication) {
                    let late = rng.u8(..100) < faults.reordering;
                    let delay = LATENCY * if late { 1 << rng.u32(..16) } else { 1 };
                    serial += 1;
                    if rng.u8(..100) >= faults.loss {
                        in_flight.insert((now + delay, serial), (1 - from, packet));
                    }
                }
            }
        }
        let arrival = in_flight.first_key_value().map(|((at, _), _)| *at);
        let wakes = [arrival, ends[0].wake_at(), ends[1].wake_at()];
        let Some(next) = wakes.into_iter().flatten().min() else {
            return last_arrival;
        };
        now = now.max(next);
        if arrival.is_some_and(|at| at <= now) {
            let (_, (to, packet)) = in_flight.pop_first().unwrap();
            ends[to].receive(now, &packet);
            last_arrival = now;
        }
    }
    panic!("the ends never came to rest");
}
