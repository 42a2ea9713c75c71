//! The direct path: an open queue pair, its address handles, and what it has received.

#![allow(unsafe_code)]

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::{Duration, Instant};

use madrigal_device::clock::{Nanos, nanos};
use madrigal_device::fork::Process;
use madrigal_device::ring::{ReceiveSlots, SendSlot};
use madrigal_device::verbs::{Notify, VerbsError};
use madrigal_device::{DeviceError, Port};
use madrigal_wire::Kind;
use memmap2::MmapRaw;
use nix::sys::epoll::Epoll;

use super::arrivals::{Listens, Served, Sources};
use super::destinations::Destinations;
use super::handles::Handles;
use super::progress::{Progress, STALL_LIMIT};
use super::queue_pair::{QueuePair, SendEntry, Verdict};
use super::traffic::{Mark, Marked, make_probe};

/// How long a handle or a GID index is cached. On RoCE a handle holds the peer's MAC.
const CACHE_LIFETIME: Duration = Duration::from_secs(60);
/// How long the last sends get to leave before the queue pair is destroyed.
const LINGER: Duration = Duration::from_millis(100);

pub struct DirectPath {
    // Dropped before the handles that its sends name.
    pub pair: QueuePair,
    handles: Handles,
    sources: Sources,
    pub served: Served,
    mark: Mark,
    progress: Progress,
    renew_at: Nanos,
    is_armed: bool,
    owner: Process,
}

impl DirectPath {
    /// With `is_repeatable`, as on virtual time, nothing about it is random.
    pub fn open(
        port: &Port,
        pkey_index: u16,
        memory: &Arc<MmapRaw>,
        inbound: &ReceiveSlots,
        is_repeatable: bool,
    ) -> Result<DirectPath, DeviceError> {
        let pair = QueuePair::open(port, pkey_index, memory, inbound)?;
        let (context, link_layer) = (pair.domain.context(), port.query()?.link_layer);
        Ok(DirectPath {
            handles: Handles::new(
                pair.domain.clone(),
                port.number(),
                context.limits()?.max_address_handles,
            ),
            sources: Sources::new(pair.domain.clone(), port.number(), pkey_index, link_layer),
            served: Served::default(),
            mark: Mark::new(if is_repeatable {
                pair.number().into()
            } else {
                RandomState::new().hash_one(pair.number())
            }),
            progress: Progress::default(),
            renew_at: 0,
            is_armed: false,
            owner: Process::current(),
            pair,
        })
    }

    /// Renews and frees address handles. Nothing is staged, and the next send is at `position`.
    #[inline]
    pub fn renew(&mut self, position: u32, now: Nanos) {
        self.handles.free_unused(self.pair.oldest_send());
        if now >= self.renew_at {
            self.handles.retire(position);
            self.sources.forget();
            self.renew_at = now + nanos(CACHE_LIFETIME);
        }
    }

    /// Adds a slot to the next chain, unless there is no way to its address. If its request has left
    /// by the kernel, `probe` is the number of the probe to make of it.
    #[inline(always)]
    pub fn stage(&mut self, slot: &mut SendSlot<'_>, probe: Option<u32>) -> bool {
        let Some(handle) = self.handles.token(&slot.address, slot.position) else {
            return false;
        };
        if let Some(number) = probe {
            make_probe(slot.mad);
            slot.mad.set_tid(self.mark.probe(number));
        } else if slot.mad.kind() == Kind::Request {
            slot.mad.set_tid(self.mark.request(slot.mad.tid()));
        }
        self.pair.stage(SendEntry {
            position: slot.position,
            mad: std::ptr::from_ref(slot.mad).expose_provenance(),
            handle,
            qp: slot.address.qp,
            is_probe: probe.is_some(),
        });
        true
    }

    /// Posts the chain, and names the MADs that were refused. After an error the path must be closed.
    #[inline]
    pub fn send(&mut self, refused: impl FnMut(u32)) -> Result<(), VerbsError> {
        // SAFETY: `handles` frees none before the oldest send has passed it, and outlives `pair`.
        // The pump releases no slot before then either.
        unsafe { self.pair.send(refused) }
    }

    /// Moves what has arrived into the ring, and tells how many MADs that was.
    #[inline]
    pub fn receive(
        &mut self,
        inbound: &mut ReceiveSlots,
        destinations: &mut Destinations,
        listens: &Listens,
    ) -> Result<u64, VerbsError> {
        let mut accepted = 0;
        self.pair.refill(inbound)?;
        let polled = self.pair.poll(inbound, |arrival| {
            let (Some(source), mad) = (self.sources.identify(&arrival), arrival.mad) else {
                return Verdict::Malformed;
            };
            match (mad.kind(), self.mark.read(mad.tid())) {
                (Kind::Response, Marked::Request(tid)) if destinations.answered(tid) => {}
                (Kind::Response, Marked::Probe(number)) => {
                    destinations.probe_answered(number, &source, mad.class());
                    return Verdict::Skipped;
                }
                (Kind::Request, _) if listens.want(mad) => self.served.add(&source, mad),
                // A requester whose redirect is stale gets no answer, and so goes back to QP 1.
                _ => return Verdict::Skipped,
            }
            accepted += 1;
            Verdict::Accepted(source)
        });
        inbound.publish();
        polled.map(|()| accepted)
    }

    /// Fails if the sends have stopped completing. The path has been polled since `now`.
    #[inline]
    pub fn check_progress(&mut self, now: Nanos) -> Result<(), VerbsError> {
        if !self.progress.has_stalled(self.pair.oldest_send(), now) {
            return Ok(());
        }
        let why = format!("the adapter has completed no send in {STALL_LIMIT:?}");
        Err(VerbsError::invalid(why))
    }

    /// Asks for a notification, unless one is still to come.
    pub fn arm(&mut self) -> Result<(), VerbsError> {
        if std::mem::replace(&mut self.is_armed, true) {
            return Ok(());
        }
        self.pair.completions.arm(Notify::Next)
    }

    /// Whether the notification has come.
    pub fn acknowledge(&mut self) -> Result<bool, VerbsError> {
        let has_come = self.pair.completions.acknowledge()?;
        self.is_armed &= !has_come;
        Ok(has_come)
    }

    /// Lets the last sends leave, such as an agent's last response, and closes.
    pub fn close(mut self, inbound: &mut ReceiveSlots, wakeup: &Epoll) {
        if self.owner.is_ancestor() {
            // The epoll set is the parent's too.
            return;
        }
        let _ = wakeup.delete(&self.pair.completions);
        let deadline = Instant::now() + LINGER;
        while self.pair.poll(inbound, |_| Verdict::Skipped).is_ok()
            && self.pair.oldest_send().is_some()
            && Instant::now() < deadline
        {
            std::thread::yield_now();
        }
    }
}

#[cfg(test)]
mod tests;
