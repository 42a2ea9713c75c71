//! The half of a connected queue pair that carries out its peer's requests.

use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use madrigal_device::verbs::raw::{WorkCompletion, opcode};
use madrigal_device::verbs::{Access, QueuePairEvent, QueuePairState};

use super::end::End;
use super::{MAX_MESSAGE, Turn};
use crate::adapter::Resources;
use crate::adapter::requests::{Receive, total_length};
use crate::adapter::work::{Fault, WorkQueues};
use crate::circuit::{Corrupt, Frame, Kind, Source, Span, Writer};

/// This many RNR retries mean for ever.
const ENDLESS: u32 = 7;

#[derive(Default)]
pub struct Responder {
    pub psn: u32,
    /// How many bytes of the present message have been stored, or of a read been sent.
    done: u32,
    /// The receive that the message goes to.
    receive: Option<Receive>,
    shortage: Option<Shortage>,
    /// The peer has been told to give up, so its other requests are not carried out.
    is_deaf: bool,
    has_heard: bool,
}

/// A request that waits for a receive.
struct Shortage {
    retries: u32,
    since: Option<Instant>,
    is_over: bool,
}

/// The queue pair must go to Error.
pub struct Failed;

/// Why a request is not carried out (IBA volume 1, 9.9.3).
enum Refusal {
    /// It has to wait for a receive.
    NotReady,
    /// The requester's tries would all fail, with this status. The responder is not harmed.
    Hopeless(Fault),
    InvalidRequest,
    AccessViolation,
    /// The receive fails with the first status, and the request with the second.
    BadReceive(Fault, Fault),
}

/// What has become of a frame.
enum Step {
    Taken,
    /// A piece of its result has been sent, and more must be.
    Again,
    NoRoom,
}

impl Responder {
    pub fn advance(&mut self, end: &mut End, turn: &mut Turn<'_>) -> Result<(), Failed> {
        let is_reliable = turn.work.is_reliable();
        let is_closed = is_reliable && !end.is_open();
        let (requests, responses) = (&mut end.requests_in, &mut end.responses_out);
        responses.refresh();
        let corrupt = |_: Corrupt, turn: &Turn<'_>| {
            (turn.work).report(QueuePairEvent::InvalidRequest, turn.resources);
            Failed
        };
        requests.refresh().map_err(|it| corrupt(it, turn))?;
        if requests.is_empty() || is_closed || self.is_deaf {
            return Ok(());
        }
        if !std::mem::replace(&mut self.has_heard, true)
            && turn.work.state() == QueuePairState::ReadyToReceive
        {
            (turn.work).report(QueuePairEvent::Established, turn.resources);
        }
        let is_crowded = requests.is_crowded();
        // Whatever becomes of a request, there is then room to say so.
        while !is_reliable || responses.reserve(8).is_some() {
            let Some((frame, bytes)) = requests.peek().map_err(|it| corrupt(it, turn))? else {
                break;
            };
            match self.serve(&frame, bytes, responses, turn) {
                Ok(Step::Taken) => requests.release(&frame),
                Ok(Step::Again) => {}
                Ok(Step::NoRoom) => break,
                Err(refusal) if is_reliable => {
                    return self.refuse(refusal, &frame, responses, turn);
                }
                Err(Refusal::BadReceive(fault, _)) => return Err(self.fail_receive(fault, turn)),
                // An unreliable connection drops the rest of the message, and keeps the receive.
                Err(_) => {
                    self.done = 0;
                    requests.release(&frame);
                }
            }
            turn.has_moved = true;
            turn.has_news |= is_crowded;
        }
        Ok(())
    }

    fn serve(
        &mut self,
        frame: &Frame,
        bytes: Source<'_>,
        responses: &mut Writer,
        turn: &mut Turn<'_>,
    ) -> Result<Step, Refusal> {
        let is_reliable = turn.work.is_reliable();
        if is_reliable && frame.psn != self.psn {
            return Err(Refusal::Hopeless(Fault::RetriesExceeded));
        }
        // Where the ends differ in their MTU, a full packet has the wrong length.
        let mtu = turn.work.attributes.path_mtu.unwrap_or(0);
        if frame.total > MAX_MESSAGE || frame.mtu != mtu && frame.total > frame.mtu.min(mtu) {
            return Err(Refusal::InvalidRequest);
        }
        let is_fetch = matches!(frame.kind, opcode::READ..=opcode::FETCH_ADD);
        if is_fetch {
            let resources = turn.work.attributes.responder_resources;
            if resources.unwrap_or(0) == 0 || frame.end() != 0 || self.receive.is_some() {
                return Err(Refusal::InvalidRequest);
            }
        } else {
            if !is_reliable && frame.offset == 0 {
                self.done = 0;
            }
            if frame.offset != self.done || frame.end() > frame.total.into() {
                return Err(Refusal::InvalidRequest);
            }
        }
        let stored = match frame.kind {
            opcode::READ => match self.read(frame, responses, turn)? {
                Some(sent) => sent,
                None => return Ok(Step::NoRoom),
            },
            opcode::COMPARE_SWAP | opcode::FETCH_ADD => self.update(frame, responses, turn)?,
            opcode::WRITE | opcode::WRITE_WITH_IMMEDIATE => self.write(frame, bytes, turn)?,
            opcode::SEND | opcode::SEND_WITH_IMMEDIATE | opcode::SEND_WITH_INVALIDATE => {
                self.deliver(frame, bytes, turn)?
            }
            _ => return Err(Refusal::InvalidRequest),
        };
        self.done += stored;
        if self.done < frame.total {
            return Ok(if is_fetch { Step::Again } else { Step::Taken });
        }
        (self.done, self.psn) = (0, frame.next_psn());
        if is_reliable && !is_fetch {
            respond(Kind::ACK, 0, responses, turn);
        }
        Ok(Step::Taken)
    }

    /// Sends the next piece of the result, and says how long that was.
    fn read(
        &self,
        frame: &Frame,
        responses: &mut Writer,
        turn: &mut Turn<'_>,
    ) -> Result<Option<u32>, Refusal> {
        let left = frame.total.checked_sub(self.done);
        let left = left.ok_or(Refusal::InvalidRequest)?;
        let source = reach::<false>(frame, Access::REMOTE_READ, turn)?;
        let Some(room) = responses.reserve(left as usize) else {
            return Ok(None);
        };
        let length = source.map_or(0, |it| room.fill(it.part(self.done as usize, usize::MAX)));
        Ok(Some(self.send_data(length as u32, frame, responses, turn)))
    }

    fn update(
        &self,
        frame: &Frame,
        responses: &mut Writer,
        turn: &mut Turn<'_>,
    ) -> Result<u32, Refusal> {
        if frame.total != 8 || !frame.address.is_multiple_of(8) || self.done != 0 {
            return Err(Refusal::InvalidRequest);
        }
        let word = reach::<true>(frame, Access::REMOTE_ATOMIC, turn)?.and_then(Span::word);
        let (word, room) = word
            .zip(responses.reserve(8))
            .ok_or(Refusal::InvalidRequest)?;
        let (Ok(before) | Err(before)) = match frame.kind {
            opcode::FETCH_ADD => Ok(word.fetch_add(frame.compare_or_add, SeqCst)),
            _ => word.compare_exchange(frame.compare_or_add, frame.swap, SeqCst, SeqCst),
        };
        room.fill(before.to_ne_bytes()[..].into());
        Ok(self.send_data(8, frame, responses, turn))
    }

    fn send_data(
        &self,
        length: u32,
        to: &Frame,
        responses: &mut Writer,
        turn: &mut Turn<'_>,
    ) -> u32 {
        responses.commit(&Frame {
            kind: Kind::DATA,
            length,
            offset: self.done,
            mtu: to.mtu,
            ..Frame::default()
        });
        turn.has_news = true;
        length
    }

    fn write(
        &mut self,
        frame: &Frame,
        bytes: Source<'_>,
        turn: &mut Turn<'_>,
    ) -> Result<u32, Refusal> {
        let is_told = frame.kind != opcode::WRITE && frame.end() == u64::from(frame.total);
        if is_told {
            reach::<true>(frame, Access::REMOTE_WRITE, turn)?;
            self.hold_receive(turn)?;
        }
        if let Some(target) = reach::<true>(frame, Access::REMOTE_WRITE, turn)? {
            target.part(frame.offset as usize, usize::MAX).fill(bytes);
        }
        if is_told {
            self.complete(frame, turn);
        }
        Ok(frame.length)
    }

    fn deliver(
        &mut self,
        frame: &Frame,
        bytes: Source<'_>,
        turn: &mut Turn<'_>,
    ) -> Result<u32, Refusal> {
        let segments = &self.hold_receive(turn)?.segments;
        if total_length(segments) < frame.total.into() {
            return Err(Refusal::BadReceive(
                Fault::Length,
                Fault::RemoteInvalidRequest,
            ));
        }
        let (regions, place) = (&mut turn.resources.regions, &turn.work.place);
        let stored = regions.scatter(place.domain, segments, frame.offset as usize, bytes);
        stored.map_err(|fault| Refusal::BadReceive(fault, Fault::RemoteOperation))?;
        if frame.end() == u64::from(frame.total) {
            if frame.kind == opcode::SEND_WITH_INVALIDATE
                && !regions.invalidate(place, frame.immediate)
            {
                return Err(Refusal::AccessViolation);
            }
            self.complete(frame, turn);
        }
        Ok(frame.length)
    }

    fn hold_receive(&mut self, turn: &mut Turn<'_>) -> Result<&Receive, Refusal> {
        let receive = self.receive.take();
        let receive = receive.or_else(|| turn.work.take_receive(turn.resources));
        let receive = receive.ok_or(Refusal::NotReady)?;
        self.shortage = None;
        Ok(self.receive.insert(receive))
    }

    fn complete(&mut self, frame: &Frame, turn: &mut Turn<'_>) {
        let Some(receive) = self.receive.take() else {
            return;
        };
        let (mut entry, attributes) = (turn.work.received(&receive), &turn.work.attributes);
        let path = attributes.path.unwrap_or_default();
        (entry.length, entry.source_qp) = (frame.total, attributes.remote_qp.unwrap_or(0));
        (entry.source_lid, entry.sl) = (path.lid.0, path.sl);
        (entry.flags, entry.immediate) = match frame.kind {
            opcode::SEND => (0, 0),
            opcode::SEND_WITH_INVALIDATE => (WorkCompletion::HAS_INVALIDATED, frame.immediate),
            _ => (WorkCompletion::HAS_IMMEDIATE, frame.immediate),
        };
        if frame.kind == opcode::WRITE_WITH_IMMEDIATE {
            entry.opcode = WorkCompletion::RECEIVE_WRITE;
        }
        (turn.work).end_receive(entry, frame.is_solicited != 0, turn.resources);
    }

    /// Tells a reliable peer why its request is not carried out.
    fn refuse(
        &mut self,
        refusal: Refusal,
        frame: &Frame,
        responses: &mut Writer,
        turn: &mut Turn<'_>,
    ) -> Result<(), Failed> {
        let report = |event| {
            turn.work.report(event, turn.resources);
            Err(Failed)
        };
        let (fault, outcome) = match refusal {
            Refusal::NotReady => match &self.shortage {
                None if frame.rnr_retries != 0 => {
                    self.shortage = Some(Shortage {
                        retries: frame.rnr_retries,
                        since: None,
                        is_over: false,
                    });
                    respond(Kind::NOT_READY, 0, responses, turn);
                    return Ok(());
                }
                Some(shortage) if !shortage.is_over => return Ok(()),
                _ => (Fault::RnrRetriesExceeded, Ok(())),
            },
            Refusal::Hopeless(fault) => (fault, Ok(())),
            Refusal::InvalidRequest => (
                Fault::RemoteInvalidRequest,
                report(QueuePairEvent::InvalidRequest),
            ),
            Refusal::AccessViolation => {
                (Fault::RemoteAccess, report(QueuePairEvent::AccessViolation))
            }
            Refusal::BadReceive(own, theirs) => (theirs, Err(self.fail_receive(own, turn))),
        };
        self.is_deaf = true;
        respond(Kind::NAK, fault as u32, responses, turn);
        outcome
    }

    fn fail_receive(&mut self, fault: Fault, turn: &mut Turn<'_>) -> Failed {
        if let Some(receive) = self.receive.take() {
            turn.work.fail_receive(&receive, fault, turn.resources);
        }
        Failed
    }

    pub fn flush(&mut self, work: &WorkQueues, resources: &mut Resources) {
        if let Some(receive) = self.receive.take() {
            work.fail_receive(&receive, Fault::Flushed, resources);
        }
    }

    /// Notes when the peer would have used up its RNR retries.
    pub fn keep_time(&mut self, now: Instant, work: &WorkQueues) {
        if let Some(shortage) = self.shortage.as_mut().filter(|it| it.retries < ENDLESS) {
            let pause = rnr_pause(work.attributes.min_rnr_timer.unwrap_or(0));
            shortage.is_over = now - *shortage.since.get_or_insert(now) >= pause * shortage.retries;
        }
    }
}

/// The memory that a request names, if it may have `access` to it. An empty one needs no key.
fn reach<'a, const IS_WRITTEN: bool>(
    frame: &Frame,
    access: Access,
    turn: &'a Turn<'_>,
) -> Result<Option<Span<'a, IS_WRITTEN>>, Refusal> {
    if !(turn.work.attributes.access).is_some_and(|allowed| allowed.contains(access)) {
        return Err(Refusal::InvalidRequest);
    }
    if frame.total == 0 {
        return Ok(None);
    }
    let named = (frame.key, frame.address, frame.total);
    let span = (turn.resources.regions).reach(&turn.work.place, named, access);
    span.map(Some).ok_or(Refusal::AccessViolation)
}

fn respond(kind: u32, immediate: u32, responses: &mut Writer, turn: &mut Turn<'_>) {
    responses.commit(&Frame {
        kind,
        immediate,
        ..Frame::default()
    });
    (turn.has_moved, turn.has_news) = (true, true);
}

/// The time that the code of an RNR timer stands for (IBA volume 1, table 45).
pub(super) fn rnr_pause(code: u8) -> Duration {
    let tens_of_micros = match code {
        0 => 1 << 16,
        1 => 1,
        _ => (2 + u64::from(code % 2)) << (code / 2 - 1),
    };
    Duration::from_micros(10 * tens_of_micros)
}
