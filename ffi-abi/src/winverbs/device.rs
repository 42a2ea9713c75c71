//! `IWVDevice`.

#![forbid(unsafe_code)]

use std::sync::Arc;

use madrigal::{Device, Gid, Port};

use super::attributes::{DeviceAttributes, PortAttributes};
use super::com::{Class, Reference, This, class, create_object};
use super::completions::WvCompletions;
use super::domain::WvDomain;
use super::notify::Ports;
use super::overlapped::{Overlapped, Promise};
use super::provider::WvProvider;
use super::requests::Requests;
use super::status::{Status, method, narrow};
use crate::boundary::{In, InOut, Out};

pub struct WvDevice {
    pub device: Device,
    ports: Arc<Ports>,
    pub requests: Requests,
    _provider: Reference<WvProvider>,
}

class! {
    WvDevice,
    requests: requests,
    interfaces: [0x244af78c_b1ac_40e4_9896_271d58d591b8],
    methods: [
        query, query_port, query_gid, find_gid, query_pkey, find_pkey, create_completion_queue,
        allocate_protection_domain, notify,
    ],
}

impl WvDevice {
    pub fn new(device: Device, provider: Reference<WvProvider>) -> Result<WvDevice, Status> {
        Ok(WvDevice {
            ports: Arc::new(Ports::new(&device)?),
            device,
            requests: Requests::new(&provider.engine),
            _provider: provider,
        })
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

extern "C" fn create_completion_queue(this: This, entries: InOut<usize>, out: Out<This>) -> Status {
    create_object(out, 2, || {
        let entries = entries.get(1)?;
        let queue = WvCompletions::new(Reference::to(this)?, narrow(*entries, 1)?)?;
        *entries = queue.verbs().capacity() as usize;
        Ok(queue)
    })
}

extern "C" fn allocate_protection_domain(this: This, out: Out<This>) -> Status {
    create_object(out, 1, || WvDomain::new(Reference::to(this)?))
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
