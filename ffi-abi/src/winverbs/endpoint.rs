//! `IWVConnectEndpoint` and `IWVDatagramEndpoint`.

#![forbid(unsafe_code)]

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use madrigal::Provider;
use madrigal::verbs::{ConnectParameters, VerbsError};

use super::arguments::{SocketAddress, private_data};
use super::com::{Class, IID_OVERLAPPED, Reference, This, class};
use super::endpoint_attributes::{Answer, Attributes, Connection};
use super::overlapped::{Overlapped, Promise};
use super::pair::WvConnectPair;
use super::slot::Slot;
use super::status::{Status, method};
use crate::boundary::{In, Out};
use crate::verbs;

const IID_ENDPOINT: u128 = 0xeb2fbd8e_b9b6_4b24_9a5e_94c26ae265f0;

pub struct WvEndpoint<const IS_DATAGRAM: bool> {
    slot: Slot,
    has_connected: AtomicBool,
    pair: OnceLock<Reference<WvConnectPair>>,
}

pub type ConnectEndpoint = WvEndpoint<false>;
pub type DatagramEndpoint = WvEndpoint<true>;

class! {
    ConnectEndpoint,
    parent: Reference<Provider>,
    interfaces: [IID_OVERLAPPED, IID_ENDPOINT, 0x8fda0ee7_e7f7_48cc_83d3_17e9c871fea3],
    methods: [
        Self::cancel, Self::result, modify, Self::bind_address, Self::listen, Self::reject,
        Self::get_request, connect, accept, disconnect, notify_disconnect, query_connection,
    ],
}

class! {
    DatagramEndpoint,
    parent: Reference<Provider>,
    interfaces: [IID_OVERLAPPED, IID_ENDPOINT, 0x1d879de6_f2af_4a8a_8893_52e0ab868130],
    methods: [
        Self::cancel, Self::result, modify, Self::bind_address, Self::listen, Self::reject,
        Self::get_request, lookup, answer, multicast, multicast, query_lookup,
    ],
}

impl<const IS_DATAGRAM: bool> WvEndpoint<IS_DATAGRAM>
where
    Self: Class<Parent = Reference<Provider>>,
{
    /// A method of the provider.
    pub extern "C" fn create(this: This, out: Out<This>) -> Status {
        Provider::create_child(this, out, 1, |provider| {
            Ok(Self {
                slot: Slot::new(verbs::endpoint(provider, IS_DATAGRAM)?),
                has_connected: AtomicBool::new(false),
                pair: OnceLock::new(),
            })
        })
    }

    extern "C" fn bind_address(this: This, address: SocketAddress) -> Status {
        method(|| {
            let address = address.socket_address(1)?;
            Ok(Self::of(this)?.slot.commit()?.endpoint.bind(address)?)
        })
    }

    extern "C" fn listen(this: This, backlog: usize) -> Status {
        let backlog = backlog.try_into().unwrap_or(u32::MAX);
        method(|| Ok(Self::of(this)?.slot.commit()?.endpoint.listen(backlog)?))
    }

    extern "C" fn reject(this: This, data: In<u8>, length: usize) -> Status {
        method(|| {
            let tracked = Self::of(this)?.slot.peek()?;
            Ok(tracked.endpoint.reject(private_data(&data, length, 1)?)?)
        })
    }

    extern "C" fn get_request(this: This, other: This, overlapped: In<Overlapped>) -> Status {
        method(|| {
            let (listener, promise) = (Self::of(this)?, Promise::new(&overlapped, 2)?);
            let other = Self::of(other).map_err(|_| Status::parameter(1))?;
            let tracked = listener.slot.peek()?;
            let begin = || other.slot.fill_from(tracked.clone());
            listener.requests.start(promise, tracked.clone(), begin)
        })
    }
}

extern "C" fn modify(_: This, _option: u32, _data: usize, _length: usize) -> Status {
    Status::NOT_SUPPORTED
}

extern "C" fn multicast(_: This, _: SocketAddress, _: In<Overlapped>) -> Status {
    Status::NOT_SUPPORTED
}

fn connect_pair(this: This) -> Result<Reference<WvConnectPair>, Status> {
    Reference::to(this).map_err(|_| Status::parameter(1))
}

extern "C" fn connect(
    this: This,
    pair: This,
    address: SocketAddress,
    given: In<Connection>,
    overlapped: In<Overlapped>,
) -> Status {
    method(|| {
        let (it, pair) = (ConnectEndpoint::of(this)?, connect_pair(pair)?);
        let (address, parameters) = (address.socket_address(2)?, given.get(3)?.parameters(3)?);
        if it.pair.get().is_some() {
            return Err(Status::CONNECTION_ACTIVE);
        }
        let promise = Promise::new(&overlapped, 4)?;
        it.slot.start(&it.requests, promise, |endpoint| {
            endpoint.connect(Some(&pair.core.verbs), address, &parameters)?;
            it.has_connected.store(true, Ordering::Relaxed);
            it.pair.get_or_init(|| pair.clone());
            Ok(())
        })
    })
}

extern "C" fn accept(
    this: This,
    pair: This,
    given: In<Connection>,
    overlapped: In<Overlapped>,
) -> Status {
    method(|| {
        let (it, promise) = (ConnectEndpoint::of(this)?, Promise::new(&overlapped, 3)?);
        // On Windows, the end that connects confirms the answer in this way.
        if it.has_connected.load(Ordering::Relaxed) {
            let ready = it.slot.peek()?.progress().ready;
            return it.requests.at_once(promise, || {
                ready.unwrap_or(Err(Status::CONNECTION_INVALID)).map(drop)
            });
        }
        let (pair, mut parameters) = (connect_pair(pair)?, given.get(2)?.parameters(2)?);
        // It is not this end's to choose, and may hold anything.
        parameters.retries = 0;
        it.slot.start(&it.requests, promise, |endpoint| {
            endpoint.accept(&pair.core.verbs, &parameters)?;
            it.pair.get_or_init(|| pair.clone());
            Ok(())
        })
    })
}

extern "C" fn disconnect(this: This, overlapped: In<Overlapped>) -> Status {
    method(|| {
        let it = ConnectEndpoint::of(this)?;
        it.requests.at_once(Promise::new(&overlapped, 1)?, || {
            match it.slot.peek()?.endpoint.connection()?.disconnect() {
                Err(VerbsError::Invalid(_)) => Err(Status::CONNECTION_INVALID),
                other => Ok(other?),
            }
        })
    })
}

extern "C" fn notify_disconnect(this: This, overlapped: In<Overlapped>) -> Status {
    method(|| {
        let it = ConnectEndpoint::of(this)?;
        let tracked = it.slot.peek()?;
        let promise = Promise::new(&overlapped, 1)?;
        it.requests.start(promise, tracked.clone(), || {
            tracked.progress().ended.transpose()?;
            Ok(move || tracked.progress().ended)
        })
    })
}

extern "C" fn query_connection(this: This, out: Out<Attributes<Connection>>) -> Status {
    method(|| {
        let summary = ConnectEndpoint::of(this)?.slot.peek()?.endpoint.summary();
        out.set(Attributes::of(&summary, Connection::of(&summary)), 1)
    })
}

extern "C" fn lookup(
    this: This,
    address: SocketAddress,
    data: In<u8>,
    length: usize,
    overlapped: In<Overlapped>,
) -> Status {
    method(|| {
        let (it, address) = (DatagramEndpoint::of(this)?, address.socket_address(1)?);
        let parameters = ConnectParameters::with_data(private_data(&data, length, 2)?);
        let promise = Promise::new(&overlapped, 4)?;
        it.slot.start(&it.requests, promise, |endpoint| {
            endpoint.connect(None, address, &parameters)
        })
    })
}

extern "C" fn answer(this: This, given: In<Answer>, overlapped: In<Overlapped>) -> Status {
    /// The kernel's own, which is `WV_CM_UDP_QKEY`.
    const DEFAULT_QKEY: u32 = 0;
    method(|| {
        let (it, given) = (DatagramEndpoint::of(this)?, given.get(1)?);
        let (qp, data) = (u32::from_be(given.qp), given.data());
        let data = data.filter(|_| qp >> 24 == 0).ok_or(Status::parameter(1))?;
        it.requests.at_once(Promise::new(&overlapped, 2)?, || {
            Ok(it.slot.peek()?.endpoint.answer(qp, DEFAULT_QKEY, data)?)
        })
    })
}

extern "C" fn query_lookup(this: This, out: Out<Attributes<Answer>>) -> Status {
    method(|| {
        let it = DatagramEndpoint::of(this)?;
        let summary = it.slot.peek()?.endpoint.summary();
        let answer = Answer::of(&summary, &it.parent)?;
        out.set(Attributes::of(&summary, answer), 1)
    })
}
