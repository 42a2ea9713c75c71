//! Builds a program as a user would, and runs it plainly and under valgrind.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

use madrigal_link::{MADRIGAL, Tree};
use madrigal_test_support::have_program;
use tempfile::TempDir;

/// Only a hang takes this long.
const PATIENCE_SECONDS: &str = "300";

const VALGRIND: [&str; 6] = [
    "valgrind",
    "--quiet",
    "--error-exitcode=99",
    "--leak-check=full",
    "--errors-for-leak-kinds=definite,indirect,possible",
    // Without it, a thread that spins can keep the one that it waits for from running.
    "--fair-sched=yes",
];

/// Where the library that cargo has just built is installed.
pub fn prefix() -> &'static Path {
    static TREE: LazyLock<Tree> = LazyLock::new(|| {
        let prefix = Path::new(env!("CARGO_TARGET_TMPDIR")).join("prefix");
        let _ = fs::remove_dir_all(&prefix);
        let tree = Tree::new(&prefix, None).unwrap();
        let (shared, archive) = (MADRIGAL.link_for_test(), MADRIGAL.archive_for_test());
        tree.add_libmadrigal(&shared.unwrap(), &archive.unwrap())
            .unwrap();
        tree
    });
    TREE.root()
}

/// The words that pkg-config gives for the installed tree.
pub fn pkg_config(arguments: &[&str]) -> Vec<String> {
    let mut command = Command::new("pkg-config");
    command.env("PKG_CONFIG_PATH", prefix().join("lib/pkgconfig"));
    let words = stdout_of(command.args(arguments));
    let words = words.replace("\\ ", "\0");
    words
        .split_whitespace()
        .map(|word| word.replace('\0', " "))
        .collect()
}

/// Runs a command, which must succeed.
#[track_caller]
pub fn stdout_of(command: &mut Command) -> String {
    let output = command.output();
    let output = output.unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    let status = output.status;
    assert!(
        status.success(),
        "{command:?} ended with {status}\n{stdout}{stderr}"
    );
    stdout.into_owned()
}

/// How a program is run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Plain,
    Valgrind,
}

impl Mode {
    /// Both, unless valgrind is missing.
    pub fn all() -> impl Iterator<Item = Mode> {
        let valgrind = have_program("valgrind", "valgrind").then_some(Mode::Valgrind);
        [Mode::Plain].into_iter().chain(valgrind)
    }
}

/// A built program.
pub struct Program(TempDir);

impl Program {
    /// Builds `source`, a `.c` or `.cpp` file under `programs/`, against a pkg-config package.
    /// `None` if the test must be skipped.
    #[track_caller]
    pub fn build(package: &str, source: &str) -> Option<Program> {
        Program::build_with(source, || pkg_config(&["--cflags", "--libs", package]))
    }

    /// The same, with any flags.
    #[track_caller]
    pub fn build_with(source: &str, flags: impl FnOnce() -> Vec<String>) -> Option<Program> {
        let (variable, compiler, package, standard) = if source.ends_with(".cpp") {
            ("CXX", "c++", "g++", "-std=c++11")
        } else {
            ("CC", "cc", "gcc", "-std=gnu11")
        };
        if !have_program(compiler, package) || !have_program("pkg-config", "pkg-config") {
            return None;
        }
        let programs = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/c/programs");
        let program = Program(TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap());
        let mut cc = Command::new(env::var_os(variable).unwrap_or_else(|| compiler.into()));
        cc.args([
            standard, "-Wall", "-Wextra", "-Werror", "-g", "-pthread", "-I",
        ]);
        cc.arg(&programs).arg("-o").arg(program.path());
        cc.arg(programs.join(source)).args(flags());
        stdout_of(
            cc.args(["-Xlinker", "-rpath", "-Xlinker"])
                .arg(prefix().join("lib")),
        );
        Some(program)
    }

    pub fn path(&self) -> PathBuf {
        self.0.path().join("program")
    }

    /// A command that runs it, with no fabric chosen.
    pub fn command(&self, mode: Mode) -> Command {
        let mut command = Command::new("timeout");
        command.arg(PATIENCE_SECONDS);
        if mode == Mode::Valgrind {
            command.args(VALGRIND);
        }
        command.arg(self.path()).current_dir(&self.0);
        for name in [
            "MADRIGAL_SIM",
            "MADRIGAL_FABRIC",
            "MADRIGAL_NODE",
            "LD_LIBRARY_PATH",
        ] {
            command.env_remove(name);
        }
        command
    }

    /// Runs it in each mode on a private simulation of `source`, and gives what it printed
    /// in the first.
    #[track_caller]
    pub fn run_on(&self, source: impl AsRef<OsStr>, arguments: &[&str]) -> String {
        let mut first = None;
        for mode in Mode::all() {
            let printed = stdout_of(
                self.command(mode)
                    .env("MADRIGAL_SIM", &source)
                    .args(arguments),
            );
            first.get_or_insert(printed);
        }
        first.unwrap_or_default()
    }
}
