//! The source tree, and the programs that build it.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;
use xshell::Shell;

/// The root of the source tree.
pub fn root() -> &'static Path {
    let xtask = Path::new(env!("CARGO_MANIFEST_DIR"));
    xtask.parent().unwrap_or(xtask)
}

/// The folder that cargo builds into.
pub fn target() -> PathBuf {
    env::var_os("CARGO_TARGET_DIR")
        .and_then(|folder| std::path::absolute(folder).ok())
        .unwrap_or_else(|| root().join("target"))
}

/// A shell in the source tree. Its programs print untranslated text, so that it can be parsed.
pub fn shell() -> Result<Shell> {
    let sh = Shell::new()?;
    sh.change_dir(root());
    sh.set_var("CARGO_TARGET_DIR", target());
    sh.set_var("LC_ALL", "C");
    Ok(sh)
}

/// Starts a task over with the feature of the same name, which builds its generator in.
#[cfg(not(all(feature = "bindings", feature = "header")))]
pub fn rerun_with_feature(task: &str, check: bool) -> Result<()> {
    let (sh, check) = (shell()?, check.then_some("--check"));
    Ok(xshell::cmd!(sh, "cargo run -q -p xtask -F {task} -- {task} {check...}").run()?)
}

/// Brings a file that `task` generates up to date, or with `check` fails unless it is.
#[cfg(any(feature = "bindings", feature = "header"))]
pub fn update(path: &Path, contents: &[u8], task: &str, check: bool) -> Result<()> {
    if std::fs::read(path).is_ok_and(|present| present == contents) {
        return Ok(());
    }
    let shown = path.display();
    anyhow::ensure!(!check, "{shown} is out of date; run `cargo xtask {task}`");
    Ok(std::fs::write(path, contents)?)
}

/// The C compiler: `$CC`, else `cc`.
pub fn cc() -> OsString {
    env::var_os("CC").unwrap_or_else(|| "cc".into())
}

/// A process that is killed when this is dropped.
pub struct Running(pub std::process::Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
