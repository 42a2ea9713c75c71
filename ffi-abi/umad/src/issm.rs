//! The file that a subnet manager holds open to set its port's IsSM bit.
//!
//! It is a pipe, named through `/proc`, so nothing is left behind. The writing end reports an
//! error exactly while nobody has it open for reading.

#![forbid(unsafe_code)]

use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::sync::Mutex;
use std::time::Duration;

use madrigal_device::driver::Rings;
use madrigal_wire::{Attribute, Class, Mad, PortCapabilities, PortInfo};
use nix::errno::Errno;
use nix::fcntl::OFlag;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use crate::cancellation;
use crate::fabric::{Node, explain};
use crate::process_list::ProcessList;
use crate::system::{lock, spawn};

/// No event tells of an open, so it is looked for this often.
const POLL_EVERY: Duration = Duration::from_millis(100);

const IS_SM: u32 = PortCapabilities::IS_SM.0 as u32;

static FILES: ProcessList<File> = ProcessList::new();

struct File {
    node: Node,
    port: u8,
    writer: OwnedFd,
    /// The connection that holds the bit.
    holder: Mutex<Option<Rings>>,
}

/// The path of the file of a port.
pub fn path(node: Node, port: u8) -> Result<String, Errno> {
    let is_same = |file: &&File| file.node.info.node_guid == node.info.node_guid;
    let file = match FILES.iter().filter(is_same).find(|file| file.port == port) {
        Some(file) => file,
        None => {
            let file = FILES.push(File {
                node,
                port,
                writer: nix::unistd::pipe2(OFlag::O_CLOEXEC)?.1,
                holder: Mutex::new(None),
            });
            spawn("umad-issm", || file.watch())?;
            file
        }
    };
    let writer = file.writer.as_raw_fd();
    Ok(format!("/proc/{}/fd/{writer}", std::process::id()))
}

/// Brings the bits up to date if `mad` reads the local PortInfo, as a subnet manager does
/// right after it has opened the file.
#[inline]
pub fn before_sending(mad: &Mad) {
    const HOP_COUNT: usize = 7;
    if mad.class() == Class::SUBNET_DIRECTED
        && mad.attribute_id() == PortInfo::ID
        && mad.bytes()[HOP_COUNT] == 0
    {
        cancellation::deferred(|| FILES.iter().for_each(|file| _ = file.update()));
    }
}

impl File {
    fn watch(&self) {
        while let Ok(is_open) = self.update() {
            if is_open {
                self.is_open_after(PollTimeout::NONE);
            } else {
                std::thread::sleep(POLL_EVERY);
            }
        }
    }

    fn is_open_after(&self, timeout: PollTimeout) -> bool {
        let writer = PollFd::new(self.writer.as_fd(), PollFlags::empty());
        poll(&mut [writer], timeout) == Ok(0)
    }

    /// Sets or clears IsSM by whether the file is open, and returns that.
    fn update(&self) -> Result<bool, Errno> {
        let mut holder = lock(&self.holder);
        let is_open = self.is_open_after(PollTimeout::ZERO);
        if is_open != holder.is_some() {
            let open = || self.node.device.open_rings(self.port);
            let rings = holder.take().map_or_else(open, Ok).map_err(explain)?;
            let changed = rings.driver.set_capabilities(IS_SM, is_open);
            changed.map_err(explain)?;
            *holder = is_open.then_some(rings);
        }
        Ok(is_open)
    }
}
