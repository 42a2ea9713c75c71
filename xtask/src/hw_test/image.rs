//! The guest's initramfs: the suite, the programs that it calls, and their libraries.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use madrigal_link::Tree;
use madrigal_test_support::find_program;
use xshell::{Shell, cmd};

use super::kernel::Kernel;
use super::kit::Kit;
use crate::workspace::{root, shell};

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
    let (sh, staging) = (shell()?, tempfile::tempdir_in(folder)?);
    let tree = Tree::new(&staging.path().join("root"), None)?;
    let mut programs = sh.read_dir(kit.folder.join("bin"))?;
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
    add_libraries(&sh, &tree, kit, programs)?;

    tree.copy_folder(&kernel.modules(), Path::new("modules"))?;
    let scripts = root().join("hw-tests/guest");
    tree.copy(&scripts.join("init"), "init", 0o755)?;
    tree.copy(&scripts.join("add-devices"), "usr/bin/add-devices", 0o755)?;
    let arguments = arguments.join("\n") + "\n";
    tree.write(arguments.as_bytes(), "etc/madrigal-guest", 0o644)?;

    // It is not compressed, since an emulated processor unpacks slowly.
    let (cpio, image) = (installed("cpio", "cpio")?, folder.join("initramfs.cpio"));
    sh.change_dir(tree.root());
    let pack = cmd!(sh, "{cpio} -o --format=newc --owner=0:0 --quiet -O {image}");
    pack.stdin(cmd!(sh, "find .").read()? + "\n").run()?;
    Ok(image)
}

/// Each library goes where it is on the host, and the kit's into `/usr/lib`.
fn add_libraries(sh: &Shell, tree: &Tree, kit: &Kit, programs: Vec<PathBuf>) -> Result<()> {
    let providers = sh
        .read_dir(PROVIDERS)
        .context("the guest needs Soft-RoCE's library: install ibverbs-providers")?;
    let is_rxe = |file: &PathBuf| file.to_string_lossy().contains("/librxe-");
    let mut libraries: Vec<_> = providers.into_iter().filter(is_rxe).collect();
    libraries.extend(LOADED_LATE.map(|name| Path::new(LIBRARIES).join(name)));
    tree.write(&b"driver rxe\n"[..], "etc/libibverbs.d/rxe.driver", 0o644)?;

    // Its status is a failure if one of the programs is static.
    let ldd = cmd!(sh, "ldd {programs...}").args(&libraries);
    for line in ldd.ignore_status().ignore_stderr().read()?.lines() {
        ensure!(!line.ends_with("not found"), "the guest needs{line}");
        let target = line.rsplit("=> ").next();
        let path = target.and_then(|it| it.rsplit_once(" (0x"));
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
