//! Debian's kernel, downloaded and unpacked but never installed.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use super::image::installed;
use crate::workspace::{shell, target};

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
        let cache = cache.map_or(Ok(target().join("hw-test/kernels")), std::path::absolute)?;
        let sh = shell()?;
        let depends = cmd!(sh, "apt-cache depends linux-image-amd64")
            .read()
            .context("the guest is made of Debian's amd64 packages")?;
        let mut words = depends.split_whitespace().skip(1);
        let release = words.find_map(|word| word.strip_prefix("linux-image-"));
        let release = release.context("apt knows of no kernel: run `apt-get update`")?;
        let folder = cache.join(release);
        if !folder.exists() {
            eprintln!("downloading Linux {release} into {}", cache.display());
            let work = tempfile::tempdir_in(sh.create_dir(&cache)?)?;
            sh.change_dir(&work);
            let kept = unpack(&sh, release)?;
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

/// Downloads the package into the shell's folder, and gives one there with what the guest needs.
fn unpack(sh: &Shell, release: &str) -> Result<PathBuf> {
    cmd!(sh, "apt-get download linux-image-{release}").read()?;
    let package = sh.read_dir(".")?.pop().context("apt-get got nothing")?;
    let [tree, kept] = ["tree", "kept"].map(|name| sh.current_dir().join(name));
    let kept = Kernel(kept);
    cmd!(sh, "dpkg-deb -x {package} {tree}").run()?;
    sh.create_dir(kept.modules())?;
    sh.copy_file(format!("tree/boot/vmlinuz-{release}"), kept.image())?;

    let (depmod, modprobe) = (installed("depmod", "kmod")?, installed("modprobe", "kmod")?);
    cmd!(sh, "{depmod} -b {tree} {release}").run()?;
    let plan = cmd!(sh, "{modprobe} --config=/dev/null -S {release} -d {tree}");
    let plan = plan.args(["--show-depends", "--all"]);
    let plan = plan.args(MODULES).read()?;
    let mut files = Vec::new();
    for file in plan.lines().filter_map(|line| line.strip_prefix("insmod ")) {
        let file = Path::new(file.trim_end());
        if !files.contains(&file) {
            let name = file.file_name().unwrap_or_default().display();
            sh.copy_file(file, format!("kept/modules/{:02}-{name}", files.len()))?;
            files.push(file);
        }
    }
    Ok(kept.0)
}
