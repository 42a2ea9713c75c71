//! The half of a connected queue pair that sends requests and takes their responses.

use std::collections::VecDeque;
use std::time::Instant;

use madrigal_device::verbs::raw::{flag, opcode};
use madrigal_device::verbs::{QueuePairEvent, QueuePairState};

use super::end::End;
use super::{MAX_MESSAGE, Turn};
use crate::adapter::Resources;
use crate::adapter::requests::Send;
use crate::adapter::work::{Fault, WorkQueues};
use crate::circuit::{Corrupt, Frame, Kind, Source, Target};

#[derive(Default)]
pub struct Requester {
    /// The requests that have not completed, oldest first.
    queue: VecDeque<Send>,
    /// How many of them have been sent whole, or carried out here.
    issued: usize,
    /// How many bytes of the next have been sent.
    sent: u32,
    /// Why the next cannot be. It fails once it is the oldest.
    fault: Option<Fault>,
    /// How many of those issued are reads or atomics.
    fetches: usize,
    /// How many bytes of its result the oldest has.
    fetched: u32,
    pub psn: u32,
    /// The oldest waits for a receive at the peer.
    pub is_held: bool,
    /// An unreliable peer has stopped reading, so what does not fit is lost.
    pub is_unheard: bool,
    /// An event is due when nothing is under way.
    pub is_draining: bool,
    /// Since when nothing has moved.
    pub waiting_since: Option<Instant>,
}

impl From<Corrupt> for Fault {
    fn from(_: Corrupt) -> Fault {
        Fault::BadResponse
    }
}

fn is_fetch(send: &Send) -> bool {
    matches!(send.opcode, opcode::READ..=opcode::FETCH_ADD)
}

fn is_local(send: &Send) -> bool {
    matches!(send.opcode, opcode::INVALIDATE | opcode::BIND_WINDOW)
}

impl Requester {
    pub fn post(&mut self, send: Send) {
        self.queue.push_back(send);
    }

    fn is_under_way(&self) -> bool {
        self.issued != 0 || self.sent != 0
    }

    pub fn has_work(&self, work: &WorkQueues) -> bool {
        self.is_under_way() || !self.queue.is_empty() && work.state() == QueuePairState::ReadyToSend
    }

    /// An error is the status of the oldest request.
    pub fn advance(&mut self, end: &mut End, turn: &mut Turn<'_>) -> Result<(), Fault> {
        end.requests_out.refresh();
        if turn.work.is_reliable() {
            self.take_responses(end, turn)?;
        }
        while self.fault.is_none() && self.may_issue(turn.work) {
            match self.issue(end, turn) {
                Ok(true) => self.note_progress(turn),
                Ok(false) => break,
                Err(fault) => self.fault = Some(fault),
            }
        }
        self.end_unacknowledged(turn);
        if self.is_draining && !self.is_under_way() {
            self.is_draining = false;
            turn.work.report(QueuePairEvent::Drained, turn.resources);
        }
        self.fault.filter(|_| self.issued == 0).map_or(Ok(()), Err)
    }

    fn note_progress(&mut self, turn: &mut Turn<'_>) {
        (turn.has_moved, self.waiting_since) = (true, None);
    }

    fn may_issue(&self, work: &WorkQueues) -> bool {
        let Some(send) = self.queue.get(self.issued) else {
            return false;
        };
        let depth = work.attributes.initiator_depth.unwrap_or(0).max(1);
        let is_fenced = send.has(flag::FENCE) && self.fetches != 0;
        let is_too_deep = is_fetch(send) && self.fetches >= depth.into();
        self.sent != 0 || work.state() == QueuePairState::ReadyToSend && !is_fenced && !is_too_deep
    }

    /// Carries out the next request, or sends a piece of it. False if that has to wait.
    fn issue(&mut self, end: &mut End, turn: &mut Turn<'_>) -> Result<bool, Fault> {
        let (send, place) = (&self.queue[self.issued], &turn.work.place);
        let regions = &mut turn.resources.regions;
        if is_local(send) {
            let (binding, kind) = &send.binding;
            if send.opcode == opcode::BIND_WINDOW {
                let window = (binding.window as u32, *kind);
                regions.bind(place, window, binding.key, &binding.range)?;
            } else if !regions.invalidate(place, send.immediate) {
                return Err(Fault::WindowBind);
            }
            self.issued += 1;
            return Ok(true);
        }
        let mut frame = self.frame(send, turn.work)?;
        let left = if is_fetch(send) {
            regions.scatter(place.domain, &send.segments, 0, Source::from(&[][..]))?;
            0
        } else {
            frame.total - self.sent
        };
        let is_heard = end.reaches_peer();
        match end.requests_out.reserve(left as usize).filter(|_| is_heard) {
            Some(room) => {
                send.gather(regions, place.domain, self.sent as usize, room)?;
                frame.length = room.len() as u32;
                end.requests_out.commit(&frame);
                self.is_unheard = false;
                turn.has_news = true;
                turn.is_one_sided |= is_fetch(send) || send.opcode == opcode::WRITE;
            }
            None => {
                // A wrong key is found even if nothing can be sent.
                send.gather(regions, place.domain, 0, Target::from(&mut [][..]))?;
                if turn.work.is_reliable() || is_heard && !self.is_unheard {
                    return Ok(false);
                }
                frame.length = left;
            }
        }
        self.sent += frame.length;
        if frame.length == left {
            self.fetches += usize::from(is_fetch(send));
            (self.issued, self.sent, self.psn) = (self.issued + 1, 0, frame.next_psn());
        }
        Ok(true)
    }

    fn frame(&self, send: &Send, work: &WorkQueues) -> Result<Frame, Fault> {
        let is_atomic = is_fetch(send) && send.opcode != opcode::READ;
        let total = send.length();
        if total > MAX_MESSAGE.into() || is_atomic && total != 8 {
            return Err(Fault::Length);
        }
        Ok(Frame {
            kind: send.opcode,
            length: 0,
            offset: self.sent,
            total: total as u32,
            psn: self.psn,
            mtu: work.attributes.path_mtu.unwrap_or(0),
            immediate: send.immediate,
            key: send.remote.key,
            address: send.remote.address,
            compare_or_add: send.remote.compare_or_add,
            swap: send.remote.swap,
            is_solicited: send.has(flag::SOLICITED).into(),
            rnr_retries: work.attributes.rnr_retries.unwrap_or(0).into(),
        })
    }

    fn take_responses(&mut self, end: &mut End, turn: &mut Turn<'_>) -> Result<(), Fault> {
        let responses = &mut end.responses_in;
        responses.refresh()?;
        turn.has_news |= responses.is_crowded();
        while let Some((frame, bytes)) = responses.peek()? {
            self.take_response(&frame, bytes, turn)?;
            responses.release(&frame);
            self.note_progress(turn);
            self.end_unacknowledged(turn);
        }
        Ok(())
    }

    fn take_response(
        &mut self,
        frame: &Frame,
        bytes: Source<'_>,
        turn: &mut Turn<'_>,
    ) -> Result<(), Fault> {
        let oldest = self.queue.front().filter(|_| self.is_under_way());
        let oldest = oldest.ok_or(Fault::BadResponse)?;
        self.is_held = frame.kind == Kind::NOT_READY;
        let is_done = match frame.kind {
            Kind::NOT_READY => false,
            Kind::NAK => return Err(remote_fault(frame.immediate)),
            Kind::ACK if self.issued != 0 && !is_fetch(oldest) => true,
            Kind::DATA
                if is_fetch(oldest)
                    && frame.offset == self.fetched
                    && frame.end() <= oldest.length() =>
            {
                let (regions, domain) = (&turn.resources.regions, turn.work.place.domain);
                regions.scatter(domain, &oldest.segments, self.fetched as usize, bytes)?;
                self.fetched += frame.length;
                frame.end() == oldest.length()
            }
            _ => return Err(Fault::BadResponse),
        };
        if is_done {
            self.end_oldest(None, turn.work, turn.resources);
        }
        Ok(())
    }

    /// Completes the oldest requests, for as long as they need no response.
    fn end_unacknowledged(&mut self, turn: &mut Turn<'_>) {
        while self.issued != 0 && (!turn.work.is_reliable() || is_local(&self.queue[0])) {
            self.end_oldest(None, turn.work, turn.resources);
        }
    }

    /// False if there is none.
    pub fn end_oldest(
        &mut self,
        fault: Option<Fault>,
        work: &mut WorkQueues,
        resources: &mut Resources,
    ) -> bool {
        let Some(send) = self.queue.pop_front() else {
            return false;
        };
        if self.issued != 0 {
            self.issued -= 1;
            self.fetches -= usize::from(is_fetch(&send));
        }
        self.fetched = 0;
        work.end_send(&send, fault, resources);
        true
    }

    pub fn flush(&mut self, work: &mut WorkQueues, resources: &mut Resources) {
        while self.end_oldest(Some(Fault::Flushed), work, resources) {}
        (self.sent, self.fault) = (0, None);
    }
}

/// The status that a NAK names, if a responder can cause it.
fn remote_fault(code: u32) -> Fault {
    let possible = [
        Fault::RemoteInvalidRequest,
        Fault::RemoteAccess,
        Fault::RemoteOperation,
        Fault::RetriesExceeded,
        Fault::RnrRetriesExceeded,
    ];
    let named = possible.into_iter().find(|fault| *fault as u32 == code);
    named.unwrap_or(Fault::BadResponse)
}
