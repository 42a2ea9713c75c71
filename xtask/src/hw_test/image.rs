//! The guest's initramfs: the suite, the programs that it calls, and their libraries.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use madrigal_link::Tree;
use madrigal_test_support::find_program;

use super::kernel::Kernel;
use super::kit::Kit;
use crate::workspace::{root, stdout_of};

/// What the guest's scripts call, each with its Debian package.
const TOOLS: [(&str, &str); 3] = [
    ("busybox", "busybox-static"),
    ("ip", "iproute2"),
    ("rdma", "iproute2"),
];

const LIBRARIES: &str = "/lib/x86_64-linux-gnu";
const PROVIDERS: &str = "/usr/lib/x86_64-linux-gnu/libibverbs";

/// Libraries that are loaded on demand, so that no program names them.
const LOADED_LATE: [&str; 3] = ["libibverbs.so.1", "librdmacm.so.1", "libgcc_s.so.1"];

/// The path of a program that Debian's `package` installs.
pub fn installed(program: &str, package: &str) -> Result<PathBuf> {
    find_program(program).with_context(|| format!("the guest needs {program}: install {package}"))
}

/// Builds an image in `folder` that runs the suite with `arguments`.
pub fn build(folder: &Path, kit: &Kit, kernel: &Kernel, arguments: &[String]) -> Result<PathBuf> {
    let staging = tempfile::tempdir_in(folder)?;
    let tree = Tree::new(&staging.path().join("root"), None)?;
    let mut programs = files_in(&kit.folder.join("bin"))?;
    for (program, package) in TOOLS {
        programs.push(installed(program, package)?);
    }
    for program in &kit.stock {
        programs.push(installed(program, "the packages that docs/lab.md lists")?);
    }
    for program in &programs {
        let name = program.file_name().unwrap_or_default();
        tree.copy(program, Path::new("usr/bin").join(name), 0o755)?;
    }
    add_libraries(&tree, kit, programs)?;

    tree.copy_folder(&kernel.modules(), Path::new("modules"))?;
    let scripts = root().join("hw-tests/guest");
    tree.copy(&scripts.join("init"), "init", 0o755)?;
    tree.copy(&scripts.join("add-devices"), "usr/bin/add-devices", 0o755)?;
    let arguments = arguments.join("\n") + "\n";
    tree.write(arguments.as_bytes(), "etc/madrigal-guest", 0o644)?;

    let image = folder.join("initramfs.cpio");
    archive(tree.root(), &image)?;
    Ok(image)
}

fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).with_context(|| format!("cannot read {folder:?}"))?;
    entries.map(|entry| Ok(entry?.path())).collect()
}

/// Each library goes where it is on the host, and the kit's into `/usr/lib`.
fn add_libraries(tree: &Tree, kit: &Kit, programs: Vec<PathBuf>) -> Result<()> {
    let providers = files_in(Path::new(PROVIDERS))
        .context("the guest needs Soft-RoCE's library: install ibverbs-providers")?;
    let is_rxe = |file: &PathBuf| file.to_string_lossy().contains("/librxe-");
    let mut libraries: Vec<_> = providers.into_iter().filter(is_rxe).collect();
    libraries.extend(LOADED_LATE.map(|name| Path::new(LIBRARIES).join(name)));
    tree.write(&b"driver rxe\n"[..], "etc/libibverbs.d/rxe.driver", 0o644)?;

    // Its status is a failure if one of the programs is static.
    let listing = Command::new("ldd")
        .args(programs)
        .args(&libraries)
        .output()?;
    for line in String::from_utf8(listing.stdout)?.lines() {
        ensure!(!line.ends_with("not found"), "the guest needs{line}");
        let path = line
            .rsplit("=> ")
            .next()
            .and_then(|it| it.rsplit_once(" (0x"));
        let path = path.map(|(path, _)| PathBuf::from(path.trim_start()));
        libraries.extend(path.filter(|path| path.is_absolute()));
    }
    libraries.sort();
    libraries.dedup();
    for library in libraries {
        let name = library.file_name().unwrap_or_default();
        let inside = match library.strip_prefix(&kit.folder) {
            Ok(_) => Path::new("usr/lib").join(name),
            Err(_) => library.strip_prefix("/")?.to_owned(),
        };
        tree.copy(&library, inside, 0o755)?;
    }
    Ok(())
}

/// Packs a folder, uncompressed: an emulated processor unpacks slowly.
fn archive(folder: &Path, image: &Path) -> Result<()> {
    let names = stdout_of(Command::new("find").arg(".").current_dir(folder))?;
    let mut cpio = Command::new(installed("cpio", "cpio")?)
        .args(["--create", "--format=newc", "--owner=0:0", "--quiet"])
        .current_dir(folder)
        .stdin(Stdio::piped())
        .stdout(File::create(image)?)
        .spawn()?;
    let input = cpio.stdin.take();
    input.context("no pipe")?.write_all(names.as_bytes())?;
    ensure!(cpio.wait()?.success(), "cpio has failed");
    Ok(())
}
