//! Posting by the calls of `ibv_wr_post(3)`, which build a list one field at a time.

#![allow(unsafe_code)]
#![allow(
    clippy::missing_transmute_annotations,
    reason = "each entry has its type"
)]

use std::ffi::{c_int, c_void};
use std::sync::{Condvar, Mutex};

use madrigal_device::lock;
use madrigal_device::verbs::RemoteMemory;
use madrigal_device::verbs::raw::{
    AtomicTarget, DatagramTarget, Segment, SendWork, WindowBinding, WindowRange, flag, opcode,
};
use nix::errno::Errno;
use smallvec::SmallVec;

use crate::bindings::{ibv_data_buf, ibv_qp, ibv_qp_ex};
use crate::call::{Result, code, errno, guard};
use crate::handle::{Handle, Object, operation};
use crate::pairs::Pair;

/// A list belongs to one thread from its start to its end, and others wait for their turn.
#[derive(Default)]
pub struct Builder {
    list: Mutex<Option<List>>,
    is_free: Condvar,
}

#[derive(Default)]
struct List {
    requests: Vec<Request>,
    /// The first mistake, which is reported at the end.
    failure: Option<Errno>,
}

struct Request {
    work: SendWork,
    segments: SmallVec<[Segment; 1]>,
    inline: Option<Vec<u8>>,
}

/// A queue pair's public struct, with the operations.
pub fn extend(qp_base: ibv_qp) -> ibv_qp_ex {
    ibv_qp_ex {
        qp_base,
        wr_start: operation!(start),
        wr_complete: operation!(complete),
        wr_abort: operation!(abort),
        wr_send: operation!(send),
        wr_send_imm: operation!(send_with_immediate),
        wr_send_inv: operation!(send_with_invalidate),
        wr_rdma_read: operation!(read),
        wr_rdma_write: operation!(write),
        wr_rdma_write_imm: operation!(write_with_immediate),
        wr_atomic_cmp_swp: operation!(compare_swap),
        wr_atomic_fetch_add: operation!(fetch_add),
        wr_bind_mw: operation!(bind_window),
        wr_local_inv: operation!(invalidate),
        wr_set_ud_addr: operation!(set_address),
        wr_set_sge: operation!(set_segment),
        wr_set_sge_list: operation!(set_segments),
        wr_set_inline_data: operation!(set_inline),
        wr_set_inline_data_list: operation!(set_inline_list),
        ..Default::default()
    }
}

fn builder(pair: &Handle<Pair>) -> Result<&Builder> {
    pair.get()?.builder.as_ref().ok_or(Errno::EINVAL)
}

extern "C" fn start(pair: Handle<Pair>) {
    let _ = guard(|| {
        let Builder { list, is_free } = builder(&pair)?;
        let list = is_free.wait_while(lock(list), |list| list.is_some());
        *list.map_err(|_| Errno::EIO)? = Some(List::default());
        Ok(())
    });
}

/// Ends the list, and does `last` with it before the next thread has its turn.
fn end(pair: &Handle<Pair>, last: impl FnOnce(List) -> Result<()>) -> Result<()> {
    let builder = builder(pair)?;
    let mut list = lock(&builder.list);
    builder.is_free.notify_one();
    last(list.take().ok_or(Errno::EINVAL)?)
}

extern "C" fn abort(pair: Handle<Pair>) {
    let _ = guard(|| end(&pair, |_| Ok(())));
}

unsafe extern "C" fn complete(pair: Handle<Pair>) -> c_int {
    let post = |mut list: List| {
        list.failure.map_or(Ok(()), Err)?;
        let (pair, mut chain) = (pair.get()?, SmallVec::<[SendWork; 4]>::new());
        for request in &mut list.requests {
            let work = &mut request.work;
            if let Some(bytes) = &request.inline {
                let address = bytes.as_ptr().expose_provenance() as u64;
                request.segments = [segment(0, address, bytes.len() as u32)].into();
                work.flags |= flag::INLINE;
            }
            work.segments = request.segments.as_ptr();
            work.segment_count = request.segments.len() as u32;
            // SAFETY: the request has the objects that the program gave it.
            unsafe { pair.translate(work) }?;
            chain.push(*work);
        }
        // SAFETY: the list holds the segments and the inline bytes until the post returns, and
        // the program leaves the rest to the adapter.
        unsafe { pair.raw.post_send(&mut chain) }.map_err(|refused| errno(refused.error))
    };
    code(|| end(&pair, post))
}

fn edit(pair: &Handle<Pair>, change: impl FnOnce(&Object<Pair>, &mut Vec<Request>) -> Result<()>) {
    let _ = guard(|| {
        let mut list = lock(&builder(pair)?.list);
        let list = list.as_mut().ok_or(Errno::EINVAL)?;
        list.failure = list
            .failure
            .or(change(pair.get()?, &mut list.requests).err());
        Ok(())
    });
}

/// Begins a request, with the id and the flags that the program has put into the queue pair.
fn add(pair: &Handle<Pair>, opcode: u32, fill: impl FnOnce(&mut SendWork)) {
    edit(pair, |pair, requests| {
        if requests.len() >= pair.raw.capacity().sends as usize {
            return Err(Errno::ENOMEM);
        }
        // SAFETY: the struct is alive, and only the thread that has the list writes these fields.
        let (id, flags) = unsafe { ((*pair.public()).wr_id, (*pair.public()).wr_flags) };
        let mut work = SendWork::new(id, opcode, &[]);
        work.flags = flags & !flag::INLINE;
        fill(&mut work);
        requests.push(Request {
            work,
            segments: SmallVec::new(),
            inline: None,
        });
        Ok(())
    });
}

fn set(pair: &Handle<Pair>, change: impl FnOnce(&Pair, &mut Request) -> Result<()>) {
    edit(pair, |pair, all| {
        change(pair, all.last_mut().ok_or(Errno::EINVAL)?)
    });
}

extern "C" fn send(pair: Handle<Pair>) {
    add(&pair, opcode::SEND, |_| ());
}

extern "C" fn send_with_immediate(pair: Handle<Pair>, value: u32) {
    add(&pair, opcode::SEND_WITH_IMMEDIATE, |it| {
        it.immediate = value
    });
}

extern "C" fn send_with_invalidate(pair: Handle<Pair>, key: u32) {
    add(&pair, opcode::SEND_WITH_INVALIDATE, |it| it.immediate = key);
}

extern "C" fn invalidate(pair: Handle<Pair>, key: u32) {
    add(&pair, opcode::INVALIDATE, |it| it.immediate = key);
}

extern "C" fn read(pair: Handle<Pair>, key: u32, address: u64) {
    add(&pair, opcode::READ, |it| {
        it.target.memory = RemoteMemory::new(address, key)
    });
}

extern "C" fn write(pair: Handle<Pair>, key: u32, address: u64) {
    add(&pair, opcode::WRITE, |it| {
        it.target.memory = RemoteMemory::new(address, key)
    });
}

extern "C" fn write_with_immediate(pair: Handle<Pair>, key: u32, address: u64, value: u32) {
    add(&pair, opcode::WRITE_WITH_IMMEDIATE, |work| {
        (work.target.memory, work.immediate) = (RemoteMemory::new(address, key), value);
    });
}

fn add_atomic(pair: &Handle<Pair>, opcode: u32, (key, address): (u32, u64), operands: [u64; 2]) {
    let [compare_or_add, swap] = operands;
    add(pair, opcode, |work| {
        work.target.atomic = AtomicTarget {
            address,
            compare_or_add,
            swap,
            key,
        };
    });
}

extern "C" fn compare_swap(pair: Handle<Pair>, key: u32, address: u64, compare: u64, swap: u64) {
    add_atomic(&pair, opcode::COMPARE_SWAP, (key, address), [compare, swap]);
}

extern "C" fn fetch_add(pair: Handle<Pair>, key: u32, address: u64, amount: u64) {
    add_atomic(&pair, opcode::FETCH_ADD, (key, address), [amount, 0]);
}

extern "C" fn bind_window(
    pair: Handle<Pair>,
    window: *mut c_void,
    key: u32,
    range: Option<&WindowRange>,
) {
    add(&pair, opcode::BIND_WINDOW, |work| {
        if let (window, Some(&range)) = (window.expose_provenance(), range) {
            work.binding = WindowBinding { window, key, range };
        }
    });
}

extern "C" fn set_address(pair: Handle<Pair>, address: *mut c_void, qp: u32, qkey: u32) {
    let handle = address.expose_provenance();
    set(&pair, |_, request| {
        request.work.target.datagram = DatagramTarget { handle, qp, qkey };
        Ok(())
    });
}

fn segment(local_key: u32, address: u64, length: u32) -> Segment {
    Segment {
        address,
        length,
        local_key,
    }
}

/// # Safety
/// Unless it is null, `first` points to `count` values that outlast the call.
unsafe fn array<'a, T>(first: *const T, count: usize, most: u32) -> Result<&'a [T]> {
    match count {
        0 => Ok(&[]),
        _ if first.is_null() || count > most as usize => Err(Errno::EINVAL),
        // SAFETY: this function requires the values to be there.
        _ => Ok(unsafe { std::slice::from_raw_parts(first, count) }),
    }
}

extern "C" fn set_segment(pair: Handle<Pair>, key: u32, address: u64, length: u32) {
    // SAFETY: there is one segment.
    unsafe { set_segments(pair, 1, &segment(key, address, length)) }
}

unsafe extern "C" fn set_segments(pair: Handle<Pair>, count: usize, first: *const Segment) {
    set(&pair, |pair, request| {
        // SAFETY: the program passes that many segments.
        let segments = unsafe { array(first, count, pair.raw.capacity().send_segments) }?;
        request.segments = segments.into();
        Ok(())
    });
}

unsafe extern "C" fn set_inline(pair: Handle<Pair>, addr: *mut c_void, length: usize) {
    // SAFETY: there is one buffer, which the program passes.
    unsafe { set_inline_list(pair, 1, &ibv_data_buf { addr, length }) }
}

unsafe extern "C" fn set_inline_list(pair: Handle<Pair>, count: usize, first: *const ibv_data_buf) {
    set(&pair, |pair, request| {
        let bytes = request.inline.insert(Vec::new());
        // SAFETY: the program passes that many buffers, each of which can be read.
        unsafe {
            for buffer in array(first, count, u32::MAX)? {
                let room = pair.raw.capacity().inline_bytes - bytes.len() as u32;
                bytes.extend(array(buffer.addr.cast::<u8>(), buffer.length, room)?);
            }
        }
        Ok(())
    });
}
