//! `IWVProtectionDomain`, and its two children that have no methods of their own.

#![forbid(unsafe_code)]

use std::ffi::c_void;
use std::sync::Arc;

use super::com::{Class, IID_OVERLAPPED, Reference, This, class};
use super::device::WvDevice;
use super::overlapped::{Overlapped, Promise};
use super::pair::{WvConnectPair, WvDatagramPair};
use super::route::{Vector, access_from};
use super::shared::WvShared;
use super::status::{Status, method};
use crate::boundary::{Context, In, Out};
use crate::verbs::{Domain, Fault, Memory, ROUTES, Window};

pub type WvDomain = Arc<Domain>;

class! {
    WvDomain,
    parent: Reference<WvDevice>,
    interfaces: [IID_OVERLAPPED, 0xe3657abe_8c4e_4994_be32_45b49bae95e4],
    methods: [
        Self::cancel, Self::result, WvShared::create, WvConnectPair::create, WvDatagramPair::create,
        register_memory, deregister_memory, allocate_memory_window, create_address_handle,
    ],
}

class! {
    Window,
    parent: Reference<WvDomain>,
    interfaces: [0xe8ae206f_b31f_4709_8dc9_6e87625f93fc],
    methods: [],
}

/// Holds its handle in [`ROUTES`].
struct WvAddressHandle(Context);

class! {
    WvAddressHandle,
    parent: Reference<WvDomain>,
    interfaces: [0x95903fde_fdac_4007_92b7_e01286cd36e8],
    methods: [],
}

impl Drop for WvAddressHandle {
    fn drop(&mut self) {
        ROUTES.remove(self.0.pointer());
    }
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
            let (local, remote) = domain.register(memory, access)?;
            keys.write([local, remote.to_be()]);
            Ok(())
        })
    })
}

extern "C" fn deregister_memory(this: This, key: u32, overlapped: In<Overlapped>) -> Status {
    method(|| {
        let domain = WvDomain::of(this)?;
        domain.requests.at_once(Promise::new(&overlapped, 2)?, || {
            domain.deregister(key).map_err(|fault| match fault {
                Fault::Handle(_) => Status::parameter(1),
                Fault::State(_) => Status::DEVICE_BUSY,
                other => other.into(),
            })
        })
    })
}

extern "C" fn allocate_memory_window(this: This, out: Out<This>) -> Status {
    WvDomain::create_child(this, out, 1, |domain| Ok(domain.window()?))
}

extern "C" fn create_address_handle(
    this: This,
    vector: In<Vector>,
    out: Out<This>,
    key: Out<usize>,
) -> Status {
    WvDomain::create_child(this, out, 2, |domain| {
        let (key, vector) = (key.get(3)?, vector.get(1)?.on(&domain.parent.device)?);
        let route: This = ROUTES.insert(domain.route(&vector)?);
        key.write(route.addr());
        Ok(WvAddressHandle(Context::new(route)))
    })
}
