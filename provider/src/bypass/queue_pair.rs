//! The queue pair, with the rings as its buffers. Every post and poll is here.

#![allow(unsafe_code)]

use std::sync::Arc;

use madrigal_device::ring::{ReceiveSlots, SLOTS};
use madrigal_device::verbs::raw::{
    DatagramTarget, PostError, RawCompletionQueue, RawDomain, RawQueuePair, ReceiveWork,
    Registration, Segment, SendWork, Token, WorkCompletion, flag, opcode,
};
use madrigal_device::verbs::{Access, Capacity, GRH_BYTES, Transport, VerbsError};
use madrigal_device::{Address, DeviceError, Port};
use madrigal_wire::Mad;
use memmap2::MmapRaw;

/// The most requests in one post, and completions in one poll.
pub const CHAIN: usize = 64;
/// Free slots wait until they are this many, so that one post serves them all.
const REFILL: u32 = 32;
/// Tells the id of a receive from that of a send. The lower half is the slot's index, or a send's position.
const RECEIVE: u64 = 1 << 32;
/// Marks the id of a send that carries a probe.
const PROBE: u64 = 1 << 33;

/// A slot of the send ring, and where it is to go.
pub struct SendEntry {
    pub position: u32,
    /// The slot's address in memory.
    pub mad: usize,
    pub handle: Token,
    pub qp: u32,
    pub is_probe: bool,
}

/// What has come into a slot of the receive ring. Anyone on the fabric may have sent it.
pub struct Arrival<'a> {
    pub completion: &'a WorkCompletion,
    pub grh: &'a [u8; GRH_BYTES],
    pub mad: &'a Mad,
}

/// What becomes of an [`Arrival`].
pub enum Verdict {
    Accepted(Address),
    Malformed,
    /// It was for the driver, or for nobody.
    Skipped,
}

pub struct QueuePair {
    // In the order of dropping: the adapter lets go of the memory before that is unmapped.
    pair: RawQueuePair,
    /// Only [`QueuePair::poll`] may take its entries.
    pub completions: RawCompletionQueue,
    _registration: Registration,
    _memory: Arc<MmapRaw>,
    pub domain: RawDomain,
    /// The first position of the receive ring that has not been posted.
    expected: u32,
    /// The first position of the send ring that the adapter may still read, and the last.
    sending: Option<(u32, u32)>,
    /// The first `staged` are the next chain.
    sends: Box<[SendWork; CHAIN]>,
    send_segments: Box<[Segment; CHAIN]>,
    staged: usize,
    /// One for each slot of the receive ring, which names its three `_parts`.
    receives: Vec<ReceiveWork>,
    _parts: Vec<[Segment; 3]>,
    entries: Box<[WorkCompletion; CHAIN]>,
}

impl QueuePair {
    /// A queue pair that is ready to send, and has every slot of `inbound` to receive into.
    pub fn open(
        port: &Port,
        pkey_index: u16,
        memory: &Arc<MmapRaw>,
        inbound: &ReceiveSlots,
    ) -> Result<QueuePair, DeviceError> {
        let context = port.device().verbs()?;
        let (domain, slots) = (RawDomain::new(&context)?, SLOTS as u32);
        let completions = RawCompletionQueue::new(&context, 2 * slots)?;
        let mut capacity = Capacity::new(slots, slots);
        capacity.receive_segments = inbound.parts(0).len() as u32;
        let pair = domain.queue_pair(Transport::Datagram, capacity, [&completions; 2], None)?;
        pair.activate_datagram(port.number(), pkey_index, Address::GSI_QKEY)
            .map_err(explain_refused_key)?;
        let (start, length) = (memory.as_mut_ptr(), memory.len());
        // SAFETY: `_memory` outlives the registration, and no peer gets access.
        let registration = unsafe { domain.register(start, length, Access::LOCAL_WRITE) }?;
        let key = registration.local_key();
        let part = |(start, length): (*mut u8, _)| segment(start.expose_provenance(), length, key);
        let parts = Vec::from_iter((0..slots).map(|slot| inbound.parts(slot).map(part)));
        let receives = parts
            .iter()
            .zip(RECEIVE..)
            .map(|(parts, id)| ReceiveWork::new(id, parts));
        let mut opened = QueuePair {
            pair,
            completions,
            _registration: registration,
            _memory: Arc::clone(memory),
            domain,
            expected: inbound.next(),
            sending: None,
            sends: Box::new([SendWork::new(0, opcode::SEND, &[]); CHAIN]),
            send_segments: Box::new([segment(0, Mad::SIZE, key); CHAIN]),
            staged: 0,
            receives: receives.collect(),
            _parts: parts,
            entries: Box::new([WorkCompletion::default(); CHAIN]),
        };
        opened.refill(inbound)?;
        Ok(opened)
    }

    pub fn number(&self) -> u32 {
        self.pair.number()
    }

    /// The first position of the send ring that is still the adapter's.
    #[inline]
    pub fn oldest_send(&self) -> Option<u32> {
        self.sending.map(|(oldest, _)| oldest)
    }

    /// Posts the slots that the dispatcher has finished with.
    #[inline]
    pub fn refill(&mut self, inbound: &ReceiveSlots) -> Result<(), VerbsError> {
        while let free @ REFILL.. = inbound.limit().wrapping_sub(self.expected) {
            let first = self.expected as usize % SLOTS;
            let chain = &mut self.receives[first..SLOTS.min(first + CHAIN.min(free as usize))];
            self.expected = self.expected.wrapping_add(chain.len() as u32);
            // SAFETY: the slots are registered, and the consumer has released them. Nothing looks
            // at one again before its completion, and at the excess never.
            unsafe { self.pair.post_receive(chain) }.map_err(|it| it.error)?;
        }
        Ok(())
    }

    /// How many slots wait for [`QueuePair::send`]. At [`CHAIN`] there is room for no more.
    #[inline]
    pub fn staged(&self) -> usize {
        self.staged
    }

    /// Adds a slot to the chain. Its position is later than those before it.
    #[inline(always)]
    pub fn stage(&mut self, it: SendEntry) {
        let (work, segment) = (
            &mut self.sends[self.staged],
            &mut self.send_segments[self.staged],
        );
        segment.address = it.mad as u64;
        (work.segments, work.segment_count) = (&raw const *segment, 1);
        (work.id, work.flags) = (u64::from(it.position) + PROBE * u64::from(it.is_probe), 0);
        work.target.datagram = DatagramTarget {
            handle: it.handle,
            qp: it.qp,
            qkey: Address::GSI_QKEY,
        };
        self.staged += 1;
    }

    /// Posts the chain, of which only the last is signalled. `refused` gets the position of each
    /// slot that was not posted and is no probe.
    ///
    /// # Safety
    /// Each handle is of this domain. It lives, and the slot stays as it is, until
    /// [`QueuePair::oldest_send`] has passed the slot or this is dropped.
    #[inline]
    pub unsafe fn send(&mut self, refused: impl FnMut(u32)) -> Result<(), VerbsError> {
        let chain = &mut self.sends[..std::mem::take(&mut self.staged)];
        let (Some(first), Some(last)) = (chain.first().map(|it| it.id as u32), chain.last_mut())
        else {
            return Ok(());
        };
        last.flags = flag::SIGNALED;
        self.sending = Some((
            self.sending.map_or(first, |(oldest, _)| oldest),
            last.id as u32,
        ));
        // SAFETY: each request is a datagram of one registered slot, whose segment stays put during
        // the call. The caller keeps the slots and the handles until they complete.
        unsafe { self.pair.post_send(chain) }.map_err(|PostError { posted, error }| {
            let mads = chain.iter().skip(posted).filter(|it| it.id & PROBE == 0);
            mads.map(|it| it.id as u32).for_each(refused);
            error
        })
    }

    /// Takes the completions that are there, and has `decide` decide on each arrival.
    #[inline]
    pub fn poll(
        &mut self,
        inbound: &mut ReceiveSlots,
        mut decide: impl FnMut(Arrival<'_>) -> Verdict,
    ) -> Result<(), VerbsError> {
        // This ends, since nothing is posted meanwhile.
        loop {
            let count = self.completions.poll(&mut self.entries[..])?;
            for completion in &self.entries[..count] {
                let position = completion.id as u32;
                if completion.status != 0 {
                    return Err(failure(completion));
                } else if completion.id & RECEIVE == 0 {
                    let rest = self.sending.filter(|(_, last)| *last != position);
                    self.sending = rest.map(|(_, last)| (position.wrapping_add(1), last));
                    continue;
                } else if position != inbound.next() % SLOTS as u32 {
                    return Err(VerbsError::invalid("receives completed out of order"));
                }
                // SAFETY: this completion, of the receive at `inbound.next()`, ends the adapter's use of it.
                let (grh, mad) = unsafe { inbound.arrived() };
                match decide(Arrival {
                    completion,
                    grh,
                    mad,
                }) {
                    Verdict::Accepted(source) => inbound.accept(&source),
                    Verdict::Malformed => inbound.reject(),
                    Verdict::Skipped => inbound.skip(),
                }
            }
            if count < CHAIN {
                return Ok(());
            }
        }
    }
}

#[inline]
fn segment(start: usize, length: usize, local_key: u32) -> Segment {
    Segment {
        address: start as u64,
        length: length as u32,
        local_key,
    }
}

#[cold]
fn failure(completion: &WorkCompletion) -> VerbsError {
    let status = completion.status();
    VerbsError::invalid(format!("a work request ended with {status:?}"))
}

fn explain_refused_key(error: VerbsError) -> VerbsError {
    match error.errno() {
        Some(libc::EPERM) => VerbsError::Unavailable(
            "a queue pair with the management Q_Key needs CAP_NET_RAW: run as root, or grant it \
             with `setcap cap_net_raw+ep PROGRAM` or systemd's AmbientCapabilities"
                .into(),
        ),
        _ => error,
    }
}
