//! Debian's kernel, downloaded and unpacked but never installed.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};

use super::image::installed;
use crate::workspace::{run, stdout_of, target};

/// What the guest loads, after whatever each depends on.
const MODULES: [&str; 6] = [
    "veth",
    "crc32_generic",
    "rdma_rxe",
    "ib_uverbs",
    "ib_umad",
    "rdma_ucm",
];

/// A folder with `vmlinuz`, and `modules` named so that they sort in the order of loading.
pub struct Kernel(PathBuf);

impl Kernel {
    /// The kernel that `linux-image-amd64` stands for, from the cache if it is there.
    pub fn fetch() -> Result<Kernel> {
        let cache = env::var_os("MADRIGAL_GUEST_CACHE");
        let cache = cache.map_or(target().join("hw-test/kernels"), PathBuf::from);
        let depends = stdout_of(Command::new("apt-cache").args(["depends", "linux-image-amd64"]))
            .context("the guest is made of Debian's amd64 packages")?;
        let mut words = depends.split_whitespace().skip(1);
        let release = words.find_map(|word| word.strip_prefix("linux-image-"));
        let release = release.context("apt knows of no kernel: run `apt-get update`")?;
        let folder = std::path::absolute(cache.join(release))?;
        if !folder.exists() {
            eprintln!("downloading Linux {release} into {}", cache.display());
            fs::create_dir_all(&cache)?;
            let work = tempfile::tempdir_in(&cache)?;
            let kept = unpack(release, &std::path::absolute(work.path())?)?;
            // Another run may have been quicker.
            fs::rename(kept, &folder)
                .or_else(|error| folder.exists().then_some(()).ok_or(error))?;
        }
        Ok(Kernel(folder))
    }

    pub fn image(&self) -> PathBuf {
        self.0.join("vmlinuz")
    }

    pub fn modules(&self) -> PathBuf {
        self.0.join("modules")
    }
}

/// Downloads the package into `work`, and gives a folder there with what the guest needs of it.
fn unpack(release: &str, work: &Path) -> Result<PathBuf> {
    stdout_of(
        Command::new("apt-get")
            .args(["download", &format!("linux-image-{release}")])
            .current_dir(work),
    )?;
    let package = fs::read_dir(work)?
        .next()
        .context("apt-get got nothing")??;
    let (tree, kept) = (work.join("tree"), Kernel(work.join("kept")));
    run(Command::new("dpkg-deb")
        .arg("-x")
        .arg(package.path())
        .arg(&tree))?;
    fs::create_dir_all(kept.modules())?;
    fs::copy(tree.join(format!("boot/vmlinuz-{release}")), kept.image())?;

    let mut depmod = Command::new(installed("depmod", "kmod")?);
    run(depmod.arg("-b").arg(&tree).arg(release))?;
    let mut modprobe = Command::new(installed("modprobe", "kmod")?);
    modprobe.args(["--show-depends", "--all", "--config=/dev/null"]);
    modprobe.args(["-S", release, "-d"]).arg(&tree);
    let plan = stdout_of(modprobe.args(MODULES))?;
    let mut files = Vec::new();
    for file in plan.lines().filter_map(|line| line.strip_prefix("insmod ")) {
        let file = Path::new(file.trim_end());
        if !files.contains(&file) {
            let name = file.file_name().unwrap_or_default().display();
            fs::copy(
                file,
                kept.modules().join(format!("{:02}-{name}", files.len())),
            )?;
            files.push(file);
        }
    }
    Ok(kept.0)
}
