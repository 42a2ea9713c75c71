//! Moving datagrams between a port's rings and its descriptors.

#![forbid(unsafe_code)]

use std::collections::VecDeque;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use madrigal_device::driver::{Listen, PortDriver, Rings};
use madrigal_device::ring::{self, Consumer, Producer};
use madrigal_device::{DeviceError, lock};
use madrigal_wire::{Class, Kind, Mad};
use nix::sys::epoll::Epoll;

use super::abi::Abi;
use super::agents::Agents;
use super::descriptor::BATCH;
use super::expectation::Expectation;
use super::held::{Held, Outgoing};
use super::placeholders;
use super::records::{Incoming, Records};
use super::wakeup::Wakeup;

/// Half of the kernel's receive queue for QP 1, which all programs on the port share.
const RECEIVE_DEPTH: usize = 256;

/// The most requests left unanswered on a descriptor that takes no batches. That is not the
/// kernel's: a write to it may block until the other end has been relieved of its responses.
const UNBATCHED_DEPTH: usize = 128;

/// Joins a new pair of rings to queue pairs 0 and 1, of which a port may lack either. An aggregated
/// port has a further queue pair 0 in each of its other `planes`.
pub fn open(own: [Option<Agents>; 2], planes: Vec<Agents>) -> Result<Rings, DeviceError> {
    let queue_pairs = Vec::from_iter(own.into_iter().chain(planes.into_iter().map(Some)));
    let mut wakeup = Wakeup::new()?;
    for agents in queue_pairs.iter().flatten() {
        wakeup.watch(&agents.files[0].descriptor)?;
    }
    let (send, outbound) = ring::local()?;
    let (inbound, receive) = ring::local()?;
    let epoll = wakeup.epoll.clone();
    let pump = Pump {
        wakeup,
        queue_pairs,
        outbound,
        inbound,
        batch: Vec::with_capacity(BATCH),
        records: Records::new(),
        held: Held::default(),
        unanswered: VecDeque::new(),
        expected: Expectation::default(),
    };
    Ok(Rings {
        send,
        receive,
        driver: Arc::new(UmadPort {
            epoll,
            pump: Mutex::new(pump),
        }),
    })
}

struct UmadPort {
    epoll: Arc<Epoll>,
    pump: Mutex<Pump>,
}

impl UmadPort {
    fn pump(&self) -> MutexGuard<'_, Pump> {
        lock(&self.pump)
    }
}

impl PortDriver for UmadPort {
    fn transmit(&self, _consumer_sleeps: bool) -> Result<(), DeviceError> {
        self.pump().send()
    }

    fn collect(&self) -> Result<(), DeviceError> {
        let mut pump = self.pump();
        pump.receive()?;
        pump.retry_held()?;
        pump.send()
    }

    fn fills_unprompted(&self) -> bool {
        false
    }

    fn receive_depth(&self) -> usize {
        RECEIVE_DEPTH
    }

    fn descriptors<'a>(&'a self, each: &mut dyn FnMut(BorrowedFd<'a>)) {
        each(self.epoll.0.as_fd());
    }

    fn woken(&self) -> Result<(), DeviceError> {
        self.pump().expected.note_woken();
        Ok(())
    }

    fn listen(&self, listen: Listen) -> Result<(), DeviceError> {
        let pump = &mut *self.pump();
        let qp = queue_pair(listen.class);
        pump.expected.note_listening(qp);
        match &mut pump.queue_pairs[qp] {
            Some(agents) => agents.listen(listen, &mut pump.wakeup),
            None if listen.methods == 0 => Ok(()),
            None => Err(DeviceError::Unusable(format!(
                "the port has no QP {qp}, which class {} needs",
                listen.class
            ))),
        }
    }

    fn set_capabilities(&self, _bits: u32, _on: bool) -> Result<(), DeviceError> {
        // The kernel lets a program set only IsSM, and madrigal is no subnet manager.
        Ok(())
    }
}

fn queue_pair(class: Class) -> usize {
    usize::from(!class.is_subnet_management())
}

struct Pump {
    wakeup: Wakeup,
    /// Queue pairs 0 and 1, and then queue pair 0 of each further plane.
    queue_pairs: Vec<Option<Agents>>,
    outbound: Consumer,
    inbound: Producer,
    /// Datagrams for one queue pair, about to be written.
    batch: Vec<Outgoing>,
    records: Records,
    held: Held,
    /// The deadlines of the requests that count towards [`UNBATCHED_DEPTH`].
    unanswered: VecDeque<Instant>,
    expected: Expectation,
}

impl Pump {
    /// Empties the send ring, as far as the descriptors allow.
    fn send(&mut self) -> Result<(), DeviceError> {
        self.outbound.refresh()?;
        let mut outgoing = Outgoing::default();
        while self.may_send() && self.outbound.pop(&mut outgoing.datagram) {
            outgoing.timeout_ms = self.outbound.timeout_ms();
            if !self.held.is_empty() && outgoing.datagram.mad.kind() == Kind::Request {
                self.held.forget(&outgoing.datagram.mad);
            }
            self.enqueue_placeholders(&outgoing)?;
            self.enqueue(&outgoing)?;
        }
        self.outbound.release();
        self.flush()?;
        let is_blocked = self.unanswered.len() >= UNBATCHED_DEPTH;
        let unblocked = self.unanswered.front().copied().filter(|_| is_blocked);
        self.wakeup
            .set_alarm(self.held.next_due().into_iter().chain(unblocked).min())
    }

    fn may_send(&mut self) -> bool {
        self.unanswered.len() < UNBATCHED_DEPTH
            || self
                .unanswered
                .pop_front_if(|deadline| *deadline <= Instant::now())
                .is_some()
    }

    fn enqueue_placeholders(&mut self, outgoing: &Outgoing) -> Result<(), DeviceError> {
        for _ in 0..placeholders::needed(outgoing) {
            // A stand-in for the kernel would deliver them, whatever their queue pair.
            let general = self.queue_pairs[1].as_ref();
            if general.is_some_and(|agents| agents.files[0].is_vectored) {
                self.enqueue(&placeholders::placeholder(outgoing))?;
            }
        }
        Ok(())
    }

    fn enqueue(&mut self, outgoing: &Outgoing) -> Result<(), DeviceError> {
        let qp = queue_pair(outgoing.datagram.mad.class());
        let place = self.place_of(&outgoing.datagram.mad);
        let Some(file) = self.queue_pairs[place]
            .as_ref()
            .map(|agents| &agents.files[0])
        else {
            tracing::warn!(mad = ?outgoing.datagram.mad, "the port has no QP {qp}");
            return Ok(());
        };
        if file.abi == Abi::Old && outgoing.datagram.address.pkey_index != 0 {
            tracing::warn!("this umad interface can send only with P_Key index 0");
            return Ok(());
        }
        if !file.is_vectored && outgoing.timeout_ms != 0 {
            self.unanswered
                .push_back(Instant::now() + Duration::from_millis(outgoing.timeout_ms.into()));
        }
        if self.batch.len() == BATCH || self.batch_place().is_some_and(|other| other != place) {
            self.flush()?;
        }
        self.expected.note_queued(qp, &outgoing.datagram.mad);
        self.batch.push(*outgoing);
        Ok(())
    }

    /// Which of the queue pairs sends `mad`. The kernel lets a directed route start only by the port
    /// that it is sent on.
    fn place_of(&self, mad: &Mad) -> usize {
        let hops = mad
            .route()
            .hops()
            .filter(|_| mad.class() == Class::SUBNET_DIRECTED);
        let is_first = |agents: &Agents| hops.and_then(<[u8]>::first) == Some(&agents.node.port);
        let plane = self.queue_pairs[2..].iter().flatten().position(is_first);
        plane.map_or(queue_pair(mad.class()), |plane| 2 + plane)
    }

    fn batch_place(&self) -> Option<usize> {
        Some(self.place_of(&self.batch.first()?.datagram.mad))
    }

    fn flush(&mut self) -> Result<(), DeviceError> {
        let Some(agents) = self
            .batch_place()
            .and_then(|it| self.queue_pairs[it].as_mut())
        else {
            return Ok(());
        };
        let mut any_refused = false;
        let result = self.records.write(agents, &self.batch, |refused| {
            any_refused = true;
            self.held.hold(*refused, Instant::now());
        });
        self.batch.clear();
        self.expected.note_written();
        if any_refused && agents.node.is_gone() {
            Err(DeviceError::Removed)
        } else {
            result
        }
    }

    fn retry_held(&mut self) -> Result<(), DeviceError> {
        if !self.held.is_empty() {
            for outgoing in self.held.take_due(Instant::now()) {
                self.enqueue(&outgoing)?;
            }
        }
        self.flush()
    }

    /// Fills the receive ring. What does not fit stays with the kernel.
    fn receive(&mut self) -> Result<(), DeviceError> {
        let Some(pass) = self.expected.begin_pass() else {
            return Ok(());
        };
        let result = pass.busy().try_for_each(|qp| self.read(qp)).and_then(|()| {
            let mut others = pass.unexplained(self.inbound.unpublished());
            others.try_for_each(|qp| self.read(qp))
        });
        self.expected.end_pass(self.inbound.unpublished());
        // Whoever calls this reads the ring next, and needs no doorbell.
        let _ = self.inbound.publish();
        if pass.was_woken {
            self.wakeup.rearm();
        }
        result
    }

    fn read(&mut self, qp: usize) -> Result<(), DeviceError> {
        let Pump {
            inbound,
            held,
            unanswered,
            expected,
            ..
        } = self;
        let most = expected.begin_read(qp);
        let (own, planes) = self.queue_pairs.split_at_mut(2);
        let planes = planes.iter_mut().flatten().filter(|_| qp == 0);
        let agents = own[qp].iter_mut().chain(planes);
        agents.flat_map(|it| &mut it.files).try_for_each(|file| {
            // Each record takes at most one slot, so no push fails.
            self.records
                .read(file, most.min(inbound.room()), |incoming| match incoming {
                    Incoming::Datagram(datagram) => {
                        if datagram.mad.kind() == Kind::Response {
                            expected.note_ended(qp);
                            unanswered.pop_front();
                            held.forget(&datagram.mad);
                        }
                        let _ = inbound.push(datagram);
                    }
                    Incoming::TimedOut(request) => {
                        expected.note_ended(qp);
                        unanswered.pop_front();
                        held.release(request, Instant::now());
                    }
                    Incoming::Malformed => drop(inbound.push_short()),
                })
        })
    }
}
