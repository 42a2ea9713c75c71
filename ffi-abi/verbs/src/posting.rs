//! Posting lists of work requests. Theirs are the layouts of the raw ones, but they name address
//! handles, regions and windows by pointer.

#![allow(unsafe_code)]

use std::ffi::c_int;
use std::ptr::with_exposed_provenance_mut as pointer;
use std::sync::Arc;

use madrigal_device::verbs::Transport;
use madrigal_device::verbs::raw::{
    PostResult, ReceiveWork, Segment, SendWork, WindowBinding, WindowRange, flag, opcode,
};
use nix::errno::Errno;
use smallvec::SmallVec;

use crate::call::{Result, code, errno};
use crate::domain::{Address, Domain};
use crate::handle::{Handle, Object, Out, store};
use crate::memory::{Region, Window};
use crate::pairs::Pair;
use crate::shared::Shared;

/// The most requests that are posted under one lock.
const BATCH: usize = 16;

/// `ibv_mw_bind`.
#[repr(C)]
pub struct Binding {
    id: u64,
    flags: u32,
    range: WindowRange,
}

const _: () = assert!(size_of::<Binding>() == size_of::<crate::bindings::ibv_mw_bind>());

fn check_segments(segments: *const Segment, count: u32) -> Result<()> {
    (count == 0 || !segments.is_null())
        .then_some(())
        .ok_or(Errno::EINVAL)
}

impl Pair {
    fn check_owns(&self, domain: &Arc<Object<Domain>>) -> Result<()> {
        Arc::ptr_eq(&self.domain, domain)
            .then_some(())
            .ok_or(Errno::EINVAL)
    }

    fn flags(&self, given: u32) -> u32 {
        given | if self.signals_all { flag::SIGNALED } else { 0 }
    }

    /// # Safety
    /// The range names its region by pointer, as a program's does.
    unsafe fn translate_range(&self, mut range: WindowRange) -> Result<WindowRange> {
        if range.length != 0 {
            // SAFETY: this function requires a region's pointer there.
            let region = unsafe { Handle::<Region>::from_field(pointer::<()>(range.region)) };
            self.check_owns(&region.get()?.domain)?;
            range.region = region.get()?.token;
        }
        Ok(range)
    }

    /// Puts tokens in place of a request's pointers.
    ///
    /// # Safety
    /// It is a program's request, with the objects that its transport and opcode call for.
    pub unsafe fn translate(&self, work: &mut SendWork) -> Result<()> {
        check_segments(work.segments, work.segment_count)?;
        work.flags = self.flags(work.flags);
        if self.raw.transport() == Transport::Datagram {
            // SAFETY: a datagram has this target, with an address handle's pointer.
            let address = unsafe {
                Handle::<Address>::from_field(pointer::<()>(work.target.datagram.handle))
            };
            self.check_owns(&address.get()?.domain)?;
            work.target.datagram.handle = address.get()?.raw.token();
        } else if work.opcode == opcode::BIND_WINDOW {
            let WindowBinding { window, key, range } = work.binding;
            // SAFETY: a binding has the pointers of a window and a region.
            let (window, range) = unsafe {
                (
                    Handle::<Window>::from_field(pointer::<()>(window)),
                    self.translate_range(range)?,
                )
            };
            self.check_owns(&window.get()?.domain)?;
            let window = window.get()?.raw.token();
            work.binding = WindowBinding { window, key, range };
        }
        Ok(())
    }
}

/// Posts a list in batches, and names the first request that is refused. `read` gives a copy of
/// a request, and the next.
fn post_list<W>(
    mut next: *mut W,
    refused: Out<'_, *mut W>,
    read: impl Fn(*mut W) -> Result<(W, *mut W)>,
    post: impl Fn(&mut [W]) -> PostResult,
) -> Result<()> {
    while !next.is_null() {
        let (mut batch, mut places) = (SmallVec::<[W; BATCH]>::new(), [next; BATCH]);
        let mut failure = None;
        while !next.is_null() && batch.len() < BATCH && failure.is_none() {
            match read(next) {
                Ok((work, after)) => {
                    places[batch.len()] = std::mem::replace(&mut next, after);
                    batch.push(work);
                }
                Err(errno) => failure = Some((next, errno)),
            }
        }
        let posted = post(&mut batch).map_err(|it| (places[it.posted], errno(it.error)));
        if let Some((place, errno)) = posted.err().or(failure) {
            let _ = store(refused, place);
            return Err(errno);
        }
    }
    Ok(())
}

/// # Safety
/// `place` points to a request.
unsafe fn read_receive(place: *mut ReceiveWork) -> Result<(ReceiveWork, *mut ReceiveWork)> {
    // SAFETY: this function requires a request there.
    let work = unsafe { *place };
    check_segments(work.segments, work.segment_count).map(|()| (work, work.next))
}

pub unsafe extern "C" fn post_send(
    pair: Handle<Pair>,
    first: *mut SendWork,
    refused: Out<'_, *mut SendWork>,
) -> c_int {
    code(|| {
        let pair = pair.get()?;
        // SAFETY: the list is the program's, which leaves the memory of each request to the
        // adapter, and every token that `translate` puts in is of this domain.
        unsafe {
            let read = |place: *mut SendWork| {
                let mut work = *place;
                pair.translate(&mut work).map(|()| (work, work.next))
            };
            post_list(first, refused, read, |batch| pair.raw.post_send(batch))
        }
    })
}

pub unsafe extern "C" fn post_receive(
    pair: Handle<Pair>,
    first: *mut ReceiveWork,
    refused: Out<'_, *mut ReceiveWork>,
) -> c_int {
    code(|| {
        let raw = &pair.get()?.raw;
        // SAFETY: the list is the program's, which leaves its memory to the adapter.
        unsafe {
            post_list(
                first,
                refused,
                |it| read_receive(it),
                |it| raw.post_receive(it),
            )
        }
    })
}

pub unsafe extern "C" fn post_shared_receive(
    shared: Handle<Shared>,
    first: *mut ReceiveWork,
    refused: Out<'_, *mut ReceiveWork>,
) -> c_int {
    code(|| {
        let raw = &shared.get()?.raw;
        // SAFETY: the list is the program's, which leaves its memory to the adapter.
        unsafe {
            post_list(
                first,
                refused,
                |it| read_receive(it),
                |it| raw.post_receive(it),
            )
        }
    })
}

pub unsafe extern "C" fn bind_window(
    pair: Handle<Pair>,
    window: Handle<Window>,
    binding: Option<&Binding>,
) -> c_int {
    code(|| {
        let (pair, window, binding) = (pair.get()?, window.get()?, binding.ok_or(Errno::EINVAL)?);
        // SAFETY: the range is the program's, and its token is then that of a region of this
        // domain. The window's struct is alive, and only a binding writes its key.
        unsafe {
            let (flags, range) = (
                pair.flags(binding.flags),
                pair.translate_range(binding.range)?,
            );
            let key = pair.raw.bind_window(&window.raw, binding.id, flags, range);
            (*window.public()).rkey = key.map_err(errno)?;
        }
        Ok(())
    })
}
