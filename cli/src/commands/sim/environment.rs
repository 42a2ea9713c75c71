//! The environment that puts the program of `sim run` on the simulated fabric.

use std::collections::BTreeMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

const LIBRARY: &str = "libibumad.so.3";
const VERBS: &str = "libibverbs.so.1";

/// Finds our libibumad, under an installation's prefix or beside a command that cargo built.
pub fn library_folder() -> Result<PathBuf> {
    let command = env::current_exe().context("cannot tell where this command is installed")?;
    let roots = command.ancestors().skip(1).take(2);
    let folders = Vec::from_iter(roots.map(|root| root.join("lib/madrigal")));
    let Some(folder) = folders.iter().find(|folder| folder.join(LIBRARY).is_file()) else {
        let searched = Vec::from_iter(folders.iter().map(|folder| folder.to_string_lossy()));
        bail!(
            "madrigal's {LIBRARY} is not in {}. In madrigal's source tree, \
             `cargo xtask install --prefix DIR` installs it with the command, and \
             `cargo xtask build` builds both in target/release",
            searched.join(" or ")
        );
    };
    Ok(folder.clone())
}

/// This process's environment, with the fabric at `socket` in place of any other. `private` is
/// a folder that ends with the fabric.
pub fn variables(socket: &Path, folder: &Path, private: &Path) -> Result<Vec<OsString>> {
    let mut libraries = Vec::new();
    // Without our libibverbs a program finds no adapter, which harms no real fabric.
    for name in [LIBRARY, VERBS]
        .into_iter()
        .filter(|it| folder.join(it).is_file())
    {
        let mut library = folder.join(name);
        // LD_PRELOAD is split at spaces too.
        if library.to_string_lossy().contains(' ') {
            std::os::unix::fs::symlink(&library, private.join(name))?;
            library = private.join(name);
        }
        libraries.push(library.into_os_string());
    }
    // The loader would split or expand the name, and quietly use the system's library instead.
    let first = libraries
        .first()
        .context("madrigal's libraries have gone")?;
    let (preload, search) = (first.to_string_lossy(), folder.to_string_lossy());
    ensure!(
        !preload.contains([' ', ':', '$']) && !search.contains([':', ';', '$']),
        "the loader cannot be given {preload}, since it would split or expand that name"
    );

    let mut all = BTreeMap::from_iter(env::vars_os());
    let mut set = |name: &str, parts: &[&OsStr]| {
        let parts = parts.iter().copied().filter(|part| !part.is_empty());
        all.insert(name.into(), Vec::from_iter(parts).join(":".as_ref()));
    };
    let old = |name| env::var_os(name).unwrap_or_default();
    set("MADRIGAL_FABRIC", &[socket.as_ref()]);
    set(
        "LD_LIBRARY_PATH",
        &[folder.as_ref(), &old("LD_LIBRARY_PATH")],
    );
    // A program's RPATH comes before LD_LIBRARY_PATH, but not before a library that is loaded.
    set(
        "LD_PRELOAD",
        &[&old("LD_PRELOAD"), &libraries.join(":".as_ref())],
    );
    // AddressSanitizer would refuse to start behind a preloaded library.
    let any_order = "verify_asan_link_order=0".as_ref();
    set("ASAN_OPTIONS", &[any_order, &old("ASAN_OPTIONS")]);
    for name in ["OSM_CACHE_DIR", "OSM_TMP_DIR"] {
        if old(name).is_empty() {
            set(name, &[private.as_ref()]);
        }
    }
    all.remove(OsStr::new("MADRIGAL_SIM"));
    let assignment = |(name, value)| [name, value].join("=".as_ref());
    Ok(all.into_iter().map(assignment).collect())
}
