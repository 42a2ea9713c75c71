//! `IWVProtectionDomain`, and its two children that have no methods of their own.

#![forbid(unsafe_code)]

use std::ffi::c_void;
use std::sync::Arc;

use madrigal::Device;

use super::com::{Class, Reference, This, class, create_object};
use super::device::WvDevice;
use super::overlapped::{Overlapped, Promise};
use super::pair::{WvConnectPair, WvDatagramPair};
use super::requests::Requests;
use super::route::{Vector, access_from};
use super::shared::WvShared;
use super::status::{Status, method, narrow};
use crate::boundary::{Context, In, Out};
use crate::verbs::{Domain, Fault, Memory, ROUTES, Window};

pub struct WvDomain {
    pub core: Arc<Domain>,
    pub requests: Requests,
    device: Reference<WvDevice>,
}

class! {
    WvDomain,
    requests: requests,
    interfaces: [0xe3657abe_8c4e_4994_be32_45b49bae95e4],
    methods: [
        create_shared_receive_queue, WvConnectPair::create, WvDatagramPair::create,
        register_memory, deregister_memory, allocate_memory_window, create_address_handle,
    ],
}

impl WvDomain {
    pub fn new(device: Reference<WvDevice>) -> Result<WvDomain, Status> {
        Ok(WvDomain {
            core: Domain::new(&device.device)?,
            requests: device.requests.sibling(),
            device,
        })
    }

    pub fn device(&self) -> &Device {
        &self.device.device
    }
}

pub struct WvWindow {
    pub core: Window,
    _domain: Reference<WvDomain>,
}

class! {
    WvWindow,
    interfaces: [0xe8ae206f_b31f_4709_8dc9_6e87625f93fc],
    methods: [],
}

struct WvAddressHandle {
    /// Its handle in [`ROUTES`].
    key: Context,
    _domain: Reference<WvDomain>,
}

class! {
    WvAddressHandle,
    interfaces: [0x95903fde_fdac_4007_92b7_e01286cd36e8],
    methods: [],
}

impl Drop for WvAddressHandle {
    fn drop(&mut self) {
        ROUTES.remove(self.key.pointer());
    }
}

extern "C" fn create_shared_receive_queue(
    this: This,
    receives: usize,
    segments: usize,
    limit: usize,
    out: Out<This>,
) -> Status {
    create_object(out, 4, || {
        let (receives, segments) = (narrow(receives, 1)?, narrow(segments, 2)?);
        WvShared::new(Reference::to(this)?, receives, segments, narrow(limit, 3)?)
    })
}

extern "C" fn register_memory(
    this: This,
    start: In<c_void>,
    length: usize,
    access: u32,
    overlapped: In<Overlapped>,
    keys: Out<[u32; 2]>,
) -> Status {
    method(|| {
        let refusal = Status::parameter(if start.is_null() { 1 } else { 2 });
        let memory = Memory::new(start, length).ok_or(refusal)?;
        let (access, promise) = (access_from(access, 3)?, Promise::new(&overlapped, 4)?);
        let (keys, domain) = (keys.get(5)?, WvDomain::of(this)?);
        domain.requests.at_once(promise, || {
            let (local, remote) = domain.core.register(memory, access)?;
            keys.write([local, remote.to_be()]);
            Ok(())
        })
    })
}

extern "C" fn deregister_memory(this: This, key: u32, overlapped: In<Overlapped>) -> Status {
    method(|| {
        let domain = WvDomain::of(this)?;
        domain.requests.at_once(Promise::new(&overlapped, 2)?, || {
            domain.core.deregister(key).map_err(|fault| match fault {
                Fault::Handle(_) => Status::parameter(1),
                Fault::State(_) => Status::DEVICE_BUSY,
                other => other.into(),
            })
        })
    })
}

extern "C" fn allocate_memory_window(this: This, out: Out<This>) -> Status {
    create_object(out, 1, || {
        let domain = Reference::<WvDomain>::to(this)?;
        Ok(WvWindow {
            core: domain.core.window()?,
            _domain: domain,
        })
    })
}

extern "C" fn create_address_handle(
    this: This,
    vector: In<Vector>,
    out: Out<This>,
    key: Out<usize>,
) -> Status {
    create_object(out, 2, || {
        let (key, domain) = (key.get(3)?, Reference::<WvDomain>::to(this)?);
        let route: This = ROUTES.insert(domain.core.route(&vector.get(1)?.on(domain.device())?)?);
        key.write(route.addr());
        Ok(WvAddressHandle {
            key: Context::new(route),
            _domain: domain,
        })
    })
}
