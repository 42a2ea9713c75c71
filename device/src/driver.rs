//! What the umad, bypass and simulator drivers each provide.

#![forbid(unsafe_code)]

use std::collections::HashMap;
use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::time::Duration;

use madrigal_wire::{Class, Counter, CounterSet, Gid};

use crate::ring::{Consumer, Producer};
use crate::verbs::backend::{Context, Endpoint, EventSink};
use crate::verbs::{Transport, VerbsError};
use crate::{Address, Datagram, DeviceError, DeviceInfo, Port, PortAttributes};

pub use crate::device::open_device;
pub use crate::port::OpenRings;
pub use crate::verbs::endpoint::{Opener, connect_endpoint, datagram_endpoint};

/// A device that a [`Driver`] found.
#[derive(Clone, Debug)]
pub struct Found {
    /// The name to open it by.
    pub name: String,
    /// What it is, or why that cannot be read.
    pub info: Result<DeviceInfo, DeviceError>,
}

/// A source of devices.
pub trait Driver: Send + Sync {
    /// Every device. One that cannot be read does not hide the others.
    fn devices(&self) -> Result<Vec<Found>, DeviceError>;

    /// By name, why devices that can be queried cannot carry MADs.
    fn obstacles(&self) -> HashMap<String, DeviceError> {
        HashMap::new()
    }

    /// Whether its devices are adapters, on which the bypass driver is the faster one.
    fn has_adapters(&self) -> bool {
        false
    }

    /// The device to use unless the user names one, if the driver has an opinion. The name need
    /// not be a listed one.
    fn default_device(&self) -> Option<&str> {
        None
    }

    /// Likewise the port of a device.
    fn default_port(&self, _device: &str) -> Option<u8> {
        None
    }

    /// Opens a device that [`Driver::devices`] named.
    fn open(&self, name: &str) -> Result<Box<dyn DeviceDriver>, DeviceError>;

    /// A new endpoint for queue pairs of `transport`.
    fn endpoint(&self, _transport: Transport) -> Result<Box<dyn Endpoint>, VerbsError> {
        Err(VerbsError::unsupported("endpoints and IP addresses"))
    }
}

/// An open device. Callers check port numbers first.
pub trait DeviceDriver: Send + Sync {
    /// The device as it is now.
    fn query(&self) -> Result<DeviceInfo, DeviceError>;

    /// A port as it is now.
    fn query_port(&self, port: u8) -> Result<PortAttributes, DeviceError>;

    /// A port's whole GID table.
    fn gids(&self, port: u8) -> Result<Vec<Gid>, DeviceError>;

    /// One entry of it, if that is quicker to read alone. Soft-RoCE's table has 1,024 files.
    fn gid(&self, _port: u8, _index: usize) -> Option<Gid> {
        None
    }

    /// A port's whole P_Key table.
    fn pkeys(&self, port: u8) -> Result<Vec<u16>, DeviceError>;

    /// Those of the `wanted` counters that the host can read of its own port.
    fn counters(&self, _port: u8, _wanted: CounterSet) -> Result<Vec<(Counter, u64)>, DeviceError> {
        Ok(Vec::new())
    }

    /// The ports by which a directed route from this one may start, if it has several planes.
    fn planes(&self, _port: u8) -> Result<Vec<u8>, DeviceError> {
        Ok(Vec::new())
    }

    /// Makes a new pair of rings on a port.
    fn open_rings(&self, port: u8) -> Result<Rings, DeviceError>;

    /// Opens the device for verbs. Its events and its removal go to `events`.
    fn open_verbs(&self, _events: EventSink) -> Result<Box<dyn Context>, VerbsError> {
        Err(VerbsError::unsupported("verbs"))
    }
}

/// A port as the layers above see it.
///
/// Every driver follows the kernel: it may overwrite the upper half of the TID of anything
/// but a response, and it delivers only responses to this port's requests and what
/// [`PortDriver::listen`] asked for.
pub struct Rings {
    /// Datagrams to send.
    pub send: Producer,
    /// Datagrams that arrived.
    pub receive: Consumer,
    /// What moves them.
    pub driver: Arc<dyn PortDriver>,
}

/// Puts another driver in front of the rings that a port's own has opened.
pub type Front = fn(&Port, Rings) -> Result<Rings, DeviceError>;

/// The unsolicited MADs of one class that a port wants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Listen {
    /// The class.
    pub class: Class,
    /// Its version.
    pub version: u8,
    /// Its OUI, in vendor range 2; otherwise 0.
    pub oui: u32,
    /// Bit n asks for method n.
    pub methods: u128,
    /// Whether other versions of the class are welcome too, if the driver can deliver them.
    pub any_version: bool,
}

/// Moves datagrams between a port's rings and the fabric.
///
/// An error from [`transmit`](PortDriver::transmit), [`collect`](PortDriver::collect) or
/// [`woken`](PortDriver::woken) is final: the port is dead. A single datagram that cannot
/// be sent is dropped, as the fabric might.
pub trait PortDriver: Send + Sync {
    /// Called after datagrams were published on the send ring, with what
    /// [`Producer::publish`] returned.
    fn transmit(&self, consumer_sleeps: bool) -> Result<(), DeviceError>;

    /// Called before the receive ring is read, to fill it without blocking.
    fn collect(&self) -> Result<(), DeviceError> {
        Ok(())
    }

    /// Whether the receive ring fills by itself, so that spinning on it pays.
    fn fills_unprompted(&self) -> bool;

    /// Whether bits 32 to 39 of a response's TID are its request's, or else zero.
    fn keeps_tid_wraps(&self) -> bool {
        false
    }

    /// The most responses that the port can take at once without losing any.
    fn receive_depth(&self) -> usize {
        crate::ring::SLOTS / 2
    }

    /// Names the descriptors to sleep on. One turns readable when there is something to
    /// collect, when an armed receive ring gets a datagram, or when the port dies.
    fn descriptors<'a>(&'a self, each: &mut dyn FnMut(BorrowedFd<'a>));

    /// Called after a descriptor was readable or in error, before the next `collect`.
    fn woken(&self) -> Result<(), DeviceError>;

    /// Replaces the methods wanted for this class, version and OUI. None stops listening.
    fn listen(&self, listen: Listen) -> Result<(), DeviceError>;

    /// Sets or clears bits of the port's CapabilityMask until the rings are dropped. A
    /// driver that has no way to do so does nothing.
    fn set_capabilities(&self, bits: u32, on: bool) -> Result<(), DeviceError>;

    /// The clock of a fabric that runs on virtual time.
    fn virtual_clock(&self) -> Option<Arc<dyn VirtualClock>> {
        None
    }

    /// What the bypass driver has beyond the others.
    fn bypass(self: Arc<Self>) -> Option<Arc<dyn Bypass>> {
        None
    }
}

/// A port with a queue pair of its own. The adapter tells of arrivals only to whoever asks, so
/// a waiter must do these beside watching the receive ring.
pub trait Bypass: Send + Sync {
    /// Whether a datagram has arrived. It takes no system call.
    fn poll(&self) -> bool;

    /// Whether an adapter answers, and not a simulator, which needs a processor to do so.
    fn is_adapter(&self) -> bool;

    /// Asks that the next arrival make a descriptor readable. True if it is now safe to sleep.
    fn arm(&self) -> bool;

    /// The queue pair as the sender of `request` reaches it, unless the request came that way
    /// or could not.
    fn redirect_target(&self, request: &Datagram) -> Option<Address>;

    /// The queue pair's partition, as an index into the port's table.
    fn pkey_index(&self) -> u16;

    /// What the queue pair has carried.
    fn bypassed(&self) -> Bypassed;
}

/// Counts of datagrams, without the driver's own probes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Bypassed {
    /// Those that it sent.
    pub sent: u64,
    /// Those that it received.
    pub received: u64,
}

/// Time that passes only while someone waits for it.
pub trait VirtualClock: Send + Sync {
    /// The time since the fabric started.
    fn now(&self) -> Duration;

    /// Runs the fabric's next event, or moves to `deadline` if that comes first.
    fn advance(&self, deadline: Duration);
}
