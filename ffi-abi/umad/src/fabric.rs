//! The simulated node that stands in for the machine's adapters.

#![forbid(unsafe_code)]

use std::ffi::{CStr, c_int};
use std::mem::replace;
use std::sync::Mutex;

use madrigal_device::driver::DeviceDriver;
use madrigal_device::{DeviceError, DeviceInfo};
use madrigal_sim::{SimulatedNode, attach};
use madrigal_wire::NodeType;
use nix::errno::Errno;

use crate::system::warn;

/// A connection to the local node. None is kept between calls, so a fork shares nothing.
#[derive(derive_more::Constructor)]
pub struct Node {
    pub device: Box<dyn DeviceDriver>,
    pub info: DeviceInfo,
    preferred_port: u8,
}

impl Node {
    /// The local node, if it has this `name` or none is given.
    pub fn attach(name: Option<&CStr>) -> Result<Node, Errno> {
        let node = Node::connect().map_err(explain)?;
        match name {
            Some(name) if name.to_bytes() != node.info.name.as_bytes() => Err(Errno::ENODEV),
            _ => Ok(node),
        }
    }

    fn connect() -> Result<Node, DeviceError> {
        let socket = std::env::var_os("MADRIGAL_FABRIC").filter(|path| !path.is_empty());
        let socket = socket.ok_or_else(|| {
            let cause = "this library reaches only simulated fabrics, and MADRIGAL_FABRIC names \
                         none; start the program with `madrigal sim run SOURCE -- PROGRAM`";
            DeviceError::NoDevice(cause.into())
        })?;
        let (device, preferred_port) = attach(&SimulatedNode::served_at(socket))?;
        let info = device.query()?;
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
