//! Queue pairs: their making, their states and their end.

#![allow(unsafe_code)]

use std::ffi::c_int;
use std::sync::Arc;

use madrigal_device::verbs::Transport;
use madrigal_device::verbs::raw::RawQueuePair;
use nix::errno::Errno;

use crate::attributes::{capacity_from, capacity_to, only, pair_from, pair_to};
use crate::bindings::*;
use crate::builder::{self, Builder};
use crate::call::{Result, code, create, errno};
use crate::completions::Queue;
use crate::context::Context;
use crate::domain::Domain;
use crate::events::{Subject, Unacknowledged};
use crate::handle::{Handle, Kind, Object, Out, store};
use crate::shared::Shared;

/// The attributes that no simulated queue pair has.
const UNSUPPORTED: u32 = IBV_QP_ALT_PATH | IBV_QP_CAP | IBV_QP_RATE_LIMIT;

pub struct Pair {
    pub raw: RawQueuePair,
    pub signals_all: bool,
    /// It has one if it was made with operations for `ibv_wr_post`.
    pub builder: Option<Builder>,
    pub events: Arc<Unacknowledged>,
    pub domain: Arc<Object<Domain>>,
    _queues: [Arc<Object<Queue>>; 2],
    _shared: Option<Arc<Object<Shared>>>,
}

impl Kind for Pair {
    type Public = ibv_qp_ex;
}

fn make(
    domain: Handle<Domain>,
    wanted: &ibv_qp_init_attr,
    is_extended: bool,
) -> Result<Handle<Pair>> {
    let transport = match wanted.qp_type {
        IBV_QPT_RC => Transport::ReliableConnected,
        IBV_QPT_UC => Transport::UnreliableConnected,
        IBV_QPT_UD => Transport::Datagram,
        _ => return Err(Errno::EOPNOTSUPP),
    };
    // SAFETY: a program passes its queues in these fields.
    let (send, receive, shared) = unsafe {
        (
            Handle::<Queue>::from_field(wanted.send_cq).share()?,
            Handle::<Queue>::from_field(wanted.recv_cq).share()?,
            Handle::<Shared>::from_field(wanted.srq).share().ok(),
        )
    };
    let (domain, mut capacity) = (domain.share()?, capacity_from(&wanted.cap));
    if shared.is_some() {
        (capacity.receives, capacity.receive_segments) = (0, 0);
    }
    let (queues, source) = (
        [&*send.raw, &*receive.raw],
        shared.as_ref().map(|it| &it.raw),
    );
    let raw = domain.raw.queue_pair(transport, capacity, queues, source);
    let raw = raw.map_err(errno)?;
    let base = ibv_qp {
        context: domain.context.pointer(),
        qp_context: wanted.qp_context,
        pd: domain.pointer(),
        send_cq: wanted.send_cq,
        recv_cq: wanted.recv_cq,
        srq: wanted.srq,
        qp_num: raw.number(),
        state: IBV_QPS_RESET,
        qp_type: wanted.qp_type,
        ..Default::default()
    };
    let own = Pair {
        raw,
        signals_all: wanted.sq_sig_all != 0,
        builder: is_extended.then(Builder::default),
        events: Arc::default(),
        domain,
        _queues: [send, receive],
        _shared: shared,
    };
    let pair = Object::new(builder::extend(base), own);
    let (subjects, number) = (&pair.domain.context.subjects, pair.raw.number());
    subjects.add(
        Subject::Pair(number),
        pair.pointer::<ibv_qp>(),
        &pair.events,
    );
    Ok(pair.hand_out())
}

/// A queue pair gets just the capacity that is asked for, so `wanted` stays true.
#[unsafe(no_mangle)]
extern "C" fn ibv_create_qp(
    domain: Handle<Domain>,
    wanted: Option<&ibv_qp_init_attr>,
) -> Handle<Pair> {
    create(|| make(domain, wanted.ok_or(Errno::EINVAL)?, false))
}

/// An older program's struct is shorter, so a field is read only if the mask names it.
pub unsafe extern "C" fn create_extended(
    _: Handle<Context>,
    wanted: *const ibv_qp_init_attr_ex,
) -> Handle<Pair> {
    create(|| {
        // SAFETY: the struct begins as the plain one does.
        let plain = unsafe { wanted.cast::<ibv_qp_init_attr>().as_ref() }.ok_or(Errno::EINVAL)?;
        // SAFETY: every version has the mask and the domain, and the fields that the mask names.
        let (mask, domain, flags, operations) = unsafe {
            let mask = (*wanted).comp_mask;
            (
                mask,
                Handle::from_field((*wanted).pd),
                (mask & IBV_QP_INIT_ATTR_CREATE_FLAGS != 0).then(|| (*wanted).create_flags),
                (mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS != 0).then(|| (*wanted).send_ops_flags),
            )
        };
        let others = mask & !(IBV_QP_INIT_ATTR_CREATE_FLAGS | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS);
        if others != IBV_QP_INIT_ATTR_PD
            || flags.unwrap_or(0) != 0
            || operations.unwrap_or(0) >= IBV_QP_EX_WITH_TSO.into()
        {
            return Err(Errno::EOPNOTSUPP);
        }
        make(domain, plain, operations.is_some())
    })
}

#[unsafe(no_mangle)]
extern "C" fn ibv_qp_to_qp_ex(pair: Handle<Pair>) -> *mut ibv_qp_ex {
    let extended = pair.get().ok().filter(|pair| pair.builder.is_some());
    extended.map(Object::public).unwrap_or_default()
}

fn show_state(pair: &Object<Pair>, state: ibv_qp_state) {
    // SAFETY: the struct is alive, and only a change or a query of the state writes this field.
    unsafe { (&raw mut (*pair.public()).qp_base.state).write_volatile(state) };
}

#[unsafe(no_mangle)]
extern "C" fn ibv_modify_qp(pair: Handle<Pair>, change: Option<&ibv_qp_attr>, mask: u32) -> c_int {
    code(|| {
        let (pair, raw) = (pair.get()?, change.ok_or(Errno::EINVAL)?);
        if mask & UNSUPPORTED != 0 {
            return Err(Errno::EOPNOTSUPP);
        }
        let mut change = only(pair_from(raw), raw.qp_state, mask);
        change.state = match mask & IBV_QP_STATE {
            0 => None,
            _ => Some(change.state.ok_or(Errno::EINVAL)?),
        };
        // Linux takes the low bits of a sequence number.
        change.send_psn = change.send_psn.map(|psn| psn & 0xff_ffff);
        change.receive_psn = change.receive_psn.map(|psn| psn & 0xff_ffff);
        pair.raw.modify(&change).map_err(errno)?;
        if change.state.is_some() {
            show_state(pair, raw.qp_state);
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn ibv_query_qp(
    pair: Handle<Pair>,
    attributes: Out<'_, ibv_qp_attr>,
    _mask: u32,
    creation: Out<'_, ibv_qp_init_attr>,
) -> c_int {
    code(|| {
        let pair = pair.get()?;
        let (mut now, _) = pair_to(&pair.raw.query().map_err(errno)?);
        (now.cur_qp_state, now.cap) = (now.qp_state, capacity_to(&pair.raw.capacity()));
        show_state(pair, now.qp_state);
        // SAFETY: the struct is alive, and is plain data.
        let base = unsafe { (&raw const (*pair.public()).qp_base).read() };
        let made = ibv_qp_init_attr {
            qp_context: base.qp_context,
            send_cq: base.send_cq,
            recv_cq: base.recv_cq,
            srq: base.srq,
            cap: now.cap,
            qp_type: base.qp_type,
            sq_sig_all: pair.signals_all.into(),
        };
        store(attributes, now).and(store(creation, made))
    })
}

#[unsafe(no_mangle)]
extern "C" fn ibv_destroy_qp(pair: Handle<Pair>) -> c_int {
    code(|| {
        let pair = pair.destroy()?;
        (pair.domain.context.subjects).remove(Subject::Pair(pair.raw.number()));
        Ok(())
    })
}

/// The answer is no: a message is copied in pieces, each in whatever order `memcpy` likes.
#[unsafe(no_mangle)]
extern "C" fn ibv_query_qp_data_in_order(_pair: Handle<Pair>, _opcode: u32, _flags: u32) -> c_int {
    0
}
