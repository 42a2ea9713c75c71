//! Which `/dev/infiniband/umadN` belongs to which port, and why one will not open.

#![forbid(unsafe_code)]

use std::path::{Path, PathBuf};
use std::sync::Arc;

use madrigal_device::DeviceError;
use nix::errno::Errno;

use super::abi;
use super::descriptor::Descriptor;
use super::sysfs::{Folder, cannot_read};

/// Opens a device file.
pub type Opener = Arc<dyn Fn(&Path) -> nix::Result<Arc<dyn Descriptor>> + Send + Sync>;

/// The umad node of one port.
#[derive(Clone)]
pub struct Node {
    pub device: String,
    pub port: u8,
    entry: Folder,
    file: PathBuf,
    opener: Opener,
}

impl Node {
    /// Every node of the machine whose file system starts at `root`.
    pub fn all(root: &Path, opener: &Opener) -> Result<Vec<Node>, DeviceError> {
        let class = Folder(root.join("sys/class/infiniband_mad"));
        let names = class.names().map_err(|error| match error.kind() {
            std::io::ErrorKind::NotFound => DeviceError::Unusable(
                "the kernel module ib_umad is not loaded: run `modprobe ib_umad` as root".into(),
            ),
            _ => cannot_read(&class.0, error),
        })?;
        let version: u32 = class.number("abi_version")?;
        if version != abi::VERSION {
            return Err(DeviceError::Unusable(format!(
                "the kernel's umad interface has version {version}, and madrigal knows only {}",
                abi::VERSION
            )));
        }
        let nodes = names
            .iter()
            .filter(|name| name.starts_with("umad"))
            .filter_map(|name| {
                let entry = class.child(name);
                Some(Node {
                    device: entry.text("ibdev").ok()?,
                    port: entry.number("port").ok()?,
                    entry,
                    file: root.join("dev/infiniband").join(name),
                    opener: opener.clone(),
                })
            });
        Ok(nodes.collect())
    }

    /// The error for a device or port that has no node.
    pub fn missing(owner: &str) -> DeviceError {
        DeviceError::Unusable(format!(
            "{owner} has no umad node, so it carries no MADs: use an InfiniBand or RoCE adapter"
        ))
    }

    pub fn open(&self) -> Result<Arc<dyn Descriptor>, DeviceError> {
        (self.opener)(&self.file).map_err(|errno| {
            let (device, file) = (&self.device, self.file.display());
            DeviceError::Unusable(match errno {
                Errno::EACCES | Errno::EPERM => format!(
                    "no permission to open {file} of {device}: run as root, or give a group of \
                     yours access with a udev rule (a container must be granted the device)"
                ),
                Errno::ENOENT => format!(
                    "{file} of {device} does not exist: in a container, pass the device in; \
                     otherwise check that udev runs"
                ),
                Errno::ENXIO | Errno::ENODEV => return DeviceError::Removed,
                _ => return DeviceError::os(format!("open {file} of {device}"))(errno),
            })
        })
    }

    /// Whether the device was removed. Older kernels do not tell the descriptor.
    pub fn is_gone(&self) -> bool {
        matches!(self.entry.text("port"), Err(DeviceError::Os { cause, .. })
            if matches!(cause.raw_os_error(), Some(libc::ENOENT | libc::ENODEV)))
    }
}
