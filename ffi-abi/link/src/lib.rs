//! Links a staticlib into a shared library with a SONAME and symbol versions.
//!
//! A cdylib cannot have those on every linker, since rustc passes a version script of its own.

#![forbid(unsafe_code)]

mod tree;

pub use tree::{FAMILIES, Family, Tree};

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::SystemTime;
use std::{env, fs, io};

/// What Rust's standard library needs of the system.
const SYSTEM_LIBRARIES: [&str; 6] = ["-lgcc_s", "-lutil", "-lrt", "-lpthread", "-lm", "-ldl"];

/// A shared library that is made from a package's staticlib.
#[derive(Clone, Copy, Debug)]
pub struct SharedLibrary {
    /// The package.
    pub package: &'static str,
    /// The name that programs load it by.
    pub soname: &'static str,
    /// Its folder under an installation's `lib`, or under `lib` beside a cargo-built command.
    pub folder: &'static str,
    /// Its version scripts, from the root of the source tree, with one symbol to a line.
    pub version_scripts: &'static [&'static str],
}

/// The replacement for rdma-core's library, in a folder that the loader does not search.
pub const UMAD: SharedLibrary = SharedLibrary {
    package: "madrigal-umad",
    soname: "libibumad.so.3",
    folder: "madrigal",
    version_scripts: &["ffi-abi/umad/libibumad.map"],
};

/// The same for verbs.
pub const VERBS: SharedLibrary = SharedLibrary {
    package: "madrigal-ibverbs",
    soname: "libibverbs.so.1",
    folder: "madrigal",
    version_scripts: &["ffi-abi/verbs/libibverbs.map"],
};

/// The library of madrigal's four C interfaces.
pub const MADRIGAL: SharedLibrary = SharedLibrary {
    package: "madrigal-ffi-abi",
    soname: "libmadrigal.so.1",
    folder: "",
    version_scripts: &[
        "ffi-abi/symbols/madrigal.map",
        "ffi-abi/symbols/iba.map",
        "ffi-abi/symbols/ibis.map",
        "ffi-abi/symbols/winverbs.map",
    ],
};

impl SharedLibrary {
    /// Where it lies under `root`: a prefix, or the folder of a cargo-built command.
    pub fn path_under(&self, root: &Path) -> PathBuf {
        root.join("lib").join(self.folder).join(self.soname)
    }

    /// The staticlib's file name, without its hash and extension.
    pub fn archive_stem(&self) -> String {
        format!("lib{}", self.package.replace('-', "_"))
    }

    /// Every exported symbol, as `NAME@@VERSION`.
    pub fn symbols(&self) -> io::Result<Vec<String>> {
        let (mut symbols, mut version) = (Vec::new(), "");
        let scripts = self.script_paths().map(fs::read_to_string);
        let scripts = scripts.collect::<io::Result<String>>()?;
        for line in scripts.lines().map(str::trim) {
            if let Some(name) = line.strip_suffix(" {") {
                version = name;
            } else if let Some(name) = line.strip_suffix(';').filter(|it| !it.contains([' ', '}']))
            {
                symbols.push(format!("{name}@@{version}"));
            }
        }
        Ok(symbols)
    }

    /// Links `archive` as `output`, which is replaced in one step.
    pub fn link(&self, archive: &Path, output: &Path) -> io::Result<()> {
        fs::create_dir_all(output.parent().unwrap_or(Path::new(".")))?;
        let draft = output.with_added_extension(std::process::id().to_string());
        let mut cc = Command::new(env::var_os("CC").unwrap_or_else(|| "cc".into()));
        cc.args(["-shared", "-o"]).arg(&draft);
        cc.arg(format!("-Wl,-soname,{}", self.soname));
        for script in self.script_paths() {
            cc.args(["-Xlinker", "--version-script", "-Xlinker"])
                .arg(script);
        }
        // Threads of its own may outlive a dlclose, hence nodelete.
        cc.arg("-Wl,--gc-sections,--as-needed,-Bsymbolic,-z,defs,-z,nodelete,-z,relro,-z,now");
        for symbol in self.symbols()? {
            let name = symbol.split('@').next().unwrap_or_default();
            cc.arg(format!("-Wl,--require-defined={name}"));
        }
        cc.arg(archive).args(SYSTEM_LIBRARIES);
        let status = cc.stdin(Stdio::null()).status()?;
        if !status.success() {
            let message = format!("linking {} ended with {status}", self.soname);
            return Err(io::Error::other(message));
        }
        if !self.folder.is_empty() {
            // For programs that load it at run time by its name without a version.
            let link = draft.with_added_extension("link");
            std::os::unix::fs::symlink(self.soname, &link)?;
            fs::rename(link, output.with_extension(""))?;
        }
        fs::rename(draft, output)
    }

    /// For a test whose package has this one as a dev-dependency: the staticlib that cargo
    /// built beside the test.
    pub fn archive_for_test(&self) -> io::Result<PathBuf> {
        let test = env::current_exe()?;
        let deps = test.parent().ok_or(io::ErrorKind::NotFound)?;
        let prefix = self.archive_stem() + "-";
        fs::read_dir(deps)?
            .filter_map(|entry| entry.ok()?.file_name().into_string().ok())
            .filter(|name| name.starts_with(&prefix) && name.ends_with(".a"))
            .map(|name| deps.join(name))
            // `cargo xtask build` leaves one without an rlib.
            .filter(|path| path.with_extension("rlib").exists())
            .max_by_key(|path| modified(path))
            .ok_or_else(|| io::Error::other(format!("cargo has not built {}", self.package)))
    }

    /// Links that staticlib, unless that is done, and gives the library's path.
    pub fn link_for_test(&self) -> io::Result<PathBuf> {
        let archive = self.archive_for_test()?;
        let output = self.path_under(archive.ancestors().nth(2).unwrap_or(Path::new(".")));
        let scripts = self.script_paths().filter_map(|script| modified(&script));
        if modified(&output) <= modified(&archive).max(scripts.max()) {
            self.link(&archive, &output)?;
        }
        Ok(output)
    }

    fn script_paths(&self) -> impl Iterator<Item = PathBuf> {
        self.version_scripts.iter().map(|script| source(script))
    }
}

/// A path in the source tree.
fn source(path: &str) -> PathBuf {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../..")).join(path)
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|file| file.modified()).ok()
}
