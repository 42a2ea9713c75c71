//! All the messages that a port is receiving, or has lately received.

use std::time::Duration;

use madrigal_device::Datagram;
use madrigal_wire::{RmppHeader, RmppStatus};

use super::key::{Key, Packet};
use super::linger::Lingering;
use super::outbox::Outbox;
use super::receiver::{Receiver, fingerprint};
use super::table::Table;
use super::{Event, Limits, RmppError};

#[derive(Debug)]
struct Ended {
    /// Of the first segment.
    fingerprint: u64,
    outcome: Outcome,
    /// The window that the requester opened for a multi-packet response.
    response_window: u32,
}

#[derive(Clone, Copy, Debug)]
enum Outcome {
    /// With its last segment, and the end of the window that was open then.
    Delivered {
        last: u32,
        window: u32,
    },
    Refused(RmppStatus),
}

#[derive(Debug)]
pub(super) struct Inbound {
    limits: Limits,
    open: Table<Receiver>,
    ended: Lingering<Ended>,
    buffered_bytes: usize,
    /// No open transfer's deadline is earlier.
    wake_at: Duration,
}

impl Inbound {
    pub fn new(limits: Limits) -> Inbound {
        Inbound {
            limits,
            open: Table::new(),
            ended: Lingering::new(&limits),
            buffered_bytes: 0,
            wake_at: Duration::MAX,
        }
    }

    #[inline]
    pub fn deadline(&self) -> Option<Duration> {
        (!self.open.is_empty()).then_some(self.wake_at)
    }

    /// When the sender of an open transfer was last heard.
    #[inline]
    pub fn heard(&self, key: &Key) -> Option<Duration> {
        Some(self.open.get(key)?.heard)
    }

    /// The ended transfer that `datagram` is a late packet of.
    fn repeated(&self, now: Duration, key: &Key, datagram: &Datagram) -> Option<&Ended> {
        let ended = self.ended.get(now, key)?;
        let is_new = RmppHeader::parse(&datagram.mad).first
            && fingerprint(&datagram.mad) != ended.fingerprint;
        (!is_new).then_some(ended)
    }

    #[inline]
    pub fn knows(&self, now: Duration, key: &Key, datagram: &Datagram) -> bool {
        self.open.get(key).is_some() || self.repeated(now, key, datagram).is_some()
    }

    pub fn response_window(&self, now: Duration, key: &Key) -> u32 {
        self.ended.get(now, key).map_or(1, |e| e.response_window)
    }

    pub fn set_response_window(&mut self, now: Duration, key: &Key, window: u32) {
        if let Some(ended) = self.ended.get_mut(now, key) {
            ended.response_window = window;
        }
    }

    #[inline]
    pub fn handle_segment(&mut self, packet: &Packet, outbox: &mut Outbox) {
        let &Packet { now, key, .. } = packet;
        let Some(receiver) = self.open.get_mut(key) else {
            return self.handle_unopened(packet, outbox);
        };
        let before = receiver.data.len();
        let result = receiver.handle_segment(packet, &self.limits, outbox);
        self.buffered_bytes += receiver.data.len() - before;
        let limit = self.limits.buffered_bytes;
        match result {
            Err(error) => self.fail(now, key, error, outbox),
            Ok(()) if receiver.is_complete() => self.deliver(now, key, outbox),
            Ok(()) if self.buffered_bytes > limit => {
                self.fail(now, key, RmppError::BuffersFull { limit }, outbox);
            }
            Ok(()) => {}
        }
    }

    #[inline(never)]
    fn handle_unopened(&mut self, packet: &Packet, outbox: &mut Outbox) {
        let (now, key, datagram) = (packet.now, packet.key, packet.datagram);
        match self.repeated(now, key, datagram).map(|ended| ended.outcome) {
            Some(Outcome::Delivered { last, window }) => outbox.ack_repeat(datagram, last, window),
            _ if !packet.header.first => {}
            Some(Outcome::Refused(status)) => outbox.refuse(datagram, status),
            None => match self.open_transfer(packet) {
                Ok(()) => self.handle_segment(packet, outbox),
                Err(error) => self.report_failure(now, key, datagram, error, outbox),
            },
        }
    }

    fn open_transfer(&mut self, first: &Packet) -> Result<(), RmppError> {
        let limit = self.limits.transfers;
        if self.open.len() >= limit && !first.header.last {
            return Err(RmppError::TooManyTransfers { limit });
        }
        let receiver = Receiver::new(first.now, first.datagram, &self.limits)?;
        let deadline = receiver.deadline(&self.limits);
        self.wake_at = self.deadline().map_or(deadline, |at| at.min(deadline));
        self.open.insert(*first.key, receiver);
        Ok(())
    }

    /// Takes a segment that breaks the protocol: it ends its transfer, or is refused if it has none.
    pub fn reject(&mut self, packet: &Packet, status: RmppStatus, outbox: &mut Outbox) {
        let (now, key, segment) = (packet.now, packet.key, packet.datagram);
        let error = RmppError::Violation(status);
        if self.open.get(key).is_some() {
            self.fail(now, key, error, outbox);
        } else if self.ended.get(now, key).is_some() {
            outbox.refuse(segment, status);
        } else {
            self.report_failure(now, key, segment, error, outbox);
        }
    }

    fn close(&mut self, key: &Key) -> Option<Receiver> {
        let receiver = self.open.remove(key)?;
        self.buffered_bytes -= receiver.data.len();
        Some(receiver)
    }

    fn remember(&mut self, now: Duration, key: &Key, first: &Datagram, outcome: Outcome) {
        let ended = Ended {
            fingerprint: fingerprint(&first.mad),
            outcome,
            response_window: 1,
        };
        self.ended.insert(now, *key, ended);
    }

    fn deliver(&mut self, now: Duration, key: &Key, outbox: &mut Outbox) {
        let Some(receiver) = self.close(key) else {
            return;
        };
        let (last, window) = (receiver.contiguous, receiver.window_last);
        let (mut first, data) = (receiver.first, receiver.data);
        self.remember(now, key, &first, Outcome::Delivered { last, window });
        first.mad.set_status(receiver.status);
        outbox.events.push_back(Event::Received { first, data });
    }

    /// Ends the transfer, if it is open.
    pub fn fail(&mut self, now: Duration, key: &Key, error: RmppError, outbox: &mut Outbox) {
        if let Some(receiver) = self.close(key) {
            self.report_failure(now, key, &receiver.first, error, outbox);
        }
    }

    fn report_failure(
        &mut self,
        now: Duration,
        key: &Key,
        first: &Datagram,
        error: RmppError,
        outbox: &mut Outbox,
    ) {
        let status = error.status_for_peer();
        if let Some(status) = status {
            outbox.refuse(first, status);
        }
        let outcome = Outcome::Refused(status.unwrap_or(RmppStatus::UNSPECIFIED));
        self.remember(now, key, first, outcome);
        let first = *first;
        outbox
            .events
            .push_back(Event::ReceiveFailed { first, error });
    }

    /// Aborts the transfer if it is open, and forgets it. Tells whether it was open.
    pub fn discard(&mut self, key: &Key, outbox: &mut Outbox) -> bool {
        self.ended.remove(key);
        self.close(key)
            .map(|receiver| outbox.refuse(&receiver.first, RmppStatus::UNSPECIFIED))
            .is_some()
    }

    pub fn handle_timeout(&mut self, now: Duration, outbox: &mut Outbox) {
        if self.deadline().is_none_or(|at| now < at) {
            return;
        }
        let limits = self.limits;
        for key in self.open.select(|r| r.deadline(&limits) <= now) {
            if let Some(receiver) = self.open.get(&key) {
                self.fail(now, &key, receiver.timeout_error(now), outbox);
            }
        }
        let deadlines = self.open.values().map(|r| r.deadline(&limits));
        self.wake_at = deadlines.min().unwrap_or(Duration::MAX);
    }
}
