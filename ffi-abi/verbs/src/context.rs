//! An open device, and the tables of operations that the header's inline functions call.

#![allow(unsafe_code)]
#![allow(
    clippy::missing_transmute_annotations,
    reason = "each entry has its type"
)]

use std::ffi::c_int;
use std::mem::offset_of;
use std::os::fd::{AsFd, AsRawFd};
use std::sync::atomic::{AtomicBool, Ordering};

use madrigal_device::verbs;

use crate::bindings::{ibv_context, ibv_context_ops, verbs_context};
use crate::call::{create, errno, number};
use crate::devices::Device;
use crate::events::Subjects;
use crate::handle::{Handle, Kind, Object, operation};
use crate::{completions, memory, pairs, posting, queries};

pub struct Context {
    pub verbs: verbs::Context,
    pub events: verbs::Events,
    pub subjects: Subjects,
    has_told_of_removal: AtomicBool,
}

impl Context {
    pub fn is_first_to_hear_of_removal(&self) -> bool {
        !self.has_told_of_removal.swap(true, Ordering::Relaxed)
    }
}

impl Kind for Context {
    type Public = verbs_context;
    const OFFSET: usize = offset_of!(verbs_context, context);
}

fn operations() -> ibv_context_ops {
    ibv_context_ops {
        _compat_query_device: operation!(queries::ibv_query_device),
        _compat_query_port: operation!(queries::ibv_query_port),
        alloc_mw: operation!(memory::allocate_window),
        bind_mw: operation!(posting::bind_window),
        dealloc_mw: operation!(memory::free_window),
        poll_cq: operation!(completions::poll),
        req_notify_cq: operation!(completions::arm),
        post_srq_recv: operation!(posting::post_shared_receive),
        post_send: operation!(posting::post_send),
        post_recv: operation!(posting::post_receive),
        ..Default::default()
    }
}

#[unsafe(no_mangle)]
extern "C" fn ibv_open_device(device: Handle<Device>) -> Handle<Context> {
    create(|| {
        let device = device.share()?;
        let opened = device.provider.open_named(&device.name).map_err(errno)?;
        let verbs = opened.verbs().map_err(errno)?;
        let events = verbs.events().map_err(errno)?;
        // The header answers for each extended operation that is left out.
        let public = verbs_context {
            create_qp_ex: operation!(pairs::create_extended),
            sz: size_of::<verbs_context>(),
            context: ibv_context {
                device: device.pointer(),
                ops: operations(),
                cmd_fd: -1,
                async_fd: events.as_fd().as_raw_fd(),
                num_comp_vectors: 1,
                // This says that the extended operations come before the context.
                abi_compat: std::ptr::without_provenance_mut(usize::MAX),
                ..Default::default()
            },
            ..Default::default()
        };
        let own = Context {
            verbs,
            events,
            subjects: Subjects::default(),
            has_told_of_removal: false.into(),
        };
        Ok(Object::new(public, own).hand_out())
    })
}

#[unsafe(no_mangle)]
extern "C" fn ibv_close_device(context: Handle<Context>) -> c_int {
    number(|| context.release().map(|_| 0))
}
