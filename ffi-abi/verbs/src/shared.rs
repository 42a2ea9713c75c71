//! Shared receive queues.

#![allow(unsafe_code)]

use std::ffi::c_int;
use std::sync::Arc;

use madrigal_device::verbs::SharedCapacity;
use madrigal_device::verbs::raw::RawSharedQueue;
use nix::errno::Errno;

use crate::bindings::*;
use crate::call::{code, create, errno};
use crate::domain::Domain;
use crate::events::{Subject, Unacknowledged};
use crate::handle::{Handle, Kind, Object, Out, store};

pub struct Shared {
    pub raw: RawSharedQueue,
    pub events: Arc<Unacknowledged>,
    domain: Arc<Object<Domain>>,
}

impl Kind for Shared {
    type Public = ibv_srq;
}

#[unsafe(no_mangle)]
extern "C" fn ibv_create_srq(
    domain: Handle<Domain>,
    wanted: Option<&ibv_srq_init_attr>,
) -> Handle<Shared> {
    create(|| {
        let (domain, wanted) = (domain.share()?, wanted.ok_or(Errno::EINVAL)?);
        let mut capacity = SharedCapacity::new(wanted.attr.max_wr);
        capacity.segments = wanted.attr.max_sge;
        let public = ibv_srq {
            context: domain.context.pointer(),
            srq_context: wanted.srq_context,
            pd: domain.pointer(),
            ..Default::default()
        };
        let own = Shared {
            raw: domain.raw.shared_queue(capacity).map_err(errno)?,
            events: Arc::default(),
            domain,
        };
        let shared = Object::new(public, own);
        let (subjects, id) = (&shared.domain.context.subjects, shared.raw.id());
        subjects.add(
            Subject::Shared(id),
            shared.pointer::<ibv_srq>(),
            &shared.events,
        );
        Ok(shared.hand_out())
    })
}

#[unsafe(no_mangle)]
extern "C" fn ibv_modify_srq(
    shared: Handle<Shared>,
    change: Option<&ibv_srq_attr>,
    mask: u32,
) -> c_int {
    code(|| {
        let (raw, change) = (&shared.get()?.raw, change.ok_or(Errno::EINVAL)?);
        if mask & IBV_SRQ_MAX_WR != 0 {
            raw.resize(change.max_wr).map_err(errno)?;
        }
        if mask & IBV_SRQ_LIMIT != 0 {
            raw.set_limit(change.srq_limit).map_err(errno)?;
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn ibv_query_srq(shared: Handle<Shared>, out: Out<'_, ibv_srq_attr>) -> c_int {
    code(|| {
        let now = shared.get()?.raw.query().map_err(errno)?;
        let attributes = ibv_srq_attr {
            max_wr: now.receives,
            max_sge: now.segments,
            srq_limit: now.limit,
        };
        store(out, attributes)
    })
}

#[unsafe(no_mangle)]
extern "C" fn ibv_destroy_srq(shared: Handle<Shared>) -> c_int {
    code(|| {
        let shared = shared.destroy()?;
        (shared.domain.context.subjects).remove(Subject::Shared(shared.raw.id()));
        Ok(())
    })
}
