//! The context and its protection domains, which make all other objects.

#![allow(unsafe_code)]

use std::any::Any;
use std::sync::Arc;

use madrigal_device::driver::DeviceDriver;
use madrigal_device::poll::readable;
use madrigal_device::verbs::backend::{self, EventSink, PairParts, Result};
use madrigal_device::verbs::raw::WorkCompletion;
use madrigal_device::verbs::{
    Access, AddressVector, Capacity, DeviceLimits, GRH_BYTES, PortLimits, Transport, VerbsError,
};
use madrigal_wire::Lid;

use super::completions::Queue;
use super::memory::Extent;
use super::objects::{SimCompletions, SimHandle, SimPair, SimRegion};
use super::packet::{MTU, reply_route};
use super::pair::{PairState, Place};
use super::watcher::Watcher;
use super::{Adapter, Id};
use crate::device::SimDevice;

const MAX_REQUESTS: u32 = 1 << 15;
const MAX_SEGMENTS: u32 = 32;
const MAX_INLINE_BYTES: u32 = 512;
const MAX_COMPLETIONS: u32 = 1 << 20;
/// Each is an open port of the simulator.
const MAX_QUEUE_PAIRS: u32 = (1 << 14) - 1;
/// What is reported for objects that only memory limits.
const PLENTY: u32 = i32::MAX as u32;

/// Opens a simulated node for verbs.
pub fn open_verbs(node: SimDevice, sink: EventSink) -> Result<Box<dyn backend::Context>> {
    Ok(Box::new(SimContext {
        _watcher: Watcher::start(node.clone(), sink.clone())?,
        adapter: Arc::new(Adapter {
            node,
            tables: Default::default(),
        }),
        sink,
    }))
}

struct SimContext {
    _watcher: Watcher,
    adapter: Arc<Adapter>,
    sink: EventSink,
}

pub(super) fn check_entries(entries: u32) -> Result<()> {
    check_limit("a completion queue's entries", entries, MAX_COMPLETIONS)
}

fn check_limit(what: &str, wanted: u32, most: u32) -> Result<()> {
    if wanted > most {
        let cause = format!("{what} may be at most {most}, not {wanted}");
        return Err(VerbsError::invalid(cause));
    }
    Ok(())
}

impl backend::Context for SimContext {
    fn limits(&self) -> Result<DeviceLimits> {
        let node = &self.adapter.node;
        let first_port = *node.query()?.port_numbers().start();
        let mut limits = DeviceLimits::default();
        limits.page_sizes = u64::MAX << 12;
        limits.max_region_bytes = u64::MAX;
        limits.max_regions = PLENTY;
        limits.max_domains = PLENTY;
        limits.max_address_handles = PLENTY;
        limits.max_queue_pairs = MAX_QUEUE_PAIRS;
        limits.max_requests = MAX_REQUESTS;
        limits.max_segments = MAX_SEGMENTS;
        limits.max_completion_queues = PLENTY;
        limits.max_completions = MAX_COMPLETIONS;
        limits.max_pkeys = node.pkeys(first_port)?.len() as u16;
        Ok(limits)
    }

    fn port_limits(&self, port: u8) -> Result<PortLimits> {
        let node = &self.adapter.node;
        let mut limits = PortLimits::default();
        limits.max_mtu = MTU as u32;
        limits.active_mtu = MTU as u32;
        limits.max_message_bytes = MTU as u32;
        limits.gid_table_length = node.gids(port)?.len() as u32;
        limits.pkey_table_length = node.pkeys(port)?.len() as u16;
        let tables = &mut *self.adapter.tables();
        let pairs = tables.pairs.values_mut();
        for pair in pairs.filter(|pair| pair.attributes.port == Some(port)) {
            pair.take_in(&tables.regions, &mut tables.queues)?;
            limits.pkey_violations = limits.pkey_violations.saturating_add(pair.pkey_violations);
            limits.qkey_violations = limits.qkey_violations.saturating_add(pair.qkey_violations);
        }
        Ok(limits)
    }

    fn protection_domain(&self) -> Result<Box<dyn backend::Domain>> {
        Ok(Box::new(SimDomain {
            adapter: Arc::clone(&self.adapter),
            id: self.adapter.tables().new_id(),
        }))
    }

    fn completion_queue(&self, entries: u32) -> Result<Box<dyn backend::Completions>> {
        check_entries(entries)?;
        let mut tables = self.adapter.tables();
        let id = tables.new_id();
        let queue = Queue::new(id, entries.max(1), self.sink.clone());
        let queue = queue.map_err(VerbsError::os("create a completion queue"))?;
        let epoll = Arc::clone(&queue.epoll);
        tables.queues.insert(id, queue);
        let adapter = Arc::clone(&self.adapter);
        Ok(Box::new(SimCompletions { adapter, id, epoll }))
    }

    fn reply_vector(
        &self,
        port: u8,
        received: &WorkCompletion,
        grh: &[u8; GRH_BYTES],
    ) -> Result<AddressVector> {
        let mut vector = AddressVector::default();
        vector.port = port;
        vector.lid = Lid(received.source_lid);
        vector.sl = received.sl;
        vector.path_bits = received.path_bits;
        if received.flags & WorkCompletion::HAS_GRH != 0 {
            let foreign = || VerbsError::invalid("the GRH names none of the port's GIDs");
            vector.grh =
                Some(reply_route(grh, &self.adapter.node.gids(port)?).ok_or_else(foreign)?);
        }
        Ok(vector)
    }
}

struct SimDomain {
    adapter: Arc<Adapter>,
    id: Id,
}

impl backend::Domain for SimDomain {
    unsafe fn register(
        &self,
        address: *mut u8,
        length: usize,
        access: Access,
    ) -> Result<Box<dyn backend::Region>> {
        let extent = Extent {
            domain: self.id,
            start: address.expose_provenance() as u64,
            length: length as u64,
            access,
        };
        let mut tables = self.adapter.tables();
        let key = tables.new_id();
        // SAFETY: registered memory stays mapped until its region is dropped, which removes it.
        unsafe { tables.regions.add(key, extent) };
        let adapter = Arc::clone(&self.adapter);
        Ok(Box::new(SimRegion { adapter, key }))
    }

    fn address_handle(&self, to: &AddressVector) -> Result<Box<dyn backend::Handle>> {
        if let Some(grh) = to.grh {
            let last = self.adapter.node.gids(to.port)?.len().saturating_sub(1);
            check_limit("gid_index", grh.gid_index.into(), last as u32)?;
        }
        let mut tables = self.adapter.tables();
        let token = tables.new_id() as usize;
        tables.handles.insert(token, (self.id, *to));
        let adapter = Arc::clone(&self.adapter);
        Ok(Box::new(SimHandle { adapter, token }))
    }

    fn queue_pair(&self, parts: PairParts<'_>) -> Result<Box<dyn backend::Pair>> {
        if parts.transport != Transport::Datagram {
            return Err(VerbsError::unsupported(
                "connected queue pairs; the simulator has only datagram ones",
            ));
        }
        check_capacity(&parts.capacity)?;
        let (send, receive) = (own_queue(parts.send)?, own_queue(parts.receive)?);
        let node = &self.adapter.node;
        let first_port = *node.query()?.port_numbers().start();
        let (rings, port) = node.open_port(first_port)?;
        let place = Place {
            number: port.bind(first_port)?,
            domain: self.id,
            send_queue: send.id,
            receive_queue: receive.id,
        };
        let mut watched = Ok(());
        rings.driver.descriptors(&mut |doorbell| {
            watched = watched.and(receive.epoll.add(doorbell, readable(0)));
        });
        watched.map_err(VerbsError::os("watch a doorbell"))?;
        let pair = PairState::new(place, rings);
        self.adapter.tables().pairs.insert(place.number, pair);
        Ok(Box::new(SimPair {
            adapter: Arc::clone(&self.adapter),
            place,
            capacity: parts.capacity,
            port,
        }))
    }
}

fn own_queue(queue: &dyn backend::Completions) -> Result<&SimCompletions> {
    let foreign = || VerbsError::invalid("the completion queue belongs to another device");
    (queue as &dyn Any).downcast_ref().ok_or_else(foreign)
}

fn check_capacity(wanted: &Capacity) -> Result<()> {
    let requests = wanted.sends.max(wanted.receives);
    let segments = wanted.send_segments.max(wanted.receive_segments);
    check_limit("a work queue's requests", requests, MAX_REQUESTS)?;
    check_limit("a request's segments", segments, MAX_SEGMENTS)?;
    check_limit("inline_bytes", wanted.inline_bytes, MAX_INLINE_BYTES)
}
