//! The context and its protection domains, which make all other objects.

#![allow(unsafe_code)]

use std::any::Any;
use std::sync::{Arc, Mutex};

use madrigal_device::driver::DeviceDriver;
use madrigal_device::verbs::backend::{self, EventSink, PairParts, Result};
use madrigal_device::verbs::raw::WorkCompletion;
use madrigal_device::verbs::{
    Access, AddressVector, Atomicity, Capacity, DeviceLimits, GRH_BYTES, PortLimits,
    SharedCapacity, Transport, VerbsError, WindowKind,
};
use madrigal_wire::{Lid, PortInfo};
use nix::errno::Errno;
use zerocopy::FromBytes;

use super::completions::Queue;
use super::connected::{MAX_MESSAGE, SimConnected};
use super::datagram::SimPair;
use super::engine::Engine;
use super::memory::{Extent, Regions, local_rights_for};
use super::objects::{SimCompletions, SimHandle, SimMemory};
use super::packet::{MTU, reply_route};
use super::shared::SimShared;
use super::watcher::Watcher;
use super::work::Place;
use super::{Adapter, Id, Tables};
use crate::device::SimDevice;
use crate::protocol::{MAX_QUEUE_PAIRS, PortReply, Request, malformed};

pub(super) const MAX_REQUESTS: u32 = 1 << 15;
pub(super) const MAX_SEGMENTS: u32 = 32;
/// The reads and atomics that one queue pair has outstanding, or serves.
pub(super) const MAX_FETCHES: u32 = 16;
const MAX_INLINE_BYTES: u32 = 512;
const MAX_COMPLETIONS: u32 = 1 << 20;
/// What is reported for objects that only memory limits.
const PLENTY: u32 = i32::MAX as u32;
/// Of `ibv_device_cap_flags`: both violation counters, port events, the system image's GUID,
/// RNR NAKs, resizing of shared queues, and windows of types 1 and 2B.
const CAPABILITIES: u32 = 0b110 | 0b1111 << 10 | 1 << 17 | 1 << 24;

/// Opens a simulated node for verbs.
pub fn open_verbs(node: SimDevice, sink: EventSink) -> Result<Box<dyn backend::Context>> {
    let mut tables = Tables::default();
    tables.resources.sink = sink.clone();
    Ok(Box::new(SimContext {
        _watcher: Watcher::start(node.clone(), sink)?,
        engine: Arc::default(),
        adapter: Arc::new(Adapter {
            node,
            tables: Mutex::new(tables),
            waiting: 0.into(),
        }),
    }))
}

struct SimContext {
    _watcher: Watcher,
    engine: Arc<Engine>,
    adapter: Arc<Adapter>,
}

pub(super) fn check_entries(entries: u32) -> Result<()> {
    check_limit("a completion queue's entries", entries, MAX_COMPLETIONS)
}

pub(super) fn check_limit(what: &str, wanted: u32, most: u32) -> Result<()> {
    if wanted > most {
        let cause = format!("{what} may be at most {most}, not {wanted}");
        return Err(VerbsError::invalid(cause));
    }
    Ok(())
}

/// A port's P_Key table, if that has this entry.
pub(super) fn checked_pkeys(node: &SimDevice, port: u8, index: u16) -> Result<Vec<u16>> {
    let pkeys = node.pkeys(port)?;
    if usize::from(index) >= pkeys.len() {
        let why = format!(
            "the P_Key table has no entry {index}; it has {}",
            pkeys.len()
        );
        return Err(VerbsError::Invalid(why));
    }
    Ok(pkeys)
}

pub(super) fn check_path(node: &SimDevice, path: &AddressVector) -> Result<()> {
    let Some(grh) = path.grh else { return Ok(()) };
    let last = node.gids(path.port)?.len().saturating_sub(1);
    check_limit("gid_index", grh.gid_index.into(), last as u32)
}

impl backend::Context for SimContext {
    fn limits(&self) -> Result<DeviceLimits> {
        let node = &self.adapter.node;
        let first_port = *node.query()?.port_numbers().start();
        let mut limits = DeviceLimits::default();
        limits.page_sizes = u64::MAX << 12;
        limits.max_region_bytes = u64::MAX;
        limits.capability_flags = CAPABILITIES;
        limits.atomicity = Atomicity::Global;
        limits.max_regions = Regions::MOST;
        limits.max_windows = Regions::MOST;
        limits.max_domains = PLENTY;
        limits.max_address_handles = PLENTY;
        limits.max_queue_pairs = MAX_QUEUE_PAIRS;
        limits.max_requests = MAX_REQUESTS;
        limits.max_segments = MAX_SEGMENTS;
        limits.max_completion_queues = PLENTY;
        limits.max_completions = MAX_COMPLETIONS;
        limits.max_shared_queues = PLENTY;
        limits.max_shared_requests = MAX_REQUESTS;
        limits.max_shared_segments = MAX_SEGMENTS;
        limits.max_responder_resources = MAX_FETCHES;
        limits.max_total_responder_resources = MAX_FETCHES * MAX_QUEUE_PAIRS;
        limits.max_initiator_depth = MAX_FETCHES;
        limits.max_pkeys = node.pkeys(first_port)?.len() as u16;
        Ok(limits)
    }

    fn port_limits(&self, port: u8) -> Result<PortLimits> {
        let node = &self.adapter.node;
        let request = Request::Port {
            node: node.number(),
            port,
        };
        let reply: PortReply = node.connection().call(request)?;
        let info = PortInfo::read_from_bytes(&reply.info).map_err(|_| malformed())?;
        let mut limits = PortLimits::default();
        limits.vl_capability = info.vl_cap();
        limits.subnet_timeout = info.subnet_timeout();
        limits.init_type_reply = info.init_type_reply();
        limits.max_mtu = MTU as u32;
        limits.active_mtu = MTU as u32;
        limits.max_message_bytes = MAX_MESSAGE;
        limits.gid_table_length = node.gids(port)?.len() as u32;
        limits.pkey_table_length = node.pkeys(port)?.len() as u16;
        let tables = &mut *self.adapter.tables();
        let pairs = tables.pairs.values_mut();
        for pair in pairs.filter(|pair| pair.work.attributes.port == Some(port)) {
            pair.take_in(&mut tables.resources)?;
            limits.pkey_violations = limits.pkey_violations.saturating_add(pair.pkey_violations);
            limits.qkey_violations = limits.qkey_violations.saturating_add(pair.qkey_violations);
        }
        Ok(limits)
    }

    fn protection_domain(&self) -> Result<Box<dyn backend::Domain>> {
        Ok(Box::new(SimDomain {
            adapter: Arc::clone(&self.adapter),
            engine: Arc::clone(&self.engine),
            id: self.adapter.tables().new_id(),
        }))
    }

    fn completion_queue(&self, entries: u32) -> Result<Box<dyn backend::Completions>> {
        check_entries(entries)?;
        let mut tables = self.adapter.tables();
        let id = tables.new_id();
        let queue = Queue::new(id, entries.max(1), tables.resources.sink.clone());
        let queue = queue.map_err(VerbsError::os("create a completion queue"))?;
        let epoll = Arc::clone(&queue.epoll);
        tables.resources.queues.insert(id, queue);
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
    engine: Arc<Engine>,
    id: Id,
}

impl SimDomain {
    fn memory(&self, key: Option<u32>) -> Result<Box<SimMemory>> {
        let action = format!("have more than {} regions and windows", Regions::MOST);
        let key = key.ok_or_else(|| VerbsError::os(action)(Errno::ENOMEM))?;
        let adapter = Arc::clone(&self.adapter);
        Ok(Box::new(SimMemory { adapter, key }))
    }
}

impl backend::Domain for SimDomain {
    unsafe fn register(
        &self,
        address: *mut u8,
        length: usize,
        access: Access,
    ) -> Result<Box<dyn backend::Region>> {
        if !access.contains(local_rights_for(access)) {
            let why = "memory that a peer may change must allow local writes too";
            return Err(VerbsError::invalid(why));
        }
        let extent = Extent {
            domain: self.id,
            start: address.expose_provenance() as u64,
            length: length as u64,
            access,
        };
        // SAFETY: registered memory stays mapped until its region is dropped, which removes it,
        // and its access breaks nobody's borrow.
        let key = unsafe { self.adapter.tables().resources.regions.add(extent) };
        Ok(self.memory(key)?)
    }

    fn window(&self, kind: WindowKind) -> Result<Box<dyn backend::Window>> {
        let key = (self.adapter.tables().resources.regions).add_window(self.id, kind);
        Ok(self.memory(key)?)
    }

    fn shared_queue(&self, capacity: SharedCapacity) -> Result<Box<dyn backend::SharedQueue>> {
        Ok(Box::new(SimShared::new(&self.adapter, capacity)?))
    }

    fn address_handle(&self, to: &AddressVector) -> Result<Box<dyn backend::Handle>> {
        check_path(&self.adapter.node, to)?;
        let mut tables = self.adapter.tables();
        let token = tables.new_id() as usize;
        tables.handles.insert(token, (self.id, *to));
        let adapter = Arc::clone(&self.adapter);
        Ok(Box::new(SimHandle { adapter, token }))
    }

    fn queue_pair(&self, parts: PairParts<'_>) -> Result<Box<dyn backend::Pair>> {
        check_capacity(&parts.capacity)?;
        let shared = parts.shared.map(|queue| own::<SimShared>(queue));
        let place = Place {
            number: 0,
            transport: parts.transport,
            capacity: parts.capacity,
            domain: self.id,
            send_queue: own::<SimCompletions>(parts.send)?.id,
            receive_queue: own::<SimCompletions>(parts.receive)?.id,
            shared_queue: shared.transpose()?.map(|queue| queue.id),
        };
        if parts.transport == Transport::Datagram {
            return Ok(Box::new(SimPair::new(&self.adapter, place)?));
        }
        let alarm = self.engine.start(&self.adapter)?;
        Ok(Box::new(SimConnected::new(&self.adapter, alarm, place)?))
    }
}

fn own<T: Any>(queue: &dyn Any) -> Result<&T> {
    let foreign = || VerbsError::invalid("the queue belongs to another device");
    queue.downcast_ref().ok_or_else(foreign)
}

fn check_capacity(wanted: &Capacity) -> Result<()> {
    let requests = wanted.sends.max(wanted.receives);
    let segments = wanted.send_segments.max(wanted.receive_segments);
    check_limit("a work queue's requests", requests, MAX_REQUESTS)?;
    check_limit("a request's segments", segments, MAX_SEGMENTS)?;
    check_limit("inline_bytes", wanted.inline_bytes, MAX_INLINE_BYTES)
}
