//! Frames and their bytes, in a ring. Each end keeps its own position, and distrusts the other's.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use zerocopy::IntoBytes;

use super::mapping::{Positions, RING_BYTES};
use super::{Circuit, Frame, Side, Source, Target};

/// A frame takes one of these, and its bytes a whole number.
const UNIT: usize = size_of::<Frame>();
/// The most bytes behind one frame, so that the reader copies one piece while the next is written.
const PIECE: usize = 64 << 10;

/// A ring that is found empty this far in starts again, so light traffic touches few of its pages.
const REWIND: usize = 2 * PIECE;

/// Responses have a stream of their own, since a request may have to wait for a receive.
#[derive(Clone, Copy)]
pub enum Stream {
    Requests,
    Responses,
}

/// The other end has written what no adapter would.
#[derive(Debug, PartialEq, Eq)]
pub struct Corrupt;

struct Cursor {
    circuit: Arc<Circuit>,
    side: Side,
    stream: Stream,
    position: u64,
    /// The bytes that may be passed without another look at the other end.
    ahead: usize,
}

impl Cursor {
    fn new(circuit: &Arc<Circuit>, side: Side, stream: Stream) -> Cursor {
        Cursor {
            circuit: Arc::clone(circuit),
            side,
            stream,
            position: 0,
            ahead: 0,
        }
    }

    fn positions(&self) -> &Positions {
        &self.circuit.words(self.side).streams[self.stream as usize]
    }

    /// Where the frame lies in the ring, and where its bytes do. Those never wrap.
    fn offsets(&self) -> (usize, usize) {
        let frame = (self.position % RING_BYTES as u64) as usize;
        (frame, (frame + UNIT) % RING_BYTES)
    }

    fn rest_of_lap(&self) -> usize {
        RING_BYTES - self.offsets().0
    }

    fn pass(&mut self, bytes: usize) {
        self.position += bytes as u64;
        self.ahead -= bytes;
    }
}

fn footprint(length: usize) -> usize {
    UNIT + length.next_multiple_of(UNIT)
}

pub struct Writer {
    cursor: Cursor,
    /// Whether it has refused a frame since the last refresh.
    pub is_full: bool,
}

impl Writer {
    pub fn new(circuit: &Arc<Circuit>, side: Side, stream: Stream) -> Writer {
        Writer {
            cursor: Cursor::new(circuit, side, stream),
            is_full: false,
        }
    }

    /// Learns how much room there is. It looks only if that could matter, since the look takes
    /// a cache line from the reader.
    pub fn refresh(&mut self) {
        let cursor = &mut self.cursor;
        let is_far_in = cursor.offsets().0 >= REWIND;
        if is_far_in || cursor.ahead < RING_BYTES / 2 {
            let read = cursor.positions().read.load(Acquire);
            let unread = cursor.position.wrapping_sub(read);
            cursor.ahead = (RING_BYTES as u64).saturating_sub(unread) as usize;
            if is_far_in && unread == 0 {
                cursor.positions().rewound.store(cursor.position, Relaxed);
                cursor.pass(cursor.rest_of_lap());
                cursor.positions().written.store(cursor.position, Release);
            }
        }
        self.is_full = false;
    }

    /// The room for the bytes of the next frame: up to `wanted`, and some if any are wanted.
    pub fn reserve(&mut self, wanted: usize) -> Option<Target<'_>> {
        let cursor = &self.cursor;
        let ring = cursor.circuit.ring(cursor.side, cursor.stream);
        let room = ring.part(cursor.offsets().1, wanted.min(PIECE));
        let fits = footprint(room.len()) <= cursor.ahead;
        self.is_full |= !fits;
        fits.then_some(room)
    }

    /// Sends a frame for which room has been reserved, and counts it.
    pub fn commit(&mut self, frame: &Frame) {
        let cursor = &mut self.cursor;
        let ring: Target = cursor.circuit.ring(cursor.side, cursor.stream);
        (ring.part(cursor.offsets().0, UNIT)).fill(frame.as_bytes().into());
        let (packets, words) = frame.packets_and_words();
        let sent = &cursor.circuit.words(cursor.side).sent;
        for (count, more) in sent.iter().zip([packets, words]) {
            count.store(count.load(Relaxed).wrapping_add(more), Relaxed);
        }
        cursor.pass(footprint(frame.length as usize));
        cursor.positions().written.store(cursor.position, Release);
    }
}

pub struct Reader(Cursor);

impl Reader {
    /// The reader of what `side` writes.
    pub fn new(circuit: &Arc<Circuit>, side: Side, stream: Stream) -> Reader {
        Reader(Cursor::new(circuit, side, stream))
    }

    /// Learns what has been written.
    pub fn refresh(&mut self) -> Result<(), Corrupt> {
        let written = self.0.positions().written.load(Acquire);
        let unread = written.wrapping_sub(self.0.position);
        if unread > RING_BYTES as u64 {
            return Err(Corrupt);
        }
        let cursor = &mut self.0;
        cursor.ahead = unread as usize;
        if cursor.ahead >= cursor.rest_of_lap()
            && cursor.offsets().0 != 0
            && cursor.positions().rewound.load(Relaxed) == cursor.position
        {
            cursor.pass(cursor.rest_of_lap());
            cursor.positions().read.store(cursor.position, Release);
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.0.ahead == 0
    }

    /// Whether so much is unread that the writer may be waiting for room.
    pub fn is_crowded(&self) -> bool {
        self.0.ahead >= PIECE / 2
    }

    /// A copy of the oldest frame, and its bytes.
    pub fn peek(&self) -> Result<Option<(Frame, Source<'_>)>, Corrupt> {
        let cursor = &self.0;
        if self.is_empty() {
            return Ok(None);
        }
        let ring: Source = cursor.circuit.ring(cursor.side, cursor.stream);
        let (mut frame, (at, bytes_at)) = (Frame::default(), cursor.offsets());
        Target::from(frame.as_mut_bytes()).fill(ring.part(at, UNIT));
        let bytes = ring.part(bytes_at, frame.length as usize);
        if bytes.len() != frame.length as usize || footprint(bytes.len()) > cursor.ahead {
            return Err(Corrupt);
        }
        Ok(Some((frame, bytes)))
    }

    /// Gives back the room of the frame that [`Reader::peek`] gave.
    pub fn release(&mut self, frame: &Frame) {
        self.0.pass(footprint(frame.length as usize));
        self.0.positions().read.store(self.0.position, Release);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ends() -> (Writer, Reader) {
        let circuit = Arc::new(Circuit::map(&Circuit::allocate().unwrap()).unwrap());
        let (side, stream) = (Side::Second, Stream::Responses);
        let mut writer = Writer::new(&circuit, side, stream);
        writer.refresh();
        (writer, Reader::new(&circuit, side, stream))
    }

    #[test]
    fn bytes_cross_whole_lap_after_lap() {
        let ((mut writer, mut reader), mut random) = (ends(), fastrand::Rng::with_seed(1));
        let mut sent = vec![0; 5 * RING_BYTES];
        random.fill(&mut sent);
        let (mut rest, mut received) = (&sent[..], Vec::new());
        while received.len() < sent.len() {
            writer.refresh();
            while !rest.is_empty()
                && let Some(room) = writer.reserve(random.usize(..3 * PIECE / 2))
            {
                let length = room.fill(rest.into());
                rest = &rest[length..];
                writer.commit(&Frame {
                    length: length as u32,
                    ..Frame::default()
                });
            }
            reader.refresh().unwrap();
            while let Some((frame, bytes)) = reader.peek().unwrap() {
                let mut piece = vec![0; bytes.len()];
                Target::from(&mut piece[..]).fill(bytes);
                received.append(&mut piece);
                reader.release(&frame);
            }
        }
        assert!(received == sent);
    }

    #[test]
    fn light_traffic_keeps_to_the_start_of_the_ring() {
        let (mut writer, mut reader) = ends();
        for psn in 0..10_000 {
            writer.refresh();
            writer.reserve(0).unwrap();
            writer.commit(&Frame {
                psn,
                ..Frame::default()
            });
            assert!(writer.cursor.offsets().0 <= REWIND);
            reader.refresh().unwrap();
            let (frame, _) = reader.peek().unwrap().unwrap();
            assert_eq!(frame.psn, psn);
            reader.release(&frame);
        }
    }

    #[test]
    fn impossible_positions_and_lengths_are_noticed() {
        let (mut writer, mut reader) = ends();
        writer.commit(&Frame::default());
        reader.refresh().unwrap();
        let ring: Target = reader.0.circuit.ring(Side::Second, Stream::Responses);
        for length in [1, RING_BYTES as u32, u32::MAX] {
            let frame = Frame {
                length,
                ..Frame::default()
            };
            ring.fill(frame.as_bytes().into());
            assert!(reader.peek().is_err());
        }
        (reader.0.positions().written).store(RING_BYTES as u64 + 1, Release);
        assert_eq!(reader.refresh(), Err(Corrupt));

        writer.cursor.positions().read.store(u64::MAX / 2, Release);
        writer.cursor.ahead = 0;
        writer.refresh();
        assert!(writer.reserve(0).is_none());
    }
}
