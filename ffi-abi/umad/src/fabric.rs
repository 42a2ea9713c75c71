//! The simulated server that stands in for the machine.

#![forbid(unsafe_code)]

use std::ffi::c_int;
use std::mem::replace;
use std::sync::Mutex;

use madrigal_device::driver::{DeviceDriver, Driver};
use madrigal_device::{DeviceError, DeviceInfo};
use madrigal_sim::{SimulatedNode, attach, attach_device};
use madrigal_wire::NodeType;
use nix::errno::Errno;

use crate::system::warn;

/// A connection to one of its devices. None is kept between calls, so a fork shares nothing.
#[derive(derive_more::Constructor)]
pub struct Node {
    pub device: Box<dyn DeviceDriver>,
    pub info: DeviceInfo,
    preferred_port: u8,
}

fn local_node() -> Result<SimulatedNode, Errno> {
    let socket = std::env::var_os("MADRIGAL_FABRIC").filter(|path| !path.is_empty());
    socket.map(SimulatedNode::served_at).ok_or_else(|| {
        let cause = "this library reaches only simulated fabrics, and MADRIGAL_FABRIC names \
                     none; start the program with `madrigal sim run SOURCE -- PROGRAM`";
        explain(DeviceError::NoDevice(cause.into()))
    })
}

/// The names of the server's devices, with the default one first.
pub fn device_names() -> Result<Vec<String>, Errno> {
    let devices = local_node()?.devices().map_err(explain)?;
    Ok(devices.into_iter().map(|device| device.name).collect())
}

impl Node {
    /// The device that has this `name`, or else the default one.
    pub fn attach(name: Option<&str>) -> Result<Node, Errno> {
        let local = local_node()?;
        let attached = name.map_or_else(|| attach(&local), |name| attach_device(&local, name));
        let (device, preferred_port) = attached.map_err(|error| match error {
            // Programs try names, and have their own words for one that is unknown.
            DeviceError::UnknownDevice { .. } => Errno::ENODEV,
            other => explain(other),
        })?;
        let info = device.query().map_err(explain)?;
        Ok(Node::new(device, info, preferred_port))
    }

    /// The port that a caller means by `number`, where 0 is any.
    pub fn port(&self, number: c_int) -> Result<u8, Errno> {
        if number == 0 || self.info.node_type == NodeType::Switch {
            return Ok(self.preferred_port);
        }
        let exists = |number: &u8| self.info.port_numbers().contains(number);
        let number = u8::try_from(number).ok();
        number.filter(exists).ok_or(Errno::ENODEV)
    }
}

/// Prints an error, unless it was also the last one, and gives the nearest errno.
pub fn explain(error: DeviceError) -> Errno {
    static LAST: Mutex<String> = Mutex::new(String::new());
    let text = error.to_string();
    // Waiting for the lock could be for ever in a forked child.
    let last = LAST.try_lock();
    if !last.is_ok_and(|mut last| replace(&mut *last, text.clone()) == text) {
        warn(&text);
    }
    match error {
        DeviceError::ClassTaken(_) => Errno::EINVAL,
        DeviceError::NoDevice(_) | DeviceError::Unusable(_) => Errno::ENODEV,
        _ => Errno::EIO,
    }
}
