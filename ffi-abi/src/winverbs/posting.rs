//! The methods of queue pairs that post work.

#![forbid(unsafe_code)]

use std::iter::{once, successors};

use madrigal::verbs::RemoteMemory;
use madrigal_device::verbs::raw::Segment;
use zerocopy::FromBytes;

use super::com::{Class, This};
use super::pair::{WvConnectPair, WvDatagramPair, WvPair};
use super::route::access_from;
use super::status::{Status, method};
use crate::boundary::{In, Out};
use crate::verbs::{Action, Receive, Segments, Send, Window};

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
fn remote(address: u64, key: u32) -> RemoteMemory {
    RemoteMemory::new(u64::from_be(address), u32::from_be(key))
}

#[inline]
fn datagram(route: usize, qp: u32, qkey: u32) -> Action {
    Action::Datagram(route, u32::from_be(qp), u32::from_be(qkey))
}

#[inline]
fn exchange(word: RemoteMemory, operands: [u64; 2]) -> Action {
    Action::CompareSwap(word, u64::from_be(operands[0]), u64::from_be(operands[1]))
}

#[inline]
fn addition(word: RemoteMemory, add: u64) -> Action {
    Action::FetchAdd(word, u64::from_be(add))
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
        let (to, Destination { route, qp, qkey }) = (self.target::<Remote>()?, self.target()?);
        let memory = remote(to.address, to.key);
        let action = match self.opcode {
            0 if is_datagram => datagram(route, qp, qkey),
            0 => Action::Send,
            1 => Action::Write(memory),
            2 => Action::Read(memory),
            3 => exchange(memory, to.operands),
            4 => addition(memory, to.operands[0]),
            _ => return Err(Status::INVALID_PARAMETER),
        };
        let list = (&self.list, self.count as usize, 1);
        request(self.id, list, self.flags, self.immediate, action)
    }
}

impl<const IS_DATAGRAM: bool> WvPair<IS_DATAGRAM>
where
    Self: Class,
{
    /// A list that leads in a circle ends when the queue is full.
    pub extern "C" fn post_send(this: This, first: In<SendRequest>, failed: Out<usize>) -> Status {
        method(|| {
            let object = Self::of(this)?;
            first.get(1)?;
            let list = || {
                successors(Some(&first), |it| Some(&it.optional()?.next))
                    .take_while(|it| !it.is_null())
            };
            let (posted, result) = object.core.post_sends(list(), |it, blank| {
                Ok(blank.fill(it.get(1)?.read(IS_DATAGRAM)?)?)
            });
            if let (Err(_), Some(failed)) = (result, failed.optional()) {
                failed.write(list().nth(posted).map_or(0, |it| it.as_ptr().addr()));
            }
            result
        })
    }

    pub extern "C" fn post_receive(this: This, id: u64, list: In<Segment>, count: usize) -> Status {
        let receives = receive(id, &list, count);
        method(|| Self::of(this)?.core.post_receives(receives).1)
    }

    #[inline]
    fn post(this: This, send: Result<Send, Status>) -> Status {
        method(|| {
            Self::of(this)?
                .core
                .post_sends(once(send), |it, blank| Ok(blank.fill(it?)?))
                .1
        })
    }
}

#[inline]
pub fn receive(
    id: u64,
    list: &In<Segment>,
    count: usize,
) -> impl Iterator<Item = Result<Receive<'_>, Status>> {
    once(Segments::new(list, count, 2).map(|segments| Receive { id, segments }))
}

pub extern "C" fn send(
    this: This,
    id: u64,
    list: In<Segment>,
    count: usize,
    flags: u32,
    immediate: u32,
) -> Status {
    let send = request(id, (&list, count, 2), flags, immediate, Action::Send);
    WvConnectPair::post(this, send)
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
    WvConnectPair::post(this, request(id, (&list, count, 2), flags, 0, action))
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
    let send = request(id, (&list, count, 2), flags, immediate, action);
    WvConnectPair::post(this, send)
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
    WvConnectPair::post(this, request(id, (&result, 1, 2), flags, 0, action))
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
    WvConnectPair::post(this, request(id, (&result, 1, 2), flags, 0, action))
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
        let (pair, key) = (&WvConnectPair::of(this)?.core, key.get(8)?);
        let (window, access) = (Window::of(window)?, access_from(access, 4)?);
        if flags & IMMEDIATE != 0 {
            return Err(Status::INVALID_PARAMETER);
        }
        let place = (address, length);
        let new = pair.bind(&window, (id, flags >> 1), local_key, place, access)?;
        key.write(new.to_be());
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
    let action = datagram(route, qp, qkey);
    WvDatagramPair::post(this, request(id, (&segment, 1, 3), flags, 0, action))
}

pub extern "C" fn send_message(this: This, given: In<Message>) -> Status {
    let send = given.get(1).and_then(|it| {
        let action = datagram(it.route, it.qp, it.qkey);
        let list = (&it.list, it.count, 1);
        request(it.id, list, it.flags, it.immediate, action)
    });
    WvDatagramPair::post(this, send)
}
