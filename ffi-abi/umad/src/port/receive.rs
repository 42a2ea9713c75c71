//! From the receive ring and the timers to the queue that the program reads.

use std::time::Duration;

use madrigal_device::Datagram;
use madrigal_device::umad::Header;
use madrigal_gsi::rmpp::{self, Event};
use madrigal_sim::is_response;
use madrigal_wire::Mad;
use nix::errno::Errno;

use super::pending::{Key, requester};
use super::{Message, Port};
use crate::system::{NEVER, Nanos};

/// As in the kernel, unsolicited MADs are dropped while this many messages are unread.
const MAX_UNREAD: usize = 200_000;

impl Port {
    /// Shows `reader` the next message, which stays queued if that fails.
    #[inline]
    pub fn read<T>(
        &mut self,
        reader: impl FnOnce(&Message) -> Result<T, Errno>,
    ) -> Result<T, Errno> {
        let result = reader(self.ready.front().ok_or(Errno::EWOULDBLOCK)?)?;
        self.ready.remove_first();
        self.notify();
        Ok(result)
    }

    /// Does all that can be done without waiting. Arrivals go before timers, so that a
    /// response is not lost because the program was slow to ask for it.
    pub(super) fn pump(&mut self, now: Nanos) {
        match self.incoming.refresh() {
            Ok(0) => {}
            Ok(_) => self.drain_ring(now),
            Err(cause) => self.fail(cause),
        }
        if !self.rmpp.is_idle() {
            self.rmpp.handle_timeout(Duration::from_nanos(now));
            self.take_rmpp_events(now);
        }
        if self.pending.earliest <= now {
            for key in self.pending.due(now) {
                self.expire(key, now);
            }
        }
        self.flush();
        self.notify();
    }

    fn drain_ring(&mut self, now: Nanos) {
        let mut datagram = Datagram::default();
        while self.incoming.pop(&mut datagram) {
            if rmpp::is_active(&datagram.mad) {
                self.take_rmpp_packet(&datagram, now);
            } else {
                self.deliver(&datagram, Mad::SIZE, Vec::new());
            }
        }
        self.incoming.release();
    }

    /// Queues a whole message for the agent that awaits or asked for it, if there is one.
    #[inline]
    fn deliver(&mut self, first: &Datagram, used: usize, rest: Vec<u8>) {
        let agent = if is_response(&first.mad) {
            let key = Key::of(&first.mad);
            if !self.transfers.is_empty() {
                // A peer may answer before it has the whole request.
                self.transfers
                    .retain(|&token, request| *request != Some(key) || !self.rmpp.cancel(token));
            }
            self.pending.remove(key).map(|_| requester(&first.mad))
        } else {
            let has_room = self.ready.len() < MAX_UNREAD;
            let listener = self.agents.listener(&first.mad);
            listener.filter(|_| has_room).map(|(agent, _)| agent)
        };
        if let Some(agent) = agent {
            self.queue(agent, first, used, rest);
        }
    }

    #[inline]
    fn queue(&mut self, agent: u8, first: &Datagram, used: usize, rest: Vec<u8>) {
        let mut header = Header::new(agent.into(), &first.address, 0);
        // The kernel does not report the sender's Q_Key.
        header.peer.qkey.set(0);
        self.ready.push(header, &first.mad, used, rest);
    }

    fn take_rmpp_packet(&mut self, packet: &Datagram, now: Nanos) {
        let (now, key) = (Duration::from_nanos(now), Key::of(&packet.mad));
        if self.rmpp.knows(now, packet) {
            return self.rmpp.handle_datagram(now, packet);
        }
        let is_response = is_response(&packet.mad);
        let agent = if is_response {
            self.agents.get(requester(&packet.mad).into()).ok()
        } else {
            self.agents.listener(&packet.mad)
        };
        match agent.filter(|_| self.ready.len() < MAX_UNREAD) {
            Some((agent, registration)) if !registration.has_rmpp() => {
                if is_response {
                    self.pending.remove(key);
                }
                self.queue(agent, packet, Mad::SIZE, Vec::new());
            }
            Some(_) if !is_response || self.pending.get_mut(key).is_some() => {
                self.rmpp.handle_datagram(now, packet);
            }
            _ => self.rmpp.refuse(packet),
        }
    }

    pub(super) fn take_rmpp_events(&mut self, now: Nanos) {
        while let Some(event) = self.rmpp.poll_event() {
            match event {
                Event::Received { first, data } => {
                    self.deliver(&first, first.mad.class().data_offset(), data);
                }
                Event::Sent { token } => {
                    if let Some(key) = self.transfers.remove(&token).flatten()
                        && let Some(timeout) = self.pending.get_mut(key).map(|sent| sent.timeout())
                    {
                        self.pending.reschedule(key, now + timeout);
                    }
                }
                Event::SendFailed { token, .. } => {
                    if let Some(key) = self.transfers.remove(&token).flatten() {
                        self.give_up(key);
                    }
                }
                // The request's own timer deals with a response that broke off.
                Event::ReceiveFailed { .. } => {}
            }
        }
    }

    /// Sends a request again, or gives up on it.
    fn expire(&mut self, key: Key, now: Nanos) {
        let Some(request) = self.pending.get_mut(key) else {
            return;
        };
        let datagram = Datagram::new(request.header.address(), request.mad);
        let deadline = now + request.timeout();
        if self.rmpp.response_heard(&datagram).is_none() {
            let Some(retries_left) = request.retries_left.checked_sub(1) else {
                return self.give_up(key);
            };
            request.retries_left = retries_left;
            // The peer has acknowledged a multi-packet request, so that is only waited for.
            if !rmpp::is_active(&datagram.mad) {
                self.rmpp.forget_response(&datagram);
                self.enqueue(&datagram.address, &datagram.mad);
            }
        }
        self.pending.reschedule(key, deadline);
    }

    /// Hands a request back as the kernel does: its own header, and the MAD's common header.
    fn give_up(&mut self, key: Key) {
        if let Some(request) = self.pending.remove(key) {
            let mut header = request.header;
            header.status = Errno::ETIMEDOUT as u32;
            self.ready
                .push(header, &request.mad, Mad::HEADER_SIZE, Vec::new());
        }
    }

    /// When [`Port::pump`] next has work, if nothing arrives.
    pub(super) fn next_timer(&self) -> Nanos {
        let due = self.rmpp.deadline();
        let transfers = due.and_then(|due| due.as_nanos().try_into().ok());
        self.pending.earliest.min(transfers.unwrap_or(NEVER))
    }
}
