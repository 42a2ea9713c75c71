//! Providers, which list devices and open them.

use std::ffi::{c_char, c_void};

use madrigal::{Guid, Provider};

use super::device::{mdg_device, mdg_device_info, mdg_port};
use super::simulator::mdg_simulator;
use super::{
    Failure, Handle, Lookup, Required, c_string, call, create, handle, invalid, mdg_result,
    optional_text, query, size,
};
use crate::boundary::fabric::{self, Simulation};
use crate::boundary::{In, Out};

/// A source of devices: this machine's adapters, or a node of a simulator.
pub struct mdg_provider;
handle!(mdg_provider => Provider);

/// For a port number: the best port.
pub const MDG_ANY_PORT: i32 = -1;

/// A device in a provider's list.
#[repr(C)]
pub struct mdg_device_row {
    pub size: u32,
    /// MDG_OK if the device can carry MADs.
    pub result: mdg_result,
    /// If not, why, and what to do about it.
    pub error: *const c_char,
    /// Its name.
    pub name: *const c_char,
    /// Its attributes, or NULL if they cannot be read.
    pub info: *const mdg_device_info,
}

/// Takes a device of a list.
pub type mdg_device_fn = Option<extern "C" fn(context: *mut c_void, row: *const mdg_device_row)>;

/// The provider of the fabric that the environment chooses: MADRIGAL_SIM, MADRIGAL_FABRIC, or
/// with neither this machine's adapters. A set-uid program ignores both variables.
///
/// Ownership: release `*provider`. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_provider_new(provider: Out<*mut mdg_provider>) -> mdg_result {
    create(provider, "provider", || Ok(fabric::provider()?))
}

/// The provider of this machine's adapters, whatever the environment says.
///
/// Ownership: release `*provider`. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_provider_new_local(provider: Out<*mut mdg_provider>) -> mdg_result {
    create(provider, "provider", || Ok(Provider::local()))
}

/// A provider whose one device is a simulated node. `node` is a LID, a GUID or a unique
/// description, and is looked up on use; NULL is MADRIGAL_NODE, or else the default node.
/// With another process's simulator, `node` must be NULL.
///
/// Ownership: release `*provider`, which keeps the simulator alive. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_provider_new_simulated(
    simulator: *mut mdg_simulator,
    node: In<c_char>,
    provider: Out<*mut mdg_provider>,
) -> mdg_result {
    create(provider, "provider", || {
        Ok(match (simulator.get()?, optional_text(&node, "node")?) {
            (Simulation::Here(fabric), None) => Provider::with_driver(fabric.driver()),
            (Simulation::Here(fabric), Some(node)) => Provider::with_driver(fabric.driver_on(node)),
            (Simulation::Served(socket), None) => Provider::simulator(socket),
            (Simulation::Served(_), Some(_)) => {
                let message = "MADRIGAL_NODE chooses the node of another process's simulator";
                return Err(invalid(message));
            }
        })
    })
}

/// Adds a reference.
///
/// Ownership: release it once more. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_provider_retain(provider: *mut mdg_provider) -> mdg_result {
    Handle::retain(provider)
}

/// Drops a reference. Devices and ports that were opened from the provider stay usable.
///
/// Ownership: the last ends the handle. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_provider_release(provider: *mut mdg_provider) -> mdg_result {
    Handle::release(provider)
}

/// Gives every device to `each`, unusable ones too. Having none is MDG_ERROR_NO_DEVICE.
///
/// Ownership: a row is lent to `each`. Threads: any; `each` runs inside the call.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_provider_list_devices(
    provider: *mut mdg_provider,
    each: mdg_device_fn,
    context: *mut c_void,
) -> mdg_result {
    call(|| {
        let (provider, each) = (provider.get()?, each.required("each")?);
        for entry in provider.devices()? {
            let (name, problem) = (c_string(entry.name), entry.problem.map(Failure::from));
            let (result, error) = Failure::fields(&problem);
            let info = entry.info.as_ref().map(mdg_device_info::from);
            let row = mdg_device_row {
                size: size::<mdg_device_row>(),
                result,
                error,
                name: name.as_ptr(),
                info: info.as_ref().map_or(std::ptr::null(), std::ptr::from_ref),
            };
            each(context, &row);
        }
        Ok(())
    })
}

/// The attributes of the device with this node GUID or port GUID.
///
/// Ownership: nothing stays open. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_provider_query_device(
    provider: *mut mdg_provider,
    guid: u64,
    info: Out<mdg_device_info>,
) -> mdg_result {
    query(info, "info", || {
        Ok((&provider.get()?.query_device(Guid(guid))?).into())
    })
}

/// Opens the device with this node GUID or port GUID.
///
/// Ownership: release `*device`, which keeps the provider alive. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_provider_open_device(
    provider: *mut mdg_provider,
    guid: u64,
    device: Out<*mut mdg_device>,
) -> mdg_result {
    create(device, "device", || {
        Ok(provider.get()?.open_device(Guid(guid))?)
    })
}

/// Opens the best port that fits a user's choice: the first active InfiniBand port, or else
/// the first whose link is up. `device` is a name, a GUID in hex or NULL; `number` is a port
/// number or MDG_ANY_PORT.
///
/// Ownership: release `*port`, which keeps the provider alive. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn mdg_provider_open_port(
    provider: *mut mdg_provider,
    device: In<c_char>,
    number: i32,
    port: Out<*mut mdg_port>,
) -> mdg_result {
    create(port, "port", || {
        let (provider, device) = (provider.get()?, optional_text(&device, "device")?);
        let chosen = (number != MDG_ANY_PORT).then(|| u8::try_from(number));
        let impossible = |_| invalid(format!("{number} is not a port number"));
        Ok(provider.open_port(device, chosen.transpose().map_err(impossible)?)?)
    })
}
