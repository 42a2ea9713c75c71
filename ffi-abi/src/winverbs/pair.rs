//! `IWVConnectQueuePair` and `IWVDatagramQueuePair`: their making and their states.

#![forbid(unsafe_code)]

use std::ffi::c_void;

use madrigal::verbs::Transport;
use madrigal::{Gid, Lid};

use super::com::{Class, IID_OVERLAPPED, Reference, This, class};
use super::completions::WvCompletions;
use super::domain::WvDomain;
use super::overlapped::{Overlapped, Promise};
use super::pair_attributes::{Attributes, Depths};
use super::posting;
use super::shared::WvShared;
use super::status::{Status, method};
use crate::boundary::{Context, In, InOut, Out};
use crate::verbs::Pair;

const IID_QUEUE_PAIR: u128 = 0x35c64226_6a1f_4c8d_9465_c6fee8053cdd;

const SIGNAL_SENDS: u32 = 1;
/// For verbs that this interface has no call for.
const MEMORY_MANAGEMENT: u32 = 2;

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
    /// `WV_QP_TYPE`.
    kind: u32,
    flags: u32,
}

/// What both interfaces are made of.
pub struct WvPair<const IS_DATAGRAM: bool> {
    pub core: Pair,
    pub kind: u32,
    pub flags: u32,
    pub queues: [Reference<WvCompletions>; 2],
    pub shared: Option<Reference<WvShared>>,
}

impl<const IS_DATAGRAM: bool> Drop for WvPair<IS_DATAGRAM> {
    fn drop(&mut self) {
        for queue in &self.queues {
            queue.set_context(self.core.verbs.number(), None);
        }
    }
}

pub type WvConnectPair = WvPair<false>;
pub type WvDatagramPair = WvPair<true>;

class! {
    WvConnectPair,
    parent: Reference<WvDomain>,
    interfaces: [IID_OVERLAPPED, IID_QUEUE_PAIR, 0xdf905570_aeeb_4114_b30e_4dc3eb5a9ad6],
    methods: [
        Self::cancel, Self::result, Self::query, Self::modify, Self::post_receive, Self::post_send,
        posting::send, posting::read, posting::write, posting::compare_exchange, posting::fetch_add,
        posting::bind_memory_window,
    ],
}

class! {
    WvDatagramPair,
    parent: Reference<WvDomain>,
    interfaces: [IID_OVERLAPPED, IID_QUEUE_PAIR, 0x3ba2f15e_d961_4df8_8fc2_6043a6d67826],
    methods: [
        Self::cancel, Self::result, Self::query, Self::modify, Self::post_receive, Self::post_send,
        posting::send_datagram, posting::send_message, set_multicast::<true>, set_multicast::<false>,
    ],
}

impl<const IS_DATAGRAM: bool> WvPair<IS_DATAGRAM>
where
    Self: Class<Parent = Reference<WvDomain>>,
{
    /// A method of the protection domain.
    pub extern "C" fn create(this: This, given: InOut<Creation>, out: Out<This>) -> Status {
        WvDomain::create_child(this, out, 2, |domain| Self::new(domain, given.get(1)?))
    }

    /// Writes the true sizes back into `given`.
    fn new(domain: &WvDomain, given: &mut Creation) -> Result<Self, Status> {
        let Creation { kind, flags, .. } = *given;
        if flags & !(SIGNAL_SENDS | MEMORY_MANAGEMENT) != 0 {
            return Err(Status::parameter(1));
        }
        let transport = match kind {
            0 if !IS_DATAGRAM => Transport::ReliableConnected,
            1 if !IS_DATAGRAM => Transport::UnreliableConnected,
            3 if IS_DATAGRAM => Transport::Datagram,
            _ => return Err(Status::parameter(1)),
        };
        let queue = Reference::<WvCompletions>::to;
        let queues = [queue(given.send)?, queue(given.receive)?];
        let shared = Some(given.shared).filter(|it| !it.is_null());
        let shared = shared.map(Reference::<WvShared>::to).transpose()?;
        let capacity = given.depths.capacity()?;
        let ends = queues.each_ref().map(|queue| queue.verbs());
        let receives = shared.as_ref().map(|it| &it.core);
        let mut core = Pair::new(domain, transport, capacity, ends, receives)?;
        if flags & SIGNAL_SENDS != 0 {
            core.signal_all();
        }
        for queue in &queues {
            queue.set_context(core.verbs.number(), Some(Context::new(given.context)));
        }
        given.depths = Depths::of(core.verbs.capacity());
        Ok(WvPair {
            core,
            kind,
            flags,
            queues,
            shared,
        })
    }

    extern "C" fn query(this: This, out: Out<Attributes>) -> Status {
        method(|| {
            let pair = Self::of(this)?;
            out.set(Attributes::of(&pair, &pair.parent)?, 1)
        })
    }

    extern "C" fn modify(
        this: This,
        given: In<Attributes>,
        options: u32,
        overlapped: In<Overlapped>,
    ) -> Status {
        method(|| {
            let (pair, promise) = (Self::of(this)?, Promise::new(&overlapped, 3)?);
            let device = &pair.parent.parent.device;
            let change = given.get(1)?.change(options, &pair.core.verbs, device)?;
            let modify = || Ok(pair.core.modify(change)?);
            pair.requests.at_once(promise, modify)
        })
    }
}

extern "C" fn set_multicast<const ATTACH: bool>(
    this: This,
    group: In<[u8; 16]>,
    lid: u16,
    overlapped: In<Overlapped>,
) -> Status {
    method(|| {
        let (pair, group) = (WvDatagramPair::of(this)?, Gid(*group.get(1)?));
        pair.requests.at_once(Promise::new(&overlapped, 3)?, || {
            let lid = Lid(u16::from_be(lid));
            Ok(pair.core.verbs.set_multicast(group, lid, ATTACH)?)
        })
    })
}
