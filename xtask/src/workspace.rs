//! The source tree, and the programs that build it.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

/// The root of the source tree.
pub fn root() -> &'static Path {
    let xtask = Path::new(env!("CARGO_MANIFEST_DIR"));
    xtask.parent().unwrap_or(xtask)
}

/// The text of a file in the source tree.
pub fn read(path: &str) -> Result<String> {
    std::fs::read_to_string(root().join(path)).with_context(|| format!("cannot read {path}"))
}

/// The folder that [`cargo`] builds into.
pub fn target() -> PathBuf {
    env::var_os("CARGO_TARGET_DIR")
        .and_then(|folder| std::path::absolute(folder).ok())
        .unwrap_or_else(|| root().join("target"))
}

/// The cargo that started this task, set to work in the source tree.
pub fn cargo() -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.current_dir(root()).env("CARGO_TARGET_DIR", target());
    cargo
}

/// Starts a task over with the feature of the same name, which builds its generator in.
#[cfg(not(all(feature = "bindings", feature = "header")))]
pub fn rerun_with_feature(task: &str, check: bool) -> Result<()> {
    let mut cargo = cargo();
    cargo.args(["run", "--quiet", "--package", "xtask"]);
    cargo.args(["--features", task, "--", task]);
    run(cargo.args(check.then_some("--check")))
}

/// Brings a file that `task` generates up to date, or with `check` fails unless it is.
#[cfg(any(feature = "bindings", feature = "header"))]
pub fn update(path: &Path, contents: &[u8], task: &str, check: bool) -> Result<()> {
    if std::fs::read(path).is_ok_and(|present| present == contents) {
        return Ok(());
    }
    let shown = path.display();
    ensure!(!check, "{shown} is out of date; run `cargo xtask {task}`");
    Ok(std::fs::write(path, contents)?)
}

/// The C compiler: `$CC`, else `cc`.
pub fn cc() -> Command {
    Command::new(env::var_os("CC").unwrap_or_else(|| "cc".into()))
}

/// Runs a command to its end, and fails if it does.
pub fn run(command: &mut Command) -> Result<()> {
    let status = command
        .status()
        .with_context(|| format!("cannot start {command:?}"))?;
    ensure!(status.success(), "{command:?} ended with {status}");
    Ok(())
}

/// Like [`run`], and gives what it printed.
pub fn stdout_of(command: &mut Command) -> Result<String> {
    let output = command.env("LC_ALL", "C").stderr(Stdio::inherit()).output();
    let output = output.with_context(|| format!("cannot start {command:?}"))?;
    let status = output.status;
    ensure!(status.success(), "{command:?} ended with {status}");
    Ok(String::from_utf8(output.stdout)?)
}

/// A process that is killed when this is dropped.
pub struct Running(pub std::process::Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
