//! Listing and describing the devices of the simulated server.

use std::ffi::{CStr, c_int};
use std::ptr;

use nix::errno::Errno;

use super::layouts::{DevicePair, DeviceReport, ListedDevice, Name, PortReport, c_text, to_c_heap};
use super::{DeviceName, Out, control, fail, store};
use crate::fabric::{Node, device_names, explain};
use crate::issm;

#[unsafe(no_mangle)]
extern "C" fn umad_init() -> c_int {
    control(|| device_names().map(|_| 0)).max(-1)
}

#[unsafe(no_mangle)]
extern "C" fn umad_done() -> c_int {
    0
}

/// Stores a value for each of the first `max` devices, and gives their number or -1.
///
/// # Safety
/// `array` is null or has room for `max` values.
unsafe fn list<T>(array: *mut T, max: usize, value: fn(&str) -> Result<T, Errno>) -> c_int {
    if max == 0 {
        return 0;
    }
    let stored = control(|| {
        let array = ptr::NonNull::new(array).ok_or(Errno::EINVAL)?;
        let names = device_names()?;
        for (index, name) in names.iter().take(max).enumerate() {
            // SAFETY: `index` is below `max`.
            unsafe { array.add(index).write(value(name)?) };
        }
        Ok(names.len().min(max) as c_int)
    });
    stored.max(-1)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn umad_get_cas_names(names: *mut Name, max: c_int) -> c_int {
    // SAFETY: the manual asks for room for `max` names.
    unsafe { list(names, max.max(0) as usize, |name| Ok(c_text(name))) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn umad_get_ca_portguids(name: DeviceName, guids: *mut u64, max: c_int) -> c_int {
    control(|| {
        let node = name.attach()?;
        let numbers = node.info.port_numbers();
        let count = c_int::from(*numbers.end()) + 1;
        if guids.is_null() {
            return Ok(0);
        } else if count > max {
            return Err(Errno::ENOMEM);
        }
        for number in 0..=*numbers.end() {
            let mut guid = 0;
            if numbers.contains(&number) {
                guid = node.device.query_port(number).map_err(explain)?.guid.0;
            }
            // SAFETY: `guids` has room for `max` GUIDs, and `number` is below `count`, which fits.
            unsafe { guids.add(number.into()).write_unaligned(guid.to_be()) };
        }
        Ok(count)
    })
}

#[unsafe(no_mangle)]
extern "C" fn umad_get_ca(name: DeviceName, report: Out<DeviceReport>) -> c_int {
    store(report, 0, || DeviceReport::read(&name.attach()?))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn umad_release_ca(report: Option<&mut DeviceReport>) -> c_int {
    // SAFETY: `umad_get_ca` filled the report, and the manual lets it be released only once.
    let released = report.map(|report| unsafe { report.release() });
    released.map_or_else(|| fail(Errno::ENODEV), |()| 0)
}

#[unsafe(no_mangle)]
extern "C" fn umad_get_port(name: DeviceName, port: c_int, report: Out<PortReport>) -> c_int {
    let read = |node: Node| PortReport::read(&node, node.port(port)?);
    store(report, 0, || read(name.attach()?))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn umad_release_port(report: Option<&mut PortReport>) -> c_int {
    // SAFETY: `umad_get_port` filled the report, and the manual lets it be released only once.
    let released = report.map(|report| unsafe { report.release() });
    released.map_or_else(|| fail(Errno::ENODEV), |()| 0)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn umad_get_issm_path(
    name: DeviceName,
    port: c_int,
    path: *mut u8,
    max: c_int,
) -> c_int {
    control(|| {
        let node = name.attach()?;
        let port = node.port(port)?;
        let text = issm::path(node, port)? + "\0";
        if path.is_null() || text.len() as c_int > max {
            return Err(Errno::EINVAL);
        }
        // SAFETY: `path` has room for `max` bytes, and the text is no longer.
        unsafe { path.copy_from_nonoverlapping(text.as_ptr(), text.len()) };
        Ok(0)
    })
}

#[unsafe(no_mangle)]
extern "C" fn umad_get_ca_device_list() -> *mut ListedDevice {
    let mut list = ptr::null_mut();
    control(|| {
        for name in device_names()?.into_iter().rev() {
            let name = to_c_heap((name + "\0").as_bytes()).cast();
            list = to_c_heap(&[ListedDevice { next: list, name }]);
        }
        Ok(0)
    });
    if !list.is_null() {
        Errno::clear();
    }
    list
}

/// # Safety
/// `first` is null or starts a valid list.
unsafe fn entries(first: *mut ListedDevice) -> Vec<*mut ListedDevice> {
    let present = |entry: *mut ListedDevice| (!entry.is_null()).then_some(entry);
    // SAFETY: each entry of a valid list can be read, and a null one is never followed.
    std::iter::successors(present(first), |&entry| present(unsafe { (*entry).next })).collect()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn umad_free_ca_device_list(first: *mut ListedDevice) {
    // SAFETY: the caller got the list from `umad_get_ca_device_list`, so each entry and
    // its name are on the C heap.
    unsafe {
        for entry in entries(first) {
            libc::free((*entry).name.cast_mut().cast());
            libc::free(entry.cast());
        }
    }
}

/// Fails with a positive errno. A `length` of 0 is unknown.
#[unsafe(no_mangle)]
unsafe extern "C" fn umad_sort_ca_device_list(
    first: Option<&mut *mut ListedDevice>,
    length: usize,
) -> c_int {
    let Some(first) = first else {
        return Errno::EINVAL as c_int;
    };
    // SAFETY: the caller passes a valid list, whose names are C strings.
    unsafe {
        let mut entries = entries(*first);
        if length != 0 && length != entries.len() {
            return Errno::EINVAL as c_int;
        }
        entries.sort_by_key(|&entry| CStr::from_ptr((*entry).name));
        *first = entries.into_iter().rfold(ptr::null_mut(), |next, entry| {
            (*entry).next = next;
            entry
        });
    }
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn umad_get_smi_gsi_pairs(pairs: *mut DevicePair, max: usize) -> c_int {
    let pair = |name: &str| DevicePair::new(&Node::attach(Some(name))?, 0);
    // SAFETY: the manual asks for room for `max` pairs.
    unsafe { list(pairs, max, pair) }
}

/// Fails with 1. A fourth argument, by which later callers insist on an SMI, changes nothing.
#[unsafe(no_mangle)]
extern "C" fn umad_get_smi_gsi_pair_by_ca_name(
    name: DeviceName,
    port: u8,
    pair: Out<DevicePair>,
) -> c_int {
    (store(pair, 0, || DevicePair::new(&name.attach()?, port.into())) != 0).into()
}
