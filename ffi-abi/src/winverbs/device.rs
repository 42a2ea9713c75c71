//! `IWVDevice`.

#![allow(unsafe_code)]

use std::sync::Arc;

use madrigal::{Device, Gid, Port};
use nix::sys::eventfd::EventFd;

use super::attributes::{DeviceAttributes, PortAttributes};
use super::com::{self, Class, Iid, Object, This, Unknown, not_supported, object_output};
use super::notify::Notifier;
use super::overlapped::{Overlapped, Promise};
use super::provider::WvProvider;
use super::status::{Status, method};
use crate::boundary::Handles;
use crate::boundary::cast::{self, Context};

pub struct WvDevice {
    device: Device,
    notifier: Notifier,
    /// The provider on which it holds a reference.
    provider: Context,
}

#[repr(C)]
pub struct Vtable {
    unknown: Unknown,
    cancel_overlapped_requests: extern "C" fn(This) -> Status,
    get_overlapped_result: unsafe extern "C" fn(This, *const Overlapped, *mut u32, i32) -> Status,
    query: unsafe extern "C" fn(This, *mut DeviceAttributes) -> Status,
    query_port: unsafe extern "C" fn(This, u8, *mut PortAttributes) -> Status,
    query_gid: unsafe extern "C" fn(This, u8, u32, *mut [u8; 16]) -> Status,
    find_gid: unsafe extern "C" fn(This, u8, *const [u8; 16], *mut u32) -> Status,
    query_pkey: unsafe extern "C" fn(This, u8, u16, *mut u16) -> Status,
    find_pkey: unsafe extern "C" fn(This, u8, u16, *mut u16) -> Status,
    create_completion_queue: unsafe extern "C" fn(This, *mut usize, *mut This) -> Status,
    allocate_protection_domain: unsafe extern "C" fn(This, *mut This) -> Status,
    notify: unsafe extern "C" fn(This, u8, *const Overlapped, *mut u32) -> Status,
}

impl Class for WvDevice {
    type Vtable = Vtable;
    const VTABLE: &'static Vtable = &Vtable {
        unknown: Unknown::of::<Self>(),
        cancel_overlapped_requests,
        get_overlapped_result,
        query,
        query_port,
        query_gid,
        find_gid,
        query_pkey,
        find_pkey,
        create_completion_queue,
        allocate_protection_domain: not_supported,
        notify,
    };
    const INTERFACES: &'static [Iid] = &[Iid::UNKNOWN, Iid::OVERLAPPED, Iid::DEVICE];

    fn live() -> &'static Handles<Arc<Object<Self>>> {
        static LIVE: Handles<Arc<Object<WvDevice>>> = Handles::new();
        &LIVE
    }

    fn end(&self) {
        self.notifier.close();
        com::release::<WvProvider>(self.provider.pointer());
    }
}

impl WvDevice {
    /// Takes a reference on `provider`, but only if it succeeds.
    pub fn new(
        device: Device,
        provider: This,
        completions: Arc<EventFd>,
    ) -> Result<WvDevice, Status> {
        let notifier = Notifier::new(&device, completions)?;
        WvProvider::live()
            .retain(provider)
            .ok_or(Status::INVALID_HANDLE)?;
        Ok(WvDevice {
            device,
            notifier,
            provider: Context::new(provider),
        })
    }
}

fn port(this: This, number: u8) -> Result<Port, Status> {
    match number {
        0 => Err(Status::parameter(1)),
        _ => Ok(WvDevice::of(this)?.device.port(number)?),
    }
}

/// Runs a method that stores what `find` gives in its argument at `position`.
///
/// # Safety
/// As for [`cast::output`].
unsafe fn store<T>(out: *mut T, position: u32, find: impl FnOnce() -> Result<T, Status>) -> Status {
    method(|| {
        let value = find()?;
        // SAFETY: the caller's promise.
        unsafe { cast::output(out) }
            .ok_or(Status::parameter(position))?
            .write(value);
        Ok(())
    })
}

extern "C" fn cancel_overlapped_requests(this: This) -> Status {
    method(|| WvDevice::of(this).map(|device| device.notifier.cancel()))
}

unsafe extern "C" fn get_overlapped_result(
    this: This,
    overlapped: *const Overlapped,
    bytes: *mut u32,
    wait: i32,
) -> Status {
    method(|| {
        // SAFETY: the header's rules, but that we may complete the request meanwhile, which
        // is why its fields are atomic.
        let (overlapped, bytes) = unsafe { (cast::input(overlapped), cast::output(bytes)) };
        let overlapped = overlapped.ok_or(Status::parameter(1))?;
        let bytes = bytes.ok_or(Status::parameter(2))?;
        WvDevice::of(this)?.notifier.result(overlapped, wait != 0)?;
        bytes.write(overlapped.bytes());
        Ok(())
    })
}

unsafe extern "C" fn query(this: This, out: *mut DeviceAttributes) -> Status {
    // SAFETY: the header's rules.
    unsafe {
        store(out, 1, || {
            Ok(DeviceAttributes::of(&WvDevice::of(this)?.device)?)
        })
    }
}

unsafe extern "C" fn query_port(this: This, number: u8, out: *mut PortAttributes) -> Status {
    // SAFETY: the header's rules.
    unsafe { store(out, 2, || Ok(PortAttributes::of(&port(this, number)?)?)) }
}

unsafe extern "C" fn query_gid(this: This, number: u8, index: u32, out: *mut [u8; 16]) -> Status {
    // SAFETY: the header's rules.
    unsafe { store(out, 3, || Ok(port(this, number)?.gid(index as usize)?.0)) }
}

unsafe extern "C" fn find_gid(
    this: This,
    number: u8,
    gid: *const [u8; 16],
    out: *mut u32,
) -> Status {
    // SAFETY: the header's rules.
    let gid = unsafe { cast::input(gid) }.map(|gid| Gid(*gid));
    let find = || {
        let (port, gid) = (port(this, number)?, gid.ok_or(Status::parameter(2))?);
        // Unused entries have a zero GUID.
        let index = port.find_gid(gid)?.filter(|_| gid.guid().0 != 0);
        Ok(index.ok_or(Status::INVALID_ADDRESS)? as u32)
    };
    // SAFETY: the header's rules.
    unsafe { store(out, 3, find) }
}

unsafe extern "C" fn query_pkey(this: This, number: u8, index: u16, out: *mut u16) -> Status {
    // SAFETY: the header's rules.
    unsafe { store(out, 3, || Ok(port(this, number)?.pkey(index)?.to_be())) }
}

unsafe extern "C" fn find_pkey(this: This, number: u8, pkey: u16, out: *mut u16) -> Status {
    let find = || {
        port(this, number)?
            .find_pkey(u16::from_be(pkey))?
            .ok_or(Status::INVALID_ADDRESS)
    };
    // SAFETY: the header's rules.
    unsafe { store(out, 3, find) }
}

unsafe extern "C" fn create_completion_queue(_: This, _: *mut usize, out: *mut This) -> Status {
    // SAFETY: the header's rules.
    let _ = unsafe { object_output(out, 2) };
    Status::NOT_SUPPORTED
}

unsafe extern "C" fn notify(
    this: This,
    number: u8,
    overlapped: *const Overlapped,
    flags: *mut u32,
) -> Status {
    method(|| {
        let (number, device) = (port(this, number)?.number(), WvDevice::of(this)?);
        let own = Overlapped::default();
        let used = if overlapped.is_null() {
            &own
        } else {
            overlapped
        };
        // SAFETY: the header has the caller keep both until the request completes, and this
        // call waits for that if the OVERLAPPED is its own.
        let promise = unsafe { Promise::new(used, flags) }?;
        device.notifier.add(number, promise)?;
        match overlapped.is_null() {
            true => device.notifier.result(&own, true),
            false => Err(Status::IO_PENDING),
        }
    })
}
