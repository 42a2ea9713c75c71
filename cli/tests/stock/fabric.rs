//! A fabric under `madrigal sim run`, and the programs that tests start on it.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use madrigal_test_support::{have_file, have_program, repository};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::TempDir;

pub const MADRIGAL: &str = env!("CARGO_BIN_EXE_madrigal");

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(120);

/// The replacement library, linked where `sim run` looks for it.
pub static LIBRARY: LazyLock<PathBuf> =
    LazyLock::new(|| madrigal_link::UMAD.link_for_test().unwrap());

/// The same for verbs.
pub static VERBS_LIBRARY: LazyLock<PathBuf> =
    LazyLock::new(|| madrigal_link::VERBS.link_for_test().unwrap());

/// `madrigal sim run` with `arguments`.
pub fn sim_run(arguments: &[&str]) -> Command {
    LazyLock::force(&LIBRARY);
    LazyLock::force(&VERBS_LIBRARY);
    let mut command = Command::new(MADRIGAL);
    command.args(["sim", "run"]).args(arguments);
    for variable in ["MADRIGAL_SIM", "MADRIGAL_FABRIC", "MADRIGAL_NODE"] {
        command.env_remove(variable);
    }
    command
}

/// Repeats `attempt` until it gives something.
#[track_caller]
pub fn eventually<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(value) = attempt() {
            return value;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Builds a C program of the source tree against the replacement, or skips the test.
pub fn compile(source: &str, folder: &Path) -> Option<PathBuf> {
    compile_with(source, folder, &[])
}

pub fn compile_with(source: &str, folder: &Path, options: &[&str]) -> Option<PathBuf> {
    have_file("/usr/include/infiniband/umad.h", "libibumad-dev").then(|| {
        let program = folder.join(Path::new(source).file_stem().unwrap());
        let mut cc = Command::new("cc");
        cc.args(options)
            .args(["-Wall", "-Wextra", "-pthread", "-o"])
            .arg(&program);
        assert!(
            cc.arg(repository().join(source))
                .arg(&*LIBRARY)
                .status()
                .unwrap()
                .success()
        );
        program
    })
}

/// What follows `name` and its dots or colon, on the first line that starts with it.
#[track_caller]
pub fn field<'a>(output: &'a str, name: &str) -> &'a str {
    let mut rests = output
        .lines()
        .filter_map(|line| line.trim().strip_prefix(name));
    let rest = rests.find(|rest| rest.starts_with([':', '.']));
    let rest = rest.unwrap_or_else(|| panic!("no {name} in:\n{output}"));
    rest.trim_start_matches([':', '.']).trim()
}

#[track_caller]
pub fn assert_has(output: &str, wanted: &str) {
    assert!(output.contains(wanted), "no {wanted:?} in:\n{output}");
}

pub struct Fabric {
    holder: Child,
    socket: String,
    library_path: String,
    scratch: TempDir,
}

impl Fabric {
    /// `fat-tree:40` for the diagnostics, unless they are missing and the test is skipped.
    pub fn small() -> Option<Fabric> {
        have_program("ibstat", "infiniband-diags").then(|| Fabric::start(&["fat-tree:40"]))
    }

    pub fn start(options: &[&str]) -> Fabric {
        let hold = r#"echo "$MADRIGAL_FABRIC"; echo "$LD_LIBRARY_PATH"; exec cat"#;
        let mut command = sim_run(options);
        command
            .args(["--", "sh", "-c", hold])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut holder = command.spawn().unwrap();
        let mut lines = BufReader::new(holder.stdout.take().unwrap()).lines();
        let [socket, library_path] = [(); 2].map(|()| lines.next().unwrap().unwrap());
        Fabric {
            holder,
            socket,
            library_path,
            scratch: tempfile::tempdir().unwrap(),
        }
    }

    /// The programs' working folder, which goes with the fabric.
    pub fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    /// The text of a file in the scratch folder, or nothing if it is not there yet.
    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&std::fs::read(self.scratch().join(name)).unwrap_or_default())
            .into()
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut path = std::env::var_os("PATH").unwrap_or_default();
        path.push(":/usr/sbin");
        let is_ours = program.as_ref() == "madrigal";
        let mut command = Command::new(if is_ours {
            MADRIGAL.as_ref()
        } else {
            program.as_ref()
        });
        command
            .current_dir(self.scratch())
            .stdin(Stdio::null())
            .env("PATH", path);
        command
            .env("MADRIGAL_FABRIC", &self.socket)
            .env("LD_LIBRARY_PATH", &self.library_path);
        command
            .env("OSM_CACHE_DIR", self.scratch())
            .env("OSM_TMP_DIR", self.scratch());
        command
            .env_remove("MADRIGAL_SIM")
            .env_remove("MADRIGAL_NODE");
        command
    }

    /// Starts a line of words on a node, or on the default one if that is empty.
    pub fn spawn_on(&self, node: &str, line: &str) -> Running {
        let mut words = line.split(' ');
        let mut command = self.command(words.next().unwrap());
        Running::start(command.args(words).env("MADRIGAL_NODE", node))
    }

    /// All that a line of words prints, if it succeeds.
    pub fn try_run(&self, line: &str) -> Result<String, String> {
        self.spawn_on("", line).finish()
    }

    #[track_caller]
    pub fn run(&self, line: &str) -> String {
        self.spawn_on("", line).succeed()
    }
}

impl Drop for Fabric {
    fn drop(&mut self) {
        // `wait` closes the holder's input, which ends it and so the simulator.
        let _ = self.holder.wait();
    }
}

/// A program that is killed if it is dropped early. Both its outputs go to one file.
pub struct Running {
    child: Child,
    output: tempfile::NamedTempFile,
    name: String,
}

impl Running {
    pub fn start(command: &mut Command) -> Running {
        let output = tempfile::NamedTempFile::new().unwrap();
        let file = || File::options().append(true).open(&output).unwrap();
        let words = std::iter::once(command.get_program()).chain(command.get_args());
        let name = format!("{:?}", words.collect::<Vec<_>>());
        let child = command.stdout(file()).stderr(file()).spawn().unwrap();
        Running {
            child,
            output,
            name,
        }
    }

    pub fn output(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.output).unwrap()).into()
    }

    #[track_caller]
    pub fn await_output(&self, text: &str) {
        eventually(text, || self.output().contains(text).then_some(()));
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.child.id() as i32), signal).unwrap();
    }

    #[track_caller]
    pub fn status(&mut self) -> ExitStatus {
        eventually(&self.name, || self.child.try_wait().unwrap())
    }

    #[track_caller]
    pub fn finish(mut self) -> Result<String, String> {
        match self.status() {
            status if status.success() => Ok(self.output()),
            status => Err(format!(
                "{} ended with {status}:\n{}",
                self.name,
                self.output()
            )),
        }
    }

    #[track_caller]
    pub fn succeed(self) -> String {
        match self.finish() {
            Ok(output) => output,
            Err(complaint) => panic!("{complaint}"),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
