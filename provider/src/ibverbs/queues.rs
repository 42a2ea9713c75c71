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

use super::adapter::{Adapter, Owned, Parent, operation, ours};
use super::attributes;
use super::bindings::*;
use super::completions::Cq;
use super::domain::{Mw, Pd};

type Post<Queue, Work> = unsafe extern "C" fn(*mut Queue, *mut Work, *mut *mut Work) -> c_int;

/// Links a chain of receives and posts it.
///
/// # Safety
/// The requests are valid for this queue.
#[inline(always)]
unsafe fn post_receives<Queue>(
    queue: &Owned<Queue>,
    verb: Post<Queue, ibv_recv_wr>,
    chain: &mut [ReceiveWork],
) -> PostResult {
    let (mut first, mut refused) = (ptr::null_mut(), ptr::null_mut());
    for work in chain.iter_mut().rev() {
        work.next = first;
        first = work;
    }
    if first.is_null() {
        return Ok(());
    }
    // SAFETY: `layouts` proves that they are `ibv_recv_wr`. The list ends in null, as the verb
    // expects, and this function requires its requests to be valid.
    match unsafe { verb(queue.get(), first.cast(), &mut refused) } {
        0 => Ok(()),
        code => Err(refusal(&queue.adapter, code, chain.iter(), refused.addr())),
    }
}

#[cold]
fn refusal<'a, Work: 'a>(
    adapter: &Adapter,
    code: c_int,
    chain: impl Iterator<Item = &'a Work>,
    refused: usize,
) -> PostError {
    // A driver whose doorbell fails names no request, and has queued them all.
    let posted = chain
        .take_while(|&work| ptr::from_ref(work).addr() != refused)
        .count();
    let error = match code.saturating_abs() {
        libc::ENOMEM | libc::ENOSPC => VerbsError::QueueFull,
        _ => adapter.failure("post a request", code),
    };
    PostError { posted, error }
}

pub struct Qp {
    pair: Owned<ibv_qp>,
    send: Post<ibv_qp, ibv_send_wr>,
    receive: Post<ibv_qp, ibv_recv_wr>,
    number: u32,
    transport: Transport,
    capacity: Capacity,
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

    /// Mellanox's drivers copy a length into a word whose top bit marks inline data, so the adapter
    /// would see none of the bytes of 2 GiB.
    fn longest_segment(&self) -> u32 {
        (1 << 31) - u32::from(self.pair.adapter.vendor == madrigal_wire::MELLANOX_OUI)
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

    unsafe fn post_send(&self, first: *mut SendWork) -> PostResult {
        let mut refused = ptr::null_mut();
        // SAFETY: `layouts` proves that they are `ibv_send_wr`, and this method requires a list of valid ones.
        unsafe {
            match (self.send)(self.pair.get(), first.cast(), &mut refused) {
                0 => Ok(()),
                code => Err(refusal(
                    &self.pair.adapter,
                    code,
                    SendWork::list(first),
                    refused.addr(),
                )),
            }
        }
    }

    unsafe fn post_receive(&self, chain: &mut [ReceiveWork]) -> PostResult {
        // SAFETY: this method requires requests that are valid for the queue pair.
        unsafe { post_receives(&self.pair, self.receive, chain) }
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
        // SAFETY: this method requires requests that are valid for the shared queue.
        unsafe { post_receives(&self.queue, self.receive, chain) }
    }

    fn id(&self) -> u64 {
        self.queue.get().addr() as u64
    }
}
