//! The client's side: a simulated node as a device, and its open ports.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;

use madrigal_device::driver::{DeviceDriver, Listen, PortDriver, Rings, VirtualClock};
use madrigal_device::ring::{Channel, Doorbell, Handoff};
use madrigal_device::sysfs::counter_file;
use madrigal_device::verbs::backend::{self, EventSink};
use madrigal_device::{DeviceError, DeviceInfo, PortAttributes};
use madrigal_wire::{Counter, CounterSet, Gid, Guid, PortInfo};
use serde::de::DeserializeOwned;
use zerocopy::FromBytes;

use crate::adapter::open_verbs;
use crate::identity::HARDWARE_REVISION;
use crate::protocol::{NodeReply, PortReply, Request, decode_reply, malformed, shown};

/// A client's way to a simulator: a socket, or direct calls on virtual time. Whatever a
/// connection holds is freed when it is dropped.
pub(crate) trait Connection: Send + Sync {
    /// Gives the body of the reply, and the descriptors that came with it.
    fn exchange(&self, request: Request) -> Result<(Vec<u8>, Vec<OwnedFd>), DeviceError>;

    /// The clock of a simulator on virtual time.
    fn virtual_clock(&self) -> Option<Arc<dyn VirtualClock>> {
        None
    }

    /// Lets a simulator on virtual time, which has no thread, serve the open port.
    fn run_simulator(&self) -> Result<(), DeviceError> {
        Ok(())
    }
}

impl dyn Connection {
    pub fn call<T: DeserializeOwned>(&self, request: Request) -> Result<T, DeviceError> {
        decode_reply(&self.exchange(request)?.0)
    }

    /// [`call`](Self::call), for a reply that brings descriptors.
    pub fn fetch<T: DeserializeOwned>(
        &self,
        request: Request,
    ) -> Result<(T, Vec<OwnedFd>), DeviceError> {
        let (reply, descriptors) = self.exchange(request)?;
        Ok((decode_reply(&reply)?, descriptors))
    }
}

/// Makes connections to one simulator.
pub(crate) type Connect = Arc<dyn Fn() -> Result<Arc<dyn Connection>, DeviceError> + Send + Sync>;

#[derive(Clone)]
pub(crate) struct SimDevice {
    connection: Arc<dyn Connection>,
    connect: Connect,
    /// The simulator's number for the node. A LID or a description may later mean another.
    node: u32,
    pub name: String,
}

impl SimDevice {
    /// The devices in the server of the named or the default node, each with its preferred port.
    /// That node is the first.
    pub fn attach(
        connect: Connect,
        name: Option<String>,
    ) -> Result<Vec<(SimDevice, u8)>, DeviceError> {
        let connection = connect()?;
        let (node, named_port) = connection.call(Request::Attach(name))?;
        let mut host: Vec<(u32, u8, String)> = connection.call(Request::Host { node })?;
        host.first_mut().ok_or_else(malformed)?.1 = named_port;
        let device = |(node, port, name)| {
            let device = SimDevice {
                connection: connection.clone(),
                connect: connect.clone(),
                node,
                name: shown(name),
            };
            (device, port)
        };
        Ok(host.into_iter().map(device).collect())
    }

    pub fn connection(&self) -> &(dyn Connection + 'static) {
        &*self.connection
    }

    /// The simulator's number for the node.
    pub fn number(&self) -> u32 {
        self.node
    }

    /// Whether the node's programs count as having CAP_NET_RAW.
    pub fn is_privileged(&self) -> Result<bool, DeviceError> {
        self.connection.call(Request::Privilege { node: self.node })
    }

    /// New rings on `port`, with a connection of their own.
    pub fn open_port(&self, port: u8) -> Result<(Rings, Arc<SimPort>), DeviceError> {
        // This fails if the device's simulator has ended, even if another now has its socket.
        self.query_port(port)?;
        let (connection, node) = ((self.connect)()?, self.node);
        let ((), handoff) = connection.fetch(Request::Open { node, port })?;
        let no_rings = |_| DeviceError::Protocol("the simulator handed over no rings".into());
        let [memory, doorbell] = handoff.try_into().map_err(no_rings)?;
        let channel = Channel::join(Handoff { memory, doorbell })?;
        let driver = Arc::new(SimPort {
            clock: connection.virtual_clock(),
            connection,
            doorbell: channel.doorbell,
        });
        let rings = Rings {
            send: channel.send,
            receive: channel.receive,
            driver: driver.clone(),
        };
        Ok((rings, driver))
    }
}

pub(crate) fn device_info(name: String, node: NodeReply) -> DeviceInfo {
    let mut info = DeviceInfo::new(name, "sim", Guid(node.guid));
    info.node_type = node.node_type.into();
    info.system_image_guid = Guid(node.system_guid);
    info.description = shown(node.description);
    info.vendor_id = node.vendor_id;
    info.device_id = node.device_id;
    info.hardware_revision = HARDWARE_REVISION.into();
    info.firmware = shown(node.firmware);
    info.port_count = node.port_count;
    info
}

pub(crate) fn port_attributes(reply: PortReply) -> Result<PortAttributes, DeviceError> {
    let info = PortInfo::read_from_bytes(&reply.info).map_err(|_| malformed())?;
    let mut attributes = PortAttributes::new(Guid(reply.guid));
    attributes.state = info.state();
    attributes.physical_state = info.physical_state();
    attributes.lid = info.lid();
    attributes.lmc = info.lmc();
    attributes.sm_lid = info.sm_lid();
    attributes.sm_sl = info.sm_sl();
    attributes.capability_mask = info.capability_mask();
    attributes.has_qp0 = !reply.is_virtual_function;
    attributes.needs_grh = reply.is_virtual_function;
    if let Some((width, speed)) = reply.rate {
        attributes.width = Some(width.into());
        attributes.speed = Some(speed.parse().map_err(|_| malformed())?);
    }
    Ok(attributes)
}

impl DeviceDriver for SimDevice {
    fn query(&self) -> Result<DeviceInfo, DeviceError> {
        let node: NodeReply = self.connection.call(Request::Node { node: self.node })?;
        Ok(device_info(self.name.clone(), node))
    }

    fn query_port(&self, port: u8) -> Result<PortAttributes, DeviceError> {
        let node = self.node;
        port_attributes(self.connection.call(Request::Port { node, port })?)
    }

    fn gids(&self, port: u8) -> Result<Vec<Gid>, DeviceError> {
        let node = self.node;
        let gids: Vec<[u8; 16]> = self.connection.call(Request::Gids { node, port })?;
        Ok(gids.into_iter().map(Gid).collect())
    }

    fn pkeys(&self, port: u8) -> Result<Vec<u16>, DeviceError> {
        let node = self.node;
        self.connection.call(Request::Pkeys { node, port })
    }

    fn counters(&self, port: u8, wanted: CounterSet) -> Result<Vec<(Counter, u64)>, DeviceError> {
        let node = self.node;
        let all: [u64; Counter::COUNT] = self.connection.call(Request::Counters { node, port })?;
        let offered = wanted.iter().filter(|&it| counter_file(it).is_some());
        Ok(offered.map(|it| (it, all[it.index()])).collect())
    }

    fn planes(&self, port: u8) -> Result<Vec<u8>, DeviceError> {
        let node = self.node;
        let reply: PortReply = self.connection.call(Request::Port { node, port })?;
        Ok(reply.planes)
    }

    fn open_rings(&self, port: u8) -> Result<Rings, DeviceError> {
        Ok(self.open_port(port)?.0)
    }

    fn open_verbs(&self, sink: EventSink) -> backend::Result<Box<dyn backend::Context>> {
        open_verbs(self.clone(), sink)
    }
}

pub(crate) struct SimPort {
    connection: Arc<dyn Connection>,
    doorbell: Arc<Doorbell>,
    clock: Option<Arc<dyn VirtualClock>>,
}

impl SimPort {
    /// Makes the rings a queue pair of their own at a port of their node, and gives its number.
    pub fn bind(&self, port: u8) -> Result<u32, DeviceError> {
        self.connection.call(Request::Bind { port })
    }
}

impl PortDriver for SimPort {
    fn transmit(&self, consumer_sleeps: bool) -> Result<(), DeviceError> {
        if consumer_sleeps && self.clock.is_none() {
            self.doorbell.ring();
        }
        self.collect()
    }

    fn collect(&self) -> Result<(), DeviceError> {
        if self.clock.is_some() {
            self.connection.run_simulator()?;
        }
        Ok(())
    }

    fn fills_unprompted(&self) -> bool {
        self.clock.is_none()
    }

    fn keeps_tid_wraps(&self) -> bool {
        true
    }

    fn descriptors<'a>(&'a self, each: &mut dyn FnMut(BorrowedFd<'a>)) {
        each(self.doorbell.as_fd());
    }

    fn woken(&self) -> Result<(), DeviceError> {
        self.doorbell.acknowledge()
    }

    fn listen(&self, listen: Listen) -> Result<(), DeviceError> {
        self.connection.call(Request::Listen(listen))
    }

    fn set_capabilities(&self, bits: u32, on: bool) -> Result<(), DeviceError> {
        self.connection.call(Request::Capabilities { bits, on })
    }

    fn virtual_clock(&self) -> Option<Arc<dyn VirtualClock>> {
        self.clock.clone()
    }
}
