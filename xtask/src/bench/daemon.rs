//! Our simulator in a process of its own.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use tempfile::TempDir;

use super::process::{Running, TIME_LIMIT, finish};

/// A running `madrigal sim serve`.
pub struct Daemon {
    process: Running,
    scratch: TempDir,
    built: PathBuf,
}

impl Daemon {
    /// Starts the command in the folder `built`, and waits until it is ready.
    pub fn start(built: &Path, topology: &Path, options: &[&str]) -> Result<Daemon> {
        let scratch = tempfile::tempdir()?;
        let socket = scratch.path().join("socket");
        let mut serve = Command::new(built.join("madrigal"));
        serve
            .env_clear()
            .args(["sim", "serve"])
            .arg(topology)
            .args(options)
            .arg("--socket")
            .arg(&socket);
        let mut process = Running(serve.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?);
        let start = Instant::now();
        while !socket.exists() {
            if let Some(status) = process.0.try_wait()? {
                bail!("{serve:?} ended with {status}");
            }
            ensure!(start.elapsed() < TIME_LIMIT, "{serve:?} did not get ready");
            std::thread::sleep(Duration::from_micros(200));
        }
        Ok(Daemon {
            process,
            scratch,
            built: built.into(),
        })
    }

    pub fn pid(&self) -> u32 {
        self.process.0.id()
    }

    /// A command that uses this fabric, as under `sim run`, whether it is ours or a stock tool.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut path = std::env::var_os("PATH").unwrap_or_default();
        path.push(":/usr/sbin");
        let mut command = Command::new(program);
        command
            .current_dir(&self.scratch)
            .env_remove("MADRIGAL_SIM")
            .env_remove("MADRIGAL_NODE")
            .env("MADRIGAL_FABRIC", self.scratch.path().join("socket"))
            .env("LD_LIBRARY_PATH", self.built.join("lib/madrigal"))
            .env("PATH", path);
        command
    }

    pub fn control(&self, words: &[&str]) -> Result<()> {
        finish(
            self.command(self.built.join("madrigal"))
                .args(["sim", "ctl"])
                .args(words),
        )
        .map(drop)
    }
}
