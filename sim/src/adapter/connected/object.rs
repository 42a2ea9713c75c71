//! A connected queue pair, as the object model sees it.

#![allow(unsafe_code)]

use std::sync::Arc;

use madrigal_device::verbs::backend::{self, Result};
use madrigal_device::verbs::raw::{
    PostResult, ReceiveWork, SendWork, WindowBinding, WindowRange, opcode,
};
use madrigal_device::verbs::{
    Capacity, QueuePairAttributes, QueuePairState, Transport, VerbsError, WindowKind,
};

use super::Connected;
use super::end::End;
use crate::adapter::context::{MAX_FETCHES, check_limit, check_path, checked_pkeys};
use crate::adapter::engine::Alarm;
use crate::adapter::requests::{Receive, Send, post_each};
use crate::adapter::work::{Fault, Place};
use crate::adapter::{Adapter, Resources, Tables};
use crate::protocol::{Destination, PairRequest, Request, malformed};

pub struct SimConnected {
    adapter: Arc<Adapter>,
    alarm: Arc<Alarm>,
    place: Place,
}

impl SimConnected {
    /// `place` is given the number that the simulator chooses.
    pub fn new(adapter: &Arc<Adapter>, alarm: Arc<Alarm>, mut place: Place) -> Result<Self> {
        let request = Request::Pair(PairRequest::Create);
        place.number = adapter.node.connection().call(request)?;
        (adapter.tables().connected).insert(place.number, Connected::new(place));
        Ok(SimConnected {
            adapter: Arc::clone(adapter),
            alarm,
            place,
        })
    }

    /// Runs a verb, and then what it has made possible.
    fn with<T>(&self, verb: impl FnOnce(&mut Connected, &mut Resources) -> T) -> T {
        let tables: &mut Tables = &mut self.adapter.tables();
        let pair = tables.connected.get_mut(&self.place.number);
        let pair = pair.expect("a handle has its queue pair");
        let result = verb(pair, &mut tables.resources);
        tables.schedule.leave(pair.advance(&mut tables.resources));
        result
    }

    fn tell(&self, request: PairRequest) -> Result<()> {
        Ok((self.adapter.node.connection()).call(Request::Pair(request))?)
    }

    fn destination(&self, attributes: &QueuePairAttributes) -> Destination {
        let path = attributes.path.unwrap_or_default();
        Destination {
            node: self.adapter.node.number(),
            port: attributes.port.unwrap_or(0),
            pkey_index: attributes.pkey_index.unwrap_or(0),
            lid: path.lid.0,
            gid: path.grh.map(|grh| grh.gid.0),
            qp: attributes.remote_qp.unwrap_or(0),
            is_reliable: self.place.transport == Transport::ReliableConnected,
        }
    }

    fn join(&self, to: Destination) -> Result<End> {
        let (qp, connection) = (self.place.number, self.adapter.node.connection());
        let (sides, descriptors) = connection.fetch(Request::Pair(PairRequest::Join { qp, to }))?;
        let descriptors = descriptors.try_into().map_err(|_| malformed())?;
        End::new(qp, sides, descriptors, &self.alarm)
    }

    fn check(&self, change: &QueuePairAttributes, next: &QueuePairAttributes) -> Result<()> {
        let depth = change.responder_resources.max(change.initiator_depth);
        let what = "the reads and atomics that are outstanding";
        check_limit(what, depth.unwrap_or(0).into(), MAX_FETCHES)?;
        if let (Some(port), Some(index)) = (next.port, next.pkey_index)
            && (change.port.is_some() || change.pkey_index.is_some())
        {
            checked_pkeys(&self.adapter.node, port, index)?;
        }
        (change.path).map_or(Ok(()), |path| check_path(&self.adapter.node, &path))
    }
}

impl Connected {
    fn post(&mut self, send: Send, resources: &mut Resources) -> Result<()> {
        self.work.check_can_send()?;
        let needs_reliable = matches!(send.opcode, opcode::READ..=opcode::FETCH_ADD);
        if send.opcode > opcode::SEND_WITH_INVALIDATE || needs_reliable && !self.work.is_reliable()
        {
            let why = format!("this queue pair has no opcode {}", send.opcode);
            return Err(VerbsError::Invalid(why));
        }
        self.work.sends_held += 1;
        match self.work.state() {
            QueuePairState::Error | QueuePairState::SendError => {
                self.work.end_send(&send, Some(Fault::Flushed), resources);
            }
            _ => self.requester.post(send),
        }
        Ok(())
    }
}

// SAFETY: a request's memory is used only while it is in the queue pair, which a reset empties
// and a drop removes, both under the lock that its use holds.
unsafe impl backend::Pair for SimConnected {
    fn number(&self) -> u32 {
        self.place.number
    }

    fn capacity(&self) -> Capacity {
        self.place.capacity
    }

    fn query(&self) -> Result<QueuePairAttributes> {
        Ok(self.with(|pair, _| pair.work.attributes))
    }

    fn modify(&self, change: &QueuePairAttributes) -> Result<()> {
        use QueuePairState::{Error, Init, ReadyToReceive, Reset};
        self.with(|pair, resources| {
            let (from, qp) = (pair.work.state(), self.place.number);
            let (to, next) = (change.state.unwrap_or(from), pair.work.changed_by(change));
            self.check(change, &next)?;
            let destination = self.destination(&next);
            match (from, to) {
                (_, Reset) => self.tell(PairRequest::Part { qp })?,
                (_, Error) => {}
                // It has failed since the change was checked.
                (Error, _) => return Err(pair.work.wrong_state("be changed")),
                (Init, ReadyToReceive) => pair.end = Some(self.join(destination)?),
                _ if pair.end.is_some()
                    && destination != self.destination(&pair.work.attributes) =>
                {
                    self.tell(PairRequest::Redirect {
                        qp,
                        to: destination,
                    })?;
                }
                _ => {}
            }
            pair.work.attributes = next;
            pair.requester.psn = change.send_psn.unwrap_or(pair.requester.psn);
            pair.responder.psn = change.receive_psn.unwrap_or(pair.responder.psn);
            pair.enter(to, resources);
            Ok(())
        })
    }

    unsafe fn post_send(&self, first: *mut SendWork) -> PostResult {
        // SAFETY: this method requires a list that ends, and its caller waits meanwhile.
        let chain = unsafe { SendWork::list(first) };
        self.with(|pair, resources| {
            post_each(chain, |work| {
                // SAFETY: a posted request points to its segments, which are readable if inline.
                pair.post(
                    unsafe { Send::read(work, &self.place.capacity) }?,
                    resources,
                )
            })
        })
    }

    unsafe fn post_receive(&self, chain: &mut [ReceiveWork]) -> PostResult {
        let most = self.place.capacity.receive_segments;
        self.with(|pair, resources| {
            post_each(chain, |work| {
                // SAFETY: a posted request points to its segments until its post returns.
                (pair.work).post_receive(unsafe { Receive::read(work, most) }?, resources)
            })
        })
    }

    unsafe fn bind_window(
        &self,
        window: &dyn backend::Window,
        id: u64,
        flags: u32,
        range: WindowRange,
    ) -> Result<u32> {
        let mut work = SendWork::new(id, opcode::BIND_WINDOW, &[]);
        work.flags = flags;
        // SAFETY: the request has no segments.
        let mut send = unsafe { Send::read(&work, &self.place.capacity) }?;
        self.with(|pair, resources| {
            let window = window.token();
            let key = resources.regions.promise_key(window as u32);
            let key = key.ok_or_else(|| VerbsError::invalid("the window is of another device"))?;
            send.binding = (WindowBinding { window, key, range }, WindowKind::Type1);
            pair.post(send, resources).map(|()| key)
        })
    }
}

impl Drop for SimConnected {
    fn drop(&mut self) {
        let qp = self.place.number;
        self.adapter.tables().connected.remove(&qp);
        // A simulator that has ended holds nothing.
        let _ = self.tell(PairRequest::Destroy { qp });
    }
}
