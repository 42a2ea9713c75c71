//! A queue pair's end of its circuit.

use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::fence;

use madrigal_device::poll::readable;
use madrigal_device::ring::Doorbell;
use madrigal_device::verbs::VerbsError;
use madrigal_device::verbs::backend::Result;

use crate::adapter::engine::Alarm;
use crate::circuit::{Attention, Circuit, Reader, Side, Stream, Writer};

pub struct End {
    pub requests_out: Writer,
    pub responses_in: Reader,
    pub requests_in: Reader,
    pub responses_out: Writer,
    circuit: Arc<Circuit>,
    own: Side,
    peer: Side,
    doorbell: Doorbell,
    alarm: Arc<Alarm>,
    is_hung_up: bool,
}

impl End {
    pub fn new(
        number: u32,
        [own, peer]: [Side; 2],
        [memory, doorbell]: [OwnedFd; 2],
        alarm: &Arc<Alarm>,
    ) -> Result<End> {
        let circuit = Arc::new(Circuit::map(&memory)?);
        let end = End {
            requests_out: Writer::new(&circuit, own, Stream::Requests),
            responses_in: Reader::new(&circuit, peer, Stream::Responses),
            requests_in: Reader::new(&circuit, peer, Stream::Requests),
            responses_out: Writer::new(&circuit, own, Stream::Responses),
            circuit,
            own,
            peer,
            doorbell: doorbell.into(),
            alarm: Arc::clone(alarm),
            is_hung_up: false,
        };
        if !end.is_loopback() {
            let watched = alarm.epoll.add(&end.doorbell, readable(number.into()));
            watched.map_err(VerbsError::os("watch a doorbell"))?;
            // The peer may have been trying to send.
            end.doorbell.ring();
        }
        Ok(end)
    }

    pub fn is_loopback(&self) -> bool {
        self.own == self.peer
    }

    /// Whether the fabric carries its packets.
    pub fn is_open(&self) -> bool {
        self.circuit.words(self.own).is_open.load(Acquire) != 0
    }

    fn has_peer_left(&self) -> bool {
        self.circuit.words(self.peer).has_left.load(Acquire) != 0
    }

    /// Whether a request would be heard.
    pub fn reaches_peer(&self) -> bool {
        self.is_open() && !self.is_hung_up && !self.has_peer_left()
    }

    /// Whether the peer's process has ended while it was connected.
    pub fn has_peer_died(&self) -> bool {
        self.is_hung_up && !self.has_peer_left()
    }

    pub fn attend(&self, attention: Attention) {
        let word = &self.circuit.words(self.own).attention;
        if word.load(Relaxed) != attention as u32 {
            word.store(attention as u32, Relaxed);
        }
    }

    /// Wakes the peer, unless it will look by itself. A program that polls may not be doing so
    /// when something `is_one_sided`, since it expects no completion of that.
    pub fn notify(&self, is_one_sided: bool) {
        fence(SeqCst);
        let word = &self.circuit.words(self.peer).attention;
        let attention = word.load(Relaxed);
        let is_wanted = attention == Attention::Asleep as u32
            || attention == Attention::Polled as u32 && is_one_sided;
        if is_wanted && !self.is_loopback() {
            word.store(Attention::Awake as u32, Relaxed);
            self.doorbell.ring();
        }
    }

    pub fn answer_doorbell(&mut self) {
        if !self.doorbell.clear() {
            self.is_hung_up = true;
            let _ = self.alarm.epoll.delete(&self.doorbell);
        }
    }
}

impl Drop for End {
    fn drop(&mut self) {
        self.circuit.words(self.own).has_left.store(1, Release);
        // Closing is not enough: a child between fork and exec may hold the doorbell.
        let _ = self.alarm.epoll.delete(&self.doorbell);
        self.notify(false);
    }
}
