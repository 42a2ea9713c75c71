//! A private ibsim fabric, brought up by `qa/bench/with-ibsim`.

use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use crate::{have_program, repository};

/// Prints what a client needs from its environment, then holds the fabric until its input ends.
const HOLD: &str = r#"echo "$IBSIM_PID $IBSIM_SOCKNAME $LD_PRELOAD"; echo "$SIM_HOST"; echo "$IBSIM_CONSOLE"; read -r _"#;

/// What OpenSM does on an [`Ibsim`] fabric.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OpenSm {
    /// It does not run, so only directed routes work.
    Absent,
    /// It brings the subnet up and exits, so there is no SA.
    Once,
    /// It stays, as master SM and SA.
    Running,
}

/// A running ibsim, which ends when this is dropped. Clients attach at the first adapter.
#[derive(Debug)]
pub struct Ibsim {
    script: Child,
    scratch: TempDir,
    pid: u32,
    console: PathBuf,
    environment: Vec<(&'static str, String)>,
}

impl Ibsim {
    /// Starts a fabric from text in `ibnetdiscover` format, or skips the test if ibsim is missing.
    ///
    /// # Panics
    ///
    /// If the fabric does not come up.
    #[must_use]
    pub fn start_or_skip(topology: impl AsRef<[u8]>, opensm: OpenSm) -> Option<Self> {
        let installed = have_program("ibsim", "ibsim-utils")
            && (opensm == OpenSm::Absent || have_program("opensm", "opensm"));
        installed.then(|| Self::start(topology, opensm).expect("ibsim should come up"))
    }

    /// Starts a fabric from text in `ibnetdiscover` format.
    pub fn start(topology: impl AsRef<[u8]>, opensm: OpenSm) -> io::Result<Self> {
        let scratch = tempfile::tempdir()?;
        std::fs::write(scratch.path().join("topology"), topology)?;
        let mode = match opensm {
            OpenSm::Absent => "none",
            OpenSm::Once => "once",
            OpenSm::Running => "keep",
        };
        let script = Command::new("bash")
            .arg(repository().join("qa/bench/with-ibsim"))
            .args(["topology", "sh", "-c", HOLD])
            .env("WITH_IBSIM_SM", mode)
            .current_dir(&scratch)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let mut ibsim = Self {
            script,
            scratch,
            pid: 0,
            console: PathBuf::new(),
            environment: Vec::new(),
        };
        ibsim
            .await_greeting()
            .ok_or_else(|| io::Error::other("with-ibsim did not bring the fabric up"))?;
        Ok(ibsim)
    }

    fn await_greeting(&mut self) -> Option<()> {
        let mut lines = BufReader::new(self.script.stdout.take()?).lines();
        let (first, host) = (lines.next()?.ok()?, lines.next()?.ok()?);
        self.console = lines.next()?.ok()?.into();
        let mut words = first.splitn(3, ' ');
        self.pid = words.next()?.parse().ok()?;
        self.environment = vec![
            ("IBSIM_SOCKNAME", words.next()?.to_owned()),
            ("LD_PRELOAD", words.next()?.to_owned()),
            ("SIM_HOST", host),
        ];
        Some(())
    }

    /// A command that sees this fabric as its local adapter, and works in [`Self::scratch`].
    #[must_use]
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut path = std::env::var_os("PATH").unwrap_or_default();
        path.push(":/usr/sbin");
        let mut command = Command::new(program);
        command
            .current_dir(self.scratch())
            .envs(self.environment.iter().map(|(name, value)| (name, value)))
            .env("PATH", path);
        for other_fabric in ["MADRIGAL_SIM", "MADRIGAL_FABRIC", "IBSIM_SERVER_NAME"] {
            command.env_remove(other_fabric);
        }
        command
    }

    /// Types a line at ibsim's console. It takes effect a moment later.
    pub fn console(&self, line: &str) -> io::Result<()> {
        std::fs::write(&self.console, format!("{line}\n"))
    }

    /// A folder that is removed with the fabric. ibsim's clients litter their working directory.
    #[must_use]
    pub fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    /// The id of the ibsim process.
    #[must_use]
    pub fn pid(&self) -> u32 {
        self.pid
    }
}

impl Drop for Ibsim {
    fn drop(&mut self) {
        // `wait` closes the script's input, which makes it stop the fabric.
        let _ = self.script.wait();
    }
}
