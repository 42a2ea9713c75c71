//! What a driver provides for the object model. Whatever it leaves out is "unsupported".
//!
//! The handles drop children before their parents, and pass a back end only its own objects,
//! which it may downcast through [`Any`]. A method fails with what the device or the kernel
//! refused, or with [`VerbsError::Removed`].

#![allow(unsafe_code)]

use std::any::Any;
use std::ffi::{c_int, c_void};
use std::net::SocketAddr;
use std::os::fd::BorrowedFd;

use madrigal_wire::{Gid, Lid};

use super::raw::{PostResult, ReceiveWork, SendWork, Token, WindowRange, WorkCompletion};
use super::{
    Access, AddressVector, Capacity, ConnectParameters, DatagramPeer, DeviceAddress, DeviceLimits,
    GRH_BYTES, Notify, PortLimits, QueuePairAttributes, QueuePairState, SharedCapacity, Transport,
    VerbsError, WindowKind,
};

pub use super::events::EventSink;

/// The result of a verb.
pub type Result<T, E = VerbsError> = std::result::Result<T, E>;

fn lacks<T>(what: &str) -> Result<T> {
    Err(VerbsError::unsupported(what))
}

/// A device that is open for verbs.
pub trait Context: Send + Sync {
    /// What the device can do.
    fn limits(&self) -> Result<DeviceLimits>;

    /// The same for a port that exists.
    fn port_limits(&self, port: u8) -> Result<PortLimits>;

    /// A new protection domain.
    fn protection_domain(&self) -> Result<Box<dyn Domain>>;

    /// A new queue of at least `entries`.
    fn completion_queue(&self, entries: u32) -> Result<Box<dyn Completions>>;

    /// The way back to the sender of a datagram. `grh` is the start of its buffer.
    fn reply_vector(
        &self,
        _port: u8,
        _received: &WorkCompletion,
        _grh: &[u8; GRH_BYTES],
    ) -> Result<AddressVector> {
        lacks("replies to datagrams")
    }
}

/// What a queue pair is made from.
pub struct PairParts<'a> {
    /// The service that it gives.
    pub transport: Transport,
    /// The least that it must hold.
    pub capacity: Capacity,
    /// Where its sends complete.
    pub send: &'a dyn Completions,
    /// Where its receives complete.
    pub receive: &'a dyn Completions,
    /// Where its receives come from, if not from a queue of its own.
    pub shared: Option<&'a dyn SharedQueue>,
}

/// A protection domain.
pub trait Domain: Send + Sync {
    /// # Safety
    /// The memory stays mapped for as long as the region lives, and `access` breaks nobody's
    /// borrow of it.
    unsafe fn register(
        &self,
        address: *mut u8,
        length: usize,
        access: Access,
    ) -> Result<Box<dyn Region>>;

    /// A handle for datagrams that go this way.
    fn address_handle(&self, to: &AddressVector) -> Result<Box<dyn Handle>>;

    /// A new queue pair, in state Reset.
    fn queue_pair(&self, parts: PairParts<'_>) -> Result<Box<dyn Pair>>;

    /// A new shared receive queue.
    fn shared_queue(&self, _capacity: SharedCapacity) -> Result<Box<dyn SharedQueue>> {
        lacks("shared receive queues")
    }

    /// A new memory window, not yet bound.
    fn window(&self, _kind: WindowKind) -> Result<Box<dyn Window>> {
        lacks("memory windows")
    }
}

/// A memory region.
pub trait Region: Send + Sync {
    /// The key for a segment, and that for a peer.
    fn keys(&self) -> (u32, u32);

    /// What a [`WindowRange`] calls it.
    fn token(&self) -> Token {
        0
    }

    /// Does what dropping would, but can refuse. After `Ok` it is only dropped.
    fn deregister(&mut self) -> Result<()> {
        Ok(())
    }
}

/// An address handle.
pub trait Handle: Send + Sync {
    /// What a [`DatagramTarget`](super::raw::DatagramTarget) calls it.
    fn token(&self) -> Token;
}

/// A memory window.
pub trait Window: Any + Send + Sync {
    /// Its key before any binding.
    fn first_key(&self) -> u32;

    /// Hears the key that a posted binding gives a type 2 window.
    fn set_key(&self, _key: u32) {}

    /// What a [`WindowBinding`](super::raw::WindowBinding) calls it.
    fn token(&self) -> Token;
}

/// A driver's `ibv_poll_cq` and its queue, to be called with no layer between.
#[derive(Clone, Copy)]
pub struct DirectPoll {
    /// It gives the number of entries, or less than 0.
    pub function: unsafe extern "C" fn(*mut c_void, c_int, *mut WorkCompletion) -> c_int,
    /// Its first argument, as an exposed address.
    pub queue: usize,
}

/// A completion queue.
///
/// # Safety
/// It reports a request at most once, with the id that it was posted with, and only when the
/// memory of that request, and of the earlier ones on the same queue pair's queue, is no
/// longer in use. A [`DirectPoll`] does what `poll` does, on any thread, for as long as this lives.
pub unsafe trait Completions: Any + Send + Sync {
    /// How many entries it holds.
    fn capacity(&self) -> u32;

    /// Fills the start of `into`, without blocking, and says how much.
    fn poll(&self, into: &mut [WorkCompletion]) -> Result<usize>;

    /// The quicker way to poll, if there is one. After it fails, [`poll`](Self::poll) says why.
    fn direct_poll(&self) -> Option<DirectPoll> {
        None
    }

    /// Asks that the next completion of this kind make the descriptor readable, once.
    fn arm(&self, notify: Notify) -> Result<()>;

    /// Readable after a notification, until [`acknowledge`](Self::acknowledge).
    fn descriptor(&self) -> BorrowedFd<'_>;

    /// Takes every notification without blocking, and says whether there was one.
    fn acknowledge(&self) -> Result<bool>;

    /// Makes it hold at least this many entries.
    fn resize(&self, _entries: u32) -> Result<()> {
        lacks("resizing a completion queue")
    }

    /// What its events call it.
    fn id(&self) -> u64 {
        std::ptr::from_ref(self).addr() as u64
    }
}

/// A queue pair. Only sends with the `SIGNALED` flag, and failed ones, complete.
///
/// # Safety
/// It never touches the memory of a request that it refused, nor of any request once it has
/// been moved to Reset, or destroyed and dropped.
pub unsafe trait Pair: Send + Sync {
    /// The number that peers address.
    fn number(&self) -> u32;

    /// At least what was asked for.
    fn capacity(&self) -> Capacity;

    /// The most bytes in one segment of a send.
    fn longest_segment(&self) -> u32 {
        1 << 31
    }

    /// At least the state.
    fn query(&self) -> Result<QueuePairAttributes>;

    /// The change has been checked against the table of states.
    fn modify(&self, change: &QueuePairAttributes) -> Result<()>;

    /// # Safety
    /// `first` starts a list that ends in null, of requests as
    /// [`RawQueuePair::post_send`](super::raw::RawQueuePair::post_send) requires them.
    unsafe fn post_send(&self, first: *mut SendWork) -> PostResult;

    /// # Safety
    /// As [`RawQueuePair::post_receive`](super::raw::RawQueuePair::post_receive).
    unsafe fn post_receive(&self, chain: &mut [ReceiveWork]) -> PostResult;

    /// Posts the binding of a type 1 window, and gives its new key.
    ///
    /// # Safety
    /// As [`RawQueuePair::bind_window`](super::raw::RawQueuePair::bind_window).
    unsafe fn bind_window(
        &self,
        _window: &dyn Window,
        _id: u64,
        _flags: u32,
        _range: WindowRange,
    ) -> Result<u32> {
        lacks("memory windows")
    }

    /// Attaches it to a multicast group, or detaches it.
    fn set_multicast(&self, _group: Gid, _lid: Lid, _attached: bool) -> Result<()> {
        lacks("multicast")
    }

    /// Does what dropping would, but can fail. Either way it is then only dropped.
    fn destroy(&mut self) -> Result<()> {
        Ok(())
    }
}

/// A shared receive queue.
///
/// # Safety
/// It never touches the memory of a request that it refused, nor of any once it is dropped.
pub unsafe trait SharedQueue: Any + Send + Sync {
    /// Its size and its limit.
    fn query(&self) -> Result<SharedCapacity>;

    /// Changes whichever of the two is given.
    fn modify(&self, requests: Option<u32>, limit: Option<u32>) -> Result<()>;

    /// # Safety
    /// As [`RawQueuePair::post_receive`](super::raw::RawQueuePair::post_receive).
    unsafe fn post_receive(&self, chain: &mut [ReceiveWork]) -> PostResult;

    /// What its events call it.
    fn id(&self) -> u64;
}

/// What one end proposes to the other.
pub struct Offer {
    /// The number of its queue pair.
    pub qp: u32,
    /// That queue pair's key, for datagrams.
    pub qkey: u32,
    /// Whether that receives from a shared queue.
    pub has_shared_queue: bool,
    /// The rest.
    pub parameters: ConnectParameters,
}

/// What is known of an endpoint so far.
pub struct Addresses {
    /// Its own address.
    pub local: Option<SocketAddr>,
    /// The other end's.
    pub peer: Option<SocketAddr>,
    /// The port behind its own address.
    pub device: Option<DeviceAddress>,
}

/// What happened to an endpoint.
pub enum EndpointEvent {
    /// The peer's address leads through a device.
    AddressResolved,
    /// There is a path to the peer.
    RouteResolved,
    /// To a listener: the new endpoint, and what its peer asks.
    Request(Box<dyn Endpoint>, ConnectParameters),
    /// The peer accepted, and waits for `accept(None)`.
    Response(ConnectParameters),
    /// The peer confirmed our acceptance.
    Established,
    /// The answer to a lookup.
    Found(DatagramPeer),
    /// The peer has ended the connection.
    Disconnected,
    /// The endpoint can do no more.
    Failed(VerbsError),
}

/// An identifier of the connection manager. No call blocks, and dropping it tells the peer.
pub trait Endpoint: Send + Sync {
    /// Readable while there is an event.
    fn descriptor(&self) -> BorrowedFd<'_>;

    /// The oldest event, if there is one.
    fn next_event(&self) -> Result<Option<EndpointEvent>>;

    /// Gives it a local address.
    fn bind(&self, address: SocketAddr) -> Result<()>;

    /// Starts to take requests.
    fn listen(&self, backlog: u32) -> Result<()>;

    /// Starts to find the device that reaches `to`.
    fn resolve_address(&self, to: SocketAddr) -> Result<()>;

    /// Starts to find a path to the peer.
    fn resolve_route(&self) -> Result<()>;

    /// What is known so far.
    fn addresses(&self) -> Result<Addresses>;

    /// The change that takes its queue pair to `state`.
    fn attributes(&self, state: QueuePairState) -> Result<QueuePairAttributes>;

    /// Sends a request or a lookup.
    fn connect(&self, offer: &Offer) -> Result<()>;

    /// Accepts a request, or with `None` confirms the peer's acceptance.
    fn accept(&self, offer: Option<&Offer>) -> Result<()>;

    /// Refuses a request.
    fn reject(&self, data: &[u8]) -> Result<()>;

    /// Ends the connection, or confirms that the peer has.
    fn disconnect(&self) -> Result<()>;
}
