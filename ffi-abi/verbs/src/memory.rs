//! Memory regions and windows.

#![allow(unsafe_code)]

use std::ffi::{c_int, c_uint, c_void};
use std::sync::{Arc, Mutex};

use madrigal_device::lock;
use madrigal_device::verbs::raw::{RawWindow, Registration, Token};
use madrigal_device::verbs::{Access, WindowKind};
use nix::errno::Errno;

use crate::bindings::*;
use crate::call::{Result, code, create, errno};
use crate::domain::Domain;
use crate::handle::{Handle, Kind, Object};

/// The flags that a device is free to ignore: huge pages, and the optional range.
const HINTS: c_uint = IBV_ACCESS_HUGETLB | 0x3ff << 20;
/// `IBV_FORK_UNNEEDED`.
const FORK_UNNEEDED: c_int = 2;

pub struct Region {
    registration: Mutex<Option<Registration>>,
    pub token: Token,
    pub domain: Arc<Object<Domain>>,
}

impl Kind for Region {
    type Public = ibv_mr;
}

pub struct Window {
    pub raw: RawWindow,
    pub domain: Arc<Object<Domain>>,
}

impl Kind for Window {
    type Public = ibv_mw;
}

/// Does what pinning would: it faults the pages in, and refuses those that the program lacks.
/// Before Linux 5.14 it can only tell whether they are mapped.
fn check_mapped(start: *mut c_void, length: usize, is_written: bool) -> Result<()> {
    let page_bytes = nix::unistd::sysconf(nix::unistd::SysconfVar::PAGE_SIZE)?;
    let slack = start.addr() % page_bytes.unwrap_or(4096) as usize;
    let (first, length) = (start.wrapping_byte_sub(slack), length.checked_add(slack));
    let length = length.ok_or(Errno::EINVAL)?;
    let advice = match is_written {
        true => libc::MADV_POPULATE_WRITE,
        false => libc::MADV_POPULATE_READ,
    };
    // SAFETY: none of these calls changes a byte, and each checks its range.
    let outcome = unsafe {
        match libc::madvise(first, 0, advice) {
            0 => libc::madvise(first, length, advice),
            _ => libc::msync(first, length, libc::MS_ASYNC),
        }
    };
    (outcome == 0).then_some(()).ok_or(Errno::EFAULT)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ibv_reg_mr_iova2(
    domain: Handle<Domain>,
    start: *mut c_void,
    length: usize,
    iova: u64,
    flags: c_uint,
) -> Handle<Region> {
    create(|| {
        let (domain, access) = (domain.share()?, Access::from_bits(flags));
        if flags & !HINTS != access.bits() || iova != start.addr() as u64 {
            return Err(Errno::EOPNOTSUPP);
        }
        if length != 0 {
            check_mapped(start, length, access.contains(Access::LOCAL_WRITE))?;
        }
        // SAFETY: the memory is mapped, and is the C program's, which keeps it so until it has
        // deregistered it.
        let registration = unsafe { domain.raw.register(start.cast(), length, access) };
        let registration = registration.map_err(errno)?;
        let public = ibv_mr {
            context: domain.context.pointer(),
            pd: domain.pointer(),
            addr: start,
            length,
            handle: 0,
            lkey: registration.local_key(),
            rkey: registration.remote_key(),
        };
        let own = Region {
            token: registration.token(),
            registration: Mutex::new(Some(registration)),
            domain,
        };
        Ok(Object::new(public, own).hand_out())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ibv_reg_mr_iova(
    domain: Handle<Domain>,
    start: *mut c_void,
    length: usize,
    iova: u64,
    flags: c_uint,
) -> Handle<Region> {
    // SAFETY: both functions have one contract.
    unsafe { ibv_reg_mr_iova2(domain, start, length, iova, flags) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ibv_reg_mr(
    domain: Handle<Domain>,
    start: *mut c_void,
    length: usize,
    flags: c_uint,
) -> Handle<Region> {
    // SAFETY: both functions have one contract.
    unsafe { ibv_reg_mr_iova2(domain, start, length, start.addr() as u64, flags) }
}

#[unsafe(no_mangle)]
extern "C" fn ibv_dereg_mr(region: Handle<Region>) -> c_int {
    code(|| {
        let mut slot = lock(&region.get()?.registration);
        if let Some(Err((kept, why))) = slot.take().map(Registration::deregister) {
            *slot = Some(kept);
            return Err(errno(why));
        }
        drop(slot);
        region.release().map(drop)
    })
}

pub extern "C" fn allocate_window(domain: Handle<Domain>, type_: ibv_mw_type) -> Handle<Window> {
    create(|| {
        let kind = match type_ {
            IBV_MW_TYPE_1 => WindowKind::Type1,
            IBV_MW_TYPE_2 => WindowKind::Type2,
            _ => return Err(Errno::EINVAL),
        };
        let domain = domain.share()?;
        let raw = domain.raw.window_of(kind).map_err(errno)?;
        let public = ibv_mw {
            context: domain.context.pointer(),
            pd: domain.pointer(),
            rkey: raw.first_key(),
            handle: 0,
            type_,
        };
        Ok(Object::new(public, Window { raw, domain }).hand_out())
    })
}

pub extern "C" fn free_window(window: Handle<Window>) -> c_int {
    code(|| window.destroy().map(drop))
}

/// No page is pinned, so a fork needs no preparation.
#[unsafe(no_mangle)]
extern "C" fn ibv_fork_init() -> c_int {
    0
}

#[unsafe(no_mangle)]
extern "C" fn ibv_is_fork_initialized() -> c_int {
    FORK_UNNEEDED
}

#[unsafe(no_mangle)]
extern "C" fn ibv_dontfork_range(_start: *mut c_void, _length: usize) -> c_int {
    0
}

#[unsafe(no_mangle)]
extern "C" fn ibv_dofork_range(_start: *mut c_void, _length: usize) -> c_int {
    0
}
