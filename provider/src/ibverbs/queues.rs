//! Queue pairs and shared receive queues.

#![allow(unsafe_code)]

use std::ffi::c_int;
use std::ptr;
use std::sync::{Arc, Mutex};

use madrigal_device::lock;
use madrigal_device::verbs::backend::{Pair, PairParts, Result, SharedQueue, Window};
use madrigal_device::verbs::raw::{PostError, PostResult, ReceiveWork, SendWork, WindowRange};
use madrigal_device::verbs::{
    Capacity, QueuePairAttributes, SharedCapacity, Transport, VerbsError,
};
use madrigal_wire::{Gid, Lid};

use super::adapter::{Owned, Parent, operation, ours};
use super::attributes;
use super::bindings::*;
use super::completions::Cq;
use super::domain::{Mw, Pd};

type Post<Queue, Work> = unsafe extern "C" fn(*mut Queue, *mut Work, *mut *mut Work) -> c_int;

/// Links a chain and posts it.
///
/// # Safety
/// `Ours` has the layout of `Work`, and the requests are valid for this queue.
#[inline]
unsafe fn post<Queue, Work, Ours>(
    queue: &Owned<Queue>,
    verb: Post<Queue, Work>,
    chain: &mut [Ours],
    link: impl Fn(&mut Ours, *mut Ours),
) -> PostResult {
    let (first, length) = (chain.as_mut_ptr(), chain.len());
    if length == 0 {
        return Ok(());
    }
    let mut refused = ptr::null_mut();
    // SAFETY: every index is within the chain. Once linked it is a list of `Work` that ends in null,
    // as the verb expects, and this function requires its requests to be valid.
    let code = unsafe {
        for index in 1..length {
            link(&mut *first.add(index - 1), first.add(index));
        }
        link(&mut *first.add(length - 1), ptr::null_mut());
        verb(queue.get(), first.cast(), &mut refused)
    };
    if code == 0 {
        return Ok(());
    }
    // A driver whose doorbell fails names no request, and has queued them all.
    let posted = (refused.addr().wrapping_sub(first.addr()) / size_of::<Ours>()).min(length);
    let error = match code.saturating_abs() {
        libc::ENOMEM | libc::ENOSPC => VerbsError::QueueFull,
        _ => queue.adapter.failure("post a request", code),
    };
    Err(PostError { posted, error })
}

/// The first request with a segment of 2 GiB. Mellanox's drivers copy a length into a word
/// whose top bit marks inline data, so the adapter would see none of its bytes.
///
/// # Safety
/// Each request lists readable segments.
#[inline]
unsafe fn first_oversized(chain: &[SendWork]) -> Option<usize> {
    chain.iter().position(|work| {
        // SAFETY: the index is below the request's count of segments, which are readable.
        let length = |index| unsafe { (*work.segments.add(index)).length };
        (0..work.segment_count as usize).any(|index| length(index) >= 1 << 31)
    })
}

pub struct Qp {
    pair: Owned<ibv_qp>,
    send: Post<ibv_qp, ibv_send_wr>,
    receive: Post<ibv_qp, ibv_recv_wr>,
    number: u32,
    transport: Transport,
    capacity: Capacity,
    is_mellanox: bool,
    /// A queue pair that is attached to one cannot be destroyed.
    groups: Mutex<Vec<(Gid, Lid)>>,
}

impl Qp {
    pub fn create(domain: &Pd, parts: PairParts<'_>) -> Result<Qp> {
        let (send, receive) = (ours::<Cq>(parts.send)?, ours::<Cq>(parts.receive)?);
        let shared = parts.shared.map(|shared| ours::<Srq>(shared)).transpose()?;
        let mut parents: Vec<Parent> = vec![send.queue.clone(), receive.queue.clone()];
        parents.extend(shared.map(|shared| shared.queue.clone() as Parent));
        parents.push(domain.0.clone());
        let mut wanted = ibv_qp_init_attr {
            send_cq: send.queue.get(),
            recv_cq: receive.queue.get(),
            srq: shared.map_or(ptr::null_mut(), |shared| shared.queue.get()),
            cap: attributes::capacity_to(&parts.capacity),
            qp_type: attributes::transport_to(parts.transport)?,
            ..Default::default()
        };
        let (sends, receives) = (parts.capacity.sends, parts.capacity.receives);
        let inline_bytes = parts.capacity.inline_bytes;
        let action = format!(
            "create a queue pair for {sends} sends, {receives} receives and {inline_bytes} inline bytes"
        );
        let (adapter, library) = (&domain.0.adapter, domain.0.library());
        // SAFETY: all that it is made from is alive, and is among its parents.
        let pair = unsafe {
            let made = library.ibv_create_qp(domain.0.get(), &mut wanted);
            adapter.own(&action, made, library.ibv_destroy_qp, &parents)?
        };
        Ok(Qp {
            // SAFETY: it is not null, and no other thread knows of it yet.
            number: unsafe { (*pair.get()).qp_num },
            pair,
            send: operation(adapter.operations().post_send, "sending")?,
            receive: operation(adapter.operations().post_recv, "receiving")?,
            transport: parts.transport,
            capacity: attributes::capacity_from(&wanted.cap),
            is_mellanox: adapter.vendor == madrigal_wire::MELLANOX_OUI,
            groups: Mutex::default(),
        })
    }
}

// SAFETY: libibverbs queues no request from `bad_wr` on, and the adapter has let go of all the
// others when a reset or `ibv_destroy_qp` returns.
unsafe impl Pair for Qp {
    fn number(&self) -> u32 {
        self.number
    }

    fn capacity(&self) -> Capacity {
        self.capacity
    }

    fn query(&self) -> Result<QueuePairAttributes> {
        let (mut raw, mut at_creation) = Default::default();
        let mask = attributes::meaningful(self.transport);
        // SAFETY: `run` gives the live queue pair, and the verb fills both structs.
        self.pair.run("query a queue pair", |verbs, pair| unsafe {
            verbs.ibv_query_qp(pair, &mut raw, mask as c_int, &mut at_creation)
        })?;
        let all = attributes::pair_from(&raw);
        Ok(attributes::only(all, raw.qp_state, mask))
    }

    fn modify(&self, change: &QueuePairAttributes) -> Result<()> {
        let action = match (change.qkey, change.path) {
            (Some(qkey @ 0x8000_0000..), _) => {
                format!("set Q_Key {qkey:#x}, which needs CAP_NET_RAW")
            }
            (_, Some(path)) => match path.grh {
                Some(grh) => format!("set a queue pair's path to {}", grh.gid),
                None => format!("set a queue pair's path to LID {} with no GRH", path.lid),
            },
            _ => "modify a queue pair".into(),
        };
        let (mut raw, mask) = attributes::pair_to(change);
        // SAFETY: `run` gives the live queue pair, and the mask names the fields that are set.
        self.pair.run(&action, |verbs, pair| unsafe {
            verbs.ibv_modify_qp(pair, &mut raw, mask as c_int)
        })
    }

    unsafe fn post_send(&self, chain: &mut [SendWork]) -> PostResult {
        // SAFETY: `Pair::post_send` requires each request to list readable segments.
        let oversized = self.is_mellanox.then(|| unsafe { first_oversized(chain) });
        let posted = oversized.flatten().unwrap_or(chain.len());
        let (fitting, rest) = chain.split_at_mut(posted);
        // SAFETY: `layouts` proves that they are `ibv_send_wr`, and this method requires valid ones.
        unsafe { post(&self.pair, self.send, fitting, |it, next| it.next = next) }?;
        if rest.is_empty() {
            return Ok(());
        }
        let error = VerbsError::invalid("this adapter takes only segments of less than 2 GiB");
        Err(PostError { posted, error })
    }

    unsafe fn post_receive(&self, chain: &mut [ReceiveWork]) -> PostResult {
        // SAFETY: `layouts` proves that they are `ibv_recv_wr`, and this method requires valid ones.
        unsafe { post(&self.pair, self.receive, chain, |it, next| it.next = next) }
    }

    unsafe fn bind_window(
        &self,
        window: &dyn Window,
        id: u64,
        flags: u32,
        range: WindowRange,
    ) -> Result<u32> {
        let bind = operation(self.pair.adapter.operations().bind_mw, "windows of type 1")?;
        let own: &Mw = ours(window)?;
        let (window, _alone) = (&own.window, lock(&own.binding));
        // SAFETY: the window is borrowed, and so alive, and its type never changes.
        if range.region == 0 || unsafe { (*window.get()).type_ } != IBV_MW_TYPE_1 {
            let why = "this binding needs a region and a window of type 1";
            return Err(VerbsError::invalid(why));
        }
        let mut request = ibv_mw_bind {
            wr_id: id,
            send_flags: flags,
            bind_info: ibv_mw_bind_info {
                mr: ptr::with_exposed_provenance_mut(range.region),
                addr: range.address,
                length: range.length,
                mw_access_flags: range.access.bits(),
            },
        };
        // SAFETY: the queue pair and the window are alive, and this method requires the region's
        // token to be that of a live `ibv_mr`. `binding` guards `rkey`.
        unsafe {
            let code = bind(self.pair.get(), window.get(), &mut request);
            self.pair.adapter.check("bind a memory window", code)?;
            Ok((*window.get()).rkey)
        }
    }

    fn set_multicast(&self, group: Gid, lid: Lid, attached: bool) -> Result<()> {
        let library = self.pair.library();
        let (verb, action) = if attached {
            (library.ibv_attach_mcast, "attach to a multicast group")
        } else {
            (library.ibv_detach_mcast, "detach from a multicast group")
        };
        let mut groups = lock(&self.groups);
        // SAFETY: `self` keeps the queue pair alive, and the GID is only read during the call.
        let code = unsafe { verb(self.pair.get(), &ibv_gid { raw: group.0 }, lid.0) };
        self.pair.adapter.check(action, code)?;
        groups.retain(|known| *known != (group, lid));
        groups.extend(attached.then_some((group, lid)));
        Ok(())
    }

    fn destroy(&mut self) -> Result<()> {
        let groups = std::mem::take(&mut *lock(&self.groups));
        for (group, lid) in groups {
            let _ = self.set_multicast(group, lid, false);
        }
        self.pair.destroy("destroy a queue pair")
    }
}

pub struct Srq {
    queue: Arc<Owned<ibv_srq>>,
    receive: Post<ibv_srq, ibv_recv_wr>,
}

impl Srq {
    pub fn create(domain: &Pd, capacity: SharedCapacity) -> Result<Srq> {
        let mut wanted = ibv_srq_init_attr::default();
        (wanted.attr.max_wr, wanted.attr.max_sge) = (capacity.receives, capacity.segments);
        let receives = capacity.receives;
        let action = format!("create a shared receive queue for {receives} receives");
        let (library, table) = (domain.0.library(), domain.0.adapter.operations());
        // SAFETY: the domain is borrowed, and so alive, and becomes the queue's parent.
        let queue = unsafe {
            let made = library.ibv_create_srq(domain.0.get(), &mut wanted);
            domain.own(&action, made, library.ibv_destroy_srq)?
        };
        let shared = Srq {
            queue: Arc::new(queue),
            receive: operation(table.post_srq_recv, "shared receive queues")?,
        };
        // Creation ignores a limit.
        if capacity.limit != 0 {
            shared.modify(None, Some(capacity.limit))?;
        }
        Ok(shared)
    }
}

// SAFETY: libibverbs queues no request from `bad_wr` on, and the adapter has let go of all the
// others when `ibv_destroy_srq` returns.
unsafe impl SharedQueue for Srq {
    fn query(&self) -> Result<SharedCapacity> {
        let mut raw = ibv_srq_attr::default();
        // SAFETY: `run` gives the live queue, and the verb fills the struct.
        let query = |verbs: &Library, queue| unsafe { verbs.ibv_query_srq(queue, &mut raw) };
        self.queue.run("query a shared receive queue", query)?;
        let mut capacity = SharedCapacity::new(raw.max_wr);
        (capacity.limit, capacity.segments) = (raw.srq_limit, raw.max_sge);
        Ok(capacity)
    }

    fn modify(&self, requests: Option<u32>, limit: Option<u32>) -> Result<()> {
        let mut raw = ibv_srq_attr {
            max_wr: requests.unwrap_or(0),
            max_sge: 0,
            srq_limit: limit.unwrap_or(0),
        };
        let mask = requests.map_or(0, |_| IBV_SRQ_MAX_WR) | limit.map_or(0, |_| IBV_SRQ_LIMIT);
        let action = "modify a shared receive queue";
        // SAFETY: `run` gives the live queue, and the mask names the fields that are set.
        self.queue.run(action, |verbs, queue| unsafe {
            verbs.ibv_modify_srq(queue, &mut raw, mask as c_int)
        })
    }

    unsafe fn post_receive(&self, chain: &mut [ReceiveWork]) -> PostResult {
        // SAFETY: `layouts` proves that they are `ibv_recv_wr`, and this method requires valid ones.
        unsafe { post(&self.queue, self.receive, chain, |it, next| it.next = next) }
    }

    fn id(&self) -> u64 {
        self.queue.get().addr() as u64
    }
}

#[test]
fn a_segment_of_two_gibibytes_is_found() {
    use madrigal_device::verbs::raw::{Segment, opcode};

    let segments = [(1 << 31) - 1, 1 << 31].map(|length| Segment {
        length,
        ..Segment::default()
    });
    let chain = [0, 1, 2].map(|count| SendWork::new(0, opcode::SEND, &segments[..count]));
    // SAFETY: the segments are still there.
    let found = unsafe { [first_oversized(&chain[..2]), first_oversized(&chain)] };
    assert_eq!(found, [None, Some(2)]);
}
