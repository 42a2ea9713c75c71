//! The list of devices.

#![allow(unsafe_code)]

use std::ffi::{c_char, c_int};
use std::ptr;
use std::sync::{Arc, Mutex};

use madrigal_device::{DeviceError, DeviceInfo, lock};
use madrigal_provider::{FabricChoice, Provider};
use madrigal_wire::Guid;
use nix::errno::Errno;

use crate::bindings::{IBV_TRANSPORT_IB, ibv_device};
use crate::call::{create, guard, number, warn};
use crate::handle::{Handle, Kind, Object, Out, store};

/// Programs keep devices beyond their list, and compare them by address, so none is freed.
static KNOWN: Mutex<Vec<Arc<Object<Device>>>> = Mutex::new(Vec::new());

pub struct Device {
    pub provider: Provider,
    pub name: String,
    guid: Guid,
    index: usize,
}

#[repr(C)]
pub struct PublicDevice {
    device: ibv_device,
    /// A driver's own library looks here for its table, to learn whether the device is its own.
    driver: usize,
}

impl Kind for Device {
    type Public = PublicDevice;
}

/// As much of `text` as fits before a NUL.
pub fn c_text<const N: usize>(text: &str) -> [c_char; N] {
    let mut bytes = text.bytes().take(N - 1);
    std::array::from_fn(|_| bytes.next().unwrap_or(0) as c_char)
}

fn find_or_add(provider: &Provider, info: DeviceInfo) -> *mut ibv_device {
    let (mut known, guid, name) = (lock(&KNOWN), info.node_guid, info.name);
    if let Some(device) = known.iter().find(|it| it.guid == guid && it.name == name) {
        return device.pointer();
    }
    let index = known.len();
    let device = ibv_device {
        node_type: u8::from(info.node_type).into(),
        transport_type: IBV_TRANSPORT_IB,
        name: c_text(&name),
        dev_name: c_text(&format!("uverbs{index}")),
        dev_path: c_text(&format!("/sys/class/infiniband_verbs/uverbs{index}")),
        ibdev_path: c_text(&format!("/sys/class/infiniband/{name}")),
        ..Default::default()
    };
    let own = Device {
        provider: provider.clone(),
        name,
        guid,
        index,
    };
    let public = PublicDevice { device, driver: 0 };
    known.push_mut(Object::new(public, own)).pointer()
}

fn list() -> Result<Vec<*mut ibv_device>, DeviceError> {
    // The provider reaches real adapters through libibverbs, which would be this library again.
    if let FabricChoice::Local = FabricChoice::from_environment()? {
        let cause = "this library reaches only simulated fabrics, and MADRIGAL_FABRIC names none; \
                     start the program with `madrigal sim run SOURCE -- PROGRAM`";
        return Err(DeviceError::NoDevice(cause.into()));
    }
    let provider = Provider::from_environment()?;
    let all = provider.devices()?.into_iter().filter_map(|it| it.info);
    Ok(all.map(|info| find_or_add(&provider, info)).collect())
}

#[unsafe(no_mangle)]
extern "C" fn ibv_get_device_list(count: Out<'_, c_int>) -> *mut *mut ibv_device {
    let mut length = 0;
    let array = create(|| {
        let devices = list().inspect_err(|why| warn(why));
        let devices = devices.map_err(|_| Errno::ENODEV)?;
        // SAFETY: `calloc` has no requirements.
        let array = unsafe { libc::calloc(devices.len() + 1, size_of::<usize>()) };
        let array = ptr::NonNull::new(array.cast::<*mut ibv_device>()).ok_or(Errno::ENOMEM)?;
        // SAFETY: the array is new, and has room for the devices and a null.
        unsafe { array.as_ptr().copy_from(devices.as_ptr(), devices.len()) };
        length = devices.len() as c_int;
        Ok(array.as_ptr())
    });
    let _ = store(count, length);
    array
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ibv_free_device_list(list: *mut *mut ibv_device) {
    // SAFETY: the list is null, or from `calloc` in `ibv_get_device_list`.
    unsafe { libc::free(list.cast()) }
}

#[unsafe(no_mangle)]
extern "C" fn ibv_get_device_name(device: Option<&ibv_device>) -> *const c_char {
    device.map_or(ptr::null(), |device| device.name.as_ptr())
}

#[unsafe(no_mangle)]
extern "C" fn ibv_get_device_guid(device: Handle<Device>) -> u64 {
    guard(|| Ok(device.get()?.guid.0.to_be())).unwrap_or(0)
}

#[unsafe(no_mangle)]
extern "C" fn ibv_get_device_index(device: Handle<Device>) -> c_int {
    number(|| Ok(device.get()?.index as c_int))
}
