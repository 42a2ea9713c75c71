//! One message on its way in.

use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::time::Duration;

use foldhash::quality::FixedState;
use madrigal_device::Datagram;
use madrigal_wire::{Mad, RmppHeader, RmppStatus, Status};

use super::key::Packet;
use super::outbox::Outbox;
use super::{Limits, RmppError};

const FULL_PAYLOAD: u32 = RmppHeader::PAYLOAD_SIZE as u32;
const BAD_LENGTH: RmppError = RmppError::Violation(RmppStatus::INCONSISTENT_LENGTH);
/// The most that is allocated for an announced length, before the data has come.
const MAX_RESERVED_BYTES: usize = 128 << 10;

/// Where a message ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct End {
    segment: u32,
    payload: u32,
}

#[derive(Debug, Default)]
pub(super) struct Receiver {
    pub first: Datagram,
    pub data: Vec<u8>,
    /// The first MAD status of any segment that is not success.
    pub status: Status,
    /// When the sender was last heard.
    pub heard: Duration,
    /// The data in a full segment.
    room: usize,
    /// Known from the announced length, or else from the last segment.
    end: Option<End>,
    /// Every segment up to this one is in `data`.
    pub contiguous: u32,
    /// The segments past a gap that are in `data` too.
    ahead: BTreeSet<u32>,
    acked: u32,
    pub window_last: u32,
    /// The last gap that the sender was told of, by the segment before it.
    reported_gap: u32,
    total_deadline: Duration,
}

/// Tells a repeat of a first segment from the start of another message.
pub(super) fn fingerprint(first: &Mad) -> u64 {
    let length = RmppHeader::parse(first).length_or_window;
    let payload = &first.bytes()[RmppHeader::PAYLOAD_OFFSET..];
    let payload = match length {
        1..FULL_PAYLOAD => &payload[..length as usize],
        _ => payload,
    };
    FixedState::default().hash_one((&first.bytes()[..Mad::HEADER_SIZE], length, payload))
}

impl Receiver {
    /// Prepares for the message that `first` announces; [`Receiver::handle_segment`] takes its data.
    pub fn new(now: Duration, first: &Datagram, limits: &Limits) -> Result<Receiver, RmppError> {
        let mut receiver = Receiver {
            first: *first,
            heard: now,
            room: first.mad.data().len(),
            window_last: 1,
            total_deadline: now.saturating_add(limits.total_time),
            ..Receiver::default()
        };
        let announced = RmppHeader::parse(&first.mad).length_or_window;
        if announced != 0 {
            let end = End {
                segment: announced.div_ceil(FULL_PAYLOAD),
                payload: (announced - 1) % FULL_PAYLOAD + 1,
            };
            let length =
                (end.segment as usize - 1) * receiver.room + receiver.data_in(end.payload)?;
            check_length(length, limits)?;
            receiver.data.reserve_exact(length.min(MAX_RESERVED_BYTES));
            receiver.end = Some(end);
        }
        Ok(receiver)
    }

    #[inline]
    pub fn is_complete(&self) -> bool {
        self.end.is_some_and(|end| end.segment == self.contiguous)
    }

    pub fn deadline(&self, limits: &Limits) -> Duration {
        let stall = self.heard.saturating_add(limits.stall_time);
        stall.min(self.total_deadline)
    }

    /// Why the transfer is over, once [`Receiver::deadline`] has passed.
    pub fn timeout_error(&self, now: Duration) -> RmppError {
        if now >= self.total_deadline {
            return RmppError::TooSlow;
        }
        RmppError::Stalled {
            segments: self.contiguous,
        }
    }

    #[inline]
    pub fn handle_segment(
        &mut self,
        packet: &Packet,
        limits: &Limits,
        outbox: &mut Outbox,
    ) -> Result<(), RmppError> {
        let (mad, header) = (&packet.datagram.mad, packet.header);
        let segment = header.segment;
        if segment > self.window_last || !self.has_same_subject(mad) {
            return Ok(());
        }
        self.heard = packet.now;
        if segment <= self.contiguous || self.ahead.contains(&segment) {
            return self.handle_repeat(packet, outbox);
        }
        let length = self.check_end(header)?;
        self.store(segment, &mad.data()[..length], limits)?;
        if self.status.is_ok() {
            self.status = mad.status();
        }
        if segment == self.contiguous + 1 {
            self.contiguous = segment;
            while self.ahead.first() == Some(&(self.contiguous + 1)) {
                self.ahead.pop_first();
                self.contiguous += 1;
            }
        } else {
            self.ahead.insert(segment);
        }
        self.acknowledge(limits.window.max(1).into(), outbox);
        Ok(())
    }

    #[inline]
    fn has_same_subject(&self, mad: &Mad) -> bool {
        let subject = |mad: &Mad| (mad.class_version(), mad.method(), mad.attribute_id());
        subject(mad) == subject(&self.first.mad)
    }

    fn handle_repeat(&mut self, packet: &Packet, outbox: &mut Outbox) -> Result<(), RmppError> {
        // Going on would join the start of one message to the rest of another.
        if packet.header.first && fingerprint(&packet.datagram.mad) != fingerprint(&self.first.mad)
        {
            return Err(RmppError::Restarted);
        }
        self.acked = self.contiguous;
        outbox.ack_repeat(&self.first, self.acked, self.window_last);
        Ok(())
    }

    /// The data in a last segment with this payload length.
    fn data_in(&self, payload: u32) -> Result<usize, RmppError> {
        let padding = FULL_PAYLOAD.checked_sub(payload).ok_or(BAD_LENGTH)?;
        self.room.checked_sub(padding as usize).ok_or(BAD_LENGTH)
    }

    /// Holds a segment against what is known of the message's end, and gives its data's length.
    #[inline]
    fn check_end(&mut self, header: &RmppHeader) -> Result<usize, RmppError> {
        if !header.last {
            return match self.end {
                Some(end) if header.segment >= end.segment => Err(BAD_LENGTH),
                _ => Ok(self.room),
            };
        }
        let end = End {
            segment: header.segment,
            payload: header.length_or_window,
        };
        if *self.end.get_or_insert(end) != end || self.ahead.last() > Some(&end.segment) {
            return Err(BAD_LENGTH);
        }
        self.data_in(end.payload)
    }

    #[inline]
    fn store(&mut self, segment: u32, bytes: &[u8], limits: &Limits) -> Result<(), RmppError> {
        let start = (segment as usize - 1) * self.room;
        let end = start + bytes.len();
        check_length(end, limits)?;
        if start < self.data.len() {
            self.data[start..end].copy_from_slice(bytes);
        } else {
            self.data.resize(start, 0);
            self.data.extend_from_slice(bytes);
        }
        Ok(())
    }

    /// Acknowledges every quarter of a window, so that the sender never has to stop.
    #[inline]
    fn acknowledge(&mut self, window: u32, outbox: &mut Outbox) {
        let new_gap = !self.ahead.is_empty() && self.reported_gap != self.contiguous;
        let due = self.contiguous - self.acked >= window.div_ceil(4)
            || self.contiguous == self.window_last
            || self.is_complete()
            || (new_gap && self.acked != self.contiguous);
        if due {
            self.acked = self.contiguous;
            self.window_last = self.contiguous.saturating_add(window);
            outbox.ack(&self.first, self.acked, self.window_last);
        }
        // Our sender answers a repeated acknowledgement with the missing segment; Linux ignores it.
        if new_gap {
            self.reported_gap = self.contiguous;
            outbox.ack(&self.first, self.acked, self.window_last);
        }
    }
}

#[inline]
fn check_length(length: usize, limits: &Limits) -> Result<(), RmppError> {
    let limit = limits.message_bytes;
    if length > limit {
        return Err(RmppError::TooLarge { limit });
    }
    Ok(())
}
