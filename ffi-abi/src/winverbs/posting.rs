//! The methods of queue pairs that post work.

#![forbid(unsafe_code)]

use std::iter::{once, successors};

use madrigal_device::verbs::raw::{MemoryTarget, Segment};
use zerocopy::FromBytes;

use super::com::{Class, This};
use super::domain::WvWindow;
use super::pair::{PairClass, WvConnectPair, WvDatagramPair};
use super::route::access_from;
use super::status::{Status, method};
use crate::boundary::{In, Out};
use crate::verbs::{Action, Receive, Segments, Send};

/// `WV_SEND_IMMEDIATE`. The other flags are those of libibverbs, one bit higher.
const IMMEDIATE: u32 = 1;
const ALL_FLAGS: u32 = 0x1f;

/// `WV_SEND_REQUEST`.
#[repr(C)]
pub struct SendRequest {
    id: u64,
    next: In<SendRequest>,
    list: In<Segment>,
    count: u32,
    opcode: u32,
    flags: u32,
    immediate: u32,
    /// A union of [`Remote`] and [`Destination`].
    target: [u64; 4],
}

/// In network order. An addend is the first operand.
#[derive(FromBytes)]
#[repr(C)]
struct Remote {
    address: u64,
    key: u32,
    operands: [u64; 2],
}

#[derive(FromBytes)]
#[repr(C)]
struct Destination {
    route: usize,
    qp: u32,
    qkey: u32,
}

/// `WV_SEND_DATAGRAM`.
#[repr(C)]
pub struct Message {
    id: u64,
    route: usize,
    list: In<Segment>,
    count: usize,
    flags: u32,
    immediate: u32,
    qp: u32,
    qkey: u32,
}

#[inline]
fn remote(address: u64, key: u32) -> MemoryTarget {
    let (address, key) = (u64::from_be(address), u32::from_be(key));
    MemoryTarget { address, key }
}

#[inline]
fn datagram(route: usize, qp: u32, qkey: u32) -> Action {
    let (qp, qkey) = (u32::from_be(qp), u32::from_be(qkey));
    Action::Datagram { route, qp, qkey }
}

#[inline]
fn exchange(word: MemoryTarget, operands: [u64; 2]) -> Action {
    let [compare, swap] = operands.map(u64::from_be);
    Action::CompareSwap {
        word,
        compare,
        swap,
    }
}

#[inline]
fn addition(word: MemoryTarget, add: u64) -> Action {
    Action::FetchAdd {
        word,
        add: u64::from_be(add),
    }
}

/// `list` is the argument at `position`, or a field of it.
#[inline]
fn request(
    id: u64,
    (list, count, position): (&In<Segment>, usize, u32),
    flags: u32,
    immediate: u32,
    action: Action,
) -> Result<Send<'_>, Status> {
    if flags & !ALL_FLAGS != 0 {
        return Err(Status::INVALID_PARAMETER);
    }
    Ok(Send {
        id,
        segments: Segments::new(list, count, position)?,
        flags: flags >> 1,
        immediate: (flags & IMMEDIATE != 0).then(|| u32::from_be(immediate)),
        action,
    })
}

impl SendRequest {
    #[inline]
    fn target<T: FromBytes>(&self) -> Result<T, Status> {
        let read = T::read_from_prefix(zerocopy::IntoBytes::as_bytes(&self.target));
        read.map(|(target, _)| target)
            .map_err(|_| Status::INTERNAL_ERROR)
    }

    #[inline]
    fn read(&self, is_datagram: bool) -> Result<Send<'_>, Status> {
        let Remote {
            address,
            key,
            operands,
        } = self.target()?;
        let action = match self.opcode {
            0 if is_datagram => self
                .target()
                .map(|to: Destination| datagram(to.route, to.qp, to.qkey))?,
            0 => Action::Send,
            1 => Action::Write(remote(address, key)),
            2 => Action::Read(remote(address, key)),
            3 => exchange(remote(address, key), operands),
            4 => addition(remote(address, key), operands[0]),
            _ => return Err(Status::INVALID_PARAMETER),
        };
        request(
            self.id,
            (&self.list, self.count as usize, 1),
            self.flags,
            self.immediate,
            action,
        )
    }
}

/// A list that leads in a circle ends when the queue is full.
pub extern "C" fn post_send<T: PairClass>(
    this: This,
    first: In<SendRequest>,
    failed: Out<usize>,
) -> Status {
    method(|| {
        let object = T::of(this)?;
        first.get(1)?;
        let list = || {
            successors(Some(&first), |it| Some(&it.optional()?.next)).take_while(|it| !it.is_null())
        };
        let sends = list().map(|it| it.get(1)?.read(T::IS_DATAGRAM));
        let (posted, result) = object.pair().core.post_sends(sends);
        if let (Err(_), Some(failed)) = (result, failed.optional()) {
            failed.write(list().nth(posted).map_or(0, |it| it.as_ptr().addr()));
        }
        result
    })
}

#[inline]
pub fn receive(
    id: u64,
    list: &In<Segment>,
    count: usize,
) -> impl Iterator<Item = Result<Receive<'_>, Status>> {
    once(Segments::new(list, count, 2).map(|segments| Receive { id, segments }))
}

pub extern "C" fn post_receive<T: PairClass>(
    this: This,
    id: u64,
    list: In<Segment>,
    count: usize,
) -> Status {
    method(|| {
        T::of(this)?
            .pair()
            .core
            .post_receives(receive(id, &list, count))
            .1
    })
}

#[inline]
fn post<T: PairClass>(this: This, send: Result<Send, Status>) -> Status {
    method(|| T::of(this)?.pair().core.post_sends(once(send)).1)
}

pub extern "C" fn send(
    this: This,
    id: u64,
    list: In<Segment>,
    count: usize,
    flags: u32,
    immediate: u32,
) -> Status {
    post::<WvConnectPair>(
        this,
        request(id, (&list, count, 2), flags, immediate, Action::Send),
    )
}

pub extern "C" fn read(
    this: This,
    id: u64,
    list: In<Segment>,
    count: usize,
    flags: u32,
    address: u64,
    key: u32,
) -> Status {
    let action = Action::Read(remote(address, key));
    post::<WvConnectPair>(this, request(id, (&list, count, 2), flags, 0, action))
}

pub extern "C" fn write(
    this: This,
    id: u64,
    list: In<Segment>,
    count: usize,
    flags: u32,
    immediate: u32,
    address: u64,
    key: u32,
) -> Status {
    let action = Action::Write(remote(address, key));
    post::<WvConnectPair>(
        this,
        request(id, (&list, count, 2), flags, immediate, action),
    )
}

pub extern "C" fn compare_exchange(
    this: This,
    id: u64,
    result: In<Segment>,
    flags: u32,
    compare: u64,
    swap: u64,
    address: u64,
    key: u32,
) -> Status {
    let action = exchange(remote(address, key), [compare, swap]);
    post::<WvConnectPair>(this, request(id, (&result, 1, 2), flags, 0, action))
}

pub extern "C" fn fetch_add(
    this: This,
    id: u64,
    result: In<Segment>,
    flags: u32,
    add: u64,
    address: u64,
    key: u32,
) -> Status {
    let action = addition(remote(address, key), add);
    post::<WvConnectPair>(this, request(id, (&result, 1, 2), flags, 0, action))
}

pub extern "C" fn bind_memory_window(
    this: This,
    window: This,
    id: u64,
    local_key: u32,
    access: u32,
    flags: u32,
    address: usize,
    length: usize,
    key: Out<u32>,
) -> Status {
    method(|| {
        let (pair, key) = (&WvConnectPair::of(this)?.0.core, key.get(8)?);
        let (window, access) = (WvWindow::of(window)?, access_from(access, 4)?);
        if flags & IMMEDIATE != 0 {
            return Err(Status::INVALID_PARAMETER);
        }
        key.write(
            pair.bind(
                &window.core,
                (id, flags >> 1),
                local_key,
                (address, length),
                access,
            )?
            .to_be(),
        );
        Ok(())
    })
}

pub extern "C" fn send_datagram(
    this: This,
    id: u64,
    route: usize,
    segment: In<Segment>,
    flags: u32,
    qp: u32,
    qkey: u32,
) -> Status {
    post::<WvDatagramPair>(
        this,
        request(id, (&segment, 1, 3), flags, 0, datagram(route, qp, qkey)),
    )
}

pub extern "C" fn send_message(this: This, given: In<Message>) -> Status {
    let send = given.get(1).and_then(|it| {
        let action = datagram(it.route, it.qp, it.qkey);
        request(
            it.id,
            (&it.list, it.count, 1),
            it.flags,
            it.immediate,
            action,
        )
    });
    post::<WvDatagramPair>(this, send)
}
