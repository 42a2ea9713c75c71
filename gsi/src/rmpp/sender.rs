//! One message on its way out.

use std::time::Duration;

use madrigal_device::Datagram;
use madrigal_wire::{RmppHeader, RmppStatus, RmppType};

use super::{RmppError, SendOptions};

/// The most data whose payload length fits 32 bits in every class.
pub(super) const MAX_MESSAGE_BYTES: usize = 3 << 30;

#[derive(Debug, Default)]
pub(super) struct Sender {
    pub token: u64,
    pub headers: Datagram,
    pub options: SendOptions,
    /// Whether the endpoint has it in its queue of senders with something to send.
    pub queued: bool,
    data: Vec<u8>,
    pub segments: u32,
    next: u32,
    highest_sent: u32,
    acked: u32,
    window_last: u32,
    /// Whether the segment after `acked` is to be sent again, out of turn.
    repair_due: bool,
    /// The last segment that was: each is repaired once, and after that by the timer.
    repaired: u32,
    retries_used: u32,
    /// Set while the window is shut, so that a full ring costs no retries.
    ack_deadline: Option<Duration>,
    total_deadline: Duration,
}

impl Sender {
    pub fn new(
        token: u64,
        headers: &Datagram,
        data: Vec<u8>,
        options: SendOptions,
        window: u32,
        total_deadline: Duration,
    ) -> Sender {
        Sender {
            token,
            headers: *headers,
            options,
            segments: data.len().div_ceil(headers.mad.data().len()).max(1) as u32,
            data,
            next: 1,
            window_last: window.max(1),
            total_deadline,
            ..Sender::default()
        }
    }

    pub fn has_begun(&self) -> bool {
        self.highest_sent > 0
    }

    pub fn has_sent_all(&self) -> bool {
        self.highest_sent == self.segments
    }

    pub fn is_acknowledged(&self) -> bool {
        self.acked == self.segments
    }

    #[inline]
    pub fn can_send(&self) -> bool {
        self.repair_due || self.window_is_open()
    }

    #[inline]
    fn window_is_open(&self) -> bool {
        self.next <= self.window_last.min(self.segments)
    }

    pub fn deadline(&self) -> Duration {
        self.ack_deadline
            .map_or(self.total_deadline, |at| at.min(self.total_deadline))
    }

    /// Builds the next segment in `out`. Only when [`Sender::can_send`].
    #[inline]
    pub fn transmit(&mut self, now: Duration, out: &mut Datagram) {
        if std::mem::take(&mut self.repair_due) {
            return self.write_segment(self.acked + 1, out);
        }
        self.write_segment(self.next, out);
        self.highest_sent = self.highest_sent.max(self.next);
        self.next += 1;
        if !self.window_is_open() {
            self.await_ack(now);
        }
    }

    fn await_ack(&mut self, now: Duration) {
        self.ack_deadline = Some(now.saturating_add(self.options.ack_timeout()));
    }

    #[inline]
    fn write_segment(&self, segment: u32, out: &mut Datagram) {
        *out = self.headers;
        let area = out.mad.data_mut();
        let room = area.len();
        let rest = &self.data[(segment as usize - 1) * room..];
        let length = rest.len().min(room);
        area[..length].copy_from_slice(&rest[..length]);
        area[length..].fill(0);

        // Payload lengths count the class's header once in every segment.
        let class_header = RmppHeader::PAYLOAD_SIZE - room;
        let (first, last) = (segment == 1, segment == self.segments);
        let payload = match (first, last) {
            (_, true) => class_header + length,
            (true, _) => class_header * self.segments as usize + self.data.len(),
            _ => 0,
        };
        let header = RmppHeader {
            first,
            last,
            segment,
            length_or_window: payload as u32,
            ..RmppHeader::new(RmppType::DATA)
        };
        header.emit(&mut out.mad);
    }

    pub fn handle_ack(&mut self, now: Duration, ack: &RmppHeader) -> Result<(), RmppError> {
        let (segment, window) = (ack.segment, ack.length_or_window);
        if window < segment {
            return Err(RmppError::Violation(RmppStatus::WINDOW_TOO_SMALL));
        }
        if segment > self.highest_sent {
            return Err(RmppError::Violation(RmppStatus::SEGMENT_TOO_BIG));
        }
        // The last acknowledgement counts whatever its window: nothing is left to send in it.
        let outdated = window < self.window_last && segment < self.segments;
        if outdated || segment < self.acked {
            return Ok(());
        }
        let advanced = segment > self.acked;
        if advanced {
            self.acked = segment;
            self.next = self.next.max(segment + 1);
            self.retries_used = 0;
            self.repair_due = false;
        } else if window == self.window_last {
            self.repair_gap();
        }
        self.window_last = window;
        if self.window_is_open() {
            self.ack_deadline = None;
        } else if advanced {
            self.await_ack(now);
        }
        Ok(())
    }

    /// A repeated acknowledgement hints that the segment after it was lost.
    fn repair_gap(&mut self) {
        let missing = self.acked + 1;
        if self.acked > 0 && missing < self.next && self.repaired < missing {
            self.repaired = missing;
            self.repair_due = true;
        }
    }

    /// Goes back to the first unacknowledged segment. Only once [`Sender::deadline`] has passed.
    pub fn handle_timeout(&mut self, now: Duration) -> Result<(), RmppError> {
        if now >= self.total_deadline {
            return Err(RmppError::TooSlow);
        }
        if self.retries_used == self.options.retries {
            return Err(RmppError::Unacknowledged {
                segment: self.acked + 1,
                tries: self.retries_used.saturating_add(1),
            });
        }
        self.retries_used += 1;
        self.repair_due = false;
        // Behind a window that the receiver keeps shut, a repeat draws a fresh acknowledgement.
        self.next = (self.acked + 1).min(self.window_last);
        self.ack_deadline = None;
        Ok(())
    }
}
