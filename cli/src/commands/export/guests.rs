//! The open connections. At a limit the oldest gives way, so that stalled clients can neither lock
//! others out nor fill the memory.

use std::net::{Shutdown, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

const MAX_CONNECTIONS: usize = 64;
/// A response holds on to the frame that it began with, and frames can be megabytes.
const MAX_FRAMES_HELD: usize = 4;
/// A response that is younger is not slow, however quickly frames follow each other.
const GRACE: Duration = Duration::from_secs(2);

struct Guest {
    stream: Arc<TcpStream>,
    /// The sweep that it is being sent, and since when.
    reading: Option<(u64, Instant)>,
}

impl Guest {
    /// Its thread then fails at once, and ends.
    fn turn_out(self) {
        _ = self.stream.shutdown(Shutdown::Both);
    }
}

/// Oldest first.
#[derive(Default)]
pub struct Guests(Mutex<Vec<Guest>>);

impl Guests {
    fn lock(&self) -> MutexGuard<'_, Vec<Guest>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn admit(&self, stream: &Arc<TcpStream>) {
        let mut guests = self.lock();
        if guests.len() >= MAX_CONNECTIONS {
            let idle = guests.iter().position(|guest| guest.reading.is_none());
            guests.remove(idle.unwrap_or(0)).turn_out();
        }
        let (stream, reading) = (Arc::clone(stream), None);
        guests.push(Guest { stream, reading });
    }

    pub fn begin_reading(&self, stream: &Arc<TcpStream>, sweep: u64, now: Instant) {
        let mut guests = self.lock();
        if let Some(guest) = guests.iter_mut().find(|it| Arc::ptr_eq(&it.stream, stream)) {
            guest.reading = Some((sweep, now));
        }
        let mut held: Vec<u64> = guests.iter().filter_map(|it| Some(it.reading?.0)).collect();
        held.sort_unstable();
        held.dedup();
        let oldest_kept = held
            .iter()
            .nth_back(MAX_FRAMES_HELD - 1)
            .map_or(0, |it| *it);
        let is_slow = |(sweep, since)| sweep < oldest_kept && now - since > GRACE;
        let slow = guests.extract_if(.., |guest| guest.reading.is_some_and(is_slow));
        slow.for_each(Guest::turn_out);
    }

    pub fn leave(&self, stream: &Arc<TcpStream>) {
        self.lock().retain(|it| !Arc::ptr_eq(&it.stream, stream));
    }
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;

    #[test]
    fn a_slow_reader_gives_way_to_the_readers_of_newer_sweeps() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (guests, start) = (Guests::default(), Instant::now());
        let read = |sweep, after| {
            let stream = Arc::new(TcpStream::connect(listener.local_addr().unwrap()).unwrap());
            guests.admit(&stream);
            guests.begin_reading(&stream, sweep, start + after);
            let guests = guests.lock();
            Vec::from_iter(guests.iter().map(|guest| guest.reading.unwrap().0))
        };
        for sweep in [1, 2, 3] {
            read(sweep, Duration::ZERO);
        }
        assert_eq!(read(4, 2 * GRACE), [1, 2, 3, 4]);
        assert_eq!(read(4, 2 * GRACE), [1, 2, 3, 4, 4]);
        assert_eq!(read(5, 2 * GRACE), [2, 3, 4, 4, 5]);
        for sweep in [6, 7] {
            read(sweep, 2 * GRACE);
        }
        assert_eq!(read(8, 2 * GRACE), [4, 4, 5, 6, 7, 8]);
    }

    #[test]
    fn the_65th_connection_closes_the_oldest_idle_one() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let connect = || TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let streams = Vec::from_iter((0..65).map(|_| Arc::new(connect())));
        let guests = Guests::default();
        let missing = || {
            let guests = guests.lock();
            let is_in = |stream| guests.iter().any(|it| Arc::ptr_eq(&it.stream, stream));
            Vec::from_iter((0..65).filter(|&index| !is_in(&streams[index])))
        };
        streams[..64].iter().for_each(|stream| guests.admit(stream));
        guests.begin_reading(&streams[0], 1, Instant::now());
        assert_eq!(missing(), [64]);
        guests.admit(&streams[64]);
        assert_eq!(missing(), [1]);
    }
}
