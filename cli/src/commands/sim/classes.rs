//! A `/sys/class` in which the simulator can put its own adapters.

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::isolation::Namespace;

const PLACE: &str = "/sys/class";

/// The only way to write to the new folder.
pub struct Classes(File);

/// A path to an open folder, which holds whatever is mounted over it later.
fn path_of(folder: &File) -> PathBuf {
    format!("/proc/self/fd/{}", folder.as_raw_fd()).into()
}

impl Classes {
    /// Nothing can be added to sysfs, so this covers the whole folder, and puts back every class but
    /// InfiniBand's. A machine that has no sysfs gets none.
    pub fn replace(namespace: &Namespace) -> Result<Option<Classes>> {
        let place = Path::new(PLACE);
        if !place.is_dir() {
            return Ok(None);
        }
        let open = || File::open(place).context("cannot open /sys/class");
        let real = open()?;
        namespace.cover_with_memory(place)?;
        let ours = open()?;
        for class in fs::read_dir(path_of(&real))? {
            let (name, theirs) = class.map(|class| (class.file_name(), class.path()))?;
            if theirs.is_dir() {
                fs::create_dir(place.join(&name))?;
                if !name.as_bytes().starts_with(b"infiniband") {
                    namespace.cover(&place.join(&name), &theirs)?;
                }
            }
        }
        namespace.make_read_only(place)?;
        Ok(Some(Classes(ours)))
    }

    pub fn path(&self) -> PathBuf {
        path_of(&self.0)
    }
}
