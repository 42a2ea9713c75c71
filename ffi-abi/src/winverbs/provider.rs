//! `IWVProvider`, and the function that makes one.

#![allow(unsafe_code)]

use std::ffi::c_void;
use std::os::fd::AsRawFd;
use std::sync::Arc;

use madrigal::{Device, DeviceError, Guid, Provider};
use nix::sys::eventfd::{EfdFlags, EventFd};

use super::attributes::DeviceAttributes;
use super::com::{Class, Iid, Object, This, Unknown, not_supported, object_output};
use super::device::WvDevice;
use super::status::{Status, method};
use crate::boundary::{Handles, cast, fabric, guard};

pub struct WvProvider {
    provider: Provider,
    /// Counts the completed requests of its devices.
    completions: Arc<EventFd>,
}

#[repr(C)]
pub struct Vtable {
    unknown: Unknown,
    get_file_handle: extern "C" fn(This) -> isize,
    query_device_list: unsafe extern "C" fn(This, *mut u64, *mut usize) -> Status,
    query_device: unsafe extern "C" fn(This, u64, *mut DeviceAttributes) -> Status,
    translate_address: extern "C" fn(This, *const c_void, *mut c_void) -> Status,
    open_device: unsafe extern "C" fn(This, u64, *mut This) -> Status,
    create_connect_endpoint: unsafe extern "C" fn(This, *mut This) -> Status,
    create_datagram_endpoint: unsafe extern "C" fn(This, *mut This) -> Status,
}

impl Class for WvProvider {
    type Vtable = Vtable;
    const VTABLE: &'static Vtable = &Vtable {
        unknown: Unknown::of::<Self>(),
        get_file_handle,
        query_device_list,
        query_device,
        translate_address,
        open_device,
        create_connect_endpoint: not_supported,
        create_datagram_endpoint: not_supported,
    };
    const INTERFACES: &'static [Iid] = &[Iid::UNKNOWN, Iid::PROVIDER];

    fn live() -> &'static Handles<Arc<Object<Self>>> {
        static LIVE: Handles<Arc<Object<WvProvider>>> = Handles::new();
        &LIVE
    }
}

impl WvProvider {
    fn open(&self, network_guid: u64) -> Result<Device, Status> {
        Ok(self
            .provider
            .open_device(Guid(u64::from_be(network_guid)))?)
    }

    /// In network order.
    fn guids(&self) -> Result<Vec<u64>, Status> {
        let devices = match self.provider.devices() {
            Err(DeviceError::NoDevice(_)) => Vec::new(),
            listed => listed?,
        };
        let readable = devices.into_iter().filter_map(|entry| entry.info);
        Ok(readable.map(|info| info.node_guid.0.to_be()).collect())
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn WvGetObject(iid: *const Iid, out: *mut This) -> Status {
    method(|| {
        // SAFETY: the header's rules.
        let (out, iid) = unsafe { (object_output(out, 2)?, cast::input(iid)) };
        if *iid.ok_or(Status::parameter(1))? != Iid::PROVIDER {
            return Err(Status::NO_INTERFACE);
        }
        let provider = fabric::provider().map_err(|error| {
            // An HRESULT cannot say which line of a topology file is wrong.
            eprintln!("libmadrigal: {error}");
            Status::NOT_INITIALIZED
        })?;
        let completions = EventFd::from_flags(EfdFlags::EFD_CLOEXEC | EfdFlags::EFD_NONBLOCK);
        let completions = Arc::new(completions.map_err(|_| Status::INSUFFICIENT_RESOURCES)?);
        out.write(
            WvProvider {
                provider,
                completions,
            }
            .publish(),
        );
        Ok(())
    })
}

extern "C" fn get_file_handle(this: This) -> isize {
    guard(-1, || {
        WvProvider::of(this).map_or(-1, |it| it.completions.as_raw_fd() as isize)
    })
}

unsafe extern "C" fn query_device_list(this: This, list: *mut u64, bytes: *mut usize) -> Status {
    method(|| {
        // SAFETY: the header's rules.
        let bytes = unsafe { cast::in_out(bytes) }.ok_or(Status::parameter(2))?;
        // SAFETY: the header's rules.
        let room = unsafe { cast::outputs(list, *bytes / size_of::<u64>()) };
        let (room, guids) = (
            room.ok_or(Status::parameter(1))?,
            WvProvider::of(this)?.guids()?,
        );
        for (slot, guid) in room.iter_mut().zip(&guids) {
            slot.write(*guid);
        }
        *bytes = size_of_val(guids.as_slice());
        Ok(())
    })
}

unsafe extern "C" fn query_device(this: This, guid: u64, out: *mut DeviceAttributes) -> Status {
    method(|| {
        // SAFETY: the header's rules.
        let out = unsafe { cast::output(out) }.ok_or(Status::parameter(2))?;
        out.write(DeviceAttributes::of(&WvProvider::of(this)?.open(guid)?)?);
        Ok(())
    })
}

extern "C" fn translate_address(_: This, _: *const c_void, _: *mut c_void) -> Status {
    Status::NOT_SUPPORTED
}

unsafe extern "C" fn open_device(this: This, guid: u64, out: *mut This) -> Status {
    method(|| {
        // SAFETY: the header's rules.
        let out = unsafe { object_output(out, 2) }?;
        let provider = WvProvider::of(this)?;
        let completions = Arc::clone(&provider.completions);
        out.write(WvDevice::new(provider.open(guid)?, this, completions)?.publish());
        Ok(())
    })
}
