//! Devices and ports, as sysfs describes them.

#![forbid(unsafe_code)]

use std::fs::{self, File};
use std::io::{self, Read};
use std::net::Ipv6Addr;
use std::path::{Path, PathBuf};

use madrigal_device::sysfs::counter_file;
use madrigal_device::{DeviceError, DeviceInfo, LinkLayer, PortAttributes};
use madrigal_wire::{Counter, CounterSet, Gid, Guid, Lid, LinkSpeed, LinkWidth, printable};
use nix::fcntl::{self, OFlag};
use nix::sys::stat::Mode;

use crate::ibverbs::SOFT_ROCE_VENDOR;
use crate::provider::parse_guid;

/// No attribute that is read here comes near a page.
const MAX_ATTRIBUTE_BYTES: u64 = 4096;

const MELLANOX_PCI_VENDOR: u16 = 0x15b3;

/// A folder of attributes.
#[derive(Clone, Debug)]
pub struct Folder(pub PathBuf);

impl Folder {
    pub fn child(&self, name: impl AsRef<Path>) -> Folder {
        Folder(self.0.join(name))
    }

    /// The names in it, with `mlx5_2` before `mlx5_10`.
    pub fn names(&self) -> io::Result<Vec<String>> {
        let entries = fs::read_dir(&self.0)?;
        let names = entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
        let mut names = names.collect::<io::Result<Vec<_>>>()?;
        names.sort_by_cached_key(|name| {
            let stem = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
            (stem.to_owned(), name.len(), name.clone())
        });
        Ok(names)
    }

    /// An attribute, as text that is safe to print.
    pub fn text(&self, name: &str) -> Result<String, DeviceError> {
        let path = self.0.join(name);
        let bytes = read(&path).map_err(|error| cannot_read(&path, error))?;
        Ok(printable(bytes.trim_ascii_end()).into_owned())
    }

    fn parsed<T>(&self, name: &str, parse: impl Fn(&str) -> Option<T>) -> Result<T, DeviceError> {
        let text = self.text(name)?;
        parse(&text).ok_or_else(|| {
            let cause = format!("\"{text}\" is not a valid value");
            cannot_read(
                &self.0.join(name),
                io::Error::new(io::ErrorKind::InvalidData, cause),
            )
        })
    }

    /// An attribute such as `7`, `0x1f` or `4: ACTIVE`.
    pub fn number<T: TryFrom<u64>>(&self, name: &str) -> Result<T, DeviceError> {
        self.parsed(name, |text| {
            let digits = text.split(':').next()?;
            let number = match digits.strip_prefix("0x") {
                Some(hex) => u64::from_str_radix(hex, 16),
                None => digits.parse(),
            };
            number.ok()?.try_into().ok()
        })
    }

    /// The numbers that name its entries, in order. A table that is missing is empty.
    fn indices<T: std::str::FromStr>(&self) -> Result<Vec<T>, DeviceError> {
        match self.names() {
            Ok(names) => Ok(names.iter().filter_map(|name| name.parse().ok()).collect()),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            Err(error) => Err(cannot_read(&self.0, error)),
        }
    }
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    // `File::open` would call `open64`, which those who interpose on libibumad do not see.
    let file = File::from(fcntl::open(
        path,
        OFlag::O_RDONLY | OFlag::O_CLOEXEC,
        Mode::empty(),
    )?);
    let mut bytes = Vec::with_capacity(128);
    file.take(MAX_ATTRIBUTE_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub fn cannot_read(path: &Path, error: io::Error) -> DeviceError {
    DeviceError::os(format!("read {}", path.display()))(error)
}

/// A device's folder in the class `infiniband`.
#[derive(Clone, Debug)]
pub struct Adapter {
    pub name: String,
    folder: Folder,
}

impl Adapter {
    pub fn new(class: &Folder, name: &str) -> Adapter {
        Adapter {
            name: name.to_owned(),
            folder: class.child(name),
        }
    }

    pub fn is_gone(&self) -> bool {
        fs::read_dir(&self.folder.0).is_err_and(|error| error.kind() == io::ErrorKind::NotFound)
    }

    pub fn info(&self) -> Result<DeviceInfo, DeviceError> {
        let folder = &self.folder;
        let guid = folder.parsed("node_guid", parse_guid)?;
        let mut info = DeviceInfo::new(self.name.clone(), "umad", guid);
        info.node_type = folder.number::<u8>("node_type")?.into();
        info.port_count = folder.child("ports").indices()?.pop().unwrap_or(0);
        // Which of the rest exist depends on the device's driver.
        info.system_image_guid = folder.parsed("sys_image_guid", parse_guid).unwrap_or(guid);
        info.description = folder.text("node_desc").unwrap_or_default();
        info.firmware = folder.text("fw_ver").unwrap_or_default();
        let hex = |text: &str| u32::from_str_radix(text.trim_start_matches("0x"), 16).ok();
        info.hardware_revision = folder.parsed("hw_rev", hex).unwrap_or(0);
        info.device_id = folder.number("device/device").unwrap_or(0);
        info.vendor_id = match folder.number("device/vendor") {
            // Only Soft-RoCE names its network interface like this.
            _ if folder.text("parent").is_ok() => SOFT_ROCE_VENDOR,
            Ok(MELLANOX_PCI_VENDOR) => madrigal_wire::MELLANOX_OUI,
            _ => (guid.0 >> 40) as u32,
        };
        Ok(info)
    }

    fn port_folder(&self, port: u8) -> Folder {
        self.folder.child(format!("ports/{port}"))
    }

    /// Cheap: unlike the other attributes of a port, it does not ask the firmware.
    pub fn port_guid(&self, port: u8) -> Result<Guid, DeviceError> {
        Ok(self.gid(port, 0)?.guid())
    }

    pub fn port(&self, port: u8) -> Result<PortAttributes, DeviceError> {
        let folder = self.port_folder(port);
        let state = folder.number::<u8>("state")?.into();
        let mut now = PortAttributes::new(self.port_guid(port)?);
        now.state = state;
        now.physical_state = folder.number::<u8>("phys_state")?.into();
        now.lid = Lid(folder.number("lid")?);
        now.lmc = folder.number("lid_mask_count")?;
        now.sm_lid = Lid(folder.number("sm_lid")?);
        now.sm_sl = folder.number("sm_sl")?;
        now.capability_mask = folder.number("cap_mask")?;
        if folder
            .text("link_layer")
            .is_ok_and(|layer| layer == "Ethernet")
        {
            now.link_layer = LinkLayer::Ethernet;
        }
        // A port that is down may refuse to give a rate.
        (now.width, now.speed) = folder.parsed("rate", parse_rate).ok().unzip();
        Ok(now)
    }

    pub fn gid(&self, port: u8, index: u16) -> Result<Gid, DeviceError> {
        let parse = |text: &str| text.parse::<Ipv6Addr>().ok().map(|gid| Gid(gid.octets()));
        match self
            .port_folder(port)
            .parsed(&format!("gids/{index}"), parse)
        {
            // How some kernels present an unused entry.
            Err(DeviceError::Os { cause, .. })
                if matches!(cause.raw_os_error(), Some(libc::EINVAL | libc::ENODATA)) =>
            {
                Ok(Gid::default())
            }
            entry => entry,
        }
    }

    pub fn gids(&self, port: u8) -> Result<Vec<Gid>, DeviceError> {
        let indices = self.port_folder(port).child("gids").indices()?;
        indices
            .into_iter()
            .map(|index| self.gid(port, index))
            .collect()
    }

    /// A counter that the port lacks has no file, or one that says `N/A`.
    pub fn counters(
        &self,
        port: u8,
        wanted: CounterSet,
    ) -> Result<Vec<(Counter, u64)>, DeviceError> {
        let (folder, mut values) = (self.port_folder(port).child("counters"), Vec::new());
        for (counter, file) in wanted.iter().filter_map(|it| Some((it, counter_file(it)?))) {
            let parse = |text: &str| match text.starts_with("N/A") {
                true => Some(None),
                false => text.parse().ok().map(Some),
            };
            match folder.parsed(file, parse) {
                Err(DeviceError::Os { cause, .. }) if cause.kind() == io::ErrorKind::NotFound => {}
                value => values.extend(value?.map(|value| (counter, value))),
            }
        }
        Ok(values)
    }

    pub fn pkeys(&self, port: u8) -> Result<Vec<u16>, DeviceError> {
        let table = self.port_folder(port).child("pkeys");
        table
            .indices::<String>()?
            .iter()
            .map(|index| table.number(index))
            .collect()
    }
}

/// Reads `200 Gb/sec (4X HDR)`. Older kernels leave out `SDR`.
fn parse_rate(text: &str) -> Option<(LinkWidth, LinkSpeed)> {
    let link = text.split_once('(')?.1.strip_suffix(')')?;
    let (width, speed) = link.split_once(' ').unwrap_or((link, "SDR"));
    Some((
        width.to_lowercase().parse().ok()?,
        speed.parse().unwrap_or(LinkSpeed::Unknown),
    ))
}
