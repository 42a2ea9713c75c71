//! What the program of `sim run` sees of this machine: no real adapter, and room in sysfs for the
//! simulated ones.

use std::os::fd::RawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{env, fs};

use anyhow::{Context, Result};

use super::classes::Classes;
use super::isolation::{self, Namespace};
use super::rehearsal;

/// It is the machine as it is, by default.
#[derive(Default)]
pub struct Machine {
    /// The descriptors that the program must not inherit.
    pub closed: Vec<RawFd>,
    pub classes: Option<Classes>,
}

impl Machine {
    /// Moves this process, which must still have only one thread, into a namespace. Only a machine
    /// without adapters may do without. `private` is a folder that ends with the fabric.
    pub fn isolate(private: &Path) -> Result<Option<Machine>> {
        let folders = isolation::device_folders()?;
        let build = || {
            let namespace = Namespace::enter()?;
            namespace.hide(&folders)?;
            cover_opensm_logs(&namespace, private)?;
            Ok((Classes::replace(&namespace)?, namespace))
        };
        // A namespace cannot be left, and some machines allow one but nothing in it.
        let rehearse = || build().and_then(|(_, namespace)| namespace.seal());
        let has_adapters = folders.iter().any(|it| isolation::may_hold_adapters(it));
        if !has_adapters && !rehearsal::succeeds(rehearse) {
            return Ok(None);
        }
        let (classes, namespace) = build()?;
        namespace.hide_later_adapters()?;
        namespace.seal()?;
        let closed = isolation::leaking_descriptors().context("cannot list the open files")?;
        Ok(Some(Machine { closed, classes }))
    }
}

/// A real OpenSM may run here. No variable moves its log, and its opensm.conf overrides the one
/// that moves its dumps.
fn cover_opensm_logs(namespace: &Namespace, private: &Path) -> Result<()> {
    if env::var_os("OSM_TMP_DIR").is_some_and(|folder| !folder.is_empty()) {
        return Ok(());
    }
    for file in fs::read_dir("/var/log").into_iter().flatten().flatten() {
        if file.file_name().as_bytes().starts_with(b"opensm") && file.path().is_file() {
            let ours = private.join(file.file_name());
            fs::write(&ours, "")?;
            namespace.cover(&file.path(), &ours)?;
        }
    }
    Ok(())
}
