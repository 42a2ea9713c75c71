//! A `sim serve` of the test's own.

use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::TempDir;

use crate::{Run, command};

/// Waits for what must come, however slow the machine.
#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(
            start.elapsed() < Duration::from_secs(60),
            "it never came true"
        );
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// It is killed when this is dropped.
pub struct Daemon {
    pub socket: PathBuf,
    pub child: Child,
    _folder: TempDir,
}

impl Daemon {
    pub fn start(source: &str) -> Daemon {
        Daemon::start_with(command().args(["sim", "serve", source]))
    }

    /// Adds `--socket` to a `sim serve` command, and waits until that is ready.
    pub fn start_with(serve: &mut Command) -> Daemon {
        let folder = tempfile::tempdir().unwrap();
        let socket = folder.path().join("fabric");
        let child = serve
            .arg("--socket")
            .arg(&socket)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        let mut daemon = Daemon {
            socket,
            child,
            _folder: folder,
        };
        eventually(|| {
            assert_eq!(
                daemon.child.try_wait().unwrap(),
                None,
                "the daemon has ended"
            );
            daemon.socket.exists()
        });
        daemon
    }

    /// The binary, with this fabric chosen.
    pub fn command(&self) -> Command {
        let mut command = command();
        command.arg("--fabric").arg(&self.socket);
        command
    }

    pub fn madrigal(&self, args: &[&str]) -> Run {
        Run::of(self.command().args(args))
    }

    /// Runs `sim ctl`, which must succeed.
    #[track_caller]
    pub fn ctl(&self, words: &[&str]) -> Run {
        Run::of(self.command().args(["sim", "ctl"]).args(words)).done()
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.child.id() as i32), signal).unwrap();
    }

    pub fn end(&mut self, signal: Signal) -> ExitStatus {
        self.signal(signal);
        self.child.wait().unwrap()
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
