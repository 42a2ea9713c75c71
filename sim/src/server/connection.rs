//! One client's rings, and what does not fit in them yet.

use std::collections::VecDeque;
use std::time::Duration;

use madrigal_device::ring::{self, Channel, Watch};
use madrigal_device::{Datagram, DeviceError};
use madrigal_gsi::rmpp;
use madrigal_wire::{Class, Mad, Method};

use super::Clock;
use super::circuits::Circuits;
use crate::Statistics;
use crate::fabric::{ClientId, Fabric, is_response};

/// The most datagrams that one client has served before the next has its turn.
pub(super) const TURN: usize = 64;
/// Answers are shown this many at a time, so that the client works while more are made.
const BATCH: usize = 16;

// Three limits on a client's backlog. The first is lowest so that other people's requests
// cannot stop a client from sending its answers to them.
/// Past this, unsolicited MADs are dropped.
const UNSOLICITED_LIMIT: usize = 16 << 10;
/// Past this, with what waits in the fabric, the client's own ring is left unread.
const PAUSE_LIMIT: usize = 32 << 10;
/// Past this, responses are dropped too.
const RESPONSE_LIMIT: usize = 64 << 10;

/// Requests that are answered in place, and only then copied to the ring together. Copying a MAD
/// just after changing it would stall the processor until the stores are done.
#[derive(Default)]
pub(super) struct Batch {
    datagrams: [Datagram; BATCH],
    /// Which MADs are known to have a zero second half.
    are_half: [bool; BATCH],
}

/// The simulator's end of a port that a client opened.
pub(super) struct Connection {
    pub client: ClientId,
    /// Its number, if the client is a queue pair of its own.
    pub pair: Option<u32>,
    rings: Channel,
    pub watch: Watch,
    backlog: VecDeque<Datagram>,
    malformed: u64,
    /// The client has been asked to ring its doorbell.
    armed: bool,
    /// When it last made progress. `None` while it is not polled.
    pub active_at: Option<Duration>,
}

impl Connection {
    pub fn new(client: ClientId, rings: Channel) -> Connection {
        let watch = rings.receive.watch();
        Connection {
            client,
            pair: None,
            rings,
            watch,
            backlog: VecDeque::new(),
            malformed: 0,
            armed: false,
            active_at: None,
        }
    }

    /// Gives the client one turn, and says whether anything moved.
    #[inline]
    pub fn serve(
        &mut self,
        fabric: &mut Fabric,
        circuits: &mut Circuits,
        clock: Clock,
        batch: &mut Batch,
    ) -> Result<bool, DeviceError> {
        let flushed = self.has_backlog() && self.flush();
        let waiting = if self.is_paused(fabric) {
            0
        } else {
            self.rings.receive.refresh()?
        };
        if waiting == 0 {
            return Ok(flushed);
        }
        // Any of these may read a counter.
        circuits.count(fabric);
        // Read after the ring, or a request could be dated before it was sent.
        if fabric.is_timed() {
            fabric.advance(clock.read(fabric));
        }
        for served in (0..TURN).step_by(BATCH) {
            let left = waiting.saturating_sub(served);
            self.rings.send.expect_pushes(left, batch.are_half[0]);
            let (answered, is_over) = self.answer_batch(fabric, batch);
            self.deliver_batch(batch, answered, &mut fabric.statistics);
            self.publish();
            if is_over {
                break;
            }
        }
        self.rings.receive.release();
        let malformed = self.rings.receive.malformed();
        fabric.statistics.malformed +=
            malformed - std::mem::replace(&mut self.malformed, malformed);
        Ok(true)
    }

    /// Sends a batch into the fabric, and gathers on `batch` what comes straight back. Tells how
    /// many those are, and whether the turn is over.
    #[inline(never)]
    fn answer_batch(&mut self, fabric: &mut Fabric, batch: &mut Batch) -> (usize, bool) {
        let mut answered = 0;
        for _ in 0..BATCH {
            let (datagram, is_half) = (
                &mut batch.datagrams[answered],
                &mut batch.are_half[answered],
            );
            if !self.rings.receive.pop_over(datagram, is_half) {
                return (answered, true);
            }
            *is_half = false;
            let is_returned = match self.pair {
                None => fabric.send(self.client, datagram),
                Some(qp) => fabric.send_from_pair(self.client, qp, datagram),
            };
            if is_returned {
                answered += 1;
            } else if is_search(&datagram.mad) {
                return (answered, true);
            }
        }
        (answered, false)
    }

    #[inline(never)]
    fn deliver_batch(&mut self, batch: &mut Batch, count: usize, statistics: &mut Statistics) {
        let fitting = if self.has_backlog() {
            0
        } else {
            self.rings.send.room_for(count)
        };
        let (now, later) = batch.datagrams[..count].split_at(fitting);
        for (Datagram { mad, address, .. }, is_half) in now.iter().zip(&mut batch.are_half) {
            *is_half = ring::is_half(mad);
            let is_sent = (self.rings.send).push_with_tid(address, mad, *is_half, mad.tid(), 0);
            debug_assert!(is_sent);
        }
        statistics.delivered += fitting as u64;
        later.iter().for_each(|it| self.hold(it, statistics));
    }

    /// Queues a datagram for the client. [`Connection::publish`] must follow.
    #[inline(always)]
    pub fn deliver(&mut self, datagram: &Datagram, statistics: &mut Statistics) {
        if self.has_backlog() || !self.rings.send.push(datagram) {
            return self.hold(datagram, statistics);
        }
        statistics.delivered += 1;
        if self.rings.send.unpublished() >= BATCH {
            self.publish();
        }
    }

    #[cold]
    fn hold(&mut self, datagram: &Datagram, statistics: &mut Statistics) {
        let limit = if is_response(&datagram.mad) {
            RESPONSE_LIMIT
        } else {
            UNSOLICITED_LIMIT
        };
        if self.backlog.len() < limit {
            self.backlog.push_back(*datagram);
            statistics.delivered += 1;
        } else {
            statistics.unread += 1;
        }
    }

    #[cold]
    fn flush(&mut self) -> bool {
        let room = self.rings.send.room();
        let fitting = self.backlog.iter().take(room);
        let moved = fitting
            .take_while(|datagram| self.rings.send.push(datagram))
            .count();
        self.backlog.drain(..moved);
        if self.backlog.is_empty() {
            self.backlog = VecDeque::new();
        }
        self.publish();
        moved != 0
    }

    #[inline]
    pub fn publish(&mut self) {
        if self.rings.send.publish() {
            self.rings.doorbell.ring();
        }
    }

    /// Whether it waits for room in its ring, of which no doorbell tells.
    #[inline]
    pub fn has_backlog(&self) -> bool {
        !self.backlog.is_empty()
    }

    #[inline]
    fn is_paused(&self, fabric: &Fabric) -> bool {
        self.backlog.len() + fabric.waiting(self.client) >= PAUSE_LIMIT
    }

    /// Whether a turn now would take something from it.
    #[inline]
    pub fn is_ready(&mut self, fabric: &Fabric) -> bool {
        // The client can overwrite the word that the watch reads, so the ring itself is asked.
        !matches!(self.rings.receive.refresh(), Ok(0)) && !self.is_paused(fabric)
    }

    /// Asks for the doorbell. False if there is work already.
    pub fn arm(&mut self, fabric: &Fabric) -> bool {
        self.armed = true;
        let _ = self.watch.arm();
        !self.is_ready(fabric)
    }

    /// Spares the client its system call.
    pub fn disarm(&mut self) {
        if std::mem::take(&mut self.armed) {
            self.watch.disarm();
        }
    }

    /// Whether its doorbell is all that needs watching.
    pub fn can_sleep(&self, fabric: &Fabric) -> bool {
        !self.has_backlog() && !self.is_paused(fabric)
    }
}

/// Whether `mad` can make the subnet administrator look at every port, which is a whole turn's work.
fn is_search(mad: &Mad) -> bool {
    mad.class() == Class::SUBNET_ADMIN
        && matches!(mad.method(), Method::GET | Method::GET_TABLE)
        && !rmpp::is_active(mad)
}
