//! `IWVProvider`, and the function that makes one.

#![forbid(unsafe_code)]

use std::os::fd::AsRawFd;
use std::sync::Arc;

use madrigal::verbs::VerbsError;
use madrigal::{Device, DeviceError, Guid, Provider};

use super::arguments::SocketAddress;
use super::attributes::DeviceAttributes;
use super::com::{Class, Iid, Reference, This, class, create_object};
use super::device::WvDevice;
use super::endpoint;
use super::endpoint_attributes::Place;
use super::requests::Engine;
use super::status::{Status, method};
use crate::boundary::{In, InOut, Out, fabric, guard};

const IID_PROVIDER: u128 = 0x75ad0eda_23c9_4687_8fff_d1b34e1ef5be;

pub struct WvProvider {
    pub provider: Provider,
    pub engine: Arc<Engine>,
}

class! {
    WvProvider,
    interfaces: [IID_PROVIDER],
    methods: [
        get_file_handle, query_device_list, query_device, translate_address, open_device,
        endpoint::create::<false>, endpoint::create::<true>,
    ],
}

impl WvProvider {
    fn open(&self, network_guid: u64) -> Result<Device, Status> {
        let guid = Guid(u64::from_be(network_guid));
        Ok(self.provider.open_device(guid)?)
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

/// `WvGetObject`.
pub fn get_object(iid: In<Iid>, out: Out<This>) -> Status {
    create_object(out, 2, || {
        if *iid.get(1)? != Iid::new(IID_PROVIDER) {
            return Err(Status::NO_INTERFACE);
        }
        let provider = fabric::provider().map_err(|error| {
            // An HRESULT cannot say which line of a topology file is wrong.
            eprintln!("libmadrigal: {error}");
            Status::NOT_INITIALIZED
        })?;
        let engine = Engine::new()?;
        Ok(WvProvider { provider, engine })
    })
}

extern "C" fn get_file_handle(this: This) -> isize {
    guard(-1, || {
        WvProvider::of(this).map_or(-1, |it| it.engine.completions().as_raw_fd() as isize)
    })
}

extern "C" fn query_device_list(this: This, list: Out<u64>, bytes: InOut<usize>) -> Status {
    method(|| {
        let bytes = bytes.get(2)?;
        let room = list.array(*bytes / size_of::<u64>(), 1)?;
        let guids = WvProvider::of(this)?.guids()?;
        for (slot, guid) in room.iter_mut().zip(&guids) {
            slot.write(*guid);
        }
        *bytes = size_of_val(guids.as_slice());
        Ok(())
    })
}

extern "C" fn query_device(this: This, guid: u64, out: Out<DeviceAttributes>) -> Status {
    method(|| {
        out.set_with(2, || {
            Ok(DeviceAttributes::of(&WvProvider::of(this)?.open(guid)?)?)
        })
    })
}

extern "C" fn translate_address(this: This, address: SocketAddress, out: Out<Place>) -> Status {
    method(|| {
        let (address, out) = (address.socket_address(1)?, out.get(2)?);
        match WvProvider::of(this)?.provider.translate_address(address) {
            Err(VerbsError::Unreachable(_)) => Err(Status::INVALID_ADDRESS),
            found => {
                out.write(found?.into());
                Ok(())
            }
        }
    })
}

extern "C" fn open_device(this: This, guid: u64, out: Out<This>) -> Status {
    create_object(out, 2, || {
        let provider = Reference::<WvProvider>::to(this)?;
        WvDevice::new(provider.open(guid)?, provider)
    })
}
