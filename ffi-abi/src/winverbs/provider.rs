//! `IWVProvider`, and the function that makes one.

use std::os::fd::AsRawFd;

use madrigal::verbs::VerbsError;
use madrigal::{Device, DeviceError, Guid, Provider};

use super::arguments::SocketAddress;
use super::attributes::DeviceAttributes;
use super::com::{Class, Iid, This, class, create_object};
use super::device::WvDevice;
use super::endpoint::{ConnectEndpoint, DatagramEndpoint};
use super::endpoint_attributes::Place;
use super::requests::Requests;
use super::status::{Status, method};
use crate::boundary::{In, InOut, Out, fabric, guard};

const IID_PROVIDER: u128 = 0x75ad0eda_23c9_4687_8fff_d1b34e1ef5be;

class! {
    Provider,
    parent: (),
    interfaces: [IID_PROVIDER],
    methods: [
        get_file_handle, query_device_list, query_device, translate_address, open_device,
        ConnectEndpoint::create, DatagramEndpoint::create,
    ],
}

fn open(provider: &Provider, network_guid: u64) -> Result<Device, DeviceError> {
    provider.open_device(Guid(u64::from_be(network_guid)))
}

#[allow(unsafe_code, reason = "`no_mangle` counts as unsafe")]
#[unsafe(no_mangle)]
extern "C" fn WvGetObject(iid: In<Iid>, out: Out<This>) -> Status {
    create_object(out, 2, || {
        if iid.get(1)?.number() != IID_PROVIDER {
            return Err(Status::NO_INTERFACE);
        }
        let provider = fabric::provider().map_err(|error| {
            // An HRESULT cannot say which line of a topology file is wrong.
            eprintln!("libmadrigal: {error}");
            Status::NOT_INITIALIZED
        })?;
        Ok((provider, Requests::new()?, ()))
    })
}

extern "C" fn get_file_handle(this: This) -> isize {
    guard(-1, || {
        Provider::of(this).map_or(-1, |it| it.requests.completions().as_raw_fd() as isize)
    })
}

extern "C" fn query_device_list(this: This, list: Out<u64>, bytes: InOut<usize>) -> Status {
    method(|| {
        let bytes = bytes.get(2)?;
        let room = list.array(*bytes / size_of::<u64>(), 1)?;
        let devices = match Provider::of(this)?.devices() {
            Err(DeviceError::NoDevice(_)) => Vec::new(),
            listed => listed?,
        };
        let known = devices.into_iter().filter_map(|it| it.info);
        let guids = Vec::from_iter(known.map(|info| info.node_guid));
        for (slot, guid) in room.iter_mut().zip(&guids) {
            slot.write(guid.0.to_be());
        }
        *bytes = guids.len() * size_of::<u64>();
        Ok(())
    })
}

extern "C" fn query_device(this: This, guid: u64, out: Out<DeviceAttributes>) -> Status {
    let query = || Ok(DeviceAttributes::of(&open(&*Provider::of(this)?, guid)?)?);
    method(|| out.set_with(2, query))
}

extern "C" fn translate_address(this: This, address: SocketAddress, out: Out<Place>) -> Status {
    method(|| {
        let address = address.socket_address(1)?;
        out.set_with(2, || match Provider::of(this)?.translate_address(address) {
            Err(VerbsError::Unreachable(_)) => Err(Status::INVALID_ADDRESS),
            found => Ok(found?.into()),
        })
    })
}

extern "C" fn open_device(this: This, guid: u64, out: Out<This>) -> Status {
    Provider::create_child(this, out, 2, |provider| {
        WvDevice::new(open(provider, guid)?)
    })
}
