//! `IWVDevice`.

#![forbid(unsafe_code)]

use std::sync::Arc;

use madrigal::{Device, Gid, Port, Provider};

use super::attributes::{DeviceAttributes, PortAttributes};
use super::com::{Class, IID_OVERLAPPED, Reference, This, class};
use super::completions::WvCompletions;
use super::notify::Ports;
use super::overlapped::{Overlapped, Promise};
use super::status::{Status, method};
use crate::boundary::{In, Out};
use crate::verbs::Domain;

pub struct WvDevice {
    pub device: Device,
    ports: Arc<Ports>,
}

class! {
    WvDevice,
    parent: Reference<Provider>,
    interfaces: [IID_OVERLAPPED, 0x244af78c_b1ac_40e4_9896_271d58d591b8],
    methods: [
        Self::cancel, Self::result, query, query_port, query_gid, find_gid, query_pkey, find_pkey,
        WvCompletions::create, allocate_protection_domain, notify,
    ],
}

impl WvDevice {
    pub fn new(device: Device) -> Result<WvDevice, Status> {
        let ports = Arc::new(Ports::new(&device)?);
        Ok(WvDevice { device, ports })
    }
}

fn port(this: This, number: u8) -> Result<Port, Status> {
    match number {
        0 => Err(Status::parameter(1)),
        _ => Ok(WvDevice::of(this)?.device.port(number)?),
    }
}

extern "C" fn query(this: This, out: Out<DeviceAttributes>) -> Status {
    method(|| out.set(DeviceAttributes::of(&WvDevice::of(this)?.device)?, 1))
}

extern "C" fn query_port(this: This, number: u8, out: Out<PortAttributes>) -> Status {
    method(|| out.set(PortAttributes::of(&port(this, number)?)?, 2))
}

extern "C" fn query_gid(this: This, number: u8, index: u32, out: Out<[u8; 16]>) -> Status {
    method(|| out.set(port(this, number)?.gid(index as usize)?.0, 3))
}

extern "C" fn find_gid(this: This, number: u8, gid: In<[u8; 16]>, out: Out<u32>) -> Status {
    method(|| {
        let (port, gid) = (port(this, number)?, Gid(*gid.get(2)?));
        // Unused entries have a zero GUID.
        let index = port.find_gid(gid)?.filter(|_| gid.guid().0 != 0);
        out.set(index.ok_or(Status::INVALID_ADDRESS)? as u32, 3)
    })
}

extern "C" fn query_pkey(this: This, number: u8, index: u16, out: Out<u16>) -> Status {
    method(|| out.set(port(this, number)?.pkey(index)?.to_be(), 3))
}

extern "C" fn find_pkey(this: This, number: u8, pkey: u16, out: Out<u16>) -> Status {
    method(|| {
        let index = port(this, number)?.find_pkey(u16::from_be(pkey))?;
        out.set(index.ok_or(Status::INVALID_ADDRESS)?, 3)
    })
}

extern "C" fn allocate_protection_domain(this: This, out: Out<This>) -> Status {
    WvDevice::create_child(this, out, 1, |it| Ok(Domain::new(&it.device)?))
}

extern "C" fn notify(
    this: This,
    number: u8,
    overlapped: In<Overlapped>,
    flags: Out<u32>,
) -> Status {
    method(|| {
        let (number, device) = (port(this, number)?.number(), WvDevice::of(this)?);
        let promise = Promise::new(&overlapped, 2)?.with_flags(flags, 3)?;
        let ports = Arc::clone(&device.ports);
        device.requests.start(promise, device.ports.clone(), || {
            let before = ports.begin(number);
            Ok(move || ports.report_after(number, before).map(Ok))
        })
    })
}
