//! A simulated server's adapters as the files of `/sys/class`, kept up to date.

mod files;

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use madrigal_device::sysfs::counter_file;
use madrigal_device::{DeviceError, DeviceInfo, PortAttributes};
use madrigal_wire::Counter;

use super::session;
use crate::device::{device_info, port_attributes};
use crate::fabric::Fabric;

/// How long the files may lag behind a change that no command made.
pub(crate) const PERIOD: Duration = Duration::from_millis(100);

const DEVICES: &str = "infiniband";
const MAD_NODES: &str = "infiniband_mad";

pub(crate) struct Mirror {
    class: PathBuf,
    /// `None` for the default node.
    name: Option<String>,
    /// It is empty until the name leads to a node, as a LID does only once it is assigned.
    adapters: Vec<Adapter>,
}

struct Adapter {
    node: u32,
    name: String,
    /// The number of the umad node of its first port.
    first_umad: usize,
    /// What its files say, if it has any.
    shown: Option<Reading>,
}

struct Reading {
    info: DeviceInfo,
    ports: Vec<PortReading>,
}

struct PortReading {
    attributes: PortAttributes,
    gids: Vec<[u8; 16]>,
    pkeys: Vec<u16>,
    counters: [u64; Counter::COUNT],
}

impl Mirror {
    pub fn new(class: PathBuf, name: Option<String>, fabric: &mut Fabric) -> io::Result<Mirror> {
        fs::create_dir_all(class.join(DEVICES))?;
        write(&class.join(MAD_NODES).join("abi_version"), "5")?;
        let mut mirror = Mirror {
            class,
            name,
            adapters: Vec::new(),
        };
        mirror.refresh(fabric).map(|()| mirror)
    }

    /// Writes what has changed. After a failure, the next call tries the same again.
    pub fn refresh(&mut self, fabric: &mut Fabric) -> io::Result<()> {
        if self.adapters.is_empty() {
            self.find_adapters(fabric);
        }
        for adapter in &mut self.adapters {
            let now = adapter.read(fabric).ok();
            match (&now, &adapter.shown) {
                (Some(now), _) => adapter.show(&self.class, now)?,
                (None, Some(shown)) => adapter.remove(&self.class, shown.ports.len())?,
                (None, None) => {}
            }
            adapter.shown = now;
        }
        Ok(())
    }

    fn find_adapters(&mut self, fabric: &Fabric) {
        let attached = session::attach(fabric, self.name.clone());
        let host = attached.and_then(|(node, _)| session::describe_host(fabric, node));
        let (mut host, mut first_umad) = (host.unwrap_or_default(), 0);
        host.sort_by_key(|(.., name)| (name.len(), name.clone()));
        for (node, _, name) in host {
            self.adapters.push(Adapter {
                node,
                name,
                first_umad,
                shown: None,
            });
            let node = session::numbered_node(fabric, node);
            first_umad += node.map_or(0, |node| usize::from(node.port_count()));
        }
    }
}

impl Adapter {
    /// It fails if the device has been removed.
    fn read(&self, fabric: &mut Fabric) -> Result<Reading, DeviceError> {
        let node = self.node;
        let info = device_info(self.name.clone(), session::describe_node(fabric, node)?);
        let read_port = |port| {
            Ok(PortReading {
                attributes: port_attributes(session::describe_port(fabric, node, port)?)?,
                gids: session::gids(fabric, node, port)?,
                pkeys: session::pkeys(fabric, node, port)?,
                counters: session::counters(fabric, node, port)?,
            })
        };
        let ports: Result<_, DeviceError> = info.port_numbers().map(read_port).collect();
        ports.map(|ports| Reading { info, ports })
    }

    fn mad_nodes(&self, class: &Path, index: usize) -> [PathBuf; 2] {
        let number = self.first_umad + index;
        ["umad", "issm"].map(|kind| class.join(format!("{MAD_NODES}/{kind}{number}")))
    }

    fn show(&self, class: &Path, now: &Reading) -> io::Result<()> {
        let (folder, old) = (class.join(DEVICES).join(&self.name), self.shown.as_ref());
        if old.is_none_or(|old| old.info != now.info) {
            write_all(&folder, files::of_device(&now.info))?;
        }
        for (index, (number, port)) in now.info.port_numbers().zip(&now.ports).enumerate() {
            let folder = folder.join(format!("ports/{number}"));
            if old.is_none() {
                // mlx5 has this folder, and some readers insist on it.
                let lifespan = PERIOD.as_millis().to_string();
                write(&folder.join("hw_counters/lifespan"), &lifespan)?;
                for node in self.mad_nodes(class, index) {
                    let owner = [("ibdev", self.name.clone()), ("port", number.to_string())];
                    write_all(&node, owner)?;
                }
            }
            port.show(&folder, old.map(|old| &old.ports[index]))?;
        }
        Ok(())
    }

    fn remove(&self, class: &Path, ports: usize) -> io::Result<()> {
        let nodes = (0..ports).flat_map(|index| self.mad_nodes(class, index));
        let folders = nodes.chain([class.join(DEVICES).join(&self.name)]);
        (folders.filter(|folder| folder.exists())).try_for_each(fs::remove_dir_all)
    }
}

impl PortReading {
    fn show(&self, folder: &Path, old: Option<&PortReading>) -> io::Result<()> {
        for (index, gid) in changes(&self.gids, old.map(|old| &*old.gids)) {
            write(&folder.join(format!("gids/{index}")), &files::grouped(gid))?;
        }
        for (index, pkey) in changes(&self.pkeys, old.map(|old| &*old.pkeys)) {
            write(
                &folder.join(format!("pkeys/{index}")),
                &format!("{pkey:#06x}"),
            )?;
        }
        for (index, count) in changes(&self.counters, old.map(|old| &old.counters[..])) {
            if let Some(file) = counter_file(Counter::ALL[index]) {
                write(&folder.join("counters").join(file), &count.to_string())?;
            }
        }
        if old.is_none_or(|old| old.attributes != self.attributes) {
            write_all(folder, files::of_port(&self.attributes))?;
        }
        Ok(())
    }
}

/// The entries of `now` that are not as in `old`, with their places.
fn changes<'a, T: PartialEq>(
    now: &'a [T],
    old: Option<&'a [T]>,
) -> impl Iterator<Item = (usize, &'a T)> {
    let entries = now.iter().enumerate();
    entries.filter(move |&(index, entry)| old.and_then(|old| old.get(index)) != Some(entry))
}

fn write_all(
    folder: &Path,
    files: impl IntoIterator<Item = (&'static str, String)>,
) -> io::Result<()> {
    (files.into_iter()).try_for_each(|(name, text)| write(&folder.join(name), &text))
}

/// Changes a file in place, since monitors keep theirs open. A reader never finds it empty, nor
/// the end of its old text.
fn write(path: &Path, text: &str) -> io::Result<()> {
    let open = || (File::options().write(true).create(true).truncate(false)).open(path);
    let file = open().or_else(|_| {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        open()
    })?;
    let (old_length, length) = (file.metadata()?.len() as usize, text.len() + 1);
    let mut bytes = Vec::from(text);
    bytes.resize(length.max(old_length), b'\n');
    file.write_all_at(&bytes, 0)?;
    if length < old_length {
        file.set_len(length as u64)?;
    }
    Ok(())
}
