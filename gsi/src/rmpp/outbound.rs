//! All the messages that a port is sending, and whose turn it is.

use std::collections::VecDeque;
use std::time::Duration;

use madrigal_device::Datagram;
use madrigal_wire::RmppStatus;

use super::key::{Key, Packet};
use super::linger::Lingering;
use super::outbox::Outbox;
use super::sender::{MAX_MESSAGE_BYTES, Sender};
use super::table::Table;
use super::{Event, Limits, RmppError};

/// How many segments a sender may send before the next has its turn.
const BURST: u32 = 64;

#[derive(Debug)]
pub(super) struct Outbound {
    limits: Limits,
    open: Table<Sender>,
    /// Senders that may have something to send, in turn.
    ready: VecDeque<Key>,
    sent_this_turn: u32,
    /// The segment counts of acknowledged requests that expect a response.
    turned_around: Lingering<u32>,
    /// No open transfer's deadline is earlier.
    wake_at: Duration,
}

impl Outbound {
    pub fn new(limits: Limits) -> Outbound {
        Outbound {
            limits,
            open: Table::new(),
            ready: VecDeque::new(),
            sent_this_turn: 0,
            turned_around: Lingering::new(&limits),
            wake_at: Duration::MAX,
        }
    }

    #[inline]
    pub fn deadline(&self) -> Option<Duration> {
        (!self.open.is_empty()).then_some(self.wake_at)
    }

    #[inline]
    pub fn has_segments(&self) -> bool {
        !self.ready.is_empty()
    }

    pub fn is_open(&self, key: &Key) -> bool {
        self.open.get(key).is_some()
    }

    pub fn knows(&self, now: Duration, key: &Key) -> bool {
        self.is_open(key) || self.turned_around.get(now, key).is_some()
    }

    /// Whether a message of `length` bytes with these `headers` can be opened.
    pub fn admit(&self, key: &Key, headers: &Datagram, length: usize) -> Result<(), RmppError> {
        let class = headers.mad.class();
        let most_bytes = self.limits.message_bytes.min(MAX_MESSAGE_BYTES);
        if !class.has_rmpp() {
            Err(RmppError::UnsupportedClass(class))
        } else if length > most_bytes {
            Err(RmppError::TooLarge { limit: most_bytes })
        } else if self.is_open(key) {
            Err(RmppError::Duplicate)
        } else if self.open.len() >= self.limits.transfers {
            let limit = self.limits.transfers;
            Err(RmppError::TooManyTransfers { limit })
        } else {
            Ok(())
        }
    }

    pub fn open(&mut self, key: Key, sender: Sender) {
        if self.open.is_empty() {
            self.wake_at = Duration::MAX;
        }
        self.open.insert(key, sender);
        self.schedule(&key);
    }

    /// Brings the queue and the timer up to date with a sender that has changed.
    fn schedule(&mut self, key: &Key) {
        if let Some(sender) = self.open.get_mut(key) {
            self.wake_at = self.wake_at.min(sender.deadline());
            if sender.can_send() && !sender.queued {
                sender.queued = true;
                self.ready.push_back(*key);
            }
        }
    }

    /// Builds the next segment in `out`, if there is one.
    #[inline]
    pub fn transmit(&mut self, now: Duration, out: &mut Datagram) -> bool {
        while let Some(sender) = self.ready.front().and_then(|key| self.open.get_mut(key)) {
            let sends = sender.can_send();
            if sends {
                sender.transmit(now, out);
                self.sent_this_turn += 1;
            }
            if !sender.can_send() {
                sender.queued = false;
                self.wake_at = self.wake_at.min(sender.deadline());
                self.ready.pop_front();
                self.sent_this_turn = 0;
            } else if self.sent_this_turn >= BURST {
                self.ready.rotate_left(1);
                self.sent_this_turn = 0;
            }
            if sends {
                return true;
            }
        }
        false
    }

    pub fn handle_ack(&mut self, ack: &Packet, outbox: &mut Outbox) {
        let (now, key, header) = (ack.now, ack.key, ack.header);
        if let Some(sender) = self.open.get_mut(key) {
            match sender.handle_ack(now, header) {
                Err(error) => return self.fail(key, error, outbox),
                Ok(()) if sender.is_acknowledged() => self.finish(now, key, outbox),
                Ok(()) => return self.schedule(key),
            }
        }
        // In a double-sided transfer, an ACK of segment 0 invites the response (the turn-around).
        // It may be lost, so it follows every ACK of the request's last segment.
        if self.turned_around.get(now, key) == Some(&header.segment) {
            outbox.ack_repeat(ack.datagram, 0, 1);
        }
    }

    /// A response proves that the request arrived, even if its last acknowledgement was lost.
    pub fn handle_response(&mut self, now: Duration, key: &Key, outbox: &mut Outbox) {
        if self.open.get(key).is_some_and(Sender::has_sent_all) {
            self.finish(now, key, outbox);
        }
    }

    fn close(&mut self, key: &Key) -> Option<Sender> {
        let sender = self.open.remove(key)?;
        if sender.queued {
            self.ready.retain(|queued| queued != key);
        }
        Some(sender)
    }

    fn finish(&mut self, now: Duration, key: &Key, outbox: &mut Outbox) {
        let Some(sender) = self.close(key) else {
            return;
        };
        if sender.options.expects_response && key.started_here {
            self.turned_around.insert(now, *key, sender.segments);
        }
        let token = sender.token;
        outbox.events.push_back(Event::Sent { token });
    }

    /// Ends the transfer, if it is open.
    pub fn fail(&mut self, key: &Key, error: RmppError, outbox: &mut Outbox) {
        let Some(sender) = self.close(key) else {
            return;
        };
        if let Some(status) = error.status_for_peer() {
            outbox.give_up(&sender.headers, status);
        }
        let token = sender.token;
        outbox.events.push_back(Event::SendFailed { token, error });
    }

    pub fn cancel(&mut self, token: u64, outbox: &mut Outbox) -> bool {
        let keys = self.open.select(|sender| sender.token == token);
        for key in &keys {
            // A receiver that may have everything may be answering: an ABORT would end that too.
            if let Some(sender) = self.close(key)
                && sender.has_begun()
                && !sender.has_sent_all()
            {
                outbox.give_up(&sender.headers, RmppStatus::UNSPECIFIED);
            }
        }
        !keys.is_empty()
    }

    pub fn handle_timeout(&mut self, now: Duration, outbox: &mut Outbox) {
        if self.deadline().is_none_or(|at| now < at) {
            return;
        }
        for key in self.open.select(|sender| sender.deadline() <= now) {
            match self.open.get_mut(&key).map(|s| s.handle_timeout(now)) {
                Some(Err(error)) => self.fail(&key, error, outbox),
                _ => self.schedule(&key),
            }
        }
        let deadlines = self.open.values().map(Sender::deadline);
        self.wake_at = deadlines.min().unwrap_or(Duration::MAX);
    }
}
