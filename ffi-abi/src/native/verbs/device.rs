//! What a device can do with verbs, and what it reports unasked.

use std::os::fd::{AsFd, AsRawFd};
use std::sync::Arc;

use madrigal::verbs::{Atomicity, Event, Events, PortEvent, QueuePairEvent};
use zerocopy::{Immutable, IntoBytes};

use super::waiting::Awaited;
use crate::boundary::Out;
use crate::native::device::mdg_device;
use crate::native::{Lookup, create, give, handle, mdg_result, query, size};
use crate::verbs;

/// The device has atomics.
pub const MDG_LIMITS_ATOMICS: u32 = 0x1;

/// The most that a device has of each verbs object, or 0 if it lacks them.
#[derive(IntoBytes, Immutable)]
#[repr(C)]
pub struct mdg_limits {
    pub size: u32,
    /// MDG_LIMITS_ATOMICS, or 0.
    pub flags: u32,
    pub mr_bytes: u64,
    pub pds: u32,
    pub mrs: u32,
    pub mws: u32,
    pub ahs: u32,
    pub cqs: u32,
    pub cq_entries: u32,
    pub qps: u32,
    /// Of one send or receive queue.
    pub qp_requests: u32,
    /// Of one request.
    pub qp_segments: u32,
    pub srqs: u32,
    pub srq_requests: u32,
    pub srq_segments: u32,
    /// The reads and atomics that one queue pair serves at once.
    pub responder_resources: u32,
    /// Those that it has outstanding.
    pub initiator_depth: u32,
}

/// The device's limits for verbs. On an adapter this, like any verb, loads libibverbs.
///
/// Ownership: nothing is kept. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_device_limits(
    device: *mut mdg_device,
    limits: Out<mdg_limits>,
) -> mdg_result {
    query(limits, "limits", || {
        let most = verbs::open(&device.get()?)?.limits()?;
        Ok(mdg_limits {
            size: size::<mdg_limits>(),
            flags: u32::from(most.atomicity != Atomicity::None) * MDG_LIMITS_ATOMICS,
            mr_bytes: most.max_region_bytes,
            pds: most.max_domains,
            mrs: most.max_regions,
            mws: most.max_windows,
            ahs: most.max_address_handles,
            cqs: most.max_completion_queues,
            cq_entries: most.max_completions,
            qps: most.max_queue_pairs,
            qp_requests: most.max_requests,
            qp_segments: most.max_segments,
            srqs: most.max_shared_queues,
            srq_requests: most.max_shared_requests,
            srq_segments: most.max_shared_segments,
            responder_resources: most.max_responder_resources,
            initiator_depth: most.max_initiator_depth,
        })
    })
}

/// A queue of a device's events. One that happens again before it is taken is given once.
pub struct mdg_events;
handle!(mdg_events => Arc<Awaited<Events>>);

/// What happened. Later versions add kinds.
#[derive(IntoBytes, Immutable)]
#[repr(u32)]
pub enum mdg_event_kind {
    MDG_EVENT_OTHER = 0,
    MDG_EVENT_PORT_ACTIVE = 1,
    /// The port is no longer active.
    MDG_EVENT_PORT_DOWN = 2,
    MDG_EVENT_PORT_LID = 3,
    MDG_EVENT_PORT_GIDS = 4,
    MDG_EVENT_PORT_PKEYS = 5,
    /// The port has another subnet manager, or that asks its clients to register again.
    MDG_EVENT_PORT_MANAGER = 6,
    /// The queue pair has failed, by its own fault or its peer's.
    MDG_EVENT_QP_ERROR = 16,
    /// Its send queue has drained.
    MDG_EVENT_QP_DRAINED = 17,
    /// It will take no more from its shared receive queue.
    MDG_EVENT_QP_LAST_RECEIVE = 18,
    MDG_EVENT_CQ_OVERRUN = 32,
    /// The shared receive queue has fallen below its limit.
    MDG_EVENT_SRQ_LOW = 48,
    MDG_EVENT_SRQ_ERROR = 49,
}

/// Something that a device reported.
#[derive(IntoBytes, Immutable)]
#[repr(C)]
pub struct mdg_event {
    pub size: u32,
    pub kind: mdg_event_kind,
    /// The number of the port or the queue pair, or the `id` of the queue.
    pub subject: u64,
}

impl From<Event> for mdg_event {
    fn from(event: Event) -> mdg_event {
        use QueuePairEvent::{AccessViolation, Drained, Fatal, InvalidRequest, LastReceive};
        use mdg_event_kind::*;
        let of_port = |event| match event {
            PortEvent::Active => MDG_EVENT_PORT_ACTIVE,
            PortEvent::Down => MDG_EVENT_PORT_DOWN,
            PortEvent::LidChanged => MDG_EVENT_PORT_LID,
            PortEvent::GidsChanged => MDG_EVENT_PORT_GIDS,
            PortEvent::PkeysChanged => MDG_EVENT_PORT_PKEYS,
            PortEvent::ManagerChanged | PortEvent::Reregister => MDG_EVENT_PORT_MANAGER,
            _ => MDG_EVENT_OTHER,
        };
        let of_pair = |event| match event {
            Fatal | InvalidRequest | AccessViolation => MDG_EVENT_QP_ERROR,
            Drained => MDG_EVENT_QP_DRAINED,
            LastReceive => MDG_EVENT_QP_LAST_RECEIVE,
            _ => MDG_EVENT_OTHER,
        };
        let (kind, subject) = match event {
            Event::Port(number, event) => (of_port(event), number.into()),
            Event::QueuePair(number, event) => (of_pair(event), number.into()),
            Event::CompletionQueueError(id) => (MDG_EVENT_CQ_OVERRUN, id),
            Event::SharedQueueLow(id) => (MDG_EVENT_SRQ_LOW, id),
            Event::SharedQueueError(id) => (MDG_EVENT_SRQ_ERROR, id),
            _ => (MDG_EVENT_OTHER, 0),
        };
        mdg_event {
            size: size::<mdg_event>(),
            kind,
            subject,
        }
    }
}

/// Subscribes to the events of the device's ports, and of the queues that are made from this handle.
///
/// Ownership: free `*events`. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_events_new(
    device: *mut mdg_device,
    events: Out<*mut mdg_events>,
) -> mdg_result {
    create(events, "events", || {
        Awaited::new(verbs::open(&device.get()?)?.events()?)
    })
}

/// Unsubscribes. A wait on another thread gives MDG_ERROR_CANCELLED.
///
/// Ownership: ends the handle. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_events_free(events: *mut mdg_events) -> mdg_result {
    Awaited::free(events)
}

/// Takes the next event. MDG_ERROR_TIMEOUT if none comes in time; MDG_ERROR_REMOVED once the
/// device is gone.
///
/// Ownership: nothing is kept. Threads: any; it blocks.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_events_next(
    events: *mut mdg_events,
    timeout_ms: u32,
    event: Out<mdg_event>,
) -> mdg_result {
    query(event, "event", || {
        let events = events.get()?;
        Ok(events.wait(events.within(timeout_ms))?.into())
    })
}

/// A descriptor that turns readable when mdg_events_next is worth calling with a timeout of 0.
///
/// Ownership: the handle's; only poll it. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_events_descriptor(
    events: *mut mdg_events,
    descriptor: Out<i32>,
) -> mdg_result {
    give(descriptor, "descriptor", || {
        Ok(events.get()?.as_fd().as_raw_fd())
    })
}
