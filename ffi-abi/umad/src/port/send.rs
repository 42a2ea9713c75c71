//! From the program to the send ring.

use std::time::Duration;

use madrigal_device::umad::Header;
use madrigal_device::{Address, Datagram};
use madrigal_gsi::rmpp::{self, SendOptions};
use madrigal_sim::is_response;
use madrigal_wire::Mad;
use nix::errno::Errno;

use super::Port;
use super::pending::{Key, mark};
use crate::system::{MILLISECOND, NEVER, Nanos, now};
use crate::{cancellation, issm};

/// The common and RMPP headers: the least that the kernel takes.
const SHORTEST: usize = 36;

/// How many datagrams may wait for room in the send ring.
const MAX_BACKLOG: usize = 1 << 20;

impl Port {
    /// Sends a MAD or a whole RMPP message, without ever waiting.
    #[inline]
    pub fn send(&mut self, header: &Header, message: &[u8]) -> Result<(), Errno> {
        let (agent, registration) = self.agents.get(header.id as i32)?;
        let has_rmpp = registration.has_rmpp();
        if message.len() < SHORTEST {
            return Err(Errno::EINVAL);
        }
        if self.is_dead {
            return Err(Errno::EIO);
        }
        if self.backlog.len() >= MAX_BACKLOG {
            return Err(Errno::ENOMEM);
        }
        let mut mad = first_packet(message);
        let is_response = is_response(&mad);
        if !is_response {
            mark(&mut mad, agent);
        }
        let awaits = !is_response && header.timeout_ms != 0;
        if has_rmpp && mad.class().has_rmpp() {
            let first = Datagram::new(header.address(), mad);
            self.send_for_rmpp_agent(header, &first, message, awaits)?;
        } else {
            self.send_packet(header, &mad, message.len(), awaits)?;
        }
        self.flush();
        self.notify();
        Ok(())
    }

    #[inline]
    fn send_packet(
        &mut self,
        header: &Header,
        mad: &Mad,
        length: usize,
        awaits: bool,
    ) -> Result<(), Errno> {
        if length > Mad::SIZE {
            return Err(Errno::EINVAL);
        }
        if awaits {
            let deadline = now() + Nanos::from(header.timeout_ms) * MILLISECOND;
            // The segments that a program cuts itself all have one TID.
            if !self.pending.insert(header, mad, deadline) && !rmpp::is_active(mad) {
                return Err(Errno::EINVAL);
            }
        }
        issm::before_sending(mad);
        self.enqueue(&header.address(), mad);
        Ok(())
    }

    fn send_for_rmpp_agent(
        &mut self,
        header: &Header,
        datagram: &Datagram,
        message: &[u8],
        awaits: bool,
    ) -> Result<(), Errno> {
        if rmpp::is_active(&datagram.mad) {
            self.start_transfer(header, datagram, message, awaits)?;
        } else {
            self.send_packet(header, &datagram.mad, message.len(), awaits)?;
        }
        if awaits {
            self.rmpp.forget_response(datagram);
        }
        // Without the thread, transfers advance only during the program's calls.
        let _ = self.start_thread();
        Ok(())
    }

    fn start_transfer(
        &mut self,
        header: &Header,
        first: &Datagram,
        message: &[u8],
        awaits: bool,
    ) -> Result<(), Errno> {
        let data_at = first.mad.class().data_offset();
        let data = message.get(data_at..).ok_or(Errno::EINVAL)?;
        if data.len() > rmpp::Limits::default().message_bytes {
            return Err(Errno::ENOMEM);
        }
        // The wait for the response starts when the whole request has arrived.
        if awaits && !self.pending.insert(header, &first.mad, NEVER) {
            return Err(Errno::EINVAL);
        }
        let options = SendOptions {
            timeout: Duration::from_millis(header.timeout_ms.into()),
            retries: header.retries,
            expects_response: awaits,
        };
        self.last_token += 1;
        let (token, request) = (self.last_token, awaits.then(|| Key::of(&first.mad)));
        self.transfers.insert(token, request);
        let now = now();
        let started = Duration::from_nanos(now);
        self.rmpp
            .send(started, token, first, data.to_vec(), options);
        self.take_rmpp_events(now);
        Ok(())
    }

    #[inline]
    pub(super) fn enqueue(&mut self, address: &Address, mad: &Mad) {
        if !(self.backlog.is_empty() && self.outgoing.push_parts(address, mad, 0)) {
            self.backlog.push_back(Datagram::new(*address, *mad));
            let _ = self.start_thread();
        }
    }

    /// Whether something waits for room in the send ring.
    #[inline]
    pub(super) fn is_congested(&self) -> bool {
        !self.backlog.is_empty() || self.rmpp.wants_transmit()
    }

    /// Shows the simulator all that fits in the ring.
    #[inline]
    pub(super) fn flush(&mut self) {
        if self.is_congested() {
            self.fill_ring();
        }
        if self.outgoing.publish()
            && let Err(cause) = cancellation::deferred(|| self.driver.transmit(true))
        {
            self.fail(cause);
        }
    }

    fn fill_ring(&mut self) {
        let mut push = |next: &mut Datagram| self.outgoing.push(next);
        while self.backlog.pop_front_if(&mut push).is_some() {}
        let now = Duration::from_nanos(now());
        while self.outgoing.has_room()
            && let Some(packet) = self.rmpp.poll_transmit(now)
        {
            let was_taken = self.outgoing.push(packet);
            debug_assert!(was_taken);
        }
    }
}

/// The start of `message`, padded with zeros.
#[inline]
fn first_packet(message: &[u8]) -> Mad {
    let mut mad = Mad::ZERO;
    match message.first_chunk() {
        Some(whole) => *mad.bytes_mut() = *whole,
        None => mad.bytes_mut()[..message.len()].copy_from_slice(message),
    }
    mad
}
