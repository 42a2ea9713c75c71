//! What queue pairs of every transport have: a state, receives, and completions to report.

use std::collections::VecDeque;

use madrigal_device::verbs::backend::Result;
use madrigal_device::verbs::raw::{WorkCompletion, flag, opcode};
use madrigal_device::verbs::{
    Capacity, Event, QueuePairAttributes, QueuePairEvent, QueuePairState, Transport, VerbsError,
};

use super::requests::{Receive, Send};
use super::{Id, Resources};

/// Why a work request failed: the numbers of `ibv_wc_status`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Length = 1,
    Protection = 4,
    Flushed = 5,
    WindowBind = 6,
    BadResponse = 7,
    RemoteInvalidRequest = 9,
    RemoteAccess = 10,
    RemoteOperation = 11,
    RetriesExceeded = 12,
    RnrRetriesExceeded = 13,
}

/// What a queue pair was made with.
#[derive(Clone, Copy)]
pub struct Place {
    pub number: u32,
    pub transport: Transport,
    pub capacity: Capacity,
    pub domain: Id,
    pub send_queue: Id,
    pub receive_queue: Id,
    pub shared_queue: Option<Id>,
}

pub struct WorkQueues {
    pub place: Place,
    pub attributes: QueuePairAttributes,
    receives: VecDeque<Receive>,
    /// The sends that have a place in the queue, until they or a later one are polled.
    pub sends_held: u32,
    unsignaled: u32,
}

impl WorkQueues {
    pub fn new(place: Place) -> WorkQueues {
        WorkQueues {
            place,
            attributes: QueuePairAttributes::to(QueuePairState::Reset),
            receives: VecDeque::new(),
            sends_held: 0,
            unsignaled: 0,
        }
    }

    pub fn state(&self) -> QueuePairState {
        self.attributes.state.unwrap_or(QueuePairState::Reset)
    }

    pub fn is_reliable(&self) -> bool {
        self.place.transport == Transport::ReliableConnected
    }

    /// Its attributes after `change`, but for the state.
    pub fn changed_by(&self, change: &QueuePairAttributes) -> QueuePairAttributes {
        let mut next = self.attributes;
        macro_rules! take {
            ($($name:ident)*) => { $(next.$name = change.$name.or(next.$name);)* };
        }
        take!(port pkey_index qkey access path path_mtu remote_qp receive_psn send_psn);
        take!(responder_resources initiator_depth min_rnr_timer ack_timeout retries rnr_retries);
        next
    }

    pub fn enter(&mut self, state: QueuePairState, resources: &mut Resources) {
        let before = self.attributes.state.replace(state);
        match state {
            QueuePairState::Error if before != Some(state) => {
                while let Some(receive) = self.receives.pop_front() {
                    self.fail_receive(&receive, Fault::Flushed, resources);
                }
                if self.place.shared_queue.is_some() {
                    self.report(QueuePairEvent::LastReceive, resources);
                }
            }
            QueuePairState::Reset => {
                *self = WorkQueues::new(self.place);
                for queue in resources.queues.values_mut() {
                    queue.entries.retain(|(it, _)| it.qp != self.place.number);
                }
            }
            _ => {}
        }
    }

    pub fn report(&self, event: QueuePairEvent, resources: &Resources) {
        (resources.sink).report(Event::QueuePair(self.place.number, event));
    }

    pub fn post_receive(&mut self, receive: Receive, resources: &mut Resources) -> Result<()> {
        match self.state() {
            _ if self.place.shared_queue.is_some() => {
                let why = "the queue pair takes its receives from a shared receive queue";
                return Err(VerbsError::invalid(why));
            }
            QueuePairState::Reset => return Err(self.wrong_state("take receives")),
            QueuePairState::Error => self.fail_receive(&receive, Fault::Flushed, resources),
            _ if self.receives.len() >= self.place.capacity.receives as usize => {
                return Err(VerbsError::QueueFull);
            }
            _ => self.receives.push_back(receive),
        }
        Ok(())
    }

    /// The oldest receive, of its own or of its shared queue.
    pub fn take_receive(&mut self, resources: &mut Resources) -> Option<Receive> {
        match self.place.shared_queue {
            Some(id) => resources.shared.get_mut(&id)?.take(&resources.sink),
            None => self.receives.pop_front(),
        }
    }

    /// A successful completion of `receive`, to be filled in.
    pub fn received(&self, receive: &Receive) -> WorkCompletion {
        WorkCompletion {
            id: receive.id,
            opcode: WorkCompletion::RECEIVE,
            qp: self.place.number,
            ..WorkCompletion::default()
        }
    }

    pub fn end_receive(
        &self,
        entry: WorkCompletion,
        is_solicited: bool,
        resources: &mut Resources,
    ) {
        if let Some(queue) = resources.queues.get_mut(&self.place.receive_queue) {
            queue.push((entry, 0), is_solicited);
        }
    }

    pub fn fail_receive(&self, receive: &Receive, fault: Fault, resources: &mut Resources) {
        let mut entry = self.received(receive);
        entry.status = fault as u32;
        self.end_receive(entry, false, resources);
    }

    /// Fails unless the send queue can take another request.
    pub fn check_can_send(&self) -> Result<()> {
        use QueuePairState::{Init, ReadyToReceive, Reset};
        if matches!(self.state(), Reset | Init | ReadyToReceive) {
            return Err(self.wrong_state("send"));
        }
        if self.sends_held >= self.place.capacity.sends {
            return Err(VerbsError::QueueFull);
        }
        Ok(())
    }

    /// Accounts for a send. One that failed completes even if it was not to.
    pub fn end_send(&mut self, send: &Send, fault: Option<Fault>, resources: &mut Resources) {
        self.unsignaled += 1;
        if (send.has(flag::SIGNALED) || fault.is_some())
            && let Some(queue) = resources.queues.get_mut(&self.place.send_queue)
        {
            let entry = WorkCompletion {
                id: send.id,
                status: fault.map_or(0, |fault| fault as u32),
                opcode: completion_opcode(send.opcode),
                length: send.length() as u32,
                qp: self.place.number,
                ..WorkCompletion::default()
            };
            queue.push((entry, std::mem::take(&mut self.unsignaled)), false);
        }
    }

    pub fn wrong_state(&self, action: &str) -> VerbsError {
        let state = self.state();
        VerbsError::invalid(format!("a queue pair in state {state:?} cannot {action}"))
    }
}

fn completion_opcode(request: u32) -> u32 {
    match request {
        opcode::WRITE | opcode::WRITE_WITH_IMMEDIATE => WorkCompletion::WRITE,
        opcode::READ => WorkCompletion::READ,
        opcode::COMPARE_SWAP => WorkCompletion::COMPARE_SWAP,
        opcode::FETCH_ADD => WorkCompletion::FETCH_ADD,
        opcode::INVALIDATE => WorkCompletion::INVALIDATE,
        opcode::BIND_WINDOW => WorkCompletion::BIND_WINDOW,
        _ => WorkCompletion::SEND,
    }
}
