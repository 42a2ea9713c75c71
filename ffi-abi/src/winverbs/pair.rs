//! `IWVConnectQueuePair` and `IWVDatagramQueuePair`: their making and their states.

#![forbid(unsafe_code)]

use std::ffi::c_void;

use madrigal::verbs::{Capacity, Transport};
use madrigal::{Gid, Lid};
use madrigal_device::verbs::raw::Segment;

use super::com::{Class, Iid, OverlappedBase, Reference, This, create_object, live};
use super::completions::WvCompletions;
use super::domain::WvDomain;
use super::overlapped::{Overlapped, Promise};
use super::pair_attributes::{Attributes, Depths};
use super::posting::{self, Message, SendRequest};
use super::requests::Requests;
use super::shared::WvShared;
use super::status::{Status, method};
use crate::boundary::{Context, In, InOut, Out};
use crate::verbs::Pair;

const IID_QUEUE_PAIR: Iid = Iid::new(0x35c64226_6a1f_4c8d_9465_c6fee8053cdd);

const SIGNAL_SENDS: u32 = 1;
/// For verbs that this interface has no call for.
const MEMORY_MANAGEMENT: u32 = 2;

/// `WV_QP_TYPE`.
const TRANSPORTS: [(u32, Transport); 3] = [
    (0, Transport::ReliableConnected),
    (1, Transport::UnreliableConnected),
    (3, Transport::Datagram),
];

/// `WV_QP_CREATE`.
#[repr(C)]
pub struct Creation {
    send: This,
    receive: This,
    shared: This,
    context: *mut c_void,
    depths: Depths,
    /// These two are set by a change of state.
    _initiator_depth: usize,
    _responder_resources: usize,
    kind: u32,
    flags: u32,
}

/// What both interfaces are made of.
pub struct WvPair {
    pub core: Pair,
    pub kind: u32,
    pub flags: u32,
    requests: Requests,
    pub queues: [Reference<WvCompletions>; 2],
    pub shared: Option<Reference<WvShared>>,
    pub domain: Reference<WvDomain>,
}

impl Drop for WvPair {
    fn drop(&mut self) {
        (self.queues.iter()).for_each(|queue| queue.set_context(self.core.verbs.number(), None));
    }
}

pub trait PairClass: Class {
    const IS_DATAGRAM: bool;

    fn new(pair: WvPair) -> Self;

    fn pair(&self) -> &WvPair;
}

pub struct WvConnectPair(pub WvPair);
pub struct WvDatagramPair(pub WvPair);

macro_rules! pair_class {
    ($class:ident, $is_datagram:literal) => {
        impl PairClass for $class {
            const IS_DATAGRAM: bool = $is_datagram;

            fn new(pair: WvPair) -> Self {
                $class(pair)
            }

            #[inline]
            fn pair(&self) -> &WvPair {
                &self.0
            }
        }
    };
}
pair_class!(WvConnectPair, false);
pair_class!(WvDatagramPair, true);

/// `IWVQueuePair`.
#[repr(C)]
struct Base {
    base: OverlappedBase,
    query: extern "C" fn(This, Out<Attributes>) -> Status,
    modify: extern "C" fn(This, In<Attributes>, u32, In<Overlapped>) -> Status,
    post_receive: extern "C" fn(This, u64, In<Segment>, usize) -> Status,
    post_send: extern "C" fn(This, In<SendRequest>, Out<usize>) -> Status,
}

impl Base {
    const fn of<T: PairClass>() -> Base {
        Base {
            base: OverlappedBase::of::<T>(),
            query: query::<T>,
            modify: modify::<T>,
            post_receive: posting::post_receive::<T>,
            post_send: posting::post_send::<T>,
        }
    }
}

#[repr(C)]
pub struct ConnectVtable {
    base: Base,
    send: extern "C" fn(This, u64, In<Segment>, usize, u32, u32) -> Status,
    read: extern "C" fn(This, u64, In<Segment>, usize, u32, u64, u32) -> Status,
    write: extern "C" fn(This, u64, In<Segment>, usize, u32, u32, u64, u32) -> Status,
    compare_exchange: extern "C" fn(This, u64, In<Segment>, u32, u64, u64, u64, u32) -> Status,
    fetch_add: extern "C" fn(This, u64, In<Segment>, u32, u64, u64, u32) -> Status,
    bind_memory_window:
        extern "C" fn(This, This, u64, u32, u32, u32, usize, usize, Out<u32>) -> Status,
}

impl Class for WvConnectPair {
    type Vtable = ConnectVtable;
    const VTABLE: &'static ConnectVtable = &ConnectVtable {
        base: Base::of::<Self>(),
        send: posting::send,
        read: posting::read,
        write: posting::write,
        compare_exchange: posting::compare_exchange,
        fetch_add: posting::fetch_add,
        bind_memory_window: posting::bind_memory_window,
    };
    const INTERFACES: &'static [Iid] = &[
        IID_QUEUE_PAIR,
        Iid::new(0xdf905570_aeeb_4114_b30e_4dc3eb5a9ad6),
    ];
    live!(WvConnectPair);

    fn requests(&self) -> Option<&Requests> {
        Some(&self.0.requests)
    }
}

#[repr(C)]
pub struct DatagramVtable {
    base: Base,
    send: extern "C" fn(This, u64, usize, In<Segment>, u32, u32, u32) -> Status,
    send_message: extern "C" fn(This, In<Message>) -> Status,
    attach_multicast: extern "C" fn(This, In<[u8; 16]>, u16, In<Overlapped>) -> Status,
    detach_multicast: extern "C" fn(This, In<[u8; 16]>, u16, In<Overlapped>) -> Status,
}

impl Class for WvDatagramPair {
    type Vtable = DatagramVtable;
    const VTABLE: &'static DatagramVtable = &DatagramVtable {
        base: Base::of::<Self>(),
        send: posting::send_datagram,
        send_message: posting::send_message,
        attach_multicast: set_multicast::<true>,
        detach_multicast: set_multicast::<false>,
    };
    const INTERFACES: &'static [Iid] = &[
        IID_QUEUE_PAIR,
        Iid::new(0x3ba2f15e_d961_4df8_8fc2_6043a6d67826),
    ];
    live!(WvDatagramPair);

    fn requests(&self) -> Option<&Requests> {
        Some(&self.0.requests)
    }
}

/// A method of the protection domain.
pub extern "C" fn create<T: PairClass>(
    this: This,
    given: InOut<Creation>,
    out: Out<This>,
) -> Status {
    create_object(out, 2, || {
        let given = given.get(1)?;
        let pair = WvPair::new(Reference::to(this)?, given, T::IS_DATAGRAM)?;
        given.depths = Depths::of(pair.core.verbs.capacity());
        Ok(T::new(pair))
    })
}

impl WvPair {
    fn new(
        domain: Reference<WvDomain>,
        given: &Creation,
        is_datagram: bool,
    ) -> Result<WvPair, Status> {
        let Creation { kind, flags, .. } = *given;
        let transport = TRANSPORTS
            .into_iter()
            .find(|(number, _)| *number == kind)
            .map(|(_, it)| it);
        let transport = transport
            .filter(|it| (*it == Transport::Datagram) == is_datagram)
            .filter(|_| flags & !(SIGNAL_SENDS | MEMORY_MANAGEMENT) == 0)
            .ok_or(Status::parameter(1))?;
        let queues = [
            Reference::<WvCompletions>::to(given.send)?,
            Reference::to(given.receive)?,
        ];
        let shared = (!given.shared.is_null())
            .then(|| Reference::<WvShared>::to(given.shared))
            .transpose()?;
        let capacity: Capacity = given.depths.capacity()?;
        let ends = queues.each_ref().map(|queue| queue.verbs());
        let mut core = Pair::new(
            &domain.core,
            transport,
            capacity,
            ends,
            shared.as_ref().map(|it| &it.core),
        )?;
        if flags & SIGNAL_SENDS != 0 {
            core.signal_all();
        }
        for queue in &queues {
            queue.set_context(core.verbs.number(), Some(Context::new(given.context)));
        }
        let requests = domain.requests.sibling();
        Ok(WvPair {
            core,
            kind,
            flags,
            requests,
            queues,
            shared,
            domain,
        })
    }
}

extern "C" fn query<T: PairClass>(this: This, out: Out<Attributes>) -> Status {
    method(|| out.set(Attributes::of(T::of(this)?.pair())?, 1))
}

extern "C" fn modify<T: PairClass>(
    this: This,
    given: In<Attributes>,
    options: u32,
    overlapped: In<Overlapped>,
) -> Status {
    method(|| {
        let object = T::of(this)?;
        let (pair, promise) = (object.pair(), Promise::new(&overlapped, 3)?);
        let change = given.get(1)?.change(options, pair)?;
        pair.requests
            .at_once(promise, || Ok(pair.core.modify(change)?))
    })
}

extern "C" fn set_multicast<const ATTACH: bool>(
    this: This,
    group: In<[u8; 16]>,
    lid: u16,
    overlapped: In<Overlapped>,
) -> Status {
    method(|| {
        let (pair, group) = (&WvDatagramPair::of(this)?.0, Gid(*group.get(1)?));
        pair.requests.at_once(Promise::new(&overlapped, 3)?, || {
            Ok(pair
                .core
                .verbs
                .set_multicast(group, Lid(u16::from_be(lid)), ATTACH)?)
        })
    })
}
