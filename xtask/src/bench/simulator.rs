//! A simulator in a process of its own: ours, or ibsim.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use madrigal_test_support::{Ibsim, OpenSm};
use tempfile::TempDir;

use super::fabric::Fabric;
use super::process::{Finished, Running, TIME_LIMIT, finish};

pub enum Simulator {
    Ibsim(Ibsim),
    /// `sim serve`, the folder of its socket, and the binary that runs it.
    Ours(Running, TempDir, PathBuf),
}

impl Simulator {
    pub fn ibsim(fabric: &Fabric, manager: OpenSm) -> Result<Simulator> {
        let text = std::fs::read(&fabric.file)?;
        Ok(Simulator::Ibsim(Ibsim::start(text, manager)?))
    }

    /// Starts `sim serve`, and waits until it is ready.
    pub fn serve(madrigal: &Path, fabric: &Fabric, options: &[&str]) -> Result<Simulator> {
        let scratch = tempfile::tempdir()?;
        let socket = scratch.path().join("socket");
        let mut serve = Command::new(madrigal);
        serve.env_clear().args(["sim", "serve"]).arg(&fabric.file);
        serve.args(options).arg("--socket").arg(&socket);
        let mut process = Running(serve.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?);
        let start = Instant::now();
        while !socket.exists() {
            if let Some(status) = process.0.try_wait()? {
                bail!("{serve:?} ended with {status}");
            }
            ensure!(start.elapsed() < TIME_LIMIT, "{serve:?} did not get ready");
            std::thread::sleep(Duration::from_micros(200));
        }
        Ok(Simulator::Ours(process, scratch, madrigal.into()))
    }

    /// With 100 µs agents and traffic, so that the counters have as many digits as in a fabric at work.
    pub fn with_traffic(madrigal: &Path, fabric: &Fabric) -> Result<Simulator> {
        let simulator = Simulator::serve(madrigal, fabric, &["--traffic", "40"])?;
        simulator.control(&["processor", "100"])?;
        Ok(simulator)
    }

    pub fn pid(&self) -> u32 {
        match self {
            Simulator::Ibsim(ibsim) => ibsim.pid(),
            Simulator::Ours(process, ..) => process.0.id(),
        }
    }

    /// A command that uses this fabric, whether it is ours or a stock tool.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let (scratch, madrigal) = match self {
            Simulator::Ibsim(ibsim) => return ibsim.command(program),
            Simulator::Ours(_, scratch, madrigal) => (scratch.path(), madrigal),
        };
        let mut path = std::env::var_os("PATH").unwrap_or_default();
        path.push(":/usr/sbin");
        let mut command = Command::new(program);
        command
            .current_dir(scratch)
            .env_remove("MADRIGAL_SIM")
            .env_remove("MADRIGAL_NODE")
            .env("MADRIGAL_FABRIC", scratch.join("socket"))
            .env("LD_LIBRARY_PATH", madrigal.with_file_name("lib/madrigal"))
            .env("PATH", path);
        command
    }

    /// Runs `sim ctl`.
    pub fn control(&self, words: &[&str]) -> Result<Finished> {
        let Simulator::Ours(.., madrigal) = self else {
            bail!("ibsim has no `sim ctl`");
        };
        finish(self.command(madrigal).args(["sim", "ctl"]).args(words))
    }

    /// What `work` gives, and the SMPs that are sent meanwhile.
    pub fn counting_smps<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<(T, f64)> {
        let smps = || self.control(&["stats"])?.figure("smps");
        let (before, result) = (smps()?, work()?);
        Ok((result, smps()? - before))
    }
}
